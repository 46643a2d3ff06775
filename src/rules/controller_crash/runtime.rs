//! What crashes an engine's controller.

use super::endless_quantity;
use crate::{
    fluid::{
        Kind, Problem,
        dataset::Dataset,
        engines::{Quirk, Setup, jindo},
        runtime::{Part, Runtime},
        tiers,
    },
    k8s::path::Path,
    rules::{Checked, Context, Venue},
    text::quote,
};

pub(super) fn faults(setup: &Setup<'_>) -> Vec<Problem> {
    let (spec, engine) = (setup.spec(), setup.engine.name);
    let crash = |path: Path, cause: &str, fix: &str| {
        Problem::new(
            path,
            format!("{cause} crashes Fluid's {engine} controller for the whole cluster; {fix}"),
        )
    };
    let first = spec.tieredstore.levels.first();
    let of_level = |holds: fn(&tiers::Level) -> bool, name, cause, fix| {
        first
            .filter(|level| holds(level))
            .map(|_| crash(tiers::field(0, name).into(), cause, fix))
    };
    let no_mount = || {
        let dataset = setup
            .dataset
            .filter(|dataset| dataset.spec.mounts.is_empty())?;
        Some(
            crash(
                "spec.mounts".into(),
                "a Dataset with no mount",
                "give the Dataset a mount",
            )
            .of(&dataset.metadata),
        )
    };
    let in_memory = spec.tieredstore.ends_in_memory();
    let worker = &spec.part(Part::Worker).resources;
    let endless_quota = || {
        let dataset = setup
            .dataset
            .filter(|_| setup.kind() == Kind::JuiceFSRuntime)?;
        let quota = dataset.spec.mounts.first()?.options.get("quota")?;
        let field = Path::from("spec.mounts[0].options").key("quota");
        Some(endless_quantity(field, quota)?.of(&dataset.metadata))
    };
    [
        Vec::from_iter(endless_quota()),
        setup.given(Quirk::NeedsMount, no_mount),
        setup.given(Quirk::NeedsMountIfFuseOnly, || {
            no_mount().filter(|_| jindo::is_fuse_only(spec))
        }),
        setup.given(Quirk::NeedsFirstQuota, || {
            // Until it is installed, a level with neither fails before the crash.
            let is_reached = setup.runtime.is_installed()
                || first.is_some_and(|level| !level.quota_list.is_empty());
            of_level(
                |level| level.quota.is_none(),
                "quota",
                "a first level without quota",
                "set quota instead of quotaList, and join several paths with ':'",
            )
            .filter(|_| is_reached)
        }),
        setup.given(Quirk::NeedsOneQuotaInMemory, || {
            of_level(
                |level| !level.quota_list.is_empty(),
                "quotaList",
                "a quotaList for a cache in memory",
                "use one path and one quota",
            )
            .filter(|_| in_memory)
        }),
        setup.given(Quirk::NeedsQuotaListForPaths, || {
            of_level(
                |level| {
                    level.has_many_paths() && level.quota.is_some() && level.quota_list.is_empty()
                },
                "quota",
                "one quota for several paths",
                "replace it with a quotaList that has an amount for each path, or on MEM use one \
                 path",
            )
        }),
        setup.given(Quirk::NeedsRequestsWithLimits, || {
            setup
                .memory_tier(Part::Worker)
                .filter(|_| !worker.limits.is_empty() && worker.requests.is_empty())?;
            Some(crash(
                "spec.worker.resources".into(),
                "a cache in memory with limits and no requests",
                "set requests.memory to the cache's size",
            ))
        }),
    ]
    .concat()
}

/// A runtime is set up only once its Dataset exists, so the Dataset sets off a crash that is the runtime's own.
pub(super) fn set_off(dataset: &Dataset, cx: &mut Context<'_>) -> Checked {
    let own = |runtime: &Runtime| Setup::of(runtime).map_or_else(Vec::new, |alone| faults(&alone));
    for known in cx.runtimes_named(&dataset.metadata.key())? {
        if !known.has_started()
            && !cx.is_judged_too(&known.metadata)
            && !own(&known).is_empty()
            && let Some(runtime) = cx.confirm(&*known)?
        {
            cx.actor = runtime.metadata.kind;
            cx.report_all(
                own(&runtime)
                    .into_iter()
                    .map(|problem| problem.of(&runtime.metadata)),
            );
        }
    }
    Ok(())
}

/// Fluid doesn't get this far if the profile never existed, but it does if it was deleted since.
pub(super) fn lost_profile(thin: &Runtime, cx: &mut Context<'_>) -> Checked {
    if let Some(key) = thin.profile_key().filter(|_| cx.is_set_up)
        && cx
            .judge
            .facts
            .object(Kind::ThinRuntimeProfile, &key)?
            .is_none()
    {
        let message = format!(
            "setting up without the profile {} crashes Fluid's Thin controller for the whole \
             cluster; create it again",
            quote(&key.name)
        );
        cx.report(Problem::new("spec.profileName", message));
    }
    Ok(())
}

/// A reference hangs Fluid only once it has a ThinRuntime, so that write is the one to hold.
pub(super) fn bad_reference(thin: &Runtime, cx: &mut Context<'_>) -> Checked {
    if thin.is_bare_thin()
        && matches!(cx.judge.venue, Venue::Admission)
        && let Some(dataset) = cx.get::<Dataset>(Kind::Dataset, &thin.metadata.key())?
    {
        let mut problem = cx.unusable_source(&dataset)?;
        if problem.is_none() {
            problem = cx.unsettled_source(&dataset)?;
        }
        cx.report_all(problem.map(|problem| problem.of(&dataset.metadata)));
    }
    Ok(())
}
