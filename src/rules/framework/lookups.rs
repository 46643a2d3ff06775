//! How a check reads other objects. Choose by what the object is for:
//!
//! | The check wants | Use | If it is being deleted | If a field is unreadable |
//! |---|---|---|---|
//! | An object that a denial will rest on | `get_evidence` | Returned | The check stays pending |
//! | Objects that Fluid would use | `get_usable`, `list_usable` | Left out | Left out |
//! | Whatever is stored, as in a `Status` check | The store's `get`, `list` | Returned | Returned |
//!
//! The rest of this file is shorthand that several rules share.

use std::sync::Arc;

use super::{
    CheckResult, Context,
    Freshness::{self, CacheOnly, CacheThenLive, Live},
    Query,
    store::Lookup,
};
use crate::{
    fluid::{
        Effect, Key, Kind, Problem, Timing,
        cache_runtime::CacheRuntime,
        class::Class,
        keys::SKIP,
        kind::View,
        meta::Metadata,
        object::{Object, Resource},
        observed::MetadataOnly,
        runtime::Runtime,
    },
    text::{nearest, quote},
};

impl Context<'_> {
    /// Reads an object as evidence for this check's problems, which are never reported from a cached copy. A
    /// denial then tells the user that the fix may belong in that object, so don't use this for another tenant's.
    ///
    /// If the object has an unreadable field, the check stays pending, and so decides nothing.
    pub fn get_evidence<T: Resource>(&mut self, kind: Kind, key: &Key) -> Lookup<Option<Arc<T>>> {
        let Some(object) = self.object(kind, key, self.evidence_freshness)? else {
            return Ok(None);
        };
        if !is_well_formed(&object) {
            return Err(Query::named(kind, key, Live));
        }
        let id = object.metadata().id();
        let is_new = self
            .evidence
            .iter()
            .all(|known| known.metadata().id() != id);
        if is_new && !self.is_checked_too(object.metadata()) {
            self.evidence.push(object.clone());
        }
        Ok(T::of(&object).cloned())
    }

    /// As [`Self::list_usable`], for one object.
    pub fn get_usable<T: Resource>(
        &self,
        kind: Kind,
        key: &Key,
        freshness: Freshness,
    ) -> Lookup<Option<Arc<T>>> {
        Ok(self.list_usable(Query::named(kind, key, freshness))?.pop())
    }

    /// Leaves out objects that are being deleted. It also leaves out malformed ones, so that one tenant's
    /// object can't switch a rule off for the others.
    pub fn list_usable<T: Resource>(&self, query: Query) -> Lookup<Vec<Arc<T>>> {
        // If the other object of a pair was too large to read, it may hide a crash. The check then stays
        // pending, so the write isn't admitted.
        let must_be_read = self.effect == Effect::Crashes
            && self.environment().is_admission()
            && query.key().is_some();
        let is_unread = |object: &Object| must_be_read && object.metadata().is_too_large();
        let found = self
            .find(&query)
            .filter(|found| !found.iter().any(is_unread));
        let found = found.ok_or(query)?;
        let usable = found
            .iter()
            .filter(|object| is_well_formed(object) && !self.counts_as_gone(object.metadata()));
        Ok(usable.filter_map(T::of).cloned().collect())
    }

    /// Reads a cached object again, as evidence. `None` if it has gone or is being deleted.
    pub fn confirm<T: Resource>(&mut self, cached: &T) -> Lookup<Option<Arc<T>>> {
        let (kind, key) = cached.metadata().id();
        let found = self.get_evidence::<T>(kind, &key)?;
        Ok(found.filter(|live| !self.counts_as_gone(live.metadata())))
    }

    /// An object that is being deleted is no reason for a finding, unless Fluid is about to use it.
    pub(super) fn counts_as_gone(&self, object: &Metadata) -> bool {
        object.is_terminating() && !self.is_set_up_write()
    }

    /// The usable objects that link to `key`, in its namespace if it has one. It leaves out those that
    /// get their own findings in this run. In `audit` and `explain` that is all of them.
    pub fn dependants<T: Resource>(&self, kind: Kind, key: &Key) -> Lookup<Vec<Arc<T>>> {
        if self.environment().is_cluster() {
            return Ok(Vec::new());
        }
        let namespace = Some(key.namespace.as_str()).filter(|namespace| !namespace.is_empty());
        let mut found = self.list_usable::<T>(Query::linked_to(kind, namespace, key.clone()))?;
        found.retain(|object| {
            !object.metadata().is_terminating() && !self.is_checked_too(object.metadata())
        });
        Ok(found)
    }

    /// The usable runtimes of built-in engines that have this name, from the cache.
    pub fn runtimes_named(&self, key: &Key) -> Lookup<Vec<Arc<Runtime>>> {
        let found =
            Kind::with_view(View::Runtime).map(|kind| self.get_usable(kind, key, CacheOnly));
        found.filter_map(Result::transpose).collect()
    }

    /// The kinds of all runtimes that have this name, from the cache.
    pub fn runtime_kinds(&self, key: &Key) -> Lookup<Vec<Kind>> {
        let mut kinds = Vec::new();
        for kind in Kind::runtimes() {
            kinds.extend(self.object(kind, key, CacheOnly)?.map(|_| kind));
        }
        Ok(kinds)
    }

    /// The runtime's class, as evidence.
    pub fn class_of(&mut self, runtime: &CacheRuntime) -> Lookup<Option<Arc<Class>>> {
        self.get_evidence(Kind::CacheRuntimeClass, &runtime.class_key())
    }

    /// The class's [dependants](Self::dependants).
    pub fn runtimes_of(&self, class: &Class) -> Lookup<Vec<Arc<CacheRuntime>>> {
        self.dependants(Kind::CacheRuntime, &class.metadata.key())
    }

    /// Whether the namespace has the `skip` label, so that the webhook patches none of its pods.
    pub fn is_skipped_namespace(&mut self, name: &str) -> Lookup<bool> {
        let namespace =
            self.get_evidence::<MetadataOnly>(Kind::Namespace, &Key::cluster_scoped(name))?;
        let label = namespace.as_ref().and_then(|found| found.labels.get(SKIP));
        Ok(label.is_some_and(|value| value == "true"))
    }

    /// Files may hold only part of a system. So in files, an object is missing only if they have another
    /// of its kind.
    pub fn is_missing(&self, kind: Kind, key: &Key) -> Lookup<bool> {
        if key.name.is_empty() || self.object(kind, key, CacheThenLive)?.is_some() {
            return Ok(false);
        }
        let is_another = |object: &Object| object.metadata().id() != self.subject.id();
        Ok(!self.environment().is_files()
            || self.objects(Query::sample(kind))?.iter().any(is_another))
    }

    /// Reports a missing object that `field` names, and suggests a similar name. `consequence` ends the
    /// sentence "there is no Dataset yet, so ...".
    pub fn report_if_missing(
        &mut self,
        kind: Kind,
        key: &Key,
        field: &str,
        consequence: &str,
    ) -> CheckResult {
        if !self.is_missing(kind, key)? {
            return Ok(());
        }
        let others = self.objects(Query::near(kind, key))?;
        let others = others
            .iter()
            .map(Object::metadata)
            .filter(|other| other.id() != self.subject.id());
        let fix = match nearest(&key.name, others.map(|other| other.name.as_str())) {
            Some(near) => format!(
                "create it, or write {} if that is what you meant",
                quote(near)
            ),
            None => "create it, or correct the name".into(),
        };
        let message = format!(
            "there is no {kind} {} yet, so {consequence}; {fix}",
            quote(&key.name)
        );
        let problem = Problem::new(field, message).about(&key.name);
        self.report(problem.with_timing(Timing::UntilCreated(kind)));
        Ok(())
    }

    /// Reports an object that has been terminating for too long, with what blocks its deletion.
    pub fn report_if_deletion_is_stuck(&mut self, object: &Metadata) -> CheckResult {
        let since = object.terminating_since();
        let Some(since) = since.filter(|since| self.is_overdue(*since)) else {
            return Ok(());
        };
        let mut reads = super::BestEffort::default();
        let blockers = self.deletion_blockers(object, &self.policy().fluid, &mut reads);
        self.report(blockers.problem(object, since, self.now()));
        reads.finish()
    }
}

fn is_well_formed(object: &Object) -> bool {
    object.metadata().unreadable.is_empty()
}
