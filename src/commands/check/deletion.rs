//! `--previous`: the objects that the input no longer has.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    Check,
    base::{self, Id},
    found::{Found, identity},
    objects::Batch,
    update,
};
use crate::{
    fluid::{Kind, object::Object},
    manifests::{Manifest, Store},
    rules::{Facts, Judge, Need, Occasion, Which},
};

/// Each deleted object, with its manifest as it was stored.
pub struct Deletions(Vec<(Manifest, Object)>);

impl Deletions {
    /// Takes them out of the store, so that the input is judged without them.
    pub fn make(check: &Check, input: &[Manifest], store: &mut Store) -> Self {
        let (kept, previous) = check.base.split_at(check.base.len() - check.previous);
        if previous.is_empty() {
            return Self(Vec::new());
        }
        let kept: HashSet<_> = kept.iter().chain(input).filter_map(Manifest::id).collect();
        let ids = previous.iter().filter_map(Manifest::id);
        let deleted = ids.filter(|id| !kept.contains(id)).filter_map(|id| {
            let object = store.read(id.0, &id.1)?;
            Some((store.remove(&id)?, object))
        });
        Self(deleted.collect())
    }

    /// Reports at each deleted object what its going breaks. Their places start at `first`.
    pub fn judge(&self, check: &Check, first: usize, store: &mut Store, into: &mut Vec<Found>) {
        let gone = self
            .0
            .iter()
            .map(|(_, object)| (object.kind(), object))
            .collect();
        let judge = |store: &Store, object: &Object, occasion| {
            let batch = Batch {
                store,
                is_new: &|_, _| false,
            };
            let judge = Judge {
                facts: &Whole { store, gone: &gone },
                ..batch.judge(&check.policy)
            };
            let mut findings = judge.judge(object, occasion).findings;
            findings.retain(|_| !store.skips(&object.metadata().namespace));
            findings
        };
        let mut quiet = HashMap::new();
        for (order, (manifest, object)) in (first..).zip(&self.0) {
            let findings = judge(store, object, Occasion::Delete);
            if findings.is_empty() {
                quiet.insert(object.metadata().id(), (order, manifest));
            }
            into.extend(Found::of_deleted(order, manifest, findings));
        }
        if quiet.is_empty() {
            return;
        }
        // Whatever stays in the manifests may be created again, even an operation that has finished.
        let ids: BTreeSet<Id> = check.base.iter().filter_map(Manifest::id).collect();
        let staying = ids.iter().filter_map(|(kind, key)| {
            update::created(store.manifest(*kind, key)?)
                .salvaged_object()
                .ok()?
        });
        let left = staying.filter_map(|object| {
            let cause = *base::needs(&object).iter().find_map(|id| quiet.get(id))?;
            Some((cause, judge(store, &object, Occasion::Stored), object))
        });
        let left: Vec<_> = left.collect();
        for (manifest, object) in &self.0 {
            store.insert(manifest.clone(), object);
        }
        for ((order, manifest), mut findings, object) in left {
            let before = judge(store, &object, Occasion::Stored);
            let before: HashSet<_> = before.iter().map(identity).collect();
            findings.retain(|new| !before.contains(&identity(new)));
            for finding in &mut findings {
                finding.problem.object.get_or_insert(object.metadata().id());
            }
            into.extend(Found::of_deleted(order, manifest, findings));
        }
        for (_, object) in &self.0 {
            store.remove(&object.metadata().id());
        }
    }
}

/// The rules call an object missing only if the files have another of its kind. A deleted one
/// shows as well that the files are where that kind is kept.
struct Whole<'a> {
    store: &'a Store,
    gone: &'a HashMap<Kind, &'a Object>,
}

impl Facts for Whole<'_> {
    fn find(&self, need: &Need) -> Option<Vec<Object>> {
        let mut found = self.store.find(need)?;
        if found.is_empty() && *need == Need::within(need.kind, None, Which::Around(String::new()))
        {
            found.extend(self.gone.get(&need.kind).copied().cloned());
        }
        Some(found)
    }
}
