//! Settings that make one of an engine's pods invalid.

use std::collections::{BTreeMap, HashSet};

use super::cannot_set_up;
use crate::{
    fluid::{
        Kind, Problem,
        engines::{BEFORE_1_1, EngineInputs, PartBehaviour, Quirk},
        runtime::RuntimePart,
        version::VersionRange,
    },
    k8s::{path::Path, pod::Resources},
    text::quote,
};

pub(super) fn invalid_pods(inputs: &EngineInputs<'_>) -> Vec<Problem> {
    let mut problems = Vec::new();
    for behaviour in inputs.engine.parts {
        problems.extend(requests_above_limits(inputs, behaviour));
        problems.extend(zero_limits(inputs, behaviour));
        // From 1.1, a JuiceFS worker gets each volume only once.
        let versions = match (inputs.kind(), behaviour.part) {
            (Kind::JuiceFSRuntime, RuntimePart::Worker) => BEFORE_1_1,
            _ => VersionRange::ALL,
        };
        let repeats = repeated_volumes(inputs, behaviour).into_iter();
        problems.extend(repeats.map(|problem| problem.only_on(versions)));
    }
    problems.extend(inputs.if_quirk(Quirk::KeepsTolerationSeconds, || {
        invalid_toleration_seconds(inputs)
    }));
    match inputs.kind() {
        Kind::JindoRuntime => problems.extend(jindo_workers_without_master(inputs)),
        Kind::VineyardRuntime => problems.extend(vineyard_worker_volumes(inputs)),
        _ => {}
    }
    problems
}

fn jindo_workers_without_master(inputs: &EngineInputs<'_>) -> Option<Problem> {
    let spec = inputs.spec();
    (spec.part(RuntimePart::Master).disabled && !spec.part(RuntimePart::Worker).disabled).then(
        || {
            cannot_set_up(
                "spec.master.disabled",
                "the workers would have no master",
                "disable both, or neither",
            )
        },
    )
}

/// Some charts have a default limit of 0, which stays wherever the spec sets no limit. Any request is then
/// above its limit.
fn zero_limits(inputs: &EngineInputs<'_>, behaviour: &PartBehaviour) -> Vec<Problem> {
    let part = behaviour.part;
    let spec = inputs.spec().part(part);
    let Resources { limits, requests } = &spec.resources;
    let fills_in_limits = match inputs.kind() {
        Kind::JindoRuntime => !limits.is_empty() && !spec.disabled,
        _ => {
            behaviour.needs_memory_limit
                && part == RuntimePart::Fuse
                && limits.contains_key("memory")
        }
    };
    if !fills_in_limits {
        return Vec::new();
    }
    let names = ["cpu", "memory"].into_iter();
    let without_limit = names.filter(|name| {
        !limits.contains_key(name) && requests.get(name).is_some_and(|request| !request.is_zero())
    });
    without_limit
        .map(|name| {
            cannot_set_up(
                format!("spec.{part}.resources.limits.{name}"),
                "a missing limit becomes 0, which is below the request",
                "set this too",
            )
            .only_on(BEFORE_1_1)
        })
        .collect()
}

fn invalid_toleration_seconds(inputs: &EngineInputs<'_>) -> Vec<Problem> {
    let mut lists = Vec::from_iter(inputs.dataset.map(|dataset| {
        (
            &dataset.metadata,
            "tolerations".to_owned(),
            dataset.spec.tolerations.value(),
        )
    }));
    // Only Jindo's parts have tolerations of their own.
    for part in [RuntimePart::Master, RuntimePart::Worker] {
        if inputs.kind() == Kind::JindoRuntime && !inputs.spec().part(part).disabled {
            let path = format!("{part}.tolerations");
            let tolerations = inputs.value(&path);
            lists.push((&inputs.runtime.metadata, path, tolerations));
        }
    }
    let mut problems = Vec::new();
    for (owner, path, tolerations) in lists {
        for (i, toleration) in tolerations.as_array().into_iter().flatten().enumerate() {
            if !toleration["tolerationSeconds"].is_null() && toleration["effect"] != "NoExecute" {
                let problem = cannot_set_up(
                    format!("spec.{path}[{i}].tolerationSeconds"),
                    "Kubernetes allows this only with the effect NoExecute",
                    "remove it",
                );
                problems.push(problem.in_object(owner));
            }
        }
    }
    problems
}

fn requests_above_limits(inputs: &EngineInputs<'_>, behaviour: &PartBehaviour) -> Vec<Problem> {
    let specs = inputs
        .profile
        .map(|profile| &*profile.spec)
        .into_iter()
        .chain([inputs.spec()]);
    let parts = specs
        .map(|spec| spec.part(behaviour.part))
        .filter(|part| !part.disabled);
    let amounts: BTreeMap<_, _> = parts.flat_map(|part| part.resources.entries()).collect();
    if behaviour.needs_memory_limit && !amounts.contains_key(&("limits", "memory")) {
        return Vec::new();
    }
    let problems = amounts.iter().filter_map(|(&(_, name), request)| {
        let limit = amounts
            .get(&("limits", name))
            .filter(|limit| request > limit)?;
        let versions = match name {
            _ if behaviour.resources.contains(&name) => VersionRange::ALL,
            "cpu" | "memory" => return None,
            _ => inputs.engine.quirk(Quirk::PassesEveryResource)?,
        };
        let path = Path::from(format!("spec.{}.resources.requests", behaviour.part)).child(name);
        let cause = format!("the request of {request} is above the limit of {limit}");
        Some(
            cannot_set_up(
                path,
                &cause,
                "raise the limit, or set a lower request (Fluid itself sets one for a cache in \
                 memory)",
            )
            .only_on(versions),
        )
    });
    problems.collect()
}

/// Fluid adds a volume to the pod once for each mount of it.
fn repeated_volumes(inputs: &EngineInputs<'_>, behaviour: &PartBehaviour) -> Vec<Problem> {
    let part = behaviour.part;
    let mut problems = Vec::new();
    if behaviour.unmatched_mount.is_none() {
        return problems;
    }
    let mut taken: HashSet<_> = behaviour.builtin_volumes.iter().copied().collect();
    let profile = inputs
        .profile
        .map(|profile| (&*profile.spec, &profile.metadata));
    for (spec, owner) in profile
        .into_iter()
        .chain([(inputs.spec(), &inputs.runtime.metadata)])
    {
        let declared: HashSet<_> = spec.volumes.iter().map(|volume| &volume.name).collect();
        let mounts = spec.part(part).volume_mounts.iter().enumerate();
        for (i, mount) in mounts.take_while(|(_, mount)| declared.contains(&mount.name)) {
            if !taken.insert(&mount.name) {
                let cause = format!(
                    "the pod would have two volumes named {}",
                    quote(&mount.name)
                );
                let problem = cannot_set_up(
                    format!("spec.{part}.volumeMounts[{i}].name"),
                    &cause,
                    "declare the volume under a new name for this mount",
                );
                problems.push(problem.about(&mount.name).in_object(owner));
            }
        }
    }
    problems
}

/// Fluid gives Vineyard's master the volumes of both master and worker, in place of its default ones.
fn vineyard_worker_volumes(inputs: &EngineInputs<'_>) -> Vec<Problem> {
    let [master, worker] = [RuntimePart::Master, RuntimePart::Worker]
        .map(|part| &inputs.spec().part(part).volume_mounts);
    let names: HashSet<_> = master.iter().map(|mount| &mount.name).collect();
    let breaks_master = if master.is_empty() {
        !worker.is_empty() && worker.iter().all(|mount| mount.name != "etcd-data")
    } else {
        worker.iter().any(|mount| names.contains(&mount.name))
    };
    Vec::from_iter(breaks_master.then(|| {
        cannot_set_up(
            "spec.worker.volumeMounts",
            "Fluid gives these volumes to the master, which makes its pod invalid",
            "remove them",
        )
    }))
}
