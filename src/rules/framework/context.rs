//! What a check is given: the place to report problems, and what it may know about the run.

use std::ops::Deref;

use k8s_openapi::jiff::Timestamp;

use super::{
    Checker, Environment, Finding, Freshness, Mode, ObjectStore, Policy, Query, Rule,
    classify::is_deniable,
};
use crate::{
    fluid::{
        Effect, Kind, Problem, Timing, keys::ACCEPT, meta::Metadata, object::Object,
        version::VersionRange,
    },
    k8s::path::Path,
};

/// `Err` isn't a failure. It names objects that must be fetched before the check is run again.
pub type CheckResult = Result<(), Query>;

/// What a problem would get in the way of.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// An object that has no earlier version to be compared with.
    New,
    Update,
    /// Fluid's own write, which is about to crash its controller. See `set_up.rs`.
    SetUp,
    /// A running cluster, where there is no write to deny.
    Running,
}

/// The state of one check on one object. It dereferences to the [`ObjectStore`], so `cx.get` and
/// `cx.list` read other objects. `lookups.rs` says which look-up to use.
pub struct Context<'a> {
    pub(super) checker: &'a Checker<'a>,
    pub(super) rule: &'a Rule,
    /// The object that is being checked.
    pub(super) subject: &'a Metadata,
    pub(super) stage: Stage,
    /// The worst effect that the check has declared.
    pub(super) effect: Effect,
    pub(super) versions: VersionRange,
    /// The kind whose controller would fail. Fluid's controllers may have different versions, and this
    /// picks one. In a check of two objects, it may be the other object's kind.
    pub(super) failing_kind: Kind,
    /// How up to date the objects that [`Self::get_evidence`] returns are.
    pub(super) evidence_freshness: Freshness,
    /// The stored objects that the check read with [`Self::get_evidence`].
    pub(super) evidence: Vec<Object>,
    /// The other objects of a pair, if they have an `accept` annotation.
    pub(super) partners: Vec<Metadata>,
    /// If the problem is only a symptom, the finding that explains it.
    pub(super) cause: Option<&'a Finding>,
    pub(super) problems: Vec<Problem>,
}

impl<'a> Context<'a> {
    pub(super) fn new(
        checker: &'a Checker<'a>,
        rule: &'a Rule,
        subject: &'a Metadata,
        stage: Stage,
        effect: Effect,
    ) -> Self {
        Self {
            checker,
            rule,
            subject,
            stage,
            effect,
            versions: VersionRange::ALL,
            failing_kind: subject.kind,
            evidence_freshness: Freshness::Live,
            evidence: Vec::new(),
            partners: Vec::new(),
            cause: None,
            problems: Vec::new(),
        }
    }

    /// Adds a problem. It is dropped if it is in another object that gets its own findings, or if it may
    /// come from a field that couldn't be read.
    pub fn report(&mut self, mut problem: Problem) {
        problem.object.take_if(|id| *id == self.subject.id());
        let is_dropped = match &problem.object {
            Some((kind, key)) => self.environment().also_checks(*kind, key),
            None => (self.subject.unreadable.iter())
                .any(|field| may_come_from(&problem.path, &field.path)),
        };
        if !is_dropped {
            self.report_even_if_unreadable(problem);
        }
    }

    pub fn report_all(&mut self, problems: impl IntoIterator<Item = Problem>) {
        for problem in problems {
            self.report(problem);
        }
    }

    /// As [`Self::report`], but the problem is never dropped.
    pub fn report_even_if_unreadable(&mut self, mut problem: Problem) {
        if self.is_set_up_write() && problem.timing == Timing::Now {
            problem.timing = Timing::Held;
        }
        self.problems.push(problem.only_on(self.versions));
    }

    pub fn policy(&self) -> &'a Policy {
        self.checker.policy
    }

    pub fn environment(&self) -> Environment<'a> {
        self.checker.environment
    }

    pub fn now(&self) -> Timestamp {
        self.checker.now
    }

    /// Whether something that began at `since` has lasted too long. Always false outside a cluster.
    pub fn is_overdue(&self, since: Timestamp) -> bool {
        self.checker.is_overdue(since)
    }

    /// Whether Fluid itself is writing the object, to begin setting it up. Only a check for harm to others
    /// is told so.
    pub fn is_set_up_write(&self) -> bool {
        self.stage == Stage::SetUp
    }

    /// Whether the rules also run on `other`, which then gets its own findings.
    pub fn is_checked_too(&self, other: &Metadata) -> bool {
        self.environment().also_checks(other.kind, &other.key())
    }

    /// Whether one of this check's problems could become a denial.
    pub(super) fn may_deny(&self) -> bool {
        self.policy().modes.of(self.rule) == Mode::Deny && is_deniable(self.rule, self.effect)
    }

    pub(super) fn effect_of(&self, problem: &Problem) -> Effect {
        problem
            .max_effect
            .map_or(self.effect, |max| max.min(self.effect))
    }

    /// Lets the other object of a pair accept the findings.
    pub(super) fn add_partner(&mut self, other: &Metadata) {
        if other.annotations.get(ACCEPT).is_some() {
            self.partners.push(other.clone());
        }
    }
}

impl<'a> Deref for Context<'a> {
    type Target = dyn ObjectStore + 'a;

    fn deref(&self) -> &Self::Target {
        self.checker.store
    }
}

/// A field that couldn't be read looks absent, which may mislead a check about the fields beside it. If
/// all of `spec` is unreadable, only a problem with the name can be trusted.
fn may_come_from(problem: &Path, unreadable: &Path) -> bool {
    match unreadable.segments() {
        [] | [_] => *problem != "metadata.name".into(),
        _ => problem.overlaps(&unreadable.parent()),
    }
}
