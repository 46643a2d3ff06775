//! The objects that the watches have delivered, and which queries they can be trusted to answer.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use tokio::time::Instant;

use super::reflector::WatchHealth;
use crate::{
    fluid::{Key, Kind, object::Object},
    rules::{
        Freshness::{CacheOnly, CacheThenLive, Live},
        Index, Query, Select,
    },
};

/// Longer than a write usually takes from the webhook's answer to its watch event.
pub const DELIVERY_TIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Cache {
    index: Index,
    /// A kind is here once its first list has finished or failed.
    health: BTreeMap<Kind, WatchHealth>,
    /// For each kind, the namespaces in which some objects were left out to save memory.
    partial: BTreeMap<Kind, HashSet<String>>,
    /// The Namespaces that are too large to keep.
    large_namespaces: HashSet<String>,
    /// Objects whose creation was just admitted, each with the time and its link. Another webhook may
    /// still refuse them, so they are only a reason to wait for the watch.
    expected: HashMap<(Kind, Key), (Instant, Option<Key>)>,
}

impl Cache {
    /// `None` if the API server has to be asked.
    pub fn find(&self, query: &Query) -> Option<Vec<Object>> {
        self.health(query.kind)
            .filter(|health| *health != WatchHealth::Stale)?;
        let found = || Some(self.index.select(query));
        match &query.select {
            Select::Name(name, _)
                if query.kind == Kind::Namespace && self.large_namespaces.contains(name) =>
            {
                None
            }
            Select::Name(_, Live) | Select::Labelled(_) => None,
            // Absence is never trusted: a pod can follow its runtime faster than the watch does.
            Select::Name(_, CacheThenLive) => found().filter(|found| !found.is_empty()),
            Select::Name(_, CacheOnly) => {
                found().filter(|found| !found.is_empty() || !self.is_partial(query))
            }
            Select::LinkedTo(_) | Select::All if self.is_partial(query) => None,
            Select::LinkedTo(_) | Select::All | Select::Near(_) | Select::Namesakes(_) => found(),
        }
    }

    pub fn get(&self, kind: Kind, key: &Key) -> Option<&Object> {
        self.index.get(kind, key)
    }

    fn is_partial(&self, query: &Query) -> bool {
        let partial = self.partial.get(&query.kind);
        partial.is_some_and(|partial| match &query.namespace {
            Some(namespace) => partial.contains(namespace),
            None => !partial.is_empty(),
        })
    }

    /// For a list across namespaces that the cache can answer only in part: the cached objects, and the
    /// namespaces that may have more.
    pub fn find_part(&self, query: &Query) -> Option<(Vec<Object>, Vec<String>)> {
        let is_current = self.health(query.kind) == Some(WatchHealth::Current);
        let spans_namespaces = query.kind.is_namespaced() && query.namespace.is_none();
        if !(is_current && spans_namespaces && self.is_partial(query)) {
            return None;
        }
        let partial = self.partial.get(&query.kind)?;
        Some((self.index.select(query), partial.iter().cloned().collect()))
    }

    pub fn set_partial(&mut self, kind: Kind, namespace: &str, is_partial: bool) {
        let partial = self.partial.entry(kind).or_default();
        if is_partial {
            partial.insert(namespace.into());
        } else {
            partial.remove(namespace);
        }
    }

    /// How many objects a list of the query's kind and namespace would have. `usize::MAX` if that isn't
    /// known.
    pub fn count(&self, query: &Query) -> usize {
        if self.is_partial(query) || !query.kind.is_fluid() {
            return usize::MAX;
        }
        let all = Query::all(query.kind, query.namespace.as_deref());
        self.index.entries(&all).count()
    }

    pub fn health(&self, kind: Kind) -> Option<WatchHealth> {
        self.health.get(&kind).copied()
    }

    pub fn set_health(&mut self, kind: Kind, health: WatchHealth) {
        self.health.insert(kind, health);
    }

    /// Stores the object. Returns whether it is new, or its UID, generation or annotations have changed.
    pub fn put(&mut self, object: &Object) -> bool {
        let metadata = object.metadata();
        let id = metadata.id();
        self.expected.remove(&id);
        if object.kind() == Kind::Namespace {
            self.large_namespaces.remove(&metadata.name);
        }
        // A new list brings every object again. Replacing them all would scatter the heap.
        let is_same = |old: &Object| {
            *old.metadata().resource_version == *metadata.resource_version && old == object
        };
        if self.index.get(id.0, &id.1).is_some_and(is_same) {
            return false;
        }
        self.index
            .put(id.0, id.1, object.clone())
            .is_none_or(|old| {
                let [old, new] = [&old, object].map(|object| {
                    let metadata = object.metadata();
                    (&metadata.uid, *metadata.generation, &metadata.annotations)
                });
                old != new
            })
    }

    pub fn remove(&mut self, kind: Kind, key: &Key) {
        self.index.remove(kind, key);
        self.expected.remove(&(kind, key.clone()));
        if kind == Kind::Namespace {
            self.large_namespaces.remove(&key.name);
        }
    }

    /// Makes this Namespace alone be read live.
    pub fn leave_out_namespace(&mut self, key: &Key) {
        self.index.remove(Kind::Namespace, key);
        self.large_namespaces.insert(key.name.clone());
    }

    /// Makes the next reviews wait a moment for an object whose creation has been admitted.
    pub fn expect(&mut self, id: (Kind, Key), link: Option<Key>) {
        self.expected
            .retain(|_, (since, _)| since.elapsed() < DELIVERY_TIME);
        self.expected.insert(id, (Instant::now(), link));
    }

    /// Whether an object that was just admitted is about to change the answer to `query`.
    pub fn awaits_delivery(&self, query: &Query) -> bool {
        let is_recent = |since: &Instant| since.elapsed() < DELIVERY_TIME;
        match &query.select {
            _ if self.expected.is_empty() => false,
            Select::Name(_, CacheOnly) => {
                let expected = query
                    .key()
                    .and_then(|key| self.expected.get(&(query.kind, key)));
                expected.is_some_and(|(since, _)| is_recent(since))
            }
            Select::LinkedTo(target) => self.expected.iter().any(|((kind, key), (since, link))| {
                *kind == query.kind
                    && link.as_ref() == Some(target)
                    && query.covers(key)
                    && is_recent(since)
            }),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::rules::Freshness;

    fn dataset(name: &str) -> Object {
        let json = json!({"metadata": {"namespace": "a", "name": name}});
        Object::read(Kind::Dataset, json).unwrap()
    }

    fn query(name: &str, freshness: Freshness) -> Query {
        Query::named(Kind::Dataset, &Key::new("a", name), freshness)
    }

    #[test]
    fn absence_is_trusted_only_if_the_watch_is_current_and_nothing_is_left_out() {
        let mut cache = Cache::default();
        cache.put(&dataset("kept"));
        let answers = |cache: &Cache| {
            let queries = [
                query("kept", CacheOnly),
                query("other", CacheOnly),
                query("other", CacheThenLive),
                query("kept", Live),
            ];
            queries.map(|query| cache.find(&query).map(|found| found.len()))
        };
        assert_eq!(answers(&cache), [None; 4]);
        cache.set_health(Kind::Dataset, WatchHealth::Current);
        assert_eq!(answers(&cache), [Some(1), Some(0), None, None]);
        cache.set_partial(Kind::Dataset, "a", true);
        assert_eq!(answers(&cache), [Some(1), None, None, None]);
        cache.set_health(Kind::Dataset, WatchHealth::Stale);
        assert_eq!(answers(&cache), [None; 4]);
    }

    #[test]
    fn only_a_list_across_namespaces_is_answered_in_part() {
        let mut cache = Cache::default();
        let class = Query::named(Kind::CacheRuntimeClass, &Key::cluster_scoped("a"), Live);
        let everywhere = Query::all(Kind::Dataset, None);
        for is_partial in [false, true, false] {
            for (kind, namespace) in [(Kind::CacheRuntimeClass, ""), (Kind::Dataset, "a")] {
                cache.set_health(kind, WatchHealth::Current);
                cache.set_partial(kind, namespace, is_partial);
            }
            let queries = [&class, &query("a", Live), &everywhere];
            assert_eq!(
                queries.map(|query| cache.find_part(query).is_some()),
                [false, false, is_partial]
            );
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_admitted_object_is_awaited_briefly_but_not_assumed_to_exist() {
        let mut cache = Cache::default();
        cache.set_health(Kind::Dataset, WatchHealth::Current);
        let [stored, refused] = ["stored", "refused"].map(|name| query(name, CacheOnly));
        cache.expect(dataset("stored").metadata().id(), None);
        cache.expect(dataset("refused").metadata().id(), None);
        cache.put(&dataset("stored"));
        assert!(!cache.awaits_delivery(&stored) && cache.awaits_delivery(&refused));
        assert_eq!(cache.find(&refused), Some(vec![]));
        tokio::time::advance(DELIVERY_TIME).await;
        assert!(!cache.awaits_delivery(&refused));
    }
}
