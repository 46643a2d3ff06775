//! The webhook's view of a cluster: a cache that watches keep current, and live reads for everything else.

use std::{collections::BTreeMap, convert::Infallible, sync::Arc, time::Duration};

use parking_lot::{Mutex, RwLock};
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};
use tracing::warn;

use super::{
    Error, JsonObjects,
    batched_reads::BatchedReads,
    cache::{Cache, DELIVERY_TIME},
    reflector::{self, Feed, MemoryUsage, ReflectorStore, WatchHealth},
};
use crate::{
    cluster::{self, Api, Selection, Watch},
    fluid::{Key, Kind, object::Object},
    rules::{Index, Query},
    telemetry::metrics::{self, LookupResult, Metrics},
};

/// The cache leaves out a namespaced object that takes more memory than this.
const MAX_OBJECT_BYTES: usize = 256 << 10;
/// The cache leaves out a Namespace that takes more memory than this. Teams may write their own, and the others
/// are kept whatever the total.
const MAX_NAMESPACE_BYTES: usize = 32 << 10;
/// A namespaced object with longer JSON is left out without being parsed.
const MAX_JSON_BYTES: usize = 512 << 10;

pub struct WatchedCluster {
    api: Api,
    cache: RwLock<Cache>,
    memory_usage: Mutex<MemoryUsage>,
    batched_reads: Arc<BatchedReads>,
    installed: BTreeMap<Kind, Notify>,
    metrics: Arc<Metrics>,
}

impl WatchedCluster {
    pub fn new(api: &Api, cache_bytes: usize, metrics: Arc<Metrics>) -> Arc<Self> {
        Arc::new(Self {
            api: api.clone(),
            cache: RwLock::default(),
            memory_usage: MemoryUsage::new(cache_bytes).into(),
            batched_reads: BatchedReads::new(api.clone()),
            installed: Kind::fluid().map(|kind| (kind, Notify::new())).collect(),
            metrics,
        })
    }

    /// Namespaces are watched for the defaults that they give to pods.
    pub fn kinds() -> impl Iterator<Item = Kind> {
        Kind::fluid().chain([Kind::Namespace])
    }

    /// Whether the first list of every kind has finished or failed.
    pub fn has_started(&self) -> bool {
        let cache = self.cache.read();
        Self::kinds().all(|kind| cache.health(kind).is_some())
    }

    /// Notes that the creation of an object has been admitted. This also shows that its CRD is installed,
    /// so it wakes a watch that is waiting for the CRD.
    pub fn expect(&self, id: (Kind, Key), link: Option<Key>) {
        let kind = id.0;
        let mut cache = self.cache.write();
        cache.expect(id, link);
        if let (Some(WatchHealth::NotInstalled), Some(installed)) =
            (cache.health(kind), self.installed.get(&kind))
        {
            installed.notify_one();
        }
    }

    pub async fn follow(self: Arc<Self>, kind: Kind) -> Infallible {
        // Pods are patched from these kinds, so a dead watch of one must be noticed sooner.
        let feeds_patches = matches!(
            kind,
            Kind::CacheRuntime | Kind::CacheRuntimeClass | Kind::Dataset | Kind::Namespace
        );
        let never = Notify::new();
        let watch = Watch {
            api: &self.api,
            selection: Selection::all(kind),
            seconds: if feeds_patches { 15 } else { 30 },
            installed: self.installed.get(&kind).unwrap_or(&never),
        };
        reflector::follow(watch, kind.into(), self.metrics.watch(kind.name()), &*self).await
    }

    /// `None` if the cache can't answer, or its answer is about to change.
    pub fn cached(&self, query: &Query) -> Option<Vec<Object>> {
        let cache = Some(self.cache.read()).filter(|cache| !cache.awaits_delivery(query))?;
        self.count_lookup(query, cache.find(query))
    }

    /// As [`Self::cached`], but it waits a moment for an object that has just been admitted.
    pub async fn cached_after_delivery(&self, query: &Query) -> Option<Vec<Object>> {
        let start = Instant::now();
        while self.cache.read().awaits_delivery(query) && start.elapsed() < DELIVERY_TIME {
            // Poll less and less often, because hundreds of reviews may be waiting in a burst.
            sleep(start.elapsed() / 4 + Duration::from_millis(1)).await;
        }
        self.count_lookup(query, self.cache.read().find(query))
    }

    /// For a list across namespaces that the cache can answer only in part: the cached objects, and the
    /// namespaces that may have more.
    pub fn cached_part(&self, query: &Query) -> Option<(Vec<Object>, Vec<String>)> {
        self.cache.read().find_part(query)
    }

    /// If a live read returned one object and the cache has the same resource version, returns the cached
    /// object. This saves parsing it.
    pub fn cached_copy(&self, kind: Kind, read: &JsonObjects) -> Option<Object> {
        let (key, version) = cluster::head(read.only()?).ok()?;
        let copy = self.cache.read().get(kind, &key)?.clone();
        (*copy.metadata().resource_version == version).then_some(copy)
    }

    /// Reads from the API server. The read may fail if the answer has more than `limit` bytes.
    pub async fn read(&self, query: &Query, limit: usize) -> Result<JsonObjects, Error> {
        let list_size = self.cache.read().count(query);
        let objects = self.batched_reads.read(query, list_size, limit).await;
        if !matches!(objects, Err(Error::TooLarge(_))) {
            let result = LookupResult::of(objects.as_ref().map(|objects| objects.bytes() > 0));
            (self.metrics).lookup(query.kind, metrics::LookupSource::Live, result);
        }
        objects
    }

    fn count_lookup(&self, query: &Query, objects: Option<Vec<Object>>) -> Option<Vec<Object>> {
        let result = LookupResult::of::<()>(Ok(!objects.as_ref()?.is_empty()));
        (self.metrics).lookup(query.kind, metrics::LookupSource::Cache, result);
        objects
    }
}

impl ReflectorStore for WatchedCluster {
    /// `None` for an object that can't be read at all, or isn't needed.
    type Item = Option<Object>;

    fn memory_usage(&self) -> &Mutex<MemoryUsage> {
        &self.memory_usage
    }

    fn read(&self, Feed { kind, .. }: Feed, json: &str) -> Option<(Option<Object>, usize)> {
        let is_limited = kind.is_namespaced();
        if is_limited && json.len() > MAX_JSON_BYTES {
            return None;
        }
        // A Namespace without defaults needn't be kept. Whatever else a rule wants of one, it reads live.
        let is_needed =
            |object: &Object| kind != Kind::Namespace || object.metadata().annotations.has_ours();
        let object = Object::parse_lenient(kind, json).ok().filter(is_needed);
        let kept = object.as_ref().filter(|object| !is_large_namespace(object));
        let bytes = kept.map_or(0, Index::bytes_for);
        (!is_limited || bytes <= MAX_OBJECT_BYTES).then_some((object, bytes))
    }

    fn put(&self, feed: Feed, key: &Key, object: Option<Object>) {
        let Some(object) = object else {
            // The cached version is now stale.
            return self.remove(feed, key);
        };
        if is_large_namespace(&object) {
            return self.cache.write().leave_out_namespace(key);
        }
        if self.cache.write().put(&object) {
            self.metrics.cache_rebuild(feed.name);
            if let Some(field) = object.metadata().unreadable.first() {
                warn!(kind = feed.name, object = %key, field = field.path.to_string(), "malformed; what needs this field can't be patched or checked");
            }
        }
    }

    fn remove(&self, feed: Feed, key: &Key) {
        self.cache.write().remove(feed.kind, key);
    }

    fn set_partial(&self, feed: Feed, namespace: &str, is_partial: bool) {
        (self.cache.write()).set_partial(feed.kind, namespace, is_partial);
    }

    fn set_health(&self, feed: Feed, health: WatchHealth) {
        self.cache.write().set_health(feed.kind, health);
    }
}

fn is_large_namespace(object: &Object) -> bool {
    object.kind() == Kind::Namespace && object.bytes() > MAX_NAMESPACE_BYTES
}
