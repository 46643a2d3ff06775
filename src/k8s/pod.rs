//! The parts of a pod template. Each keeps its other fields in `rest`, so that a copy loses nothing.

use mem_dbg::MemSize;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{map::SortedMap, opaque::Opaque, quantity::Quantity};

/// The kinds of volume that a PersistentVolumeClaim backs.
pub const CLAIM_SOURCES: [&str; 2] = ["persistentVolumeClaim", "ephemeral"];

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct PodTemplate {
    pub spec: PodSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub init_containers: Vec<Container>,
    pub containers: Vec<Container>,
    pub volumes: Vec<Named>,
    pub image_pull_secrets: Vec<Reference>,
    pub service_account_name: String,
    pub security_context: Opaque,
    #[serde(flatten)]
    pub rest: Opaque,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<Named>,
    #[serde(deserialize_with = "nullable", skip_serializing_if = "Vec::is_empty")]
    pub volume_mounts: Vec<VolumeMount>,
    #[serde(flatten)]
    pub rest: Opaque,
}

/// Reads a list, and treats null as an empty list.
pub fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Vec<T>, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

impl Container {
    pub fn field(&self, name: &str) -> Value {
        self.rest.get(name).value()
    }

    pub fn is_privileged(&self) -> bool {
        self.field("securityContext").get("privileged") == Some(&true.into())
    }

    pub fn resources(&self) -> Resources {
        Resources::deserialize(self.field("resources")).unwrap_or_default()
    }

    /// The names of the volumes that the container uses in any way.
    pub fn volumes(&self) -> impl Iterator<Item = String> {
        let mounted = self.volume_mounts.iter().map(|mount| mount.name.clone());
        mounted.chain(self.devices()).chain(self.variable_files())
    }

    /// The names of the volumes that the container uses as block devices.
    pub fn devices(&self) -> impl Iterator<Item = String> {
        let devices = Vec::<Reference>::deserialize(self.field("volumeDevices"));
        devices.into_iter().flatten().map(|device| device.name)
    }

    /// The names of the volumes that the container reads variables from, with `fileKeyRef`.
    pub fn variable_files(&self) -> impl Iterator<Item = String> {
        self.env.iter().filter_map(|variable| {
            let fields = variable.rest.value();
            Some(
                fields
                    .pointer("/valueFrom/fileKeyRef/volumeName")?
                    .as_str()?
                    .into(),
            )
        })
    }
}

/// The ConfigMap or Secret that an entry of `envFrom` names, if it names exactly one.
pub fn env_source_name(source: &Value) -> Option<&str> {
    match (source.get("configMapRef"), source.get("secretRef")) {
        (Some(reference), None) | (None, Some(reference)) => reference.get("name")?.as_str(),
        _ => None,
    }
}

/// Whether a ConfigMap or Secret can have this key.
pub fn is_data_key(key: &str) -> bool {
    (1..=253).contains(&key.len())
        && key != "."
        && !key.starts_with("..")
        && key
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}

/// Whether every supported version of Kubernetes accepts this name for a variable.
pub fn is_variable_name(name: &str) -> bool {
    is_data_key(name) && !name.starts_with(|c: char| c.is_ascii_digit())
}

impl Opaque {
    /// Parses the JSON, changes it and writes it back. This is slow, so avoid it in code that runs for
    /// every pod.
    pub fn edit<T>(&mut self, change: impl FnOnce(&mut Value) -> T) -> T {
        let mut value = self.value();
        let result = change(&mut value);
        *self = Self::of(&value);
        result
    }
}

/// A volume or an environment variable.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, MemSize)]
#[serde(default)]
pub struct Named {
    pub name: String,
    #[serde(flatten)]
    pub rest: Opaque,
}

impl Named {
    pub fn new(name: impl Into<String>, rest: &impl Serialize) -> Self {
        Self {
            name: name.into(),
            rest: Opaque::of(rest),
        }
    }

    /// Whether this is a volume of one of these kinds.
    pub fn has_source(&self, sources: &[&str]) -> bool {
        let fields = self.rest.value();
        sources.iter().any(|source| fields.get(source).is_some())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeMount {
    pub name: String,
    pub mount_path: String,
    #[serde(flatten)]
    pub rest: Opaque,
}

impl VolumeMount {
    /// The mount path without a trailing slash. The kubelet treats `/a/` and `/a` as the same path.
    pub fn path(&self) -> &str {
        self.mount_path.trim_end_matches('/')
    }
}

/// A `LocalObjectReference`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, MemSize)]
#[serde(default)]
pub struct Reference {
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default)]
pub struct Resources {
    pub limits: SortedMap<Quantity>,
    pub requests: SortedMap<Quantity>,
}

impl Resources {
    /// Every amount, with its section and name.
    pub fn entries(&self) -> impl Iterator<Item = ((&str, &str), Quantity)> {
        [("limits", &self.limits), ("requests", &self.requests)]
            .into_iter()
            .flat_map(|(section, amounts)| {
                let amounts = amounts.iter();
                amounts.map(move |(name, amount)| ((section, name.as_str()), *amount))
            })
    }
}
