//! The metadata of any object.

mod annotations;
mod batch;

use std::ops::Deref;

use k8s_openapi::jiff::Timestamp;
use mem_dbg::MemSize;
use serde::Deserialize;

pub use self::{annotations::Annotations, batch::Batch};
use super::{Key, Kind, pod_metadata::PodMetadata};
use crate::k8s::{
    undecodable::Undecodable,
    unreadable::{Reason, UnreadableField},
};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    #[serde(skip)]
    pub kind: Kind,
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub deletion_timestamp: Option<String>,
    pub annotations: Annotations,
    pub labels: NotCompared<Annotations>,
    pub creation_timestamp: NotCompared<Option<String>>,
    pub generation: NotCompared<u64>,
    pub resource_version: NotCompared<String>,
    pub finalizers: NotCompared<Box<[String]>>,
    pub owner_references: NotCompared<Box<[Owner]>>,
    /// The fields that couldn't be read, because they have the wrong type or are too large.
    #[serde(skip)]
    pub unreadable: Vec<UnreadableField>,
    /// The parsed [`POD_METADATA`](super::keys::POD_METADATA) annotation, or the reason why it can't be
    /// parsed. It is kept here so that it isn't parsed again for each pod.
    #[serde(skip)]
    pub pod_metadata_annotation: Option<Box<Result<PodMetadata, String>>>,
    /// A value that Fluid can't decode.
    #[serde(skip)]
    pub undecodable: Option<Box<Undecodable>>,
}

/// A field that `==` ignores. Two objects then compare equal unless a user's setting differs.
#[derive(Clone, Debug, Default, Deserialize, MemSize)]
#[mem_size(rec)]
#[serde(transparent)]
pub struct NotCompared<T>(pub T);

impl<T> PartialEq for NotCompared<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Deref for NotCompared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default)]
pub struct Owner {
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub controller: bool,
}

impl Metadata {
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    pub fn id(&self) -> (Kind, Key) {
        (self.kind, self.key())
    }

    pub fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub fn created_at(&self) -> Option<Timestamp> {
        self.creation_timestamp.as_ref()?.parse().ok()
    }

    pub fn terminating_since(&self) -> Option<Timestamp> {
        self.deletion_timestamp.as_ref()?.parse().ok()
    }

    pub fn owners(&self, kind: Kind) -> impl Iterator<Item = &Owner> {
        self.owner_references
            .iter()
            .filter(move |owner| owner.kind == kind.name())
    }

    /// The Dataset that owns this object but didn't own `old`, its previous version.
    pub fn new_dataset_owner(&self, old: &Self) -> Option<&Owner> {
        self.owners(Kind::Dataset)
            .find(|new| old.owners(Kind::Dataset).all(|old| old.uid != new.uid))
    }

    /// Whether Fluid has added its finalizer, which means that it has begun to set the object up.
    pub fn has_fluid_finalizer(&self) -> bool {
        self.finalizers
            .iter()
            .any(|finalizer| finalizer.contains("-controller-finalizer"))
    }

    /// Whether the object is so new that Fluid will soon retry it. Fluid's delay between retries grows to
    /// about as long as it has been failing.
    pub fn is_young(&self, now: Timestamp) -> bool {
        self.created_at()
            .is_none_or(|created| now.duration_since(created).as_secs() < 30)
    }

    pub fn is_too_large(&self) -> bool {
        self.unreadable
            .iter()
            .any(|field| field.reason == Reason::TooLarge)
    }

    /// Describes the first field that couldn't be read, if there is one.
    pub fn describe_unreadable(&self) -> Option<String> {
        let UnreadableField { path, reason } = self.unreadable.first()?;
        Some(format!(
            "{} {} is malformed: {path}: {reason}",
            self.kind,
            self.key()
        ))
    }
}
