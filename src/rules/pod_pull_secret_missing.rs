//! A running cache pod that lacks one of its runtime's pull secrets, or a template that would make such pods.

use std::collections::{BTreeSet, HashSet};

use indoc::indoc;

use super::{
    Check::Status, CheckResult, Context, Example, Freshness::CacheOnly, Help, Mode, Query, Rule,
    Scenario,
};
use crate::{
    fluid::{
        Component,
        Effect::{Lacks, MayFail},
        Key, Kind, Problem,
        object::Object,
        observed::{Pod, Registration, StartupStep, Workload},
        pod_settings::PodSettings,
        runtime::Runtime,
    },
    mutate::{PodRole, RunningPod},
    text::{list, quote},
};

pub static RULE: Rule = Rule {
    id: "pod-pull-secret-missing",
    default: Mode::Deny,
    help: HELP,
    checks: &[
        &Status(Lacks, missing_pull_secrets),
        &Status(MayFail, replaced_in_template),
    ],
};

const HELP: Help = Help {
    summary: "A cache pod lacks one of its runtime's pull secrets",
    why: indoc! {"
        Kubernetes can't add a pull secret to an existing pod. If the pod already has its
        image, this is only a warning. The pod gets the secret when it is next replaced.

        If the pod is failing to pull, check that the webhook is installed and that the Secret
        exists. Then delete the pod. The finding says what that interrupts.

        After you replace a pull secret, Fluid's template still has the old one. The rule warns
        of that too, because a pod that misses the webhook gets only what the template has.
    "},
    example: Example {
        scenario: Scenario::Observe,
        given: indoc! {"
            apiVersion: data.fluid.io/v1alpha1
            kind: AlluxioRuntime
            metadata: {name: imagenet}
            spec:
              imagePullSecrets: [{name: registry-login}]
        "},
        wrong: indoc! {"
            apiVersion: v1
            kind: Pod
            metadata:
              name: imagenet-worker-0
              labels: {role: alluxio-worker}
              ownerReferences: [{kind: StatefulSet, name: imagenet-worker, controller: true}]
            status:
              phase: Pending
              containerStatuses:
              - name: alluxio-worker
                image: example.com/alluxio:2.9.0
                state: {waiting: {reason: ImagePullBackOff}}
        "},
        right: indoc! {r#"
            # After kubectl delete pod imagenet-worker-0.
            apiVersion: v1
            kind: Pod
            metadata:
              name: imagenet-worker-0
              labels: {role: alluxio-worker}
              ownerReferences: [{kind: StatefulSet, name: imagenet-worker, controller: true}]
            spec:
              imagePullSecrets: [{name: registry-login}]
            status:
              phase: Running
              conditions: [{type: Ready, status: "True"}]
        "#},
    },
};

fn missing_pull_secrets(pod: &Pod, cx: &mut Context<'_>) -> CheckResult {
    let running = RunningPod::of(pod);
    let Some(target) = running.as_ref().and_then(RunningPod::target) else {
        return Ok(());
    };
    let sources = cx.sources_of(&target, cx.policy())?.unwrap_or_default();
    let mut seen: HashSet<_> = pod
        .pull_secrets
        .iter()
        .map(|secret| secret.name.as_str())
        .collect();
    let wanted = sources
        .settings(&target)
        .flat_map(|settings| settings.pull_secrets());
    let missing: Vec<_> = wanted
        .filter(|(name, _)| seen.insert(name))
        .map(|(name, _)| quote(name))
        .collect();
    let (namespace, name) = (&pod.metadata.namespace, &pod.metadata.name);
    if missing.is_empty() || cx.is_skipped_namespace(namespace)? {
        return Ok(());
    }
    let cause = format!(
        "it lacks the pull secret {}, and an existing pod can't gain one",
        list(missing)
    );
    if !matches!(pod.step(), Some(StartupStep::Pulling { .. })) {
        let message = format!(
            "{cause}; it isn't failing to pull an image, so this can wait until it is next replaced"
        );
        cx.report(Problem::new("spec.imagePullSecrets", message).at_most(MayFail));
        return Ok(());
    }
    let registrations =
        cx.list::<Registration>(Query::all(Kind::MutatingWebhookConfiguration, None));
    let first_step = match &registrations {
        Ok(all) if all.iter().any(|registration| registration.is_ours()) => "",
        Ok(_) => "install the webhook, which adds it to new pods; ",
        Err(_) => "check that the webhook is installed; ",
    };
    let cost = match target.role {
        PodRole::Component(Component::Client) | PodRole::Fuse => {
            "breaks the Dataset's mounts on its node"
        }
        PodRole::Component(Component::Master) => {
            "interrupts the whole cache if it is the only master"
        }
        _ => "loses this worker's part of the cache",
    };
    let message = format!(
        "{cause}, so it can't pull its image; {first_step}check that the Secret exists, then replace the pod, \
         which {cost}: kubectl delete pod -n {namespace} {name}"
    );
    cx.report(Problem::new("spec.imagePullSecrets", message));
    registrations.map(drop)
}

/// A built-in engine copies the pull secrets into its templates at set-up. If one has since been replaced, the
/// webhook hides that from new pods, so its Secret seems safe to delete.
fn replaced_in_template(runtime: &Runtime, cx: &mut Context<'_>) -> CheckResult {
    let (kind, key) = runtime.metadata.id();
    if runtime.metadata.is_terminating()
        || runtime.is_thin_without_profile()
        || !cx.policy().patches_all_engines()
    {
        return Ok(());
    }
    let mut workloads = Vec::new();
    for kind in Workload::kinds_for(kind) {
        workloads.extend(cx.workloads_of(&runtime.metadata, *kind)?);
    }
    let listed = workloads
        .iter()
        .flat_map(|workload| &workload.spec.template.spec.image_pull_secrets);
    let mut in_templates: BTreeSet<_> = listed.map(|secret| secret.name.as_str()).collect();
    for shared in cx.policy().fluid.shared_pull_secrets(kind) {
        in_templates.remove(shared);
    }
    if in_templates.is_empty() {
        return Ok(());
    }

    let namespace = cx.object(
        Kind::Namespace,
        &Key::cluster_scoped(&key.namespace),
        CacheOnly,
    )?;
    let mut owners = Vec::from_iter(cx.object(kind, &key, CacheOnly)?);
    if let Some(profile) = runtime.profile_key() {
        owners.extend(cx.object(Kind::ThinRuntimeProfile, &profile, CacheOnly)?);
    }
    let settings = owners
        .iter()
        .flat_map(|owner| Component::ALL.map(|part| PodSettings::of(owner, Some(part))));
    let settings = settings
        .flatten()
        .map(|settings| settings.with_defaults(namespace.as_ref().map(Object::metadata)));
    let wanted: BTreeSet<_> = settings
        .flat_map(|settings| settings.pull_secrets())
        .map(|(name, _)| name)
        .collect();

    let [old, new] = [(&in_templates, &wanted), (&wanted, &in_templates)]
        .map(|(names, others)| list(names.difference(others).map(|name| quote(name))));
    if !old.is_empty() && !new.is_empty() && !cx.is_skipped_namespace(&key.namespace)? {
        let message = format!(
            "Fluid's pod templates still have the pull secret {old}, and not {new}, so a pod that is created while \
             the webhook is down or uninstalled gets only the old one; keep that Secret working until you recreate the runtime"
        );
        cx.report(Problem::new("spec.imagePullSecrets", message).about(old));
    }
    Ok(())
}
