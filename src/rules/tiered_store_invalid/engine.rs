//! The `tieredstore` of a built-in engine's runtime.

use crate::k8s::path::Path;
use std::collections::HashSet;

use crate::{
    fluid::{
        Kind, Problem,
        engines::{Setup, jindo},
        runtime::Runtime,
        tiers::{Level, field},
    },
    k8s::quantity::{Quantity, has_fractional_exponent},
    rules::{Checked, Context},
    text::quote,
};

fn fails(field: impl Into<Path>, cause: &str, fix: &str) -> Problem {
    Problem::new(
        field,
        format!("{cause}, so the Dataset never becomes Bound; {fix}"),
    )
}

/// Fluid reads these again whenever its controller restarts, so they stop a running runtime too.
pub(super) fn quotas(runtime: &Runtime, cx: &mut Context<'_>) -> Checked {
    for (i, level) in Setup::of(runtime)
        .iter()
        .flat_map(|setup| &setup.spec().tieredstore.levels)
        .enumerate()
    {
        let (paths, quotas) = (level.paths().count(), level.quota_list.split(',').count());
        let effect = "so Fluid can neither set up, update nor delete the runtime";
        if level.quota_list.is_empty() && level.quota.is_none() {
            cx.report(Problem::new(
                field(i, "quota"),
                format!("this is missing, {effect}; set one, such as 10Gi"),
            ));
        } else if !level.quota_list.is_empty() && paths != quotas {
            let message = format!(
                "this has {quotas} amounts for {paths} paths, {effect}; give one for each path"
            );
            cx.report(Problem::new(field(i, "quotaList"), message));
        } else if level.quota_list.split(',').any(has_fractional_exponent) {
            cx.report(Problem::new(
                field(i, "quotaList"),
                format!("an amount has a fractional exponent, {effect}; write one such as 10Gi"),
            ));
        }
    }
    Ok(())
}

pub(super) fn faults(setup: &Setup<'_>) -> Vec<Problem> {
    let store = &setup.spec().tieredstore;
    let mut problems = over_limits(setup);
    match (setup.kind(), store.levels.first()) {
        (Kind::AlluxioRuntime, _) => problems.extend(repeated_levels(setup, |_| true)),
        (Kind::EFCRuntime, _) => {
            if let Some((i, used)) = store.fastest() {
                problems.extend(repeated_levels(setup, |medium| medium == used.mediumtype));
                if used
                    .shares()
                    .next()
                    .is_some_and(|share| share < Quantity::GIBIBYTE)
                {
                    problems.push(fails(
                        field(i, "quota"),
                        "EFC needs at least 1Gi for its first path",
                        "raise the quota",
                    ));
                }
            }
        }
        (Kind::VineyardRuntime, _) if !store.levels.iter().any(Level::is_memory) => {
            problems.push(fails(
                "spec.tieredstore.levels",
                "Vineyard has no level in memory",
                "add {mediumtype: MEM, quota: 2Gi}",
            ));
        }
        (Kind::JindoRuntime, Some(level)) if level.path.trim_matches('/').is_empty() => {
            problems.push(fails(
                field(0, "path"),
                "Jindo has no folder to cache in",
                "set one, such as /dev/shm or /mnt/cache",
            ));
        }
        (Kind::JuiceFSRuntime, Some(level)) => {
            let mut seen = HashSet::new();
            if !level.path.split(':').all(|path| seen.insert(path)) {
                problems.push(fails(
                    field(0, "path"),
                    "a folder is listed twice",
                    "list each once",
                ));
            }
            if level.quota.is_some_and(|quota| quota < Quantity::default()) {
                problems.push(fails(
                    field(0, "quota"),
                    "this is negative",
                    "write an amount such as 10Gi",
                ));
            }
        }
        _ => {}
    }
    problems
}

fn over_limits(setup: &Setup<'_>) -> Vec<Problem> {
    let problems = setup.engine.parts.iter().filter_map(|facts| {
        let limit = *setup
            .spec()
            .part(facts.part)
            .resources
            .limits
            .get("memory")?;
        let cache = setup
            .memory_tier(facts.part)
            .filter(|cache| !limit.is_zero() && *cache > limit)?;
        let cause = format!("the cache in memory ({cache}) is larger than this limit ({limit})");
        Some(fails(
            format!("spec.{}.resources.limits.memory", facts.part),
            &cause,
            "raise the limit, or lower the level's quota",
        ))
    });
    problems.collect()
}

/// A level's volumes are named after its medium, and mounted at its paths.
fn repeated_levels(setup: &Setup<'_>, is_used: impl Fn(&str) -> bool) -> Vec<Problem> {
    let (mut media, mut paths) = (HashSet::new(), HashSet::new());
    let levels = setup.spec().tieredstore.levels.iter().enumerate();
    let problems = levels
        .filter(|(_, level)| is_used(&level.mediumtype))
        .filter_map(|(i, level)| {
            if level.is_host_path() && !media.insert((&level.mediumtype, level.has_many_paths())) {
                Some(fails(
                    field(i, "mediumtype"),
                    "two levels have this medium",
                    "make them one level, with its paths joined by ','",
                ))
            } else if level.has_many_paths() && level.is_empty_dir_without_medium() {
                Some(fails(
                    field(i, "volumeSource"),
                    "the volumes of several paths are named after emptyDir.medium, which is empty",
                    "remove volumeSource",
                ))
            } else {
                let repeated = level.paths().find(|path| !paths.insert(*path))?;
                Some(fails(
                    field(i, "path"),
                    &format!("the path {} is used twice", quote(repeated)),
                    "give each its own",
                ))
            }
        });
    problems.collect()
}

pub(super) fn surprises(runtime: &Runtime, cx: &mut Context<'_>) -> Checked {
    let (kind, store) = (runtime.metadata.kind, &runtime.spec.tieredstore);
    for (i, level) in store.levels.iter().enumerate() {
        let message = match kind {
            Kind::AlluxioRuntime | Kind::EFCRuntime
                if level.path.is_empty() && level.is_host_path() =>
            {
                "without this the cache goes to the node's root disk, whatever the medium; set one, such as /dev/shm for MEM"
            }
            Kind::JuiceFSRuntime if i == 0 && level.path.is_empty() => {
                "without this the cache gets no volume; set one, such as /var/jfsCache"
            }
            Kind::JuiceFSRuntime
                if i == 0 && level.quota.is_some() && level.path.contains([',', ';']) =>
            {
                "JuiceFS takes all of this for one folder; join several with ':'"
            }
            Kind::AlluxioRuntime | Kind::JindoRuntime if level.path.contains([':', ';']) => {
                "this engine takes all of this for one folder; join several with ','"
            }
            _ => continue,
        };
        cx.report(Problem::new(field(i, "path"), message));
    }
    if let Some(quota) = store
        .first_quota_if_memory()
        .filter(|quota| kind == Kind::JindoRuntime && jindo::is_misread(*quota))
    {
        let message = format!(
            "Fluid misreads {quota}, and requests almost no memory for the worker; write a whole number of Gi"
        );
        cx.report(Problem::new(field(0, "quota"), message));
    }
    Ok(())
}
