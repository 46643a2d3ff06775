//! One object's way through one rule: which checks run, and which of their problems count.

use std::{collections::HashMap, fmt::Write};

use super::{
    Checked, Context, Finding, Judge, Occasion, Open, Rule, Venue, Verdict,
    weigh::{Case, exists_now, may_deny, weigh},
};
use crate::fluid::{
    Effect, Problem,
    object::{Object, Resource},
    version::On,
};

/// The most findings of one severity that are kept from one check of one object.
const MAX_FINDINGS: usize = 50;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Judge,
    Repair,
    Explain,
}

pub struct Trial<'a> {
    pub(super) judge: &'a Judge<'a>,
    pub(super) object: &'a Object,
    pub(super) occasion: Occasion<&'a Object>,
    pub(super) purpose: Purpose,
    /// Whether it is an update that changes no setting, as Fluid's write-backs are.
    pub(super) is_unchanged: bool,
    pub(super) is_set_up: bool,
    pub(super) rule: &'static Rule,
    pub(super) on: On,
    pub(super) verdict: &'a mut Verdict,
}

impl<'a> Trial<'a> {
    pub(super) fn only(&mut self, on: On, checks: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.on, on);
        checks(self);
        self.on = outer;
    }

    pub(super) fn state<T: Resource>(
        &mut self,
        effect: Effect,
        check: impl Fn(&T, &mut Context<'_>) -> Checked,
    ) {
        // Nothing excuses a crash that is about to happen.
        let is_held = self.holds(effect);
        let Some((view, old)) = self
            .views::<T>()
            .filter(|_| self.is_judging() && (is_held || !self.is_exempt(effect)))
        else {
            return;
        };
        let (mut now, _) = self.attempt(effect, |cx| check(view, cx));
        if let Some(old) = old.filter(|_| !is_held && !now.problems.is_empty()) {
            let (before, true) = self.attempt(effect, |cx| check(old, cx)) else {
                return;
            };
            // Each old problem excuses one like it.
            let mut excuses = HashMap::<_, usize>::new();
            for problem in before.problems {
                *excuses.entry(problem.identity()).or_default() += 1;
            }
            now.problems
                .retain(|problem| match excuses.get_mut(&problem.identity()) {
                    Some(left @ 1..) => {
                        *left -= 1;
                        false
                    }
                    _ => true,
                });
        }
        self.conclude(now, false);
    }

    pub(super) fn change<T: Resource>(
        &mut self,
        effect: Effect,
        check: fn(&T, &T, &mut Context<'_>) -> Checked,
    ) {
        if let Some((new, Some(old))) = self
            .views()
            .filter(|_| self.is_judging() && !self.is_exempt(effect))
        {
            self.run(effect, false, |cx| check(old, new, cx));
        }
    }

    pub(super) fn write<T: Resource>(
        &mut self,
        effect: Effect,
        check: fn(&T, Occasion<&T>, &mut Context<'_>) -> Checked,
    ) {
        if let Some((view, old)) = self.views().filter(|_| self.is_judging()) {
            let occasion = match old {
                Some(old) => Occasion::Update(old),
                None if matches!(self.occasion, Occasion::Stored) => Occasion::Stored,
                None => Occasion::Create,
            };
            self.run(effect, false, |cx| check(view, occasion, cx));
        }
    }

    pub(super) fn deletion<T: Resource>(&mut self, check: fn(&T, &mut Context<'_>) -> Checked) {
        if let (Some((view, _)), Occasion::Delete, false) =
            (self.views(), self.occasion, self.is_exempt(Effect::MayFail))
        {
            self.run(Effect::MayFail, false, |cx| check(view, cx));
        }
    }

    pub(super) fn repair<T: Resource>(
        &mut self,
        check: fn(&T, Option<&T>, &mut Context<'_>) -> Checked,
    ) {
        if let (Some((view, old)), Purpose::Repair, false) =
            (self.views(), self.purpose, self.is_exempt(Effect::Works))
        {
            self.run(Effect::Works, false, |cx| check(view, old, cx));
        }
    }

    pub(super) fn diagnosis<T: Resource>(
        &mut self,
        effect: Effect,
        check: fn(&T, &mut Context<'_>) -> Checked,
    ) {
        if let (Some((view, _)), Venue::Cluster { .. }) = (self.views(), self.judge.venue) {
            self.run(effect, true, |cx| check(view, cx));
        }
    }

    pub(super) fn cause<T: Resource>(
        &mut self,
        effect: Effect,
        check: fn(&T, &mut Context<'_>) -> Checked,
    ) {
        if self.purpose == Purpose::Explain {
            self.diagnosis(effect, check);
        }
    }

    /// Fluid goes on reading an object that is being deleted, so an edit of it can still cause a crash.
    fn is_exempt(&self, effect: Effect) -> bool {
        let may_crash = effect == Effect::Crashes && matches!(self.occasion, Occasion::Update(_));
        self.is_unchanged || self.object.metadata().is_terminating() && !may_crash
    }

    fn holds(&self, effect: Effect) -> bool {
        self.is_set_up && effect == Effect::Crashes
    }

    fn is_judging(&self) -> bool {
        self.purpose != Purpose::Repair && !matches!(self.occasion, Occasion::Delete)
    }

    /// The object and, in an update, what it was.
    fn views<T: Resource>(&self) -> Option<(&'a T, Option<&'a T>)> {
        let old = match self.occasion {
            Occasion::Update(old) => T::of(old).map(AsRef::as_ref),
            _ => None,
        };
        Some((T::of(self.object)?, old))
    }

    fn run(
        &mut self,
        effect: Effect,
        is_diagnosis: bool,
        check: impl FnOnce(&mut Context<'_>) -> Checked,
    ) {
        let (found, _) = self.attempt(effect, check);
        self.conclude(found, is_diagnosis);
    }

    /// Returns what the check found, and whether it ran to its end.
    fn attempt(
        &mut self,
        effect: Effect,
        check: impl FnOnce(&mut Context<'_>) -> Checked,
    ) -> (Context<'a>, bool) {
        let mut context = Context {
            judge: self.judge,
            subject: self.object.metadata(),
            effect,
            on: self.on,
            may_deny: may_deny(self.rule, effect, self.judge.policy),
            is_set_up: self.holds(effect),
            actor: self.object.kind(),
            grounds: Vec::new(),
            partners: Vec::new(),
            problems: Vec::new(),
        };
        let Err(need) = check(&mut context) else {
            return (context, true);
        };
        self.verdict.open.push(Open {
            rule: self.rule.id,
            need,
            is_decisive: self.purpose == Purpose::Repair || context.may_deny,
        });
        (context, false)
    }

    fn conclude(&mut self, found: Context<'_>, is_diagnosis: bool) {
        if found.problems.is_empty() {
            return;
        }
        let (rule, policy) = (self.rule, self.judge.policy);
        let mut case = Case {
            is_diagnosis,
            is_update: matches!(self.occasion, Occasion::Update(_)),
            actor: found.actor,
            grounds: &found.grounds,
            ..Case::new(self.judge, rule, found.subject, &found.partners)
        };
        if found.may_deny && found.effect != Effect::Crashes && !is_diagnosis {
            match self.judge.observes(&found.subject.namespace) {
                Ok(is_observed) => case.is_observed = is_observed,
                // The denial stands if this can't be read.
                Err(need) => self.verdict.open.push(Open {
                    rule: rule.id,
                    need,
                    is_decisive: false,
                }),
            }
        }
        let mut problems = found.problems;
        keep_worst_version(&mut problems, |problem| {
            exists_now(problem, policy, case.actor)
        });
        let findings = problems
            .into_iter()
            .filter_map(|problem| weigh(rule, problem, policy, &case));
        self.verdict.findings.extend(capped(findings));
    }
}

/// A mistake that has a problem for each range of versions is reported once.
fn keep_worst_version(problems: &mut Vec<Problem>, exists: impl Fn(&Problem) -> bool) {
    let mut worst = HashMap::new();
    for problem in problems
        .iter()
        .filter(|problem| problem.on != On::ALL && exists(problem))
    {
        let effect = worst.entry(problem.identity()).or_insert(problem.effect);
        *effect = problem.effect.max(*effect);
    }
    problems.retain(|problem| {
        problem.on == On::ALL
            || worst
                .get(&problem.identity())
                .is_none_or(|worst| problem.effect >= *worst)
    });
}

/// Each severity has its own room, so that no denial is lost among warnings.
pub(super) fn capped(findings: impl Iterator<Item = Finding>) -> Vec<Finding> {
    let (mut kept, mut counts) = (Vec::new(), HashMap::<_, usize>::new());
    for finding in findings {
        let count = counts.entry(finding.severity).or_default();
        *count += 1;
        if *count <= MAX_FINDINGS {
            kept.push(finding);
        }
    }
    for last in kept.iter_mut().rev() {
        if let Some(count) = counts
            .remove(&last.severity)
            .filter(|count| *count > MAX_FINDINGS)
        {
            last.left_out = count - MAX_FINDINGS;
            write!(
                last.problem.message,
                ". {} more like this are left out",
                last.left_out
            )
            .ok();
        }
    }
    kept
}
