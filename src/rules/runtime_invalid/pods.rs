//! Settings that make one of an engine's pods invalid.

use std::collections::{BTreeMap, HashSet};

use super::fails;
use crate::{
    fluid::{
        Kind, Problem,
        engines::{PartFacts, Setup},
        runtime::Part,
    },
    text::quote,
};

pub(super) fn faults(setup: &Setup<'_>) -> Vec<Problem> {
    let (spec, mut problems) = (setup.spec(), Vec::new());
    for facts in setup.engine.parts {
        problems.extend(over_limits(setup, facts));
        if !merges_volumes(setup, facts.part) {
            problems.extend(repeated_volumes(setup, facts));
        }
    }
    match setup.kind() {
        Kind::VineyardRuntime => problems.extend(of_vineyard(setup)),
        Kind::JindoRuntime
            if spec.part(Part::Master).disabled && !spec.part(Part::Worker).disabled =>
        {
            problems.push(fails(
                "spec.master.disabled",
                "the workers would have no master",
                "disable both, or neither",
            ));
        }
        _ => {}
    }
    problems
}

/// What fails on v1.0.8 and works on later versions.
pub(super) fn on_older_fluid(setup: &Setup<'_>) -> Vec<Problem> {
    let mut problems = Vec::new();
    for facts in setup.engine.parts {
        let (part, spec) = (facts.part, setup.spec().part(facts.part));
        if merges_volumes(setup, part) {
            problems.extend(repeated_volumes(setup, facts));
        }
        let limits = &spec.resources.limits;
        let fills_in_zero = match setup.kind() {
            Kind::AlluxioRuntime => part == Part::Fuse && limits.contains_key("memory"),
            kind => kind == Kind::JindoRuntime && !limits.is_empty() && !spec.disabled,
        };
        for name in ["cpu", "memory"]
            .into_iter()
            .filter(|name| fills_in_zero && !limits.contains_key(*name))
        {
            if spec
                .resources
                .requests
                .get(name)
                .is_some_and(|request| !request.is_zero())
            {
                problems.push(fails(
                    format!("spec.{part}.resources.limits.{name}"),
                    "a missing limit becomes 0, which is below the request",
                    "set this too",
                ));
            }
        }
    }

    problems
}

fn merges_volumes(setup: &Setup<'_>, part: Part) -> bool {
    setup.kind() == Kind::JuiceFSRuntime && part == Part::Worker
}

fn over_limits(setup: &Setup<'_>, facts: &PartFacts) -> Vec<Problem> {
    let specs = setup
        .profile
        .map(|profile| &*profile.spec)
        .into_iter()
        .chain([setup.spec()]);
    let parts = specs
        .map(|spec| spec.part(facts.part))
        .filter(|part| !part.disabled);
    let amounts: BTreeMap<_, _> = parts.flat_map(|part| part.resources.entries()).collect();
    // Without it Alluxio's FUSE pod gets none of them.
    let is_dropped = setup.kind() == Kind::AlluxioRuntime
        && facts.part == Part::Fuse
        && !amounts.contains_key(&("limits", "memory"));
    let problems = facts.resources.iter().copied().filter(|_| !is_dropped).filter_map(|name| {
        let (request, limit) = (
            amounts.get(&("requests", name))?,
            amounts.get(&("limits", name))?,
        );
        let cause = format!("the request of {request} is above the limit of {limit}");
        (request > limit).then(|| {
            fails(
                format!("spec.{}.resources.requests.{name}", facts.part),
                &cause,
                "raise the limit, or set a lower request (Fluid itself sets one for a cache in memory)",
            )
        })
    });
    problems.collect()
}

/// Fluid adds a volume to the pod once for each mount of it.
fn repeated_volumes(setup: &Setup<'_>, facts: &PartFacts) -> Vec<Problem> {
    let (part, mut problems) = (facts.part, Vec::new());
    if facts.unmatched_mount.is_none() {
        return problems;
    }
    let mut taken: HashSet<_> = facts.own_volumes.iter().copied().collect();
    let profile = setup
        .profile
        .map(|profile| (&*profile.spec, &profile.metadata));
    for (spec, owner) in profile
        .into_iter()
        .chain([(setup.spec(), &setup.runtime.metadata)])
    {
        let declared: HashSet<_> = spec.volumes.iter().map(|volume| &volume.name).collect();
        let mounts = spec.part(part).volume_mounts.iter().enumerate();
        for (i, mount) in mounts.take_while(|(_, mount)| declared.contains(&mount.name)) {
            if !taken.insert(&mount.name) {
                let cause = format!(
                    "the pod would have two volumes named {}",
                    quote(&mount.name)
                );
                let problem = fails(
                    format!("spec.{part}.volumeMounts[{i}].name"),
                    &cause,
                    "declare the volume under a new name for this mount",
                );
                problems.push(problem.about(&mount.name).of(owner));
            }
        }
    }
    problems
}

/// The master's pod gets the volumes of both, in place of its own.
fn of_vineyard(setup: &Setup<'_>) -> Vec<Problem> {
    let [master, worker] =
        [Part::Master, Part::Worker].map(|part| &setup.spec().part(part).volume_mounts);
    let names: HashSet<_> = master.iter().map(|mount| &mount.name).collect();
    let breaks_master = if master.is_empty() {
        !worker.is_empty() && worker.iter().all(|mount| mount.name != "etcd-data")
    } else {
        worker.iter().any(|mount| names.contains(&mount.name))
    };
    Vec::from_iter(breaks_master.then(|| {
        fails(
            "spec.worker.volumeMounts",
            "Fluid gives these volumes to the master, which makes its pod invalid",
            "remove them",
        )
    }))
}
