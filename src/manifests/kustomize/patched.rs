//! Which fields a kustomization's patches read or write.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use serde_json::Value;

use super::{
    Folder,
    file::{Patch, Selector},
};
use crate::manifests::{
    Placement, obstacle::Obstacle, scan::AliasAllowance, source::SourceFile, split,
};

/// A field is known by its first two names, such as `spec` and `fuse`, because its parts depend on each other.
const DEPTH: usize = 2;

/// For each kind, the patched fields. The empty kind stands for every kind, and the empty field for the whole
/// object.
#[derive(Default)]
pub struct PatchedFields(HashMap<String, HashSet<Vec<String>>>);

impl PatchedFields {
    pub fn add_folder(&mut self, path: &Path, folder: &Folder) {
        let mut patches = folder.kustomization.patches();
        if folder.kustomization.has_custom_transforms()
            || !patches.all(|patch| self.add_patch(path, &patch).is_some())
        {
            self.add("", []);
        }
    }

    /// Whether a patch may touch the field with these names, in an object of this kind.
    pub fn has<'a>(&self, kind: &str, names: impl Iterator<Item = &'a str>) -> bool {
        let names: Vec<String> = names.take(DEPTH).map(Into::into).collect();
        let mut sets = [kind, ""].into_iter().filter_map(|kind| self.0.get(kind));
        sets.any(|fields| match &names[..] {
            // A patch finds its object by these.
            [name] if ["kind", "apiVersion"].contains(&name.as_str()) => true,
            [name] => fields
                .iter()
                .any(|field| field.first().is_none_or(|first| first == name)),
            _ => (0..=names.len()).any(|length| fields.contains(names.split_at(length).0)),
        })
    }

    /// Whether a patch may put an object of this kind in another namespace.
    pub fn moves(&self, kind: &str) -> bool {
        self.has(kind, ["metadata", "namespace"].into_iter())
    }

    /// `None` if the patch can't be read.
    fn add_patch(&mut self, folder: &Path, patch: &Patch) -> Option<()> {
        let source = match patch.path.as_ref().map(|path| folder.join(path)) {
            Some(file) if !file.is_file() => return None,
            Some(file) => {
                SourceFile::read(&file, Placement::Assumed, Err(Obstacle::NoFile)).ok()?
            }
            None => SourceFile::empty(folder).with(patch.inline.clone()),
        };
        let documents = split::documents(&source, &mut AliasAllowance::default(), |_, json| {
            Ok(json.to_owned())
        });
        for json in &documents.ok()? {
            let document: Value = serde_json::from_str(json).unwrap_or_default();
            let kind = match &patch.target {
                Some(target) => Some(target.kind.as_str()),
                None => document.get("kind").and_then(Value::as_str),
            };
            let literal = kind.filter(|kind| kind.bytes().all(|b| b.is_ascii_alphanumeric()));
            let kind = literal.unwrap_or_default();
            self.add_document(kind, &document);
            let Selector {
                labels,
                annotations,
                ..
            } = patch.target.clone().unwrap_or_default();
            for (section, selector) in [("labels", labels), ("annotations", annotations)] {
                if !selector.is_empty() {
                    self.add(kind, ["metadata", section]);
                }
            }
        }
        Some(())
    }

    fn add_document(&mut self, kind: &str, patch: &Value) {
        for operation in patch.as_array().into_iter().flatten() {
            let pointers = ["path", "from"].map(|key| operation.get(key)?.as_str());
            for pointer in pointers.into_iter().flatten() {
                self.add(kind, pointer.trim_start_matches('/').split_terminator('/'));
            }
        }
        for (name, value) in patch.as_object().into_iter().flatten() {
            match value {
                Value::Object(fields) if !fields.contains_key("$patch") => {
                    // A merge patch only finds its object by its namespace, and can't change that.
                    for field in fields.keys().filter(|field| *field != "namespace") {
                        self.add(kind, [name.as_str(), field]);
                    }
                }
                _ => self.add(kind, [name.as_str()]),
            }
        }
    }

    fn add<'a>(&mut self, kind: &str, names: impl IntoIterator<Item = &'a str>) {
        let field = names.into_iter().take(DEPTH).map(Into::into).collect();
        self.0.entry(kind.into()).or_default().insert(field);
    }
}
