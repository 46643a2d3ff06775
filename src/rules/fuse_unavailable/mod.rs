//! An application that can't get the FUSE process that serves its Dataset: neither a FUSE pod on its
//! node, nor a sidecar.

mod sidecar;

use std::collections::HashSet;

use indoc::indoc;
use serde::Deserialize;

use super::{
    Check::Spec, CheckResult, Context, Example, Freshness::CacheOnly, Help, Lookup, Mode,
    OnVersions, Rule, Scenario,
};
use crate::{
    fluid::{
        Component,
        Effect::MayFail,
        Kind, Problem,
        application::{
            Application, Template, Toleration, switches::RequestedFeatures,
            virtual_node::VirtualNode,
        },
        cache_runtime::CacheRuntime,
        class::Class,
        dataset::Dataset,
        runtime::RuntimePart,
        version::{Release, VersionRange},
    },
    k8s::map::SortedMap,
    text::quote,
};

pub static RULE: Rule = Rule {
    id: "fuse-unavailable",
    default: Mode::Warn,
    help: HELP,
    checks: &[
        &Spec(MayFail, unreachable_fuse_pod),
        &Spec(MayFail, sidecar::not_injected),
        &Spec(MayFail, sidecar::unknown_platform),
        &OnVersions(
            VersionRange::between(Release::V1_0_3, Release::V1_0_8),
            Spec(MayFail, sidecar::label_too_long),
        ),
    ],
};

const HELP: Help = Help {
    summary: "A pod can't get the FUSE pod or sidecar that mounts its Dataset",
    why: indoc! {"
        A FUSE process serves each mount of a Dataset. It runs in a FUSE pod on the
        application's node, or in a sidecar. Without one, the application's pod can't start.
        `check` warns if, for example, the pod selects nodes that the runtime's
        `fuse.nodeSelector` excludes.

        Make the selectors agree. A virtual node needs a sidecar, which Fluid can inject for
        some engines only. The warning says what your pod can use.
    "},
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
            spec:
              fuse:
                nodeSelector: {pool: gpu}
        "#},
        wrong: indoc! {"
            apiVersion: v1
            kind: Pod
            metadata: {name: train}
            spec:
              nodeSelector: {pool: cpu}  # no FUSE pod runs there
              containers:
              - name: train
                image: example.com/train:v1
                volumeMounts:
                - {name: data, mountPath: /data}
              volumes:
              - name: data
                persistentVolumeClaim: {claimName: imagenet}
        "},
        right: indoc! {"
            apiVersion: v1
            kind: Pod
            metadata: {name: train}
            spec:
              nodeSelector: {pool: gpu}
              containers:
              - name: train
                image: example.com/train:v1
                volumeMounts:
                - {name: data, mountPath: /data}
              volumes:
              - name: data
                persistentVolumeClaim: {claimName: imagenet}
        "},
    },
};

/// Every other engine's FUSE pods tolerate all taints.
const NEEDS_TOLERATIONS: [Kind; 1] = [Kind::EFCRuntime];
/// Only this many labels of a runtime's node selector are checked, because each is compared with every one
/// of the pod's affinity terms.
const MAX_SELECTOR_LABELS: usize = 16;

/// Where a runtime's FUSE pods can run.
struct FusePlacement {
    /// The runtime and the field that configure the FUSE pods, as a message names them.
    source: String,
    is_disabled: bool,
    selector: SortedMap,
    /// `None` if the FUSE pods tolerate every taint, or if their tolerations aren't known.
    tolerations: Option<Vec<Toleration>>,
}

fn unreachable_fuse_pod(application: &Application, cx: &mut Context<'_>) -> CheckResult {
    let workload_features = RequestedFeatures::default().and(&application.outer);
    for template in &application.templates {
        let has_sidecar = workload_features.and(&template.switches).sidecar;
        for claim in template.mounted_claims() {
            let Some(dataset) = cx.dataset_of_claim(&claim.name)? else {
                continue;
            };
            let fuse = match cx.dataset_with_runtime(&dataset)? {
                Some(source) => FusePlacement::of(&source, cx)?,
                None => None,
            };
            let problem = match fuse {
                Some(FusePlacement {
                    is_disabled: true,
                    source,
                    ..
                }) => Some(Problem::new(
                    claim.path.clone(),
                    format!(
                        "{source} is disabled, so no pod can mount this Dataset; create the runtime with it enabled"
                    ),
                )),
                fuse => on_virtual_node(template, &dataset, has_sidecar, cx)?.or_else(|| {
                    let fuse = fuse.filter(|_| !has_sidecar)?;
                    fuse.node_selector_conflict(template)
                        .or_else(|| fuse.untolerated_taint(template))
                }),
            };
            cx.report_all(problem.map(|problem| problem.about(&claim.name)));
        }
    }
    Ok(())
}

fn on_virtual_node(
    template: &Template,
    dataset: &Dataset,
    has_sidecar: bool,
    cx: &Context<'_>,
) -> Lookup<Option<Problem>> {
    let required = VirtualNode::ALL.into_iter().find_map(|node| {
        let (key, value) = node.label();
        Some((node, template.requires(key, value)?))
    });
    // `sidecar` reports an engine that can't give the sidecar that the pod asks for.
    let Some((node, field)) =
        required.filter(|(node, _)| !has_sidecar || *node == VirtualNode::Fargate)
    else {
        return Ok(None);
    };
    let message = format!(
        "a virtual node runs no CSI driver or FUSE pod for Dataset {}; {}",
        quote(&dataset.metadata.name),
        node.advice(cx.runtime_kind_of(dataset)?)
    );
    Ok(Some(Problem::new(field, message)))
}

impl FusePlacement {
    fn of(dataset: &Dataset, cx: &Context<'_>) -> Lookup<Option<Self>> {
        let key = dataset.metadata.key();
        let tolerations = |list| Vec::<Toleration>::deserialize(list).unwrap_or_default();
        let dataset_tolerations = || tolerations(dataset.spec.tolerations.value());
        if let Some(runtime) = cx.runtimes_named(&key)?.first() {
            let (kind, fuse) = (runtime.metadata.kind, runtime.spec.part(RuntimePart::Fuse));
            return Ok(Some(Self {
                source: format!("spec.fuse of {kind} {key}"),
                is_disabled: fuse.disabled,
                selector: fuse.node_selector.clone(),
                tolerations: NEEDS_TOLERATIONS.contains(&kind).then(dataset_tolerations),
            }));
        }
        let Some(runtime) = cx.get_usable::<CacheRuntime>(Kind::CacheRuntime, &key, CacheOnly)?
        else {
            return Ok(None);
        };
        let class =
            cx.get_usable::<Class>(Kind::CacheRuntimeClass, &runtime.class_key(), CacheOnly)?;
        let client = runtime.component(Component::Client);
        let template = class
            .as_ref()
            .and_then(|class| class.component(Component::Client));
        Ok(Some(Self {
            source: format!("spec.client of CacheRuntime {key}"),
            is_disabled: !runtime.enables(Component::Client),
            selector: client.node_selector.clone(),
            tolerations: template.map(|definition| {
                let class_tolerations =
                    tolerations(definition.template.spec.rest.get("tolerations").value());
                [
                    dataset_tolerations(),
                    tolerations(client.tolerations.value()),
                    class_tolerations,
                ]
                .concat()
            }),
        }))
    }

    /// Fluid makes the selector the node affinity of the Dataset's volume.
    fn node_selector_conflict(&self, template: &Template) -> Option<Problem> {
        self.selector.iter().take(MAX_SELECTOR_LABELS).find_map(|(key, value)| {
            let field = template.excludes(key, value)?;
            let message = format!(
                "the nodeSelector in {} keeps the Dataset to nodes where {} is {}, and this keeps the pod off those, \
                 so it stays Pending; make the two agree",
                self.source,
                quote(key),
                quote(value)
            );
            Some(Problem::new(field, message))
        })
    }

    fn untolerated_taint(&self, template: &Template) -> Option<Problem> {
        let fuse_tolerations = self.tolerations.as_ref()?;
        let tolerated_keys: HashSet<_> = fuse_tolerations
            .iter()
            .map(|toleration| toleration.key.as_str())
            .collect();
        // Kubernetes lets a DaemonSet's pods tolerate the `node.kubernetes.io/` taints automatically.
        let is_lacking = |key: &str| {
            !key.is_empty()
                && !key.starts_with("node.kubernetes.io/")
                && !tolerated_keys.contains(key)
        };
        // A toleration with an empty key tolerates every taint.
        let mut wanted = template.tolerations.iter().enumerate();
        let (i, lacking) = wanted
            .find(|(_, toleration)| !tolerated_keys.contains("") && is_lacking(&toleration.key))?;
        let message = format!(
            "the Dataset's FUSE pods don't tolerate the taint {}, so on a node that has it the pod can't mount the Dataset; \
             add this toleration to the Dataset's spec.tolerations",
            quote(&lacking.key)
        );
        Some(Problem::new(
            template.path.clone().then("spec.tolerations").index(i),
            message,
        ))
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::{framework::application::tests::*, testing::*};

    const SIDECAR: &str = "metadata: {labels: {serverless.fluid.io/inject: 'true'}}";

    fn field(stored: &[&Value], pod: &str) -> String {
        let found = summarize(&application_findings(stored, &job(pod)));
        found.replace("warn fuse-unavailable spec.template.spec.", "")
    }

    #[test]
    fn a_pod_must_be_able_to_share_a_node_with_a_fuse_pod() {
        let runtime = engine("Alluxio", "spec: {fuse: {nodeSelector: {pool: cache}}}");
        let terms = |terms: &[&str]| {
            let terms: Vec<_> = (terms.iter())
                .map(|operator| {
                    format!("{{matchExpressions: [{{key: pool, operator: {operator}}}]}}")
                })
                .collect();
            format!(
                "affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{}]}}}}}}",
                terms.join(",")
            )
        };
        for (spec, expected) in [
            ("nodeSelector: {pool: gpu}", "nodeSelector[\"pool\"]"),
            (
                "nodeSelector: {type: virtual-kubelet}",
                "nodeSelector[\"type\"]",
            ),
            (
                &terms(&["In, values: [gpu]", "NotIn, values: [cache]"]),
                "affinity.nodeAffinity",
            ),
            (&terms(&["In, values: [gpu]", "Exists"]), ""),
            (
                "nodeSelector: {pool: cache, zone: a}, tolerations: [{key: gpu}]",
                "",
            ),
        ] {
            let stored = [&dataset(""), &runtime];
            assert_eq!(field(&stored, &format!("spec: {{{spec}}}")), expected);
            assert_eq!(field(&stored, &format!("{SIDECAR}, spec: {{{spec}}}")), "");
        }
    }

    #[test]
    fn a_cache_runtimes_client_must_exist_and_tolerate_the_pods_taints() {
        let (class, plain, tolerant) =
            (class(""), dataset(""), "spec: {tolerations: [{key: gpu}]}");
        assert_eq!(
            field(&[&class, &plain, &cache_runtime("")], tolerant),
            "tolerations[0]"
        );
        assert_eq!(
            field(&[&class, &dataset(tolerant), &cache_runtime("")], tolerant),
            ""
        );
        assert_eq!(
            field(&[&plain, &cache_runtime("")], tolerant),
            "",
            "the class may tolerate it"
        );
        let clientless = cache_runtime("spec: {client: {disabled: true}}");
        assert_eq!(
            field(&[&plain, &clientless], ""),
            "volumes[0].persistentVolumeClaim.claimName"
        );
        assert_eq!(
            field(&[&plain, &clientless], SIDECAR),
            "volumes[0].persistentVolumeClaim.claimName; \
             warn fuse-unavailable spec.template.metadata.labels[\"serverless.fluid.io/inject\"]",
            "a sidecar doesn't make up for a disabled client"
        );
    }

    #[test]
    fn a_sidecar_is_advised_only_where_it_can_work() {
        let advice = |kind, pod: &str| {
            let found = application_findings(&[&dataset(""), &engine(kind, "")], &job(pod));
            let messages: Vec<_> = found
                .into_iter()
                .map(|finding| finding.problem.message)
                .collect();
            messages.join("\n")
        };
        let fargate = "spec: {nodeSelector: {eks.amazonaws.com/compute-type: fargate}}";
        let other = "spec: {nodeSelector: {type: virtual-kubelet}}";
        assert!(advice("Alluxio", other).contains("serverless.fluid.io/inject"));
        for (kind, pod) in [
            ("EFC", other.into()),
            ("Vineyard", format!("{SIDECAR}, {other}")),
            ("Alluxio", fargate.into()),
            ("Alluxio", format!("{SIDECAR}, {fargate}")),
        ] {
            let advice = advice(kind, &pod);
            assert!(
                advice.ends_with("an ordinary node") && advice.lines().count() == 1,
                "{kind} {pod}: {advice}"
            );
        }
    }

    #[test]
    fn a_sidecars_label_has_room_for_62_characters() {
        for (length, count) in [(62, 0), (63, 1)] {
            let dataset = named(&dataset(""), length - "demo".len());
            let name = &dataset["metadata"]["name"];
            let volumes = format!(
                "spec: {{volumes: [{{name: data, persistentVolumeClaim: {{claimName: {name}}}}}]}}"
            );
            assert_eq!(
                application_findings(&[&dataset], &job(&format!("{SIDECAR}, {volumes}"))).len(),
                count
            );
            assert_eq!(application_findings(&[&dataset], &job(&volumes)), []);
        }
    }
}
