//! Anything that makes pods.

use serde::Deserialize;

use super::{Condition, maker};
use crate::{
    fluid::{Key, Kind, meta::Metadata},
    k8s::pod::PodTemplate,
};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Workload {
    pub metadata: Metadata,
    pub spec: Spec,
    status: Status,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Spec {
    replicas: Option<usize>,
    pub suspend: bool,
    selector: Selector,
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
    conditions: Vec<Condition>,
}

impl Workload {
    /// Stands in for one that can't be read.
    pub fn presumed(kind: Kind, key: Key, replicas: usize) -> Self {
        let mut workload = Self::default();
        workload.metadata.kind = kind;
        (workload.metadata.namespace, workload.metadata.name) = (key.namespace, key.name);
        workload.spec.replicas = Some(replicas);
        workload
    }

    /// The kinds that Fluid creates for a runtime or an operation of this kind.
    pub fn kinds_for(owner: Kind) -> &'static [Kind] {
        match owner {
            Kind::CacheRuntime => &[Kind::AdvancedStatefulSet, Kind::DaemonSet],
            Kind::DataLoad => &[Kind::Job, Kind::CronJob],
            Kind::DataMigrate => &[Kind::StatefulSet, Kind::Job, Kind::CronJob],
            Kind::DataProcess | Kind::CronJob => &[Kind::Job],
            // It gets a bare pod.
            Kind::DataBackup => &[],
            _ => &[Kind::StatefulSet, Kind::DaemonSet],
        }
    }

    pub fn owner(&self) -> Option<Key> {
        let owner = maker(&self.metadata).map(|owner| owner.name.as_str());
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
        (self.metadata.owners(owner.kind)).any(|own| own.name == owner.name)
            || self.release() == Some(&owner.name)
                && self
                    .spec
                    .selector
                    .match_labels
                    .app
                    .eq_ignore_ascii_case(engine)
    }

    /// The runtime that it is named after, if it has no owner. GooseFS's chart sets none.
    fn release(&self) -> Option<&str> {
        let Role { app, role } = &self.spec.selector.match_labels;
        let is_orphan = self.metadata.owner_references.is_empty() && !app.is_empty();
        let suffix = role.strip_prefix(app).filter(|_| is_orphan)?;
        self.metadata.name.strip_suffix(suffix)
    }

    /// How many pods it should have now.
    pub fn wanted(&self) -> usize {
        match self.metadata.kind {
            Kind::DaemonSet => self.status.desired_number_scheduled,
            Kind::Job => usize::from(!self.spec.suspend && self.outcome().is_none()),
            Kind::CronJob => 0,
            _ => self.spec.replicas.unwrap_or(1),
        }
    }

    /// The `Complete` or `Failed` condition of a Job that has ended.
    pub fn outcome(&self) -> Option<&Condition> {
        self.condition("Complete")
            .or_else(|| self.condition("Failed"))
    }

    /// The condition of this type, if it holds.
    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.status
            .conditions
            .iter()
            .find(|own| own.r#type == name && own.holds())
    }
}
