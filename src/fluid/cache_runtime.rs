//! A CacheRuntime, as the rules read it.

use mem_dbg::MemSize;
use serde::Deserialize;

use super::{Component, Components, Key, meta::Metadata, pod_metadata::PodMetadata};
use crate::k8s::{
    map::SortedMap,
    opaque::Opaque,
    pod::{Named, Reference, Resources, VolumeMount},
    quantity::Quantity,
};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default)]
pub struct CacheRuntime {
    pub metadata: Metadata,
    pub spec: CacheRuntimeSpec,
    status: Status,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct CacheRuntimeSpec {
    pub runtime_class_name: String,
    pub pod_metadata: PodMetadata,
    pub image_pull_secrets: Box<[Reference]>,
    pub options: SortedMap,
    pub volumes: Box<[Named]>,
    master: ComponentSpec,
    worker: ComponentSpec,
    client: ComponentSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct ComponentSpec {
    pub disabled: OptionalBool,
    pub replicas: Replicas,
    pub runtime_version: VersionSpec,
    pub pod_metadata: PodMetadata,
    pub resources: Resources,
    pub volume_mounts: Box<[VolumeMount]>,
    pub tiered_store: RuntimeTieredStore,
    pub options: SortedMap,
    pub env: Opaque,
    pub args: Opaque,
    pub node_selector: SortedMap,
    pub tolerations: Opaque,
}

/// A boolean that may be absent from the manifest. An absent value is equal to `false`.
#[derive(Clone, Copy, Debug, Default, Deserialize, MemSize)]
#[mem_size(flat)]
pub struct OptionalBool(pub Option<bool>);

impl PartialEq for OptionalBool {
    fn eq(&self, other: &Self) -> bool {
        self.0.unwrap_or_default() == other.0.unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, MemSize)]
#[mem_size(flat)]
pub struct Replicas(pub i64);

impl Default for Replicas {
    fn default() -> Self {
        Self(1)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct VersionSpec {
    pub image: String,
    pub image_tag: String,
    pub image_pull_policy: String,
}

impl VersionSpec {
    /// The image and its tag. Fluid uses them only if both are set.
    pub fn complete_image(&self) -> Option<(&str, &str)> {
        let complete = !self.image.is_empty() && !self.image_tag.is_empty();
        complete.then_some((&self.image, &self.image_tag))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default)]
pub struct RuntimeTieredStore {
    pub levels: Box<[RuntimeTieredStoreLevel]>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct RuntimeTieredStoreLevel {
    pub process_memory: Option<Box<Medium>>,
    pub empty_dir: Option<Box<Medium>>,
    pub host_path: Option<Box<HostPaths>>,
    high: Opaque,
    low: Opaque,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default)]
pub struct Medium {
    pub quota: Quantity,
    medium: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default)]
pub struct HostPaths {
    pub paths: Vec<String>,
    pub quotas: Vec<Quantity>,
    r#type: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    setup_duration: String,
    #[serde(flatten)]
    components: Components<ComponentStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default)]
struct ComponentStatus {
    phase: String,
}

impl CacheRuntime {
    pub fn class_key(&self) -> Key {
        Key::cluster_scoped(&self.spec.runtime_class_name)
    }

    pub fn component(&self, component: Component) -> &ComponentSpec {
        match component {
            Component::Master => &self.spec.master,
            Component::Worker => &self.spec.worker,
            Component::Client => &self.spec.client,
        }
    }

    /// The components that Fluid will run.
    pub fn enabled(&self) -> impl Iterator<Item = (Component, &ComponentSpec)> {
        let all = Component::ALL.into_iter();
        let all = all.map(|component| (component, self.component(component)));
        all.filter(|(component, _)| self.enables(*component))
    }

    pub fn enables(&self, component: Component) -> bool {
        self.component(component).disabled.0 != Some(true)
    }

    /// Whether Fluid has built the component's pod template, which it does once.
    pub fn has_set_up(&self, component: Component) -> bool {
        self.enables(component) && !self.status.components.get(component).phase.is_empty()
    }

    /// Whether the runtime's pods have come up, which shows that the templates that Fluid built do work.
    pub fn has_started(&self) -> bool {
        !self.status.setup_duration.is_empty()
    }

    /// Whether Fluid has finished set-up and begun to sync the runtime. Until then Fluid applies no edit.
    pub fn is_syncing(&self) -> bool {
        let mut synced = self
            .enabled()
            .filter(|(component, _)| component.is_synced());
        self.has_started()
            || synced.all(|(component, _)| self.status.components.get(component).phase == "Ready")
    }

    pub fn has_set_up_any(&self) -> bool {
        Component::ALL
            .into_iter()
            .any(|component| self.has_set_up(component))
    }
}

impl RuntimeTieredStore {
    /// The volumes that Fluid adds for the levels, each with its mount's path.
    pub fn volumes(&self) -> impl Iterator<Item = (String, String)> {
        self.levels.iter().enumerate().flat_map(|(i, level)| {
            let memory = level.process_memory.iter();
            let memory =
                memory.map(move |_| (format!("tiered-store-level-{i}-memory"), "/dev/shm".into()));
            let (count, medium) = match &level.host_path {
                Some(host) => (host.paths.len(), "hostpath"),
                None => (level.empty_dir.iter().len(), "emptydir"),
            };
            memory.chain((0..count).map(move |j| {
                let suffix = format!("level-{i}-index-{j}");
                (
                    format!("tiered-store-{suffix}"),
                    format!("/etc/fluid/mount/tiered-store/{suffix}-{medium}"),
                )
            }))
        })
    }

    /// The total quota of the levels that are in memory. At set-up, Fluid adds it to the container's
    /// memory.
    pub fn memory(&self) -> Quantity {
        let media = self.levels.iter().flat_map(|level| {
            let tmpfs = level.empty_dir.iter().filter(|dir| dir.medium == "Memory");
            level.process_memory.iter().chain(tmpfs)
        });
        media.map(|medium| medium.quota).sum()
    }
}
