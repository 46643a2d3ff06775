//! Keeps a copy of a collection in step with its watch, within each namespace's share of memory.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    mem,
};

use parking_lot::Mutex;
use tracing::{info, warn};

use crate::{
    cluster::{self, Cause, Update, Watch},
    fluid::{Key, Kind},
    telemetry::metrics::WatchMetrics,
};

/// What one namespace's objects may weigh together, over all kinds.
const NAMESPACE_WEIGHT: usize = 48 << 20;
/// What it takes just to know of an object.
const ENTRY_WEIGHT: usize = 256;

/// Where a watch's objects go.
pub trait Mirror {
    /// Keeps what it needs of the object, and returns the weight of that. If that would be more than
    /// `room`, it returns `None` instead.
    fn put(&mut self, key: &Key, json: &str, room: usize) -> Option<usize>;

    fn remove(&mut self, key: &Key);

    /// Says whether any of the namespace's objects have been left out.
    fn set_partial(&mut self, _namespace: &str, _is_partial: bool) {}

    fn set_health(&mut self, health: Health);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Health {
    Current,
    /// No release of Fluid has every kind, so this is a normal state.
    NotInstalled,
    Stale,
}

/// The weight that each namespace has in the mirrors of one process.
#[derive(Default)]
pub struct Budget(Mutex<HashMap<String, usize>>);

impl Budget {
    /// Only administrators write what has no namespace.
    fn room(&self, namespace: &str) -> usize {
        match self.0.lock().get(namespace) {
            _ if namespace.is_empty() => usize::MAX,
            used => NAMESPACE_WEIGHT.saturating_sub(used.copied().unwrap_or_default()),
        }
    }

    fn change(&self, namespace: &str, from: usize, to: usize) {
        let mut used = self.0.lock();
        match (used.remove(namespace).unwrap_or_default() + to).saturating_sub(from) {
            0 => None,
            now => used.insert(namespace.into(), now),
        };
    }
}

pub async fn follow(
    watch: Watch<'_>,
    budget: &Budget,
    metrics: WatchMetrics,
    mirror: impl Mirror,
) -> Infallible {
    // `rate()` misses the first increase of a series that didn't exist before it.
    for cause in Cause::ALL {
        metrics.errors(explain(cause).0);
    }
    let mut follower = Follower::new(watch.selection.kind, budget, metrics, mirror);
    watch.follow(|update| follower.apply(update)).await
}

struct Follower<'a, M> {
    kind: Kind,
    mirror: M,
    budget: &'a Budget,
    metrics: WatchMetrics,
    /// The weight of each object in the mirror.
    kept: HashMap<Key, usize>,
    /// How many objects of each namespace aren't. Their names would take room too.
    left_out: HashMap<String, usize>,
    /// During a list, the kept objects that it hasn't had yet.
    unlisted: HashSet<Key>,
    /// What was last logged of the watch.
    state: Option<Result<(), Cause>>,
}

impl<'a, M: Mirror> Follower<'a, M> {
    fn new(kind: Kind, budget: &'a Budget, metrics: WatchMetrics, mirror: M) -> Self {
        Self {
            kind,
            mirror,
            budget,
            metrics,
            kept: HashMap::new(),
            left_out: HashMap::new(),
            unlisted: HashSet::new(),
            state: None,
        }
    }

    fn apply(&mut self, update: Update<'_>) {
        match update {
            Update::Listing => self.begin_list(),
            Update::Listed => self.finish_list(),
            Update::Added(key, json) => {
                self.unlisted.remove(&key);
                self.put(key, json);
            }
            Update::Modified(key, json) => {
                self.uncount(&key);
                self.put(key, json);
            }
            Update::Deleted(key) => {
                self.uncount(&key);
                self.remove(&key);
            }
            Update::Current => self.recover(),
            Update::Broken(error) => self.fail(error),
        }
        self.metrics.set_size(self.kept.len());
    }

    /// A list updates the objects in place, so that memory doesn't double.
    fn begin_list(&mut self) {
        self.unlisted = self.kept.keys().cloned().collect();
        for namespace in mem::take(&mut self.left_out).keys() {
            self.mirror.set_partial(namespace, false);
        }
    }

    fn finish_list(&mut self) {
        for key in mem::take(&mut self.unlisted) {
            self.remove(&key);
        }
    }

    fn put(&mut self, key: Key, json: &str) {
        let old = self.kept.get(&key).copied().unwrap_or_default();
        let room = self
            .budget
            .room(&key.namespace)
            .saturating_add(old)
            .checked_sub(ENTRY_WEIGHT);
        let weight = room.and_then(|room| self.mirror.put(&key, json, room));
        let count = self.left_out.get(&key.namespace).copied();
        if let Some(weight) = weight {
            self.budget
                .change(&key.namespace, old, weight + ENTRY_WEIGHT);
            self.settle(&key.namespace);
            self.kept.insert(key, weight + ENTRY_WEIGHT);
            return;
        }
        if count.is_none() {
            warn!(kind = self.kind.name(), first = %key, "this namespace's objects are too large or too many to keep them all in memory");
            self.mirror.set_partial(&key.namespace, true);
        }
        self.left_out
            .insert(key.namespace.clone(), count.unwrap_or_default() + 1);
        self.remove(&key);
    }

    fn remove(&mut self, key: &Key) {
        let old = self.kept.remove(key).unwrap_or_default();
        self.budget.change(&key.namespace, old, 0);
        self.mirror.remove(key);
        self.settle(&key.namespace);
    }

    /// An object that exists and isn't kept is one of those left out.
    fn uncount(&mut self, key: &Key) {
        if let Some(count) = self.left_out.get_mut(&key.namespace)
            && !self.kept.contains_key(key)
        {
            *count = count.saturating_sub(1);
        }
    }

    fn settle(&mut self, namespace: &str) {
        if self.left_out.get(namespace) == Some(&0) {
            self.left_out.remove(namespace);
            self.mirror.set_partial(namespace, false);
        }
    }

    fn recover(&mut self) {
        if self.state.replace(Ok(())) != Some(Ok(())) {
            info!(
                kind = self.kind.name(),
                objects = self.kept.len(),
                "cache is current"
            );
        }
        self.mirror.set_health(Health::Current);
        self.metrics.set_health(Some(true));
    }

    fn fail(&mut self, error: &cluster::Error) {
        let (kind, (reason, meaning)) = (self.kind.name(), explain(error.cause));
        let resource = format!("{}.{}", self.kind.plural(), self.kind.group());
        let is_news = self.state.replace(Err(error.cause)) != Some(Err(error.cause));
        if error.cause == Cause::NotFound {
            self.begin_list();
            self.finish_list();
            self.mirror.set_health(Health::NotInstalled);
            self.metrics.set_health(None);
            if is_news {
                self.metrics.errors(reason).inc();
                info!(kind, resource, reason, "{meaning}");
            }
            return;
        }
        self.mirror.set_health(Health::Stale);
        self.metrics.set_health(Some(false));
        self.metrics.errors(reason).inc();
        if is_news {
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
        Cause::Unreachable => (
            "unreachable",
            "watch broke; not trusting the cache until it is back",
        ),
        Cause::Silent => (
            "silent",
            "watch went silent; not trusting the cache until it is back",
        ),
        Cause::Expired => ("expired", "watch ended; listing again"),
        Cause::Conflict | Cause::Other => (
            "other",
            "watch failed; not trusting the cache until it is back",
        ),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::telemetry::metrics::Metrics;

    /// An object's text is its weight in MiB.
    #[derive(Default)]
    struct Names {
        kept: BTreeSet<String>,
        partial: BTreeSet<String>,
    }

    impl Mirror for Names {
        fn put(&mut self, key: &Key, json: &str, room: usize) -> Option<usize> {
            let weight =
                Some(json.parse::<usize>().unwrap() << 20).filter(|weight| *weight <= room)?;
            self.kept.insert(key.to_string());
            Some(weight)
        }

        fn remove(&mut self, key: &Key) {
            self.kept.remove(&key.to_string());
        }

        fn set_partial(&mut self, namespace: &str, is_partial: bool) {
            self.partial.retain(|own| own != namespace);
            self.partial.extend(is_partial.then(|| namespace.into()));
        }

        fn set_health(&mut self, _: Health) {}
    }

    #[test]
    fn a_namespace_is_partial_for_as_long_as_something_of_it_is_left_out() {
        let (budget, metrics) = (Budget::default(), Metrics::bare().unwrap());
        let mut follower = Follower::new(
            Kind::Dataset,
            &budget,
            metrics.watch("Dataset"),
            Names::default(),
        );
        let key = |name: &str| Key::new(name.get(..1).unwrap(), name);
        for (update, kept, partial) in [
            (Update::Added(key("a1"), "30"), "a/a1", ""),
            (Update::Added(key("a2"), "30"), "a/a1", "a"),
            (Update::Added(key("b1"), "30"), "a/a1 b/b1", "a"),
            (Update::Modified(key("a2"), "31"), "a/a1 b/b1", "a"),
            (Update::Modified(key("a1"), "40"), "a/a1 b/b1", "a"),
            (Update::Modified(key("a2"), "1"), "a/a1 a/a2 b/b1", ""),
            (Update::Modified(key("a1"), "50"), "a/a2 b/b1", "a"),
            (Update::Deleted(key("a2")), "b/b1", "a"),
            (Update::Deleted(key("a1")), "b/b1", ""),
            (Update::Added(key("b2"), "30"), "b/b1", "b"),
            (Update::Listing, "b/b1", ""),
            (Update::Listed, "", ""),
        ] {
            follower.apply(update);
            let joined = |names: &BTreeSet<String>| Vec::from_iter(names.clone()).join(" ");
            assert_eq!(
                [
                    joined(&follower.mirror.kept),
                    joined(&follower.mirror.partial)
                ],
                [kept, partial]
            );
        }
        assert!(budget.0.lock().is_empty());
    }
}
