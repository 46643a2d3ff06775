//! What crashes or hangs the dataset controller, which runs every data operation.

use std::sync::Arc;

use crate::{
    fluid::{
        Effect::MayFail,
        Key, Kind, Problem,
        dataset::Dataset,
        kind::View,
        operation::{DataOperation, Policy},
        runtime::Runtime,
    },
    rules::{Checked, Context, Need, Venue, Which},
    text::quote,
};

const CRASHES: &str = "crashes Fluid's dataset controller for the whole cluster";

pub(super) fn alone(operation: &DataOperation, cx: &mut Context<'_>) -> Checked {
    let (kind, spec) = (operation.metadata.kind, &operation.spec);
    if kind == Kind::DataBackup {
        let message = format!(
            "no DataBackup works, on any engine or with any backupPath, and once it starts it {CRASHES}; remove it"
        );
        cx.report(Problem::new("spec", message));
    }
    if let Some(processor) = spec
        .processor
        .as_ref()
        .filter(|processor| processor.script.is_none())
        && processor
            .job
            .as_ref()
            .is_some_and(|job| job.pod_spec.is_none())
    {
        cx.report(Problem::new(
            "spec.processor.job.podSpec",
            format!("a job without podSpec {CRASHES}; add one"),
        ));
    }
    // A Fluid that has CacheRuntime doesn't crash, and `dataload-never-runs` speaks for that.
    if spec.policy == Policy::OnEvent
        && !(kind == Kind::DataLoad
            && cx
                .runtime_kinds(&operation.target())?
                .contains(&Kind::CacheRuntime))
    {
        let message =
            format!("OnEvent never starts a Job, and on v1.0.8 it {CRASHES}; use Once or Cron");
        cx.report(Problem::new("spec.policy", message));
    }
    Ok(())
}

/// Fluid follows `runAfter` by name alone, for each kind in turn.
pub(super) fn shared_name(operation: &DataOperation, cx: &mut Context<'_>) -> Checked {
    let key = operation.metadata.key();
    let clashes = |other: &DataOperation| {
        let waiting = [operation, other].map(|each| each.spec.run_after.is_some());
        waiting[0] != waiting[1] && [operation, other].iter().any(|each| may_wait(each))
    };
    for kind in Kind::with_view(View::DataOperation).filter(|kind| *kind != operation.metadata.kind)
    {
        let known = cx.peek::<DataOperation>(kind, &key, Which::Known)?;
        if (may_wait(operation) || known.as_deref().is_some_and(clashes))
            && cx
                .judge
                .facts
                .one(kind, &key)?
                .or(known)
                .as_deref()
                .is_some_and(clashes)
        {
            let message = format!(
                "a {kind} has this name too, and with runAfter on only one of them that {CRASHES}; rename one"
            );

            cx.report(Problem::new("metadata.name", message).about(kind.name()));
        }
    }
    Ok(())
}

fn may_wait(operation: &DataOperation) -> bool {
    let status = &operation.status;
    operation.spec.run_after.is_some()
        && (status.phase.is_empty() || status.waiting_for.operation_complete)
}

pub(super) fn stops_waiting(
    old: &DataOperation,
    new: &DataOperation,
    cx: &mut Context<'_>,
) -> Checked {
    if old.spec.run_after.is_some()
        && new.spec.run_after.is_none()
        && old.status.waiting_for.operation_complete
    {
        let kind = new.metadata.kind;
        let message = format!(
            "removing this while the {kind} waits {CRASHES}; delete the {kind} and create it again"
        );
        cx.report(Problem::new("spec.runAfter", message));
    }
    Ok(())
}

pub(super) fn migrated_datasets(migration: &DataOperation, cx: &mut Context<'_>) -> Checked {
    if migration.metadata.kind != Kind::DataMigrate || migration.is_finished() {
        return Ok(());
    }
    let target = migration.target();
    let is_bound = |dataset: &Arc<Dataset>| dataset.is_bound();
    // Files may hold only part of a system, unless they show what has been set up.
    let absence_counts = |cx: &Context<'_>| -> Result<bool, Need> {
        Ok(!matches!(cx.judge.venue, Venue::Files(_))
            || cx.beside(Kind::Dataset, &target)?.iter().any(is_bound))
    };
    if !migration.spec.runtime_type.is_empty()
        && cx.is_missing(Kind::Dataset, &target)?
        && absence_counts(cx)?
    {
        let message = format!(
            "while the Dataset doesn't exist, on v1.0.8 this {CRASHES}; remove it, since Fluid finds the type itself"
        );
        cx.report(Problem::new("spec.runtimeType", message));
    }
    let Some((path, source)) = migration
        .datasets()
        .nth(1)
        .filter(|(_, source)| !source.namespace.is_empty())
    else {
        return Ok(());
    };
    let key = Key::new(&source.namespace, &source.name);
    let message = format!(
        "if no JuiceFSRuntime has set up {} when the copy starts, this {CRASHES}; apply it once that Dataset is Bound on JuiceFS, or use externalStorage",
        quote(&key.to_string())
    );
    let problem = Problem::new(format!("spec.{}", path.join(".")), message).about(key.to_string());
    let runtime = cx.judge.facts.one::<Runtime>(Kind::JuiceFSRuntime, &key)?;

    // Helm applies a DataMigrate before both of its Datasets.
    let may_follow = migration.metadata.is_in_release()
        && !cx
            .peek(Kind::Dataset, &target, Which::Expected)?
            .as_ref()
            .is_some_and(is_bound);
    match runtime {
        Some(runtime) if runtime.is_installed() || cx.is_judged_too(&runtime.metadata) => {}
        None if !cx.runtime_kinds(&key)?.is_empty() || !may_follow && absence_counts(cx)? => {
            cx.report(problem);
        }
        _ => cx.report(problem.at_most(MayFail)),
    }
    Ok(())
}

/// Fluid's chart doesn't let the dataset controller read profiles, and it waits for ever for one.
/// It looks even for an operation that has finished.
pub(super) fn on_thin(operation: &DataOperation, runtime: &Runtime) -> Vec<Problem> {
    let kind = operation.metadata.kind;
    let message = format!(
        "a ThinRuntime can't run a {kind}, and trying hangs Fluid's dataset controller, so that no {kind} in the cluster starts; remove the {kind}"
    );
    let hangs =
        matches!(kind, Kind::DataLoad | Kind::DataMigrate) && runtime.profile_key().is_some();
    Vec::from_iter(hangs.then(|| Problem::new(operation.target_field(), message)))
}
