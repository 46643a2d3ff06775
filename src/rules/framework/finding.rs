//! What the rules find.

use std::fmt;

use serde::{Serialize, Serializer, ser::SerializeStruct};

use super::Need;
use crate::{
    admission::patch::Patch,
    fluid::{Edit, Problem},
    k8s::opaque::Opaque,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    pub problem: Problem,
    /// Whether it is a warning only because the rule or the namespace is in warn mode.
    pub would_deny: bool,
    /// How many more like it were found, and not kept.
    pub left_out: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    Deny,
    Warn,
    /// Something in a live cluster needs fixing.
    Mend,
    /// The object has an annotation that accepts it. It fails nothing.
    Accepted,
}

#[derive(Debug, Default)]
pub struct Verdict {
    pub findings: Vec<Finding>,
    pub open: Vec<Open>,
}

/// A check that couldn't finish.
#[derive(Clone, Debug, PartialEq)]
pub struct Open {
    pub rule: &'static str,
    pub need: Need,
    /// Whether it could deny or patch, rather than only warn.
    pub is_decisive: bool,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Deny => "deny",
            Self::Warn => "warn",
            Self::Mend => "mend",
            Self::Accepted => "accepted",
        }
    }
}

impl Verdict {
    pub fn denials(&self) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(|finding| finding.severity == Severity::Deny)
    }

    /// Makes a verdict's repairs. The object is read only if there are any.
    pub fn patch(&self, object: impl FnOnce() -> Opaque) -> Patch {
        let (mut patch, object) = (Patch::default(), std::cell::LazyCell::new(object));
        for edit in self
            .findings
            .iter()
            .flat_map(|finding| &finding.problem.fix)
        {
            if let Edit::Set(path, value) = edit {
                patch.set_in(&object, path, value.clone());
            }
        }
        patch
    }

    /// Whether the open checks could change nothing but the warnings.
    pub fn is_decided(&self) -> bool {
        self.denials().next().is_some() || self.open.iter().all(|open| !open.is_decisive)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "[{}] {}: {}",
            self.rule,
            self.problem.place(),
            self.problem.message
        )
    }
}

impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut finding = to.serialize_struct("Finding", 5)?;
        finding.serialize_field("rule", self.rule)?;
        finding.serialize_field("mode", self.severity.name())?;
        finding.serialize_field("field", &self.problem.place())?;
        finding.serialize_field("message", &self.problem.message)?;
        if self.would_deny {
            finding.serialize_field("wouldDeny", &true)?;
        }
        finding.end()
    }
}
