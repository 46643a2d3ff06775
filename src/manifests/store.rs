//! Fluid's objects from files, as the rules look them up. They are held as text.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use parking_lot::Mutex;

use super::Manifest;
use crate::{
    fluid::{
        Key, Kind,
        live::Bare,
        meta::SKIP,
        object::{Object, Resource},
    },
    rules::{Facts, Need, Which},
};

/// Several rules read the same few objects, one after another.
const MAX_RECENT: usize = 1024;
/// Rules list a kind only to see that it has another object, or to suggest a name. Without a limit,
/// an input with many missing objects would take quadratic time.
const MAX_LISTED: usize = 256;

type Id = (Kind, Key);

/// As [`Facts`], nothing else exists.
#[derive(Default)]
pub struct Store {
    entries: Vec<Manifest>,
    by_id: BTreeMap<Id, usize>,
    /// An entry's kind and the target of its link, then the entry.
    links: BTreeSet<(Id, usize)>,
    /// Each Dataset's name, then its namespace.
    names: BTreeSet<(String, String)>,
    /// Namespaces and claims, which are small.
    others: HashMap<Id, Object>,
    recent: Mutex<HashMap<usize, Object>>,
}

fn parse(manifest: &Manifest) -> Option<Object> {
    manifest.salvaged_object().ok().flatten()
}

impl Store {
    /// Adds the manifest that `object` was read from.
    pub fn insert(&mut self, manifest: Manifest, object: &Object) {
        let index = *self
            .by_id
            .entry(object.metadata().id())
            .or_insert(self.entries.len());
        let old = if let Some(old) = self.entries.get_mut(index) {
            Some(std::mem::replace(old, manifest))
        } else {
            self.entries.push(manifest);
            None
        };
        self.recent.get_mut().remove(&index);
        if let (Kind::Dataset, Key { namespace, name }) = object.metadata().id() {
            self.names.insert((name, namespace));
        }
        if let Some(target) = old.as_ref().and_then(|old| parse(old)?.link()) {
            self.links.remove(&((object.kind(), target), index));
        }
        if let Some(target) = object.link() {
            self.links.insert(((object.kind(), target), index));
        }
    }

    /// Returns the manifest of what was removed.
    pub fn remove(&mut self, id: &Id) -> Option<Manifest> {
        let index = self.by_id.remove(id)?;
        if let Some(target) = self.read_at(index).and_then(|old| old.link()) {
            self.links.remove(&((id.0, target), index));
        }
        self.entries.get(index).cloned()
    }

    /// Keeps it if it is one of Kubernetes' own objects that the rules ask for.
    pub fn note(&mut self, manifest: &Manifest) {
        let kinds = [Kind::Namespace, Kind::PersistentVolumeClaim].into_iter();
        let objects = kinds.filter_map(|kind| manifest.object_of(kind));
        self.others
            .extend(objects.map(|object| (object.metadata().id(), object)));
    }

    /// Those in any namespace.
    pub fn datasets_named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = Object> {
        let named = self.names.range((name.into(), String::new())..);
        let named = named
            .take_while(move |(own, _)| own == name)
            .take(MAX_LISTED);
        named.filter_map(|(name, namespace)| self.read(Kind::Dataset, &Key::new(namespace, name)))
    }

    /// Whether the API server doesn't call the webhook for objects in this namespace.
    pub fn skips(&self, namespace: &str) -> bool {
        let namespace = self.read(Kind::Namespace, &Key::cluster_scoped(namespace));
        let namespace = namespace.as_ref().and_then(Bare::of);
        namespace.is_some_and(|own| own.labels.get(SKIP).is_some_and(|value| value == "true"))
    }

    pub fn manifest(&self, kind: Kind, key: &Key) -> Option<&Manifest> {
        self.entries.get(*self.by_id.get(&(kind, key.clone()))?)
    }

    pub fn keys<'a>(
        &'a self,
        kind: Kind,
        namespace: Option<&'a str>,
    ) -> impl Iterator<Item = &'a Key> {
        let first = (kind, Key::new(namespace.unwrap_or_default(), ""));
        self.by_id.range(first..).map_while(move |((own, key), _)| {
            (*own == kind && namespace.is_none_or(|wanted| wanted == key.namespace)).then_some(key)
        })
    }

    pub fn read(&self, kind: Kind, key: &Key) -> Option<Object> {
        if !kind.is_fluid() {
            return self.others.get(&(kind, key.clone())).cloned();
        }
        self.read_at(*self.by_id.get(&(kind, key.clone()))?)
    }

    /// The objects that answer `need`, of those that link to `target` and that `is_wanted`.
    pub fn linked(
        &self,
        need: &Need,
        target: &Key,
        is_wanted: impl Fn(&Object) -> bool,
    ) -> Vec<Object> {
        let link = (need.kind, target.clone());
        let links = self.links.range((link.clone(), 0)..=(link, usize::MAX));
        let is_within = |object: &Object| {
            need.namespace
                .as_ref()
                .is_none_or(|own| *own == object.metadata().namespace)
        };
        let objects = links.filter_map(|(_, index)| self.read_at(*index));
        let mut objects: Vec<_> = objects
            .filter(|object| is_within(object) && is_wanted(object))
            .collect();
        objects.sort_by_cached_key(|object| object.metadata().key());
        objects
    }

    fn read_at(&self, index: usize) -> Option<Object> {
        let mut recent = self.recent.lock();
        if let Some(object) = recent.get(&index) {
            return Some(object.clone());
        }
        if recent.len() == MAX_RECENT {
            recent.clear();
        }
        let object = parse(self.entries.get(index)?)?;
        Some(recent.entry(index).or_insert(object).clone())
    }
}

impl Facts for Store {
    fn find(&self, need: &Need) -> Option<Vec<Object>> {
        Some(match (&need.which, need.key()) {
            (_, Some(key)) => self.read(need.kind, &key).into_iter().collect(),
            (Which::LinkedTo(target), _) => self.linked(need, target, |_| true),
            (Which::Around(name), _)
                if need.kind == Kind::Dataset && need.namespace.is_none() && !name.is_empty() =>
            {
                self.datasets_named(name).collect()
            }
            _ => {
                let keys = self.keys(need.kind, need.namespace.as_deref());
                keys.take(MAX_LISTED)
                    .filter_map(|key| self.read(need.kind, key))
                    .collect()
            }
        })
    }
}
