//! The verdict on one problem. No other code decides between a denial and a warning.

use crate::k8s::path::Path;
use std::fmt::Write;

use super::{Acceptance, Finding, Judge, Mode, Policy, Rule, Severity, Venue};
use crate::fluid::{
    Effect, Kind, Problem, Timing,
    meta::{ACCEPT, Batch, Metadata, SKIP},
    object::Object,
    version::{Release, Version},
};

/// The circumstances in which a problem was found.
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Case<'a> {
    pub subject: &'a Metadata,
    /// The kind whose controller would fail.
    pub actor: Kind,
    pub is_admission: bool,
    pub is_update: bool,
    /// Whether it is about the state of a live cluster, where there is no write to deny.
    pub is_diagnosis: bool,
    /// The stored objects that the problem rests on.
    pub grounds: &'a [Object],
    /// Whether the namespace is in warn mode.
    pub is_observed: bool,
    /// The fields under which an object accepts the rule's findings.
    pub accepted: Vec<(&'a Metadata, Vec<Path>)>,
}

impl<'a> Case<'a> {
    pub fn new(
        judge: &Judge<'_>,
        rule: &Rule,
        subject: &'a Metadata,
        partners: &'a [Metadata],
    ) -> Self {
        let objects = [subject].into_iter().chain(partners);
        Self {
            is_observed: false,
            accepted: objects
                .map(|object| (object, Acceptance::fields(object, rule.id)))
                .collect(),
            subject,
            actor: subject.kind,
            is_admission: matches!(judge.venue, Venue::Admission),
            is_update: false,
            is_diagnosis: false,
            grounds: &[],
        }
    }

    /// Whether the batch that is being applied may yet create an object of this kind.
    fn may_come_later(&self, kind: Kind) -> bool {
        match self.subject.batch() {
            // It applies the kinds that it doesn't know in alphabetical order.
            Some(Batch::Helm(..)) => kind.name() >= self.subject.kind.name(),
            // They try each object against the stored ones before they apply any.
            Some(Batch::Flux(..) | Batch::Argo(_)) => self.is_admission,
            None => false,
        }
    }

    /// A Dataset and its runtime speak for each other. Any other object speaks only for its own fields.
    fn accepts(&self, problem: &Problem) -> bool {
        self.accepted.iter().any(|(object, fields)| {
            fields.iter().any(|field| problem.path.is_within(field))
                && (object.key() == self.subject.key() || problem.object == Some(object.id()))
        })
    }

    /// The batch that may yet correct the object that a problem rests on.
    fn correcting_batch(&self, effect: Effect) -> Option<Batch<'a>> {
        let batch = self.subject.batch()?;
        let is_helm = matches!(batch, Batch::Helm(..));
        // A crash can be left to the hold on the set-up of a runtime that is yet to be created.
        if effect == Effect::Crashes
            && (is_helm || self.is_update || !self.subject.kind.is_runtime())
        {
            return None;
        }
        let mut grounds = self.grounds.iter().map(Object::metadata);
        grounds
            .any(|other| {
                other.batch() == Some(batch)
                    && !other.is_terminating()
                    && (is_helm && self.is_update || self.may_come_later(other.kind))
            })
            .then_some(batch)
    }
}

/// How surely a problem exists on the Fluid in question.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Certain,
    /// The version isn't known, and it exists on this one only.
    OnlyOn(Release),
}

/// Whether a problem with this effect can be a denial.
pub fn may_deny(rule: &Rule, effect: Effect, policy: &Policy) -> bool {
    policy.modes.of(rule) == Mode::Deny && is_deniable(rule, effect)
}

/// Only what can't work is denied, unless the operator asks for that with a rule that finds less.
fn is_deniable(rule: &Rule, effect: Effect) -> bool {
    match effect {
        Effect::Works | Effect::MayFail | Effect::Waits => false,
        Effect::LosesSetting | Effect::Lacks => rule.default == Mode::Warn,
        Effect::Stuck | Effect::NeverWorks | Effect::Crashes => true,
    }
}

pub fn weigh(
    rule: &Rule,
    mut problem: Problem,
    policy: &Policy,
    case: &Case<'_>,
) -> Option<Finding> {
    let mode = Some(policy.modes.of(rule)).filter(|mode| *mode != Mode::Off)?;
    let (version, reach) = reach(&problem, policy, case.actor)?;
    let stops_all = problem.effect == Effect::Crashes;
    let mut is_grave = is_deniable(rule, problem.effect)
        || case.is_diagnosis && matches!(problem.effect, Effect::LosesSetting | Effect::Lacks);
    is_grave &= version != Version::Older;

    if let Reach::OnlyOn(release) = reach {
        problem
            .message
            .insert_str(0, &format!("on Fluid {release}, "));
        is_grave &= stops_all || case.is_diagnosis;
    }
    match problem.timing {
        Timing::IfRecreated if problem.effect >= Effect::NeverWorks => {
            problem
                .message
                .insert_str(0, "if the runtime is recreated: ");
            (problem.effect, is_grave) = (Effect::MayFail, false);
        }
        Timing::UntilCreated(kind) if case.is_admission && case.may_come_later(kind) => {
            is_grave = false;
        }
        Timing::Held => {}
        _ if is_grave && let Some(batch) = case.correcting_batch(problem.effect) => {
            problem.message.insert_str(
                0,
                &format!("unless the rest of this {} corrects it: ", batch.noun()),
            );
            is_grave = false;
        }
        _ => {}
    }

    let (chosen, is_asked_to_accept) = (policy.modes.chosen(rule), case.accepts(&problem));
    let is_enforced = mode == Mode::Deny && (stops_all || !case.is_observed);
    let severity = if is_asked_to_accept && !stops_all && chosen != Some(Mode::Deny) {
        Severity::Accepted
    } else if !is_grave || !is_enforced {
        Severity::Warn
    } else if case.is_diagnosis {
        Severity::Mend
    } else {
        Severity::Deny
    };

    let would_deny = severity == Severity::Warn
        && is_grave
        && !case.is_diagnosis
        && [mode, rule.default].contains(&Mode::Deny);
    if would_deny {
        problem.message.insert_str(0, "this would be denied: ");
    }
    if severity == Severity::Deny && problem.timing == Timing::Held {
        problem.message += ". Fluid is held back until then";
    } else if severity == Severity::Deny {
        name_grounds(&mut problem, case);
    }
    if is_asked_to_accept && severity != Severity::Accepted {
        problem.message += if stops_all {
            ". What may stop other tenants can't be accepted"
        } else {
            ". An administrator has set this rule to deny, so it can't be accepted"
        };
    } else if severity == Severity::Deny
        && !stops_all
        && case.subject.annotations.get(SKIP).is_some()
    {
        write!(
            problem.message,
            ". {SKIP} turns off no rule; to accept this, annotate {ACCEPT}: {}",
            rule.id
        )
        .ok();
    }
    Some(Finding {
        rule: rule.id,
        severity,
        problem,
        would_deny,
        left_out: 0,
    })
}

/// Whether the problem may exist on the Fluid that is installed.
pub fn exists_now(problem: &Problem, policy: &Policy, actor: Kind) -> bool {
    let mut releases = releases(policy.fluid.version(actor), actor);
    // Whoever upgrades from an unknown version has the older one.
    if policy.upgrade_to.is_some() {
        releases.truncate(1);
    }
    releases.iter().any(|release| problem.on.has(*release))
}

/// The version that the verdict is for. `None` if the problem doesn't exist there.
fn reach(problem: &Problem, policy: &Policy, actor: Kind) -> Option<(Version, Reach)> {
    let on = problem.on;
    if on
        .setting
        .is_some_and(|setting| !policy.fluid.has(actor, setting))
        || policy.upgrade_to.is_some() && exists_now(problem, policy, actor)
    {
        return None;
    }
    let version = policy
        .upgrade_to
        .unwrap_or_else(|| policy.fluid.version(actor));
    let releases = releases(version, actor);
    let affected = *releases.iter().find(|release| on.has(**release))?;
    let is_certain = releases.iter().all(|release| on.has(*release));
    Some((
        version,
        if is_certain {
            Reach::Certain
        } else {
            Reach::OnlyOn(affected)
        },
    ))
}

/// An object of a kind that only one of `any`'s releases has can only be meant for that one.
fn releases(version: Version, actor: Kind) -> Vec<Release> {
    let mut releases = version.releases().to_vec();
    releases.retain(|release| version != Version::Any || actor.versions().has(*release));
    releases
}

/// Tells the user of a denial which stored object may be the one to change.
fn name_grounds(problem: &mut Problem, case: &Case<'_>) {
    let stored = case.grounds.iter().map(Object::metadata);
    for (kind, key) in stored
        .filter(|other| !other.is_terminating())
        .map(Metadata::id)
    {
        match &problem.object {
            None => write!(
                problem.message,
                ". If the fix belongs in {kind} {key}, apply that first"
            ),
            Some(own) if *own == (kind, key) => write!(
                problem.message,
                ". Fix that {kind} first, then apply this again"
            ),
            Some(_) => Ok(()),
        }
        .ok();
    }
}
