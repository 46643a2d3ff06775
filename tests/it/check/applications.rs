//! `check` on the workloads that use a Dataset.

use serde_json::{Value, json};
use testbed::objects::{documents, fixture, named, with, yaml};

use super::check;
use crate::{
    gate::{check_with, fields},
    support::cases_in,
};

fn objects(name: &str) -> Vec<Value> {
    yaml(&fixture(&format!("applications/{name}.yaml")))
}

#[test]
fn each_mistake_is_one_warning_even_if_every_rule_denies() {
    for case in cases_in("applications") {
        let ran = check(&case.text, &["-n=demo", "-ojson", "--rule=all=deny"]);
        let found = fields(&ran);
        let verdicts = found.iter().map(|row| row.rsplit_once(' ').unwrap().0);
        assert_eq!(
            (ran.code, verdicts.collect::<Vec<_>>().concat()),
            (0, case.expected.replace("clean", "")),
            "{}",
            case.name
        );
    }
}

#[test]
fn a_workload_is_not_blamed_for_what_it_had_or_accepts() {
    let mut base = objects("claim-misspelt");
    let job = with(&base.pop().unwrap(), "spec: {parallelism: 2}");
    let accepting = with(
        &job,
        "metadata: {annotations: {admission.fluid.io/accept: claim-missing}}",
    );
    let input = [job];
    assert_eq!(check_with("--base", &base, &input, &["--strict"]).code, 1);
    let ran = check_with("--base", &objects("claim-misspelt"), &input, &["--strict"]);
    assert_eq!(ran.code, 0);
    let ran = check_with("--base", &base, &[accepting], &["--strict"]);
    assert_eq!((ran.code, ran.rows("accepted").len()), (0, 1));
}

#[test]
fn removing_a_dataset_that_a_workload_still_mounts_is_a_warning() {
    let before = objects("clean-sidecar");
    let claim = named("v1", "PersistentVolumeClaim", "demo", "cache");
    let unrelated = objects("clean-ordinary-claim").remove(2);
    for (input, expected) in [
        (
            &[before[2].clone()][..],
            &["warn claim-missing Dataset cache"][..],
        ),
        (&[before[2].clone(), claim], &[]),
        (&[unrelated], &[]),
    ] {
        let ran = check_with(
            "--previous",
            &before,
            input,
            &["-n=demo", "--rule=all=deny"],
        );
        assert_eq!(ran.rows("findings"), expected);
    }
}

#[test]
fn a_claim_is_not_said_to_be_elsewhere_if_its_namespace_is_a_guess() {
    let mut objects = objects("claim-in-another-namespace");
    objects[0]["metadata"]["namespace"] = "demo".into();
    objects[1]["metadata"]["namespace"] = "demo".into();
    objects[2]["metadata"]["namespace"].take();
    assert_eq!(check(documents(&objects), &["--strict"]).code, 0);
    assert_eq!(
        check(documents(&objects), &["--strict", "-n=speech"]).code,
        1
    );
}

#[test]
fn ordinary_workloads_draw_no_finding_and_no_error() {
    let mut objects = objects("clean-ordinary-claim");
    let template = objects[2]["spec"]["template"].clone();
    let meshed = with(
        &template,
        "metadata: {labels: {sidecar.istio.io/inject: 'true'}}",
    );
    for (version, kind, spec) in [
        ("v1", "Pod", template["spec"].clone()),
        (
            "apps/v1",
            "Deployment",
            json!({"replicas": "${N}", "template": meshed}),
        ),
        (
            "apps/v1",
            "DaemonSet",
            json!({"template": {"spec": {"containers": "${ALL}"}}}),
        ),
        (
            "batch/v1",
            "Job",
            json!({"template": {"spec": {"containers": [7]}}}),
        ),
        (
            "batch/v1",
            "CronJob",
            json!({"jobTemplate": {"spec": {"template": template}}}),
        ),
        ("example.com/v1", "Dataset", json!([template])),
    ] {
        let mut object = named(version, kind, "demo", "ordinary");
        object["spec"] = spec;
        objects.push(object);
    }
    let ran = check(documents(&objects), &["-n=demo", "--strict"]);
    assert_eq!((ran.code, &*ran.stderr), (0, ""), "{ran:?}");
}
