//! The Helm chart, with real Helm.

use std::collections::HashSet;

use serde_json::{Value, json};
use testbed::{
    cluster::{Cluster, NAME},
    eventually,
    objects::{self, named, yaml},
    pki::Ca,
    process::Folder,
    read, repo,
    server::Server,
    tools::{self, run},
};

use crate::{
    install,
    support::{Ran, assert_has, binary, or_skip, program},
};

pub const EVERYTHING: &str = "
image: {repository: registry.example.com/fluid-admission, tag: '1'}
imagePullSecrets: [{name: registry}]
nodeSelector: {pool: system}
tolerations: [{operator: Exists}]
priorityClassName: system-cluster-critical
podLabels: {team: platform}
podAnnotations: {a: b}
namespaceSelector: {matchExpressions: [{key: frozen, operator: DoesNotExist}]}
failurePolicy: {pods: Ignore, rules: Ignore}
rules: {edit-ignored: off, thinruntime-terminating: warn}
networkPolicy: {enabled: true, metricsFrom: [{namespaceSelector: {}}]}
dashboard: {enabled: true}
audit: {enabled: true}
sync: {enabled: true}
";

fn template(values: &str) -> Ran {
    let mut helm = tools::command("helm");
    helm.args([
        "template",
        NAME,
        "--namespace",
        NAME,
        "--kube-version=1.30.0",
        "--skip-tests",
        "--values=-",
    ]);
    Ran::of(helm.arg(repo("deploy/chart")), values.as_bytes())
}

fn rendered(values: &str, kind: &str) -> Vec<Value> {
    let ran = template(values);
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    yaml(&ran.stdout)
        .into_iter()
        .filter(|object| object["kind"] == kind)
        .collect()
}

/// Runs the chart's `install` or `upgrade`.
fn helm(cluster: &Cluster, helm: &str, arguments: &[&str], values: &str) -> Ran {
    Ran::of(&mut cluster.helm(helm, arguments, values), b"")
}

fn is_registered(cluster: &Cluster) -> bool {
    Cluster::registrations()
        .iter()
        .any(|registration| cluster.api.get(registration).is_ok())
}

#[test]
fn install_yaml_is_what_the_chart_renders() {
    or_skip!(tools::have(&["helm"]).then_some(()));
    // Helm 3 and 4 order them differently.
    let objects = |text: &str| {
        yaml(text)
            .iter()
            .map(Value::to_string)
            .collect::<HashSet<_>>()
    };
    let committed = read("deploy/install.yaml");
    assert!(
        objects(&committed) == objects(&template("createNamespace: true").stdout),
        "run `make manifests`"
    );
    assert_eq!(
        rendered("{}", "Deployment")[0]["spec"]["template"]["spec"]["containers"][0]["image"],
        concat!("fluid-admission:", env!("CARGO_PKG_VERSION"))
    );
}

#[test]
fn a_missing_monitor_raises_an_alert_only_if_it_is_enabled() {
    or_skip!(tools::have(&["helm", "promtool"]).then_some(()));
    for is_enabled in [false, true] {
        let values = format!("{{alerts: {{enabled: true}}, monitor: {{enabled: {is_enabled}}}}}");
        let rules = rendered(&values, "PrometheusRule")[0]["spec"].to_string();
        assert_eq!(rules.contains("FluidAdmissionMonitorMissing"), is_enabled);
        let folder = Folder::default();
        let file = folder.write("rules.json", rules);
        tools::run(tools::command("promtool").args(["check", "rules", &file]));
    }
}

#[test]
fn wrong_values_are_refused() {
    or_skip!(tools::have(&["helm"]).then_some(()));
    for (values, cause) in [
        ("replicas: 3", "replicas"),
        ("rules: {typo: warn}", "typo"),
        ("rules: {name-invalid: maybe}", "name-invalid"),
        ("failurePolicy: {pods: fail}", "failurePolicy"),
        ("tls: {mode: secret}", "tls.secret"),
        ("{hostNetwork: true, ports: {webhook: 10250}}", "kubelet"),
        ("sync: {rate: 0}", "rate"),
    ] {
        let ran = template(values);
        assert_ne!(ran.code, 0, "{values}");
        assert_has(&ran.stderr, cause);
    }
}

#[test]
fn cert_manager_mode_leaves_the_bundle_to_its_injector() {
    or_skip!(tools::have(&["helm"]).then_some(()));
    let values = "{tls: {mode: cert-manager}, serviceMonitor: {enabled: true}, alerts: {enabled: true, labels: {a: b}}}";
    let certificate = rendered(values, "Certificate").pop().unwrap();
    assert_eq!(
        certificate["spec"]["dnsNames"],
        json!(["fluid-admission.fluid-admission.svc"])
    );
    let pod = &rendered(values, "Deployment")[0]["spec"]["template"]["spec"];
    assert_eq!(
        pod["volumes"][0]["secret"]["secretName"],
        certificate["spec"]["secretName"]
    );
    let registration = &rendered(values, "MutatingWebhookConfiguration")[0];
    assert_eq!(
        registration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"],
        "fluid-admission/fluid-admission"
    );
    let may_write_the_bundle = |values| {
        let cluster_roles = rendered(values, "ClusterRole");
        let mut rules = cluster_roles
            .iter()
            .flat_map(|role| role["rules"].as_array().unwrap());
        rules.any(|rule| {
            rule["resources"]
                .to_string()
                .contains("webhookconfigurations")
                && rule["verbs"] != json!(["get", "list"])
        })
    };
    assert!(may_write_the_bundle("{}") && !may_write_the_bundle(values));
    assert_eq!(
        rendered(values, "PrometheusRule")[0]["spec"]["groups"][0]["rules"]
            .as_array()
            .unwrap()
            .len(),
        10
    );
    assert_eq!(
        rendered(values, "ServiceMonitor")[0]["spec"]["endpoints"][0]["port"],
        "metrics"
    );
}

#[test]
fn install_upgrade_and_uninstall_with_helm_3() {
    install_upgrade_and_uninstall("helm3");
}

#[test]
fn install_upgrade_and_uninstall_with_helm_4() {
    install_upgrade_and_uninstall("helm");
}

fn install_upgrade_and_uninstall(tool: &str) {
    or_skip!(tools::have(&[tool]).then_some(()));
    let mut cluster = or_skip!(Cluster::start(&[]));
    cluster.add_crds(&objects::crds());
    cluster.start_controllers();
    let (api, scenario) = (&cluster.api, cluster.add_scenario("team-a"));
    let worker = scenario.workload("pod-worker");
    let namespace = cluster.add_namespace(NAME);
    api.patch(
        &namespace,
        &json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}),
    )
    .ok();

    // No kubelet runs the pods, which to Helm is the same as a wrong image.
    let documented = [
        "upgrade",
        "--install",
        "--create-namespace",
        "--atomic",
        "--timeout=5s",
    ];
    assert_has(
        &helm(&cluster, tool, &documented, "sync: {enabled: true}").stderr,
        "uninstalled",
    );
    assert!(!is_registered(&cluster));

    assert_eq!(helm(&cluster, tool, &["install"], "{}").code, 0);
    eventually("the pods pass Pod Security", || {
        api.list(&named("v1", "Pod", NAME, "")).len() >= 2
    });
    let server = cluster
        .spawn_replica(binary(), &cluster.service_address(), 6443, &[])
        .ready();
    cluster.await_webhooks();

    install::helm_test_proves_the_path(&cluster, tool, true);
    install::being_first_shows_the_labels_to_an_injector(&cluster, tool, &worker);

    // With the server gone, a bundle that the upgrade wiped would stay wiped.
    drop(server);
    install::helm_test_proves_the_path(&cluster, tool, false);
    let config = || api.get(&Cluster::registrations()[0]).ok()["webhooks"][0].take();
    let before = config();
    let upgraded = helm(&cluster, tool, &["upgrade"], EVERYTHING);
    assert_eq!(upgraded.code, 0, "{}", upgraded.stderr);
    assert_eq!(
        (&config()["clientConfig"], &config()["failurePolicy"]),
        (&before["clientConfig"], &json!("Ignore"))
    );

    let pod = api
        .get(&named("batch/v1", "CronJob", NAME, "fluid-admission-audit"))
        .ok();
    let template = &pod["spec"]["jobTemplate"]["spec"]["template"];
    let (metadata, pod) = (&template["metadata"], &template["spec"]);
    assert_eq!(
        [&metadata["labels"]["team"], &metadata["annotations"]["a"]],
        ["platform", "b"]
    );
    let mut as_pod = named("v1", "Pod", NAME, "audit");
    as_pod["spec"] = pod.clone();
    api.dry_run(&as_pod).ok();
    api.create(&worker).ok();
    let account = cluster.kubeconfig(&cluster.token(NAME, "fluid-admission-audit"), 6443);
    let audit = Ran::of(
        program()
            .args(arguments(pod))
            .args(["--kubeconfig", &account, "-ojson"]),
        b"",
    );
    assert_eq!(
        audit.json()["errors"],
        json!([]),
        "the CronJob's account may do all that it needs"
    );
    assert_eq!(
        audit.rows("fixed"),
        ["mend pod-metadata-stale Pod imagenet-worker-0"]
    );

    assert_has(
        &audit.rows("findings").join("\n"),
        "warn pod-pull-secret-missing",
    );

    serves_from_a_secret(&cluster, tool);

    run(cluster
        .tool(tool)
        .args(["uninstall", NAME, "--namespace", NAME]));
    assert!(!is_registered(&cluster));
    eventually("pods are created without the webhook", || {
        api.dry_run(&scenario.workload("pod-master")).is_ok()
    });
}

/// Runs the Deployment's own arguments, with only the addresses and the mount's path changed.
fn serves_from_a_secret(cluster: &Cluster, tool: &str) {
    let (ca, mount) = (Ca::default(), Folder::default());
    let values = json!({"tls": {"mode": "secret", "secret": {"name": "mine", "caBundle": ca.pem()}}, "rules": {"edit-ignored": false}});
    // The server has owned caBundle until now.
    let upgrade: &[_] = if tool == "helm3" {
        &["upgrade"]
    } else {
        &["upgrade", "--force-conflicts"]
    };
    let upgraded = helm(cluster, tool, upgrade, &values.to_string());
    assert_eq!(upgraded.code, 0, "{}", upgraded.stderr);
    let pair = ca.issue("fluid-admission.fluid-admission.svc");
    mount.write("tls/tls.crt", pair.certificate);
    mount.write("tls/tls.key", pair.key);

    let deployment = cluster
        .api
        .get(&named("apps/v1", "Deployment", NAME, NAME))
        .ok();
    let arguments =
        arguments(&deployment["spec"]["template"]["spec"]).filter(|flag| !flag.contains("listen="));
    let account = cluster.kubeconfig(&cluster.token(NAME, NAME), 6443);
    let mut serve = program();
    serve
        .current_dir(mount.path())
        .args(arguments.map(|flag| flag.replace("=/tls", "=tls")));
    let _server = Server::spawn(serve.args([
        "--listen",
        &cluster.service_address(),
        "--kubeconfig",
        &account,
    ]))
    .ready();
    cluster.await_webhooks();
}

pub fn arguments(pod: &Value) -> impl Iterator<Item = &str> {
    pod["containers"][0]["args"]
        .as_array()
        .unwrap()
        .iter()
        .map(|flag| flag.as_str().unwrap())
}
