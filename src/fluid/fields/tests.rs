use std::{collections::BTreeSet, fs, path::PathBuf};

use serde_json::json;

use super::*;

/// Notes each way in which the table differs from a schema.
fn compare(
    kind: Kind,
    shape: Option<&Shape>,
    schema: &Value,
    path: &str,
    faults: &mut BTreeSet<String>,
) {
    // A CRD doesn't describe an object's metadata.
    if path.ends_with(".metadata") || path.ends_with(".status") {
        return;
    }
    let real = schema["properties"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    for name in shape.iter().flat_map(|shape| shape.keys()) {
        if !real.contains_key(*name) {
            faults.insert(format!("{path}.{name} is only in the table"));
        }
    }
    for (name, schema) in &real {
        let (field, path) = (
            shape.and_then(|shape| shape.get(name.as_str())),
            format!("{path}.{name}"),
        );
        if shape.is_some() && field.is_none() {
            faults.insert(format!("{path} is only in the CRD"));
        }
        if field.and_then(|field| field.default.as_ref()) != schema.get("default") {
            faults.insert(format!("{path} has the default {}", schema["default"]));
        }
        let (map, entries) = field.map_or((None, None), |field| {
            (field.of_map(kind), field.of_entries())
        });
        let (shape, other, schema) = match schema.get("items") {
            Some(items) => (entries, map, items),
            None => (map, entries, schema),
        };
        if other.is_some() {
            faults.insert(format!("{path} has another type"));
        }
        compare(kind, shape, schema, &path, faults);
    }
}

#[test]
fn the_table_has_the_fields_and_defaults_of_fluids_crds_and_no_others() {
    let Some(folder) = std::env::var_os("FLUID_CRDS").map(PathBuf::from) else {
        return eprintln!("skipped: FLUID_CRDS isn't set");
    };
    let (mut faults, mut compared) = (BTreeSet::new(), 0);
    for kind in Kind::fluid() {
        // No release has every kind.
        let Ok(crd) =
            fs::read_to_string(folder.join(format!("data.fluid.io_{}.yaml", kind.plural())))
        else {
            continue;
        };
        let crd = testbed::objects::yaml(&crd).remove(0);
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        compare(kind, root(kind), schema, kind.name(), &mut faults);
        compared += 1;
    }
    assert!(compared > 0 && faults.is_empty(), "{faults:#?}");
}

#[test]
fn every_kind_has_a_shape() {
    assert_eq!(
        Kind::fluid().find(|kind| !SHAPES.contains_key(kind.name())),
        None
    );
}

#[test]
fn a_default_is_added_only_where_its_map_is() {
    let mut runtime =
        json!({"spec": {"worker": {}, "master": {"replicas": 3}, "options": {"worker": {}}}});
    add_defaults(Kind::CacheRuntime, &mut runtime);
    let expected =
        json!({"worker": {"replicas": 1}, "master": {"replicas": 3}, "options": {"worker": {}}});
    assert_eq!(runtime["spec"], expected);
}
