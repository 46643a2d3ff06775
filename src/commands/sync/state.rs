//! What `sync` remembers of the cluster, and which objects that leaves in need of a remedy.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::queue::Job;
use crate::{
    commands::remedies::Remedy,
    fluid::{Key, Kind, cache_runtime::CacheRuntime, live::Pod, meta::Metadata, object::Object},
    mutate::Running,
    rules::dataset_stuck,
    telemetry::sync::Census,
};

#[derive(Default)]
pub struct State {
    /// The kinds whose watch has missed nothing.
    current: HashSet<Kind>,
    /// The namespaces that are selected and haven't opted out.
    namespaces: HashSet<String>,
    runtimes: HashMap<Key, Arc<CacheRuntime>>,
    /// Each runtime's pods, by name.
    pods: BTreeMap<Key, BTreeMap<String, CachePod>>,
    /// The name of each pod's runtime.
    owners: HashMap<Key, String>,
    unbound_references: BTreeSet<Key>,
    thin_runtimes: HashSet<Key>,
}

#[derive(Default)]
struct CachePod {
    /// A [`Trimmed`], as JSON.
    json: Box<str>,
    standing: Standing,
    written: Option<Round>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Standing {
    #[default]
    Right,
    Stale,
    /// Another writer has changed it since it was written in this round.
    Contested(Round),
}

/// One pod under one version of its runtime's spec. A pod is written at most once in a round, so
/// that `sync` can't get into a fight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Round(u64);

impl Round {
    pub fn of(pod: &Metadata, runtime: &Metadata) -> Self {
        let mut hasher = DefaultHasher::new();
        (&pod.uid, &runtime.uid, *runtime.generation).hash(&mut hasher);
        Self(hasher.finish())
    }
}

/// All that is kept of a pod.
#[derive(Deserialize, Serialize)]
struct Trimmed<'a> {
    #[serde(borrow)]
    metadata: TrimmedMetadata<'a>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct TrimmedMetadata<'a> {
    namespace: &'a str,
    uid: &'a str,
    deletion_timestamp: Option<&'a str>,
    labels: &'a RawValue,
    #[serde(skip_serializing_if = "Option::is_none")]
    annotations: Option<&'a RawValue>,
    owner_references: &'a RawValue,
}

pub enum Kept {
    Name,
    Pod(String),
    Runtime(Arc<CacheRuntime>, usize),
}

impl Kept {
    pub fn of(kind: Kind, json: &str) -> Option<Self> {
        match kind {
            Kind::Namespace | Kind::ThinRuntime => Some(Self::Name),
            Kind::Pod => trim(json).map(Self::Pod),
            _ => match Object::parse(kind, json).ok()? {
                Object::CacheRuntime(runtime) => {
                    Some(Self::Runtime(runtime, crate::k8s::weight::of_stored(json)))
                }
                Object::Dataset(dataset) => {
                    dataset_stuck::is_unbound_reference(&dataset).then_some(Self::Name)
                }
                _ => None,
            },
        }
    }

    pub fn weight(&self) -> usize {
        match self {
            Self::Name => 0,
            Self::Pod(json) => json.len(),
            Self::Runtime(_, weight) => *weight,
        }
    }
}

impl CachePod {
    fn compare(&mut self, runtime: Option<&Arc<CacheRuntime>>) {
        let pod: Pod = serde_json::from_str(&self.json).unwrap_or_default();
        let differs = |runtime: &&Arc<CacheRuntime>| {
            Running::of(&pod).is_some_and(|pod| !pod.refresh(runtime).patch.is_empty())
        };
        let round = runtime
            .filter(differs)
            .map(|runtime| Round::of(&pod.metadata, &runtime.metadata));
        self.standing = match round {
            None => Standing::Right,
            Some(round) if self.standing == Standing::Contested(round) => self.standing,
            Some(_) => Standing::Stale,
        };
    }
}

impl State {
    pub fn is_current(&self, kind: Kind) -> bool {
        self.current.contains(&kind)
    }

    pub fn set_current(&mut self, kind: Kind, is_current: bool) {
        set(&mut self.current, kind, is_current);
    }

    /// Stores an object, or with nothing `kept` forgets it. Returns the jobs that this may call for.
    pub fn update(&mut self, kind: Kind, key: &Key, kept: Option<Kept>) -> Vec<Job> {
        let job = match (kind, kept) {
            (Kind::Namespace, kept) => return self.update_namespace(&key.name, kept.is_some()),
            (_, Some(Kept::Pod(json))) => self.update_pod(key, Some(json)),
            (Kind::Pod, _) => self.update_pod(key, None),
            (Kind::ThinRuntime, kept) => {
                set(&mut self.thin_runtimes, key.clone(), kept.is_some());
                self.wake(key)
            }
            (Kind::Dataset, kept) => self.update_dataset(key, kept.is_some()),
            (_, Some(Kept::Runtime(runtime, _))) => self.update_runtime(key, Some(runtime)),
            _ => self.update_runtime(key, None),
        };
        job.into_iter().collect()
    }

    fn update_namespace(&mut self, name: &str, is_served: bool) -> Vec<Job> {
        if !set(&mut self.namespaces, name.into(), is_served) || !is_served {
            return Vec::new();
        }
        let first = Key::new(name, "");
        let is_within = |key: &&Key| key.namespace == name;
        let runtimes = self
            .pods
            .range(&first..)
            .map(|(key, _)| key)
            .take_while(is_within);
        let datasets = self
            .unbound_references
            .range(&first..)
            .take_while(is_within);
        runtimes
            .map(|key| (Remedy::RefreshPod, key.clone()))
            .chain(datasets.filter_map(|key| self.wake(key)))
            .collect()
    }

    fn update_pod(&mut self, key: &Key, trimmed: Option<String>) -> Option<Job> {
        // Most updates are of its status.
        if self.pod(key).map(|pod| &*pod.json) == trimmed.as_deref() {
            return None;
        }
        let (known, json) = (self.take_pod(key), trimmed?);
        let runtime = Running::of(&serde_json::from_str(&json).ok()?)?
            .target()?
            .runtime;
        let mut pod = CachePod {
            json: json.as_str().into(),
            ..known.unwrap_or_default()
        };
        pod.compare(self.runtimes.get(&runtime));
        let is_stale = pod.standing == Standing::Stale;
        self.owners.insert(key.clone(), runtime.name.clone());
        let pods = self.pods.entry(runtime.clone()).or_default();
        pods.insert(key.name.clone(), pod);
        is_stale.then_some((Remedy::RefreshPod, runtime))
    }

    fn take_pod(&mut self, key: &Key) -> Option<CachePod> {
        let runtime = Key::new(&key.namespace, &self.owners.remove(key)?);
        let pods = self.pods.get_mut(&runtime)?;
        let pod = pods.remove(&key.name);
        if pods.is_empty() {
            self.pods.remove(&runtime);
        }
        pod
    }

    fn update_runtime(&mut self, key: &Key, runtime: Option<Arc<CacheRuntime>>) -> Option<Job> {
        let old = match runtime {
            Some(runtime) => self.runtimes.insert(key.clone(), runtime),
            None => self.runtimes.remove(key),
        };
        let new = self.runtimes.get(key);
        let version =
            |runtime: &Arc<CacheRuntime>| (runtime.metadata.clone(), *runtime.metadata.generation);
        // Most updates are of its status.
        if old.as_ref().map(version) == new.map(version) {
            return None;
        }
        let pods = self.pods.get_mut(key)?;
        for pod in pods.values_mut() {
            pod.compare(new);
        }
        Some((Remedy::RefreshPod, key.clone()))
    }

    fn update_dataset(&mut self, key: &Key, is_unbound: bool) -> Option<Job> {
        if is_unbound {
            self.unbound_references.insert(key.clone());
        } else {
            self.unbound_references.remove(key);
        }
        self.wake(key)
    }

    fn wake(&self, key: &Key) -> Option<Job> {
        self.is_stuck(key)
            .then(|| (Remedy::WakeDataset, key.clone()))
    }

    pub fn is_stuck(&self, dataset: &Key) -> bool {
        self.serves(dataset)
            && self.unbound_references.contains(dataset)
            && !self.thin_runtimes.contains(dataset)
    }

    pub fn serves(&self, object: &Key) -> bool {
        self.namespaces.contains(&object.namespace)
    }

    pub fn stale_pods(&self, runtime: &Key) -> Vec<Key> {
        let pods = self.pods.get(runtime).filter(|_| self.serves(runtime));
        pods.into_iter()
            .flatten()
            .filter(|(_, pod)| pod.standing == Standing::Stale)
            .map(|(name, _)| Key::new(&runtime.namespace, name))
            .collect()
    }

    pub fn is_stale(&mut self, key: &Key) -> bool {
        self.serves(key)
            && self
                .pod(key)
                .is_some_and(|pod| pod.standing == Standing::Stale)
    }

    /// Whether a pod that differs may be written. If it already was in this round, it is contested.
    pub fn may_write(&mut self, key: &Key, round: Round) -> bool {
        let Some(pod) = self.pod(key) else {
            return false;
        };
        let is_repeat = pod.written == Some(round);
        if is_repeat {
            pod.standing = Standing::Contested(round);
        }
        !is_repeat
    }

    pub fn note_write(&mut self, key: &Key, round: Option<Round>) {
        if let Some(pod) = self.pod(key) {
            pod.written = round;
        }
    }

    fn pod(&mut self, key: &Key) -> Option<&mut CachePod> {
        let runtime = Key::new(&key.namespace, self.owners.get(key)?);
        self.pods.get_mut(&runtime)?.get_mut(&key.name)
    }

    pub fn census(&self) -> Census {
        let mut census = Census::default();
        let served = self.pods.iter().filter(|(runtime, _)| self.serves(runtime));
        for pod in served.flat_map(|(_, pods)| pods.values()) {
            match pod.standing {
                Standing::Right => {}
                Standing::Stale => census.pending += 1,
                Standing::Contested(_) => census.contested += 1,
            }
        }
        census
    }
}

fn trim(pod: &str) -> Option<String> {
    serde_json::to_string(&serde_json::from_str::<Trimmed<'_>>(pod).ok()?).ok()
}

/// Returns whether the set changed.
fn set<T: Eq + Hash>(members: &mut HashSet<T>, member: T, is_present: bool) -> bool {
    if is_present {
        members.insert(member)
    } else {
        members.remove(&member)
    }
}
