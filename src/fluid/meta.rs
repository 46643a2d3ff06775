//! Object metadata, and the `podMetadata` that Fluid's specs carry.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Key;
use crate::k8s::pod_metadata::Section;

/// Leaves out whatever changes on every write, so that equal views mean nothing we read changed.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub deletion_timestamp: Option<String>,
    pub annotations: Annotations,
}

impl Metadata {
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    pub fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}

/// The annotations that users address to us.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Annotations {
    #[serde(rename = "admission.fluid.io/skip")]
    skip: String,
    #[serde(rename = "admission.fluid.io/wait-for-runtime")]
    wait_for_runtime: String,
    #[serde(rename = "admission.fluid.io/data-operations")]
    pub data_operations: String,
}

impl Annotations {
    pub fn skips_patches(&self) -> bool {
        self.skip == "true"
    }

    pub fn waits_for_runtime(&self) -> bool {
        self.wait_for_runtime == "true"
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct PodMetadata {
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

impl PodMetadata {
    pub fn get(&self, section: Section) -> &BTreeMap<String, String> {
        match section {
            Section::Labels => &self.labels,
            Section::Annotations => &self.annotations,
        }
    }
}
