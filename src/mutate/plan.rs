//! A patch, with a record of what it adds and what it skips.

use serde::Serialize;
use serde_json::Value;

use crate::{
    admission::patch::{Parent, Patch, ValueRef},
    fluid::{Problem, loader::Layer},
    k8s::pod_metadata::Section,
    text::{list, quote},
};

/// The most names that a summary lists for each field. The summary goes to the webhook's log and the audit
/// log.
const MAX_NAMED: usize = 100;
/// The most entries of one field that a pod gets from a tenant's objects. This limits the size of the
/// response.
const MAX_ENTRIES: usize = 1000;

#[derive(Debug, Default)]
pub struct Plan {
    pub patch: Patch,
    pub additions: Vec<Addition>,
    /// The labels and annotations that a refresh removes.
    pub withdrawn: Vec<(PodField, String)>,
    /// A warning for each setting that was skipped.
    pub warnings: Vec<String>,
    /// The problems in the class's loader declaration. If there are any, the patch doesn't use the
    /// declaration.
    pub problems: Vec<Problem>,
}

#[derive(Debug)]
pub struct Addition {
    pub field: PodField,
    pub name: String,
    pub layer: Layer,
    value: ValueRef,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PodField {
    Label,
    Annotation,
    PullSecret,
    ServiceAccount,
    SecurityContext,
    Volume,
    InitContainer,
    Mount,
    Env,
    EnvFrom,
    Resources,
    Toleration,
    NodeSelector,
    PriorityClass,
}

impl PodField {
    /// The field's name in a pod.
    pub fn name(self) -> &'static str {
        match self {
            Self::Label => "labels",
            Self::Annotation => "annotations",
            Self::PullSecret => "imagePullSecrets",
            Self::ServiceAccount => "serviceAccountName",
            Self::SecurityContext => "securityContext",
            Self::Volume => "volumes",
            Self::InitContainer => "initContainers",
            Self::Mount => "volumeMounts",
            Self::Env => "env",
            Self::EnvFrom => "envFrom",
            Self::Resources => "resources",
            Self::Toleration => "tolerations",
            Self::NodeSelector => "nodeSelector",
            Self::PriorityClass => "priorityClassName",
        }
    }
}

impl From<Section> for PodField {
    fn from(section: Section) -> Self {
        match section {
            Section::Labels => Self::Label,
            Section::Annotations => Self::Annotation,
        }
    }
}

impl Plan {
    /// The additions, grouped by field.
    pub fn by_field(&self) -> impl Iterator<Item = (PodField, &[Addition])> {
        let groups = self.additions.chunk_by(|a, b| a.field == b.field);
        groups.filter_map(|group| Some((group.first()?.field, group)))
    }

    /// Names the additions, without their values: `labels=a,b imagePullSecrets=c`.
    pub fn summary(&self) -> String {
        let mut summary = String::with_capacity(256);
        for (field, group) in self.by_field() {
            summary.extend([if summary.is_empty() { "" } else { " " }, field.name()]);
            for (i, addition) in group.iter().enumerate().take(MAX_NAMED) {
                summary.extend([if i == 0 { "=" } else { "," }, &addition.name]);
            }
            if group.len() > MAX_NAMED {
                summary += ",...";
            }
        }
        summary
    }

    /// Says what a refresh changes: `set labels["a"], remove labels["b"]`.
    pub fn changes(&self) -> String {
        let set = self
            .additions
            .iter()
            .map(|addition| ("set", addition.field, &addition.name));
        let withdrawn = self
            .withdrawn
            .iter()
            .map(|(field, key)| ("remove", *field, key));
        list(
            set.chain(withdrawn)
                .map(|(verb, field, key)| format!("{verb} {}[{}]", field.name(), quote(key))),
        )
    }

    /// The labels and annotations that a refresh sets or removes.
    pub fn keys(&self) -> impl Iterator<Item = (PodField, &str)> {
        let set = self
            .additions
            .iter()
            .map(|addition| (addition.field, addition.name.as_str()));
        set.chain(
            self.withdrawn
                .iter()
                .map(|(field, key)| (*field, key.as_str())),
        )
    }

    pub fn value(&self, addition: &Addition) -> Value {
        self.patch.value(&addition.value)
    }

    /// Returns the first [`MAX_ENTRIES`] entries, and warns if there are more. Entries that the pod already
    /// has count towards the limit, so that patching the pod again adds nothing.
    pub(super) fn limit<T>(
        &mut self,
        field: PodField,
        mut entries: impl Iterator<Item = T>,
    ) -> Vec<T> {
        let first = entries.by_ref().take(MAX_ENTRIES).collect();
        if entries.next().is_some() {
            self.warn(format!(
                "some {} skipped: a pod gets only the first {MAX_ENTRIES}; list fewer",
                field.name()
            ));
        }
        first
    }

    pub(super) fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    /// Records that the patch's last operation added `name`.
    pub(super) fn note(&mut self, field: PodField, name: &str, layer: Layer) {
        self.additions.push(Addition {
            field,
            name: name.into(),
            layer,
            value: self.patch.last_value(),
        });
    }

    pub(super) fn append(
        &mut self,
        list: &mut Parent,
        field: PodField,
        name: &str,
        item: &impl Serialize,
        layer: Layer,
    ) {
        if self.patch.append(list, item) {
            self.note(field, name, layer);
        } else {
            let (field, name) = (field.name(), quote(name));
            self.warn(format!(
                "{field} {name} skipped: it can't be written as JSON"
            ));
        }
    }
}
