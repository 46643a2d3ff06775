//! A Dataset, as the rules read it.

use std::collections::HashSet;

use mem_dbg::MemSize;
use serde::Deserialize;

use super::{Key, meta::Metadata, mounts::Mounts};
use crate::k8s::{map::SortedMap, opaque::Opaque, path::Path};

pub const READ_ONLY: &str = "ReadOnlyMany";
const REFERENCE_SCHEME: &str = "dataset://";

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default)]
pub struct Dataset {
    pub metadata: Metadata,
    pub spec: DatasetSpec,
    pub status: DatasetStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct DatasetSpec {
    pub mounts: Mounts,
    pub node_affinity: Opaque,
    pub tolerations: Opaque,
    pub placement: String,
    pub access_modes: Box<[String]>,
    pub shared_options: SortedMap,
    pub shared_encrypt_options: Box<[EncryptOption]>,
    pub data_restore_location: Option<Box<RestoreLocation>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct RestoreLocation {
    pub path: String,
    pub node_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
#[expect(clippy::struct_field_names, reason = "Fluid names it so")]
pub struct Mount {
    pub mount_point: String,
    pub name: String,
    pub path: String,
    pub read_only: bool,
    pub shared: bool,
    pub options: SortedMap,
    pub encrypt_options: Box<[EncryptOption]>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct EncryptOption {
    pub name: String,
    value_from: ValueFrom,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
struct ValueFrom {
    secret_key_ref: SecretKey,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default)]
pub struct SecretKey {
    pub name: String,
    pub key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct DatasetStatus {
    pub phase: String,
    /// The reference Datasets that mount this one, each as `namespace/name`.
    pub dataset_ref: Box<[String]>,
    operation_ref: OperationRef,
}

/// The names of the data operations that have locked the Dataset, joined with commas.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default, rename_all = "PascalCase")]
struct OperationRef {
    data_migrate: String,
}

impl Dataset {
    /// The names of the DataMigrates that have started on this Dataset.
    pub fn migrations(&self) -> impl Iterator<Item = &str> {
        self.status
            .operation_ref
            .data_migrate
            .split(',')
            .filter(|name| !name.is_empty())
    }

    /// The Dataset that this one refers to, if it is a reference.
    pub fn source(&self) -> Option<Key> {
        self.spec.mounts.reference()?.1.source()
    }

    /// The key of the runtime that serves the data, and of that runtime's Dataset: for a reference, its source's.
    pub fn runtime_key(&self) -> Key {
        self.source().unwrap_or_else(|| self.metadata.key())
    }

    /// The source of a reference Dataset, and the field that names it. `None` if the source's namespace or
    /// name is empty, or if the Dataset refers to itself.
    pub fn valid_source(&self) -> Option<(Key, Path)> {
        let (i, mount) = self.spec.mounts.reference()?;
        let source = mount
            .complete_source()
            .filter(|source| *source != self.metadata.key())?;
        Some((source, mount_field(i, "mountPoint")))
    }

    /// The two ways in which Fluid's labels name the Dataset. Fluid uses the UID if the name is too long, but
    /// its parts don't all have the same limit.
    pub fn label_ids(&self) -> [String; 2] {
        let Metadata {
            namespace,
            name,
            uid,
            ..
        } = &self.metadata;
        [uid.clone(), format!("{namespace}-{name}")]
    }

    pub fn is_reference(&self) -> bool {
        self.source().is_some()
    }

    pub fn is_bound(&self) -> bool {
        self.status.phase == "Bound"
    }

    pub fn has_access_mode(&self, mode: &str) -> bool {
        self.spec.access_modes.iter().any(|listed| listed == mode)
    }

    /// Fluid mounts the Dataset read-only if `accessModes` is empty, or has `ReadOnlyMany` anywhere in it.
    pub fn is_read_only(&self) -> bool {
        self.spec.access_modes.is_empty() || self.has_access_mode(READ_ONLY)
    }

    /// The field and value of an option of the mount at `index`. If the mount doesn't set the option, it
    /// comes from `sharedOptions`.
    pub fn option(&self, index: usize, key: &str) -> Option<(Path, &str)> {
        let on_mount = self.spec.mounts.get(index)?.options.get(key);
        let on_mount = on_mount.map(|value| (mount_field(index, "options"), value));
        let (field, value) = on_mount.or_else(|| {
            Some((
                "spec.sharedOptions".into(),
                self.spec.shared_options.get(key)?,
            ))
        })?;
        Some((field.key(key), value))
    }

    /// The options of the mounts that pass `is_read`, each with its field, key and value. The shared options
    /// are included if any mount passes.
    pub fn options(
        &self,
        is_read: impl Fn(usize, &Mount) -> bool,
    ) -> impl Iterator<Item = (Path, &str, &str)> {
        let mounts = self.spec.mounts.iter().enumerate();
        let mut maps: Vec<_> = (mounts.filter(|(i, mount)| is_read(*i, mount)))
            .map(|(i, mount)| (mount_field(i, "options"), &mount.options))
            .collect();
        if !maps.is_empty() {
            maps.push(("spec.sharedOptions".into(), &self.spec.shared_options));
        }
        maps.into_iter().flat_map(|(field, options)| {
            (options.iter())
                .map(move |(key, value)| (field.clone().key(key), key.as_str(), value.as_str()))
        })
    }

    /// The encrypt options of the mounts that pass `is_read`, each with its field. The shared encrypt
    /// options are included if any mount passes.
    pub fn encrypt_options(
        &self,
        is_read: impl Fn(usize, &Mount) -> bool,
    ) -> Vec<(Path, &EncryptOption)> {
        let mounts = self
            .spec
            .mounts
            .iter()
            .enumerate()
            .filter(|(i, mount)| is_read(*i, mount));
        let lists =
            mounts.map(|(i, mount)| (mount_field(i, "encryptOptions"), &mount.encrypt_options));
        let mut lists: Vec<_> = lists.collect();
        if !lists.is_empty() {
            lists.push((
                "spec.sharedEncryptOptions".into(),
                &self.spec.shared_encrypt_options,
            ));
        }
        let options = lists.into_iter().flat_map(|(list, options)| {
            options
                .iter()
                .enumerate()
                .map(move |(i, option)| (list.clone().index(i), option))
        });
        options.collect()
    }

    pub fn is_not_bound(&self) -> bool {
        self.status.phase == "NotBound"
    }

    /// The names of the Secrets that Fluid mounts, in Fluid's order and without duplicates.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let remote = self.spec.mounts.iter().filter(|mount| !mount.is_native());
        let options = remote.flat_map(|mount| &mount.encrypt_options);
        let options = self.spec.shared_encrypt_options.iter().chain(options);
        let mut seen = HashSet::new();
        options
            .map(|option| option.secret().name.as_str())
            .filter(move |name| !name.is_empty() && seen.insert(*name))
    }
}

fn mount_field(index: usize, name: &str) -> Path {
    Path::from("spec.mounts").index(index).then(name)
}

impl SecretKey {
    pub fn is_complete(&self) -> bool {
        !self.name.is_empty() && !self.key.is_empty()
    }
}

impl EncryptOption {
    pub fn secret(&self) -> &SecretKey {
        &self.value_from.secret_key_ref
    }
}

impl Mount {
    pub fn has_reference_scheme(&self) -> bool {
        self.mount_point.starts_with(REFERENCE_SCHEME)
    }

    /// The Dataset that a `dataset://namespace/name[/path]` mount refers to. Fluid doesn't treat a shorter
    /// mount point as a reference.
    pub fn source(&self) -> Option<Key> {
        let mut parts = self.mount_point.strip_prefix(REFERENCE_SCHEME)?.split('/');
        Some(Key::new(parts.next()?, parts.next()?))
    }

    /// As [`Self::source`], but `None` if the namespace or the name is empty.
    pub fn complete_source(&self) -> Option<Key> {
        self.source()
            .filter(|source| !source.namespace.is_empty() && !source.name.is_empty())
    }

    /// Whether this is a `pvc://` or `local://` mount. A pod mounts those as volumes, whereas the engine
    /// connects to any other storage.
    pub fn is_native(&self) -> bool {
        self.claim().is_some() || self.is_local()
    }

    pub fn is_local(&self) -> bool {
        self.mount_point.starts_with("local://")
    }

    /// The claim of a `pvc://claim[/path]` mount.
    pub fn claim(&self) -> Option<&str> {
        self.mount_point.strip_prefix("pvc://")?.split('/').next()
    }

    /// The path at which the mount appears within the Dataset.
    pub fn dataset_path(&self) -> String {
        if self.path.starts_with('/') {
            self.path.clone()
        } else {
            format!("/{}", self.name)
        }
    }
}
