//! Accepting one finding, and observing before enforcing.

use serde_json::{Value, json};
use testbed::{
    cluster::Cluster,
    eventually,
    objects::{capture, engine_pair, named, with},
};

use crate::support::{Standalone, assert_has, binary, or_skip};

const NO_QUOTA: &str = "spec: {tieredstore: {levels: [{mediumtype: SSD, path: /a}]}}";
const TWO_PATHS: &str =
    "spec: {tieredstore: {levels: [{mediumtype: SSD, path: '/a,/b', quota: 1Gi}]}}";

fn broken(namespace: &str) -> Value {
    with(&engine_pair(namespace, 0)[1], NO_QUOTA)
}

fn crashing(namespace: &str) -> Value {
    with(&engine_pair(namespace, 2)[1], TWO_PATHS)
}

fn annotated(object: &Value, key: &str, value: &str) -> Value {
    let mut object = object.clone();
    object["metadata"]["annotations"][format!("admission.fluid.io/{key}")] = value.into();
    object
}

fn answer(webhook: &Standalone, object: &Value) -> Value {
    let mut review = with(
        &capture("cacheruntime-create"),
        "request: {userInfo: {username: dev}}",
    );
    review["request"]["kind"]["kind"] = object["kind"].clone();
    review["request"]["name"] = object["metadata"]["name"].clone();
    review["request"]["object"] = object.clone();
    webhook.client.post("/validate", &review).ok()["response"].take()
}

#[test]
fn an_accepted_finding_fails_nothing_and_stays_visible() {
    let webhook = Standalone::start(&engine_pair("team-a", 0)[..1], &[]);
    let accepting = |value| answer(&webhook, &annotated(&broken("team-a"), "accept", value));
    for value in [
        "tiered-store-invalid",
        "field-ignored, tiered-store-invalid:spec.tieredstore",
    ] {
        let answer = accepting(value);
        assert_eq!(
            (&answer["allowed"], answer.get("warnings")),
            (&json!(true), None),
            "{answer}"
        );
        assert_has(
            &answer["auditAnnotations"]["accepted"].to_string(),
            "[tiered-store-invalid] spec.tieredstore.levels[0].quota",
        );
    }
    assert_eq!(
        webhook
            .server
            .metric("findings_total", &["tiered-store-invalid", "accepted"]),
        2
    );
    assert_eq!(
        accepting("tiered-store-invalid:spec.worker")["allowed"],
        false
    );
    let misspelt = accepting("tiered-store-invaled");
    assert_eq!(misspelt["allowed"], false);
    assert_has(&misspelt["warnings"].to_string(), "tiered-store-invaled");
    let skipping = answer(&webhook, &annotated(&broken("team-a"), "skip", "true"));
    assert_has(
        &skipping["status"].to_string(),
        "annotate admission.fluid.io/accept",
    );
}

#[test]
fn nobody_can_accept_a_crash_or_what_the_operator_has_set_to_deny() {
    let webhook = Standalone::start(&[], &["--rule=tiered-store-invalid=deny"]);
    for (object, rule) in [
        (broken("team-a"), "tiered-store-invalid"),
        (crashing("team-a"), "controller-crash"),
    ] {
        let answer = answer(&webhook, &annotated(&object, "accept", rule));
        assert_eq!(answer["allowed"], false);
        assert_has(&answer["status"].to_string(), "can't be accepted");
    }
}

#[test]
fn a_would_be_denial_says_so_in_its_text_the_log_and_the_metrics() {
    let flags = [
        "--rule=all=warn",
        "--rule=controller-crash=deny",
        "--log-format=json",
    ];
    let webhook = Standalone::start(&engine_pair("team-a", 0)[..1], &flags);
    let warned = answer(&webhook, &broken("team-a"));
    assert_eq!(warned["allowed"], true);
    assert_has(
        warned["warnings"][0].as_str().unwrap(),
        "AlluxioRuntime/pair-0: [tiered-store-invalid] spec.tieredstore.levels[0].quota: this would be denied: ",
    );
    let mut probe = with(
        &capture("cacheruntime-create"),
        "request: {name: 0-fluid-admission-probe, dryRun: true, kind: {kind: AlluxioRuntime}}",
    );
    probe["request"]["object"] = broken("team-a");
    let probed = webhook.client.post("/validate", &probe);
    assert_has(&probed.text, "this would be denied");
    probe["request"]["name"] = "pair-0".into();
    assert_has(
        &webhook.client.post("/validate", &probe).text,
        "this would be denied",
    );
    assert_eq!(
        webhook
            .server
            .metric("would_deny_total", &["tiered-store-invalid"]),
        1
    );
    webhook.server.await_log("would be denied");
    webhook.server.await_log(r#""user":"dev""#);
    assert_eq!(answer(&webhook, &crashing("team-a"))["allowed"], false);
}

#[test]
fn in_a_namespace_in_warn_mode_only_a_crash_is_denied() {
    let cluster = or_skip!(Cluster::with_fluid());
    let (api, _server) = (&cluster.api, cluster.serve(binary(), &[]));
    let label = |mode: Value| {
        let patch = json!({"metadata": {"labels": {"admission.fluid.io/mode": mode}}});
        api.patch(&named("v1", "Namespace", "", "trial"), &patch)
            .ok();
    };
    cluster.add_namespace("trial");
    label("warn".into());
    eventually("it only warns", || {
        api.dry_run(&broken("trial"))
            .warnings
            .concat()
            .contains("this would be denied")
    });
    assert_eq!(api.dry_run(&crashing("trial")).code, 403);
    assert_eq!(api.dry_run(&broken("probe")).code, 403);
    label(Value::Null);
    eventually("it denies", || api.dry_run(&broken("trial")).code == 403);
}
