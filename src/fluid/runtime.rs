//! A runtime of one of the engines that are built into Fluid. Their specs share this shape.

use std::collections::BTreeMap;

use mem_dbg::MemSize;
use serde::{Deserialize, Deserializer};

use super::{
    Component, Key, Kind, dataset::Mount, meta::Metadata, pod_metadata::PodMetadata,
    tiers::TieredStore,
};
use crate::k8s::{
    map::SortedMap,
    opaque::WithRaw,
    pod::{Named, Reference, Resources, VolumeMount},
    pod_metadata::Section,
};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default)]
pub struct Runtime {
    pub metadata: Metadata,
    pub spec: WithRaw<RuntimeSpec>,
    pub status: RuntimeStatus,
}

/// A ThinRuntimeProfile. It holds the defaults for the ThinRuntimes that name it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Profile {
    pub metadata: Metadata,
    pub spec: WithRaw<RuntimeSpec>,
}

#[derive(Clone, Debug, Default, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct RuntimeSpec {
    pub replicas: i64,
    pub profile_name: String,
    pub tieredstore: TieredStore,
    pub volumes: Box<[Named]>,
    pub pod_metadata: PodMetadata,
    pub image_pull_secrets: Box<[Reference]>,
    pub labels: SortedMap,
    master: Option<Box<PartSpec>>,
    worker: Option<Box<PartSpec>>,
    fuse: Option<Box<PartSpec>>,
}

/// One of a runtime's sets of pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuntimePart {
    Master,
    Worker,
    Fuse,
}

#[derive(Clone, Debug, Default, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct PartSpec {
    pub disabled: bool,
    pub enabled: bool,
    pub replicas: i64,
    pub image: String,
    pub image_tag: String,
    pub args: Box<[String]>,
    pub node_selector: SortedMap,
    pub clean_policy: String,
    pub options: SortedMap,
    pub resources: Resources,
    pub volume_mounts: Box<[VolumeMount]>,
    pub pod_metadata: PodMetadata,
    pub image_pull_secrets: Box<[Reference]>,
    pub labels: SortedMap,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct RuntimeStatus {
    pub master_phase: String,
    pub worker_phase: String,
    pub fuse_phase: String,
    value_file: String,
    /// In a reference's ThinRuntime, the source that Fluid uses while the Dataset is absent.
    #[serde(rename = "mounts", deserialize_with = "source_of_mounts")]
    pub source: Option<Box<Key>>,
}

fn source_of_mounts<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Box<Key>>, D::Error> {
    let mounts = Option::<Vec<Mount>>::deserialize(from)?;
    Ok(mounts
        .iter()
        .flatten()
        .find_map(Mount::source)
        .map(Box::new))
}

impl Runtime {
    /// Whether Fluid has installed the runtime's Helm chart. After that, Fluid reads few of the fields
    /// again.
    pub fn is_installed(&self) -> bool {
        self.status != RuntimeStatus::default()
    }

    /// Whether some of the runtime's pods are ready, which shows that its spec got through set-up.
    pub fn has_started(&self) -> bool {
        let RuntimeStatus {
            master_phase,
            worker_phase,
            fuse_phase,
            ..
        } = &self.status;
        [master_phase, worker_phase, fuse_phase]
            .iter()
            .any(|phase| matches!(phase.as_str(), "Ready" | "PartialReady"))
    }

    /// Fluid creates a ThinRuntime without a profile for each reference Dataset.
    pub fn is_thin_without_profile(&self) -> bool {
        self.metadata.kind == Kind::ThinRuntime && self.spec.profile_name.is_empty()
    }

    pub fn profile_key(&self) -> Option<Key> {
        let name = &self.spec.profile_name;
        (self.metadata.kind == Kind::ThinRuntime && !name.is_empty())
            .then(|| Key::cluster_scoped(name))
    }
}

impl RuntimeSpec {
    /// The labels or annotations that the spec gives a part's pods. The part's own override the runtime's.
    pub fn pod_entries(&self, part: RuntimePart, section: Section) -> BTreeMap<&String, &String> {
        let layers = [&self.pod_metadata, &self.part(part).pod_metadata];
        layers
            .into_iter()
            .flat_map(|layer| layer.get(section))
            .collect()
    }

    pub fn part(&self, part: RuntimePart) -> &PartSpec {
        static UNSET: std::sync::LazyLock<PartSpec> = std::sync::LazyLock::new(PartSpec::default);
        let spec = match part {
            RuntimePart::Master => &self.master,
            RuntimePart::Worker => &self.worker,
            RuntimePart::Fuse => &self.fuse,
        };
        spec.as_deref().unwrap_or(&UNSET)
    }
}

impl RuntimePart {
    pub const ALL: [Self; 3] = [Self::Master, Self::Worker, Self::Fuse];

    pub fn name(self) -> &'static str {
        match self {
            Self::Master => "master",
            Self::Worker => "worker",
            Self::Fuse => "fuse",
        }
    }

    /// The kind of workload that runs the part.
    pub fn workload_kind(self) -> Kind {
        match self {
            Self::Master | Self::Worker => Kind::StatefulSet,
            Self::Fuse => Kind::DaemonSet,
        }
    }
}

impl From<Component> for RuntimePart {
    fn from(component: Component) -> Self {
        match component {
            Component::Master => Self::Master,
            Component::Worker => Self::Worker,
            Component::Client => Self::Fuse,
        }
    }
}

impl std::fmt::Display for RuntimePart {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}
