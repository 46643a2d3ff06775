//! The server's view of a cluster: a cache that watches keep current, and live reads for the rest.

use std::{collections::BTreeMap, convert::Infallible, sync::Arc, time::Duration};

use parking_lot::RwLock;
use tokio::sync::Notify;
use tracing::{info, warn};

use super::{
    Error, Source,
    cache::{Cache, Health},
    live::Reader,
};
use crate::{
    cluster::{self, Api, Cause, Selection, Update, Watch},
    fluid::{Key, Kind, object::Object},
    rules::{Facts, Need},
    telemetry::metrics::{self, Lookup, Metrics, WatchMetrics},
};

pub struct Watched {
    api: Api,
    cache: RwLock<Cache>,
    reader: Arc<Reader>,
    installed: BTreeMap<Kind, Notify>,
    metrics: Arc<Metrics>,
}

impl Watched {
    pub fn new(api: &Api, metrics: Arc<Metrics>) -> Arc<Self> {
        Arc::new(Self {
            api: api.clone(),
            cache: RwLock::default(),
            reader: Reader::new(api.clone()),
            installed: Kind::fluid().map(|kind| (kind, Notify::new())).collect(),
            metrics,
        })
    }

    /// Whether each first list has finished or failed.
    pub fn has_started(&self) -> bool {
        let cache = self.cache.read();
        Kind::fluid().all(|kind| cache.health(kind).is_some())
    }

    /// Notes that the creation of `object` has been admitted, which also shows that its CRD is there.
    pub fn anticipate(&self, object: &Object) {
        let mut cache = self.cache.write();
        cache.anticipate(object);
        if let (Some(Health::NotInstalled), Some(installed)) = (
            cache.health(object.kind()),
            self.installed.get(&object.kind()),
        ) {
            installed.notify_one();
        }
    }

    pub async fn tidy(self: Arc<Self>) -> Infallible {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            self.cache.write().forget_unfulfilled();
        }
    }

    pub async fn follow(self: Arc<Self>, kind: Kind) -> Infallible {
        let mut follower = Follower {
            kind,
            cache: &self.cache,
            metrics: self.metrics.watch(kind),
            trouble: None,
        };
        // `rate()` misses the first increase of a series that didn't exist before it.
        for cause in Cause::ALL {
            follower.metrics.errors(explain(cause).0);
        }
        // Patches are made from these kinds with no live read, so their silence must show sooner.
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
        watch.follow(|update| follower.apply(update)).await
    }
}

impl Facts for Watched {
    fn find(&self, need: &Need) -> Option<Vec<Object>> {
        let found = self.cache.read().find(need)?;
        self.metrics.lookup(
            need.kind,
            metrics::Source::Cache,
            Lookup::of::<()>(Ok(!found.is_empty())),
        );
        Some(found)
    }
}

impl Source for Watched {
    async fn fetch(&self, need: &Need) -> Result<Vec<Object>, Error> {
        let stored = self.cache.read().count(need.kind);
        let found = self.reader.read(need, stored).await;
        let result = Lookup::of(found.as_ref().map(|found| !found.is_empty()));
        self.metrics
            .lookup(need.kind, metrics::Source::Live, result);
        found
    }
}

struct Follower<'a> {
    kind: Kind,
    cache: &'a RwLock<Cache>,
    metrics: WatchMetrics,
    /// What is wrong, while something is.
    trouble: Option<Cause>,
}

impl Follower<'_> {
    fn apply(&mut self, update: Update<'_>) {
        match update {
            Update::Listing => self.cache.write().begin_list(self.kind),
            Update::Listed => self.cache.write().finish_list(self.kind),
            Update::Put(key, json) => self.put(key, json),
            Update::Deleted(key) => self.cache.write().remove(self.kind, key),
            Update::Current => self.recover(),
            Update::Broken(error) => self.fail(error),
        }
        self.metrics.set_size(self.cache.read().count(self.kind));
    }

    fn put(&self, key: Key, json: &str) {
        // Its predecessor would be stale.
        let Ok(object) = Object::salvage(self.kind, json) else {
            return self.cache.write().remove(self.kind, key);
        };
        let damage = object
            .metadata()
            .unreadable
            .first()
            .map(|(field, _)| field.to_string());
        if self.cache.write().put(&object) {
            self.metrics.rebuilds.inc();
            if let Some(field) = damage {
                warn!(kind = self.kind.name(), object = %key, field, "malformed; what needs this field can't be patched or checked");
            }
        }
    }

    fn recover(&mut self) {
        let mut cache = self.cache.write();
        if self.trouble.take().is_some() || cache.health(self.kind).is_none() {
            info!(
                kind = self.kind.name(),
                objects = cache.count(self.kind),
                "cache is current"
            );
        }
        cache.set_health(self.kind, Health::Current);
        self.metrics.set_health(Some(true));
    }

    fn fail(&mut self, error: &cluster::Error) {
        let (kind, (reason, meaning)) = (self.kind.name(), explain(error.cause));
        let resource = format!("{}.{}", self.kind.plural(), self.kind.group());
        let is_news = self.trouble.replace(error.cause) != Some(error.cause);
        // No released Fluid has every kind, so this is a normal state.
        let is_absent = error.cause == Cause::NotFound;
        self.cache.write().set_health(
            self.kind,
            if is_absent {
                Health::NotInstalled
            } else {
                Health::Stale
            },
        );
        self.metrics.set_health((!is_absent).then_some(false));
        if is_news || !is_absent {
            self.metrics.errors(reason).inc();
        }
        if is_news && is_absent {
            info!(kind, resource, reason, "{meaning}");
        } else if is_news {
            warn!(
                kind,
                resource,
                reason,
                error = error.to_string(),
                "{meaning}"
            );
        }
    }
}

/// The metric's `reason`, and the log's message.
fn explain(cause: Cause) -> (&'static str, &'static str) {
    match cause {
        Cause::NotFound => (
            "crd_missing",
            "this kind isn't installed; it will be watched once it is",
        ),
        Cause::Forbidden => (
            "forbidden",
            "not allowed to watch; check the ClusterRole and its binding",
        ),
        Cause::Unreachable => ("unreachable", "watch broke; reading live until it is back"),
        Cause::Silent => ("silent", "watch went silent; reading live until it is back"),
        Cause::Expired => ("expired", "watch ended; listing again"),
        Cause::Conflict | Cause::Other => ("other", "watch failed; reading live until it is back"),
    }
}
