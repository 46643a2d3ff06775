//! Turns manifests into the objects that the API server would send to the webhook.

use std::cell::LazyCell;

use serde_json::{Value, json};

use crate::{
    fluid::{
        Kind,
        fields::{self, Misspelling},
    },
    k8s::path::Path,
    manifests::Manifest,
};

/// The metadata that an update keeps from the stored object, because the API server or Fluid wrote it.
const KEPT_METADATA: [&str; 5] = [
    "uid",
    "creationTimestamp",
    "deletionTimestamp",
    "finalizers",
    "ownerReferences",
];

/// The old and the new object of an update. The new one keeps the old one's status.
pub fn old_and_new(old: &Manifest, new: &Manifest) -> [Manifest; 2] {
    let (mut stored, mut json) = (old.value(), new.value());
    if let Some(Value::Object(metadata)) = json.get_mut("metadata") {
        metadata.remove("deletionTimestamp");
        for key in KEPT_METADATA {
            if let Some(value) = stored.get("metadata").and_then(|stored| stored.get(key)) {
                metadata.entry(key).or_insert_with(|| value.clone());
            }
        }
    }
    if let Value::Object(fields) = &mut json {
        fields.remove("status");
        fields.extend(
            stored
                .get("status")
                .map(|status| ("status".into(), status.clone())),
        );
    }
    // An object from a cluster has its CRD's defaults. Without them, its manifest would look like an edit.
    for side in [&mut stored, &mut json] {
        let kind = new.kind().unwrap_or_default();
        drop_misspelt(kind, side, |_| false);
        fields::add_defaults(kind, side);
    }
    [old.with(&stored), new.with(&json)]
}

/// A manifest of the base, with each misspelling corrected that its `successor` in the input corrects.
///
/// Such a correction isn't treated as an edit. kubectl, Flux and Argo CD refuse an unknown field, so the old
/// manifest probably never ran.
pub fn as_meant<'a>(old: &Manifest, successor: impl Fn() -> Option<&'a Manifest>) -> Manifest {
    let new = LazyCell::new(|| successor().map(Manifest::value).unwrap_or_default());
    let mut json = old.value();
    let is_corrected = |meant: &Path| meant.find_in(&new).is_some();
    if drop_misspelt(old.kind().unwrap_or_default(), &mut json, is_corrected) {
        old.with(&json)
    } else {
        old.clone()
    }
}

/// Removes the misspelt fields, which the API server never stores. If `is_corrected` holds for the field that
/// was meant, that gets the value. Returns whether there were any.
fn drop_misspelt(kind: Kind, object: &mut Value, is_corrected: impl Fn(&Path) -> bool) -> bool {
    let mut has_any = false;
    fields::walk(kind, object, &mut |shape, written, path| {
        let known = shape.keys().copied();
        for (name, Misspelling { meant, .. }) in
            fields::misspellings(path, written, &known, |_, _| true)
        {
            has_any = true;
            let value = written.remove(&name);
            if let Some(value) = value.filter(|_| is_corrected(&path.clone().child(meant))) {
                written.entry(meant).or_insert(value);
            }
        }
    });
    has_any
}

/// A new object as the API server would create it: without a status, a uid or timestamps.
pub fn created(manifest: &Manifest) -> Manifest {
    let mut json = manifest.value();
    let server_fields = json!({"uid": null, "creationTimestamp": null, "deletionTimestamp": null});
    json_patch::merge(
        &mut json,
        &json!({"status": null, "metadata": server_fields}),
    );
    manifest.with(&json)
}
