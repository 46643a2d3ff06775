//! The `admission.fluid.io/accept` annotation: `ID, ID:FIELD`.

use crate::{
    fluid::meta::{ACCEPT, Metadata},
    k8s::path::Path,
};

/// Accepts a rule's findings at or below a field.
pub struct Acceptance<'a> {
    pub rule: &'a str,
    field: &'a str,
}

impl<'a> Acceptance<'a> {
    /// Each finding is compared with each entry, so only this many are read.
    pub const MOST: usize = 100;

    pub fn all(object: &'a Metadata) -> impl Iterator<Item = Self> {
        let entries = object
            .annotations
            .get(ACCEPT)
            .unwrap_or_default()
            .split([',', '\n']);
        entries
            .filter(|entry| !entry.trim().is_empty())
            .map(|entry| {
                let (rule, field) = entry.split_once(':').unwrap_or((entry, ""));
                Self {
                    rule: rule.trim(),
                    field: field.trim(),
                }
            })
    }

    /// The fields under which `object` accepts the rule's findings.
    pub fn fields(object: &Metadata, rule: &str) -> Vec<Path> {
        let entries = Acceptance::all(object).take(Self::MOST);
        entries
            .filter(|entry| entry.rule == rule)
            .map(|entry| entry.field.into())
            .collect()
    }
}
