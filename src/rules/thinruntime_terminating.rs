//! A Dataset is created while the ThinRuntime of its name is still being deleted.

use k8s_openapi::jiff::SignedDuration;

use indoc::indoc;

use super::{
    Check::Request, CheckResult, Context, Example, Freshness::CacheOnly, Help, Mode, Rule,
    Scenario, Trigger,
};
use crate::{
    fluid::{
        Effect::{NeverWorks, Waits},
        Kind, Problem, Timing,
        dataset::Dataset,
        keys::WAIT_FOR_RUNTIME,
        runtime::Runtime,
        version::VersionRange,
    },
    text::{list, quote},
};

pub static RULE: Rule = Rule {
    id: "thinruntime-terminating",
    default: Mode::Deny,
    help: HELP,
    checks: &[&Request(NeverWorks, name_of_terminating_thin_runtime)],
};

const HELP: Help = Help {
    summary: "A new Dataset has the name of a ThinRuntime that is being deleted",
    why: indoc! {r#"
        If you recreate a reference Dataset (one that mounts `dataset://`) while its old
        ThinRuntime is still being deleted, it stays NotBound for ever. Any other Dataset is
        denied too, because a ThinRuntime applied with it would vanish.

        Apply again once the ThinRuntime has gone. If it doesn't go, add the annotation
        `admission.fluid.io/wait-for-runtime: "true"` to the Dataset.
    "#},
    example: Example {
        scenario: Scenario::Apply,
        given: indoc! {r#"
            apiVersion: data.fluid.io/v1alpha1
            kind: Dataset
            metadata: {name: imagenet}
            spec:
              mounts: [{name: train, mountPoint: "s3://imagenet/train"}]
            ---
            apiVersion: data.fluid.io/v1alpha1
            kind: AlluxioRuntime
            metadata: {name: imagenet}
            spec: {replicas: 2}
        "#},
        wrong: indoc! {r#"
            # Left by the Dataset that you have just deleted.
            apiVersion: data.fluid.io/v1alpha1
            kind: ThinRuntime
            metadata:
              name: training-data
              deletionTimestamp: "2026-01-01T00:00:00Z"
              finalizers: [thin-runtime-controller-finalizer]
            ---
            apiVersion: data.fluid.io/v1alpha1
            kind: Dataset
            metadata: {name: training-data}
            spec:
              mounts:
              - {name: source, mountPoint: "dataset://default/imagenet"}
        "#},
        right: indoc! {r#"
            # After kubectl wait --for=delete thinruntime/training-data.
            apiVersion: data.fluid.io/v1alpha1
            kind: Dataset
            metadata: {name: training-data}
            spec:
              mounts:
              - {name: source, mountPoint: "dataset://default/imagenet"}
        "#},
    },
};

/// A deletion that began less than this long ago will probably finish soon, as after `kubectl replace
/// --force`.
const RECENT: SignedDuration = SignedDuration::from_secs(30);

fn name_of_terminating_thin_runtime(
    dataset: &Dataset,
    trigger: Trigger<&Dataset>,
    cx: &mut Context<'_>,
) -> CheckResult {
    let is_binding = match trigger {
        Trigger::Create => true,
        Trigger::Update(old) => dataset.is_reference() && !old.is_reference(),
        Trigger::Stored => dataset.is_reference() || dataset.metadata.uid.is_empty(),
        Trigger::Delete => false,
    };
    if !is_binding || dataset.metadata.is_terminating() {
        return Ok(());
    }
    let key = dataset.metadata.key();
    // Only a reference can hang. For another Dataset, trust the cache that there is no such ThinRuntime.
    if !dataset.is_reference() && cx.object(Kind::ThinRuntime, &key, CacheOnly)?.is_none() {
        return Ok(());
    }
    let Some(thin) = cx.get_evidence::<Runtime>(Kind::ThinRuntime, &key)? else {
        return Ok(());
    };
    let Some(since) = thin.metadata.terminating_since() else {
        return Ok(());
    };
    let state = format!(
        "ThinRuntime {} has been terminating since {since}, held by the finalizers [{}]",
        quote(&thin.metadata.name),
        list(
            thin.metadata
                .finalizers
                .iter()
                .map(|finalizer| quote(finalizer))
        ),
    );
    if dataset.metadata.annotations.waits_for_runtime() {
        cx.report(
            Problem::new(
                "metadata.name",
                format!("{state}; the Dataset stays NotBound until it has gone"),
            )
            .at_most(Waits),
        );
        return Ok(());
    }
    let (consequence, versions) = if dataset.is_reference() {
        // Fixed by Fluid's pull request 6138.
        (
            "a reference Dataset bound to it stays NotBound for ever",
            VersionRange::UNTIL_FIXED,
        )
    } else {
        (
            "a ThinRuntime applied with this Dataset would vanish with it",
            VersionRange::ALL,
        )
    };
    let message = format!(
        "{state}, and {consequence}; apply again once it has gone, or add the annotation \
         {WAIT_FOR_RUNTIME}: \"true\" to your manifest, which also lets Fluid finish the deletion"
    );
    let is_recent = cx.now().duration_since(since).abs() < RECENT;
    cx.report(
        Problem::new("metadata.name", message)
            .only_on(versions)
            .with_timing(if is_recent {
                Timing::Transient
            } else {
                Timing::Now
            }),
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn a_dataset_is_denied_only_if_it_would_bind_to_a_terminating_thin_runtime() {
        let (terminating, source) = (thin(TERMINATING), named(&dataset(""), 2));
        let (stored, view) = ([&terminating, &source], reference("cache", "demo/nn"));
        let denied = "deny thinruntime-terminating metadata.name";
        assert_eq!(create(&stored, &view), denied);
        assert_eq!(create(&stored, &dataset("")), denied);
        assert_eq!(
            update(
                &stored,
                &dataset(""),
                "spec: {mounts: [{mountPoint: 'dataset://demo/nn'}]}"
            ),
            denied
        );
        assert_eq!(update(&stored, &view, "status: {phase: NotBound}"), "");
        assert_eq!(create(&stored, &reference("other", "demo/nn")), "");
        assert_eq!(create(&[&thin(""), &source], &view), "");
    }

    #[test]
    fn only_a_recent_deletion_is_worth_waiting_for() {
        for (since, is_transient) in [("00:00:58", true), ("00:00:00", false)] {
            let terminating = thin(&format!(
                "metadata: {{deletionTimestamp: '2026-01-01T{since}Z'}}"
            ));
            let found = findings(&[&terminating], &dataset(""), Trigger::Create).remove(0);
            assert_eq!(
                found.problem.timing == crate::fluid::Timing::Transient,
                is_transient
            );
            assert!(found.problem.message.contains("would vanish"));
        }
    }
}
