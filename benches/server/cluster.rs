//! Behind a real API server.

use std::{thread, time::Instant};

use serde_json::{Value, json};
use testbed::{
    cluster::Cluster,
    eventually,
    objects::{Scenario, capture, crds, engine_pair, thin_profile, with, yaml},
    server::Server,
    workloads,
};

use crate::{binary, percentile, subjects::previous_binary};

const SAMPLES: usize = 3000;
const RUNTIMES: usize = 10_000;

/// Makes the patch that we make for the captured worker, with no look-up.
const POLICY: &str = r#"
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: same-patch}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: policy}}
    resourceRules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [JSONPatch{op: "add", path: "/metadata/labels/cost-center", value: "vision"},
           JSONPatch{op: "add", path: "/metadata/annotations/example.com~1owner", value: "vision-platform"},
           JSONPatch{op: "add", path: "/metadata/annotations/admission.fluid.io~1applied",
                     value: '{"labels":["cost-center"],"annotations":["example.com/owner"]}'},
           JSONPatch{op: "add", path: "/spec/imagePullSecrets/-", value: {"name": "team-registry"}}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: same-patch}
spec: {policyName: same-patch}
"#;

pub fn latency() {
    let cluster = Cluster::with_fluid_and(&[
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    ])
    .unwrap();
    let (api, scenario) = (&cluster.api, cluster.add_scenario("webhook"));
    api.apply_all(&yaml(POLICY));
    for namespace in ["none", "policy"] {
        cluster.add_namespace(namespace);
        cluster.set_skip(namespace, Some("true"));
    }
    let _server = cluster.serve(binary(), &["--log-format=json"]);

    let names = ["none", "webhook", "policy"];
    let pods = names.map(|name| {
        with(
            &scenario.workload("pod-worker"),
            &format!("metadata: {{namespace: {name}}}"),
        )
    });
    let result = |pod: &Value| {
        json!([
            pod["metadata"]["labels"],
            pod["metadata"]["annotations"],
            pod["spec"]
        ])
    };
    let expected = [0, 1, 1].map(|i| result(&api.dry_run(&pods[i]).ok()));
    assert_ne!(expected[0], expected[1]);
    eventually("the policy applies", || {
        result(&api.dry_run(&pods[2]).json) == expected[2]
    });

    let mut samples = [const { Vec::new() }; 3];
    let (mut order, mut random) = ([0, 1, 2], fastrand::Rng::with_seed(1));
    for _ in 0..SAMPLES {
        random.shuffle(&mut order);
        for i in order {
            let start = Instant::now();
            let reply = api.dry_run(&pods[i]);
            samples[i].push(start.elapsed().as_secs_f64() * 1e3);
            assert_eq!(result(&reply.ok()), expected[i]);
        }
    }
    let figures =
        samples.map(|mut samples| [50, 99].map(|percent| percentile(&mut samples, percent)));
    for (name, [median, p99]) in names.iter().zip(figures) {
        let (added, added_p99) = (median - figures[0][0], p99 - figures[0][1]);
        println!(
            "{name:8} median {median:5.2} ms ({added:+.2})   p99 {p99:5.2} ms ({added_p99:+.2})"
        );
    }
}

pub fn fleet() {
    let mut cluster = Cluster::with_fluid().unwrap();
    let scenario = Scenario::new("team-a");
    cluster.add_namespace("team-a");
    // Half are CacheRuntimes, and the rest go round the other engines.
    let mut objects = workloads::fleet(&scenario, RUNTIMES / 2);
    objects.extend((0..RUNTIMES / 2).flat_map(|number| engine_pair("team-a", number)));
    objects.push(thin_profile());
    let teams = ["a", "b", "c", "d", "e"].map(|team| format!("team-{team}"));
    for team in &teams[1..] {
        cluster.add_namespace(team);
    }
    for object in &mut objects {
        let name = object["metadata"]["name"].as_str().unwrap();
        let digit = name
            .chars()
            .last()
            .and_then(|last| last.to_digit(10))
            .unwrap_or(0);
        if let Some(namespace) = object["metadata"].get_mut("namespace") {
            *namespace = teams[digit as usize / 2].clone().into();
        }
        // About the size of a stored object with its status and kubectl's record.
        object["metadata"]["annotations"]["example.com/padding"] = "x".repeat(2500).into();
    }
    thread::scope(|scope| {
        for share in objects.chunks(objects.len() / 4) {
            scope.spawn(|| cluster.api.create_all(share));
        }
    });

    let previous = cluster
        .spawn_replica(&previous_binary(), "127.0.0.1:0", 6443, &[])
        .ready();
    let start = Instant::now();
    let server = cluster
        .spawn_replica(binary(), "127.0.0.1:0", 6443, &[])
        .ready();
    let report = |when: &str, start: Instant| {
        let took = start.elapsed().as_secs_f64();
        let cached = |labels| server.metric("cache_objects", labels);
        assert_eq!(cached(&[]) - cached(&["Namespace"]), objects.len() as u64);
        let [now, peak] = ["VmRSS", "VmHWM"].map(|field| server.process.memory_mib(field));
        let (rebuilds, cpu) = (
            server.metric("cache_rebuilds_total", &[]),
            server.process.cpu_seconds(),
        );
        println!(
            "{when:22} {took:4.1} s, {now:.0} MiB, peak {peak:.0} MiB, {rebuilds} objects parsed and {cpu:.1} s of CPU in all; previous release's peak {:.0} MiB",
            previous.process.memory_mib("VmHWM")
        );
    };
    report("ready", start);

    let start = Instant::now();
    for object in objects
        .iter()
        .filter(|object| object["kind"] == "CacheRuntime")
        .take(1000)
    {
        cluster
            .api
            .set_status(object, &json!({"worker": {"phase": "Ready"}}));
    }
    report("1,000 status updates", start);

    cluster.kill_api_server();
    eventually("the watches break", || {
        server.metric("watch_healthy", &[]) == 0
    });
    cluster.start_api_server();
    let start = Instant::now();
    eventually("they are back", || {
        // Namespaces are watched too.
        server.metric("watch_healthy", &[]) == crds().len() as u64 + 1
    });
    report("relisted", start);

    let start = Instant::now();
    let edited = with(
        &scenario.review("class-create"),
        "request: {object: {metadata: {name: team-a}}}",
    );
    cluster.caller(&server).post("/validate", &edited).ok();
    report("a class write judged", start);

    println!(
        "a pair's reviews took {:.0} µs of CPU",
        review_cost(&cluster, &server)
    );
    let small = Cluster::with_fluid().unwrap();
    small.add_namespace("team-a");
    small.api.create_all(
        &(0..10)
            .flat_map(|number| engine_pair("team-a", number))
            .collect::<Vec<_>>(),
    );
    let server = small
        .spawn_replica(binary(), "127.0.0.1:0", 6443, &[])
        .ready();
    println!(
        "and {:.0} µs with 10 runtimes stored",
        review_cost(&small, &server)
    );
}

/// The server's CPU time for the reviews of a Dataset and of its AlluxioRuntime.
fn review_cost(cluster: &Cluster, server: &Server) -> f64 {
    const PAIRS: u32 = 5000;
    let reviews = engine_pair("team-a", 0).map(|object| {
        let mut review = capture("dataset-create-reference");
        review["request"]["kind"]["kind"] = object["kind"].clone();
        review["request"]["name"] = object["metadata"]["name"].clone();
        review["request"]["object"] = object;
        with(&review, "request: {namespace: team-a, dryRun: true}")
    });
    let (caller, before) = (cluster.caller(server), server.process.cpu_seconds());
    for review in reviews.iter().cycle().take(2 * PAIRS as usize) {
        assert_eq!(
            caller.post("/validate", review).ok()["response"]["allowed"],
            true
        );
    }
    (server.process.cpu_seconds() - before) * 1e6 / f64::from(PAIRS)
}
