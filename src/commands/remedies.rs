//! What can safely be put right in a cluster. Each remedy reads its object afresh, writes only if
//! that is still needed, and makes the write conditional on what it read.

use json_patch::{AddOperation, PatchOperation, RemoveOperation};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    admission::patch::Patch,
    cluster::{Api, Cause, Change, Error},
    fluid::{
        Key, Kind,
        cache_runtime::CacheRuntime,
        dataset::Dataset,
        live::Pod,
        meta::{Metadata, WOKEN_AT},
    },
    mutate::Running,
    rules::{Rule, dataset_stuck, pod_metadata_stale},
};

const ATTEMPTS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Remedy {
    RefreshPod,
    WakeDataset,
}

pub enum Remedied {
    /// Says what was written.
    Changed(String),
    /// The object has gone, or has come right by itself.
    Needless,
    /// It was tried lately, and didn't help.
    Withheld,
}

impl Remedy {
    pub const ALL: [Self; 2] = [Self::RefreshPod, Self::WakeDataset];

    pub fn of(rule: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|remedy| remedy.rule().id == rule)
    }

    /// The rule whose findings it fixes.
    pub fn rule(self) -> &'static Rule {
        match self {
            Self::RefreshPod => &pod_metadata_stale::RULE,
            Self::WakeDataset => &dataset_stuck::RULE,
        }
    }

    pub async fn apply(self, api: &Api, key: &Key) -> Result<Remedied, Error> {
        self.apply_if(api, key, |_, _| true).await
    }

    /// Before a pod is written, `may_write` is asked with its metadata and its runtime's.
    pub async fn apply_if(
        self,
        api: &Api,
        key: &Key,
        mut may_write: impl FnMut(&Metadata, &Metadata) -> bool,
    ) -> Result<Remedied, Error> {
        let mut attempts = 1..ATTEMPTS;
        loop {
            let remedied = match self {
                Self::RefreshPod => refresh(api, key, &mut may_write).await,
                Self::WakeDataset => wake(api, key).await,
            };
            match remedied {
                Err(error) if error.cause == Cause::NotFound => return Ok(Remedied::Needless),
                Err(error) if error.cause == Cause::Conflict && attempts.next().is_some() => {}
                done => return done,
            }
        }
    }
}

async fn refresh(
    api: &Api,
    key: &Key,
    may_write: impl FnOnce(&Metadata, &Metadata) -> bool,
) -> Result<Remedied, Error> {
    let pod: Pod = api.require(Kind::Pod, key).await?;
    let Some((running, runtime)) = Running::of(&pod).and_then(|running| {
        let runtime = running.target()?.runtime;
        Some((running, runtime))
    }) else {
        return Ok(Remedied::Needless);
    };
    // Read after the pod, so that it is never older than what the pod was given.
    let runtime: CacheRuntime = api.require(Kind::CacheRuntime, &runtime).await?;
    let plan = running.refresh(&runtime);
    if plan.patch.is_empty() {
        return Ok(Remedied::Needless);
    }
    if !may_write(&pod.metadata, &runtime.metadata) {
        return Ok(Remedied::Withheld);
    }
    let patch = merge_patch(&plan.patch, &pod.metadata.resource_version)?;
    api.patch(Kind::Pod, key, patch).await?;
    Ok(Remedied::Changed(plan.changes()))
}

/// As a JSON Patch, the removal of a key that has just gone would fail as invalid, not as a conflict.
fn merge_patch(patch: &Patch, version: &str) -> Result<Change<'static>, Error> {
    let additions: Vec<_> = (patch.operations().iter().cloned())
        .map(|operation| match operation {
            PatchOperation::Remove(RemoveOperation { path }) => PatchOperation::Add(AddOperation {
                path,
                value: Value::Null,
            }),
            other => other,
        })
        .collect();
    let mut merge =
        json!({"metadata": {"resourceVersion": version, "labels": {}, "annotations": {}}});
    json_patch::patch(&mut merge, &additions).map_err(|error| Error::new(Cause::Other, error))?;
    Ok(Change::Merge(merge))
}

async fn wake(api: &Api, key: &Key) -> Result<Remedied, Error> {
    let (dataset, now): (Dataset, _) = (api.require(Kind::Dataset, key).await?, Timestamp::now());
    if !dataset_stuck::is_unbound_reference(&dataset)
        || api.get_text(Kind::ThinRuntime, key).await?.is_some()
    {
        return Ok(Remedied::Needless);
    }
    if dataset_stuck::lately_woken(&dataset, now).is_some() {
        return Ok(Remedied::Withheld);
    }
    let metadata = json!({"resourceVersion": *dataset.metadata.resource_version, "annotations": {WOKEN_AT: format!("{now:.0}")}});
    api.patch(
        Kind::Dataset,
        key,
        Change::Merge(json!({ "metadata": metadata })),
    )
    .await?;
    Ok(Remedied::Changed(format!(
        "woken with the annotation {WOKEN_AT}"
    )))
}
