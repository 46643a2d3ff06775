//! What crashes an engine's controller.

use crate::k8s::path::Path;
use crate::{
    fluid::{
        Kind, Problem,
        dataset::Dataset,
        engines::{Setup, jindo},
        runtime::{Part, Runtime},
        tiers,
    },
    rules::{Checked, Context, Which},
};

pub(super) fn of_runtime(runtime: &Runtime, cx: &mut Context<'_>) -> Checked {
    let Some(setup) = Setup::of(runtime) else {
        return Ok(());
    };
    report(&setup, own(&setup), cx);
    if needs_mounts(&setup) {
        let key = runtime.metadata.key();
        // One that was admitted a moment ago may not be stored yet.
        let dataset = cx
            .dataset(&key)?
            .or(cx.peek(Kind::Dataset, &key, Which::Known)?);
        report(
            &setup,
            dataset.and_then(|dataset| without_mounts(&setup, &dataset)),
            cx,
        );
    }
    Ok(())
}

/// A runtime is set up only once its Dataset exists, so the Dataset sets off any crash of it.
pub(super) fn of_dataset(dataset: &Dataset, cx: &mut Context<'_>) -> Checked {
    let key = dataset.metadata.key();
    let mut runtimes = cx.runtimes_named(&key)?;
    if dataset.spec.mounts.is_empty() && runtimes.is_empty() {
        for kind in [Kind::JuiceFSRuntime, Kind::JindoRuntime] {
            runtimes.extend(cx.get(kind, &key)?);
        }
    }
    let problems = |runtime: &Runtime| {
        let setup = Setup::of(runtime).filter(|_| !runtime.metadata.is_terminating());
        let found = setup
            .iter()
            .flat_map(|setup| own(setup).into_iter().chain(without_mounts(setup, dataset)));
        found
            .map(|problem| problem.or_of(&runtime.metadata))
            .collect::<Vec<_>>()
    };
    for known in runtimes
        .into_iter()
        .filter(|known| !problems(known).is_empty())
    {
        let runtime = cx.get(known.metadata.kind, &key)?.unwrap_or(known);
        if let Some(setup) = Setup::of(&runtime) {
            report(&setup, problems(&runtime), cx);
        }
    }
    Ok(())
}

fn report(setup: &Setup<'_>, problems: impl IntoIterator<Item = Problem>, cx: &mut Context<'_>) {
    for problem in problems {
        cx.report(problem.unless_started(setup.is_past_harm()));
    }
}

fn crash(setup: &Setup<'_>, field: impl Into<Path>, cause: &str, fix: &str) -> Problem {
    let engine = setup.engine.name;
    Problem::new(
        field,
        format!("{cause} crashes Fluid's {engine} controller for the whole cluster; {fix}"),
    )
}

fn needs_mounts(setup: &Setup<'_>) -> bool {
    setup.kind() == Kind::JuiceFSRuntime
        || setup.kind() == Kind::JindoRuntime && jindo::is_fuse_only(setup.spec())
}

fn without_mounts(setup: &Setup<'_>, dataset: &Dataset) -> Option<Problem> {
    let is_readable = dataset.metadata.unreadable.is_empty();
    (is_readable && needs_mounts(setup) && dataset.spec.mounts.is_empty()).then(|| {
        crash(
            setup,
            "spec.mounts",
            "a Dataset with no mount",
            "give the Dataset a mount",
        )
        .of(&dataset.metadata)
    })
}

fn own(setup: &Setup<'_>) -> Option<Problem> {
    let store = &setup.spec().tieredstore;
    let worker = &setup.spec().part(Part::Worker).resources;
    let (name, cause, fix) = match (setup.kind(), store.levels.first()) {
        (Kind::JuiceFSRuntime, Some(level))
            if level.quota.is_none()
                && (setup.runtime.is_installed() || !level.quota_list.is_empty()) =>
        {
            (
                "quota",
                "a first level without quota",
                "set quota instead of quotaList, and join several paths with ':'",
            )
        }
        (Kind::JindoRuntime, Some(level))
            if store.ends_in_memory() && !level.quota_list.is_empty() =>
        {
            (
                "quotaList",
                "a quotaList for a cache in memory",
                "use one path and one quota",
            )
        }
        (Kind::JindoRuntime, Some(level))
            if level.has_many_paths() && level.quota.is_some() && level.quota_list.is_empty() =>
        {
            (
                "quota",
                "one quota for several paths",
                "replace it with a quotaList that has an amount for each path, or on MEM use one path",
            )
        }
        (Kind::EFCRuntime, _) if !worker.limits.is_empty() && worker.requests.is_empty() => {
            let cause = "on v1.0.8, a cache in memory with limits and no requests";
            let problem = crash(
                setup,
                "spec.worker.resources",
                cause,
                "set requests.memory to the cache's size",
            );
            return setup.memory_tier(Part::Worker).map(|_| problem);
        }
        _ => return None,
    };
    Some(crash(setup, tiers::field(0, name), cause, fix))
}
