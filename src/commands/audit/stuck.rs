//! Datasets and operations that have been stuck for too long, each with the cause that `explain` gives.

use k8s_openapi::jiff::Timestamp;

use super::{Audit, Judged};
use crate::{
    commands::{
        explain::{Explanation, explain},
        report::Place,
    },
    fluid::{Effect, Key, Problem, live::Progress, meta::Metadata, object::Object},
    review::fetch::Settled,
    rules::{Mode, Severity, not_ready::RULE},
};

impl Audit {
    pub(super) async fn explain_if_stuck(&self, object: &Object, judged: &mut Judged) {
        let subject: &(dyn Progress + Sync) = match object {
            Object::Dataset(dataset) => &**dataset,
            Object::DataOperation(operation) => &**operation,
            _ => return,
        };
        let (own, mode) = (subject.metadata(), self.options.policy.modes.of(&RULE));
        let is_overdue = |since| {
            Timestamp::now().duration_since(since).unsigned_abs() >= self.options.stuck_after
        };
        if mode == Mode::Off
            || subject.has_arrived()
            || own.is_terminating()
            || !own.created_at().is_some_and(is_overdue)
        {
            return;
        }
        let Settled { result, causes } = explain(&self.cluster, object, &self.options.policy).await;
        judged.unread.extend(result.needs().cloned().zip(causes));
        let cause = result.cause.as_ref();
        let own_cause = cause
            .filter(|row| row.place == Place::of(own))
            .map(|row| &row.finding);
        let is_reported = own_cause.is_some_and(|cause| {
            cause.severity != Severity::Warn && judged.findings.contains(cause)
        });
        // These may have been well for a long time, with a pod that has only just been created.
        let is_starting = matches!(subject.stage(), "Executing" | "Failed")
            && !result.latest_attempt().is_none_or(is_overdue);
        if result.healthy || is_reported || is_starting {
            return;
        }
        // Neither an operation that is over nor one that waits its turn should fail every later audit.
        let is_over = !subject.needs_controller() && matches!(object, Object::DataOperation(_));
        let is_queued = cause.is_some_and(|row| {
            row.finding.rule == RULE.id && row.finding.severity == Severity::Warn
        });
        let effect = if is_over || is_queued {
            Effect::Waits
        } else {
            Effect::Stuck
        };
        let message = format!("it is {}. {}", subject.state(), summary(own, &result));
        let problem = Problem::new("status.phase", message).at_most(effect);
        judged
            .findings
            .extend(self.judge_with(&self.cluster).weigh(&RULE, own, problem));
    }
}

fn summary(object: &Metadata, explanation: &Explanation) -> String {
    if let Some(row) = &explanation.cause {
        if row.place == Place::of(object) {
            return format!("Cause: {}", row.finding);
        }
        let key = Key::new(&row.place.namespace, &row.place.name);
        return format!("Cause: {} {key} {}", row.place.kind, row.finding);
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
