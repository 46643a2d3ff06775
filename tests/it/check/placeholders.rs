//! Values that another tool fills in.

use std::{collections::BTreeSet, fs};

use serde_json::Value;
use testbed::{
    objects::{FLUID, documents, engine_pair, named, with, yaml},
    process::Folder,
};

use super::{check, check_in};
use crate::{gate::fields, support::cases};

#[test]
fn a_placeholder_draws_nothing_and_hides_no_mistake_beside_it() {
    for placeholder in ["${A:=b:c}", "{{ .a }}", "$(A)", "$A"] {
        let [dataset, runtime] = engine_pair("${NAMESPACE}", 0);
        let load = named(FLUID, "DataLoad", "${NAMESPACE}", "A");
        let objects = [
            (
                dataset,
                "spec: {mounts: [{name: a, mountPoint: 's3://A', path: A, options: {a: A}}]}",
            ),
            (
                runtime,
                "spec: {replicas: A, alluxioVersion: {image: 'a:A'}, podMetaData: {labels: {a: A}}}",
            ),
            (
                load,
                "spec: {dataset: {name: A, namespace: other}, policy: A, schedule: A}",
            ),
        ];
        let text = documents(&objects.map(|(object, patch)| with(&object, patch)));
        let text = text.replace("A\"", &format!("{placeholder}\""));
        let folder = Folder::default();
        let file = folder.write("a.yaml", &text);
        assert_eq!(
            fields(&check_in(&folder, &[".", "-ojson"])),
            ["warn name-misspelt spec.podMetaData"]
        );
        let ran = check_in(&folder, &[".", "--fix", "--strict"]);
        assert!(ran.code == 0 && !ran.stdout.contains("note"), "{ran:?}");
        assert_eq!(
            fs::read_to_string(file).unwrap(),
            text.replace("podMetaData", "podMetadata")
        );
    }
}

#[test]
fn no_fix_overwrites_a_placeholder() {
    let runtime = with(
        &engine_pair("a", 0)[1],
        "spec: {replicas: '${COUNT}', worker: {replicas: 2}}",
    );
    let folder = Folder::default();
    let file = folder.write("a.json", runtime.to_string());
    let ran = check_in(&folder, &[".", "--fix", "-ojson"]);
    assert_eq!(fields(&ran), ["warn field-ignored spec.worker.replicas"]);
    assert_eq!(fs::read_to_string(file).unwrap(), runtime.to_string());
}

#[test]
fn a_scripts_variable_hides_no_finding_about_what_holds_it() {
    let process = with(
        &named(FLUID, "DataProcess", "a", "b"),
        "spec: {dataset: {name: b, namespace: a, mountPath: /data},
            processor: {script: {image: a, source: 'ls ${HOME}'}, job: {podSpec: {}}}}",
    );
    assert_eq!(
        fields(&check(process.to_string(), &["-ojson"])),
        ["deny operation-invalid spec.processor"]
    );
}

fn scalars(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(scalars).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(scalars).collect(),
        scalar => vec![scalar],
    }
}

#[test]
fn a_placeholder_in_place_of_any_value_adds_no_finding() {
    let rules = |objects: &[Value]| -> BTreeSet<_> {
        let findings = fields(&check(documents(objects), &["-qojson", "-n=demo"]));
        findings
            .iter()
            .map(|row| row.split(' ').nth(1).unwrap().to_owned())
            .collect()
    };
    let (mut random, mut added) = (fastrand::Rng::with_seed(1), Vec::new());
    for case in cases()
        .into_iter()
        .filter(|case| case.expected == "clean" && !case.has_update())
    {
        let mut objects = yaml(&case.text);
        let before = rules(&objects);
        let object = random.choice(&mut objects).unwrap();
        let part = random.choice(["spec", "spec", "spec", "metadata"]).unwrap();
        if let Some(value) = object
            .get_mut(part)
            .and_then(|part| random.choice(scalars(part)))
        {
            *value = "${A}".into();
        }
        if !rules(&objects).is_subset(&before) {
            added.push((case.name, rules(&objects)));
        }
    }
    assert_eq!(added, []);
}
