//! Pods that mount a Dataset.

use serde_json::Value;
use testbed::objects::{Scenario, named, with};

use super::{CRASHING, POD, READY, Team, owned};
use crate::support::or_skip;

impl Team {
    pub fn application(&self, name: &str, claim: &str, node: &str) -> Value {
        let pod = self.object("v1", "Pod", name, &format!("spec: {POD}"));
        let volumes = format!("[{{name: data, persistentVolumeClaim: {{claimName: {claim}}}}}]");
        self.cluster
            .api
            .create(&with(
                &pod,
                &format!("spec: {{nodeName: {node}, volumes: {volumes}}}"),
            ))
            .ok()
    }

    fn claim(&self) {
        let rest = "{spec: {accessModes: [ReadOnlyMany], resources: {requests: {storage: 1Gi}}}, status: {phase: Bound}}";
        self.add("v1", "PersistentVolumeClaim", "cache", rest);
    }

    fn add_driver(&self, node: &str) {
        let drivers = "spec: {drivers: [{name: fuse.csi.fluid.io, nodeID: a}]}";
        self.cluster
            .api
            .create(&with(
                &named("storage.k8s.io/v1", "CSINode", "", node),
                drivers,
            ))
            .ok();
    }
}

#[test]
fn each_part_of_the_mount_is_checked_in_turn() {
    let team = or_skip!(Team::new("mounts"));
    team.dataset("cache", "NotBound");
    team.application("typo", "cahce", "null");
    team.assert_cause(
        "pod/typo",
        "pod-blocked Pod typo",
        "did you mean Dataset \"cache\"?",
    );
    team.application("trainer", "cache", "a");
    team.assert_cause("pod/trainer", "runtime-missing Dataset cache", "no runtime");

    let set = team
        .cluster
        .api
        .get(&team.part(&team.alluxio("Bound"), "fuse"))
        .ok();
    team.claim();
    team.assert_cause(
        "pod/trainer",
        "pod-blocked Pod trainer",
        "node a lacks Fluid's CSI driver",
    );
    team.add_driver("a");
    let add_fuse = |node: &str| {
        let pod = team.object(
            "v1",
            "Pod",
            &format!("fuse-{node}"),
            &format!("spec: {POD}"),
        );
        team.cluster
            .api
            .create(&owned(
                with(&pod, &format!("spec: {{nodeName: {node}}}")),
                &set,
            ))
            .ok();
        team.set_pod(&format!("fuse-{node}"), CRASHING);
    };
    add_fuse("b");
    team.assert_cause(
        "pod/trainer",
        "pod-blocked Pod trainer",
        "DaemonSet mounts/cache-fuse has none on a",
    );
    add_fuse("a");
    team.assert_cause("pod/trainer", "pod-blocked Pod fuse-a", "keeps crashing");
    team.set_pod("fuse-a", READY);
    team.set_pod("trainer", READY);
    team.assert_healthy("pod/trainer");
}

#[test]
fn a_runtime_with_no_client_can_not_be_mounted() {
    let team = or_skip!(Team::new("clientless"));
    team.cluster
        .api
        .create(&Scenario::new("clientless").class)
        .ok();
    team.cache_runtime("client: {disabled: true}");
    team.claim();
    team.add_driver("c");
    team.application("trainer", "cache", "c");
    team.assert_cause("pod/trainer", "pod-blocked Pod trainer", "has no client");
}
