//! A finding, and where in the input it belongs.

use std::{
    borrow::Cow,
    ops::{Not, Range},
    sync::Arc,
};

use json_patch::PatchOperation;
use serde::{Serialize, Serializer};

use crate::{
    commands::report::{ObjectRef, Row},
    fluid::{Edit, Key, Kind, describe_field},
    k8s::path::Path,
    manifests::{self, FieldRef, Fix, Manifest, Position},
    rules::{Finding, Severity},
    text::cut,
};

/// Longer than any valid kind, namespace and name together.
const MAX_OBJECT_CHARS: usize = 400;

/// A finding with its place in a file. It is kept small, because every object of a large input may have
/// one.
pub struct LocatedFinding {
    pub subject: Arc<InputObject>,
    pub rule: &'static str,
    pub severity: Severity,
    would_deny: bool,
    pub is_acceptable: bool,
    /// The object that has the field, if it isn't the subject.
    other_object: Option<Box<(Kind, Key)>>,
    pub path: Path,
    pub about: Box<str>,
    pub message: Box<str>,

    /// The field's bytes in the file.
    pub span: Range<usize>,
    pub edits: Box<[Edit]>,
    /// How the edits would be made in the file.
    pub fix: Option<Box<Fix>>,
}

/// What the findings of one object share.
pub struct InputObject {
    /// The manifest's place in the input. Those of the base come after it.
    pub order: usize,
    pub manifest: Manifest,
    /// The kind is empty if the manifest has no object.
    object_ref: ObjectRef,
    /// The file that the manifest was rendered from, such as a Helm template.
    pub origin: Option<String>,
    is_deleted: bool,
}

impl InputObject {
    fn new(order: usize, manifest: &Manifest) -> Self {
        let heading = manifest.heading();
        let is_namespaced = !heading.kind.is_empty() && !manifest.is_cluster_scoped();
        let namespace = is_namespaced.then(|| manifest.namespace_or_default(&heading.namespace));
        let key = Key::new(namespace.unwrap_or_default(), &heading.name);
        Self {
            order,
            manifest: manifest.clone(),
            object_ref: ObjectRef::new(&heading.kind, key).in_file(manifest.file()),
            origin: manifest.origin(),
            is_deleted: false,
        }
    }
}

impl LocatedFinding {
    pub fn all(order: usize, manifest: &Manifest, findings: Vec<Finding>) -> Vec<Self> {
        Self::of(|| InputObject::new(order, manifest), findings)
    }

    pub fn of_deleted(order: usize, manifest: &Manifest, findings: Vec<Finding>) -> Vec<Self> {
        Self::of(
            || InputObject {
                is_deleted: true,
                ..InputObject::new(order, manifest)
            },
            findings,
        )
    }

    /// As [`Self::all`], but takes the object's name from the rows. The manifest may be an
    /// AdmissionReview, or a pod that has only a `generateName`.
    pub fn of_rows(order: usize, manifest: &Manifest, rows: Vec<Row>) -> Vec<Self> {
        let Some(object_ref) = rows.first().map(|row| row.object_ref.clone()) else {
            return Vec::new();
        };
        let findings = rows.into_iter().map(|row| row.finding).collect();
        Self::of(
            || InputObject {
                object_ref,
                ..InputObject::new(order, manifest)
            },
            findings,
        )
    }

    fn of(subject: impl FnOnce() -> InputObject, findings: Vec<Finding>) -> Vec<Self> {
        let subject = std::cell::LazyCell::new(|| Arc::new(subject()));
        let located = findings.into_iter().map(
            |Finding {
                 rule,
                 severity,
                 problem,
                 would_deny,
                 is_acceptable,
                 ..
             }| Self {
                subject: Arc::clone(&subject),
                rule,
                severity,
                would_deny,
                is_acceptable,
                path: problem.path.shrunk(),
                about: problem.about.into(),
                message: problem.message.as_str().into(),
                span: 0..0,
                edits: if problem.object.is_none() {
                    problem.fix.into()
                } else {
                    Box::default()
                },
                other_object: problem.object.map(Box::new),
                fix: None,
            },
        );
        located.collect()
    }

    pub fn manifest(&self) -> &Manifest {
        &self.subject.manifest
    }

    /// Such as `Dataset team-a/imagenet`, with what else the reader needs to find it.
    pub fn object(&self) -> String {
        let InputObject {
            object_ref,
            origin,
            is_deleted,
            ..
        } = &*self.subject;
        let object = format!(
            "{} {}",
            object_ref.kind,
            Key::new(&object_ref.namespace, &object_ref.name)
        );
        let origin = origin.as_ref().map(|file| format!(" (from {file})"));
        let deleted = if *is_deleted { "deleted " } else { "" };
        format!(
            "{deleted}{}{}",
            cut(object.trim(), MAX_OBJECT_CHARS),
            origin.unwrap_or_default()
        )
    }

    /// The path, after the object's kind and name if it is in another object.
    pub fn field(&self) -> String {
        describe_field(self.other_object.as_deref(), &self.path)
    }

    /// The field, then the message.
    pub fn statement(&self) -> String {
        let field = self.field();
        let separator = if field.is_empty() { "" } else { ": " };
        format!("{field}{separator}{}", self.message)
    }

    /// The object, then the statement.
    pub fn full_statement(&self) -> String {
        match self.object() {
            object if object.is_empty() => self.statement(),
            object => format!("{object}: {}", self.statement()),
        }
    }

    /// The field to point at. A problem in another object is shown at this manifest's `metadata.name`.
    pub fn path_in_manifest(&self) -> Cow<'_, Path> {
        let path = match self.other_object {
            Some(_) => Cow::Owned("metadata.name".into()),
            None => Cow::Borrowed(&self.path),
        };
        if self.manifest().is_review() {
            Cow::Owned(Path::from("request.object").then(path.into_owned()))
        } else {
            path
        }
    }

    pub fn start(&self) -> Position {
        self.manifest().position(self.span.start)
    }

    /// The position just past the field. If the field has several lines, the end of the first.
    pub fn end(&self) -> Position {
        let [_, within, _] = self.manifest().excerpt(&self.span);
        self.manifest().position(self.span.start + within.len())
    }
}

/// Finds each field in its file, and puts each object's findings in that order. The objects must be in the
/// order of the input.
pub fn locate(findings: &mut [LocatedFinding]) {
    let paths: Vec<_> = findings
        .iter()
        .map(LocatedFinding::path_in_manifest)
        .collect();
    let fields = findings.iter().zip(&paths).map(|(finding, path)| FieldRef {
        manifest: finding.manifest(),
        path,
        key: &finding.about,
    });
    let spans = manifests::locate(&fields.collect::<Vec<_>>());
    for (finding, span) in findings.iter_mut().zip(spans) {
        finding.span = span;
    }
    for of_object in findings.chunk_by_mut(|a, b| a.subject.order == b.subject.order) {
        of_object.sort_by_key(|finding| finding.span.start);
    }
}

impl Serialize for LocatedFinding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Json<'a> {
            #[serde(flatten)]
            object_ref: &'a ObjectRef,
            line: usize,
            column: usize,
            rule: &'a str,
            mode: &'a str,
            field: &'a str,
            message: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            source: Option<&'a str>,
            #[serde(skip_serializing_if = "Not::not")]
            would_deny: bool,
            #[serde(skip_serializing_if = "Not::not")]
            deleted: bool,
            #[serde(skip_serializing_if = "Option::is_none")]
            fix: Option<&'a [PatchOperation]>,
            #[serde(skip_serializing_if = "Option::is_none")]
            fix_obstacle: Option<String>,
        }
        let Position { line, column } = self.start();
        let json = Json {
            object_ref: &self.subject.object_ref,
            line,
            column,
            rule: self.rule,
            mode: self.severity.name(),
            field: &self.field(),
            message: &self.message,
            source: self.subject.origin.as_deref(),
            would_deny: self.would_deny,
            deleted: self.subject.is_deleted,
            fix: self.fix.as_ref().map(|fix| &*fix.patch),
            fix_obstacle: self
                .fix
                .as_ref()
                .and_then(|fix| Some(fix.splices.as_ref().err()?.to_string())),
        };
        json.serialize(serializer)
    }
}
