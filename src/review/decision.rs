//! What came of a review, and the answer that follows from it.

use std::sync::Arc;

use crate::{
    admission::{
        patch::Patch,
        request::Request,
        response::{Audit, Response},
    },
    fluid::{Kind, Timing, cache_runtime::CacheRuntime, meta::Owner},
    mutate::{Plan, Role},
    rules::{Finding, Severity, Verdict},
    text,
};

/// Past this a denial helps nobody; fixing these brings the rest into view.
const MAX_DENIAL_CHARS: usize = 32 * 1024;
const MAX_DENIALS: usize = 1000;

/// Whom a review is about.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub uid: &'a str,
    pub kind: Option<Kind>,
    pub namespace: &'a str,
    pub name: &'a str,
    pub is_dry_run: bool,
}

impl<'a> Subject<'a> {
    pub fn of<O>(request: &'a Request<'_, O>, name: &'a str) -> Self {
        Self {
            uid: &request.uid,
            kind: request.kind(),
            namespace: &request.namespace,
            name,
            is_dry_run: request.dry_run == Some(true),
        }
    }
}

#[derive(Debug, Default)]
pub struct Decision {
    pub verdict: Verdict,
    /// What couldn't be checked.
    pub notes: Vec<String>,
    /// For a runtime's pod or Job.
    pub patched: Option<Patched>,
    /// For one of Fluid's objects.
    pub repair: Patch,
    /// The Dataset that is taking over a ThinRuntime.
    pub adopter: Option<Owner>,
}

#[derive(Debug)]
pub struct Patched {
    pub role: Role,
    pub runtime: Option<Arc<CacheRuntime>>,
    pub plan: Plan,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Patched,
    Allowed,
    Denied,
    Error,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Patched => "patched",
            Self::Allowed => "allowed",
            Self::Denied => "denied",
            Self::Error => "error",
        }
    }
}

impl From<Verdict> for Decision {
    fn from(verdict: Verdict) -> Self {
        Self {
            verdict,
            ..Self::default()
        }
    }
}

impl AsRef<Verdict> for Decision {
    fn as_ref(&self) -> &Verdict {
        &self.verdict
    }
}

impl Decision {
    pub fn patch(&self) -> &Patch {
        self.patched
            .as_ref()
            .map_or(&self.repair, |patched| &patched.plan.patch)
    }

    /// What a pod was meant to get, and didn't.
    pub fn skipped(&self) -> &[String] {
        self.patched
            .as_ref()
            .map_or(&[], |patched| &patched.plan.warnings)
    }

    /// Whether it is denied, and only for causes that should pass in a few seconds.
    pub fn may_pass(&self) -> bool {
        self.outcome() == Outcome::Denied
            && self
                .verdict
                .denials()
                .all(|finding| finding.problem.timing == Timing::Passing)
    }

    pub fn outcome(&self) -> Outcome {
        if self.verdict.denials().next().is_some() {
            Outcome::Denied
        } else if self.patch().is_empty() {
            Outcome::Allowed
        } else {
            Outcome::Patched
        }
    }

    pub fn response(&self) -> Response<'_> {
        let denials: Vec<_> = self
            .verdict
            .denials()
            .take(MAX_DENIALS)
            .map(Finding::to_string)
            .collect();
        let warnings = self
            .verdict
            .findings
            .iter()
            .filter(|finding| finding.severity == Severity::Warn);
        let warnings = self
            .notes
            .iter()
            .cloned()
            .chain(warnings.map(Finding::to_string));
        let patched = self
            .patched
            .as_ref()
            .filter(|_| self.outcome() == Outcome::Patched);
        Response {
            denial: (!denials.is_empty()).then(|| text::cut(&denials.join("\n"), MAX_DENIAL_CHARS)),
            patch: self.patch(),
            warnings: warnings.chain(self.skipped().iter().cloned()).collect(),
            audit: patched.and_then(|patched| {
                Some(Audit {
                    runtime: patched.runtime.as_ref()?.metadata.key().to_string(),
                    applied: patched.plan.summary(),
                })
            }),
        }
    }
}
