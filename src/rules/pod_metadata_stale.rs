//! A running cache pod whose labels or annotations differ from those that a new pod would get.

use indoc::indoc;

use super::{Check::Status, CheckResult, Context, Example, Help, Mode, Rule, Scenario};
use crate::{
    fluid::{Effect::LosesSetting, Problem, observed::Pod},
    mutate::RunningPod,
};

pub static RULE: Rule = Rule {
    id: "pod-metadata-stale",
    default: Mode::Deny,
    help: HELP,
    checks: &[&Status(LosesSetting, stale_metadata)],
};

const HELP: Help = Help {
    summary: "A cache pod's labels or annotations differ from its runtime's",
    why: indoc! {"
        The webhook gives a runtime's `podMetadata` to each new cache pod. A running pod can
        differ if it is older than the webhook or the last edit, or was created while the
        webhook was down.

        `fluid-admission audit --fix` and `fluid-admission sync` update the pod in place.
    "},
    example: Example {
        scenario: Scenario::Observe,
        given: indoc! {"
            apiVersion: data.fluid.io/v1alpha1
            kind: AlluxioRuntime
            metadata: {name: imagenet}
            spec:
              podMetadata:
                labels: {team: vision}
            status: {masterPhase: Ready, workerPhase: Ready}
        "},
        wrong: indoc! {r#"
            apiVersion: v1
            kind: Pod
            metadata:
              name: imagenet-worker-0
              labels: {role: alluxio-worker}
              ownerReferences: [{kind: StatefulSet, name: imagenet-worker, controller: true}]
            status:
              phase: Running
              conditions: [{type: Ready, status: "True"}]
        "#},
        right: indoc! {r#"
            # After fluid-admission audit --fix.
            apiVersion: v1
            kind: Pod
            metadata:
              name: imagenet-worker-0
              labels: {role: alluxio-worker, team: vision}
              ownerReferences: [{kind: StatefulSet, name: imagenet-worker, controller: true}]
            status:
              phase: Running
              conditions: [{type: Ready, status: "True"}]
        "#},
    },
};

fn stale_metadata(pod: &Pod, cx: &mut Context<'_>) -> CheckResult {
    let running = RunningPod::of(pod);
    let Some(target) = running.as_ref().and_then(RunningPod::target) else {
        return Ok(());
    };
    let sources = cx.sources_of(&target, cx.policy())?.unwrap_or_default();
    let plan = target.refresh(&sources, &|_, _| false);
    if !plan.patch.is_empty()
        && let Some(owner) = sources.owners.first()
        && !cx.is_skipped_namespace(&pod.metadata.namespace)?
    {
        let has_defaults = (sources.namespace.as_ref())
            .is_some_and(|namespace| namespace.metadata().pod_metadata_annotation.is_some());
        let message = format!(
            "its labels or annotations differ from the {}'s podMetadata{}; `audit --fix` or `sync` would {}",
            owner.kind(),
            if has_defaults {
                " and its Namespace's defaults"
            } else {
                ""
            },
            plan.changes()
        );
        cx.report(Problem::new("metadata", message));
    }
    Ok(())
}
