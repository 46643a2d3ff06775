//! The `admission.fluid.io/applied` annotation: the keys that we wrote on a pod, and so may withdraw.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::k8s::pod_metadata::Section;

pub const KEY: &str = "admission.fluid.io/applied";
/// What the annotation takes beyond its keys.
pub const OVERHEAD: usize = KEY.len() + r#"{"labels":[],"annotations":[]}"#.len();

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Applied {
    labels: BTreeSet<String>,
    annotations: BTreeSet<String>,
}

impl Applied {
    /// A record that was edited beyond reading claims nothing.
    pub fn read(annotation: Option<&str>) -> Self {
        let record = annotation.and_then(|text| serde_json::from_str(text).ok());
        record.unwrap_or_default()
    }

    pub fn keys(&mut self, section: Section) -> &mut BTreeSet<String> {
        match section {
            Section::Labels => &mut self.labels,
            Section::Annotations => &mut self.annotations,
        }
    }

    /// The annotation's value, if there is anything to record.
    pub fn write(&self) -> Option<String> {
        let record = Some(self).filter(|record| **record != Self::default())?;
        serde_json::to_string(record).ok()
    }
}
