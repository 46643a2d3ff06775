//! The objects in a set of files, for the rules to look up.

use std::{collections::BTreeSet, sync::Arc};

use super::{Manifest, has_placeholder};
use crate::{
    fluid::{
        Key, Kind,
        keys::SKIP,
        object::{Object, Resource},
        observed::MetadataOnly,
    },
    k8s::opaque::Opaque,
    rules::{Index, Linked, ObjectStore, Query, Select},
};

/// A rule may list a kind once for each object of the input. Without a limit, that takes quadratic time.
const MAX_LIST_LENGTH: usize = 256;

/// The kinds of Kubernetes that the rules read.
const KUBERNETES_KINDS: [Kind; 4] = [
    Kind::Namespace,
    Kind::PersistentVolumeClaim,
    Kind::ConfigMap,
    Kind::Secret,
];

/// The store that `check` gives to the rules. An object that isn't in it counts as not existing.
#[derive(Default)]
pub struct ManifestStore {
    fluid: Index<Entry>,
    /// The objects of [`KUBERNETES_KINDS`], without their `data`.
    kubernetes: Index,
    /// Each Dataset's name, then its namespace.
    dataset_names: BTreeSet<(String, String)>,
    /// The kinds of which an object has a placeholder in its name or namespace.
    unnamed_kinds: BTreeSet<Kind>,
}

struct Entry {
    manifest: Manifest,
    link: Option<Key>,
}

impl Entry {
    fn object(&self) -> Option<Object> {
        self.manifest.lenient_object().ok().flatten()
    }
}

impl Linked for Entry {
    fn link(&self) -> Option<Key> {
        self.link.clone()
    }
}

impl ManifestStore {
    /// Adds the manifest that one of Fluid's objects was read from.
    pub fn insert(&mut self, manifest: Manifest, object: &Object) {
        let (kind, key) = object.metadata().id();
        if kind == Kind::Dataset {
            self.dataset_names
                .insert((key.name.clone(), key.namespace.clone()));
        }
        if has_placeholder(&key.namespace) || has_placeholder(&key.name) {
            self.unnamed_kinds.insert(kind);
        }
        let link = object.link();
        self.fluid.put(kind, key, Entry { manifest, link });
    }

    /// Adds an object of [`KUBERNETES_KINDS`], and ignores any other manifest.
    pub fn insert_if_kubernetes(&mut self, manifest: &Manifest) {
        for kind in KUBERNETES_KINDS {
            if let Some(mut object) = manifest.object_of(kind) {
                if let Object::MetadataOnly(view) = &mut object {
                    Arc::make_mut(view).data = Opaque::default();
                }
                self.kubernetes.insert(object);
            }
        }
    }

    /// Returns the manifest of what was removed.
    pub fn remove(&mut self, (kind, key): &(Kind, Key)) -> Option<Manifest> {
        Some(self.fluid.remove(*kind, key)?.manifest)
    }

    pub fn manifest(&self, kind: Kind, key: &Key) -> Option<&Manifest> {
        Some(&self.fluid.get(kind, key)?.manifest)
    }

    pub fn read(&self, kind: Kind, key: &Key) -> Option<Object> {
        match self.fluid.get(kind, key) {
            Some(entry) => entry.object(),
            None => self.kubernetes.get(kind, key).cloned(),
        }
    }

    /// Whether an object of this kind has a placeholder in its name or namespace, and so may be any object.
    pub fn has_unnamed(&self, kind: Kind) -> bool {
        self.unnamed_kinds.contains(&kind)
    }

    pub fn has_any(&self, kind: Kind) -> bool {
        let all = Query::all(kind, None);
        self.fluid.entries(&all).next().is_some() || self.kubernetes.entries(&all).next().is_some()
    }

    /// The Datasets of this name, in any namespace.
    pub fn datasets_named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = Object> {
        let from_name = self.dataset_names.range((name.into(), String::new())..);
        let named = from_name
            .take_while(move |(other, _)| other == name)
            .take(MAX_LIST_LENGTH);
        named.filter_map(|(name, namespace)| self.read(Kind::Dataset, &Key::new(namespace, name)))
    }

    /// Whether the namespace has the `skip` label, so that the API server doesn't call the webhook for it.
    pub fn is_skipped_namespace(&self, namespace: &str) -> bool {
        let namespace = self.read(Kind::Namespace, &Key::cluster_scoped(namespace));
        let namespace = namespace.as_ref().and_then(MetadataOnly::of);
        namespace.is_some_and(|namespace| {
            namespace
                .labels
                .get(SKIP)
                .is_some_and(|value| value == "true")
        })
    }

    /// Answers a query, and parses only the objects whose keys are wanted.
    pub fn select(&self, query: &Query, is_wanted: impl Fn(&Key) -> bool) -> Vec<Object> {
        let limit = match &query.select {
            _ if !query.kind.is_fluid() => return self.kubernetes.select(query),
            // The index gives the same answer, but only by going through every Dataset.
            Select::Namesakes(name) if query.kind == Kind::Dataset => {
                return self.datasets_named(name).collect();
            }
            Select::All => MAX_LIST_LENGTH,
            _ => usize::MAX,
        };
        let wanted = self.fluid.entries(query).filter(|(key, _)| is_wanted(key));
        wanted
            .take(limit)
            .filter_map(|(_, entry)| entry.object())
            .collect()
    }
}

impl ObjectStore for ManifestStore {
    fn find(&self, query: &Query) -> Option<Vec<Object>> {
        Some(self.select(query, |_| true))
    }
}
