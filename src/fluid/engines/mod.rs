//! What differs between the engines that are built into Fluid: a table for each.

mod alluxio;
mod efc;
pub mod jindo;
pub mod juicefs;
pub mod thin;
mod vineyard;

use super::{
    Kind,
    dataset::Dataset,
    runtime::{Part, Profile, Runtime, Spec},
};
use crate::k8s::{path::Path, quantity::Quantity};

pub struct Engine {
    pub name: &'static str,
    /// Of a runtime, in characters.
    pub longest_name: usize,
    /// The sets of pods that it runs.
    pub parts: &'static [PartFacts],
    /// Paths below `spec` that have an `image`, to which Fluid always adds a tag.
    pub images: &'static [&'static str],
    /// The cache size that Fluid compares with a part's memory limit, if it compares one.
    pub memory_tier: fn(&Setup<'_>, Part) -> Option<Quantity>,
    pub mounts: MountFacts,
    pub operations: &'static [Kind],
    /// Paths below `spec` that nothing reads, each with what to do instead.
    pub ignored: &'static [(&'static str, &'static str)],
    /// Paths below `spec` whose edits take effect after set-up.
    pub synced: &'static [&'static str],
    /// Whether it reads the whole spec again at each sync, so that a mistake harms a running one too.
    pub rereads: bool,
}

pub struct PartFacts {
    pub part: Part,
    /// What becomes of a `volumeMount` that names no volume. `None` if they aren't read.
    pub unmatched_mount: Option<Unmatched>,
    /// The volumes that its pods always have.
    pub own_volumes: &'static [&'static str],
    /// The labels by which its workload finds its pods.
    pub selector: &'static [&'static str],
    /// The resources that its pods get as they are written.
    pub resources: &'static [&'static str],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unmatched {
    Fails,
    /// Set-up goes on without it and those after it.
    Dropped,
}

/// What it makes of its Dataset's mounts.
pub struct MountFacts {
    /// How many it reads.
    pub count: usize,
    /// Whether it reads a mount's `readOnly` and `shared`.
    pub reads_flags: bool,
    /// If a `local://` mount becomes a pod's volume, what goes before the mount's name.
    pub local_volume: Option<&'static str>,
    /// Whether a `pvc://` mount becomes a pod's volume that is named after the claim.
    pub claim_volume: bool,
    /// If a Secret becomes a pod's volume, what goes before its name.
    pub secret_volume: Option<&'static str>,
    pub edits: MountEdits,
}

/// Which edits of the mounts take effect after set-up.
#[derive(Clone, Copy, PartialEq)]
pub enum MountEdits {
    None,
    /// A remote mount is added or removed, going by its path.
    ByPath,
    /// All but those of the Secrets.
    NotSecrets,
}

/// A runtime with the objects that Fluid sets it up from, where they exist.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub engine: &'static Engine,
    pub runtime: &'a Runtime,
    pub dataset: Option<&'a Dataset>,
    pub profile: Option<&'a Profile>,
}

const STATEFUL_MASTER: &[&str] = &["app", "role", "name"];
const STATEFUL_WORKER: &[&str] = &["app", "role", "release"];
const CHART_LABELS: &[&str] = &["app", "role", "release", "chart", "heritage"];
const REMOVE: &str = "remove it";

impl Engine {
    pub fn of(kind: Kind) -> Option<&'static Self> {
        Some(match kind {
            Kind::AlluxioRuntime => &alluxio::ENGINE,
            Kind::EFCRuntime => &efc::ENGINE,
            Kind::JindoRuntime => &jindo::ENGINE,
            Kind::JuiceFSRuntime => &juicefs::ENGINE,
            Kind::ThinRuntime => &thin::ENGINE,
            Kind::VineyardRuntime => &vineyard::ENGINE,
            _ => return None,
        })
    }
}

impl<'a> Setup<'a> {
    /// `None` for a ThinRuntime without a profile. Fluid makes one for each reference Dataset, and
    /// reads nothing of its spec.
    pub fn of(runtime: &'a Runtime) -> Option<Self> {
        let kind = runtime.metadata.kind;
        if kind == Kind::ThinRuntime && runtime.profile_key().is_none() {
            return None;
        }
        Some(Self {
            engine: Engine::of(kind)?,
            runtime,
            dataset: None,
            profile: None,
        })
    }

    pub fn kind(&self) -> Kind {
        self.runtime.metadata.kind
    }

    pub fn spec(&self) -> &'a Spec {
        &self.runtime.spec
    }

    /// Whether a mistake would matter only once the runtime is recreated.
    pub fn is_past_harm(&self) -> bool {
        self.runtime.has_started() && !self.engine.rereads
    }

    /// As [`Self::is_past_harm`], unless Fluid applies edits of the field at once.
    pub fn is_past(&self, path: &Path) -> bool {
        let is_mount = path.is_within(&"spec.mounts".into())
            && path.segments().len() > 2
            && path.names().all(|name| name != "encryptOptions");
        let is_synced = (self.engine.synced.iter())
            .any(|synced| path.is_within(&Path::from("spec").then(*synced)))
            || is_mount && self.engine.mounts.edits == MountEdits::NotSecrets;
        self.is_past_harm() && !is_synced
    }

    pub fn memory_tier(&self, part: Part) -> Option<Quantity> {
        (self.engine.memory_tier)(self, part)
    }
}
