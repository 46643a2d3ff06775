//! Runs the registry on one object.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{
    Facts, Finding, Mode, Need, Policy, Rule, Verdict,
    trial::{Purpose, Trial, capped},
    weigh::{Case, weigh},
};
use crate::{
    fluid::{
        Key, Kind, Problem,
        live::Bare,
        meta::{MODE, Metadata},
        object::Object,
        version::On,
    },
    rules::RULES,
};

pub struct Judge<'a> {
    pub facts: &'a dyn Facts,
    pub policy: &'a Policy,
    pub venue: Venue<'a>,
    pub now: Timestamp,
}

#[derive(Clone, Copy)]
pub enum Venue<'a> {
    /// One object is being written, and the others are stored.
    Admission,
    /// A set of manifests. The function says whether an object is one of those being judged.
    Files(&'a (dyn Fn(Kind, &Key) -> bool + Sync)),
    /// A live cluster, where every object is judged and the diagnoses run too.
    Cluster { stuck_after: Duration },
}

/// Why an object is being judged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Occasion<T> {
    Create,
    /// Holds the old object.
    Update(T),
    Delete,
    /// It is in a file or a cluster, and may or may not have been applied.
    Stored,
}

impl Venue<'_> {
    pub(super) fn judges(self, kind: Kind, key: &Key) -> bool {
        match self {
            Self::Admission => false,
            Self::Files(judges) => judges(kind, key),
            Self::Cluster { .. } => true,
        }
    }
}

impl Judge<'_> {
    pub fn judge(&self, object: &Object, occasion: Occasion<&Object>) -> Verdict {
        self.run(object, occasion, Purpose::Judge)
    }

    /// Also looks for the reasons why the object, or one that depends on it, is stuck.
    pub fn explain(&self, object: &Object) -> Verdict {
        self.run(object, Occasion::Stored, Purpose::Explain)
    }

    /// Every finding of this verdict has a fix, which the webhook makes.
    pub fn repair(&self, object: &Object, old: Option<&Object>) -> Verdict {
        let occasion = old.map_or(Occasion::Create, Occasion::Update);
        self.run(object, occasion, Purpose::Repair)
    }

    /// The verdict on a problem that was found outside the registry's checks, as one in a file's
    /// text is. The problem must say its effect.
    pub fn weigh(&self, rule: &Rule, subject: &Metadata, problem: Problem) -> Option<Finding> {
        self.weigh_all(rule, subject, [problem]).pop()
    }

    /// As [`Self::weigh`], and keeps only as many findings as one check may have.
    pub fn weigh_all(
        &self,
        rule: &Rule,
        subject: &Metadata,
        problems: impl IntoIterator<Item = Problem>,
    ) -> Vec<Finding> {
        let case = Case {
            is_diagnosis: matches!(self.venue, Venue::Cluster { .. }),
            is_observed: self.observes(&subject.namespace) == Ok(true),
            ..Case::new(self, rule, subject, &[])
        };
        let problems = problems.into_iter();
        capped(problems.filter_map(|problem| weigh(rule, problem, self.policy, &case)))
    }

    /// Whether the namespace is labelled so that only a crash is denied there.
    pub fn observes(&self, namespace: &str) -> Result<bool, Need> {
        if namespace.is_empty() {
            return Ok(false);
        }
        let namespace = self
            .facts
            .one::<Bare>(Kind::Namespace, &Key::cluster_scoped(namespace))?;
        Ok(namespace.is_some_and(|own| own.labels.get(MODE).is_some_and(|mode| mode == "warn")))
    }

    /// Whether `since` was longer ago than a live cluster's patience.
    pub fn is_overdue(&self, since: Timestamp) -> bool {
        matches!(self.venue, Venue::Cluster { stuck_after } if self.now.duration_since(since).unsigned_abs() >= stuck_after)
    }

    fn run(&self, object: &Object, occasion: Occasion<&Object>, purpose: Purpose) -> Verdict {
        // The views of two objects may be equal only because the edit is in a part that wasn't read.
        let new = object.metadata();
        let is_unchanged = matches!(occasion, Occasion::Update(old) if old == object
            && (new.unreadable.is_empty() || *old.metadata().generation == *new.generation));
        let (mut verdict, is_set_up) = (
            Verdict::default(),
            matches!(self.venue, Venue::Admission) && self.is_set_up(object, occasion),
        );
        for rule in RULES
            .iter()
            .filter(|rule| self.policy.modes.of(rule) != Mode::Off)
        {
            let mut trial = Trial {
                judge: self,
                object,
                occasion,
                purpose,
                is_unchanged,
                is_set_up,
                rule,
                on: On::ALL,
                verdict: &mut verdict,
            };
            rule.checks.iter().for_each(|check| check.run(&mut trial));
        }
        verdict
    }
}
