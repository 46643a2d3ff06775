//! Recognises a value that Flux, envsubst or a template engine fills in before it is applied.

use serde_json::Value;

use super::Manifest;
use crate::{fluid::keys::DATA_OPERATIONS, k8s::path::Path};

/// These hold programs, whose variables are their own. Only a finding about such a field itself depends on them.
const PROGRAM_FIELDS: [&str; 5] = ["args", "command", "data", "env", "source"];

/// How much of an object its placeholders leave unknown.
#[derive(Clone, Copy, PartialEq)]
pub enum Unknown {
    Nothing,
    SomeValues,
    /// A placeholder decides what the other fields mean.
    Spec,
}

impl Unknown {
    pub(super) fn of(object: &Value) -> Self {
        if decides_meaning("", object) {
            Self::Spec
        } else if is_anywhere_in(object) {
            Self::SomeValues
        } else {
            Self::Nothing
        }
    }
}

/// Whether the text has `${NAME}`, `$NAME`, `$(NAME)`, `{{ name }}` or `<%= name %>`.
pub fn has_placeholder(text: &str) -> bool {
    // Several lines are a script or a document, in which `$NAME` and `$(NAME)` have their own meaning.
    let is_one_line = || !text.trim_end().contains('\n');
    let is_variable = |(at, _): (usize, &str)| {
        let (before, after) = text.split_at(at);
        // In `pa$SWORD` and `$(id)`, the dollar sign is probably meant to stay.
        let name = after.get(1..).unwrap_or_default();
        let name = name.strip_prefix('(').unwrap_or(name);
        name.starts_with(|c: char| c.is_ascii_uppercase())
            && !before.ends_with(|c: char| c.is_ascii_alphanumeric())
    };
    ["${", "{{", "<%"].iter().any(|start| text.contains(start))
        || text.match_indices('$').any(is_variable) && is_one_line()
}

/// A quick test of a whole object's JSON, which spares parsing most objects.
pub fn may_have_placeholder(json: &str) -> bool {
    ["$", "{{", "<%"].iter().any(|start| json.contains(start))
}

/// Whether a placeholder is in the field's name or value, or in the text that stands for one of its parents.
pub fn has_placeholder_at(object: &Value, path: &Path) -> bool {
    let mut value = object;
    for segment in path.segments() {
        if value.is_string() {
            break;
        }
        match segment.find_in(value) {
            Some(_) if segment.name().is_some_and(has_placeholder) => return true,
            Some(child) => value = child,
            None => return false,
        }
    }
    is_anywhere_in(value)
}

/// `field` is the name of the field that holds `value`.
fn decides_meaning(field: &str, value: &Value) -> bool {
    /// Other fields refer to the entries of these lists by name.
    const NAMED: &str = "configMaps containers dataOperationSpecs encryptOptions initContainers sharedEncryptOptions volumes";
    let is_deciding = |name: &str, text: &str| match name {
        "disabled" | "privileged" => has_placeholder(text),
        "name" => NAMED.split(' ').any(|list| list == field) && has_placeholder(text),
        // It may hold any number of folders, each of which needs a quota.
        "path" => value.get("quotaList").is_some() && has_placeholder(text),
        "mountPoint" => text.split("://").next().is_some_and(has_placeholder),
        _ => name == DATA_OPERATIONS && has_placeholder(text),
    };
    match value {
        Value::Array(items) => items.iter().any(|item| decides_meaning(field, item)),
        Value::Object(fields) => fields.iter().any(|(name, value)| match value {
            Value::String(text) => is_deciding(name, text),
            _ => decides_meaning(name, value),
        }),
        _ => false,
    }
}

/// Puts 1 in place of a placeholder for `replicas`. If the field were left out, that would mean no pods.
pub fn with_replicas_filled(manifest: &Manifest) -> Manifest {
    if !manifest.has_placeholders() {
        return manifest.clone();
    }
    let mut object = manifest.value();
    for parent in ["", "/master", "/worker"] {
        let replicas = object.pointer_mut(&format!("/spec{parent}/replicas"));
        if let Some(count) = replicas.filter(|count| count.as_str().is_some_and(has_placeholder)) {
            *count = 1.into();
        }
    }
    manifest.with(&object)
}

fn is_anywhere_in(value: &Value) -> bool {
    match value {
        Value::String(text) => has_placeholder(text),
        Value::Array(items) => items.iter().any(is_anywhere_in),
        Value::Object(fields) => {
            let mut settings = fields
                .iter()
                .filter(|(name, _)| !PROGRAM_FIELDS.contains(&name.as_str()));
            settings.any(|(name, value)| has_placeholder(name) || is_anywhere_in(value))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dollar_sign_that_no_tool_would_replace_is_no_placeholder() {
        for text in [
            "a:${TAG:=2}",
            "${a}",
            "a-$ENV",
            "$(NAME)",
            "{{ .a }}",
            "<%= a %>",
        ] {
            assert!(has_placeholder(text), "{text}");
        }
        for text in [
            "pa$SWORD",
            "$(id)",
            "$1",
            "a$",
            "a\n$HOME",
            r#"{"a":{"b":1}}"#,
        ] {
            assert!(!has_placeholder(text), "{text}");
        }
    }
}
