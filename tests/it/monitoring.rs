//! The alerts and the dashboard, against promtool and a real Prometheus.

use serde_json::{Value, json};
use testbed::{
    cluster::Cluster,
    eventually,
    http::Client,
    objects::{named, with, yaml},
    process::{Folder, Process},
    read, repo,
    server::Server,
    tools,
};

use crate::{
    monitor::misnamed,
    support::{assert_has, or_skip, program, shared},
};

fn chart_file(name: &str) -> Value {
    yaml(&read(&format!("deploy/chart/files/{name}"))).remove(0)
}

fn expressions(value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) if fields.contains_key("expr") => {
            vec![fields["expr"].as_str().unwrap().into()]
        }
        Value::Object(fields) => fields.values().flat_map(expressions).collect(),
        Value::Array(items) => items.iter().flat_map(expressions).collect(),
        _ => Vec::new(),
    }
}

/// Its dataset controller is crashing, and so a Dataset is stuck.
fn monitor_of_a_broken_fluid() -> Option<(Cluster, Server)> {
    let cluster = Cluster::with_fluid()?;
    for name in ["fluid-system", "team"] {
        cluster.add_namespace(name);
    }
    let labels = "{control-plane: dataset-controller}";
    let pod = format!(
        "{{metadata: {{labels: {labels}}}, spec: {{containers: [{{name: manager, image: a}}]}}}}"
    );
    let named = |version, kind| named(version, kind, "fluid-system", "dataset-controller");
    let deployment = format!(
        "{{metadata: {{labels: {labels}}}, spec: {{selector: {{matchLabels: {labels}}}, template: {pod}}}}}"
    );
    cluster.api.create_all(&[
        with(&named("apps/v1", "Deployment"), &deployment),
        with(&named("v1", "Pod"), &pod),
        misnamed("team", "1st"),
        with(
            &misnamed("team", "2nd"),
            "metadata: {annotations: {admission.fluid.io/skp: a}}",
        ),
    ]);
    let crashing = json!({"name": "manager", "image": "a", "imageID": "", "ready": false, "restartCount": 4,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}}});
    cluster.api.set_status(
        &named("v1", "Pod"),
        &json!({"phase": "Running", "containerStatuses": [crashing]}),
    );
    let flags = [
        "audit",
        "-A",
        "--every=1m",
        "--stuck-after=0s",
        "--kubeconfig",
        cluster.admin_config(),
    ];
    let monitor = Server::spawn(program().args(flags)).ready();
    Some((cluster, monitor))
}

#[test]
fn each_alert_fires_when_it_should_and_not_before() {
    or_skip!(tools::have(&["promtool"]).then_some(()));
    let output = tools::run(
        tools::command("promtool")
            .args(["test", "rules"])
            .arg(repo("tests/fixtures/alerts.yaml")),
    );
    assert!(output.contains("SUCCESS"), "{output}");
}

#[test]
fn every_query_finds_what_the_server_exports() {
    or_skip!(tools::have(&["prometheus"]).then_some(()));
    let (cluster, server) = or_skip!(shared());
    let scenario = cluster.add_scenario("monitored");
    cluster.api.dry_run(&scenario.workload("pod-worker")).ok();
    cluster
        .api
        .dry_run(&with(&scenario.dataset, "metadata: {name: 1st}"));
    cluster.caller(server).post("/mutate", &json!({}));

    // This `sync` selects no namespace, so it leaves the other tests' objects alone.
    let flags = [
        "sync",
        "--namespace-selector=none",
        "--kubeconfig",
        cluster.admin_config(),
    ];
    let sync = Server::spawn(program().args(flags)).ready();

    let (_broken_cluster, monitor) = or_skip!(monitor_of_a_broken_fluid());

    let folder = Folder::default();
    let job = |name: &str, server: &Server| {
        json!({
            "job_name": name,
            "scrape_interval": "1s",
            "static_configs": [{"targets": [server.admin.base.strip_prefix("http://")]}],
        })
    };
    let config = json!({"scrape_configs": [job("fluid-admission", server), job("fluid-admission-sync", &sync), job("fluid-admission-monitor", &monitor)]});
    let address = format!("{}:9090", cluster.ip);
    let mut prometheus = tools::command("prometheus");
    prometheus.args([
        "--config.file",
        &folder.write("config.yaml", config.to_string()),
        "--web.listen-address",
        &address,
    ]);
    let _prometheus =
        Process::start(prometheus.args(["--storage.tsdb.path", &folder.join("data")]));
    let client = Client::plain(&address);
    eventually("Prometheus is ready", || client.answers("/-/ready"));
    let series = |query: &str| {
        let form = query.bytes().fold("query=".to_owned(), |form, byte| {
            format!("{form}%{byte:02x}")
        });
        let reply = client.send(
            "POST",
            "/api/v1/query",
            "application/x-www-form-urlencoded",
            form.as_bytes(),
        );
        reply.unwrap().ok()["data"]["result"]
            .as_array()
            .unwrap()
            .len()
    };

    let page = read("docs/metrics.md");
    let exported = [server, &sync, &monitor]
        .map(|each| each.admin.get("/metrics").text)
        .concat();
    assert_has(&exported, "# TYPE fluid_admission_requests_total ");
    for metric in exported.lines().filter_map(|line| {
        line.strip_prefix("# TYPE fluid_admission_")?
            .split(' ')
            .next()
    }) {
        assert!(
            page.contains(&format!("| `{metric}` |")),
            "{metric} isn't documented"
        );
    }

    let panels = expressions(&chart_file("dashboard.json"));
    let alerts = expressions(&chart_file("alerts.yaml"));
    assert_eq!((panels.len(), alerts.len()), (19, 10));
    for query in &panels {
        eventually(query, || {
            series(&query.replace("$__rate_interval", "1m")) > 0
        });
    }
    for alert in &alerts {
        // Without its threshold the query must find series, or the alert could never fire.
        let measured = match alert.strip_prefix("absent") {
            Some(present) => present,
            None => alert
                .rsplit_once(['<', '>', '='])
                .unwrap()
                .0
                .trim_end_matches('='),
        };
        eventually(measured, || series(measured) > 0);
        let firing = series(alert);
        if alert.contains("controller-down") || alert.contains("stuck_datasets") {
            assert_eq!(firing, 1, "{alert}");
            continue;
        }
        // An alert on a rate may fire, because of the bad request above or the load of other tests.
        assert!(firing == 0 || alert.contains("rate("), "{alert}");
    }
}
