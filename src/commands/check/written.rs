//! What happens to a manifest before the rules judge it: the API server's validation and defaults,
//! then the webhook's repairs.

use anyhow::Context;
use k8s_openapi::jiff::Timestamp;

use super::Check;
use crate::{
    fluid::{Effect, GROUP, Kind, Problem, kind::group_of, meta::Metadata, object::Object},
    k8s::{opaque::Opaque, path::Path},
    manifests::Manifest,
    rules::{Finding, Index, Judge, Mode, Policy, Rule, Venue, name_misspelt, schema_invalid},
};

/// A manifest on its way to being stored.
pub struct Written {
    pub manifest: Manifest,
    pub findings: Vec<Finding>,
    /// The fields that the CRD rejects and that the rules can't read, so see as absent.
    mistyped: Box<[Path]>,
}

/// The verdict on a problem in a manifest's text, which may not even be an object.
pub fn finding(rule: &Rule, policy: &Policy, problem: Problem) -> Option<Finding> {
    let judge = Judge {
        facts: &Index::default(),
        policy,
        venue: Venue::Files(&|_, _| true),
        now: Timestamp::now(),
    };
    let subject = Metadata {
        kind: Kind::Dataset,
        ..Metadata::default()
    };
    judge.weigh(rule, &subject, problem.at_most(Effect::NeverWorks))
}

impl Written {
    pub fn unchecked(manifest: &Manifest) -> Self {
        Self {
            manifest: manifest.clone(),
            findings: Vec::new(),
            mistyped: Box::default(),
        }
    }

    pub fn new(manifest: &Manifest, check: &Check) -> Self {
        let mut written = Self::unchecked(manifest);
        let heading = manifest.heading();
        let schemas = check.schemas.as_ref().filter(|_| {
            group_of(&heading.api_version) == GROUP
                && check.policy.modes.of(&schema_invalid::RULE) != Mode::Off
        });
        let (rule, problems) = if let Some(schemas) = schemas {
            let mut json = manifest.value();
            let validated = schemas.validate(&mut json);
            (written.manifest, written.mistyped) =
                (manifest.with(&json), validated.mistyped.into());
            (&schema_invalid::RULE, validated.problems)
        } else {
            let mut problems =
                Vec::from_iter(name_misspelt::in_type(&heading.api_version, &heading.kind));
            if let Some(kind) = manifest.kind().filter(|kind| kind.is_fluid()) {
                problems.extend(name_misspelt::in_fields(kind, &manifest.value()));
            }
            (&name_misspelt::RULE, problems)
        };
        let findings = problems
            .into_iter()
            .filter_map(|problem| finding(rule, &check.policy, problem));
        written.findings = findings.collect();
        written.findings.shrink_to_fit();
        written
    }

    /// `None` if it isn't one of Fluid's. A wrong type is an error unless a finding has reported it.
    pub fn first_read(&self) -> anyhow::Result<Option<Object>> {
        let is_reported = self
            .findings
            .iter()
            .any(|finding| finding.rule == schema_invalid::RULE.id);
        Ok(if is_reported {
            self.manifest.salvaged_object().unwrap_or_default()
        } else {
            self.manifest.fluid_object()?
        })
    }

    pub fn object(&self) -> anyhow::Result<Object> {
        self.manifest
            .salvaged_object()?
            .context("a change to an object changed its kind")
    }

    /// Returns the repaired object, if there was anything to repair.
    pub fn repair(
        &mut self,
        judge: &Judge<'_>,
        old: Option<&Object>,
    ) -> anyhow::Result<Option<Object>> {
        let verdict = judge.repair(&self.object()?, old);
        let patch = verdict.patch(|| Opaque::of(&self.manifest.value()));
        self.findings.reserve_exact(verdict.findings.len());
        self.findings.extend(verdict.findings);
        if patch.is_empty() {
            return Ok(None);
        }
        let mut json = self.manifest.value();
        patch.apply(&mut json)?;
        self.manifest = self.manifest.with(&json);
        self.object().map(Some)
    }

    /// Whether a finding only restates that a field was rejected.
    pub fn is_echo(&self, Finding { rule, problem, .. }: &Finding) -> bool {
        *rule != schema_invalid::RULE.id
            && self
                .mistyped
                .iter()
                .any(|path| path.overlaps(&problem.path))
    }
}
