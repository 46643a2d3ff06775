//! What `audit` considers stuck, which findings it merges, and how it reports a failed read.

use super::{
    stuck::{Merger, candidates, stuck_finding},
    *,
};
use crate::{
    cluster::{self, Cause},
    commands::test_cluster::{
        FAILING_TO_PULL, PENDING, READY, TestCluster, application, data_load, dataset, finding,
        object, owned_by,
    },
    fluid::{Effect, Problem},
    rules::{
        Severity::{Accepted, Broken, Warn},
        controller_down,
        not_ready::{self, Unhealthy},
        pod_blocked,
    },
};

/// The objects of a `TestCluster` are ten minutes old, so they are overdue.
const STUCK_AFTER: Duration = Duration::from_mins(5);

/// Each row as the object's name and the finding's severity.
fn summarize(rows: &[Row]) -> Vec<(&str, Severity)> {
    rows.iter()
        .map(|row| (row.object_ref.name.as_str(), row.finding.severity))
        .collect()
}

/// What `audit` reports as stuck in the cluster.
fn report_stuck(cluster: &TestCluster) -> AuditReport {
    let checker = cluster.checker(STUCK_AFTER);
    let (mut report, mut merger) = (AuditReport::default(), Merger::default());
    for object in candidates(&cluster.objects, &checker) {
        let explanation = cluster.explain(object);
        if let Some(finding) = stuck_finding(object, &explanation, &checker) {
            let cause = FindingKey::of(object, &explanation);
            merger.add(object.metadata(), cause, finding, &mut report);
        }
    }
    merger.finish(&mut report);
    report
}

#[test]
fn old_datasets_then_unfinished_operations_then_pods_without_their_volumes_may_be_stuck() {
    let cluster = TestCluster::of(&[
        application("mounting", PENDING),
        application("pulling", FAILING_TO_PULL),
        application("running", READY),
        object(Kind::Pod, "without-claim", PENDING),
        data_load("waiting", "Pending", ""),
        data_load("complete", "Complete", ""),
        dataset("old", "Bound"),
        object(
            Kind::Dataset,
            "new",
            "metadata: {creationTimestamp: '2026-01-01T00:09:00Z'}",
        ),
        object(
            Kind::Dataset,
            "deleted",
            "metadata: {deletionTimestamp: '2026-01-01T00:01:00Z'}",
        ),
        object(Kind::ThinRuntime, "runtime", ""),
    ]);
    let candidates = candidates(&cluster.objects, &cluster.checker(STUCK_AFTER));
    let names: Vec<_> = candidates
        .iter()
        .map(|object| &object.metadata().name)
        .collect();
    assert_eq!(names, ["old", "waiting", "mounting"]);
}

#[test]
fn a_pod_that_waits_for_another_drivers_claim_is_not_reported() {
    let cluster = TestCluster::of(&[
        application("train", PENDING),
        object(Kind::PersistentVolumeClaim, "imagenet", PENDING),
    ]);
    assert!(!cluster.explain(&cluster.objects[0]).healthy);
    assert_eq!(summarize(&report_stuck(&cluster).findings), []);
}

#[test]
fn objects_that_wait_for_one_dataset_are_listed_in_its_finding() {
    let report = report_stuck(&TestCluster::of(&[
        application("train", PENDING),
        data_load("warm", "Pending", ""),
        dataset("imagenet", "NotBound"),
        dataset("other", "NotBound"),
    ]));
    assert_eq!(
        summarize(&report.findings),
        [("imagenet", Broken), ("other", Broken)]
    );
    let message = &report.findings[0].finding.problem.message;
    assert_eq!(
        message.split_once("It also affects ").unwrap().1,
        "DataLoad default/warm, Pod default/train"
    );
}

#[test]
fn findings_share_a_cause_by_workload_by_node_and_by_controller() {
    let pod = |name, owner, node| {
        let owner = owned_by(Kind::Job, owner);
        object(
            Kind::Pod,
            name,
            &format!("metadata: {{{owner}}}, spec: {{nodeName: {node}}}"),
        )
    };
    let cluster = TestCluster::of(&[
        pod("a-1", "a", "node-1"),
        pod("a-2", "a", "node-2"),
        pod("b-1", "b", "node-1"),
        dataset("imagenet", "NotBound"),
        data_load("warm", "Pending", ""),
        object(Kind::ThinRuntime, "imagenet", ""),
    ]);
    // Whether the first object has the same key as the second, and as the third.
    let matches = |objects: &[Object], rule, field: &str| {
        let key = |i: usize| FindingKey::new(&objects[i], rule, &Problem::new(field, ""));
        [key(0) == key(1), key(0) == key(2)]
    };
    let (pods, fluid_objects) = cluster.objects.split_at(3);
    assert_eq!(matches(pods, pod_blocked::RULE.id, "status"), [true, false]);
    assert_eq!(
        matches(pods, pod_blocked::RULE.id, pod_blocked::NODE_FIELD),
        [false, true]
    );
    assert_eq!(
        matches(fluid_objects, controller_down::RULE.id, "status"),
        [true, false]
    );
}

#[test]
fn a_failure_is_not_merged_into_a_warning_with_the_same_cause() {
    let cluster = TestCluster::of(&["a", "b", "c", "d", "e"].map(|name| dataset(name, "NotBound")));
    let cause = FindingKey::new(
        &cluster.objects[0],
        not_ready::RULE.id,
        &Problem::new("", ""),
    );
    let (mut report, mut merger) = (AuditReport::default(), Merger::default());
    for (object, severity) in cluster
        .objects
        .iter()
        .zip([Warn, Warn, Broken, Broken, Accepted])
    {
        let finding = finding(&not_ready::RULE, severity, Effect::Stuck);
        merger.add(object.metadata(), cause.clone(), finding, &mut report);
    }
    assert_eq!(summarize(&report.findings), [("a", Warn), ("c", Broken)]);
    assert_eq!(summarize(&report.accepted), [("e", Accepted)]);
}

#[test]
fn a_refused_read_is_only_unseen_if_a_namespaces_admin_need_not_be_allowed_it() {
    let team = Some("team");
    for (audited, webhook_only, kind, namespace, cause, expected) in [
        (
            team,
            false,
            Kind::CacheRuntimeClass,
            None,
            Cause::Forbidden,
            "unseen",
        ),
        (team, false, Kind::Event, team, Cause::Forbidden, "unseen"),
        (
            team,
            false,
            Kind::Dataset,
            Some("other"),
            Cause::Forbidden,
            "unseen",
        ),
        (team, false, Kind::Dataset, team, Cause::Forbidden, "error"),
        (team, false, Kind::Pod, team, Cause::Forbidden, "error"),
        (None, false, Kind::Event, team, Cause::Forbidden, "error"),
        (team, true, Kind::Event, team, Cause::Forbidden, "error"),
        (team, false, Kind::Event, team, Cause::Other, "error"),
        (team, false, Kind::Event, team, Cause::Unreachable, "abort"),
    ] {
        let options = Options {
            probes: true,
            namespace: audited.map(Into::into),
            fix: false,
            webhook_only,
            stuck_after: STUCK_AFTER,
            policy: Policy::default(),
        };
        let mut report = AuditReport::default();
        let error = Error::Api(kind, cluster::Error::new(cause, "no"));
        let result = report.note_failed_read(&Query::all(kind, namespace), error, &options);
        let outcome = match (result, report.unseen.len(), report.errors.len()) {
            (Ok(()), 1, 0) => "unseen",
            (Ok(()), 0, 1) => "error",
            (Err(_), 0, 0) => "abort",
            other => panic!("{other:?}"),
        };
        assert_eq!(
            outcome, expected,
            "{cause:?} for {kind} in {namespace:?}, auditing {audited:?}"
        );
    }
}

#[test]
fn pods_that_lack_a_pull_secret_give_one_finding_on_their_runtime_that_quotes_the_worst() {
    let owner = owned_by(Kind::StatefulSet, "imagenet-worker");
    let worker = |name, status| {
        object(
            Kind::Pod,
            name,
            &format!("metadata: {{labels: {{role: alluxio-worker}}, {owner}}}, {status}"),
        )
    };
    let cluster = TestCluster::of(&[
        object(
            Kind::AlluxioRuntime,
            "imagenet",
            "spec: {imagePullSecrets: [{name: login}]}",
        ),
        worker("worker-0", READY),
        worker("worker-1", FAILING_TO_PULL),
    ]);
    let checker = cluster.checker(STUCK_AFTER);
    let (mut report, mut missing) = (AuditReport::default(), MissingSecrets::default());
    for pod in &cluster.objects[1..] {
        let mut findings = checker.check(pod, Trigger::Stored).findings;
        missing.gather(pod, &mut findings, &checker);
        assert_eq!(findings, []);
    }
    missing.report(&checker, &mut report);
    assert_eq!(summarize(&report.findings), [("imagenet", Broken)]);
    let message = &report.findings[0].finding.problem.message;
    assert!(
        message.starts_with(
            "a pull secret is missing from 2 pods (worker-1, worker-0). Pod worker-1: "
        ),
        "{message}"
    );
}

/// The severity of the `not-ready` finding for a ten-minute-old object, whose trouble began at `since`.
fn not_ready_severity(
    kind: Kind,
    state: &str,
    since: Option<&str>,
    cause: Option<&Finding>,
) -> Option<Severity> {
    let cluster = TestCluster::of(&[object(kind, "a", "")]);
    let unhealthy = Unhealthy {
        metadata: cluster.objects[0].metadata(),
        state,
        since: since.map(|time| time.parse().unwrap()),
        cause,
        summary: String::new(),
    };
    let finding = unhealthy.finding(&cluster.checker(STUCK_AFTER));
    finding.map(|finding| finding.severity)
}

#[test]
fn recent_trouble_is_not_overdue_unless_the_object_has_never_been_ready() {
    let severity = |state, since| not_ready_severity(Kind::Dataset, state, Some(since), None);
    assert_eq!(severity("Bound", "2026-01-01T00:01:00Z"), Some(Broken));
    assert_eq!(severity("Bound", "2026-01-01T00:09:00Z"), None);
    assert_eq!(severity("NotBound", "2026-01-01T00:09:00Z"), Some(Broken));
}

#[test]
fn an_operation_that_has_failed_or_is_queued_is_only_a_warning() {
    let severity = |state, cause| not_ready_severity(Kind::DataLoad, state, None, cause);
    let queued = finding(&not_ready::RULE, Warn, Effect::Waits);
    let blocked = finding(&not_ready::RULE, Broken, Effect::Stuck);
    assert_eq!(severity("Failed", None), Some(Warn));
    assert_eq!(severity("Pending", Some(&queued)), Some(Warn));
    assert_eq!(severity("Pending", Some(&blocked)), Some(Broken));
    assert_eq!(
        not_ready_severity(Kind::Dataset, "Failed", None, None),
        Some(Broken)
    );
}

#[test]
fn accepting_a_cause_accepts_the_wait_unless_the_spec_can_never_work() {
    let severity = |effect| {
        let cause = finding(&pod_blocked::RULE, Accepted, effect);
        not_ready_severity(Kind::Dataset, "NotBound", None, Some(&cause))
    };
    assert_eq!(severity(Effect::Lacks), Some(Accepted));
    assert_eq!(severity(Effect::NeverWorks), Some(Broken));
}
