//! What `sync` remembers of the cluster, and which objects need a remedy.
//!
//! A pod's source is the runtime or reference Dataset from which it gets its labels and annotations.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use super::{queue::WorkItem, rewrites::Rewrites};
use crate::{
    catalog::reflector::Feed,
    commands::slim_object::SlimObject,
    fluid::{Key, Kind, object::Object, observed::Pod},
    mutate::{Plan, RunningPod, SkipKey},
    rules::{Index, ObjectStore, Policy, dataset_stuck},
    telemetry::sync::PodCounts,
};

pub struct SyncState {
    policy: Arc<Policy>,
    /// The names of the watches that may have missed a change.
    pub stale_watches: HashSet<&'static str>,
    /// The namespaces that are selected and haven't opted out.
    namespaces: HashSet<String>,
    /// The runtimes, reference Datasets and Namespaces with defaults, as [`SlimObject`] keeps them.
    sources: Index,
    /// The pods, by their source's key and then by name.
    pods: BTreeMap<Key, BTreeMap<String, CachePod>>,
    /// The name of each pod's source.
    source_names: HashMap<Key, String>,
    unbound_references: BTreeSet<Key>,
    /// For each namespace, the feeds that have left objects out to stay within the memory limit.
    partial: HashMap<String, BTreeSet<Feed>>,
}

#[derive(Default)]
struct CachePod {
    json: Box<str>,
    uid: Box<str>,
    status: PodSyncStatus,
    rewrites: Rewrites,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum PodSyncStatus {
    #[default]
    UpToDate,
    Stale,
    /// The pod differs from its source only in keys that another writer keeps changing back.
    Contested,
}

impl CachePod {
    /// Compares the pod with its source, and sets `status`.
    fn compare(&mut self, sources: &dyn ObjectStore, policy: &Policy) {
        let pod: Pod = serde_json::from_str(&self.json).unwrap_or_default();
        let running = RunningPod::of(&pod);
        let target = running.as_ref().and_then(RunningPod::target);
        let sources = target
            .as_ref()
            .and_then(|target| sources.sources_of(target, policy).ok()?);
        let differs = |skip_key: SkipKey<'_>| {
            let mut pairs = target.iter().zip(&sources);
            pairs.any(|(target, sources)| !target.refresh(sources, skip_key).patch.is_empty())
        };
        self.status = if !differs(&|_, _| false) {
            PodSyncStatus::UpToDate
        } else if differs(&|section, key| self.rewrites.is_contested(section, key)) {
            PodSyncStatus::Stale
        } else {
            PodSyncStatus::Contested
        };
    }
}

impl SyncState {
    pub fn new(policy: Arc<Policy>, watches: impl Iterator<Item = &'static str>) -> Self {
        Self {
            policy,
            stale_watches: watches.collect(),
            namespaces: HashSet::new(),
            sources: Index::default(),
            pods: BTreeMap::new(),
            source_names: HashMap::new(),
            unbound_references: BTreeSet::new(),
            partial: HashMap::new(),
        }
    }

    /// Stores an object, or forgets it if `slim` is `None`. Returns the jobs that the change may call
    /// for.
    pub fn update(&mut self, kind: Kind, key: &Key, slim: Option<SlimObject>) -> Vec<WorkItem> {
        let namespace = if kind == Kind::Namespace {
            &key.name
        } else {
            &key.namespace
        };
        let sweep =
            (self.partial.contains_key(namespace)).then(|| WorkItem::Sweep(namespace.clone()));
        let mut jobs = match (kind, slim) {
            (_, Some(SlimObject::Namespace(object))) => self.update_namespace(key, object),
            (Kind::Namespace, _) => {
                self.namespaces.remove(&key.name);
                self.sources.remove(kind, key);
                Vec::new()
            }
            (_, Some(SlimObject::Pod(json))) => Vec::from_iter(self.update_pod(key, &json)),
            (Kind::Pod, _) => {
                self.take_pod(key);
                Vec::new()
            }
            (_, Some(SlimObject::Source(object))) => self.update_source(kind, key, Some(&object)),
            _ => self.update_source(kind, key, None),
        };
        jobs.extend(sweep);
        jobs
    }

    /// Forgets an object that has been deleted or left out.
    pub fn remove(&mut self, kind: Kind, key: &Key) -> Vec<WorkItem> {
        let mut jobs = self.update(kind, key, None);
        if matches!(kind, Kind::Dataset | Kind::ThinRuntime) && self.may_lack_dataset(key) {
            jobs.push(WorkItem::Wake(key.clone()));
        }
        jobs
    }

    pub fn set_partial(&mut self, feed: Feed, namespace: &str, is_partial: bool) {
        let mut feeds = self.partial.remove(namespace).unwrap_or_default();
        feeds.remove(&feed);
        feeds.extend(is_partial.then_some(feed));
        if !feeds.is_empty() {
            self.partial.insert(namespace.into(), feeds);
        }
    }

    /// Whether a sweep must refresh this pod. That is so if its source isn't stored, or if the pod
    /// isn't stored and differs from its source. `Refresh` jobs handle the other pods.
    pub fn needs_sweep(&self, key: &Key, json: &str) -> bool {
        let pod: Pod = serde_json::from_str(json).unwrap_or_default();
        let running = RunningPod::of(&pod).filter(|_| self.serves(key));
        let Some(target) = running.as_ref().and_then(RunningPod::target) else {
            return false;
        };
        let sources = (&self.sources as &dyn ObjectStore).sources_of(&target, &self.policy);
        match sources.ok().flatten() {
            Some(sources) if sources.owners.is_empty() => true,
            Some(sources) => {
                !self.source_names.contains_key(key)
                    && !target.refresh(&sources, &|_, _| false).patch.is_empty()
            }
            None => false,
        }
    }

    fn update_namespace(&mut self, key: &Key, object: Option<Object>) -> Vec<WorkItem> {
        let name = key.name.as_str();
        let old = self.sources.remove(Kind::Namespace, key);
        let is_new = self.namespaces.insert(name.into());
        let has_changed = is_new || old != object;
        if let Some(object) = object {
            self.sources.insert(object);
        }
        if !has_changed {
            return Vec::new();
        }
        let first = Key::new(name, "");
        let runtimes = self.pods.range(&first..).map(|(key, _)| key.clone());
        let runtimes: Vec<_> = runtimes.take_while(|key| key.namespace == name).collect();
        let mut jobs: Vec<_> = runtimes
            .iter()
            .filter_map(|key| self.compare_pods(key))
            .collect();
        let datasets = self.unbound_references.range(&first..);
        let datasets = datasets.take_while(|key| key.namespace == name);
        jobs.extend(datasets.filter_map(|key| self.wake(key)));
        jobs
    }

    /// Compares a source's pods with it again, after an edit. That also ends any contest over a key.
    fn compare_pods(&mut self, source: &Key) -> Option<WorkItem> {
        for pod in self.pods.get_mut(source)?.values_mut() {
            pod.rewrites = Rewrites::default();
            pod.compare(&self.sources, &self.policy);
        }
        Some(WorkItem::Refresh(source.clone()))
    }

    fn update_pod(&mut self, key: &Key, json: &str) -> Option<WorkItem> {
        // Most updates change only the pod's status, which isn't kept.
        if self.pod(key).is_some_and(|pod| *pod.json == *json) {
            return None;
        }
        let previous = self.take_pod(key);
        let parsed = serde_json::from_str::<Pod>(json).ok()?;
        let source = RunningPod::of(&parsed)?.target()?.source;
        let uid = parsed.metadata.uid.as_str();
        // Keep the counts of rewrites, unless this is a new pod with the same name.
        let previous = previous.filter(|previous| *previous.uid == *uid);
        let mut pod = CachePod {
            json: json.into(),
            uid: uid.into(),
            ..previous.unwrap_or_default()
        };
        pod.compare(&self.sources, &self.policy);
        let is_stale = pod.status == PodSyncStatus::Stale;
        self.source_names.insert(key.clone(), source.name.clone());
        self.pods
            .entry(source.clone())
            .or_default()
            .insert(key.name.clone(), pod);
        is_stale.then_some(WorkItem::Refresh(source))
    }

    fn take_pod(&mut self, key: &Key) -> Option<CachePod> {
        let source = Key::new(&key.namespace, &self.source_names.remove(key)?);
        let pods = self.pods.get_mut(&source)?;
        let pod = pods.remove(&key.name);
        if pods.is_empty() {
            self.pods.remove(&source);
        }
        pod
    }

    fn update_source(&mut self, kind: Kind, key: &Key, object: Option<&Object>) -> Vec<WorkItem> {
        match object {
            Some(Object::Dataset(dataset)) if dataset_stuck::is_unbound_reference(dataset) => {
                self.unbound_references.insert(key.clone())
            }
            _ => kind == Kind::Dataset && self.unbound_references.remove(key),
        };
        let old = match object.cloned() {
            Some(object) => self.sources.insert(object),
            None => self.sources.remove(kind, key),
        };
        let mut jobs = Vec::from_iter(self.wake(key));
        let [old, new] = [old.as_ref(), object]
            .map(|source| source.map(|source| (source.metadata(), *source.metadata().generation)));
        // Most updates change only the source's status, which doesn't affect its pods.
        if old != new {
            jobs.extend(self.compare_pods(key));
        }
        jobs
    }

    fn wake(&self, key: &Key) -> Option<WorkItem> {
        self.is_stuck(key).then(|| WorkItem::Wake(key.clone()))
    }

    /// Whether the Dataset may have been left out, so that only the API server can tell if it is stuck.
    fn may_lack_dataset(&self, key: &Key) -> bool {
        let feeds = self.partial.get(&key.namespace);
        feeds.is_some_and(|feeds| feeds.contains(&Kind::Dataset.into()))
            && self.sources.get(Kind::Dataset, key).is_none()
    }

    pub fn may_be_stuck(&self, dataset: &Key) -> bool {
        self.serves(dataset) && self.may_lack_dataset(dataset)
    }

    /// Whether the Dataset is an unbound reference that has no ThinRuntime.
    pub fn is_stuck(&self, dataset: &Key) -> bool {
        self.serves(dataset)
            && self.unbound_references.contains(dataset)
            && self.sources.get(Kind::ThinRuntime, dataset).is_none()
    }

    /// Whether `sync` works in the object's namespace.
    fn serves(&self, object: &Key) -> bool {
        self.namespaces.contains(&object.namespace)
    }

    pub fn stale_pods(&self, source: &Key) -> Vec<Key> {
        let pods = self.pods.get(source).filter(|_| self.serves(source));
        let stale = pods
            .into_iter()
            .flatten()
            .filter(|(_, pod)| pod.status == PodSyncStatus::Stale);
        stale
            .map(|(name, _)| Key::new(&source.namespace, name))
            .collect()
    }

    /// Whether the pod still needs to be updated.
    pub fn is_stale(&mut self, key: &Key) -> bool {
        self.serves(key)
            && self
                .pod(key)
                .is_some_and(|pod| pod.status == PodSyncStatus::Stale)
    }

    pub fn rewrites(&mut self, key: &Key) -> Rewrites {
        (self.pod(key).map(|pod| pod.rewrites.clone())).unwrap_or_default()
    }

    /// Returns the keys that this write has made contested.
    pub fn note_write(&mut self, key: &Key, plan: &Plan) -> Vec<String> {
        self.pod(key)
            .map_or_else(Vec::new, |pod| pod.rewrites.note(plan))
    }

    fn pod(&mut self, key: &Key) -> Option<&mut CachePod> {
        let source = Key::new(&key.namespace, self.source_names.get(key)?);
        self.pods.get_mut(&source)?.get_mut(&key.name)
    }

    pub fn pod_counts(&self) -> PodCounts {
        let mut pod_counts = PodCounts::default();
        let served = self.pods.iter().filter(|(source, _)| self.serves(source));
        for pod in served.flat_map(|(_, pods)| pods.values()) {
            match pod.status {
                PodSyncStatus::UpToDate => {}
                PodSyncStatus::Stale => pod_counts.pending += 1,
                PodSyncStatus::Contested => pod_counts.contested += 1,
            }
        }
        pod_counts
    }
}
