//! The Go type of each field in Fluid's objects. It decides which values Fluid can decode, and which it
//! treats as equal.

use std::{collections::HashMap, sync::LazyLock};

use serde_json::Value;

use super::quantity::Quantity;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum GoType {
    /// A struct. Go omits a field of it that is empty.
    #[default]
    Struct,
    /// A map whose keys the user chooses, so a key is never a field's name.
    Map,
    /// A value in a `Map`. Go keeps it even if it is empty.
    Entry,
    /// A map of quantities, such as `limits`.
    Quantities,
    Quantity,
    /// One string, with commas between the quantities.
    QuantityList,
    /// If the value is a number, Go reads it into 32 bits.
    Int32,
    Time,
    /// A `bool`, which Go omits when it is false. Other booleans are pointers, so their `false` is kept.
    PlainBoolean,
}

/// The fields of Fluid's kinds that are neither structs nor lists of structs. A test compares this table
/// with the CRDs.
const FIELDS: [(GoType, &str); 7] = [
    (
        GoType::Map,
        "allocatedResourceStatuses annotations env labels logConfig matchLabels nodeSelector options parallelOptions ports properties sharedOptions volumeAttributes",
    ),
    (
        GoType::Quantities,
        "allocatedResources capacity limits overhead requests",
    ),
    (GoType::Quantity, "divisor quota quotas sizeLimit"),
    (GoType::QuantityList, "quotaList"),
    (
        GoType::Int32,
        "containerPort defaultMode failureThreshold gracePeriodSeconds hostPort initialDelaySeconds lun masterReplicas maxRetryAttempts maxSkew minDomains mode parallelism partition periodSeconds port priority replicas successThreshold timeout timeoutSeconds ttlSecondsAfterFinished weight",
    ),
    (GoType::Time, "lastProbeTime lastTransitionTime"),
    (
        GoType::PlainBoolean,
        "chapAuthDiscovery chapAuthSession disabled enabled hostIPC hostNetwork hostPID readOnly shared sslEnabled stdin stdinOnce tty",
    ),
];

static BY_NAME: LazyLock<HashMap<&str, GoType>> = LazyLock::new(|| {
    let rows = FIELDS.iter();
    rows.flat_map(|&(go_type, names)| names.split(' ').map(move |name| (name, go_type)))
        .collect()
});

impl GoType {
    /// The type of the field or map entry `key` within a value of this type.
    pub fn below(self, key: &str) -> Self {
        match self {
            Self::Map | Self::Entry => Self::Entry,
            Self::Quantities => Self::Quantity,
            _ => BY_NAME.get(key).copied().unwrap_or_default(),
        }
    }

    /// The type of the items, if the value is a list. `env` and `ports` are maps on some kinds, and lists
    /// of structs on others.
    pub fn item(self) -> Self {
        if self == Self::Map {
            Self::Struct
        } else {
            self
        }
    }

    /// Normalises a scalar, so that two scalars that Go reads alike are equal. Returns null if Go treats
    /// the scalar as absent.
    pub fn normalize(self, scalar: &Value) -> Value {
        match Quantity::from_json(scalar).filter(|_| self == Self::Quantity) {
            Some(amount) if amount.is_zero() => Value::Null,
            Some(amount) => amount.to_string().into(),
            None if scalar == "" && self != Self::Entry
                || self == Self::PlainBoolean && scalar == false =>
            {
                Value::Null
            }
            None => scalar.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare(schema: &Value, go_type: GoType, path: &str, mismatches: &mut Vec<String>) {
        let is_quantity =
            schema["x-kubernetes-int-or-string"] == true && schema["pattern"].is_string();
        let is_int32 = schema["format"] == "int32"
            || schema["x-kubernetes-int-or-string"] == true && !is_quantity;
        let is_time = schema["format"] == "date-time";
        let is_map = schema["additionalProperties"].is_object();
        let has_fields = schema["properties"].is_object();
        let is_match = match go_type {
            _ if schema["items"].is_object() => {
                return compare(&schema["items"], go_type.item(), path, mismatches);
            }
            GoType::Map | GoType::Quantities => is_map,
            GoType::Quantity => is_quantity,
            GoType::QuantityList => schema["type"] == "string",
            GoType::Int32 => is_int32 || schema["type"] == "string",
            GoType::Time => is_time,
            _ if is_int32 || is_time => false,
            GoType::PlainBoolean => schema["type"] == "boolean",
            GoType::Entry => !is_quantity && !has_fields,
            // The table goes by name, and `data` is a struct in an AlluxioRuntime but a map in a class's
            // ConfigMap.
            GoType::Struct => !is_quantity && (!is_map || path.ends_with(".configMaps.data")),
        };
        mismatches.extend((!is_match).then(|| format!("{path} isn't a {go_type:?}")));
        if is_map {
            compare(
                &schema["additionalProperties"],
                go_type.below("any"),
                &format!("{path}.*"),
                mismatches,
            );
        }
        for (name, schema) in schema["properties"].as_object().into_iter().flatten() {
            if name != "status" || path.contains('.') {
                compare(
                    schema,
                    go_type.below(name),
                    &format!("{path}.{name}"),
                    mismatches,
                );
            }
        }
    }

    #[test]
    fn each_field_of_the_crds_has_the_go_type_in_the_table() {
        // The minimal CRDs have no fields to compare.
        if !testbed::objects::has_real_crds() {
            return;
        }
        let mut mismatches = Vec::new();
        for crd in testbed::objects::crds() {
            let (schema, kind) = (
                &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"],
                &crd["spec"]["names"]["kind"],
            );
            compare(
                schema,
                GoType::Struct,
                kind.as_str().unwrap(),
                &mut mismatches,
            );
        }
        assert!(mismatches.is_empty(), "{mismatches:#?}");
    }

    #[test]
    fn a_users_key_is_never_taken_for_a_field() {
        assert_eq!(GoType::Struct.below("labels").below("quota"), GoType::Entry);
        assert_eq!(
            GoType::Struct.below("levels").item().below("quota"),
            GoType::Quantity
        );
    }
}
