//! A ThinRuntime, which Fluid creates for each reference Dataset.

use serde::Deserialize;

use super::{Kind, meta::Metadata};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct ThinRuntime {
    pub metadata: Metadata,
    pub finalizers: Vec<String>,
    /// The Datasets that own it.
    pub owners: Vec<Owner>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Owner {
    kind: String,
    pub name: String,
    pub uid: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: WireMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireMetadata {
    finalizers: Vec<String>,
    owner_references: Vec<Owner>,
    #[serde(flatten)]
    common: Metadata,
}

impl From<Wire> for ThinRuntime {
    fn from(Wire { mut metadata }: Wire) -> Self {
        let owners = &mut metadata.owner_references;
        owners.retain(|owner| owner.kind == Kind::Dataset.name());
        Self {
            metadata: metadata.common,
            finalizers: metadata.finalizers,
            owners: metadata.owner_references,
        }
    }
}

impl ThinRuntime {
    pub fn is_owned_by(&self, dataset_uid: &str) -> bool {
        self.owners.iter().any(|owner| owner.uid == dataset_uid)
    }

    /// The Dataset that an update from `old` makes an owner.
    pub fn new_owner(&self, old: &Self) -> Option<&Owner> {
        self.owners.iter().find(|new| !old.is_owned_by(&new.uid))
    }
}
