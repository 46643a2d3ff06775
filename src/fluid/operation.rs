//! A DataLoad, DataProcess, DataMigrate or DataBackup.

use mem_dbg::MemSize;
use serde::Deserialize;

use super::{
    GROUP, Key, Kind, Problem, dataset::EncryptOption, meta::Metadata, pod_metadata::PodMetadata,
};
use crate::{
    k8s::{
        cron,
        map::SortedMap,
        opaque::WithRaw,
        pod::{Named, PodSpec, VolumeMount},
    },
    text::quote,
};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default)]
pub struct DataOperation {
    pub metadata: Metadata,
    pub spec: WithRaw<DataOperationSpec>,
    pub status: DataOperationStatus,
}

#[derive(Clone, Debug, Default, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct DataOperationSpec {
    #[serde(deserialize_with = "name_or_target")]
    pub dataset: TargetDataset,
    pub pod_metadata: PodMetadata,
    pub policy: OperationPolicy,
    pub schedule: String,
    pub run_after: Option<Predecessor>,
    pub target: Vec<LoadPath>,
    pub processor: Option<Box<Processor>>,
    pub from: Side,
    pub to: Side,
    pub runtime_type: String,
    pub parallelism: i64,
    pub parallel_options: SortedMap,
}

#[derive(Clone, Debug, Default, Deserialize, MemSize)]
#[serde(default)]
pub struct LoadPath {
    pub path: String,
}

#[derive(Clone, Debug, Default, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Processor {
    pub pod_metadata: PodMetadata,
    pub script: Option<Script>,
    pub job: Option<JobProcessor>,
}

#[derive(Clone, Debug, Default, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Script {
    pub image: String,
    pub image_tag: String,
    pub volumes: Vec<Named>,
    pub volume_mounts: Vec<VolumeMount>,
}

#[derive(Clone, Debug, Default, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobProcessor {
    pub pod_spec: Option<PodSpec>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct TargetDataset {
    pub name: String,
    pub namespace: String,
    pub mount_path: String,
}

/// One end of a DataMigrate.
#[derive(Clone, Debug, Default, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct Side {
    pub dataset: Option<TargetDataset>,
    pub external_storage: Option<ExternalStorage>,
}

#[derive(Clone, Debug, Default, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct ExternalStorage {
    pub uri: String,
    pub encrypt_options: Vec<EncryptOption>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default)]
pub struct Predecessor {
    pub kind: String,
    pub name: String,
    pub namespace: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, MemSize)]
#[mem_size(flat)]
pub enum OperationPolicy {
    #[default]
    Once,
    Cron,
    OnEvent,
    /// A policy that only a newer Fluid has.
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[serde(default, rename_all = "camelCase")]
pub struct DataOperationStatus {
    pub phase: String,
    pub waiting_for: WaitingFor,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, MemSize)]
#[mem_size(flat)]
#[serde(default, rename_all = "camelCase")]
pub struct WaitingFor {
    pub operation_complete: bool,
}

/// Reads `spec.dataset`. In a DataBackup it is just a name, and in the other kinds it is a map.
fn name_or_target<'de, D: serde::Deserializer<'de>>(from: D) -> Result<TargetDataset, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a Dataset's name and namespace")]
    enum NameOrTarget {
        Name(String),
        Target(TargetDataset),
    }
    Ok(match NameOrTarget::deserialize(from)? {
        NameOrTarget::Name(name) => TargetDataset {
            name,
            ..TargetDataset::default()
        },
        NameOrTarget::Target(target) => target,
    })
}

/// Two suffixes. Fluid adds the first to an operation's name to name the Helm release, and the second to
/// the release's name to name the Job or CronJob.
pub fn suffixes(kind: Kind) -> Option<(&'static str, &'static str)> {
    match kind {
        Kind::DataLoad => Some(("-loader", "-job")),
        Kind::DataProcess => Some(("-processor", "-job")),
        Kind::DataMigrate => Some(("-migrate", "-migrate")),
        _ => None,
    }
}

impl DataOperation {
    /// The Datasets that the operation names, each with its path below `spec`. The operation runs on the
    /// first.
    pub fn datasets(&self) -> impl Iterator<Item = (&'static [&'static str], &TargetDataset)> {
        let all: [(&[_], _); 3] = [
            (&["dataset"], Some(&self.spec.dataset)),
            (&["to", "dataset"], self.spec.to.dataset.as_ref()),
            (&["from", "dataset"], self.spec.from.dataset.as_ref()),
        ];
        all.into_iter().filter_map(|(path, target)| {
            Some((path, target.filter(|target| !target.name.is_empty())?))
        })
    }

    /// The key of the Dataset that the operation runs on, which is also its runtime's key. Fluid looks only
    /// in the operation's namespace.
    pub fn target(&self) -> Key {
        let name = self
            .datasets()
            .next()
            .map(|(_, target)| target.name.as_str());
        Key::new(&self.metadata.namespace, name.unwrap_or_default())
    }

    /// The field that names the [target](Self::target).
    pub fn target_field(&self) -> String {
        match self.datasets().next() {
            Some((path, _)) if self.metadata.kind != Kind::DataBackup => {
                format!("spec.{}.name", path.join("."))
            }
            _ => "spec.dataset".into(),
        }
    }

    /// The path of the field that holds the operation's `podMetadata`, and that `podMetadata`.
    pub fn pod_metadata(&self) -> (&'static str, &PodMetadata) {
        match &self.spec.processor {
            Some(processor) => ("spec.processor", &processor.pod_metadata),
            None => ("spec", &self.spec.pod_metadata),
        }
    }

    /// The name of the operation's Job. `None` for a cron operation, whose Jobs get unpredictable names.
    pub fn job_name(&self) -> Option<String> {
        if self.spec.policy == OperationPolicy::Cron {
            return None;
        }
        let (release, job) = suffixes(self.metadata.kind)?;
        Some(format!("{}{release}{job}", self.metadata.name))
    }

    /// Whether the operation has run and won't run again.
    pub fn is_finished(&self) -> bool {
        matches!(self.status.phase.as_str(), "Complete" | "Failed")
            && self.spec.policy != OperationPolicy::Cron
    }

    /// The schedule that a new CronJob gets. Fluid's chart puts it in a double-quoted YAML string, so these
    /// escapes are decoded.
    pub fn cron_job_schedule(&self) -> String {
        self.spec.schedule.replace("\\/", "/").replace("\\t", "\t")
    }

    /// The problem with `spec.schedule`, if Kubernetes would reject the operation's CronJob for it.
    pub fn schedule_problem(&self) -> Option<Problem> {
        if self.spec.policy != OperationPolicy::Cron {
            return None;
        }
        let schedule = &self.spec.schedule;
        let cause = cron::check(&self.cron_job_schedule()).err()?;
        let message = format!(
            "{} isn't a schedule, so no CronJob is created: {cause}; write one such as \"0 3 * * *\"",
            quote(schedule)
        );
        let problem = Problem::new("spec.schedule", message);
        Some(match cron::with_sunday_as_zero(schedule) {
            Some(meant) => problem.fixed_with(meant),
            None => problem,
        })
    }

    /// The operation that `runAfter` names.
    pub fn predecessor(&self) -> Option<(Kind, Key)> {
        let after = self.spec.run_after.as_ref()?;
        let namespace = match after.namespace.as_str() {
            "" => &self.metadata.namespace,
            other => other,
        };
        Some((
            Kind::of(GROUP, &after.kind)?,
            Key::new(namespace, &after.name),
        ))
    }
}
