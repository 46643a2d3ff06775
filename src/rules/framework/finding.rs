//! What the rules return.

use std::{cell::LazyCell, fmt};

use serde::{Serialize, Serializer, ser::SerializeStruct};

use super::{Query, Rule};
use crate::{
    admission::patch::Patch,
    fluid::{Edit, Effect, Problem},
    k8s::opaque::Opaque,
};

/// A problem, with the rule that found it and its severity.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    pub effect: Effect,
    pub problem: Problem,
    /// Whether it is a warning only because the rule or the namespace is in warn mode.
    pub would_deny: bool,
    /// Whether a user may accept it.
    pub is_acceptable: bool,
    /// How many more findings of this severity the check had, beyond the limit.
    pub left_out: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    Deny,
    Warn,
    /// Something in a running cluster needs fixing. It fails `audit`.
    Broken,
    /// An `accept` annotation covers it. It is still listed, and fails nothing.
    Accepted,
}

/// The result of running the rules on one object.
#[derive(Debug, Default)]
pub struct Verdict {
    pub findings: Vec<Finding>,
    pub pending: Vec<Pending>,
}

/// A check that stopped because it needs objects that haven't been fetched.
#[derive(Clone, Debug, PartialEq)]
pub struct Pending {
    pub rule: &'static str,
    pub query: Query,
    /// Whether it could deny or patch, rather than only warn.
    pub is_decisive: bool,
}

impl Severity {
    /// The word in the commands' output, which scripts depend on.
    pub fn name(self) -> &'static str {
        match self {
            Self::Deny => "deny",
            Self::Warn => "warn",
            Self::Broken => "mend",
            Self::Accepted => "accepted",
        }
    }
}

impl Finding {
    /// The same for two findings of one mistake, before and after an edit.
    pub fn identity(&self) -> (&'static str, u64) {
        (self.rule, self.problem.identity())
    }
}

impl Verdict {
    pub fn denials(&self) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(|finding| finding.severity == Severity::Deny)
    }

    /// The patch that makes the repairs. `object` is called only if there are any.
    pub fn patch(&self, object: impl FnOnce() -> Opaque) -> Patch {
        let (mut patch, object) = (Patch::default(), LazyCell::new(object));
        for edit in self
            .findings
            .iter()
            .flat_map(|finding| &finding.problem.fix)
        {
            if let Edit::Set(path, value) = edit {
                patch.set_in(&object, path, value);
            }
        }
        patch
    }

    /// Whether the pending checks could change nothing but the warnings.
    pub fn is_decided(&self) -> bool {
        self.denials().next().is_some() || self.pending.iter().all(|check| !check.is_decisive)
    }
}

/// A rule's id as it appears at the start of a finding.
struct Tag(&'static str);

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}]", self.0)
    }
}

impl Rule {
    /// Whether a denial or a warning that the API server has passed on has one of this rule's findings.
    pub fn is_cited_in(&self, text: &str) -> bool {
        text.contains(&Tag(self.id).to_string())
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}: {}",
            Tag(self.rule),
            self.problem.field(),
            self.problem.message
        )
    }
}

impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut finding = to.serialize_struct("Finding", 5)?;
        finding.serialize_field("rule", self.rule)?;
        finding.serialize_field("mode", self.severity.name())?;
        finding.serialize_field("field", &self.problem.field())?;
        finding.serialize_field("message", &self.problem.message)?;
        if self.would_deny {
            finding.serialize_field("wouldDeny", &true)?;
        }
        finding.end()
    }
}
