//! An object that creates pods, such as a Deployment, a DaemonSet or a Job.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Condition, controlling_owner};
use crate::{
    fluid::{Key, Kind, meta::Metadata},
    k8s::{
        pod::{PodSpec, PodTemplate},
        volume::claim_names,
    },
};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Workload {
    pub metadata: Metadata,
    pub spec: WorkloadSpec,
    /// The claims that the workload's pods mount.
    pub claims: Vec<String>,
    pub node_selector: BTreeMap<String, String>,
    /// The name and image of each container.
    pub images: Vec<(String, String)>,
    status: Status,
}

/// A workload as the API server sends it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Metadata,
    spec: WorkloadSpec,
    status: Status,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct JobTemplate {
    spec: WorkloadSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkloadSpec {
    replicas: Option<usize>,
    pub suspend: bool,
    pub schedule: String,
    job_template: Option<Box<JobTemplate>>,
    selector: Selector,
    /// Kept in full only for Fluid's controllers and a CacheRuntime's workloads, whose containers are read.
    /// Any other workload keeps just its ServiceAccount and pull secrets, to save memory: `audit` holds every workload.
    pub template: PodTemplate,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Selector {
    match_labels: Role,
}

/// The labels by which an engine's chart tells its workloads apart.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Role {
    app: String,
    role: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    desired_number_scheduled: usize,
    ready_replicas: usize,
    last_schedule_time: Option<String>,
    conditions: Vec<Condition>,
}

impl From<Wire> for Workload {
    fn from(
        Wire {
            metadata,
            mut spec,
            status,
        }: Wire,
    ) -> Self {
        if let Some(job) = spec.job_template.take() {
            spec.template = job.spec.template;
        }
        let pod = &mut spec.template.spec;
        let claims = claim_names(&pod.volumes);
        let node_selector =
            serde_json::from_str(pod.rest.get("nodeSelector").text()).unwrap_or_default();
        let images = (pod.containers.iter())
            .map(|container| {
                (
                    container.name.clone(),
                    container.field("image").as_str().unwrap_or_default().into(),
                )
            })
            .collect();
        if !metadata.name.ends_with("-controller")
            && metadata.owners(Kind::CacheRuntime).next().is_none()
        {
            *pod = PodSpec {
                service_account_name: std::mem::take(&mut pod.service_account_name),
                image_pull_secrets: std::mem::take(&mut pod.image_pull_secrets),
                ..PodSpec::default()
            };
        }
        Self {
            metadata,
            spec,
            claims,
            node_selector,
            images,
            status,
        }
    }
}

impl Workload {
    /// A stand-in for a workload that can't be read.
    pub fn placeholder(kind: Kind, key: Key, replicas: usize) -> Self {
        let mut workload = Self::default();
        workload.metadata.kind = kind;
        (workload.metadata.namespace, workload.metadata.name) = (key.namespace, key.name);
        workload.spec.replicas = Some(replicas);
        workload
    }

    /// The kinds of workload that are created for an object of the kind `owner`.
    pub fn kinds_for(owner: Kind) -> &'static [Kind] {
        match owner {
            Kind::CacheRuntime => &[Kind::AdvancedStatefulSet, Kind::DaemonSet],
            Kind::DataLoad => &[Kind::Job, Kind::CronJob],
            Kind::DataMigrate => &[Kind::StatefulSet, Kind::Job, Kind::CronJob],
            Kind::DataProcess | Kind::CronJob => &[Kind::Job],
            Kind::Deployment => &[Kind::ReplicaSet],
            // Fluid creates a bare pod for a DataBackup.
            Kind::DataBackup => &[],
            _ => &[Kind::StatefulSet, Kind::DaemonSet],
        }
    }

    pub fn owner(&self) -> Option<Key> {
        let owner = controlling_owner(&self.metadata).map(|owner| owner.name.as_str());
        Some(Key::new(
            &self.metadata.namespace,
            owner.or_else(|| self.release())?,
        ))
    }

    pub fn belongs_to(&self, owner: &Metadata) -> bool {
        let engine = owner
            .kind
            .name()
            .strip_suffix("Runtime")
            .unwrap_or_default();
        (self.metadata.owners(owner.kind)).any(|reference| reference.name == owner.name)
            || self.release() == Some(&owner.name)
                && self
                    .spec
                    .selector
                    .match_labels
                    .app
                    .eq_ignore_ascii_case(engine)
    }

    /// For a workload without an owner, the name of the runtime that it is named after. GooseFS's chart
    /// sets no owner.
    fn release(&self) -> Option<&str> {
        let Role { app, role } = &self.spec.selector.match_labels;
        let is_orphan = self.metadata.owner_references.is_empty() && !app.is_empty();
        if !is_orphan {
            return None;
        }
        let suffix = role.strip_prefix(app)?;
        self.metadata.name.strip_suffix(suffix)
    }

    /// How many pods the workload should have now.
    pub fn desired_replicas(&self) -> usize {
        match self.metadata.kind {
            Kind::DaemonSet => self.status.desired_number_scheduled,
            Kind::Job => usize::from(!self.spec.suspend && self.outcome().is_none()),
            Kind::CronJob => 0,
            _ => self.spec.replicas.unwrap_or(1),
        }
    }

    /// How many of the workload's pods are ready, according to its status.
    pub fn ready(&self) -> usize {
        self.status.ready_replicas
    }

    /// Whether a CronJob has had a scheduled run.
    pub fn has_been_scheduled(&self) -> bool {
        self.status.last_schedule_time.is_some()
    }

    /// The `Complete` or `Failed` condition of a Job that has ended.
    pub fn outcome(&self) -> Option<&Condition> {
        self.condition("Complete")
            .or_else(|| self.condition("Failed"))
    }

    /// The condition of this type, if its status is `True`.
    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.status
            .conditions
            .iter()
            .find(|condition| condition.r#type == name && condition.is_true())
    }
}
