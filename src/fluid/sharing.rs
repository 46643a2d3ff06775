//! The `share-with` annotation, which lists the other namespaces that may refer to a Dataset.

use super::{keys::SHARE_WITH, meta::Metadata};
use crate::k8s::syntax::is_dns_label;

const EVERY_NAMESPACE: &str = "*";

#[derive(Clone, Copy, PartialEq)]
pub struct ShareList<'a>(&'a str);

impl<'a> ShareList<'a> {
    /// The list on a Dataset or a Namespace.
    pub fn of(object: &'a Metadata) -> Option<Self> {
        object.annotations.get(SHARE_WITH).map(Self)
    }

    pub fn has(self, namespace: &str) -> bool {
        self.entries()
            .any(|entry| [EVERY_NAMESPACE, namespace].contains(&entry))
    }

    /// These match no namespace, so a mistake never shares more than was meant.
    pub fn invalid_entries(self) -> impl Iterator<Item = &'a str> {
        self.entries()
            .filter(|entry| *entry != EVERY_NAMESPACE && !is_dns_label(entry))
    }

    fn entries(self) -> impl Iterator<Item = &'a str> {
        let entries = self.0.split([',', '\n']).map(str::trim);
        entries.filter(|entry| !entry.is_empty())
    }
}
