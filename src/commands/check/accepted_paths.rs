//! Accepts findings by their file, for manifests that can't be annotated.

use std::path::Path;

use super::located::LocatedFinding;
use crate::{
    manifests::Globs,
    rules::{Acceptance, Severity},
};

/// One entry of `accept` in the config file.
pub struct AcceptedPath {
    pub files: Globs,
    /// Each is written as an entry of the `accept` annotation.
    pub entries: Vec<String>,
}

/// `findings` must be in the order of the input.
pub fn apply(accepted: &[AcceptedPath], findings: &mut [LocatedFinding]) {
    for in_file in findings.chunk_by_mut(|a, b| a.manifest().file() == b.manifest().file()) {
        let file = in_file.first().map_or("", |first| first.manifest().file());
        let matching = accepted
            .iter()
            .filter(|path| path.files.cover(Path::new(file)));
        let entries = matching.flat_map(|path| &path.entries);
        let entries = entries.map(|entry| Acceptance::parse(entry));
        let entries: Vec<_> = entries.map(|entry| (entry.rule, entry.field())).collect();
        for finding in in_file.iter_mut().filter(|finding| finding.is_acceptable) {
            let covers =
                |(rule, field): &(&str, _)| *rule == finding.rule && finding.path.is_within(field);
            if entries.iter().any(covers) {
                finding.severity = Severity::Accepted;
            }
        }
    }
}
