//! JSON that we copy or compare, but don't interpret.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::quantity::Quantity;

/// Equal to another when a Go client would read them alike: an empty value is an absent one, and
/// `2Gi` is `2048Mi`. Fluid's write-backs make both changes.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Opaque(pub Value);

impl Opaque {
    /// Whether `other` has everything that this has. It may have more, such as API defaults.
    pub fn is_within(&self, other: &Value) -> bool {
        within(&self.0, other, false)
    }
}

impl PartialEq for Opaque {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || essence(&self.0, false) == essence(&other.0, false)
    }
}

/// Whether a field has no setting. `runAsNonRoot: false` is one.
pub fn is_unset(value: &Value) -> bool {
    value.is_null() || value == "" || value.as_object().is_some_and(serde_json::Map::is_empty)
}

const QUANTITY_KEYS: [&str; 5] = ["limits", "requests", "sizeLimit", "divisor", "overhead"];

fn essence(value: &Value, is_quantity: bool) -> Option<Value> {
    if is_quantity && let Some(quantity) = Quantity::from_json(value) {
        return (!quantity.is_zero()).then(|| quantity.to_string().into());
    }
    match value {
        Value::Null | Value::Bool(false) => None,
        Value::String(text) if text.is_empty() => None,
        Value::Array(items) if items.is_empty() => None,
        Value::Array(items) => {
            let items = items.iter().map(|item| essence(item, is_quantity));
            Some(items.map(Option::unwrap_or_default).collect())
        }
        Value::Object(fields) => {
            let kept = fields.iter().filter_map(|(key, value)| {
                let is_quantity = is_quantity || QUANTITY_KEYS.contains(&key.as_str());
                Some((key.clone(), essence(value, is_quantity)?))
            });
            let kept: serde_json::Map<_, _> = kept.collect();
            (!kept.is_empty()).then(|| kept.into())
        }
        other => Some(other.clone()),
    }
}

fn within(part: &Value, whole: &Value, is_quantity: bool) -> bool {
    match (part, whole) {
        (Value::Null, _) => true,
        (Value::Object(part), Value::Object(whole)) => part.iter().all(|(key, part)| {
            let is_quantity = is_quantity || QUANTITY_KEYS.contains(&key.as_str());
            within(part, whole.get(key).unwrap_or(&Value::Null), is_quantity)
        }),
        // Even an empty one says something, as `emptyDir: {}` does.
        (Value::Object(_), _) => false,
        (Value::Array(parts), Value::Array(wholes)) => {
            // In order, which keeps this linear; defaulting only ever adds entries.
            let mut wholes = wholes.iter();
            (parts.iter()).all(|part| wholes.any(|whole| within(part, whole, is_quantity)))
        }
        _ => part == whole || essence(part, is_quantity) == essence(whole, is_quantity),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_write_back_is_no_change() {
        let written = json!({"limits": {"memory": "2048Mi"}, "env": [{"name": "A", "value": ""}]});
        let read_back = json!({"limits": {"memory": "2Gi"}, "env": [{"name": "A"}], "x": {}});
        assert_eq!(Opaque(written), Opaque(read_back));
    }

    #[test]
    fn text_that_only_looks_like_a_quantity_is_compared_as_text() {
        let [a, b] = ["2Gi", "2048Mi"].map(|value| Opaque(json!({ "value": value })));
        assert_ne!(a, b);
    }

    #[test]
    fn defaults_do_not_make_a_copy_differ() {
        let declared = Opaque(json!({"secret": {"secretName": "s"}}));
        assert!(declared.is_within(&json!({"secret": {"secretName": "s", "defaultMode": 420}})));
        assert!(!declared.is_within(&json!({"secret": {"secretName": "other"}})));
        assert!(!declared.is_within(&json!({"emptyDir": {}})));
        assert!(!Opaque(json!({"emptyDir": {}})).is_within(&declared.0));
        assert!(!Opaque(json!({"privileged": false})).is_within(&json!({"privileged": true})));
    }
}
