//! Builds a JSON Patch that is sure to apply. It is written as text at once, because the webhook only sends it.

use std::ops::Range;

use json_patch::{PatchOperation, jsonptr::Token};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::k8s::{opaque::Opaque, path::Path};

/// A buffer of this size holds the patch of a typical loader without growing.
const USUAL_BYTES: usize = 4096;

#[derive(Debug, Default)]
pub struct Patch {
    /// A JSON list, or nothing.
    json: Vec<u8>,
    last_value: ValueRef,
}

/// Where a [`Patch`] has the value of one of its operations.
#[derive(Clone, Debug, Default)]
pub struct ValueRef(Range<usize>);

/// A map or list in the object. If it is absent or null, the first write creates it.
#[derive(Debug)]
pub struct Parent {
    /// A JSON Pointer.
    path: String,
    exists: bool,
}

impl Parent {
    pub fn root() -> Self {
        Self {
            path: String::new(),
            exists: true,
        }
    }

    /// `self` must exist by the time that the child is written to.
    pub fn child(&self, key: &str, exists: bool) -> Self {
        Self {
            path: [&self.path, "/", Token::new(key).encoded()].concat(),
            exists,
        }
    }
}

impl Patch {
    pub fn set(&mut self, map: &mut Parent, key: &str, value: &(impl Serialize + ?Sized)) {
        self.create(map, &serde_json::Map::new());
        self.push(
            "add",
            [&map.path, "/", Token::new(key).encoded()],
            Some(value),
        );
    }

    /// Sets a field of `object`, and creates any of the field's parents that are absent.
    pub fn set_in(&mut self, object: &Opaque, path: &Path, value: &Value) {
        let names: Vec<_> = path.names().collect();
        let Some((key, parents)) = names.split_last() else {
            return;
        };
        let (mut parent, mut current) = (Parent::root(), object.clone());
        for name in parents {
            self.create(&mut parent, &serde_json::Map::new());
            current = current.get(name);
            parent = parent.child(name, current.text() != "null");
        }
        self.set(&mut parent, key, value);
    }

    /// Returns false if the item can't be written as JSON.
    pub fn append(&mut self, list: &mut Parent, item: &impl Serialize) -> bool {
        self.create(list, &[(); 0]);
        self.push("add", [&list.path, "/", "-"], Some(item))
    }

    pub fn remove(&mut self, map: &Parent, key: &str) {
        self.push::<()>("remove", [&map.path, "/", Token::new(key).encoded()], None);
    }

    pub fn is_empty(&self) -> bool {
        self.json.is_empty()
    }

    pub fn json(&self) -> &[u8] {
        &self.json
    }

    pub fn operations(&self) -> Vec<PatchOperation> {
        serde_json::from_slice(&self.json).unwrap_or_default()
    }

    pub fn last_value(&self) -> ValueRef {
        self.last_value.clone()
    }

    pub fn value(&self, ValueRef(range): &ValueRef) -> Value {
        let json = self.json.get(range.clone()).unwrap_or_default();
        serde_json::from_slice(json).unwrap_or_default()
    }

    pub fn apply(&self, object: &mut Value) -> Result<(), json_patch::PatchError> {
        json_patch::patch(object, &self.operations())
    }

    fn create(&mut self, parent: &mut Parent, empty: &impl Serialize) {
        if !parent.exists {
            parent.exists = self.push("add", [&parent.path, "", ""], Some(empty));
        }
    }

    /// Adds an operation. If its value can't be written, leaves the patch as it was and returns false.
    fn push<V: Serialize + ?Sized>(
        &mut self,
        op: &str,
        path: [&str; 3],
        value: Option<&V>,
    ) -> bool {
        let json = &mut self.json;
        let (start, closing) = (json.len().saturating_sub(1), json.pop());
        if closing.is_none() {
            json.reserve(USUAL_BYTES);
        }
        for text in [
            closing.map_or("[", |_| ","),
            r#"{"op":""#,
            op,
            r#"","path":"#,
        ] {
            json.extend_from_slice(text.as_bytes());
        }
        let [parent, slash, key] = path;
        let mut written = serde_json::Serializer::new(&mut *json)
            .collect_str(&format_args!("{parent}{slash}{key}"));
        if let Some(value) = value {
            json.extend_from_slice(br#","value":"#);
            let value_start = json.len();
            written = written.and_then(|()| serde_json::to_writer(&mut *json, value));
            self.last_value = ValueRef(value_start..json.len());
        }
        json.extend_from_slice(b"}]");
        if written.is_err() {
            json.truncate(start);
            json.extend(closing);
        }
        written.is_ok()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_stays_text_in_its_path() {
        let (mut patch, key) = (Patch::default(), "a/~0\"},{\\\n");
        patch.set(&mut Parent::root().child(key, false), key, key);
        assert_eq!(patch.value(&patch.last_value()), key);
        let mut object = json!({});
        patch.apply(&mut object).unwrap();
        assert_eq!(object, json!({key: {key: key}}));
    }

    #[test]
    fn an_item_that_cant_be_written_leaves_the_patch_whole() {
        let (mut patch, mut list) = (Patch::default(), Parent::root().child("a", true));
        let not_json = BTreeMap::from([([1], 1)]);
        assert!(!patch.append(&mut list, &not_json) && patch.is_empty());
        assert!(patch.append(&mut list, &1) && !patch.append(&mut list, &not_json));
        assert_eq!(patch.json(), br#"[{"op":"add","path":"/a/-","value":1}]"#);
    }
}
