//! The API server misbehaves. The webhook must notice, say why, never answer from a stale cache, and
//! recover.

use std::{
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use testbed::{
    cluster::{Cluster, NAME},
    eventually,
    http::Client,
    objects::{self, RBAC, Scenario, named, patched, replacing, with},
    proxy::Proxy,
    server::Server,
};

use crate::support::{assert_has, binary, or_skip};

/// One for each of Fluid's kinds, and one for Namespaces.
fn all_watches() -> u64 {
    objects::minimal_crds().len() as u64 + 1
}

struct Fixture {
    server: Server,
    caller: Client,
    network: Proxy,
    scenario: Scenario,
    cluster: Cluster,
}

impl Fixture {
    /// An unregistered replica, which reaches the API server through a proxy.
    fn new(cluster: Cluster) -> Self {
        let network = Proxy::start(&format!("{}:0", cluster.ip));
        network.route_to(&[&format!("{}:6443", cluster.ip)]);
        let server = cluster
            .spawn_replica(binary(), "127.0.0.1:0", network.port, &[])
            .ready();
        let caller = cluster.caller(&server);
        Self {
            server,
            caller,
            network,
            scenario: Scenario::new("team-a"),
            cluster,
        }
    }

    fn with_scenario() -> Option<Self> {
        let cluster = Cluster::with_fluid()?;
        cluster.add_scenario("team-a");
        let fixture = Self::new(cluster);
        fixture.await_health(all_watches());
        Some(fixture)
    }

    /// The worker's `cost-center`, or the status of the failure.
    fn cost_center(&self) -> Result<Value, u16> {
        let review = self.scenario.review("pod-worker");
        let reply = self.caller.post("/mutate?timeout=4s", &review);
        let label = patched(&review, &reply.json)["metadata"]["labels"]["cost-center"].take();
        if reply.is_ok() {
            Ok(label)
        } else {
            Err(reply.code)
        }
    }

    fn reconnect(&self) {
        self.network
            .route_to(&[&format!("{}:6443", self.cluster.ip)]);
    }

    fn set_cost_center(&self, value: &str) {
        let patch = json!({"spec": {"podMetadata": {"labels": {"cost-center": value}}}});
        self.cluster.api.patch(&self.scenario.runtime, &patch).ok();
    }

    fn await_health(&self, watches: u64) {
        eventually("the watches' health changes", || {
            self.server.metric("watch_healthy", &[]) == watches
        });
    }

    fn await_cause(&self, reason: &str) {
        eventually(reason, || {
            self.server
                .metric("watch_errors_total", &["CacheRuntime", reason])
                > 0
        });
        self.server.await_log(&format!("reason=\"{reason}\""));
        assert!(
            self.server.admin.answers("/readyz"),
            "a broken watch must not clear readiness"
        );
    }

    fn assert_cached(&self, cost_center: &str) {
        self.await_health(all_watches());
        eventually("the edit is seen", || {
            self.cost_center() == Ok(cost_center.into())
        });
        let live = self.server.metric("lookups_total", &["live"]);
        assert_eq!(self.cost_center(), Ok(cost_center.into()));
        assert_eq!(self.server.metric("lookups_total", &["live"]), live);
    }
}

#[test]
fn the_api_server_stops_and_comes_back() {
    let mut fixture = or_skip!(Fixture::with_scenario());
    fixture.assert_cached("vision");
    fixture.cluster.kill_api_server();
    fixture.await_health(0);
    let (start, before) = (Instant::now(), fixture.network.accepted());
    assert_eq!(fixture.cost_center(), Err(500));
    fixture.await_cause("unreachable");
    eventually("it has backed off", || {
        fixture
            .server
            .metric("watch_errors_total", &["CacheRuntime"])
            >= 5
    });
    let attempts = fixture.network.accepted() - before;
    eprintln!("{attempts} connections in {:?}", start.elapsed());
    assert!(
        attempts < 10 * (usize::try_from(all_watches()).unwrap() + 3)
            && start.elapsed().as_secs() >= 2,
        "{attempts}"
    );

    fixture.cluster.start_api_server();
    fixture.set_cost_center("audio");
    fixture.assert_cached("audio");
}

#[test]
fn a_watch_resumes_from_its_version_and_lists_again_only_if_that_is_gone() {
    let mut fixture = or_skip!(Fixture::with_scenario());
    let gone = replacing(&fixture.scenario.runtime, "imagenet", "gone");
    fixture.cluster.api.create(&gone).ok();
    let cached = |fixture: &Fixture| fixture.server.metric("cache_objects", &["CacheRuntime"]);
    eventually("both are cached", || cached(&fixture) == 2);

    let lists = |fixture: &Fixture| {
        fixture
            .cluster
            .requests(&[r#"resource="cacheruntimes""#, r#"verb="LIST""#])
    };
    let before = lists(&fixture);
    assert!(before > 0, "the first list wasn't counted");
    fixture.network.cut();
    fixture.await_cause("unreachable");
    fixture.set_cost_center("audio");
    fixture.reconnect();
    fixture.assert_cached("audio");
    assert_eq!(lists(&fixture), before);

    // A restarted API server knows no history.
    fixture.network.cut();
    fixture.cluster.api.delete(&gone).ok();
    fixture.cluster.kill_api_server();
    fixture.cluster.start_api_server();
    fixture.reconnect();
    fixture.await_cause("expired");
    fixture.assert_cached("audio");
    assert_eq!(cached(&fixture), 1);
}

#[test]
fn what_is_in_hand_is_answered_when_reads_fail() {
    let fixture = or_skip!(Fixture::with_scenario());
    let validate = |review: &Value| fixture.caller.post("/validate?timeout=2s", review);
    let reference = fixture.scenario.review("dataset-create-reference");
    let misnamed = with(&reference, "request: {object: {metadata: {name: 1st}}}");
    let class = fixture.scenario.review("class-create");
    let mut deletion = with(&class, "request: {operation: DELETE, object: null}");
    deletion["request"]["oldObject"] = class["request"]["object"].clone();

    fixture.network.cut();
    fixture.await_health(0);
    assert_eq!(validate(&reference).code, 500);
    assert_has(
        &validate(&misnamed).ok()["response"]["status"].to_string(),
        "[name-invalid]",
    );
    let answer = validate(&deletion).ok()["response"].take();
    assert_eq!(answer["allowed"], true);
    assert_has(
        &answer["warnings"].to_string(),
        "some checks of class-missing were skipped",
    );
}

#[test]
fn a_caller_that_hangs_up_is_counted_and_logged() {
    let fixture = or_skip!(Fixture::with_scenario());
    fixture
        .cluster
        .add_dying_thin_runtime(&fixture.scenario, "view");
    let held = with(
        &fixture.scenario.review("dataset-create-reference"),
        "request: {namespace: team-a, object: {metadata: {name: view}}}",
    );
    let impatient = fixture
        .caller
        .clone()
        .giving_up_after(Duration::from_secs(2));
    assert!(
        impatient
            .send(
                "POST",
                "/validate",
                "application/json",
                held.to_string().as_bytes()
            )
            .is_err()
    );
    fixture.server.await_log("the caller hung up");
    eventually("it is counted", || {
        fixture
            .server
            .metric("requests_total", &["validate", "Dataset", "error"])
            == 1
    });
}

#[test]
fn a_watch_goes_silent() {
    let fixture = or_skip!(Fixture::with_scenario());
    fixture.network.silence_open_connections();
    fixture.set_cost_center("audio");
    fixture.await_cause("silent");
    assert_ne!(fixture.cost_center(), Ok("vision".into()));
    fixture.assert_cached("audio");
}

#[test]
fn rbac_is_withdrawn_and_restored() {
    let fixture = or_skip!(Fixture::with_scenario());
    fixture
        .cluster
        .api
        .delete(&named(RBAC, "ClusterRoleBinding", "", NAME))
        .ok();
    fixture.await_cause("forbidden");
    fixture.set_cost_center("audio");
    assert_eq!(fixture.cost_center(), Err(500));
    fixture.cluster.install();
    fixture.assert_cached("audio");
}

#[test]
fn the_crds_are_absent_appear_and_are_recreated() {
    let cluster = or_skip!(Cluster::start(&[]));
    cluster.install();
    let fixture = Fixture::new(cluster);
    fixture.await_cause("crd_missing");
    fixture.server.await_log("cacheruntimes.data.fluid.io");
    assert_eq!(fixture.cost_center(), Ok(Value::Null));

    // The minimal CRDs store any object, which the rest of this test needs.
    let (api, crds) = (&fixture.cluster.api, objects::minimal_crds());
    fixture.cluster.add_crds(&crds);
    fixture.cluster.add_scenario("team-a");
    fixture.assert_cached("vision");

    api.delete(&crds[1]).ok();
    eventually("the CRD is gone", || api.get(&crds[1]).code == 404);
    fixture.await_health(all_watches() - 1);
    assert_eq!(fixture.cost_center(), Ok(Value::Null));
    fixture.cluster.add_crds(&crds[1..2]);
    api.create(&replacing(&fixture.scenario.runtime, "vision", "audio"))
        .ok();
    fixture.assert_cached("audio");
}

#[test]
fn a_malformed_object_affects_only_its_own_pods() {
    let cluster = or_skip!(Cluster::start(&[]));
    cluster.add_crds(&objects::minimal_crds());
    cluster.install();
    let (other, ours) = (
        cluster.add_scenario("other"),
        cluster.add_scenario("team-a"),
    );
    cluster
        .api
        .patch(
            &other.runtime,
            &json!({"spec": {"podMetadata": {"labels": 7}}}),
        )
        .ok();
    let fixture = Fixture::new(cluster);
    fixture.assert_cached("vision");
    let reply = fixture.caller.post("/mutate", &other.review("pod-worker"));
    assert_eq!(reply.code, 500);
    assert_has(
        &reply.text,
        "other/imagenet is malformed: spec.podMetadata.labels",
    );

    fixture
        .cluster
        .api
        .patch(&ours.class, &json!({"topology": {"worker": 7}}))
        .ok();
    let loader = ours.review("job-loader");
    eventually("the sound predecessor is dropped", || {
        fixture.caller.post("/mutate", &loader).code == 500
    });
    assert_eq!(fixture.cost_center(), Ok("vision".into()));
}

#[test]
fn the_api_server_is_spared() {
    let fixture = or_skip!(Fixture::with_scenario());
    let (api, server) = (&fixture.cluster.api, &fixture.server);

    let rebuilds = server.metric("cache_rebuilds_total", &[]);
    for ready in 0..5 {
        api.set_status(
            &fixture.scenario.runtime,
            &json!({"worker": {"phase": "Ready", "readyReplicas": ready}}),
        );
    }
    fixture.set_cost_center("audio");
    fixture.assert_cached("audio");
    assert_eq!(
        server.metric("cache_rebuilds_total", &[]),
        rebuilds + 1,
        "status updates rebuild nothing"
    );

    let write_back = fixture.scenario.review("dataset-add-finalizer");
    fixture.caller.post("/validate", &write_back).ok();
    assert_eq!(
        server.metric("lookups_total", &["live"]),
        0,
        "a write-back needs no look-up"
    );

    let flood = with(
        &fixture.scenario.review("pod-worker"),
        "request: {namespace: noisy}",
    );
    let quiet = with(&flood, "request: {namespace: quiet}");
    let reads = || {
        fixture
            .cluster
            .requests(&[r#"resource="cacheruntimes""#, r#"verb="GET""#])
    };
    let before = reads();
    thread::scope(|scope| {
        for _ in 0..40 {
            scope.spawn(|| (0..25).for_each(|_| drop(fixture.caller.post("/mutate", &flood).ok())));
        }
        eventually("the flood is under way", || {
            server.metric("lookups_total", &["live"]) > 40
        });
        // It fails if it has to wait for longer than it allows.
        fixture.caller.post("/mutate?timeout=4s", &quiet).ok();
    });
    assert_eq!(
        server.metric("lookups_total", &["live"]),
        1001,
        "absence isn't cached"
    );
    assert!(
        (1..750).contains(&(reads() - before)),
        "{} reads: they aren't counted, or aren't shared",
        reads() - before
    );

    let secrets = || {
        fixture
            .cluster
            .requests(&[r#"resource="secrets""#, r#"verb="GET""#])
    };
    let before = secrets();
    assert!(before > 0, "reads of the CA's Secret aren't counted");
    thread::sleep(Duration::from_secs(5));
    assert_eq!(secrets(), before, "the CA is watched, not polled");
}
