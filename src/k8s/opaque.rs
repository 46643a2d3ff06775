//! JSON that we copy or compare, but don't interpret.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{DeserializeOwned, Error},
};
use serde_json::{Value, value::RawValue};

use super::{decode, quantity::Quantity};

/// Held as text, because a tree of small values takes up to a hundred times the room.
///
/// Equal to another when a Go client would read them alike: an empty value is an absent one, and
/// `2Gi` is `2048Mi`. Fluid's write-backs make both changes.
#[derive(Clone, Debug, Default)]
pub struct Opaque(Option<Box<str>>);

const QUANTITY_KEYS: [&str; 6] = [
    "limits",
    "requests",
    "sizeLimit",
    "divisor",
    "overhead",
    "quota",
];
/// Go omits these when they are false. Any other `false` is a setting.
const PLAIN_BOOLEANS: [&str; 13] = [
    "chapAuthDiscovery",
    "chapAuthSession",
    "disabled",
    "enabled",
    "hostIPC",
    "hostNetwork",
    "hostPID",
    "readOnly",
    "shared",
    "sslEnabled",
    "stdin",
    "stdinOnce",
    "tty",
];

impl Opaque {
    pub fn of(value: &impl Serialize) -> Self {
        Self(serde_json::to_string(value).ok().map(Into::into))
    }

    pub fn text(&self) -> &str {
        self.0.as_deref().unwrap_or("null")
    }

    pub fn value(&self) -> Value {
        serde_json::from_str(self.text()).unwrap_or_default()
    }

    /// A field of an object, or null.
    pub fn get(&self, key: &str) -> Self {
        Self(Node::open(self.text()).field(key).map(Into::into))
    }

    /// The value at a dotted path, or null.
    pub fn at(&self, path: &str) -> Self {
        let found = path
            .split('.')
            .try_fold(self.text(), |text, key| Node::open(text).field(key));
        Self(found.map(Into::into))
    }

    /// Whether it holds anything but what Go writes for a field that was left out.
    pub fn has_content(&self) -> bool {
        has_content(self.text())
    }

    /// The paths of the fields that differ, down to the second level below the keys in `open`.
    pub fn changes(&self, new: &Self, open: &[&str]) -> Vec<String> {
        let (a, b) = (Node::open(self.text()), Node::open(new.text()));
        let keys: BTreeSet<_> = a.keys().chain(b.keys()).collect();
        let mut paths = Vec::new();
        for key in keys {
            let [a, b] = [&a, &b].map(|node| Self(node.field(key).map(Into::into)));
            if open.contains(&key) {
                paths.extend(
                    a.changes(&b, &[])
                        .iter()
                        .map(|below| format!("{key}.{below}")),
                );
            } else if (a.has_content() || b.has_content()) && a != b {
                paths.push(key.to_owned());
            }
        }
        paths
    }

    /// The path and text of the first quantity that `is_wanted`.
    pub fn find_quantity(&self, is_wanted: fn(&str) -> bool) -> Option<(String, String)> {
        find_quantity(self.text(), Place::default(), is_wanted)
    }

    /// Whether a field has no setting. `runAsNonRoot: false` is one.
    pub fn is_unset(&self) -> bool {
        same(self.text(), "null", Place::default())
    }

    /// Whether `other` has everything that this has. It may have more, such as API defaults.
    pub fn is_within(&self, other: &Self) -> bool {
        within(self.text(), other.text(), Place::default())
    }
}

impl PartialEq for Opaque {
    fn eq(&self, other: &Self) -> bool {
        same(self.text(), other.text(), Place::default())
    }
}

impl<'de> Deserialize<'de> for Opaque {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut text = Vec::with_capacity(128);
        serde_transcode::transcode(from, &mut serde_json::Serializer::new(&mut text))
            .map_err(D::Error::custom)?;
        Ok(Self(Some(
            str::from_utf8(&text).map_err(D::Error::custom)?.into(),
        )))
    }
}

impl Serialize for Opaque {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        serde_transcode::transcode(&mut serde_json::Deserializer::from_str(self.text()), to)
    }
}

/// A typed view together with the JSON that it was read from, which has the other fields too.
#[derive(Clone, Debug, Default)]
pub struct WithRaw<T> {
    typed: T,
    pub raw: Opaque,
}

impl<T> Deref for WithRaw<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.typed
    }
}

impl<T> PartialEq for WithRaw<T> {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for WithRaw<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let raw = Opaque::deserialize(from)?;
        let typed = decode::typed(&mut serde_json::Deserializer::from_str(raw.text()));
        Ok(Self {
            typed: typed.map_err(D::Error::custom)?,
            raw,
        })
    }
}

/// One level of a value. What is below stays text.
#[derive(Default)]
struct Node<'a> {
    fields: Option<BTreeMap<String, &'a RawValue>>,
    items: Vec<&'a RawValue>,
    scalar: Value,
}

impl<'a> Node<'a> {
    fn open(text: &'a str) -> Self {
        let mut node = Self::default();
        match text.as_bytes().first() {
            Some(b'{') => node.fields = serde_json::from_str(text).ok(),
            Some(b'[') => node.items = serde_json::from_str(text).unwrap_or_default(),
            _ => node.scalar = serde_json::from_str(text).unwrap_or_default(),
        }
        node
    }

    fn keys(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().flatten().map(|(key, _)| key.as_str())
    }

    fn field(&self, key: &str) -> Option<&'a str> {
        Some(self.fields.as_ref()?.get(key)?.get())
    }

    fn field_or_null(&self, key: &str) -> &'a str {
        self.field(key).unwrap_or("null")
    }
}

/// What the keys above a value say about it.
#[derive(Clone, Copy, Default)]
struct Place {
    is_quantity: bool,
    is_plain_boolean: bool,
}

impl Place {
    fn below(self, key: &str) -> Self {
        Self {
            is_quantity: self.is_quantity || QUANTITY_KEYS.contains(&key),
            is_plain_boolean: PLAIN_BOOLEANS.contains(&key),
        }
    }

    fn meaning(self, scalar: &Value) -> Value {
        match Quantity::from_json(scalar).filter(|_| self.is_quantity) {
            Some(amount) if amount.is_zero() => Value::Null,
            Some(amount) => amount.to_string().into(),
            None if scalar == "" || self.is_plain_boolean && scalar == false => Value::Null,
            None => scalar.clone(),
        }
    }
}

fn has_content(text: &str) -> bool {
    let node = Node::open(text);
    let mut below = node
        .fields
        .iter()
        .flat_map(BTreeMap::values)
        .chain(&node.items);
    below.any(|value| has_content(value.get()))
        || !text.starts_with(['{', '[']) && !["null", "false", "0", "\"\""].contains(&text)
}

fn find_quantity(
    text: &str,
    place: Place,
    is_wanted: fn(&str) -> bool,
) -> Option<(String, String)> {
    let node = Node::open(text);
    if let Some(text) = node.scalar.as_str() {
        return (place.is_quantity && is_wanted(text)).then(|| (String::new(), text.into()));
    }
    let in_fields = node.keys().find_map(|key| {
        let (path, text) = find_quantity(node.field(key)?, place.below(key), is_wanted)?;
        Some((format!(".{key}{path}"), text))
    });
    in_fields.or_else(|| {
        node.items.iter().enumerate().find_map(|(i, item)| {
            let (path, text) = find_quantity(item.get(), place, is_wanted)?;
            Some((format!("[{i}]{path}"), text))
        })
    })
}

fn same(a: &str, b: &str, place: Place) -> bool {
    if a == b {
        return true;
    }
    let (a, b) = (Node::open(a), Node::open(b));
    let only_in_b = b.keys().filter(|key| a.field(key).is_none());
    place.meaning(&a.scalar) == place.meaning(&b.scalar)
        && a.items.len() == b.items.len()
        && (a.items.iter().zip(&b.items)).all(|(a, b)| same(a.get(), b.get(), place))
        && (a.keys().chain(only_in_b))
            .all(|key| same(a.field_or_null(key), b.field_or_null(key), place.below(key)))
}

fn within(part: &str, whole: &str, place: Place) -> bool {
    if part == "null" || part == whole {
        return true;
    }
    let (part, whole) = (Node::open(part), Node::open(whole));
    // In order, which keeps this linear; defaulting only ever adds entries.
    let mut wholes = whole.items.iter();
    // Even an empty object says something, as `emptyDir: {}` does.
    (part.fields.is_none() || whole.fields.is_some())
        && place.meaning(&part.scalar) == place.meaning(&whole.scalar)
        && (part.items.iter())
            .all(|part| wholes.any(|whole| within(part.get(), whole.get(), place)))
        && (part.keys()).all(|key| {
            within(
                part.field_or_null(key),
                whole.field_or_null(key),
                place.below(key),
            )
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    macro_rules! opaque {
        ($($json:tt)+) => { Opaque::of(&serde_json::json!($($json)+)) };
    }

    #[test]
    fn a_write_back_is_no_change() {
        let written = opaque!({"limits": {"memory": "2048Mi"}, "env": [{"name": "A", "value": ""}], "readOnly": false});
        let read_back = opaque!({"limits": {"memory": "2Gi"}, "env": [{"name": "A"}], "x": {}});
        assert_eq!(written, read_back);
    }

    #[test]
    fn false_is_a_setting_where_go_keeps_it() {
        assert_ne!(
            opaque!({"automountServiceAccountToken": false}),
            opaque!({})
        );
        assert!(!opaque!({"securityContext": {"allowPrivilegeEscalation": false}}).is_unset());
        assert!(opaque!({"supplementalGroups": []}).is_unset());
    }

    #[test]
    fn text_that_only_looks_like_a_quantity_is_compared_as_text() {
        assert_ne!(opaque!({"value": "2Gi"}), opaque!({"value": "2048Mi"}));
    }

    #[test]
    fn defaults_do_not_make_a_copy_differ() {
        let declared = opaque!({"secret": {"secretName": "s"}});
        assert!(declared.is_within(&opaque!({"secret": {"secretName": "s", "defaultMode": 420}})));
        assert!(!declared.is_within(&opaque!({"secret": {"secretName": "other"}})));
        assert!(!declared.is_within(&opaque!({"emptyDir": {}})));
        assert!(!opaque!({"emptyDir": {}}).is_within(&declared));
        assert!(!opaque!({"privileged": false}).is_within(&opaque!({"privileged": true})));
    }
}
