//! A CacheRuntime, trimmed to what patching reads. The server caches one for every runtime, and a
//! mistake in any other field can't stop a pod.

use serde::Deserialize;

use super::{
    Components,
    meta::{Metadata, PodMetadata},
};
use crate::k8s::pod::Reference;

#[derive(Debug, Deserialize)]
#[serde(from = "Wire")]
pub struct Settings {
    pub uid: String,
    pub skipped: bool,
    pub class: String,
    pub pull_secrets: Vec<Reference>,
    pub pod_metadata: PodMetadata,
    pub component_metadata: Components<PodMetadata>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    runtime_class_name: String,
    image_pull_secrets: Vec<Reference>,
    pod_metadata: PodMetadata,
    master: ComponentSpec,
    worker: ComponentSpec,
    client: ComponentSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ComponentSpec {
    pod_metadata: PodMetadata,
}

impl From<Wire> for Settings {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        let components = [spec.master, spec.worker, spec.client];
        Self {
            skipped: metadata.annotations.skips_patches(),
            uid: metadata.uid,
            class: spec.runtime_class_name,
            pull_secrets: spec.image_pull_secrets,
            pod_metadata: spec.pod_metadata,
            component_metadata: Components::new(components.map(|spec| spec.pod_metadata)),
        }
    }
}
