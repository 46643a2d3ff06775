//! What is known about the other objects.

use std::collections::{BTreeMap, BTreeSet};

use crate::fluid::{Key, Kind, object::Object};

/// Objects that a check asks for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Need {
    pub kind: Kind,
    /// `None` for every namespace, and for a kind that has none.
    pub namespace: Option<String>,
    pub which: Which,
}

/// Only the first is sure to be up to date. The server answers the others from its watches.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Which {
    /// The one of this name, as it is now.
    Current(String),
    /// The one of this name. If a watch hasn't delivered it, it is read live.
    Expected(String),
    /// The one of this name, if a watch has delivered it.
    Known(String),
    /// Those whose [`Object::link`] is this.
    LinkedTo(Key),
    /// Those whose names sort near this one: enough to suggest a name, however many there are.
    Around(String),
    /// Those that match a label selector, which only the API server can tell.
    Labelled(String),
    All,
}

impl Need {
    pub fn one(kind: Kind, key: &Key, which: fn(String) -> Which) -> Self {
        Self::within(kind, Some(&key.namespace), which(key.name.clone()))
    }

    pub fn within(kind: Kind, namespace: Option<&str>, which: Which) -> Self {
        let namespace = namespace.filter(|_| kind.is_namespaced()).map(Into::into);
        Self {
            kind,
            namespace,
            which,
        }
    }

    /// Whether an object with this key is in its namespace.
    pub fn covers(&self, key: &Key) -> bool {
        self.namespace
            .as_ref()
            .is_none_or(|own| *own == key.namespace)
    }

    pub fn link(&self) -> Option<&Key> {
        match &self.which {
            Which::LinkedTo(target) => Some(target),
            _ => None,
        }
    }

    /// The one object that it names, if it names one.
    pub fn key(&self) -> Option<Key> {
        let (Which::Current(name) | Which::Expected(name) | Which::Known(name)) = &self.which
        else {
            return None;
        };
        Some(Key::new(
            self.namespace.as_deref().unwrap_or_default(),
            name,
        ))
    }
}

pub trait Facts {
    /// `None` if that isn't known yet.
    fn find(&self, need: &Need) -> Option<Vec<Object>>;
}

/// Objects by name and by link. As [`Facts`], nothing else exists.
#[derive(Debug, Default)]
pub struct Index(BTreeMap<Kind, Table>);

#[derive(Debug, Default)]
struct Table {
    objects: BTreeMap<Key, Object>,
    /// Each link's target, then its origin.
    links: BTreeSet<(Key, Key)>,
}

impl Index {
    /// The bytes of memory that it takes to hold the object.
    pub fn bytes_for(object: &Object) -> usize {
        // A tree's nodes are little more than half full.
        let key_bytes = |key: &Key| 2 * size_of::<Key>() + key.namespace.len() + key.name.len();
        let key = key_bytes(&object.metadata().key());
        let link = object.link().map_or(0, |link| key_bytes(&link) + key);
        object.bytes() + 2 * size_of::<Object>() + key + link
    }

    /// Returns the object that this one replaces.
    pub fn insert(&mut self, object: Object) -> Option<Object> {
        let (kind, key) = object.metadata().id();
        let old = self.remove(kind, &key);
        let table = self.0.entry(kind).or_default();
        table
            .links
            .extend(object.link().map(|target| (target, key.clone())));
        table.objects.insert(key, object);
        old
    }

    pub fn remove(&mut self, kind: Kind, key: &Key) -> Option<Object> {
        let table = self.0.get_mut(&kind)?;
        let old = table.objects.remove(key)?;
        if let Some(target) = old.link() {
            table.links.remove(&(target, key.clone()));
        }
        Some(old)
    }

    pub fn get(&self, kind: Kind, key: &Key) -> Option<&Object> {
        self.0.get(&kind)?.objects.get(key)
    }

    /// Every object of the need's kind and namespace.
    pub fn within(&self, need: &Need) -> impl Iterator<Item = &Object> {
        let first = Key::new(need.namespace.as_deref().unwrap_or_default(), "");
        let table = self.0.get(&need.kind);
        let from_first = table.map(|table| table.objects.range(first..));
        (from_first.into_iter().flatten())
            .take_while(|(key, _)| need.covers(key))
            .map(|(_, object)| object)
    }

    /// In the order of their keys.
    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.0
            .get(&kind)
            .into_iter()
            .flat_map(|table| table.objects.values())
    }

    pub fn select(&self, need: &Need) -> Vec<Object> {
        let Some(Table { objects, links }) = self.0.get(&need.kind) else {
            return Vec::new();
        };
        if let Some(key) = need.key() {
            return objects.get(&key).into_iter().cloned().collect();
        }
        let first = Key::new(need.namespace.as_deref().unwrap_or_default(), "");
        let is_within = |key: &Key| need.covers(key);
        if let Which::LinkedTo(target) = &need.which {
            let links = links.range((target.clone(), first)..);
            let links = links.take_while(|(to, from)| to == target && is_within(from));
            return links
                .filter_map(|(_, from)| objects.get(from).cloned())
                .collect();
        }
        if let Which::Around(name) = &need.which {
            const EACH_WAY: usize = 200;
            let middle = Key::new(&first.namespace, name);
            let before = objects
                .range(..&middle)
                .rev()
                .take_while(|(key, _)| is_within(key))
                .take(EACH_WAY);
            let after = objects
                .range(&middle..)
                .take_while(|(key, _)| is_within(key))
                .take(EACH_WAY);
            return before
                .chain(after)
                .map(|(_, object)| object.clone())
                .collect();
        }
        self.within(need).cloned().collect()
    }
}

impl Facts for Index {
    fn find(&self, need: &Need) -> Option<Vec<Object>> {
        Some(self.select(need))
    }
}

impl FromIterator<Object> for Index {
    fn from_iter<I: IntoIterator<Item = Object>>(objects: I) -> Self {
        let mut index = Self::default();
        for object in objects {
            index.insert(object);
        }
        index
    }
}
