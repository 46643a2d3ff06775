//! One object from a file.

use std::{ops::Range, sync::Arc};

use serde_json::Value;

use super::{
    Placement, Position, heading::Heading, origin, placeholder::Unknown, source::SourceFile,
};
use crate::{
    fluid::{Key, Kind},
    k8s::json::Fields,
};

/// The most memory that one object may take when it is parsed. The rule `object-too-large` reports far
/// smaller objects.
const MAX_PARSED_BYTES: usize = 64 << 20;

/// An object as compact JSON, with its place in its file. Cheap to clone.
#[derive(Clone)]
pub struct Manifest {
    pub(super) source: Arc<SourceFile>,
    pub(super) document: Range<usize>,
    /// Which item of the document it is, if that is a List.
    pub(super) item: Option<u32>,
    pub(super) json: Arc<str>,
    pub(super) kind: Option<Kind>,
    pub(super) is_review: bool,
    /// Worked out only for the kinds that the webhook reviews.
    pub(super) unknown: Unknown,
}

impl Manifest {
    pub(super) fn blank(source: Arc<SourceFile>) -> Self {
        Self {
            source,
            document: 0..0,
            item: None,
            json: Arc::default(),
            kind: None,
            is_review: false,
            unknown: Unknown::Nothing,
        }
    }

    pub(super) fn at(self, document: Range<usize>) -> Self {
        Self { document, ..self }
    }

    /// The same object in the same place, after a change.
    pub fn with(&self, json: &Value) -> Self {
        Self {
            json: json.to_string().into(),
            ..self.clone()
        }
    }

    pub fn text(&self) -> &str {
        &self.json
    }

    pub fn value(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    pub fn heading(&self) -> Heading {
        Heading::of(&self.json)
    }

    pub fn namespace_or_default<'a>(&'a self, namespace: &'a str) -> &'a str {
        self.source.placement.namespace(namespace)
    }

    /// How the object gets its namespace. `None` if it names one itself, or its kind is cluster-scoped.
    pub fn placement(&self) -> Option<&Placement> {
        let has_no_namespace = !self.is_cluster_scoped() && self.heading().namespace.is_empty();
        has_no_namespace.then_some(&self.source.placement)
    }

    /// `None` unless it is one of Fluid's objects.
    pub fn id(&self) -> Option<(Kind, Key)> {
        let kind = self.kind.filter(|kind| kind.is_fluid())?;
        let Heading {
            namespace, name, ..
        } = self.heading();
        let namespace = kind
            .is_namespaced()
            .then(|| self.namespace_or_default(&namespace));
        Some((kind, Key::new(namespace.unwrap_or_default(), &name)))
    }

    /// The file that Helm or kustomize says it rendered this from.
    pub fn origin(&self) -> Option<String> {
        self.template().map(Into::into).or_else(|| {
            let metadata: Fields<'_> = Fields::parse(&self.json)?.get("metadata")?;
            let annotations: Fields<'_> = metadata.get("annotations")?;
            origin::of_kustomize(&annotations.get::<String>(origin::ANNOTATION)?)
        })
    }

    pub(super) fn template(&self) -> Option<&str> {
        origin::of_helm(self.source.slice(self.document.clone()))
    }

    pub fn file(&self) -> &str {
        &self.source.name
    }

    /// Whether `--render` built it. Its file is then the kustomization.
    pub fn is_built(&self) -> bool {
        self.source.is_built
    }

    /// Whether it came from a pipe or a program, not from a file.
    pub fn is_from_stream(&self) -> bool {
        self.source.is_stream()
    }

    pub fn position(&self, offset: usize) -> Position {
        self.source.position(offset)
    }

    /// The line on which `span` starts, as the text before the span, in it and after it.
    pub fn excerpt(&self, span: &Range<usize>) -> [&str; 3] {
        self.source.excerpt(span)
    }

    /// `None` for a kind that the webhook has nothing to say about, and for a Namespace, which seldom concerns it.
    pub fn kind(&self) -> Option<Kind> {
        (self.kind).filter(|kind| kind.is_reviewed() && *kind != Kind::Namespace)
    }

    /// A kind that isn't known is taken to be namespaced.
    pub fn is_cluster_scoped(&self) -> bool {
        self.kind.is_some_and(|kind| !kind.is_namespaced())
    }

    /// Whether it may be an application, which has a pod template somewhere.
    pub fn may_have_pods(&self) -> bool {
        !self.is_review
            && !self.kind.is_some_and(Kind::is_fluid)
            && ["containers", "storageUri"]
                .iter()
                .any(|field| self.json.contains(field))
            && fits_in_memory(&self.json)
    }

    /// For one of Fluid's objects, whether any of its settings is a placeholder.
    pub fn has_placeholders(&self) -> bool {
        self.unknown != Unknown::Nothing
    }

    pub fn is_review(&self) -> bool {
        self.is_review
    }

    /// Whether both are in the same document, and `other` doesn't come first.
    pub(super) fn precedes_in_document(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.source, &other.source)
            && self.document == other.document
            && self.item <= other.item
    }
}

/// Whether the JSON is small enough to parse into a tree. The estimate counts the worst-case bytes for
/// each map, entry and value.
pub(super) fn fits_in_memory(json: &str) -> bool {
    let costs = [(b'{', 300), (b':', 64), (b',', 24)];
    let sizes =
        costs.map(|(punctuation, bytes)| bytes * bytecount::count(json.as_bytes(), punctuation));
    sizes.iter().sum::<usize>() <= MAX_PARSED_BYTES
}
