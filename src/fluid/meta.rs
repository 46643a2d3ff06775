//! Object metadata, and the `podMetadata` that Fluid's specs carry.

use std::{collections::BTreeMap, ops::Deref};

use k8s_openapi::jiff::Timestamp;
use mem_dbg::MemSize;
use serde::{Deserialize, Deserializer, de::MapAccess};

use super::{Key, Kind, names::CRON_JOB_LABEL};
use crate::{
    k8s::{
        decode,
        path::Path,
        pod_metadata::{MAX_ANNOTATION_BYTES, Section},
        undecodable::Undecodable,
    },
    text::cut,
};

pub const ACCEPT: &str = "admission.fluid.io/accept";
/// A label of a namespace.
pub const MODE: &str = "admission.fluid.io/mode";
pub const POD_METADATA: &str = "admission.fluid.io/pod-metadata";
pub const PULL_SECRETS: &str = "admission.fluid.io/image-pull-secrets";
pub const SKIP: &str = "admission.fluid.io/skip";
pub const WAIT_FOR_RUNTIME: &str = "admission.fluid.io/wait-for-runtime";
pub const DATA_OPERATIONS: &str = "admission.fluid.io/data-operations";
pub const WOKEN_AT: &str = "admission.fluid.io/woken-at";
/// Why a field is [unreadable](Metadata::unreadable), if not for its type.
pub const TOO_LARGE: &str = "the object is too large";
/// A Dataset's annotation, with the size that Fluid gives its claim.
pub const CLAIM_SIZE: &str = "pvc.fluid.io/resources.requests.storage";
const KEPT_PREFIXES: [&str; 5] = [
    CRON_JOB_LABEL,
    "admission.",
    "argocd.argoproj.io/",
    "kustomize.toolkit.fluxcd.io/",
    "meta.helm.sh/",
];
const ARGO_ID: &str = "argocd.argoproj.io/tracking-id";
const ARGO_INSTANCE: &str = "argocd.argoproj.io/instance";
const FLUX_NAME: &str = "kustomize.toolkit.fluxcd.io/name";
const FLUX_NAMESPACE: &str = "kustomize.toolkit.fluxcd.io/namespace";
const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    #[serde(skip)]
    pub kind: Kind,
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub deletion_timestamp: Option<String>,
    pub annotations: Annotations,
    pub labels: Incidental<Annotations>,
    pub creation_timestamp: Incidental<Option<String>>,
    pub generation: Incidental<u64>,
    pub resource_version: Incidental<String>,
    pub finalizers: Incidental<Vec<String>>,
    pub owner_references: Incidental<Vec<Owner>>,
    /// The fields that were left out for their type or size, each with the reason.
    #[serde(skip)]
    pub unreadable: Vec<(Path, String)>,
    /// Its annotation [`POD_METADATA`], or why that can't be read. Parsed once, not for each pod.
    #[serde(skip)]
    pub for_pods: Option<Box<Result<PodMetadata, String>>>,
    /// A value that Fluid can't decode.
    #[serde(skip)]
    pub undecodable: Option<Box<Undecodable>>,
}

/// Objects that are applied together, by name and namespace.
#[derive(Clone, Copy, PartialEq)]
pub enum Batch<'a> {
    Helm(&'a str, Option<&'a str>),
    Flux(&'a str, Option<&'a str>),
    Argo(&'a str),
}

impl Batch<'_> {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Helm(..) => "Helm release",
            Self::Flux(..) => "Flux Kustomization",
            Self::Argo(_) => "Argo CD application",
        }
    }
}

/// Always equal to another, so that two views are equal when no user's setting differs.
#[derive(Clone, Debug, Default, Deserialize, MemSize)]
#[mem_size(rec)]
#[serde(transparent)]
pub struct Incidental<T>(pub T);

impl<T> PartialEq for Incidental<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Deref for Incidental<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default)]
pub struct Owner {
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub controller: bool,
}

impl Metadata {
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    pub fn id(&self) -> (Kind, Key) {
        (self.kind, self.key())
    }

    pub fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub fn created_at(&self) -> Option<Timestamp> {
        self.creation_timestamp.as_ref()?.parse().ok()
    }

    pub fn terminating_since(&self) -> Option<Timestamp> {
        self.deletion_timestamp.as_ref()?.parse().ok()
    }

    pub fn owners(&self, kind: Kind) -> impl Iterator<Item = &Owner> {
        self.owner_references
            .iter()
            .filter(move |owner| owner.kind == kind.name())
    }

    /// The Dataset that an update from `old` makes an owner.
    pub fn adopter(&self, old: &Self) -> Option<&Owner> {
        self.owners(Kind::Dataset)
            .find(|new| old.owners(Kind::Dataset).all(|old| old.uid != new.uid))
    }

    /// What applies it together with other objects.
    pub fn batch(&self) -> Option<Batch<'_>> {
        let (annotation, label) = (|key| self.annotations.get(key), |key| self.labels.get(key));
        let helm = || {
            Some(Batch::Helm(
                annotation(RELEASE_NAME)?,
                annotation(RELEASE_NAMESPACE),
            ))
        };
        let flux = || Some(Batch::Flux(label(FLUX_NAME)?, label(FLUX_NAMESPACE)));
        let argo = || {
            Some(Batch::Argo(
                annotation(ARGO_ID)
                    .and_then(|id| id.split(':').next())
                    .or_else(|| label(ARGO_INSTANCE))?,
            ))
        };
        helm().or_else(flux).or_else(argo)
    }

    /// Whether Helm applies both in one release.
    pub fn shares_release(&self, other: &Self) -> bool {
        matches!(self.batch(), Some(Batch::Helm(..))) && self.batch() == other.batch()
    }

    /// Whether Fluid has begun to set it up.
    pub fn is_taken_up(&self) -> bool {
        self.finalizers
            .iter()
            .any(|finalizer| finalizer.contains("-controller-finalizer"))
    }

    /// Whether it is so new that Fluid's retries haven't backed off far. They come after about as long as they have failed.
    pub fn is_young(&self, now: Timestamp) -> bool {
        self.created_at()
            .is_none_or(|created| now.duration_since(created).as_secs() < 30)
    }

    pub fn is_too_large(&self) -> bool {
        self.unreadable
            .iter()
            .any(|(_, reason)| reason == TOO_LARGE)
    }

    /// Says which field can't be read, if one can't.
    pub fn damage(&self) -> Option<String> {
        let (field, reason) = self.unreadable.first()?;
        Some(format!(
            "{} {} is malformed: {field}: {reason}",
            self.kind,
            self.key()
        ))
    }
}

/// The annotations or labels that are addressed to the webhook or to Fluid, or that name a release.
/// Others can be large, and aren't kept.
#[derive(Clone, Debug, Default, PartialEq, MemSize)]
pub struct Annotations(Vec<(String, String)>);

impl Annotations {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|(own, _)| own == key)
            .map(|(_, value)| value.as_str())
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| key.as_str())
    }

    pub fn skips_patches(&self) -> bool {
        self.get(SKIP) == Some("true")
    }

    pub fn waits_for_runtime(&self) -> bool {
        self.get(WAIT_FOR_RUNTIME) == Some("true")
    }

    /// For manifests that Helm has rendered, and would annotate as it applies them.
    pub fn set_release(&mut self, name: &str) {
        self.0.push((RELEASE_NAME.into(), name.into()));
    }
}

impl<'de> Deserialize<'de> for Annotations {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self::default())
    }
}

impl<'de> serde::de::Visitor<'de> for Annotations {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(key) = entries.next_key::<String>()? {
            if key.contains("fluid") || KEPT_PREFIXES.iter().any(|prefix| key.starts_with(prefix)) {
                self.0.push((key, entries.next_value()?));
            } else {
                entries.next_value::<serde::de::IgnoredAny>()?;
            }
        }
        self.0.sort();
        Ok(self)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default)]
pub struct PodMetadata {
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

impl PodMetadata {
    /// Reads the annotation strictly, since a key that was ignored would be one more setting that is lost.
    pub fn parse(text: &str) -> Result<Self, String> {
        const MAX_NODES: usize = 4000;
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        struct Strict {
            labels: Option<BTreeMap<String, String>>,
            annotations: Option<BTreeMap<String, String>>,
        }
        let read = serde_saphyr::from_str_with_options::<Option<Strict>>(
            text,
            decode::options(MAX_NODES, MAX_ANNOTATION_BYTES),
        );
        let Strict {
            labels,
            annotations,
        } = read
            .map_err(|error| cut(&error.to_string(), 200))?
            .unwrap_or_default();
        Ok(Self {
            labels: labels.unwrap_or_default(),
            annotations: annotations.unwrap_or_default(),
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = (&String, &String)> {
        self.labels.iter().chain(&self.annotations)
    }

    pub fn get(&self, section: Section) -> &BTreeMap<String, String> {
        match section {
            Section::Labels => &self.labels,
            Section::Annotations => &self.annotations,
        }
    }
}
