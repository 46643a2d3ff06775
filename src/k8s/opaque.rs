//! JSON that is copied or compared, but not interpreted.

use std::{collections::BTreeSet, ops::Deref};

use mem_dbg::MemSize;
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{DeserializeOwned, Error},
};
use serde_json::{Value, value::RawValue};

use super::{decode, go_type::GoType, json::Fields, path::Path};

/// JSON that is held as text, because a tree of small values takes up to a hundred times as much memory.
///
/// Two values are equal if a Go client would read them alike: an empty value equals an absent one, and
/// `2Gi` equals `2048Mi`. Fluid makes both kinds of change when it writes an object back.
#[derive(Clone, Debug, Default, MemSize)]
pub struct Opaque(Option<Box<str>>);

impl Opaque {
    pub fn of(value: &impl Serialize) -> Self {
        Self(serde_json::to_string(value).ok().map(Into::into))
    }

    pub fn text(&self) -> &str {
        self.0.as_deref().unwrap_or("null")
    }

    pub fn value(&self) -> Value {
        let parsed = self.0.as_deref().map(serde_json::from_str);
        parsed.and_then(Result::ok).unwrap_or_default()
    }

    /// A field of an object, or null.
    pub fn get(&self, key: &str) -> Self {
        Self(field_of(self.text(), key).map(Into::into))
    }

    /// The names of an object's fields.
    pub fn keys(&self) -> Vec<String> {
        Node::open(self.text()).keys().map(Into::into).collect()
    }

    /// The value at a dotted path, or null.
    pub fn at(&self, path: &str) -> Self {
        self.at_names(path.split('.'))
    }

    /// The value below these nested fields, or null.
    pub fn at_names<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut names = names.into_iter();
        let found = names.try_fold(self.text(), field_of);
        Self(found.map(Into::into))
    }

    /// Whether the value holds anything besides the zero values that Go writes for omitted fields.
    pub fn has_content(&self) -> bool {
        (self.0.as_deref()).is_some_and(|text| has_content(text, GoType::default()))
    }

    /// The paths of the fields that differ in `new`. A field that `sections` lists is compared one level
    /// deeper.
    pub fn changes(&self, new: &Self, sections: &[&str]) -> Vec<Path> {
        let (a, b) = (Node::open(self.text()), Node::open(new.text()));
        let keys: BTreeSet<_> = a.keys().chain(b.keys()).collect();
        let mut paths = Vec::new();
        for key in keys {
            let [a, b] = [&a, &b].map(|node| node.field_or_null(key));
            let go_type = GoType::default().below(key);
            if sections.contains(&key) {
                let [a, b] = [a, b].map(|text| Self(Some(text.into())));
                paths.extend(
                    a.changes(&b, &[])
                        .into_iter()
                        .map(|below| Path::default().child(key).then(below)),
                );
            } else if (has_content(a, go_type) || has_content(b, go_type))
                && !is_equivalent(a, b, go_type)
            {
                paths.push(Path::default().child(key));
            }
        }
        paths
    }

    /// Whether the value sets nothing. `runAsNonRoot: false` does count as a setting.
    pub fn is_unset(&self) -> bool {
        is_equivalent(self.text(), "null", GoType::default())
    }

    /// Whether `other` has everything that `self` has. `other` may have more, such as the API server's
    /// defaults.
    pub fn is_subset_of(&self, other: &Self) -> bool {
        is_subset(self.text(), other.text(), GoType::default())
    }
}

impl PartialEq for Opaque {
    fn eq(&self, other: &Self) -> bool {
        is_equivalent(self.text(), other.text(), GoType::default())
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

/// A typed view together with the JSON that it was read from. The JSON also has the fields that the view
/// lacks.
#[derive(Clone, Debug, Default, MemSize)]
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

/// One level of a JSON value. The deeper levels stay text.
#[derive(Default)]
struct Node<'a> {
    fields: Option<Fields<'a>>,
    items: Vec<&'a RawValue>,
    scalar: Value,
}

impl<'a> Node<'a> {
    fn open(text: &'a str) -> Self {
        let mut node = Self::default();
        match text.as_bytes().first() {
            Some(b'{') => node.fields = Fields::parse(text),
            Some(b'[') => node.items = serde_json::from_str(text).unwrap_or_default(),
            _ => node.scalar = serde_json::from_str(text).unwrap_or_default(),
        }
        node
    }

    fn keys(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().flat_map(Fields::keys)
    }

    fn field(&self, key: &str) -> Option<&'a str> {
        self.fields.as_ref()?.raw(key)
    }

    fn field_or_null(&self, key: &str) -> &'a str {
        self.field(key).unwrap_or("null")
    }
}

fn field_of<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    // Most fields that the rules ask for are absent, and a search shows that sooner than a parser. The text is
    // serde's own, so a letter in it is never escaped.
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if is_plain && !text.contains(name) {
        return None;
    }
    Fields::parse(text)?.raw(name)
}

fn has_content(text: &str, go_type: GoType) -> bool {
    let node = Node::open(text);
    node.keys()
        .any(|key| has_content(node.field_or_null(key), go_type.below(key)))
        || node
            .items
            .iter()
            .any(|item| has_content(item.get(), go_type.item()))
        || go_type == GoType::Entry
        || !text.starts_with(['{', '[']) && !["null", "false", "0", "\"\""].contains(&text)
}

fn is_equivalent(a: &str, b: &str, go_type: GoType) -> bool {
    if a == b {
        return true;
    }
    let (a, b) = (Node::open(a), Node::open(b));
    let only_in_b = b.keys().filter(|key| a.field(key).is_none());
    go_type.normalize(&a.scalar) == go_type.normalize(&b.scalar)
        && a.items.len() == b.items.len()
        && (a.items.iter().zip(&b.items))
            .all(|(a, b)| is_equivalent(a.get(), b.get(), go_type.item()))
        && (a.keys().chain(only_in_b)).all(|key| {
            is_equivalent(
                a.field_or_null(key),
                b.field_or_null(key),
                go_type.below(key),
            )
        })
}

fn is_subset(subset: &str, superset: &str, go_type: GoType) -> bool {
    if subset == "null" || subset == superset {
        return true;
    }
    let (subset, superset) = (Node::open(subset), Node::open(superset));
    // List items are matched in order, which keeps this linear. Defaulting adds entries but never reorders
    // them.
    let mut superset_items = superset.items.iter();
    // Even an empty object must be matched, because `emptyDir: {}` is a setting.
    (subset.fields.is_none() || superset.fields.is_some())
        && go_type.normalize(&subset.scalar) == go_type.normalize(&superset.scalar)
        && (subset.items.iter()).all(|subset| {
            superset_items.any(|superset| is_subset(subset.get(), superset.get(), go_type.item()))
        })
        && (subset.keys()).all(|key| {
            is_subset(
                subset.field_or_null(key),
                superset.field_or_null(key),
                go_type.below(key),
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
    fn an_object_equals_what_go_writes_back() {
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
        assert!(
            declared.is_subset_of(&opaque!({"secret": {"secretName": "s", "defaultMode": 420}}))
        );
        assert!(!declared.is_subset_of(&opaque!({"secret": {"secretName": "other"}})));
        assert!(!declared.is_subset_of(&opaque!({"emptyDir": {}})));
        assert!(!opaque!({"emptyDir": {}}).is_subset_of(&declared));
        assert!(!opaque!({"privileged": false}).is_subset_of(&opaque!({"privileged": true})));
    }
}
