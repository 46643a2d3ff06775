//! The objects in a set of files, for the rules to look up. Parsed objects would take several times the
//! files' size, so they are kept as text, and parsed when they are asked for.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;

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

/// Several rules read the same objects one after another, so this much is kept parsed.
const MAX_PARSED_BYTES: usize = 4 << 20;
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
    insertions: usize,
    parsed: Mutex<Parsed>,
}

struct Entry {
    /// The entry's key in [`Parsed`]. It is unique, so the parsed copy of a replaced object is never
    /// served.
    serial: usize,
    manifest: Manifest,
    link: Option<Key>,
}

#[derive(Default)]
struct Parsed {
    objects: HashMap<usize, Object>,
    bytes: usize,
    largest: usize,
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
        if has_placeholder(&key.to_string()) {
            self.unnamed_kinds.insert(kind);
        }
        self.insertions += 1;
        let entry = Entry {
            serial: self.insertions,
            manifest,
            link: object.link(),
        };
        self.fluid.put(kind, key, entry);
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
            Some(entry) => self.parse(entry),
            None => self.kubernetes.get(kind, key).cloned(),
        }
    }

    /// Whether an object of this kind has a placeholder in its name or namespace, and so may be any object.
    pub fn has_unnamed(&self, kind: Kind) -> bool {
        self.unnamed_kinds.contains(&kind)
    }

    pub fn has_any(&self, kind: Kind) -> bool {
        self.fluid.entries(&Query::all(kind, None)).next().is_some()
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
            .filter_map(|(_, entry)| self.parse(entry))
            .collect()
    }

    fn parse(&self, entry: &Entry) -> Option<Object> {
        let mut parsed = self.parsed.lock();
        if let Some(object) = parsed.objects.get(&entry.serial) {
            return Some(object.clone());
        }
        // Leave room for a large object, or it would be parsed again for each one that depends on it.
        if parsed.bytes > MAX_PARSED_BYTES + 4 * parsed.largest {
            *parsed = Parsed::default();
        }
        let object = entry.manifest.lenient_object().ok().flatten()?;
        let bytes = Index::bytes_for(&object);
        parsed.bytes += bytes;
        parsed.largest = parsed.largest.max(bytes);
        parsed.objects.insert(entry.serial, object.clone());
        Some(object)
    }
}

impl ObjectStore for ManifestStore {
    fn find(&self, query: &Query) -> Option<Vec<Object>> {
        Some(self.select(query, |_| true))
    }
}
