//! `--base`: the objects that are already applied, as the cluster would hold them.

use std::{
    cell::LazyCell,
    collections::{HashMap, HashSet},
};

use serde_json::{Value, json};

use super::{CheckRun, desired_state::DesiredState, staged::StagedManifest, update};
use crate::{
    fluid::{
        Key, Kind,
        installation::Installation,
        kind::View,
        object::{Object, Resource},
        observed::Workload,
    },
    manifests::{Manifest, ManifestStore},
    rules::{Finding, Policy, Severity, Trigger, class_missing, dataset_missing, profile_missing},
};

pub type Id = (Kind, Key);

/// An object of the base.
pub struct BaseObject {
    pub as_written: Manifest,
    /// The repairs that the webhook made when this object was applied. An update doesn't report them
    /// again.
    pub repairs: Vec<Finding>,
    /// Whether the API server must have refused it.
    is_refused: bool,
}

/// Takes the version and the settings from Fluid's own Deployments, if the base has them.
pub fn find_fluid(base: &[Manifest], fluid: &mut Installation) {
    let deployments = base
        .iter()
        .filter_map(|manifest| manifest.object_of(Kind::Deployment));
    for deployment in deployments {
        if let Some(deployment) = Workload::of(&deployment) {
            fluid.insert(deployment);
        }
    }
}

/// Stores the base's objects, repaired and set up.
pub fn load(
    check: &CheckRun<'_>,
    input: &[Manifest],
    store: &mut ManifestStore,
) -> anyhow::Result<HashMap<Id, BaseObject>> {
    let mut applied = HashMap::new();
    let successors: LazyCell<HashMap<_, _>, _> = LazyCell::new(|| {
        let with_ids = input.iter().filter_map(|new| Some((new.id()?, new)));
        with_ids.rev().collect()
    });
    for manifest in check
        .base
        .iter()
        .filter(|manifest| manifest.kind().is_some_and(Kind::is_fluid))
    {
        let successor = || successors.get(&manifest.id()?).copied();
        let mut staged = StagedManifest::unchecked(&update::as_meant(manifest, successor));
        staged.validate(check);
        // Skip an object that can't be parsed at all, since it can't have been applied.
        if let Ok(Some(object)) = staged.manifest.lenient_object() {
            let base_object = BaseObject {
                as_written: manifest.clone(),
                repairs: Vec::new(),
                is_refused: staged.has_mistyped(manifest),
            };
            store.insert(staged.manifest, &object);
            applied.insert(object.metadata().id(), base_object);
        }
    }
    if applied.is_empty() {
        return Ok(applied);
    }
    for ((kind, key), base_object) in &mut applied {
        if store.is_skipped_namespace(&key.namespace) {
            continue;
        }
        let Some(mut staged) = store.manifest(*kind, key).map(StagedManifest::unchecked) else {
            continue;
        };
        let desired = DesiredState::new(store, &|_, _| true);
        if let Some(object) = staged.repair(&desired.checker(&check.policy), None)? {
            store.insert(staged.manifest, &object);
        }
        base_object.repairs = staged.findings;
    }
    let policy = Policy {
        fluid: check.policy.fluid.clone(),
        ..Policy::default()
    };
    add_statuses(&applied, input, store, &policy);
    Ok(applied)
}

/// Gives each object the status that Fluid would have given it by now, because a rendered manifest has
/// none. An object that is broken, or waits for another, gets no status.
fn add_statuses(
    applied: &HashMap<Id, BaseObject>,
    input: &[Manifest],
    store: &mut ManifestStore,
    policy: &Policy,
) {
    let new_in_input = input.iter().filter_map(Manifest::id);
    let new_in_input: HashSet<_> = new_in_input
        .filter(|id| !applied.contains_key(id))
        .collect();
    let objects = applied
        .keys()
        .filter_map(|(kind, key)| store.read(*kind, key));
    let stuck: HashSet<_> = objects
        .filter(|object| {
            (applied.get(&object.metadata().id())).is_some_and(|base| base.is_refused)
                || is_broken(object, store, policy)
                || dependencies(object)
                    .iter()
                    .any(|id| new_in_input.contains(id))
        })
        .map(|object| object.metadata().id())
        .collect();
    for id @ (kind, key) in applied.keys() {
        let (Some(manifest), Some(object)) = (store.manifest(*kind, key), store.read(*kind, key))
        else {
            continue;
        };
        let mut json = manifest.value();
        let has_status = json
            .get("status")
            .and_then(Value::as_object)
            .is_some_and(|status| !status.is_empty());
        let is_from_cluster = has_status || !object.metadata().uid.is_empty();
        let is_stuck =
            stuck.contains(id) || dependencies(&object).iter().any(|id| stuck.contains(id));
        if !is_from_cluster
            && !is_stuck
            && let Some(status) = ready_status(*kind, key, store)
        {
            json_patch::merge(&mut json, &json!({ "status": status }));
            store.insert(manifest.with(&json), &object);
        }
    }
}

/// Whether the object has a mistake that keeps Fluid from setting it up. An edit of such an object
/// still takes effect.
fn is_broken(object: &Object, store: &ManifestStore, policy: &Policy) -> bool {
    let desired = DesiredState::new(store, &|_, _| true);
    // If the base has no class at all, assume that the classes are kept elsewhere.
    let has_classes = store.has_any(Kind::CacheRuntimeClass);
    let findings = desired
        .checker(policy)
        .check(object, Trigger::Stored)
        .findings;
    findings.iter().any(
        |Finding {
             rule,
             severity,
             would_deny,
             ..
         }| {
            *severity == Severity::Deny
                || *would_deny
                || [dataset_missing::RULE.id, profile_missing::RULE.id].contains(rule)
                || has_classes && *rule == class_missing::RULE.id
        },
    )
}

/// The objects that Fluid may wait for before it sets this one up.
pub fn dependencies(object: &Object) -> Vec<Id> {
    let same_name = |kind| (kind, object.metadata().key());
    let linked = |kind| object.link().map(|key| (kind, key));
    match object.kind().view() {
        View::CacheRuntime => [same_name(Kind::Dataset)]
            .into_iter()
            .chain(linked(Kind::CacheRuntimeClass))
            .collect(),
        View::Runtime => [same_name(Kind::Dataset)]
            .into_iter()
            .chain(linked(Kind::ThinRuntimeProfile))
            .collect(),
        View::Dataset => Kind::runtimes()
            .map(same_name)
            .chain(linked(Kind::Dataset))
            .collect(),
        View::DataOperation => linked(Kind::Dataset).into_iter().collect(),
        _ => Vec::new(),
    }
}

fn ready_status(kind: Kind, key: &Key, store: &ManifestStore) -> Option<Value> {
    let ready = json!({"phase": "Ready"});
    Some(match kind.view() {
        View::CacheRuntime => {
            json!({"setupDuration": "1s", "master": ready, "worker": ready, "client": ready})
        }
        View::Runtime => {
            json!({"setupDuration": "1s", "masterPhase": "Ready", "workerPhase": "Ready", "fusePhase": "Ready"})
        }
        View::Dataset => {
            let runtimes = Kind::runtimes().filter(|kind| store.manifest(*kind, key).is_some());
            let runtimes = runtimes.map(|kind| {
                let engine = kind.name().trim_end_matches("Runtime").to_lowercase();
                json!({"name": key.name, "namespace": key.namespace, "type": engine})
            });
            json!({"phase": "Bound", "runtimes": runtimes.collect::<Value>()})
        }
        View::DataOperation => json!({"phase": "Complete"}),
        _ => return None,
    })
}
