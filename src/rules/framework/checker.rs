//! Runs every rule on one object.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{
    Context, Finding,
    Freshness::{CacheOnly, Live},
    Mode, ObjectStore, Policy, Query, Rule, Verdict,
    classify::{NamespaceMode, classify},
    context::Stage,
    run::{Purpose, RuleRun},
    set_up,
};
use crate::{
    fluid::{
        Effect, Key, Kind, Problem, keys::MODE, meta::Metadata, object::Object,
        observed::MetadataOnly, version::VersionRange,
    },
    rules::RULES,
};

/// The entry point of the rules. The webhook and every command use it, so they can't disagree.
pub struct Checker<'a> {
    /// The other objects, which the checks may read.
    pub store: &'a dyn ObjectStore,
    pub policy: &'a Policy,
    pub environment: Environment<'a>,
    pub now: Timestamp,
}

/// Where the checks are running.
#[derive(Clone, Copy)]
pub enum Environment<'a> {
    /// In the webhook. One object is being written, and the others are stored.
    Admission,
    /// On a set of manifests. The function says which objects are checked in this run. The others are
    /// only there to be read.
    Files(&'a (dyn Fn(Kind, &Key) -> bool + Sync)),
    /// In `audit` or `explain`, on every object of a running cluster.
    Cluster {
        /// How long an object may be unready or terminating before that is a problem.
        stuck_after: Duration,
    },
}

/// Why an object is being checked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trigger<T> {
    Create,
    /// Holds the old object.
    Update(T),
    Delete,
    /// There is no request. The object is in a file or a cluster, and may or may not have been applied.
    Stored,
}

impl Environment<'_> {
    pub fn is_admission(self) -> bool {
        matches!(self, Self::Admission)
    }

    pub fn is_files(self) -> bool {
        matches!(self, Self::Files(_))
    }

    pub fn is_cluster(self) -> bool {
        matches!(self, Self::Cluster { .. })
    }

    /// Whether the rules also run on this other object, which then gets its own findings.
    pub(super) fn also_checks(self, kind: Kind, key: &Key) -> bool {
        match self {
            Self::Admission => false,
            Self::Files(is_checked) => is_checked(kind, key),
            Self::Cluster { .. } => true,
        }
    }
}

impl<T> Trigger<T> {
    /// The object before an update.
    pub fn old(self) -> Option<T> {
        match self {
            Self::Update(old) => Some(old),
            _ => None,
        }
    }

    pub fn is_delete(&self) -> bool {
        matches!(self, Self::Delete)
    }
}

impl Checker<'_> {
    pub fn check(&self, object: &Object, trigger: Trigger<&Object>) -> Verdict {
        self.run_rules(object, trigger, Purpose::Check)
    }

    /// As [`Self::check`], and also looks for the reasons why the object, or one that depends on it, is
    /// stuck.
    pub fn explain(&self, object: &Object) -> Verdict {
        self.run_rules(object, Trigger::Stored, Purpose::Explain)
    }

    /// Finds what the mutating webhook corrects. [`Verdict::patch`] makes the patch.
    pub fn repair(&self, object: &Object, old: Option<&Object>) -> Verdict {
        let trigger = old.map_or(Trigger::Create, Trigger::Update);
        self.run_rules(object, trigger, Purpose::Repair)
    }

    /// Makes findings from problems that no check could have found, such as those in a file's text. As in
    /// a check, `effect` is the worst that they can have.
    pub fn classify(
        &self,
        rule: &Rule,
        effect: Effect,
        subject: &Metadata,
        problems: Vec<Problem>,
    ) -> Vec<Finding> {
        let stage = if self.environment.is_cluster() {
            Stage::Running
        } else {
            Stage::New
        };
        let cx = Context {
            problems,
            ..Context::new(self, rule, subject, stage, effect)
        };
        let mode = self.namespace_mode(&subject.namespace);
        classify(cx, mode.unwrap_or(NamespaceMode::Enforce))
    }

    /// Makes the finding that says that `subject` is stuck. It is accepted if its `cause` is.
    pub fn classify_symptom(
        &self,
        rule: &Rule,
        subject: &Metadata,
        problem: Problem,
        cause: Option<&Finding>,
    ) -> Option<Finding> {
        let cx = Context {
            problems: vec![problem],
            cause,
            ..Context::new(self, rule, subject, Stage::Running, Effect::Stuck)
        };
        classify(cx, NamespaceMode::Enforce).pop()
    }

    pub fn namespace_mode(&self, name: &str) -> Result<NamespaceMode, Query> {
        // The mode changes what the webhook admits, not what an upgrade of Fluid breaks.
        if name.is_empty() || self.policy.upgrade_to.is_some() {
            return Ok(NamespaceMode::Enforce);
        }
        let key = Key::cluster_scoped(name);
        let namespace = self
            .store
            .get::<MetadataOnly>(Kind::Namespace, &key, Live)?;
        let label = namespace.as_ref().and_then(|found| found.labels.get(MODE));
        Ok(match label.map(String::as_str) {
            Some("warn") => NamespaceMode::Warn,
            _ => NamespaceMode::Enforce,
        })
    }

    /// Whether something that began at `since` has lasted too long. Always false outside a cluster.
    pub fn is_overdue(&self, since: Timestamp) -> bool {
        let age = self.now.duration_since(since).unsigned_abs();
        matches!(self.environment, Environment::Cluster { stuck_after } if age >= stuck_after)
    }

    fn run_rules(&self, object: &Object, trigger: Trigger<&Object>, purpose: Purpose) -> Verdict {
        let is_unchanged = trigger
            .old()
            .is_some_and(|old| has_same_settings(old, object));
        let is_set_up_write =
            self.environment.is_admission() && self.is_set_up_write(object, trigger);
        // A missed repair isn't made later, and in warn mode it is all that prevents a crash.
        let trusts_cache = self.environment.is_admission()
            && purpose == Purpose::Check
            && set_up::is_checked_again(object, trigger);
        let mut absent_runtimes = Vec::new();
        if object.kind() == Kind::Dataset && purpose != Purpose::Repair && !is_unchanged {
            let key = object.metadata().key();
            let is_absent =
                |kind: &Kind| matches!(self.store.object(*kind, &key, CacheOnly), Ok(None));
            absent_runtimes.extend(Kind::runtimes().filter(is_absent));
        }
        let mut verdict = Verdict::default();
        for rule in RULES {
            if self.policy.modes.of(rule) == Mode::Off {
                continue;
            }
            let run = RuleRun {
                checker: self,
                rule,
                object,
                trigger,
                purpose,
                versions: VersionRange::ALL,
                is_unchanged,
                is_set_up_write,
                trusts_cache,
                absent_runtimes: &absent_runtimes,
            };
            for check in rule.checks {
                check.run(&run, &mut verdict);
            }
        }
        verdict
    }
}

/// Objects compare by meaning, and without the fields that Fluid writes for its own use. If a field
/// couldn't be read, an edit may hide in it, so then the generation must be the same too.
fn has_same_settings(old: &Object, new: &Object) -> bool {
    let metadata = new.metadata();
    old == new
        && (metadata.unreadable.is_empty() || *old.metadata().generation == *metadata.generation)
}
