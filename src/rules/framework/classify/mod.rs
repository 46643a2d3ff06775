//! Turns a check's problems into findings. A check only says what a problem's effect is. No other code
//! gives it a severity.
//!
//! For each problem, [`Classifier::finding`] asks in turn:
//!
//! 1. Does it exist on this version of Fluid? If not, there is no finding.
//! 2. Is it serious, so that the object can't work? If not, it is a warning.
//! 3. Has the user accepted it, or is the rule or the namespace in warn mode?

mod acceptance;
mod batch;
mod limit;
mod versions;
mod wording;

pub use self::acceptance::Acceptance;
use self::{acceptance::AcceptedFields, versions::Applicability};
use super::{Context, Finding, Mode, Rule, Severity, context::Stage};
use crate::fluid::{Effect, Problem, Timing};

/// From a namespace's label `admission.fluid.io/mode`.
#[derive(Clone, Copy, PartialEq)]
pub enum NamespaceMode {
    Enforce,
    /// Only what harms other tenants is denied.
    Warn,
}

pub fn classify(mut cx: Context<'_>, namespace: NamespaceMode) -> Vec<Finding> {
    let mut problems = std::mem::take(&mut cx.problems);
    versions::keep_worst(&mut problems, &cx);
    let classifier = Classifier {
        cx: &cx,
        namespace,
        accepted: AcceptedFields::of(&cx),
    };
    let problems = problems.into_iter();
    limit::apply(problems.filter_map(|problem| classifier.finding(problem)))
}

/// Only what can't work is denied. The exception is a rule that only warns by default: an administrator
/// who sets it to `deny` wants its lost settings and missing objects denied too.
pub fn is_deniable(rule: &Rule, effect: Effect) -> bool {
    match effect {
        Effect::Works | Effect::MayFail | Effect::Waits => false,
        Effect::LosesSetting | Effect::Lacks => rule.default == Mode::Warn,
        Effect::Stuck | Effect::NeverWorks | Effect::Intrudes | Effect::Crashes => true,
    }
}

/// Whether any of the check's problems exists on this Fluid, and is of a sort that may be denied.
pub fn has_deniable(cx: &Context<'_>) -> bool {
    cx.problems.iter().any(|problem| {
        is_deniable(cx.rule, cx.effect_of(problem)) && Applicability::of(problem, cx).is_some()
    })
}

struct Classifier<'a> {
    cx: &'a Context<'a>,
    namespace: NamespaceMode,
    accepted: AcceptedFields<'a>,
}

impl Classifier<'_> {
    fn finding(&self, mut problem: Problem) -> Option<Finding> {
        let (cx, rule) = (self.cx, self.cx.rule);
        let mode = Some(cx.policy().modes.of(rule)).filter(|mode| *mode != Mode::Off)?;
        let applicability = Applicability::of(&problem, cx)?;
        let harms_others = cx.effect_of(&problem).harms_others();
        let (effect, is_serious) = self.assess(&mut problem, applicability);

        let is_annotated = self.accepted.covers(&problem);
        let is_acceptable = !harms_others && cx.policy().modes.chosen(rule) != Some(Mode::Deny);
        let is_accepted = is_acceptable && (is_annotated || self.is_cause_accepted());
        let is_enforced =
            mode == Mode::Deny && (harms_others || self.namespace == NamespaceMode::Enforce);
        let severity = match cx.stage {
            _ if is_accepted => Severity::Accepted,
            _ if !is_serious || !is_enforced => Severity::Warn,
            Stage::Running => Severity::Broken,
            Stage::New | Stage::Update | Stage::SetUp => Severity::Deny,
        };
        let would_deny = severity == Severity::Warn
            && is_serious
            && cx.stage != Stage::Running
            && [mode, rule.default].contains(&Mode::Deny);

        if would_deny {
            wording::prefix(&mut problem, "this would be denied: ");
        }
        if severity == Severity::Deny {
            wording::add_next_step(&mut problem, cx);
        }
        if is_annotated && !is_accepted {
            wording::add_why_not_accepted(&mut problem, harms_others);
        } else if severity == Severity::Deny && !harms_others {
            wording::add_how_to_accept(&mut problem, cx);
        }
        Some(Finding {
            rule: rule.id,
            severity,
            effect,
            problem,
            would_deny,
            is_acceptable,
            left_out: 0,
        })
    }

    /// Returns the problem's effect, and whether it is serious enough to deny. Where a circumstance
    /// makes it milder, the message is changed to say which.
    fn assess(&self, problem: &mut Problem, applicability: Applicability) -> (Effect, bool) {
        let cx = self.cx;
        let (effect, is_running) = (cx.effect_of(problem), cx.stage == Stage::Running);
        let mut is_serious = is_deniable(cx.rule, effect)
            || is_running && matches!(effect, Effect::LosesSetting | Effect::Lacks);

        match applicability {
            Applicability::Certain => {}
            Applicability::Untested => is_serious = false,
            Applicability::OnlyOn(release) => {
                wording::prefix(problem, &format!("on Fluid {release}, "));
                is_serious &= effect == Effect::Crashes || is_running;
            }
        }
        match problem.timing {
            Timing::IfRecreated if effect >= Effect::NeverWorks => {
                wording::prefix(problem, "if the runtime is recreated: ");
                return (Effect::MayFail, false);
            }
            Timing::UntilCreated(kind)
                if cx.environment().is_admission() && batch::may_apply_later(kind, cx) =>
            {
                is_serious = false;
            }
            // Fluid is about to act, so there is no time for anything to correct it.
            Timing::Held => {}
            // A batch is the objects that Helm, Flux or Argo CD applies together.
            _ if is_serious && let Some(batch) = batch::that_may_correct(effect, cx) => {
                let noun = batch.noun();
                wording::prefix(
                    problem,
                    &format!("unless the rest of this {noun} corrects it: "),
                );
                is_serious = false;
            }
            _ => {}
        }
        (effect, is_serious)
    }

    /// A user who accepts that something is missing also accepts the wait for it. A user who accepts a
    /// spec that can't work believes that it works, and wants to hear that it doesn't.
    fn is_cause_accepted(&self) -> bool {
        self.cx.cause.is_some_and(|cause| {
            cause.severity == Severity::Accepted && cause.effect < Effect::NeverWorks
        })
    }
}
