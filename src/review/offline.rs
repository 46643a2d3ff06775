//! Reviews with no cluster and no server.

use std::{error::Error, path::PathBuf};

use super::{
    decision::Decision,
    evaluation::{Evaluation, Review},
};
use crate::{
    admission::workload::SourceJson,
    fluid::{Key, Kind, class::Class},
    manifests::{self, Manifest, ManifestStore},
    mutate::{PodRole, sample},
    rules::{Index, ObjectStore, Policy},
};

/// Answers reviews from Fluid objects in files, as `serve --objects` does.
pub struct Offline {
    pub(crate) objects: Index,
    /// `check` uses this instead of `objects`, because its input may be too large to keep parsed.
    pub(crate) store: Option<ManifestStore>,
    pub(crate) policy: Policy,
}

impl Offline {
    /// Reads files and folders of manifests.
    ///
    /// # Errors
    ///
    /// If one can't be read or parsed.
    pub fn load(paths: &[PathBuf]) -> Result<Self, Box<dyn Error + Send + Sync>> {
        Ok(Self::new(
            &manifests::read(paths, "default")?,
            Policy::default(),
        )?)
    }

    /// The body of `/mutate`'s answer to an AdmissionReview.
    ///
    /// # Errors
    ///
    /// If the review is malformed.
    pub fn mutate(&self, review: &str) -> Result<Vec<u8>, Box<dyn Error + Send + Sync>> {
        let review = Review::to_mutate(review)?;
        let info = review.info();
        Ok(self
            .decide(&review.evaluation()?)
            .response(&info)
            .encode(&info.uid)?)
    }

    /// A later document replaces an earlier one for the same object.
    pub(crate) fn new(manifests: &[Manifest], policy: Policy) -> Result<Self, manifests::Error> {
        let objects = manifests
            .iter()
            .filter_map(|manifest| manifest.fluid_object().transpose());
        let namespaces = manifests
            .iter()
            .filter_map(|manifest| manifest.object_of(Kind::Namespace));
        Ok(Self {
            objects: objects
                .chain(namespaces.map(Ok))
                .collect::<Result<_, _>>()?,
            store: None,
            policy,
        })
    }

    pub(crate) fn decide(&self, evaluation: &Evaluation<'_>) -> Decision {
        evaluation.decide(self.store(), &self.policy)
    }

    fn store(&self) -> &dyn ObjectStore {
        match &self.store {
            Some(store) => store,
            None => &self.objects,
        }
    }

    /// What a new pod of the runtime would get.
    pub(crate) fn preview(
        &self,
        (kind, runtime): &(Kind, Key),
        role: PodRole,
        class: Option<&Class>,
    ) -> anyhow::Result<Decision> {
        let (kind, json) = sample::workload(*kind, &runtime.name, role, class);
        let json = json.to_string();
        let workload = serde_json::from_str(&json)?;
        Ok(self.decide(&Evaluation::patch(
            kind,
            &runtime.namespace,
            &workload,
            SourceJson::Object(&json),
        )?))
    }
}
