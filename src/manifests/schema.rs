//! Validates Fluid's objects against their CRDs, as the API server does for `kubectl apply`.

use std::collections::{HashMap, HashSet};

use jsonschema::{ValidationError, Validator, error::ValidationErrorKind, paths::LocationSegment};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Error, Manifest};
use crate::{
    fluid::{
        self, Kind, Problem,
        fields::{self, Misspelling, only_near_match},
        keys::{POD_METADATA, PULL_SECRETS},
        version::Release,
    },
    k8s::{path::Path, pod_metadata::Section, syntax::is_dns_subdomain},
    text::{self, quote},
};

/// The schema of each `apiVersion` and kind in Fluid's group.
pub struct Schemas(HashMap<(String, String), Schema>);

struct Schema {
    open_api: Value,
    validator: Validator,
}

#[derive(Deserialize)]
struct Crd {
    spec: Spec,
}

#[derive(Deserialize)]
struct Spec {
    group: String,
    names: Names,
    versions: Vec<Version>,
}

#[derive(Deserialize)]
struct Names {
    kind: String,
}

#[derive(Deserialize)]
struct Version {
    name: String,
    served: bool,
    #[serde(default)]
    schema: Value,
}

#[derive(Default)]
pub struct Validated {
    pub problems: Vec<Problem>,
    /// The fields that were removed because no rule could read their values.
    pub mistyped: Vec<Path>,
}

impl Schemas {
    /// `None` if none of the manifests is one of Fluid's CRDs.
    pub fn new(manifests: &[Manifest]) -> Result<Option<Self>, Error> {
        let mut schemas = HashMap::new();
        for manifest in manifests
            .iter()
            .filter(|manifest| manifest.heading().kind == "CustomResourceDefinition")
        {
            let document = manifest.open();
            if document
                .json
                .pointer("/spec/group")
                .is_none_or(|group| group != fluid::GROUP)
            {
                continue;
            }
            let Crd { spec } = document.view()?;
            for version in spec.versions.into_iter().filter(|version| version.served) {
                let schema = Schema::new(&version.schema).map_err(|error| {
                    manifest.error(format!(
                        "the schema of {} is invalid: {error}",
                        spec.names.kind
                    ))
                })?;
                let api_version = format!("{}/{}", spec.group, version.name);
                schemas.insert((api_version, spec.names.kind.clone()), schema);
            }
        }
        Ok((!schemas.is_empty()).then_some(Self(schemas)))
    }

    /// Also changes the object into what the webhook would see: defaults are added, and unknown fields are
    /// removed.
    pub fn validate(&self, object: &mut Value) -> Validated {
        let [version, kind] = ["apiVersion", "kind"].map(|key| {
            object
                .get(key)
                .and_then(Value::as_str)
                .unwrap_or_default()
                .to_owned()
        });
        let mut validated = Validated::default();
        match self.0.get(&(version.clone(), kind.clone())) {
            Some(schema) => schema.validate(object, &mut validated),
            None => validated.problems.push(self.unknown_type(&version, &kind)),
        }
        validated
    }

    fn unknown_type(&self, version: &str, kind: &str) -> Problem {
        let served = self
            .0
            .keys()
            .filter(|(_, served_kind)| served_kind == kind)
            .min();
        if let Some((served, _)) = served {
            let message = format!(
                "the CRD of {kind} doesn't serve {}; write {served}",
                quote(version)
            );
            return Problem::new("apiVersion", message).fixed_with(served.as_str());
        }
        let kinds = || self.0.keys().map(|(_, kind)| kind.as_str());
        let fluid_versions = Kind::of(fluid::GROUP, kind).map(Kind::versions);
        let remedy = match (fluid_versions, text::nearest(kind, kinds())) {
            (Some(versions), _) if !versions.has(Release::Later) => {
                format!("Fluid has it only {versions}, so use another kind of runtime")
            }
            (Some(versions), _) if !versions.has(Release::V1_0_0) => {
                format!("Fluid has it only {versions}, so upgrade Fluid, or add its CRD to --crds")
            }
            (Some(_), _) => "add its CRD to --crds".into(),
            (None, Some(meant)) => format!("did you mean {meant}?"),
            (None, None) => "correct the kind, or add its CRD to --crds".into(),
        };
        let problem = Problem::new(
            "kind",
            format!("none of the CRDs defines {}; {remedy}", quote(kind)),
        );
        match only_near_match(kind, kinds()) {
            Some(meant) if fluid_versions.is_none() => problem.fixed_with(meant),
            _ => problem,
        }
    }
}

impl Schema {
    fn new(version_schema: &Value) -> Result<Self, String> {
        let mut open_api = version_schema
            .get("openAPIV3Schema")
            .cloned()
            .ok_or("it has no openAPIV3Schema")?;
        let header = json!({"apiVersion": {}, "kind": {}, "metadata": object_meta()});
        json_patch::merge(&mut open_api, &json!({ "properties": header }));
        // OpenAPI 3.0 is based on this draft.
        let validator = jsonschema::draft4::new(&open_api).map_err(|error| error.to_string())?;
        Ok(Self {
            open_api,
            validator,
        })
    }

    fn validate(&self, object: &mut Value, into: &mut Validated) {
        // Applying an object doesn't write its status.
        let status = object
            .as_object_mut()
            .and_then(|fields| fields.remove("status"));
        conform(object, &self.open_api, &Path::default(), &mut into.problems);
        let mut mistyped = Vec::new();
        for error in self.validator.iter_errors(object) {
            let path: Vec<_> = error.instance_path().segments().collect();
            into.problems.push(to_problem(&error, to_path(&path)));
            if let ValidationErrorKind::Type { .. }
            | ValidationErrorKind::AnyOf { .. }
            | ValidationErrorKind::Pattern { .. } = error.kind()
            {
                // Remove the whole list rather than one entry, so that no index shifts.
                let last_field = path
                    .iter()
                    .rposition(|step| matches!(step, LocationSegment::Property(_)));
                if let Some((name, parent)) =
                    last_field.and_then(|last| path.get(..=last)?.split_last())
                {
                    let pointer: jsonschema::paths::Location = parent.iter().cloned().collect();
                    mistyped.push((pointer, name.to_string(), to_path(parent)));
                }
            }
        }
        // Never remove the name, because the object is identified by it.
        for (pointer, name, parent) in mistyped
            .into_iter()
            .filter(|(pointer, name, _)| (pointer.as_str(), name.as_str()) != ("/metadata", "name"))
        {
            if let Some(Value::Object(fields)) = object.pointer_mut(pointer.as_str()) {
                fields.remove(&name);
                into.mistyped.push(parent.child(&name));
            }
        }
        into.problems.extend(metadata_syntax_problems(object));
        if let (Some(fields), Some(status)) = (object.as_object_mut(), status) {
            fields.insert("status".into(), status);
        }
    }
}

fn metadata_syntax_problems(object: &Value) -> Vec<Problem> {
    let mut problems = Vec::new();
    let name = object.pointer("/metadata/name").and_then(Value::as_str);
    if let Some(name) = name.filter(|name| !is_dns_subdomain(name)) {
        let message = "a name has at most 253 lowercase letters, digits, '-' and '.', and starts and ends with a letter or digit";
        problems.push(Problem::new("metadata.name", message).about(name));
    }
    for section in [Section::Labels, Section::Annotations] {
        let entries = object
            .pointer(&format!("/metadata/{}", section.name()))
            .and_then(Value::as_object);
        for (key, value) in entries.into_iter().flatten() {
            if let Err(invalid) = section.check(key, value.as_str().unwrap_or_default()) {
                let field = Path::from("metadata").then(section.name()).child(key);
                problems.push(Problem::new(field, invalid.to_string()).about(key));
            }
        }
    }
    problems
}

/// A CRD leaves `metadata` out of its schema, because the API server knows it.
fn object_meta() -> Value {
    let (text, any) = (
        json!({"type": "string"}),
        json!({"x-kubernetes-preserve-unknown-fields": true}),
    );
    let map = json!({"type": "object", "additionalProperties": text});
    json!({"type": "object", "properties": {
        "name": text, "generateName": text, "namespace": text, "labels": map, "annotations": map,
        "finalizers": {"type": "array", "items": text},
        "uid": text, "resourceVersion": text, "selfLink": text, "generation": any,
        "creationTimestamp": text, "deletionTimestamp": text, "deletionGracePeriodSeconds": any,
        "ownerReferences": any, "managedFields": any,
    }})
}

/// Applies Kubernetes' additions to JSON Schema: pruning, defaults, and unique keys in lists. It walks the
/// schema together with the value, so it can't use `json::walk_mut`.
fn conform(value: &mut Value, schema: &Value, field: &Path, problems: &mut Vec<Problem>) {
    let schema_says =
        |key: &str, expected: &str| schema.get(key).is_some_and(|actual| actual == expected);
    match value {
        Value::Object(fields) if schema_says("type", "object") => {
            conform_fields(fields, schema, field, problems);
        }
        Value::Array(items) => {
            let keys = schema
                .get("x-kubernetes-list-map-keys")
                .and_then(Value::as_array);
            let mut seen = HashSet::new();
            for (index, item) in items.iter_mut().enumerate() {
                let field = field.clone().index(index);
                conform(
                    item,
                    schema.get("items").unwrap_or(&Value::Null),
                    &field,
                    problems,
                );
                let identity = match keys {
                    Some(keys) => keys
                        .iter()
                        .map(|key| item.get(key.as_str()?).cloned())
                        .collect(),
                    None if schema_says("x-kubernetes-list-type", "set") => item.clone(),
                    None => continue,
                };
                if !seen.insert(identity) {
                    problems.push(Problem::new(
                        field,
                        "this repeats an earlier entry; remove one of them",
                    ));
                }
            }
        }
        Value::Number(number)
            if schema_says("format", "int32")
                && number.as_i64().is_some_and(|n| i32::try_from(n).is_err()) =>
        {
            problems.push(Problem::new(
                field.clone(),
                format!("{number} doesn't fit in a 32-bit integer"),
            ));
        }
        _ => {}
    }
}

fn conform_fields(
    fields: &mut Map<String, Value>,
    schema: &Value,
    field: &Path,
    problems: &mut Vec<Problem>,
) {
    let properties = schema.get("properties").and_then(Value::as_object);
    let allows_unknown = [
        "x-kubernetes-preserve-unknown-fields",
        "x-kubernetes-embedded-resource",
    ]
    .iter()
    .any(|key| schema.get(key).is_some_and(|set| set == true));
    let names = properties
        .into_iter()
        .flatten()
        .map(|(name, _)| name.as_str());
    let accepts_value = |name: &str, value: &Value| {
        properties
            .and_then(|properties| properties.get(name))
            .is_some_and(|schema| has_type(value, schema))
    };
    // Look for misspellings before adding defaults, because a default would fill in the field that was
    // meant.
    let mut misspellings = fields::misspellings(field, fields, &names, accepts_value);
    for (name, schema) in properties.into_iter().flatten() {
        if let Some(default) = schema.get("default") {
            fields.entry(name).or_insert_with(|| default.clone());
        }
    }
    fields.retain(|name, value| {
        let field_schema = properties
            .and_then(|properties| properties.get(name))
            .or(schema.get("additionalProperties"));
        if let Some(field_schema) = field_schema {
            conform(value, field_schema, &field.clone().child(name), problems);
        } else if !allows_unknown {
            let (remedy, fix) = match misspellings.remove(name) {
                Some(Misspelling { meant, fix }) => (format!("did you mean {meant}?"), fix),
                None => (unknown_field_remedy(field, name), None),
            };
            let message = format!("the CRD has no such field; {remedy}");
            problems.push(Problem::new(field.clone().child(name), message).fixed_by(fix));
        }
        field_schema.is_some() || allows_unknown
    });
}

/// The advice for an unknown field that isn't a misspelling of a known one.
fn unknown_field_remedy(parent: &Path, name: &str) -> String {
    let is_in_spec = parent.names().next() == Some("spec");
    let annotation = match name {
        "imagePullSecrets" if is_in_spec => PULL_SECRETS,
        "podMetadata" if *parent == "spec".into() => POD_METADATA,
        _ => return "remove it, or check its indentation".into(),
    };
    format!("put this in the runtime's annotation {annotation}")
}

fn has_type(value: &Value, schema: &Value) -> bool {
    match (schema.get("type").and_then(Value::as_str), value) {
        (Some("array"), Value::Array(items)) => {
            let schema = schema.get("items").unwrap_or(&Value::Null);
            items.iter().all(|item| has_type(item, schema))
        }
        (None, _)
        | (Some("object"), Value::Object(_))
        | (Some("string"), Value::String(_))
        | (Some("boolean"), Value::Bool(_))
        | (Some("integer" | "number"), Value::Number(_)) => true,
        _ => false,
    }
}

fn to_problem(error: &ValidationError<'_>, field: Path) -> Problem {
    let value = match error.instance().as_ref() {
        Value::Object(_) => "this map".into(),
        Value::Array(_) => "this list".into(),
        Value::String(text) => quote(text),
        scalar => scalar.to_string(),
    };
    let message = match error.kind() {
        ValidationErrorKind::Required { property } => {
            let field = field.child(property.as_str().unwrap_or_default());
            return Problem::new(field, "the CRD requires this field; add it");
        }
        ValidationErrorKind::Enum { options } => {
            let options = options.as_array().into_iter().flatten();
            let message = format!(
                "{value} isn't allowed; write one of {}",
                options
                    .clone()
                    .map(Value::to_string)
                    .collect::<Vec<_>>()
                    .join(", ")
            );
            let problem = Problem::new(field, message).about(value);
            let written = error.instance().as_str().filter(|text| !text.is_empty());
            let options = options
                .filter_map(Value::as_str)
                .filter(|text| !text.is_empty());
            return match written.and_then(|written| only_near_match(written, options)) {
                Some(meant) => problem.fixed_with(meant),
                None => problem,
            };
        }
        // Kubernetes allows `anyOf` with types for this purpose only.
        ValidationErrorKind::AnyOf { .. } => {
            format!("{value} is neither a whole number nor a string")
        }
        _ => text::cut(&error.masked_with(&value).to_string(), 300),
    };
    Problem::new(field, message).about(value)
}

fn to_path(path: &[LocationSegment<'_>]) -> Path {
    path.iter().fold(Path::default(), |field, step| match step {
        LocationSegment::Property(name) => field.child(name),
        LocationSegment::Index(index) => field.index(*index),
    })
}
