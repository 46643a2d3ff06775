//! Mistakes in a DataLoad's targets.

use crate::{
    fluid::{
        Kind, Problem,
        dataset::Dataset,
        engines::{EngineInputs, Quirk},
        operation::{DataOperation, OperationPolicy},
        version::{InstallSetting, Release, VersionRange},
    },
    rules::{CheckResult, Context, Freshness::CacheThenLive},
    text::{list, quote},
};

pub(super) fn empty_paths(load: &DataOperation) -> Vec<Problem> {
    let empty = load
        .spec
        .target
        .iter()
        .enumerate()
        .filter(|(_, target)| target.path.is_empty());
    let message = "with an empty path no Job is created; write / for the whole Dataset";
    empty
        .map(|(i, _)| Problem::new(path_field(i), message))
        .collect()
}

fn path_field(index: usize) -> String {
    format!("spec.target[{index}].path")
}

pub(super) fn unreachable_targets(load: &DataOperation, cx: &mut Context<'_>) -> CheckResult {
    let key = load.target();
    if load.metadata.kind != Kind::DataLoad || load.is_finished() {
        return Ok(());
    }
    for runtime in cx.runtimes_named(&key)? {
        let (Some(inputs), Some(dataset)) = (
            EngineInputs::of(&runtime),
            cx.get_usable::<Dataset>(Kind::Dataset, &key, CacheThenLive)?,
        ) else {
            continue;
        };
        cx.report_all(inputs.if_quirk(Quirk::MountsFormTree, || outside_mounts(load, &dataset)));
        match inputs.kind() {
            Kind::JindoRuntime => {
                cx.report_all(no_target_on_jindo(load, &dataset));
                cx.report_all(cron_on_jindo(load));
            }
            Kind::JuiceFSRuntime => cx.report_all(relative_on_juicefs(load)),
            _ => {}
        }
    }
    Ok(())
}

fn no_target_on_jindo(load: &DataOperation, dataset: &Dataset) -> Option<Problem> {
    let message = "with no target, Jindo is reported to fail on a Dataset with several \
                   mounts (Fluid issue 4439); list each mount's path here";
    (load.spec.target.is_empty() && dataset.spec.mounts.len() > 1)
        .then(|| Problem::new("spec.target", message))
}

fn cron_on_jindo(load: &DataOperation) -> Option<Problem> {
    let message = "a scheduled Job gets the wrong config file, and fails (Fluid's pull request 4359); use Once, or upgrade Fluid";
    let versions = VersionRange::until(Release::V1_0_2).with(InstallSetting::JindoCache);
    (load.spec.policy == OperationPolicy::Cron)
        .then(|| Problem::new("spec.policy", message).only_on(versions))
}

/// Finds targets that are neither inside a mount nor above one. This is only a warning, because a file that
/// was written through the cache may be anywhere.
fn outside_mounts(load: &DataOperation, dataset: &Dataset) -> Vec<Problem> {
    let mounts = &dataset.spec.mounts;
    let targets = load
        .spec
        .target
        .iter()
        .map(|target| &target.path)
        .enumerate();
    let outside = targets
        .filter(|(_, path)| !mounts.is_empty() && !path.contains("..") && !mounts.reach(path));
    let places = || list(mounts.iter().map(|mount| quote(&mount.dataset_path())));
    let problems = outside.map(|(i, path)| {
        let message = format!(
            "the Dataset's data is under {}, so the Job won't find {} and fails; start the \
             path with a mount's, or give a single mount path: /",
            places(),
            quote(path)
        );
        Problem::new(path_field(i), message).about(path)
    });
    problems.collect()
}

/// JuiceFS's loader appends the path to its mount point.
fn relative_on_juicefs(load: &DataOperation) -> impl Iterator<Item = Problem> {
    let targets = load
        .spec
        .target
        .iter()
        .map(|target| &target.path)
        .enumerate();
    targets
        .filter(|(_, path)| !path.is_empty() && !path.starts_with('/'))
        .map(|(i, path)| {
            let message =
                "without a leading / the Job doesn't find this folder, and fails; add one";
            Problem::new(path_field(i), message)
                .about(path)
                .fixed_with(format!("/{path}"))
        })
}
