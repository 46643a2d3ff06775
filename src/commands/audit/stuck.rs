//! Reports the objects that `explain` would call unhealthy. Objects that are stuck for the same reason
//! share one finding.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use futures_util::{StreamExt, stream};

use super::{Audit, AuditReport, CONCURRENT_OBJECTS};
use crate::{
    commands::{
        explain::{Depth, Explainer, Explanation},
        report::ObjectRef,
    },
    fluid::{
        Effect, Key, Kind, Problem,
        meta::Metadata,
        object::Object,
        observed::{Controller, Pod, Progress, StartupStep},
    },
    review::fetch::FetchOutcome,
    rules::{
        Checker, Finding, Mode, Severity, controller_down,
        not_ready::{RULE, Unhealthy},
        pod_blocked,
    },
    text::list,
};

/// Identifies a cause. Findings that have the same key are reported as one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct FindingKey {
    rule: &'static str,
    object_ref: (Kind, Key),
    problem: u64,
}

impl FindingKey {
    pub fn new(object: &Object, rule: &'static str, problem: &Problem) -> Self {
        let metadata = object.metadata();
        let object_ref = match object {
            Object::Workload(_) if rule == controller_down::RULE.id => {
                (Kind::Deployment, Key::cluster_scoped(&metadata.name))
            }
            _ if rule == controller_down::RULE.id => (
                Kind::Deployment,
                Key::cluster_scoped(&Controller::name_for(metadata.kind)),
            ),
            // A problem with a node is one cause, whichever Datasets its pods mount.
            Object::Pod(pod) if problem.path == pod_blocked::NODE_FIELD.into() => {
                return Self {
                    rule,
                    object_ref: (Kind::Node, Key::cluster_scoped(&pod.node)),
                    problem: 0,
                };
            }
            // The pods of one workload usually fail for the same reason.
            Object::Pod(pod) => (metadata.kind, pod.owner().unwrap_or_else(|| metadata.key())),
            _ => metadata.id(),
        };
        Self {
            rule,
            object_ref,
            problem: problem.identity(),
        }
    }

    /// The key of the cause of `subject`'s trouble. If no cause was found, the deepest unhealthy object
    /// stands for it.
    pub fn of(subject: &Object, explanation: &Explanation) -> Self {
        match explanation.diagnosis() {
            Some((object, finding)) => Self::new(object, finding.rule, &finding.problem),
            None => Self::new(
                explanation.deepest().unwrap_or(subject),
                RULE.id,
                &Problem::new("", ""),
            ),
        }
    }
}

impl Audit {
    /// Call this after the rules' findings are in the report, since one of them may be the cause.
    pub(super) async fn report_stuck(
        &self,
        objects: &[Object],
        report: &mut AuditReport,
    ) -> anyhow::Result<()> {
        if self.options.policy.modes.of(&RULE) == Mode::Off {
            return Ok(());
        }
        let subjects = candidates(objects, &self.checker(&self.cluster));
        let explainer = Explainer::new(&self.cluster, &self.options.policy, Depth::IfUnhealthy);
        let mut explanations = stream::iter(&subjects)
            .map(|object| explainer.explain(object))
            .buffered(CONCURRENT_OBJECTS)
            .zip(stream::iter(&subjects));
        let mut merger = Merger::default();
        while let Some((FetchOutcome { result, causes }, object)) = explanations.next().await {
            for (query, error) in result.pending_queries().zip(causes) {
                report.note_failed_read(query, error, &self.options)?;
            }
            if let Some(finding) = stuck_finding(object, &result, &self.checker(&self.cluster)) {
                if object.kind() == Kind::Dataset && finding.severity != Severity::Accepted {
                    let namespace = object.metadata().namespace.clone();
                    *report.stuck_datasets.entry(namespace).or_default() += 1;
                }
                merger.add(
                    object.metadata(),
                    FindingKey::of(object, &result),
                    finding,
                    report,
                );
            }
        }
        merger.finish(report);
        Ok(())
    }
}

/// Gives each cause one row of the report, and lists there the other objects that the cause affects.
#[derive(Default)]
pub(super) struct Merger<'a> {
    /// For each row of the report, the other objects that it affects. `None` is for fixed causes.
    affected: BTreeMap<Option<usize>, Vec<&'a Metadata>>,
    /// As `AuditReport::cause_rows`, for the causes that have given only a warning.
    warning_rows: HashMap<FindingKey, Option<usize>>,
}

impl<'a> Merger<'a> {
    /// Reports that `object` is stuck, unless its cause already has a row.
    pub fn add(
        &mut self,
        object: &'a Metadata,
        cause: FindingKey,
        finding: Finding,
        report: &mut AuditReport,
    ) {
        // A finding that fails the audit mustn't be merged into a warning, which would hide the failure.
        let is_warning = finding.severity == Severity::Warn;
        let existing_row = match report.cause_rows.get(&cause) {
            None if is_warning => self.warning_rows.get(&cause),
            row => row,
        };
        match existing_row {
            _ if finding.severity == Severity::Accepted => report.push(object, finding),
            Some(row) => self.affected.entry(*row).or_default().push(object),
            None => {
                let rows = if is_warning {
                    &mut self.warning_rows
                } else {
                    &mut report.cause_rows
                };
                rows.insert(cause, Some(report.findings.len()));
                report.push(object, finding);
            }
        }
    }

    /// Adds the affected objects to the message of each cause.
    pub fn finish(self, report: &mut AuditReport) {
        for (row, mut others) in self.affected {
            if let Some(row) = row.and_then(|row| report.findings.get_mut(row)) {
                others.retain(|other| ObjectRef::of(other) != row.object_ref);
                if !others.is_empty() {
                    let others = others
                        .iter()
                        .map(|other| format!("{} {}", other.kind, other.key()));
                    row.finding.problem.message += &[". It also affects ", &list(others)].concat();
                }
            }
        }
    }
}

/// The objects that may be stuck, in the order in which to explain them.
pub(super) fn candidates<'a>(objects: &'a [Object], checker: &Checker<'_>) -> Vec<&'a Object> {
    let mut candidates: Vec<_> = objects
        .iter()
        .filter(|object| may_be_stuck(object, checker))
        .collect();
    // The first object that a cause affects gets the finding. So Datasets come before the references and
    // operations that depend on them, and pods come last.
    candidates.sort_by_key(|object| (object.kind() == Kind::Pod, object.link().is_some()));
    candidates
}

/// Runtimes are left out, because each is explained with its Dataset. So are objects that are being
/// deleted, because another rule reports a stuck deletion.
fn may_be_stuck(object: &Object, checker: &Checker<'_>) -> bool {
    let is_subject = match object {
        Object::Dataset(_) => true,
        Object::DataOperation(operation) => {
            operation.needs_controller() || !operation.is_ready_or_complete()
        }
        Object::Pod(pod) => pod.is_active() && awaits_mount(pod),
        Object::Workload(workload) => checker.policy.fluid.kind_controlled_by(workload).is_some(),
        _ => false,
    };
    let metadata = object.metadata();
    is_subject
        && !metadata.is_terminating()
        && metadata
            .created_at()
            .is_some_and(|time| checker.is_overdue(time))
}

/// The `not-ready` finding, if the object has been unhealthy for too long.
pub(super) fn stuck_finding(
    object: &Object,
    explanation: &Explanation,
    checker: &Checker<'_>,
) -> Option<Finding> {
    let state = match object {
        _ if explanation.healthy => return None,
        Object::Dataset(dataset) => dataset.state(),
        Object::DataOperation(operation) => operation.state(),
        Object::Pod(pod) if is_blocked_by_dataset(pod, explanation) => pod.state(),
        // A crashing controller has a finding of its own. This adds it to that of the object that crashes it.
        Object::Workload(_) if explanation.cause.as_ref()?.finding.effect == Effect::Crashes => {
            "crashing"
        }
        _ => return None,
    };
    let unhealthy = Unhealthy {
        metadata: object.metadata(),
        state,
        since: explanation.since(),
        cause: explanation.cause.as_ref().map(|row| &row.finding),
        summary: summary(object.metadata(), explanation),
    };
    unhealthy.finding(checker)
}

/// Whether the pod may be waiting for a Dataset's volume. A pod that is pulling or starting its own
/// containers already has its volumes.
fn awaits_mount(pod: &Pod) -> bool {
    pod.failure.as_ref().is_some_and(|failure| {
        failure.is_in_sidecar()
            || pod.may_use_dataset()
                && matches!(
                    failure.step,
                    StartupStep::Scheduling | StartupStep::Creating
                )
    })
}

/// Whether a Dataset is the reason why the pod is stuck. `audit` ignores a pod that waits for a free
/// node, or for another driver's volume.
fn is_blocked_by_dataset(pod: &Arc<Pod>, explanation: &Explanation) -> bool {
    match explanation.diagnosis() {
        Some((Object::Pod(culprit), finding)) if Arc::ptr_eq(culprit, pod) => {
            !finding.problem.about.is_empty()
        }
        Some(_) => true,
        None => explanation.has_dataset(),
    }
}

/// A sentence that quotes the cause, or says where to look for one.
fn summary(object: &Metadata, explanation: &Explanation) -> String {
    if let Some(row) = &explanation.cause {
        if row.object_ref == ObjectRef::of(object) {
            return format!("Cause: {}", row.finding);
        }
        let key = Key::new(&row.object_ref.namespace, &row.object_ref.name);
        return format!("Cause: {} {key} {}", row.object_ref.kind, row.finding);
    }
    let event = explanation.events.first();
    let event =
        event.map(|event| format!(" (the latest Event is {}: {})", event.reason, event.message));
    format!(
        "No cause was found{}; see: fluid-admission explain -n {} {}/{}",
        event.unwrap_or_default(),
        object.namespace,
        object.kind.name().to_lowercase(),
        object.name
    )
}
