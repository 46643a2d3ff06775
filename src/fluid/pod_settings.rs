//! The labels, annotations and pull secrets that a runtime or a reference Dataset has for its pods.

use super::{
    Component, Kind, engines::Engine, keys::PULL_SECRETS, loader::Layer, meta::Metadata,
    object::Object, pod_metadata::PodMetadata, runtime::RuntimePart,
};
use crate::k8s::{map::SortedMap, pod::Reference, pod_metadata::Section, syntax::is_dns_subdomain};

#[derive(Clone, Copy)]
pub struct PodSettings<'a> {
    pub owner: &'a Metadata,
    /// The Namespace, whose annotations are the defaults.
    namespace: Option<&'a Metadata>,
    /// The sources of labels and annotations, from the least to the most specific.
    layers: [Option<(&'a PodMetadata, Layer)>; 4],
    pull_secrets: [&'a [Reference]; 2],
    /// Jindo's older fields for labels. Fluid applies them itself, and they win over a default.
    plain_labels: [Option<&'a SortedMap>; 2],
}

#[derive(Clone, Copy)]
pub struct MetadataEntry<'a> {
    pub key: &'a str,
    pub value: &'a str,
    pub layer: Layer,
}

impl<'a> PodSettings<'a> {
    /// The settings for one component's pods or, if `component` is `None`, for a data operation's pods. A
    /// built-in engine's FUSE pod counts as its client. Returns `None` if the object has no pods, or has
    /// the `skip` annotation.
    pub fn of(object: &'a Object, component: Option<Component>) -> Option<Self> {
        let owner = object.metadata();
        if owner.annotations.skips_patches() {
            return None;
        }
        let mut plain_labels = [None; 2];
        let (shared, of_component, pull_secrets): (_, _, [&[_]; 2]) = match object {
            Object::CacheRuntime(runtime) => {
                let of_component = component.map(|component| {
                    (
                        &runtime.component(component).pod_metadata,
                        Layer::Component(component),
                    )
                });
                (
                    Some(&runtime.spec.pod_metadata),
                    of_component,
                    [&runtime.spec.image_pull_secrets, &[]],
                )
            }
            Object::Runtime(runtime) => {
                let conventions = &Engine::of(owner.kind)?.pods;
                let spec = &runtime.spec;
                let part = component
                    .map(RuntimePart::from)
                    .map(|part| (spec.part(part), Layer::Part(part)));
                plain_labels = part.map_or([None; 2], |(part, _)| {
                    [Some(&spec.labels), Some(&part.labels)]
                });
                let part_secrets = part.map_or(&[][..], |(part, _)| &part.image_pull_secrets);
                let secrets = if conventions.has_pull_secrets {
                    [&*spec.image_pull_secrets, part_secrets]
                } else {
                    [&[][..]; 2]
                };
                (
                    conventions.has_metadata.then_some(&spec.pod_metadata),
                    part.map(|(part, layer)| (&part.pod_metadata, layer)),
                    secrets,
                )
            }
            Object::Dataset(dataset) if dataset.is_reference() => (None, None, [&[], &[]]),
            Object::Profile(profile) => {
                let fuse = profile.spec.part(RuntimePart::Fuse);
                (
                    None,
                    None,
                    [&profile.spec.image_pull_secrets, &fuse.image_pull_secrets],
                )
            }
            _ => return None,
        };
        let layers = [
            None,
            shared.map(|shared| (shared, Layer::Runtime)),
            annotated_metadata(owner).map(|metadata| (metadata, Layer::Annotation)),
            of_component,
        ];
        Some(Self {
            owner,
            namespace: None,
            layers,
            pull_secrets,
            plain_labels,
        })
    }

    pub fn with_defaults(mut self, namespace: Option<&'a Metadata>) -> Self {
        let defaults = namespace.and_then(annotated_metadata);
        self.layers[0] = defaults.map(|metadata| (metadata, Layer::Namespace));
        Self { namespace, ..self }
    }

    /// Whether there is nothing to give a pod, or to warn of.
    pub fn is_empty(&self) -> bool {
        let mut layers = self.layers.iter().flatten();
        layers.all(|(metadata, _)| metadata.entries().next().is_none())
            && self.pull_secrets().next().is_none()
            && self.unreadable_defaults().is_none()
            && self.invalid_default_secrets().next().is_none()
    }

    /// Why the Namespace's `pod-metadata` annotation can't be read. The webhook denies that mistake on a runtime,
    /// but never on a Namespace.
    pub fn unreadable_defaults(&self) -> Option<&'a str> {
        let parsed = self.namespace?.pod_metadata_annotation.as_deref()?;
        parsed.as_ref().err().map(String::as_str)
    }

    /// The names in the Namespace's `image-pull-secrets` annotation that no Secret can have.
    pub fn invalid_default_secrets(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let names = self.namespace.into_iter().flat_map(annotated_secrets);
        names.filter(|name| !is_dns_subdomain(name))
    }

    pub fn get(&self, section: Section, key: &str) -> Option<&'a str> {
        let mut layers = self.layers.iter().rev().flatten();
        layers.find_map(|(entries, _)| Some(entries.get(section).get(key)?.as_str()))
    }

    /// Each key once, from the most specific layer that has it.
    pub fn entries(&self, section: Section) -> impl Iterator<Item = MetadataEntry<'a>> + use<'a> {
        let Self {
            layers,
            plain_labels,
            ..
        } = *self;
        let present = layers
            .into_iter()
            .enumerate()
            .filter_map(|(i, layer)| Some((i, layer?)));
        present.flat_map(move |(i, (entries, layer))| {
            let is_default_label = layer == Layer::Namespace && section == Section::Labels;
            let is_overridden = move |key: &str| {
                let mut plain = plain_labels.iter().flatten();
                let mut later = layers.iter().skip(i + 1).flatten();
                is_default_label && plain.any(|labels| labels.contains_key(key))
                    || later.any(|(metadata, _)| metadata.get(section).contains_key(key))
            };
            let entries = entries
                .get(section)
                .iter()
                .filter(move |(key, _)| !is_overridden(key));
            entries.map(move |(key, value)| MetadataEntry { key, value, layer })
        })
    }

    /// The names of the pull secrets, which may include duplicates.
    pub fn pull_secrets(&self) -> impl Iterator<Item = (&'a str, Layer)> + use<'a> {
        let listed = self
            .pull_secrets
            .into_iter()
            .flatten()
            .map(|secret| (secret.name.as_str(), Layer::Runtime));
        let owner = Some(self.owner).filter(|owner| owner.kind != Kind::ThinRuntimeProfile);
        let annotated = [
            (owner, Layer::Annotation),
            (self.namespace, Layer::Namespace),
        ];
        let annotated = annotated.into_iter().flat_map(|(object, layer)| {
            let names = object.into_iter().flat_map(annotated_secrets);
            names
                .filter(|name| is_dns_subdomain(name))
                .map(move |name| (name, layer))
        });
        listed.filter(|(name, _)| !name.is_empty()).chain(annotated)
    }
}

fn annotated_metadata(object: &Metadata) -> Option<&PodMetadata> {
    object.pod_metadata_annotation.as_deref()?.as_ref().ok()
}

/// The names in the object's `image-pull-secrets` annotation.
pub fn annotated_secrets(object: &Metadata) -> impl Iterator<Item = &str> {
    let names = object
        .annotations
        .get(PULL_SECRETS)
        .unwrap_or_default()
        .split(',');
    names.map(str::trim).filter(|name| !name.is_empty())
}
