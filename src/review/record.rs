//! Records a finished review in the log, in the metrics and sometimes as Events.

use tracing::{debug, info, warn};

use super::{
    decision::{Decision, Outcome, rules_and_fields},
    events::{NewEvent, Recorder},
    request_info::RequestInfo,
};
use crate::{
    admission::response::Response,
    fluid::{
        GROUP, Key, Kind, Timing,
        object::Object,
        observed::{PROBE, SET_UP_HELD},
    },
    rules::{Severity, thinruntime_adoption},
    telemetry::metrics::Metrics,
    text::{cut, list},
};

const NAME_CHARS: usize = 253;
const LINES_PER_REVIEW: usize = 10;
const EVENTS_PER_REVIEW: usize = 5;

pub fn decided(
    info: &RequestInfo<'_>,
    decision: &Decision,
    response: &Response<'_>,
    metrics: &Metrics,
    recorder: Option<&Recorder>,
) {
    // Don't record a probe's dry run. An operator reads the would-be denials to tell when enforcing is safe.
    if info.name == PROBE && info.is_dry_run && !response.audit.would_deny.is_empty() {
        return;
    }
    log(info, decision, response);
    for finding in &decision.verdict.findings {
        // A dry run stores nothing, and GitOps tools make one before each write.
        let would_deny = finding.would_deny && !info.is_dry_run;
        metrics.finding(finding.rule, finding.severity.name(), would_deny);
    }
    if let (Some(patched), Outcome::Patched) = (&decision.patched, decision.outcome()) {
        for (field, _) in patched.plan.by_field() {
            metrics.patch(patched.role.name(), field.name());
        }
    }
    if let Some(recorder) = recorder
        && !info.is_dry_run
    {
        for event in events(info, decision).into_iter().take(EVENTS_PER_REVIEW) {
            recorder.send(event);
        }
    }
}

fn log(info: &RequestInfo<'_>, decision: &Decision, response: &Response<'_>) {
    let kind = info.kind.map_or("other", Kind::name);
    let object = object_name(info);
    let dry_run = info.is_dry_run;
    let user = &*info.user;
    let audit = &response.audit;
    if let (Some(patched), Outcome::Patched) = (&decision.patched, decision.outcome()) {
        let (runtime, role) = (&audit.runtime, patched.role.name());
        info!(
            kind,
            object,
            runtime,
            role,
            applied = audit.applied,
            dry_run,
            "patched"
        );
    }
    for reason in decision.skipped().iter().take(LINES_PER_REVIEW) {
        warn!(kind, object, reason, dry_run, "skipped");
    }
    if !decision.verdict.pending.is_empty() {
        let rules = list(decision.verdict.pending.iter().map(|pending| pending.rule));
        warn!(kind, object, rules, dry_run, "some checks were skipped");
    }
    if !audit.accepted.is_empty() {
        info!(
            kind,
            object,
            findings = audit.accepted,
            user,
            dry_run,
            "accepted"
        );
    }
    let findings = decision.verdict.findings.iter();
    let findings =
        rules_and_fields(findings.filter(|finding| finding.severity != Severity::Accepted));
    match decision.outcome() {
        Outcome::Denied => warn!(kind, object, findings, user, dry_run, "denied"),
        _ if !audit.would_deny.is_empty() => warn!(
            kind,
            object,
            findings = audit.would_deny,
            user,
            dry_run,
            "would be denied"
        ),
        _ if !findings.is_empty() => info!(
            kind,
            object, findings, user, dry_run, "admitted with warnings"
        ),
        Outcome::Allowed => debug!(kind, object, dry_run, "allowed"),
        Outcome::Patched | Outcome::Error => {}
    }
}

pub fn undecided(info: &RequestInfo<'_>, reason: &str) {
    warn!(
        kind = info.kind.map_or("other", Kind::name),
        object = object_name(info),
        reason,
        "could not decide"
    );
}

fn object_name(info: &RequestInfo<'_>) -> String {
    let name = cut(&info.name, NAME_CHARS);
    match &*info.namespace {
        "" => name,
        namespace => cut(namespace, NAME_CHARS) + "/" + &name,
    }
}

fn events(info: &RequestInfo<'_>, decision: &Decision) -> Vec<NewEvent> {
    let mut events = Vec::new();
    if let Some(patched) = &decision.patched
        && let Some(owner) = patched.owner.as_ref().map(Object::metadata)
    {
        let (reason, skipped) = match decision.outcome() {
            Outcome::Denied => ("LoaderRefused", &[][..]),
            _ => ("SettingSkipped", decision.skipped()),
        };
        let findings = decision.verdict.findings.iter().map(ToString::to_string);
        // The message leaves out the pod's name, so that a scale-out makes one Event rather than hundreds.
        events.extend(
            findings
                .chain(skipped.iter().cloned())
                .take(EVENTS_PER_REVIEW)
                .map(|message| NewEvent {
                    kind: owner.kind,
                    key: owner.key(),
                    uid: owner.uid.clone(),
                    reason,
                    message: format!("{}: {message}", patched.role.name()),
                }),
        );
    }
    if let Some(object) = &decision.event_target
        && let Some(kind) = Kind::of(GROUP, &object.kind)
    {
        events.extend(decision.verdict.denials().filter_map(|finding| {
            let reason = match finding.problem.timing {
                Timing::Held => SET_UP_HELD,
                _ if finding.rule == thinruntime_adoption::RULE.id => "AdoptionRefused",
                _ => return None,
            };
            Some(NewEvent {
                kind,
                key: Key::new(&info.namespace, &object.name),
                uid: object.uid.clone(),
                reason,
                message: finding.to_string(),
            })
        }));
    }
    events
}
