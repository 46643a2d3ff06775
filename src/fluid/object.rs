//! An object of any [`Kind`], read into the typed view for that kind.

use std::sync::Arc;

use mem_dbg::{MemSize, SizeFlags};
use serde::Deserializer;

use super::{
    Key, Kind,
    application::Application,
    cache_runtime::CacheRuntime,
    class::Class,
    dataset::Dataset,
    keys::POD_METADATA,
    kind::View,
    meta::Metadata,
    observed::{
        Claim, CsiNode, EndpointSlice, Event, MetadataOnly, Pod, Registration, Volume, Workload,
    },
    operation::DataOperation,
    pod_metadata::PodMetadata,
    runtime::{Profile, Runtime},
};
use crate::k8s::{
    decode::{self, Mistyped},
    size, undecodable,
    unreadable::{Reason, UnreadableField},
};

/// A typed view, such as [`Dataset`]. Several kinds may share one view.
pub trait Resource: 'static {
    const VIEW: View;

    fn metadata(&self) -> &Metadata;

    fn of(object: &Object) -> Option<&Arc<Self>>;
}

macro_rules! views {
    ($($view:ident),*) => {
        /// Cheap to clone.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Object {
            $($view(Arc<$view>),)*
        }

        impl Object {
            pub fn read<'de>(kind: Kind, from: impl Deserializer<'de>) -> Result<Self, Mistyped> {
                let mut object = match kind.view() {
                    $(View::$view => Self::$view(Arc::new(decode::typed(from)?)),)*
                };
                let metadata = object.metadata_mut();
                metadata.kind = kind;
                let annotation = metadata.annotations.get(POD_METADATA).filter(|_| kind.is_fluid() || kind == Kind::Namespace);
                metadata.pod_metadata_annotation = annotation.map(|text| PodMetadata::parse(text).into());
                Ok(object)
            }

            pub fn metadata(&self) -> &Metadata {
                match self {
                    $(Self::$view(view) => &view.metadata,)*
                }
            }

            pub fn metadata_mut(&mut self) -> &mut Metadata {
                match self {
                    $(Self::$view(view) => &mut Arc::make_mut(view).metadata,)*
                }
            }
        }

        $(impl Resource for $view {
            const VIEW: View = View::$view;

            fn metadata(&self) -> &Metadata {
                &self.metadata
            }

            fn of(object: &Object) -> Option<&Arc<Self>> {
                match object {
                    Object::$view(view) => Some(view),
                    _ => None,
                }
            }
        })*
    };
}

views!(
    Class,
    CacheRuntime,
    Dataset,
    DataOperation,
    Runtime,
    Profile,
    Pod,
    Workload,
    Event,
    Claim,
    Volume,
    CsiNode,
    EndpointSlice,
    Registration,
    MetadataOnly,
    Application
);

impl Object {
    /// As [`Self::parse`], but a field of the wrong type is left out and listed in
    /// [`Metadata::unreadable`].
    pub fn parse_lenient(kind: Kind, text: &str) -> Result<Self, Mistyped> {
        let (mut object, unreadable) = decode::parse_lenient(text, |text| Self::parse(kind, text))?;
        object.metadata_mut().unreadable.extend(unreadable);
        Ok(object)
    }

    /// As [`Self::read`], from text. If the object is too large, its long lists and maps are left out and
    /// listed in [`Metadata::unreadable`].
    pub fn parse(kind: Kind, text: &str) -> Result<Self, Mistyped> {
        let (trimmed, left_out) = kind
            .is_fluid()
            .then(|| size::trim_oversized(text))
            .flatten()
            .unzip();
        let text = trimmed.as_deref().unwrap_or(text);
        let mut object = Self::read(kind, &mut serde_json::Deserializer::from_str(text))?;
        let metadata = object.metadata_mut();
        let left_out = left_out.into_iter().flatten();
        metadata
            .unreadable
            .extend(left_out.map(|path| UnreadableField {
                path,
                reason: Reason::TooLarge,
            }));
        if kind.is_fluid() {
            metadata.undecodable = undecodable::first_in(text).map(Box::new);
        }
        Ok(object)
    }

    /// The bytes of memory that the object takes. Tenants' Datasets, runtimes and data operations are
    /// measured in full. For any other kind, only the metadata counts.
    pub fn bytes(&self) -> usize {
        let flags = SizeFlags::CAPACITY;
        match self {
            Self::CacheRuntime(view) => view.as_ref().mem_size(flags),
            Self::Dataset(view) => view.as_ref().mem_size(flags),
            Self::DataOperation(view) => view.as_ref().mem_size(flags),
            Self::Runtime(view) => view.as_ref().mem_size(flags),
            _ => self.metadata().mem_size(flags),
        }
    }

    pub fn kind(&self) -> Kind {
        self.metadata().kind
    }

    /// Places the object in the namespace of its request, whatever its metadata claims.
    pub fn in_namespace(mut self, namespace: &str) -> Self {
        let namespace = if self.kind().is_namespaced() {
            namespace
        } else {
            ""
        };
        self.metadata_mut().namespace = namespace.into();
        self
    }

    /// The key of the object that this one depends on: its class, profile or source, or the Dataset that it
    /// works on. For a pod or a workload this is the owner, and for an Event the involved object.
    pub fn link(&self) -> Option<Key> {
        match self {
            Self::CacheRuntime(runtime) => Some(runtime.class_key()),
            Self::Runtime(runtime) => runtime.profile_key(),
            Self::Dataset(dataset) => dataset.source(),
            Self::DataOperation(operation) => Some(operation.target()),
            Self::Event(event) => Some(event.subject()),
            Self::Pod(pod) => pod.owner(),
            Self::Workload(workload) => workload.owner(),
            _ => None,
        }
    }
}
