//! An object cut down to the fields that `sync` and the remedies read, to save memory.

use serde_json::value::RawValue;

use crate::{
    fluid::{Kind, object::Object},
    k8s::json::Fields,
    rules::Index,
};

const POD_FIELDS: &[&str] = &[
    "metadata.namespace",
    "metadata.uid",
    "metadata.deletionTimestamp",
    "metadata.labels",
    "metadata.annotations",
    "metadata.ownerReferences",
];
const SOURCE_FIELDS: &[&str] = &[
    "metadata.namespace",
    "metadata.name",
    "metadata.uid",
    "metadata.deletionTimestamp",
    "metadata.generation",
    "metadata.annotations",
    "spec.mounts",
    "spec.podMetadata",
    "spec.master.podMetadata",
    "spec.worker.podMetadata",
    "spec.client.podMetadata",
    "spec.fuse.podMetadata",
    "status.phase",
];

pub enum SlimObject {
    /// The Namespace itself is kept only if it may have defaults.
    Namespace(Option<Object>),
    /// The pod's metadata, as JSON.
    Pod(String),
    /// A runtime or a reference Dataset, from which pods get their labels and annotations.
    Source(Object),
}

impl SlimObject {
    /// `None` if the object can't be parsed, or is a Dataset that can't be a reference.
    pub fn of(kind: Kind, json: &str) -> Option<Self> {
        match kind {
            Kind::Namespace => {
                let namespace =
                    source(kind, json).filter(|found| found.metadata().annotations.has_ours());
                Some(Self::Namespace(namespace))
            }
            Kind::Pod => keep_fields(json, POD_FIELDS).map(|json| Self::Pod(json.get().into())),
            Kind::Dataset if !json.contains("dataset://") => None,
            _ => source(kind, json).map(Self::Source),
        }
    }

    /// Roughly how much memory it takes to keep the object.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Namespace(None) => 0,
            // The extra bytes are for the pod's name in two maps, and for its `Rewrites`.
            Self::Pod(json) => json.len() + 512,
            Self::Source(object) | Self::Namespace(Some(object)) => Index::bytes_for(object),
        }
    }
}

fn source(kind: Kind, json: &str) -> Option<Object> {
    Object::parse(kind, keep_fields(json, SOURCE_FIELDS)?.get()).ok()
}

/// Copies a JSON object, keeping only the fields at these dotted paths.
fn keep_fields(json: &str, paths: &[&str]) -> Option<Box<RawValue>> {
    Fields::parse(json)?.filter_map(|name, value| {
        let subpaths: Vec<_> = paths
            .iter()
            .filter_map(|path| path.strip_prefix(name)?.strip_prefix('.'))
            .collect();
        match paths.contains(&name) {
            true => Some(value.to_owned()),
            false if subpaths.is_empty() => None,
            false => keep_fields(value.get(), &subpaths),
        }
    })
}
