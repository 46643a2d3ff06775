//! A pod or a Job, borrowed from the request. The bulky parts stay unparsed, because a component
//! pod's patch doesn't depend on them.

use std::{
    borrow::{Borrow, Cow},
    collections::BTreeMap,
    ops::Deref,
};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use super::request::Malformed;
use crate::k8s::{
    opaque::Opaque,
    pod::{Container, Named},
    pod_metadata::Section,
};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Workload<'a> {
    #[serde(borrow)]
    pub metadata: Option<Metadata<'a>>,
    #[serde(borrow)]
    pub spec: Option<Spec<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata<'a> {
    #[serde(borrow)]
    name: Option<Text<'a>>,
    #[serde(borrow)]
    generate_name: Option<Text<'a>>,
    #[serde(borrow)]
    labels: Option<Entries<'a>>,
    #[serde(borrow)]
    annotations: Option<Entries<'a>>,
    #[serde(borrow)]
    owner_references: Option<Vec<Reference<'a>>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec<'a> {
    /// A Job's pod.
    #[serde(borrow)]
    pub template: Option<Box<Workload<'a>>>,
    #[serde(borrow)]
    image_pull_secrets: Option<Vec<Reference<'a>>>,
    #[serde(borrow)]
    pub service_account_name: Option<Text<'a>>,
    #[serde(borrow)]
    security_context: Option<&'a RawValue>,
    #[serde(borrow)]
    init_containers: Option<&'a RawValue>,
    #[serde(borrow)]
    containers: Option<&'a RawValue>,
    #[serde(borrow)]
    volumes: Option<&'a RawValue>,
}

/// An owner or a pull secret.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Reference<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    controller: Option<bool>,
}

/// The parts of a [`Spec`] that are parsed on demand.
#[derive(Debug)]
pub struct Contents {
    pub security_context: Opaque,
    pub init_containers: Vec<Container>,
    pub containers: Vec<Container>,
    pub volumes: Vec<Named>,
}

pub type Entries<'a> = BTreeMap<Text<'a>, Text<'a>>;

/// A string that is borrowed unless it has escapes. A bare `Cow` inside a collection never is.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(transparent)]
pub struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Text<'_> {
    fn borrow(&self) -> &str {
        self
    }
}

impl Workload<'_> {
    /// A DaemonSet's pod has only the prefix of its name yet.
    pub fn name(&self) -> &str {
        let metadata = self.metadata.as_ref();
        let name = metadata.and_then(|m| m.name.as_deref().or(m.generate_name.as_deref()));
        name.unwrap_or_default()
    }
}

impl<'a> Metadata<'a> {
    pub fn entries(&self, section: Section) -> Option<&Entries<'a>> {
        match section {
            Section::Labels => self.labels.as_ref(),
            Section::Annotations => self.annotations.as_ref(),
        }
    }

    pub fn get(&self, section: Section, key: &str) -> Option<&str> {
        self.entries(section)?.get(key).map(Deref::deref)
    }

    pub fn controller(&self) -> Option<&str> {
        let mut owners = self.owner_references.iter().flatten();
        Some(&owners.find(|owner| owner.controller == Some(true))?.name)
    }
}

impl Spec<'_> {
    pub fn pull_secrets(&self) -> impl Iterator<Item = &str> {
        let secrets = self.image_pull_secrets.iter().flatten();
        secrets.map(|secret| &*secret.name)
    }

    pub fn contents(&self) -> Result<Contents, Malformed> {
        Ok(Contents {
            security_context: parse(self.security_context)?,
            init_containers: parse(self.init_containers)?,
            containers: parse(self.containers)?,
            volumes: parse(self.volumes)?,
        })
    }
}

fn parse<T: DeserializeOwned + Default>(raw: Option<&RawValue>) -> serde_json::Result<T> {
    raw.map_or_else(|| Ok(T::default()), |raw| serde_json::from_str(raw.get()))
}
