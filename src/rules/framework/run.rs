//! Runs one rule's checks on one object.

use super::{
    CheckResult, Checker, Context, Freshness, Pending, Rule, Trigger, Verdict,
    classify::{NamespaceMode, classify, has_deniable},
    context::Stage,
    retain_new,
};
use crate::fluid::{
    Effect, Kind, Problem,
    object::{Object, Resource},
    version::VersionRange,
};

/// Which of the [`Checker`]'s methods started the run.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Check,
    Repair,
    Explain,
}

#[derive(Clone, Copy)]
pub struct RuleRun<'a> {
    pub(super) checker: &'a Checker<'a>,
    pub(super) rule: &'static Rule,
    pub(super) object: &'a Object,
    pub(super) trigger: Trigger<&'a Object>,
    pub(super) purpose: Purpose,
    /// The versions of Fluid on which the check's problems exist.
    pub(super) versions: VersionRange,
    /// Whether this is an update that changes no setting, as when Fluid adds a finalizer.
    pub(super) is_unchanged: bool,
    /// Whether this is the write with which Fluid begins to set the object up. See `set_up.rs`.
    pub(super) is_set_up_write: bool,
    /// Whether the write may be admitted because it looks right against the cache.
    pub(super) trusts_cache: bool,
    /// For a Dataset, the kinds that have no runtime of its name. Dozens of checks would each ask about every kind.
    pub(super) absent_runtimes: &'a [Kind],
}

impl<'a> RuleRun<'a> {
    /// The object and the trigger, if the object is a `T`.
    pub(super) fn typed<T: Resource>(&self) -> Option<(&'a T, Trigger<&'a T>)> {
        let object = T::of(self.object)?;
        let trigger = match self.trigger {
            Trigger::Create => Trigger::Create,
            Trigger::Update(old) => Trigger::Update(&**T::of(old)?),
            Trigger::Delete => Trigger::Delete,
            Trigger::Stored => Trigger::Stored,
        };
        Some((object, trigger))
    }

    /// Whether the spec needs no checking, because no setting changes or the object is being deleted.
    /// Fluid still reads an object that is being deleted, so an edit of one is checked for harm to others.
    pub(super) fn skips_spec_checks(&self, effect: Effect) -> bool {
        let may_harm = effect.harms_others() && self.trigger.old().is_some();
        self.is_unchanged || (self.object.metadata().is_terminating() && !may_harm)
    }

    /// Runs a `Spec` check, if the object is a `T`.
    pub(super) fn check_spec<T: Resource>(
        &self,
        effect: Effect,
        verdict: &mut Verdict,
        check: impl Fn(&T, &mut Context<'_>) -> CheckResult,
    ) {
        let Some((object, trigger)) = self.typed::<T>() else {
            return;
        };
        let stage = self.stage(effect);
        if self.purpose == Purpose::Repair
            || matches!(trigger, Trigger::Delete)
            || (self.skips_spec_checks(effect) && stage != Stage::SetUp)
        {
            return;
        }
        let mut cx = self.run_check(stage, effect, verdict, |cx| check(object, cx));

        // At set-up, even an old problem is about to crash Fluid, so none is ignored there.
        if let (Stage::Update, Some(old), false) = (stage, trigger.old(), cx.problems.is_empty()) {
            let mut before = self.context(stage, effect);
            let result = check(old, &mut before);
            if result.is_err() {
                // Until the old problems are known, no problem is known to be new.
                return self.note_if_pending(result, &before, verdict);
            }
            retain_new(&mut cx.problems, &before.problems, Problem::identity);
        }
        self.add_findings(cx, verdict);
    }

    /// Runs an `Update` or `Request` check, or a repair.
    pub(super) fn check(
        &self,
        effect: Effect,
        verdict: &mut Verdict,
        check: impl Fn(&mut Context<'_>) -> CheckResult,
    ) {
        self.check_at(self.stage(effect), effect, verdict, check);
    }

    pub(super) fn check_status(
        &self,
        effect: Effect,
        verdict: &mut Verdict,
        check: impl Fn(&mut Context<'_>) -> CheckResult,
    ) {
        self.check_at(Stage::Running, effect, verdict, check);
    }

    fn check_at(
        &self,
        stage: Stage,
        effect: Effect,
        verdict: &mut Verdict,
        check: impl Fn(&mut Context<'_>) -> CheckResult,
    ) {
        let cx = self.run_check(stage, effect, verdict, check);
        self.add_findings(cx, verdict);
    }

    /// If the cache may be trusted, evidence is read live only once the cached copy has shown a problem.
    fn run_check(
        &self,
        stage: Stage,
        effect: Effect,
        verdict: &mut Verdict,
        check: impl Fn(&mut Context<'_>) -> CheckResult,
    ) -> Context<'a> {
        let mut cx = self.context(stage, effect);
        if self.trusts_cache {
            cx.evidence_freshness = Freshness::CacheThenLive;
        }
        let mut result = check(&mut cx);
        if self.trusts_cache && !cx.problems.is_empty() {
            cx = self.context(stage, effect);
            result = check(&mut cx);
        }
        self.note_if_pending(result, &cx, verdict);
        cx
    }

    /// Fluid's set-up is refused only to prevent harm to others. To any other check it is an ordinary write.
    fn stage(&self, effect: Effect) -> Stage {
        match self.trigger {
            _ if self.is_set_up_write && effect.harms_others() => Stage::SetUp,
            Trigger::Update(_) => Stage::Update,
            Trigger::Create | Trigger::Delete | Trigger::Stored => Stage::New,
        }
    }

    fn context(&self, stage: Stage, effect: Effect) -> Context<'a> {
        let subject = self.object.metadata();
        Context {
            versions: self.versions,
            ..Context::new(self.checker, self.rule, subject, stage, effect)
        }
    }

    /// If the check stopped for an object that hasn't been fetched, tells the caller to fetch it.
    fn note_if_pending(&self, result: CheckResult, cx: &Context<'_>, verdict: &mut Verdict) {
        verdict.pending.extend(result.err().map(|query| Pending {
            rule: self.rule.id,
            query,
            is_decisive: self.purpose == Purpose::Repair || cx.may_deny(),
        }));
    }

    fn add_findings(&self, cx: Context<'_>, verdict: &mut Verdict) {
        if cx.problems.is_empty() {
            return;
        }
        // Reading the namespace costs a request, so do it only if its mode could lift a denial.
        let mut mode = NamespaceMode::Enforce;
        if cx.may_deny()
            && !cx.effect.harms_others()
            && cx.stage != Stage::Running
            && has_deniable(&cx)
        {
            match self.checker.namespace_mode(&cx.subject.namespace) {
                Ok(labelled) => mode = labelled,
                // If the namespace can't be read, the denial stands.
                Err(query) => verdict.pending.push(Pending {
                    rule: self.rule.id,
                    query,
                    is_decisive: false,
                }),
            }
        }
        verdict.findings.extend(classify(cx, mode));
    }
}
