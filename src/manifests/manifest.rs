//! One object from a file.

use std::{
    collections::BTreeMap,
    fmt::Display,
    ops::{Deref, Range},
    sync::Arc,
};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{Error, Placement, Position, Wanted, locate, origin, source::Source};
use crate::{
    fluid::{self, Key, Kind, object::Object},
    k8s::decode::{self, Mistyped},
    text,
};

const MAX_OBJECT_MIB: usize = 3;
/// The memory that one object may take when it is parsed. It is far past `object-too-large`.
const MAX_WEIGHT: usize = 64 << 20;

/// An object as compact JSON, with its place in its file. Cheap to clone.
#[derive(Clone)]
pub struct Manifest {
    pub(super) source: Arc<Source>,
    pub(super) document: Range<usize>,
    /// Which item of the document it is, if that is a List.
    pub(super) item: Option<u32>,
    json: Arc<str>,
    kind: Option<Kind>,
    is_review: bool,
}

/// A manifest that has been parsed.
pub struct Document {
    pub json: Value,
    /// Its own, or the default.
    pub namespace: String,
    manifest: Manifest,
}

/// What an object says of itself. Whatever is absent or isn't text is empty.
#[derive(Default)]
pub struct Heading {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

/// One level of an object. What is below stays text.
#[derive(Default, Deserialize)]
#[serde(transparent)]
struct Fields<'a>(#[serde(borrow)] BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    fn of(json: &'a str) -> Self {
        serde_json::from_str(json).unwrap_or_default()
    }

    fn get<T: Deserialize<'a>>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.0.get(key)?.get()).ok()
    }

    fn text(&self, key: &str) -> String {
        self.get(key).unwrap_or_default()
    }
}

impl Manifest {
    pub(super) fn blank(source: Arc<Source>) -> Self {
        Self {
            source,
            document: 0..0,
            item: None,
            json: Arc::default(),
            kind: None,
            is_review: false,
        }
    }

    pub(super) fn at(self, document: Range<usize>) -> Self {
        Self { document, ..self }
    }

    /// Adds the object that `json` is, or the objects that it lists.
    pub(super) fn unpack(self, json: &str, into: &mut Vec<Self>) -> Result<(), Error> {
        self.unpack_as(json, ["", ""], 0, into)
    }

    /// An item that has no type of its own has the one that its list implies.
    fn unpack_as(
        mut self,
        json: &str,
        implied: [&str; 2],
        depth: u8,
        into: &mut Vec<Self>,
    ) -> Result<(), Error> {
        const MAX_LIST_DEPTH: u8 = 8;
        match json.as_bytes().first() {
            Some(b'{') if depth <= MAX_LIST_DEPTH => {}
            Some(b'{') => return Err(self.error("Lists are nested too deeply")),
            // A JSON patch or an empty document, which a folder of manifests may well have.
            Some(b'[' | b'n') => return Ok(()),
            _ => return Err(self.error("expected a Kubernetes object, found plain text")),
        }
        let fields = Fields::of(json);
        let own = [fields.text("apiVersion"), fields.text("kind")];
        let [version, kind] = match own.each_ref().map(String::as_str) {
            ["", ""] if !implied[1].is_empty() => implied,
            [version, ""] => [version, implied[1]],
            own => own,
        };
        if let Some(listed) = kind.strip_suffix("List")
            && let Some(items) = fields.get::<Option<Vec<&RawValue>>>("items")
        {
            for (index, json) in (0..).zip(items.unwrap_or_default()) {
                let item = Self {
                    item: self.item.or(Some(index)),
                    ..self.clone()
                };
                item.unpack_as(json.get(), [version, listed], depth + 1, into)?;
            }
            return Ok(());
        }
        self.kind = Kind::of(fluid::kind::group_of(version), kind);
        self.is_review = kind == "AdmissionReview";
        // A review holds two objects. JSON's indentation is never sent.
        let limit = (MAX_OBJECT_MIB << 20) * (1 + usize::from(self.is_review));
        let is_read = self.kind().is_some() || self.is_review || version.starts_with(fluid::GROUP);
        if !is_read && kind == own[1] {
            self.json = json.into();
        } else if json
            .lines()
            .map(|line| line.trim_start().len())
            .sum::<usize>()
            > limit
        {
            return Err(self.error(format!(
                "this object is larger than the {MAX_OBJECT_MIB} MiB that Kubernetes accepts"
            )));
        } else if !is_light(json) {
            return Err(self.error("this object has too many values to check; split it"));
        } else {
            let mut object: serde_json::Map<_, _> = serde_json::from_str(json)
                .map_err(|error| self.error(decode::without_position(&error.to_string())))?;
            object.extend([
                ("apiVersion".into(), version.into()),
                ("kind".into(), kind.into()),
            ]);
            let mut object = object.into();
            decode::prune_nulls(&mut object);
            drop_zero_fractions(&mut object);
            self = self.with(&object);
        }
        into.push(self);
        Ok(())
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

    pub fn open(&self) -> Document {
        Document {
            json: self.value(),
            namespace: self.namespace_or_default(&self.heading().namespace).into(),
            manifest: self.clone(),
        }
    }

    pub fn heading(&self) -> Heading {
        let fields = Fields::of(&self.json);
        let metadata: Fields<'_> = fields.get("metadata").unwrap_or_default();
        Heading {
            api_version: fields.text("apiVersion"),
            kind: fields.text("kind"),
            namespace: metadata.text("namespace"),
            name: metadata.text("name"),
        }
    }

    pub fn namespace_or_default<'a>(&'a self, own: &'a str) -> &'a str {
        self.source.placement.namespace(own)
    }

    /// `None` if it names a namespace itself, or its kind has none.
    pub fn placement(&self) -> Option<&Placement> {
        let is_open =
            self.kind.is_none_or(Kind::is_namespaced) && self.heading().namespace.is_empty();
        is_open.then_some(&self.source.placement)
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
            let metadata: Fields<'_> = Fields::of(&self.json).get("metadata")?;
            let annotations: Fields<'_> = metadata.get("annotations")?;
            origin::of_kustomize(&annotations.get::<String>(origin::ANNOTATION)?)
        })
    }

    fn template(&self) -> Option<&str> {
        origin::of_helm(self.source.slice(self.document.clone()))
    }

    pub fn file(&self) -> &str {
        &self.source.name
    }

    pub fn position(&self, offset: usize) -> Position {
        self.source.position(offset)
    }

    /// The line on which `span` starts, as the text before the span, in it and after it.
    pub fn excerpt(&self, span: &Range<usize>) -> [&str; 3] {
        self.source.excerpt(span)
    }

    /// `None` for a kind that the webhook has nothing to say about.
    pub fn kind(&self) -> Option<Kind> {
        self.kind.filter(|kind| kind.is_reviewed())
    }

    /// Whether it may be an application, which has a pod template somewhere.
    pub fn may_have_pods(&self) -> bool {
        !self.is_review
            && !self.kind.is_some_and(Kind::is_fluid)
            && self.json.contains("containers")
            && is_light(&self.json)
    }

    /// Reads it if it has this kind, which may be one of Kubernetes' own.
    pub fn object_of(&self, kind: Kind) -> Option<Object> {
        let is_readable = self.kind == Some(kind) && is_light(&self.json);
        let object = is_readable
            .then(|| Object::salvage(kind, &self.json))?
            .ok()?;
        Some(self.placed(object))
    }

    fn placed(&self, object: Object) -> Object {
        let namespace = self
            .namespace_or_default(&object.metadata().namespace)
            .to_owned();
        object.in_namespace(&namespace)
    }

    pub fn is_review(&self) -> bool {
        self.is_review
    }

    /// Fails if a field has the wrong type.
    pub fn fluid_object(&self) -> Result<Option<Object>, Error> {
        self.read(|kind| Object::parse(kind, &self.json))
    }

    /// Leaves out a field of the wrong type, as the server does with a stored object.
    pub fn salvaged_object(&self) -> Result<Option<Object>, Error> {
        self.read(|kind| Object::salvage(kind, &self.json))
    }

    fn read(
        &self,
        decode: impl FnOnce(Kind) -> Result<Object, Mistyped>,
    ) -> Result<Option<Object>, Error> {
        let Some(kind) = self.kind.filter(|kind| kind.is_fluid()) else {
            return self.check_type().map(|()| None);
        };
        let mut object = decode(kind).map_err(|error| self.mistyped(&error))?;
        if object.metadata().name.is_empty()
            && self
                .value()
                .pointer("/metadata/generateName")
                .is_none_or(|name| name == "")
        {
            return Err(self.error(format!("the {kind} has no metadata.name")));
        }
        if let Some((chart, _)) = self.template().and_then(|path| path.split_once('/')) {
            let release = format!("{} {chart}", self.file());
            object.metadata_mut().annotations.set_release(&release);
        }
        Ok(Some(self.placed(object)))
    }

    /// Other kinds are passed over, but one of Fluid's mustn't be taken for another by a slip.
    fn check_type(&self) -> Result<(), Error> {
        let Heading {
            api_version: version,
            kind,
            ..
        } = self.heading();
        let meant = Kind::fluid().find(|known| known.name().eq_ignore_ascii_case(&kind));
        let is_name = !kind.is_empty() && kind.bytes().all(|b| b.is_ascii_alphanumeric());
        let problem = match meant {
            Some(_) if version.is_empty() => {
                format!("apiVersion is missing; add {}", fluid::API_VERSION)
            }
            Some(meant) if version.starts_with(fluid::GROUP) => {
                format!(
                    "expected apiVersion: {} and kind: {meant}",
                    fluid::API_VERSION
                )
            }
            None if version.starts_with(fluid::GROUP) && !is_name => {
                format!("{} isn't a kind", text::quote(&kind))
            }
            _ => return Ok(()),
        };
        Err(self.error(problem))
    }

    pub fn error(&self, problem: impl Display) -> Error {
        self.error_at("", problem)
    }

    fn mistyped(&self, error: &Mistyped) -> Error {
        let (field, reason) = error.explain();
        let reason = reason.replace("expected i64", "expected a whole number");
        self.error_at(&field, format!("{field}: {reason}"))
    }

    fn error_at(&self, field: &str, problem: impl Display) -> Error {
        let span = locate(&[Wanted {
            manifest: self,
            field,
            key: "",
        }])
        .pop();
        self.source.error(span.unwrap_or_default().start, problem)
    }

    pub(super) fn precedes_in_document(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.source, &other.source)
            && self.document == other.document
            && self.item <= other.item
    }
}

/// Whether the JSON can be held as a tree. A map, an entry and a value take about this much at the worst.
fn is_light(json: &str) -> bool {
    let marks = [(b'{', 300), (b':', 64), (b',', 24)];
    let weights = marks.map(|(mark, bytes)| bytes * bytecount::count(json.as_bytes(), mark));
    weights.iter().sum::<usize>() <= MAX_WEIGHT
}

/// kubectl sends `replicas: 1.0` as `1`.
fn drop_zero_fractions(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(drop_zero_fractions),
        Value::Array(items) => items.iter_mut().for_each(drop_zero_fractions),
        Value::Number(number) if number.is_f64() => {
            let whole = number
                .as_f64()
                .and_then(|float| float.to_string().parse::<i64>().ok());
            if let Some(whole) = whole {
                *number = whole.into();
            }
        }
        _ => {}
    }
}

impl Document {
    pub fn view<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Error> {
        decode::typed(&self.json).map_err(|error| self.mistyped(&error))
    }
}

impl Deref for Document {
    type Target = Manifest;

    fn deref(&self) -> &Manifest {
        &self.manifest
    }
}
