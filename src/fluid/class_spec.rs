//! What is written in a CacheRuntimeClass. Its fields are top-level: it has no `spec`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Component, Components, meta::Metadata};
use crate::k8s::{
    map::SortedMap,
    opaque::Opaque,
    pod::{Named, PodTemplate},
};

pub const DATA_LOAD: &str = "DataLoad";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClassSpec {
    pub metadata: Metadata,
    topology: Components<Option<Definition>>,
    pub extra_resources: ExtraResources<Named>,
    data_operation_specs: Vec<OperationSpec>,
}

/// How a class runs one component.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Definition {
    pub template: PodTemplate,
    pub dependencies: Dependencies,
    pub service: Service,
    pub options: SortedMap,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Service {
    pub headless: Option<Opaque>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Dependencies {
    pub extra_resources: ExtraResources<ConfigMapMount>,
    pub secret_mount: Option<SecretMount>,
    /// Only a loader declaration has this field. A component doesn't.
    pub secret_env: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ExtraResources<T: Default> {
    pub config_maps: Vec<T>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ConfigMapMount {
    pub name: String,
    pub mount_path: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct SecretMount {
    pub enabled: bool,
}

/// An entry of `dataOperationSpecs`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct OperationSpec {
    name: String,
    pub image: String,
    pub command: Vec<String>,
    pub args: Vec<String>,
    // These two fields are only proposed. Fluid's CRD doesn't have them yet, so the API server prunes them.
    pub dependencies: Option<Dependencies>,
    pub template: Option<PodTemplate>,
}

impl ClassSpec {
    pub fn component(&self, component: Component) -> Option<&Definition> {
        self.topology.get(component).as_ref()
    }

    pub fn components(&self) -> impl Iterator<Item = (Component, &Definition)> {
        let all = Component::ALL.into_iter();
        all.filter_map(|component| Some((component, self.component(component)?)))
    }

    pub fn declares_config_map(&self, name: &str) -> bool {
        let declared = &self.extra_resources.config_maps;
        declared.iter().any(|config_map| config_map.name == name)
    }

    /// The first DataLoad entry, with its index. Fluid ignores any later one.
    pub fn data_load(&self) -> Option<(usize, &OperationSpec)> {
        let mut entries = self.data_operation_specs.iter().enumerate();
        entries.find(|(_, entry)| entry.name == DATA_LOAD)
    }
}

impl Definition {
    pub fn config_maps(&self) -> &[ConfigMapMount] {
        &self.dependencies.extra_resources.config_maps
    }

    /// Whether Fluid mounts the Dataset's Secrets in the component. By default, only the client goes
    /// without.
    pub fn mounts_secrets(&self, component: Component) -> bool {
        let declared = self.dependencies.secret_mount;
        declared.map_or(component != Component::Client, |mount| mount.enabled)
    }
}
