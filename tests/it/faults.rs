//! The API server misbehaves. We must notice, say why, never answer from a stale cache, and recover.

use std::{thread, time::Instant};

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
        fixture.await_health(3);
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
        self.await_health(3);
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
        attempts < 30 && start.elapsed().as_secs() >= 2,
        "{attempts}"
    );

    fixture.cluster.start_api_server();
    fixture.set_cost_center("audio");
    fixture.assert_cached("audio");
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

    // These store anything, which the next part needs.
    let (api, crds) = (&fixture.cluster.api, objects::minimal_crds());
    fixture.cluster.add_crds(&crds);
    fixture.cluster.add_scenario("team-a");
    fixture.assert_cached("vision");

    api.delete(&crds[1]).ok();
    eventually("the CRD is gone", || api.get(&crds[1]).code == 404);
    fixture.await_health(2);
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
    let start = Instant::now();
    thread::scope(|scope| {
        for _ in 0..40 {
            scope.spawn(|| (0..8).for_each(|_| drop(fixture.caller.post("/mutate", &flood))));
        }
        eventually("the burst is used up", || {
            server.metric("lookups_total", &["live"]) > 150
        });

        fixture.caller.post("/mutate", &quiet).ok();
    });
    let reads = server.metric("lookups_total", &["live"]);
    assert_eq!(reads, 321, "absence isn't cached");
    assert!(
        reads <= 101 + 50 * (start.elapsed().as_secs() + 1),
        "{reads} in {:?}",
        start.elapsed()
    );
}
