//! The end of a chain: the workloads that Fluid made, and those of their pods that aren't well.

use std::sync::Arc;

use super::{
    link::{Health, Link},
    walk::Walk,
};
use crate::fluid::{
    Key, Kind,
    cache_runtime::CacheRuntime,
    live::{Pod, Workload},
    object::Object,
};

/// For each workload. More would only repeat the same cause.
const PODS_SHOWN: usize = 2;

impl Walk<'_> {
    pub fn workloads(&mut self, owner: &Object) -> Vec<Link> {
        let (own, facts) = (owner.metadata(), self.judge.facts);
        if own.kind == Kind::DataBackup {
            let key = Key::new(&own.namespace, &format!("{}-pod", own.name));
            return self
                .see(facts.one(Kind::Pod, &key))
                .flatten()
                .iter()
                .map(Self::pod)
                .collect();
        }
        let mut workloads = Vec::new();
        for kind in Workload::kinds_for(own.kind) {
            match (self.see(facts.workloads_of(own, *kind)), owner) {
                (Some(found), _) => workloads.extend(found),
                (None, Object::CacheRuntime(runtime)) if *kind == Kind::AdvancedStatefulSet => {
                    workloads.extend(presumed(runtime));
                }
                (None, _) => {}
            }
        }
        if own.kind == Kind::CronJob {
            workloads = Vec::from_iter(
                workloads
                    .into_iter()
                    .max_by_key(|job| job.metadata.created_at()),
            );
        }
        workloads
            .into_iter()
            .map(|workload| self.workload(&workload))
            .collect()
    }

    fn workload(&mut self, workload: &Arc<Workload>) -> Link {
        let (own, object) = (&workload.metadata, Object::Workload(workload.clone()));
        if own.kind == Kind::CronJob {
            let state = if workload.spec.suspend {
                "suspended"
            } else {
                "scheduled"
            };
            return Link::of(&object, state, true).above(self.workloads(&object));
        }
        if workload.condition("Complete").is_some() {
            return Link::of(&object, "Complete", true);
        }
        let Some(mut pods) = self.see(self.judge.facts.pods_of(own)) else {
            return Link::new(
                own.kind.name(),
                own.key(),
                "its pods can't be read",
                Health::Unknown,
            );
        };
        let (wanted, active) = (
            workload.wanted(),
            pods.iter().filter(|pod| pod.is_active()).count(),
        );
        let ready = pods.iter().filter(|pod| pod.is_ready()).count();
        let counts = format!("{ready} of {wanted} ready");
        match (own.kind, &self.node) {
            (Kind::Job, _) => {
                // Its earlier attempts are over.
                let latest = pods
                    .iter()
                    .max_by_key(|pod| (pod.is_active(), pod.metadata.created_at()));
                let (state, is_well) = match workload.outcome() {
                    Some(outcome) => (outcome.r#type.as_str(), false),
                    None if workload.spec.suspend => ("suspended", true),
                    None if active > 0 => ("active", true),
                    None => (
                        "has no active pod",
                        latest.is_some_and(|pod| pod.phase == "Succeeded"),
                    ),
                };
                Link::of(&object, state, is_well).above(latest.map(Self::pod))
            }
            (Kind::DaemonSet, Some(node)) => {
                pods.retain(|pod| pod.node == *node);
                let is_well = node.is_empty() || !pods.is_empty();
                let state = if is_well {
                    counts
                } else {
                    format!("no pod on node {node}")
                };
                Link::of(&object, state, is_well).above(pods.iter().map(Self::pod))
            }
            (Kind::DaemonSet, None) if wanted == 0 && pods.is_empty() => {
                Link::of(&object, "idle until a pod mounts the Dataset", true)
            }
            _ => {
                let is_well = ready >= wanted;
                let unready = pods
                    .iter()
                    .filter(|pod| !is_well && !pod.is_ready())
                    .take(PODS_SHOWN);
                Link::of(&object, counts, is_well).above(unready.map(Self::pod))
            }
        }
    }

    pub fn pod(pod: &Arc<Pod>) -> Link {
        let is_well = pod.trouble.is_none() && !pod.metadata.is_terminating();
        Link::of(&Object::Pod(pod.clone()), pod.state(), is_well)
    }
}

/// Kubernetes' own `admin` bearing can't read AdvancedStatefulSets, but can read their pods and Events.
fn presumed(runtime: &CacheRuntime) -> impl Iterator<Item = Arc<Workload>> {
    let servers = runtime
        .enabled()
        .filter(|(component, _)| component.is_synced() && runtime.has_set_up(*component));
    servers.map(|(component, spec)| {
        let key = Key::new(
            &runtime.metadata.namespace,
            &format!("{}-{component}", runtime.metadata.name),
        );
        let replicas = spec.replicas.0.try_into().unwrap_or_default();
        Arc::new(Workload::presumed(Kind::AdvancedStatefulSet, key, replicas))
    })
}
