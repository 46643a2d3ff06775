//! The `tieredstore` of a built-in engine's runtime.

use crate::k8s::path::Path;
use std::collections::HashSet;

use crate::{
    fluid::{
        Edit, Problem,
        engines::{Quirk, Setup, jindo, juicefs},
        runtime::{Part, Runtime},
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
    let first = store.levels.first();
    [
        over_limits(setup),
        setup.given(Quirk::UsesEveryLevel, || repeated_levels(setup, |_| true)),
        setup.given(Quirk::UsesFastestLevel, || {
            store.fastest().into_iter().flat_map(|(i, used)| {
                let is_small = used
                    .shares()
                    .next()
                    .is_some_and(|share| share < Quantity::GIBIBYTE);
                let cause = format!(
                    "{} needs at least 1Gi for its first path",
                    setup.engine.name
                );
                let repeated = repeated_levels(setup, |medium| medium == used.mediumtype);
                repeated
                    .into_iter()
                    .chain(is_small.then(|| fails(field(i, "quota"), &cause, "raise the quota")))
            })
        }),
        setup.given(Quirk::NeedsMemoryLevel, || {
            let cause = format!("{} has no level in memory", setup.engine.name);
            (!store.levels.iter().any(Level::is_memory)).then(|| {
                fails(
                    "spec.tieredstore.levels",
                    &cause,
                    "add {mediumtype: MEM, quota: 2Gi}",
                )
            })
        }),
        setup.given(Quirk::NeedsLevelPath, || {
            first.filter(|level| level.path.trim_matches('/').is_empty())?;
            let cause = format!("{} has no folder to cache in", setup.engine.name);
            Some(fails(
                field(0, "path"),
                &cause,
                "set one, such as /dev/shm or /mnt/cache",
            ))
        }),
        setup.given(Quirk::JoinsPathsWithColon, || {
            let mut seen = HashSet::new();
            first.filter(|level| {
                !level.path.split(':').all(|path| seen.insert(path)) && is_used(setup, "cache-dir")
            })?;
            Some(fails(
                field(0, "path"),
                "a folder is listed twice",
                "list each once",
            ))
        }),
        setup.given(Quirk::LevelBecomesOptions, || {
            first?.quota.filter(|quota| *quota < Quantity::default())?;
            Some(fails(
                field(0, "quota"),
                "this is negative",
                "write an amount such as 10Gi",
            ))
        }),
    ]
    .concat()
}

/// Whether any pod takes this option from the level, and not from its own `options`.
fn is_used(setup: &Setup<'_>, option: &str) -> bool {
    let lacks = |part| !setup.spec().part(part).options.contains_key(option);
    lacks(Part::Fuse) || setup.spec().replicas > 0 && lacks(Part::Worker)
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
            if is_host_path(setup, level)
                && !media.insert((&level.mediumtype, level.has_many_paths()))
            {
                Some(fails(
                    field(i, "mediumtype"),
                    "two levels have this medium",
                    "make them one level, with its paths joined by ','",
                ))
            } else if level.has_many_paths()
                && !is_host_path(setup, level)
                && level.is_empty_dir_without_medium()
            {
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
    let Some(setup) = Setup::of(runtime) else {
        return Ok(());
    };
    let store = &runtime.spec.tieredstore;
    let (is_colon, is_tree) = (
        setup.has(Quirk::JoinsPathsWithColon),
        setup.has(Quirk::MountsFormTree),
    );
    for (i, level) in store.levels.iter().enumerate() {
        let problem = |message: &str| Problem::new(field(i, "path"), message);
        let rejoined = |wrong: [char; 2], right: &str| {
            let paths: Vec<_> = level.path.split(wrong).map(str::trim).collect();
            // One folder's name may have such a character, as /mnt/pci-0000:00:1f.2 does.
            let is_list = paths.len() > 1 && paths.iter().all(|path| path.starts_with('/'));
            let problem = problem(&format!(
                "{} takes all of this for one folder; join several with '{right}'",
                setup.engine.name
            ));
            let path = Edit::Set(field(i, "path").into(), paths.join(right).into());
            // A quotaList must match the number of paths, which another separator changes.
            let is_clear = level.quota_list.is_empty() && !setup.has(Quirk::NeedsQuotaListForPaths);
            is_list.then(|| problem.fixed_by(is_clear.then_some(path)))
        };
        let has_default = setup.has(Quirk::DefaultsLevelPath) && is_host_path(&setup, level);
        cx.report_all(if level.path.is_empty() && has_default {
            Some(problem(
                "without this the cache goes to the node's root disk, whatever the medium; \
                 set one, such as /dev/shm for MEM",
            ))
        } else if is_colon && i == 0 && level.path.is_empty() {
            Some(problem(
                "without this the cache gets no volume; set one, such as /var/jfsCache",
            ))
        } else if is_colon && i == 0 && level.quota.is_some() {
            rejoined([',', ';'], ":")
        } else if is_tree {
            rejoined([':', ';'], ",")
        } else {
            None
        });
    }
    cx.report_all(setup.given(Quirk::MisreadsMebibytes, || {
        let quota = store.first_quota_if_memory()?;
        let message = format!(
            "Fluid misreads {quota}, and requests almost no memory for the worker; write a whole number of Gi"
        );
        jindo::is_misread(quota).then(|| Problem::new(field(0, "quota"), message))
    }));
    cx.report_all(setup.given(Quirk::LevelBecomesOptions, || {
        store
            .levels
            .first()
            .into_iter()
            .flat_map(|level| as_options(&setup, level))
    }));
    Ok(())
}

fn as_options(setup: &Setup<'_>, level: &Level) -> Vec<Problem> {
    /// JuiceFS's own default is 0.1, and a watermark in Alluxio's sense is above this.
    const MUCH_FREE_SPACE: f64 = 0.5;
    let mut problems = Vec::new();
    if let Some(quota) = level
        .quota
        .filter(|quota| *quota > Quantity::default() && *quota < Quantity::MEBIBYTE)
        && is_used(setup, juicefs::CACHE_SIZE)
    {
        let message = format!(
            "this is {quota} bytes, so JuiceFS caches nothing; add a unit, such as Mi or Gi"
        );
        problems.push(Problem::new(field(0, "quota"), message));
    }
    if let Ok(low @ MUCH_FREE_SPACE..) = level.low.parse()
        && is_used(setup, "free-space-ratio")
    {
        let message = format!(
            "JuiceFS keeps this share of the disk free, so it stops caching once the disk is {:.0}% full, and it never reads high; write \"0.1\"",
            (1.0 - low).max(0.0) * 100.0
        );
        problems.push(Problem::new(field(0, "low"), message));
    }
    problems
}

fn is_host_path(setup: &Setup<'_>, level: &Level) -> bool {
    level.is_host_path() || setup.has(Quirk::LevelsAreHostPaths)
}
