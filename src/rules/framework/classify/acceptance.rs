//! The `admission.fluid.io/accept` annotation, with which a user accepts a rule's findings.

use crate::{
    fluid::{Problem, keys::ACCEPT, meta::Metadata},
    k8s::path::Path,
    rules::Context,
};

/// One entry of the annotation: `ID`, or `ID:FIELD` for only the findings at or below that field.
pub struct Acceptance<'a> {
    pub rule: &'a str,
    field: &'a str,
}

impl<'a> Acceptance<'a> {
    /// Each finding is compared with each entry, so only this many are read.
    pub const MAX_ENTRIES: usize = 100;

    pub fn all(object: &'a Metadata) -> impl Iterator<Item = Self> {
        let annotation = object.annotations.get(ACCEPT).unwrap_or_default();
        let entries = annotation.split([',', '\n']);
        entries
            .filter(|entry| !entry.trim().is_empty())
            .map(Self::parse)
    }

    pub fn parse(entry: &'a str) -> Self {
        let (rule, field) = entry.split_once(':').unwrap_or((entry, ""));
        Self {
            rule: rule.trim(),
            field: field.trim(),
        }
    }

    pub fn field(&self) -> Path {
        self.field.into()
    }
}

/// The fields under which the checked object and its partners accept one rule's findings.
pub struct AcceptedFields<'a> {
    subject: &'a Metadata,
    /// Each field, with the object that has the annotation.
    fields: Vec<(&'a Metadata, Path)>,
}

impl<'a> AcceptedFields<'a> {
    pub fn of(cx: &'a Context<'a>) -> Self {
        let mut fields = Vec::new();
        for object in [cx.subject].into_iter().chain(&cx.partners) {
            let entries = Acceptance::all(object).take(Acceptance::MAX_ENTRIES);
            let of_rule = entries.filter(|entry| entry.rule == cx.rule.id);
            fields.extend(of_rule.map(|entry| (object, entry.field())));
        }
        Self {
            subject: cx.subject,
            fields,
        }
    }

    /// A Dataset and its runtime have the same name, and can accept each other's findings. Any other
    /// partner can accept only a problem in its own fields.
    pub fn covers(&self, problem: &Problem) -> bool {
        self.fields.iter().any(|(object, field)| {
            problem.path.is_within(field)
                && (object.key() == self.subject.key() || problem.object == Some(object.id()))
        })
    }
}
