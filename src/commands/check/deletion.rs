//! `--previous`: checks the deletion of the objects that the input no longer has.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    CheckRun, applications,
    base::{self, Id},
    desired_state::DesiredState,
    located::LocatedFinding,
    staged::classify,
    update,
};
use crate::{
    fluid::{Key, Kind, Problem, application::Application, object::Object},
    manifests::{Manifest, ManifestStore},
    rules::{Checker, Finding, ObjectStore, Query, Trigger, claim_missing, retain_new},
};

/// Each deleted object, with its manifest as it was stored.
pub struct Deletions(Vec<(Manifest, Object)>);

impl Deletions {
    /// Removes the deleted objects from the store, so that the input is checked without them.
    pub fn take_from(check: &CheckRun<'_>, input: &[Manifest], store: &mut ManifestStore) -> Self {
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

    /// Reports what each deletion breaks, at the deleted object's manifest. These findings are ordered
    /// after the input's.
    pub fn run_rules(
        &self,
        check: &CheckRun<'_>,
        input: &[Manifest],
        store: &mut ManifestStore,
        located: &mut Vec<LocatedFinding>,
    ) {
        let mut claims = self.claim_problems(check, input, store);
        let deleted = self
            .0
            .iter()
            .map(|(_, object)| (object.kind(), object))
            .collect();
        let run_rules = |store: &ManifestStore, object: &Object, trigger| {
            let desired = DesiredState::new(store, &|_, _| false);
            let checker = Checker {
                store: &WithDeletedKinds {
                    store,
                    deleted: &deleted,
                },
                ..desired.checker(&check.policy)
            };
            if store.is_skipped_namespace(&object.metadata().namespace) {
                return Vec::new();
            }
            checker.check(object, trigger).findings
        };
        let mut without_findings = HashMap::new();
        for (order, (manifest, object)) in (input.len()..).zip(&self.0) {
            let claim_problems = claims.remove(&object.metadata().id()).unwrap_or_default();
            let claim_findings = classify(
                &claim_missing::RULE,
                &check.policy,
                manifest,
                claim_problems,
            );
            located.extend(LocatedFinding::of_deleted(order, manifest, claim_findings));
            let findings = run_rules(store, object, Trigger::Delete);
            if findings.is_empty() {
                without_findings.insert(object.metadata().id(), (order, manifest));
            }
            located.extend(LocatedFinding::of_deleted(order, manifest, findings));
        }
        if without_findings.is_empty() {
            return;
        }
        // For a deletion that has no finding yet, check the objects that depend on it. Check each as if
        // it were new, because anything in the manifests may be created again, even a finished
        // operation.
        let ids: BTreeSet<Id> = check.base.iter().filter_map(Manifest::id).collect();
        let staying = ids.iter().filter_map(|(kind, key)| {
            update::created(store.manifest(*kind, key)?)
                .lenient_object()
                .ok()?
        });
        let dependants = staying.filter_map(|object| {
            let cause = *base::dependencies(&object)
                .iter()
                .find_map(|id| without_findings.get(id))?;
            Some((cause, run_rules(store, &object, Trigger::Stored), object))
        });
        let dependants: Vec<_> = dependants.collect();
        // Put the deleted objects back for a moment, to leave out the findings that the deletion didn't
        // cause.
        for (manifest, object) in &self.0 {
            store.insert(manifest.clone(), object);
        }
        for ((order, manifest), mut findings, object) in dependants {
            let before = run_rules(store, &object, Trigger::Stored);
            retain_new(&mut findings, &before, Finding::identity);
            for finding in &mut findings {
                finding.problem.object.get_or_insert(object.metadata().id());
            }
            located.extend(LocatedFinding::of_deleted(order, manifest, findings));
        }
        for (_, object) in &self.0 {
            store.remove(&object.metadata().id());
        }
    }

    /// For each deleted Dataset, a problem for each workload that stays and mounts its claim.
    fn claim_problems(
        &self,
        check: &CheckRun<'_>,
        input: &[Manifest],
        store: &ManifestStore,
    ) -> HashMap<Id, Vec<Problem>> {
        let deleted = self.0.iter().map(|(_, object)| object.metadata().id());
        let deleted = deleted.filter(|(kind, key)| {
            *kind == Kind::Dataset
                && !store.is_skipped_namespace(&key.namespace)
                && store.read(Kind::PersistentVolumeClaim, key).is_none()
        });
        let mut claims: HashMap<_, _> = deleted.map(|id| (id, Vec::new())).collect();
        if claims.is_empty() {
            return claims;
        }
        let kept = check.base.iter().take(check.base.len() - check.previous);
        let mut seen = HashSet::new();
        for manifest in input
            .iter()
            .chain(kept)
            .filter(|manifest| manifest.may_have_pods())
        {
            let (kind, key) = applications::id(manifest);
            if !seen.insert((kind.clone(), key.clone())) {
                continue;
            }
            let templates = Application::of(&manifest.value()).templates;
            let names: HashSet<_> = templates
                .iter()
                .flat_map(|template| &template.claims)
                .map(|claim| &claim.name)
                .collect();
            for name in names {
                if let Some(problems) =
                    claims.get_mut(&(Kind::Dataset, Key::new(&key.namespace, name)))
                {
                    problems.push(claim_missing::deleted_while_mounted(&kind, &key.name));
                }
            }
        }
        claims
    }
}

/// A store in which a deleted object still counts as a sample of its kind. The rules report a missing
/// object only if the files have another of that kind, so deleting the last one would go unreported.
struct WithDeletedKinds<'a> {
    store: &'a ManifestStore,
    deleted: &'a HashMap<Kind, &'a Object>,
}

impl ObjectStore for WithDeletedKinds<'_> {
    fn find(&self, query: &Query) -> Option<Vec<Object>> {
        let mut objects = self.store.find(query)?;
        if objects.is_empty() && *query == Query::sample(query.kind) {
            objects.extend(self.deleted.get(&query.kind).copied().cloned());
        }
        Some(objects)
    }
}
