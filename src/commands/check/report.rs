//! The result of `check`. Its fields are the keys of `-o json`.

use serde::Serialize;

use super::{
    located::LocatedFinding,
    patches::PatchPreview,
    previews::{self, Previews},
};
use crate::rules::Severity;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckReport {
    pub(super) findings: Vec<LocatedFinding>,
    pub(super) accepted: Vec<LocatedFinding>,
    #[serde(serialize_with = "previews::serialize")]
    pub(super) runtimes: Vec<Previews>,
    pub(super) patches: Vec<PatchPreview>,
    /// How many manifests got no preview of their patch, because the previews had become too large.
    #[serde(skip_serializing_if = "is_zero")]
    pub(super) patches_left_out: usize,
    /// How many manifests were checked or patched.
    pub(super) objects: usize,
    /// How many manifests were of other kinds.
    pub(super) ignored: usize,
    /// How many of `objects` are in a namespace for which the webhook isn't called.
    pub(super) skipped: usize,
    /// How many files weren't read as manifests.
    #[serde(rename = "filesPassedOver", skip_serializing_if = "is_zero")]
    pub(super) passed_over: usize,
    /// How many findings `--fix` has fixed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) fixed: Option<usize>,
}

impl CheckReport {
    pub fn count(&self, severity: Severity) -> usize {
        self.findings
            .iter()
            .filter(|finding| finding.severity == severity)
            .count()
    }

    /// Adds the report on a kustomization's build, in which nothing can be fixed.
    pub fn append(&mut self, build: Self) {
        self.findings.extend(build.findings);
        self.accepted.extend(build.accepted);
        self.runtimes.extend(build.runtimes);
        self.patches.extend(build.patches);
        self.patches_left_out += build.patches_left_out;
        self.objects += build.objects;
        self.ignored += build.ignored;
        self.skipped += build.skipped;
    }
}

#[expect(
    clippy::trivially_copy_pass_by_ref,
    reason = "serde passes a reference"
)]
fn is_zero(count: &usize) -> bool {
    *count == 0
}
