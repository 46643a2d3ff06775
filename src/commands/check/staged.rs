//! What happens to a manifest before the rules check it: the API server's validation and defaults, then
//! the webhook's repairs.

use std::cell::LazyCell;

use anyhow::Context;
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

use super::CheckRun;
use crate::{
    fluid::{
        Effect, GROUP, Kind, Problem,
        kind::group_of,
        meta::{Annotations, Metadata},
        object::Object,
    },
    k8s::{opaque::Opaque, path::Path, size},
    manifests::{Manifest, has_placeholder_at, with_replicas_filled},
    rules::{
        Checker, Environment, Finding, Index, Mode, Policy, Rule, name_misspelt, retain_new,
        schema_invalid,
    },
};

/// A manifest on its way to being stored.
pub struct StagedManifest {
    pub manifest: Manifest,
    pub findings: Vec<Finding>,
    /// Whether its CRD rejects it.
    is_rejected: bool,
    /// The fields that have the wrong type. The CRD rejects them, and the rules see them as absent.
    mistyped: Box<[Path]>,
}

/// Makes findings from problems in a manifest's text, which may not even be an object. The API server
/// acts on these problems, not the webhook, so the namespace's labels don't apply.
pub fn classify(
    rule: &Rule,
    policy: &Policy,
    manifest: &Manifest,
    problems: Vec<Problem>,
) -> Vec<Finding> {
    if problems.is_empty() {
        return Vec::new();
    }
    let checker = Checker {
        store: &Index::default(),
        policy,
        environment: Environment::Files(&|_, _| true),
        now: Timestamp::now(),
    };
    let json = manifest.value();
    let annotations = json
        .pointer("/metadata/annotations")
        .map(Annotations::deserialize);
    let subject = Metadata {
        kind: manifest.kind().unwrap_or(Kind::Dataset),
        annotations: annotations.and_then(Result::ok).unwrap_or_default(),
        ..Metadata::default()
    };
    checker.classify(rule, Effect::NeverWorks, &subject, problems)
}

impl StagedManifest {
    pub fn unchecked(manifest: &Manifest) -> Self {
        Self {
            manifest: manifest.clone(),
            findings: Vec::new(),
            is_rejected: false,
            mistyped: Box::default(),
        }
    }

    /// Validates the manifest. On an update, ignores a problem that the `old` manifest already had.
    pub fn new(manifest: &Manifest, old: Option<&Manifest>, check: &CheckRun<'_>) -> Self {
        let mut staged = Self::unchecked(manifest);
        let found = staged.validate(check);
        let before = old.filter(|_| found.iter().any(|problems| !problems.is_empty()));
        let before = before.map(|old| Self::unchecked(old).validate(check));
        let rules = [&name_misspelt::RULE, &schema_invalid::RULE];
        for ((rule, mut problems), before) in
            rules.into_iter().zip(found).zip(before.unwrap_or_default())
        {
            retain_new(&mut problems, &before, Problem::identity);
            staged
                .findings
                .extend(classify(rule, &check.policy, manifest, problems));
        }
        staged.findings.shrink_to_fit();
        staged
    }

    /// With `--crds`, validates the manifest and applies its defaults. Otherwise, looks for misspelt names and
    /// values of the wrong type. Returns the problems of `name-misspelt`, then those of `schema-invalid`.
    pub fn validate(&mut self, check: &CheckRun<'_>) -> [Vec<Problem>; 2] {
        let heading = self.manifest.heading();
        let is_fluid_group = group_of(&heading.api_version) == GROUP;
        let kind = self.manifest.kind().filter(|kind| kind.is_fluid());
        // Skip an oversized object, which `object-too-large` reports.
        if kind.is_some() && size::trim_oversized(self.manifest.text()).is_some() {
            return [Vec::new(), self.remove_mistyped()];
        }
        if kind.is_some() {
            self.manifest = with_replicas_filled(&self.manifest);
        }
        let should_validate =
            is_fluid_group && check.policy.modes.of(&schema_invalid::RULE) != Mode::Off;
        if should_validate && let Some(schemas) = &check.schemas {
            let mut json = self.manifest.value();
            let validated = schemas.validate(&mut json);
            self.manifest = self.manifest.with(&json);
            self.is_rejected = !validated.problems.is_empty();
            self.mistyped = validated.mistyped.into();
            return [Vec::new(), validated.problems];
        }
        let mut problems = Vec::from_iter(name_misspelt::misspelt_type(
            &heading.api_version,
            &heading.kind,
        ));
        if let Some(kind) = kind {
            problems.extend(name_misspelt::misspelt_fields(
                kind,
                &mut self.manifest.value(),
            ));
        }
        [problems, self.remove_mistyped()]
    }

    fn remove_mistyped(&mut self) -> Vec<Problem> {
        let (rest, problems) = self.manifest.without_mistyped();
        self.manifest = rest;
        self.is_rejected = !problems.is_empty();
        self.mistyped = problems
            .iter()
            .map(|problem| problem.path.clone())
            .collect();
        problems
    }

    /// Whether a value has the wrong type in the manifest as it was `written`, so that it can't be applied.
    pub fn has_mistyped(&self, written: &Manifest) -> bool {
        let json = LazyCell::new(|| written.value());
        (self.mistyped.iter()).any(|path| !has_placeholder_at(&json, path))
    }

    /// `None` if the object isn't one of Fluid's, or too little of it is valid.
    pub fn parse(&self) -> anyhow::Result<Option<Object>> {
        Ok(if self.is_rejected {
            self.manifest.lenient_object().unwrap_or_default()
        } else {
            self.manifest.fluid_object()?
        })
    }

    pub fn object(&self) -> anyhow::Result<Object> {
        self.manifest
            .lenient_object()?
            .context("a change to an object changed its kind")
    }

    /// Returns the repaired object, if there was anything to repair.
    pub fn repair(
        &mut self,
        checker: &Checker<'_>,
        old: Option<&Object>,
    ) -> anyhow::Result<Option<Object>> {
        let verdict = checker.repair(&self.object()?, old);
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
    pub fn repeats_schema_error(&self, Finding { rule, problem, .. }: &Finding) -> bool {
        *rule != schema_invalid::RULE.id
            && self
                .mistyped
                .iter()
                .any(|path| path.overlaps(&problem.path))
    }
}
