//! The fixes that `audit --fix` and `sync` make in a cluster.
//!
//! Each remedy reads its object again, and writes only if the problem is still there. The write carries
//! the `resourceVersion` that was read, so it can't overwrite someone else's change.

use json_patch::{AddOperation, PatchOperation, RemoveOperation};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::slim_object::SlimObject;
use crate::{
    admission::patch::Patch,
    cluster::{Api, Cause, Change, Error},
    fluid::{Key, Kind, dataset::Dataset, keys::WOKEN_AT, observed::Pod},
    mutate::{Plan, RunningPod, SkipKey, SourceKind},
    rules::{Index, ObjectStore, Policy, Rule, dataset_stuck, pod_metadata_stale},
};

const ATTEMPTS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Remedy {
    /// Brings a running pod's labels and annotations up to date.
    RefreshPod,
    /// Annotates a reference Dataset, so that Fluid notices that it has no ThinRuntime.
    WakeDataset,
}

pub enum RemedyOutcome {
    /// Says what was written.
    Changed(String),
    /// The object has gone, or no longer has the problem.
    NotNeeded,
    /// The remedy was tried recently and didn't help, so it wasn't repeated.
    Withheld,
}

impl Remedy {
    pub const ALL: [Self; 2] = [Self::RefreshPod, Self::WakeDataset];

    pub fn of(rule: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|remedy| remedy.rule().id == rule)
    }

    /// The rule whose findings this remedy fixes.
    pub fn rule(self) -> &'static Rule {
        match self {
            Self::RefreshPod => &pod_metadata_stale::RULE,
            Self::WakeDataset => &dataset_stuck::RULE,
        }
    }

    pub async fn apply(self, api: &Api, key: &Key) -> Result<RemedyOutcome, Error> {
        match self {
            Self::RefreshPod => Ok(refresh(api, key, &|_, _| false)
                .await?
                .map_or(RemedyOutcome::NotNeeded, |plan| {
                    RemedyOutcome::Changed(plan.changes())
                })),
            Self::WakeDataset => Ok(retry_on_conflict(|| wake(api, key))
                .await?
                .unwrap_or(RemedyOutcome::NotNeeded)),
        }
    }
}

/// Tries again after a conflict. `None` if an object has gone.
async fn retry_on_conflict<T, F: Future<Output = Result<T, Error>>>(
    attempt: impl Fn() -> F,
) -> Result<Option<T>, Error> {
    let mut retries = 1..ATTEMPTS;
    loop {
        match attempt().await {
            Err(error) if error.cause == Cause::NotFound => return Ok(None),
            Err(error) if error.cause == Cause::Conflict && retries.next().is_some() => {}
            result => return result.map(Some),
        }
    }
}

/// Updates a pod's labels and annotations, except the keys for which `skip_key` is true. Returns what
/// was written, if anything.
pub async fn refresh(api: &Api, key: &Key, skip_key: SkipKey<'_>) -> Result<Option<Plan>, Error> {
    Ok(retry_on_conflict(|| try_refresh(api, key, skip_key))
        .await?
        .flatten())
}

async fn try_refresh(api: &Api, key: &Key, skip_key: SkipKey<'_>) -> Result<Option<Plan>, Error> {
    let pod: Pod = api.require(Kind::Pod, key).await?;
    let running = RunningPod::of(&pod);
    let Some(target) = running.as_ref().and_then(RunningPod::target) else {
        return Ok(None);
    };
    let kinds = match target.source_kind {
        SourceKind::Runtime(kind) => [Some(kind), None],
        SourceKind::ReferenceOr(kind) => [Some(Kind::Dataset), kind],
        _ => return Ok(None),
    };
    // Read the sources after the pod. An older copy could undo values that the pod has just been given.
    let mut store = Index::default();
    let sources = kinds
        .into_iter()
        .flatten()
        .map(|kind| (kind, target.source.clone()));
    for (kind, key) in sources.chain([(Kind::Namespace, Key::cluster_scoped(&key.namespace))]) {
        let text = api.get_text(kind, &key).await?;
        let slim = text.and_then(|text| SlimObject::of(kind, &text));
        if let Some(SlimObject::Source(object) | SlimObject::Namespace(Some(object))) = slim {
            store.insert(object);
        }
    }
    // The caller has already decided that this pod is to be updated, so the default policy will do.
    let policy = Policy::default();
    let sources = (&store as &dyn ObjectStore)
        .sources_of(&target, &policy)
        .ok()
        .flatten();
    let plan = target.refresh(&sources.unwrap_or_default(), skip_key);
    if plan.patch.is_empty() {
        return Ok(None);
    }
    api.patch(
        Kind::Pod,
        key,
        merge_patch(&plan.patch, &pod.metadata.resource_version)?,
    )
    .await?;
    Ok(Some(plan))
}

/// Converts a JSON Patch to a merge patch that requires this `resourceVersion`. If a key has just been
/// removed, a JSON Patch would fail as invalid. A merge patch fails with a conflict, which is retried.
fn merge_patch(patch: &Patch, resource_version: &str) -> Result<Change<'static>, Error> {
    let additions: Vec<_> = (patch.operations().into_iter())
        .map(|operation| match operation {
            PatchOperation::Remove(RemoveOperation { path }) => PatchOperation::Add(AddOperation {
                path,
                value: Value::Null,
            }),
            other => other,
        })
        .collect();
    let mut merge =
        json!({"metadata": {"resourceVersion": resource_version, "labels": {}, "annotations": {}}});
    json_patch::patch(&mut merge, &additions).map_err(|error| Error::new(Cause::Other, error))?;
    Ok(Change::Merge(merge))
}

async fn wake(api: &Api, key: &Key) -> Result<RemedyOutcome, Error> {
    let dataset: Dataset = api.require(Kind::Dataset, key).await?;
    let now = Timestamp::now();
    if !dataset_stuck::is_unbound_reference(&dataset)
        || api.get_text(Kind::ThinRuntime, key).await?.is_some()
    {
        return Ok(RemedyOutcome::NotNeeded);
    }
    if dataset_stuck::recently_woken_at(&dataset, now).is_some() {
        return Ok(RemedyOutcome::Withheld);
    }
    let metadata = json!({"resourceVersion": *dataset.metadata.resource_version, "annotations": {WOKEN_AT: format!("{now:.0}")}});
    api.patch(
        Kind::Dataset,
        key,
        Change::Merge(json!({ "metadata": metadata })),
    )
    .await?;
    Ok(RemedyOutcome::Changed(format!(
        "woken with the annotation {WOKEN_AT}"
    )))
}
