//! What the watches have delivered, and how far it can be trusted.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use tokio::time::Instant;

use crate::{
    fluid::{Key, Kind, object::Object},
    rules::{Index, Need, Which},
};

/// Longer than a write takes from our answer to its watch event.
const ANTICIPATION: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Cache {
    index: Index,
    /// A kind is here once its first list has finished or failed.
    health: BTreeMap<Kind, Health>,
    /// During a list, the objects that it hasn't had yet.
    unlisted: BTreeMap<Kind, HashSet<Key>>,
    /// Objects whose creation we have admitted, and that no watch has delivered yet.
    anticipated: HashMap<(Kind, Key), Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Health {
    Current,
    NotInstalled,
    Stale,
}

impl Cache {
    /// `None` if the API server has to be asked.
    pub fn find(&self, need: &Need) -> Option<Vec<Object>> {
        self.health(need.kind)
            .filter(|health| *health != Health::Stale)?;
        match need.which {
            Which::Current(_) | Which::Labelled(_) => None,
            // Absence is never trusted: a pod can follow its runtime faster than the watch does.
            Which::Expected(_) => {
                let id = (need.kind, need.key()?);
                let stored = self
                    .index
                    .get(id.0, &id.1)
                    .filter(|_| !self.anticipated.contains_key(&id));
                Some(vec![stored?.clone()])
            }
            Which::Known(_) | Which::LinkedTo(_) | Which::Around(_) | Which::All => {
                Some(self.index.select(need))
            }
        }
    }

    pub fn count(&self, kind: Kind) -> usize {
        self.index.count(kind)
    }

    pub fn health(&self, kind: Kind) -> Option<Health> {
        self.health.get(&kind).copied()
    }

    pub fn set_health(&mut self, kind: Kind, health: Health) {
        if self.health.insert(kind, health) != Some(health) && health == Health::NotInstalled {
            self.begin_list(kind);
            self.finish_list(kind);
        }
    }

    /// Says whether more has changed than the object's status.
    pub fn put(&mut self, object: &Object) -> bool {
        let id = object.metadata().id();
        let was_anticipated = self.settle(&id);
        let old = self
            .index
            .insert(object.clone())
            .filter(|_| !was_anticipated);
        old.is_none_or(|old| {
            let [old, new] = [&old, object].map(|object| {
                let metadata = object.metadata();
                (&metadata.uid, *metadata.generation, &metadata.annotations)
            });
            old != new
        })
    }

    pub fn remove(&mut self, kind: Kind, key: Key) {
        self.index.remove(kind, &key);
        self.settle(&(kind, key));
    }

    /// Notes that the watch has spoken of the object, and says whether it was only anticipated.
    fn settle(&mut self, id: &(Kind, Key)) -> bool {
        if let Some(unlisted) = self.unlisted.get_mut(&id.0) {
            unlisted.remove(&id.1);
        }
        self.anticipated.remove(id).is_some()
    }

    /// A list updates the objects in place, so that memory doesn't double.
    pub fn begin_list(&mut self, kind: Kind) {
        let keys = self.index.all(kind).map(|object| object.metadata().key());
        self.unlisted.insert(kind, keys.collect());
    }

    pub fn finish_list(&mut self, kind: Kind) {
        for key in self.unlisted.remove(&kind).unwrap_or_default() {
            self.remove(kind, key);
        }
    }

    /// Lets the next review see an object that was created just before it, ahead of the watch.
    pub fn anticipate(&mut self, object: &Object) {
        let id = object.metadata().id();
        if self.index.get(id.0, &id.1).is_none() {
            self.index.insert(object.clone());
            self.anticipated.insert(id, Instant::now());
        }
    }

    /// Another webhook may have refused what we admitted.
    pub fn forget_unfulfilled(&mut self) {
        for ((kind, key), _) in self
            .anticipated
            .extract_if(|_, since| since.elapsed() >= ANTICIPATION)
        {
            self.index.remove(kind, &key);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const KIND: Kind = Kind::CacheRuntime;

    fn runtime(name: &str, class: &str, generation: u64) -> Object {
        let metadata = json!({"name": name, "namespace": "a", "generation": generation});
        Object::read(
            KIND,
            json!({"metadata": metadata, "spec": {"runtimeClassName": class}}),
        )
        .unwrap()
    }

    fn current(objects: impl IntoIterator<Item = Object>) -> Cache {
        let mut cache = Cache::default();
        cache.set_health(KIND, Health::Current);
        assert!(objects.into_iter().all(|object| cache.put(&object)));
        cache
    }

    fn names(cache: &Cache, which: Which) -> Option<String> {
        let found = cache.find(&Need::within(KIND, Some("a"), which))?;
        Some(
            found
                .iter()
                .map(|object| object.metadata().name.as_str())
                .collect(),
        )
    }

    fn users(cache: &Cache, class: &str) -> String {
        names(cache, Which::LinkedTo(Key::cluster_scoped(class))).unwrap()
    }

    #[test]
    fn a_list_drops_what_it_no_longer_has_and_links_follow_edits() {
        let mut cache = current([
            runtime("x", "one", 1),
            runtime("y", "one", 1),
            runtime("z", "one", 1),
        ]);
        cache.begin_list(KIND);
        assert!(!cache.put(&runtime("x", "one", 1)));
        assert!(cache.put(&runtime("y", "two", 2)));
        cache.finish_list(KIND);
        assert_eq!([users(&cache, "one"), users(&cache, "two")], ["x", "y"]);
    }

    #[test]
    fn only_a_current_store_answers_and_never_for_what_must_be_exact() {
        let mut cache = current([runtime("x", "one", 1)]);
        assert_eq!(names(&cache, Which::Expected("x".into())).unwrap(), "x");
        assert_eq!(names(&cache, Which::Known("y".into())).unwrap(), "");
        assert_eq!(names(&cache, Which::Expected("y".into())), None);
        assert_eq!(names(&cache, Which::Current("x".into())), None);
        cache.set_health(KIND, Health::Stale);
        assert_eq!(names(&cache, Which::All), None);
        cache.set_health(KIND, Health::NotInstalled);
        assert_eq!(names(&cache, Which::All).unwrap(), "");
    }

    #[tokio::test(start_paused = true)]
    async fn an_admitted_object_is_listed_for_a_while_and_patches_nothing() {
        let mut cache = current([]);
        cache.anticipate(&runtime("x", "one", 1));
        cache.anticipate(&runtime("y", "one", 1));
        assert_eq!(
            (
                users(&cache, "one"),
                names(&cache, Which::Expected("x".into()))
            ),
            ("xy".into(), None)
        );
        cache.put(&runtime("x", "one", 1));
        tokio::time::sleep(ANTICIPATION).await;
        cache.forget_unfulfilled();
        assert_eq!(users(&cache, "one"), "x");
    }
}
