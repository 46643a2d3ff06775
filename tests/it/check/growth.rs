//! Inputs in which many objects use one large one. `cargo bench --bench check` has their times.

use serde_json::{Value, json};
use testbed::objects::{FLUID, documents, engine_pair, named, with};

use super::check;
use crate::{
    gate::fields,
    support::{Ran, assert_has, program},
};

#[test]
fn the_previews_of_patches_stay_in_proportion_to_the_input() {
    let [dataset, mut runtime] = engine_pair("a", 0);
    let secrets = (0..1000).map(|i| json!({"name": format!("{i:0>200}")}));
    runtime["spec"]["imagePullSecrets"] = secrets.collect();
    let pods = (0..50).map(|i| {
        with(
            &named("v1", "Pod", "a", &format!("app-{i}")),
            "{metadata: {labels: {serverless.fluid.io/inject: 'true'}},
              spec: {containers: [{name: a, volumeMounts: [{name: d, mountPath: /d}]}],
                     volumes: [{name: d, persistentVolumeClaim: {claimName: pair-0}}]}}",
        )
    });
    let objects: Vec<_> = [dataset, runtime].into_iter().chain(pods).collect();
    let report = check(documents(&objects), &["-ojson"]).json();
    assert_eq!(report["patches"].as_array().unwrap().len(), 5);
    assert_eq!(report["patchesLeftOut"], 45);
}

#[test]
fn a_target_is_looked_up_among_any_number_of_mounts() {
    let [mut dataset, runtime] = engine_pair("a", 0);
    let mount =
        |i| json!({"name": format!("m{i}"), "path": format!("/a/{i}"), "mountPoint": "s3://a"});
    dataset["spec"]["mounts"] = (0..2000).map(mount).collect();
    let load = with(
        &named(FLUID, "DataLoad", "a", "warm"),
        "spec: {dataset: {name: pair-0, namespace: a}, target: [{path: /a}, {path: /a/1999/b}, {path: /a/2000}]}",
    );
    let ran = check(documents(&[dataset, runtime, load]), &["-ojson"]);
    assert_eq!(fields(&ran), ["warn operation-invalid spec.target[2].path"]);
    assert_has(&ran.stdout, "and 1995 more");
}

#[test]
fn a_yaml_object_of_countless_values_is_refused_before_its_end_and_a_long_list_is_not() {
    let head = "apiVersion: data.fluid.io/v1alpha1\nkind: Dataset\nspec:\n";
    let ran = check(format!("{head}{}\t: [", "- {a: 1}\n".repeat(170_000)), &[]);
    assert_has(&ran.stderr, "this object has too many values");

    let item = format!("- {{kind: A, a: {}}}\n", Value::from(vec![1; 1000]));
    let ran = check(
        format!("kind: List\nitems:\n{}", item.repeat(510)),
        &["-ojson"],
    );
    assert_eq!(ran.json()["ignored"], 510);
}

#[test]
fn any_number_of_cores_gives_the_same_output_and_the_first_error() {
    let objects: Vec<_> = (0..300)
        .flat_map(|number| engine_pair("a", number))
        .map(|object| {
            with(
                &object,
                "spec: {podMetadata: {labels: {a: b}}, acessModes: []}",
            )
        })
        .collect();
    let broken = format!("{}\n---\n", documents(&objects)) + &"text\n---\n".repeat(300);
    for (input, expected) in [
        (documents(&objects), "[name-misspelt]"),
        (broken, "plain text"),
    ] {
        let [one, many] = ["1", "8"].map(|threads| {
            let mut check = program();
            check.args(["check", "-"]).env("RAYON_NUM_THREADS", threads);
            let ran = Ran::of(&mut check, input.as_bytes());
            ran.stdout + &ran.stderr
        });
        assert_has(&one, expected);
        assert!(one == many, "the output differs");
    }
}
