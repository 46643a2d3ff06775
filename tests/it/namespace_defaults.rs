//! `pod-metadata` and `image-pull-secrets` on a Namespace.

use serde_json::{Value, json};
use testbed::{
    cluster::Cluster,
    eventually,
    objects::{Recording, Scenario, documents, engine_pair, named, names, with},
};

use crate::{
    audit::audit,
    check::check,
    gate::fields,
    support::{assert_has, binary, or_skip},
};

pub fn annotations(metadata: &str, secrets: &str) -> Value {
    json!({"metadata": {"annotations": {
        "admission.fluid.io/pod-metadata": metadata,
        "admission.fluid.io/image-pull-secrets": secrets,
    }}})
}

fn namespace(name: &str, metadata: &str, secrets: &str) -> Value {
    with(
        &named("v1", "Namespace", "", name),
        &annotations(metadata, secrets).to_string(),
    )
}

#[test]
fn the_preview_names_the_namespace_on_every_engine_and_the_runtime_wins() {
    let defaults = namespace("a", "labels: {team: default, site: default}", "shared, own");
    let own = annotations("labels: {team: own}", "own").to_string();
    let cache = Scenario::new("a").runtime;
    for runtime in (0..5)
        .map(|engine| engine_pair("a", engine)[1].clone())
        .chain([cache])
    {
        let report = check(
            documents(&[defaults.clone(), with(&runtime, &own)]),
            &["-ojson"],
        )
        .json();
        let pods = report["runtimes"][0]["pods"].as_array().unwrap();
        assert!(!pods.is_empty());
        for pod in pods {
            let gets = pod["gets"].as_array().unwrap();
            let origins = ["team", "site", "own", "shared"].map(|name| {
                let all = gets.iter().filter(|field| field["name"] == name);
                all.map(|field| field["from"].as_str().unwrap())
                    .collect::<String>()
            });
            assert_eq!(
                origins,
                ["annotation", "namespace", "annotation", "namespace"],
                "{pod}"
            );
        }
    }
}

#[test]
fn jindos_older_fields_for_labels_win_too() {
    let runtime = with(
        &engine_pair("a", 2)[1],
        "spec: {labels: {team: own}, worker: {labels: {site: own}}}",
    );
    let defaults = namespace("a", "labels: {team: default, site: default}", "");
    let report = check(documents(&[defaults, runtime]), &["-ojson"]).json();
    let pods = &report["runtimes"][0]["pods"];
    assert_eq!(
        [0, 1].map(|pod| names(&pods[pod]["gets"])),
        [vec!["site"], vec![]]
    );
}

#[test]
fn check_warns_of_a_mistake_and_denies_nothing() {
    let at = |key: &str| {
        format!(r#"warn pod-metadata-invalid metadata.annotations["admission.fluid.io/{key}"]"#)
    };
    for (metadata, secrets, expected) in [
        ("label: {a: b}", "a", at("pod-metadata")),
        (
            "labels: {a: b c}",
            "a",
            at("pod-metadata") + r#".labels["a"]"#,
        ),
        (
            "labels: {job-name: a}",
            "a",
            at("pod-metadata") + r#".labels["job-name"]"#,
        ),
        (
            "labels: {app: a}",
            "a",
            at("pod-metadata") + r#".labels["app"]"#,
        ),
        ("", "a b", at("image-pull-secrets")),
    ] {
        let ran = check(
            namespace("a", metadata, secrets).to_string(),
            &["-ojson", "--rule=all=deny"],
        );
        assert_eq!((ran.code, fields(&ran)), (0, vec![expected]));
        assert_eq!(ran.json()["findings"][0]["namespace"], "");
    }
}

#[test]
fn every_patched_pod_gets_them_without_a_request_and_a_mistake_blocks_nothing() {
    let cluster = or_skip!(Cluster::with_fluid());
    let (api, recording) = (&cluster.api, Recording::of("v1.0.8"));
    cluster.add_recording(&recording);
    let scenario = cluster.add_scenario("cached");
    let server = cluster.serve(binary(), &[]);
    let mut pods = recording.workloads.clone();
    pods.extend(["pod-worker", "pod-client", "pod-loader"].map(|name| scenario.workload(name)));
    pods.retain(|pod| pod["kind"] == "Pod");
    let annotate = |metadata: &str, secrets| {
        ["team-a", "team-b", "cached"].map(|name| {
            let reply = api.patch(
                &named("v1", "Namespace", "", name),
                &annotations(metadata, secrets),
            );
            assert!(reply.is_ok(), "{reply:?}");
            reply.warnings.concat()
        })
    };
    let has_defaults = |pod: &Value| {
        let created = api.dry_run(pod).ok();
        created["metadata"]["labels"]["site"] == "north"
            && names(&created["spec"]["imagePullSecrets"]).contains(&"shared")
    };

    assert_eq!(annotate("labels: {site: north}", "shared"), [""; 3]);
    eventually("the last edit has arrived", || {
        has_defaults(pods.last().unwrap())
    });
    let live_reads = || server.metric("lookups_total", &["Namespace", "live"]);
    let before = live_reads();
    let lacking = pods.iter().filter(|pod| !has_defaults(pod));
    assert_eq!(
        lacking
            .map(|pod| pod["metadata"].to_string())
            .collect::<Vec<_>>(),
        [""; 0]
    );
    assert_eq!(live_reads(), before);

    let long = format!(
        "{{labels: {{site: north}}, annotations: {{a: {}}}}}",
        "a".repeat(40_000)
    );
    annotate(&long, "shared");
    eventually("defaults too long to keep are read live", || {
        has_defaults(pods.last().unwrap()) && live_reads() > before
    });

    assert_has(
        &annotate("labels: [site]", "shared, Not Valid")[0],
        "[pod-metadata-invalid]",
    );
    let worker = scenario.workload("pod-worker");
    eventually("the edit has arrived", || !has_defaults(&worker));
    let created = api.create(&worker).ok();
    assert!(names(&created["spec"]["imagePullSecrets"]).contains(&"shared"));
    eventually("both mistakes have an Event", || {
        let events = Value::from(api.list(&named("v1", "Event", "cached", ""))).to_string();
        events.contains("pod-metadata skipped") && events.contains("Not Valid")
    });
    assert_has(
        &audit(&cluster, &["-n=cached"]).rows("findings").concat(),
        "warn pod-metadata-invalid Namespace cached",
    );

    annotate("labels: {site: south}", "mirror");
    let found = audit(&cluster, &["-n=cached"]).stdout;
    for text in [
        "its Namespace's defaults",
        r#"lacks the pull secret \"mirror\""#,
    ] {
        assert_has(&found, text);
    }
    audit(&cluster, &["-n=cached", "--fix"]);
    assert_eq!(api.get(&worker).ok()["metadata"]["labels"]["site"], "south");
}

#[test]
fn audit_says_that_a_template_still_has_a_replaced_secret() {
    let cluster = or_skip!(Cluster::with_fluid());
    let (api, team) = (&cluster.api, cluster.add_namespace("a"));
    let [dataset, runtime] = engine_pair("a", 0);
    api.create(&dataset).ok();
    let runtime = api.create(&runtime).ok();
    let mut workers = with(
        &named("apps/v1", "StatefulSet", "a", "pair-0-worker"),
        "spec: {selector: {matchLabels: &a {a: b}}, template: {metadata: {labels: *a},
            spec: {imagePullSecrets: [{name: old}], containers: [{name: a, image: a}]}}}",
    );
    workers["metadata"]["ownerReferences"] = json!([{
        "apiVersion": runtime["apiVersion"], "kind": runtime["kind"], "name": "pair-0", "uid": runtime["metadata"]["uid"],
    }]);
    api.create(&workers).ok();
    for (secrets, default, is_reported) in [
        ("[{name: old}]", "", false),
        ("[{name: old}, {name: new}]", "", false),
        ("[{name: new}]", "", true),
        ("[]", "", false),
        ("[]", "new", true),
        ("[{name: new}]", "old", false),
    ] {
        api.patch(
            &runtime,
            &with(
                &json!({}),
                &format!("spec: {{imagePullSecrets: {secrets}}}"),
            ),
        )
        .ok();
        api.patch(&team, &annotations("", default)).ok();
        let found = audit(&cluster, &["-n=a"]).stdout;
        let says_so = found.contains(r#"still have the pull secret \"old\", and not \"new\""#);
        assert_eq!(says_so, is_reported, "{secrets} {default}: {found}");
    }
}
