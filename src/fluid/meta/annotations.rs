//! The few annotations and labels of an object that are kept in memory.

use mem_dbg::MemSize;
use serde::{Deserialize, Deserializer, de::MapAccess};

use crate::fluid::{
    keys::{SKIP, WAIT_FOR_RUNTIME},
    names::CRON_JOB_LABEL,
};

const KEPT_PREFIXES: [&str; 5] = [
    CRON_JOB_LABEL,
    "admission.",
    "argocd.argoproj.io/",
    "kustomize.toolkit.fluxcd.io/",
    "meta.helm.sh/",
];

/// The annotations or labels that are meant for the webhook or for Fluid, or that name the tool that
/// applied the object. The others can be large, and aren't kept.
#[derive(Clone, Debug, Default, PartialEq, MemSize)]
pub struct Annotations(Vec<(String, String)>);

impl Annotations {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|(name, _)| name == key)
            .map(|(_, value)| value.as_str())
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| key.as_str())
    }

    pub fn skips_patches(&self) -> bool {
        self.get(SKIP) == Some("true")
    }

    /// Whether any is meant for the webhook, even if its name is misspelt.
    pub fn has_ours(&self) -> bool {
        self.keys().any(|key| key.contains(".fluid."))
    }

    pub fn waits_for_runtime(&self) -> bool {
        self.get(WAIT_FOR_RUNTIME) == Some("true")
    }

    pub(super) fn push(&mut self, key: &str, value: &str) {
        self.0.push((key.into(), value.into()));
    }
}

impl<'de> Deserialize<'de> for Annotations {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self::default())
    }
}

impl<'de> serde::de::Visitor<'de> for Annotations {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(key) = entries.next_key::<String>()? {
            if key.contains("fluid") || KEPT_PREFIXES.iter().any(|prefix| key.starts_with(prefix)) {
                self.0.push((key, entries.next_value()?));
            } else {
                entries.next_value::<serde::de::IgnoredAny>()?;
            }
        }
        self.0.sort();
        self.0.shrink_to_fit();
        Ok(self)
    }
}
