//! The manifests of a run, as the store that the rules read.

use std::{cell::RefCell, collections::BTreeMap};

use k8s_openapi::jiff::Timestamp;

use crate::{
    fluid::{Key, Kind, object::Object},
    manifests::ManifestStore,
    rules::{Checker, Environment, ObjectStore, Policy, Query},
};

/// The objects that exist once the input is applied.
pub struct DesiredState<'a> {
    pub store: &'a ManifestStore,
    /// Whether an object is checked as a new one in this run, and so gets its own findings.
    is_new: &'a (dyn Fn(Kind, &Key) -> bool + Sync),
    /// The last answer of each kind. One check after another asks for the same object.
    last_answers: RefCell<BTreeMap<Kind, (Query, Vec<Object>)>>,
}

impl<'a> DesiredState<'a> {
    pub fn new(store: &'a ManifestStore, is_new: &'a (dyn Fn(Kind, &Key) -> bool + Sync)) -> Self {
        Self {
            store,
            is_new,
            last_answers: RefCell::default(),
        }
    }

    pub fn checker<'b>(&'b self, policy: &'b Policy) -> Checker<'b> {
        Checker {
            store: self,
            policy,
            environment: Environment::Files(self.is_new),
            now: Timestamp::now(),
        }
    }
}

impl ObjectStore for DesiredState<'_> {
    fn find(&self, query: &Query) -> Option<Vec<Object>> {
        let mut last_answers = self.last_answers.borrow_mut();
        if let Some((_, found)) = last_answers
            .get(&query.kind)
            .filter(|(last, _)| last == query)
        {
            return Some(found.clone());
        }
        // Many runtimes may share one class. The rules skip those that get their own findings,
        // so don't parse them.
        let is_shared = query.kind == Kind::CacheRuntime && query.link().is_some();
        let is_wanted = |key: &Key| !is_shared || !(self.is_new)(query.kind, key);
        let found = self.store.select(query, is_wanted);
        last_answers.insert(query.kind, (query.clone(), found.clone()));
        Some(found)
    }
}
