//! The labels and annotations that a spec asks Fluid to put on its pods.

use mem_dbg::MemSize;
use serde::Deserialize;

use crate::{
    k8s::{
        decode,
        map::SortedMap,
        pod_metadata::{MAX_ANNOTATION_BYTES, Section},
    },
    text::cut,
};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default)]
pub struct PodMetadata {
    labels: SortedMap,
    annotations: SortedMap,
}

impl PodMetadata {
    /// Parses the `pod-metadata` annotation. An unknown key is an error, because ignoring it would silently
    /// lose a setting.
    pub fn parse(text: &str) -> Result<Self, String> {
        const MAX_NODES: usize = 4000;
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        struct Strict {
            labels: Option<SortedMap>,
            annotations: Option<SortedMap>,
        }
        let parsed = serde_saphyr::from_str_with_options::<Option<Strict>>(
            text,
            decode::options(MAX_NODES, MAX_ANNOTATION_BYTES),
        );
        let Strict {
            labels,
            annotations,
        } = parsed
            .map_err(|error| cut(&error.to_string(), 200))?
            .unwrap_or_default();
        Ok(Self {
            labels: labels.unwrap_or_default(),
            annotations: annotations.unwrap_or_default(),
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = (&String, &String)> {
        self.labels.iter().chain(&self.annotations)
    }

    pub fn get(&self, section: Section) -> &SortedMap {
        match section {
            Section::Labels => &self.labels,
            Section::Annotations => &self.annotations,
        }
    }
}
