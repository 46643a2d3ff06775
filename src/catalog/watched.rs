//! The server's view of a cluster: a cache that watches keep current, and live reads for the rest.

use std::{collections::BTreeMap, convert::Infallible, sync::Arc, time::Duration};

use parking_lot::RwLock;
use prometheus::IntCounter;
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};
use tracing::warn;

use super::{
    Error, Source,
    cache::{Cache, DELIVERY},
    live::{Reader, Room},
    mirror::{self, Budget, Health, Mirror},
};
use crate::{
    cluster::{Api, Selection, Watch},
    fluid::{Key, Kind, object::Object},
    k8s::weight,
    rules::{Facts, Need},
    telemetry::metrics::{self, Lookup, Metrics},
};

/// The most that a namespace's object may weigh in the cache, and that a light review may read live.
const LIGHT: usize = 256 << 10;
/// The most that a heavy review may read live.
const HEAVY: usize = 32 << 20;

pub struct Watched {
    api: Api,
    cache: RwLock<Cache>,
    budget: Budget,
    reader: Arc<Reader>,
    installed: BTreeMap<Kind, Notify>,
    metrics: Arc<Metrics>,
}

/// The cluster as one review may read it.
pub struct Reads<'a> {
    watched: &'a Watched,
    is_heavy: bool,
    room: Room,
}

impl Watched {
    pub fn new(api: &Api, metrics: Arc<Metrics>) -> Arc<Self> {
        Arc::new(Self {
            api: api.clone(),
            cache: RwLock::default(),
            budget: Budget::default(),
            reader: Reader::new(api.clone(), LIGHT),
            installed: Kind::fluid().map(|kind| (kind, Notify::new())).collect(),
            metrics,
        })
    }

    /// Whether each first list has finished or failed.
    pub fn has_started(&self) -> bool {
        let cache = self.cache.read();
        Kind::fluid().all(|kind| cache.health(kind).is_some())
    }

    pub fn reads(&self, is_heavy: bool) -> Reads<'_> {
        let room = Room::new(if is_heavy { HEAVY } else { LIGHT });
        Reads {
            watched: self,
            is_heavy,
            room,
        }
    }

    /// Notes that the creation of `object` has been admitted, which also shows that its CRD is there.
    pub fn expect(&self, object: &Object) {
        let (mut cache, kind) = (self.cache.write(), object.kind());
        cache.expect(object);
        if let (Some(Health::NotInstalled), Some(installed)) =
            (cache.health(kind), self.installed.get(&kind))
        {
            installed.notify_one();
        }
    }

    pub async fn follow(self: Arc<Self>, kind: Kind) -> Infallible {
        // Patches that fail closed are made from these kinds, so their silence must show sooner.
        let feeds_patches = matches!(
            kind,
            Kind::CacheRuntime | Kind::CacheRuntimeClass | Kind::Dataset
        );
        let never = Notify::new();
        let watch = Watch {
            api: &self.api,
            selection: Selection::all(kind),
            seconds: if feeds_patches { 15 } else { 30 },
            installed: self.installed.get(&kind).unwrap_or(&never),
        };
        let metrics = self.metrics.watch(kind.name());
        let copy = Shelf {
            kind,
            cache: &self.cache,
            rebuilds: metrics.rebuilds.clone(),
        };
        mirror::follow(watch, &self.budget, metrics, copy).await
    }

    fn cached(&self, need: &Need, cache: &Cache) -> Option<Vec<Object>> {
        let found = cache.find(need)?;
        let result = Lookup::of::<()>(Ok(!found.is_empty()));
        self.metrics
            .lookup(need.kind, metrics::Source::Cache, result);
        Some(found)
    }
}

impl Facts for Reads<'_> {
    fn find(&self, need: &Need) -> Option<Vec<Object>> {
        let cache = Some(self.watched.cache.read()).filter(|cache| !cache.is_due(need))?;
        self.watched.cached(need, &cache)
    }
}

impl Source for Reads<'_> {
    async fn fetch(&self, need: &Need) -> Result<Vec<Object>, Error> {
        let (
            Watched {
                cache,
                reader,
                metrics,
                ..
            },
            start,
        ) = (self.watched, Instant::now());
        while cache.read().is_due(need) && start.elapsed() < DELIVERY {
            // Less and less often, because hundreds wait in a burst.
            sleep(start.elapsed() / 4 + Duration::from_millis(1)).await;
        }
        let delivered = self.watched.cached(need, &cache.read());
        if let Some(delivered) = delivered {
            return Ok(delivered);
        }
        let found = if self.is_heavy {
            reader.read_alone(need, &self.room).await
        } else {
            let stored = cache.read().count(need);
            reader.read(need, stored, &self.room).await
        };
        if !matches!(found, Err(Error::Heavy(_))) {
            let result = Lookup::of(found.as_ref().map(|found| !found.is_empty()));
            metrics.lookup(need.kind, metrics::Source::Live, result);
        }
        found
    }
}

/// One kind's part of the cache.
struct Shelf<'a> {
    kind: Kind,
    cache: &'a RwLock<Cache>,
    rebuilds: IntCounter,
}

impl Mirror for Shelf<'_> {
    fn put(&mut self, key: &Key, json: &str, room: usize) -> Option<usize> {
        let weight = weight::of_stored(json);
        if self.kind.is_namespaced() && weight > room.min(LIGHT) {
            return None;
        }
        let Ok(object) = Object::salvage(self.kind, json) else {
            // Its predecessor would be stale.
            self.remove(key);
            return Some(0);
        };
        if self.cache.write().put(&object) {
            self.rebuilds.inc();
            if let Some((path, _)) = object.metadata().unreadable.first() {
                warn!(kind = self.kind.name(), object = %key, field = path.to_string(), "malformed; what needs this field can't be patched or checked");
            }
        }
        Some(weight)
    }

    fn remove(&mut self, key: &Key) {
        self.cache.write().remove(self.kind, key);
    }

    fn set_partial(&mut self, namespace: &str, is_partial: bool) {
        self.cache
            .write()
            .set_partial(self.kind, namespace, is_partial);
    }

    fn set_health(&mut self, health: Health) {
        self.cache.write().set_health(self.kind, health);
    }
}
