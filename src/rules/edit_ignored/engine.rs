//! A built-in engine installs its chart once, and a data operation's too. Few edits reach it later.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::cache_runtime::METADATA;
use crate::{
    fluid::{
        Effect::Works,
        Kind, Problem,
        dataset::{Dataset, Mount, READ_ONLY},
        engines::{Engine, MountEdits, Quirk, Setup, each_path},
        operation::{DataOperation, Policy},
        runtime::{Part, Profile, Runtime},
        tiers::Level,
        version::On,
    },
    k8s::pod_metadata::Section,
    rules::{Checked, Context},
    text::list,
};

/// The fields whose own fields are compared one by one.
const SECTIONS: &[&str] = &["master", "worker", "fuse", "juicefsVersion"];

pub(super) fn runtime(old: &Runtime, new: &Runtime, cx: &mut Context<'_>) -> Checked {
    let Some(setup @ Setup { engine, .. }) = Setup::of(new) else {
        return Ok(());
    };
    if !old.is_installed() {
        cx.report_all(remembered(engine, old, new));
        return Ok(());
    }
    let mut others: Vec<_> = each_path(engine.ignored).map(|(path, ..)| path).collect();
    others.extend(
        engine
            .edits
            .synced
            .iter()
            .chain([&"worker.replicas"])
            .map(ToString::to_string),
    );
    for path in old.spec.raw.changes(&new.spec.raw, SECTIONS) {
        let section = path.split('.').next().unwrap_or_default();
        let is_written_back = path == "worker.resources" && only_memory_requests_differ(old, new);
        if is_delivered(old, new, &path, cx) && !engine.edits.synced.contains(&path.as_str()) {
            let is_late = path.ends_with("podMetadata") && !cx.judge.policy.has_sync;
            cx.report_all(
                is_late.then(|| Problem::new(format!("spec.{path}"), METADATA).at_most(Works)),
            );
            continue;
        }
        let unsynced = engine.edits.unsynced.iter().find(|(own, _)| *own == path);
        if unsynced.is_some()
            || !is_written_back
                && !others
                    .iter()
                    .any(|other| *other == path || other == section)
        {
            let message = format!(
                "Fluid reads this only when it sets {} up, so no pod will get it; recreate the runtime to apply it",
                engine.name
            );
            cx.report(
                Problem::new(format!("spec.{path}"), message)
                    .only(unsynced.map_or(On::ALL, |(_, on)| *on)),
            );
        } else if ["fuse.options", "worker.options", "tieredstore"].contains(&path.as_str()) {
            cx.report_all(unseen(&setup, format!("spec.{path}")));
        }
    }
    Ok(())
}

/// Whether the webhook gives this edit to new pods. What is taken out stays in Fluid's template.
fn is_delivered(old: &Runtime, new: &Runtime, path: &str, cx: &Context<'_>) -> bool {
    let only_adds = || {
        Section::ALL.into_iter().all(|section| {
            let [old, new] = [old, new].map(|runtime| {
                runtime
                    .spec
                    .raw
                    .at(&format!("{path}.{}", section.name()))
                    .value()
            });
            old.as_object()
                .into_iter()
                .flatten()
                .all(|(key, _)| new.get(key).is_some())
        })
    };
    cx.judge.policy.patches_all_engines()
        && !new.metadata.annotations.skips_patches()
        && (path.ends_with("imagePullSecrets") || path.ends_with("podMetadata") && only_adds())
}

/// The mount point in the command has the namespace and the name, so a `-o` in those hides the options.
fn unseen(setup: &Setup<'_>, field: String) -> Vec<Problem> {
    let own = &setup.runtime.metadata;
    let message = "Fluid can't see this edit, because the name or namespace has \"-o\" in it (Fluid issue 6282); recreate the runtime to apply it";
    setup.given(Quirk::ComparesMountCommand, || {
        own.key()
            .to_string()
            .contains("-o")
            .then(|| Problem::new(field, message))
    })
}

/// Fluid keeps some fields from when it first saw a runtime, which is when it adds its finalizer.
fn remembered(engine: &Engine, old: &Runtime, new: &Runtime) -> Option<Problem> {
    let path = engine.edits.remembered?;
    let message = "Fluid goes on using the value that it first saw, until its controller restarts; recreate the runtime to apply this";

    (old.metadata.is_taken_up() && old.spec.raw.get(path) != new.spec.raw.get(path))
        .then(|| Problem::new(format!("spec.{path}"), message))
}

/// Fluid raises that request to a memory cache's size, and applying the same manifest undoes this.
fn only_memory_requests_differ(old: &Runtime, new: &Runtime) -> bool {
    let [a, b] = [old, new].map(|runtime| {
        let entries = runtime.spec.part(Part::Worker).resources.entries();
        entries.filter(|(key, _)| *key != ("requests", "memory"))
    });
    let levels = &new.spec.tieredstore.levels;
    a.eq(b) && (levels.is_empty() || levels.iter().any(Level::is_memory))
}

pub(super) fn profile(old: &Profile, new: &Profile, cx: &mut Context<'_>) -> Checked {
    if old.spec != new.spec {
        let mut users = cx.dependants::<Runtime>(Kind::ThinRuntime, &new.metadata.key())?;
        users.retain(|runtime| runtime.is_installed());
        if !users.is_empty() {
            let users = list(users.iter().map(|runtime| runtime.metadata.key()));
            let message = format!(
                "only ThinRuntimes that are yet to be set up get this; recreate {users} to apply it there"
            );
            cx.report(Problem::new("spec", message));
        }
    }
    Ok(())
}

pub(super) fn dataset(old: &Dataset, new: &Dataset, cx: &mut Context<'_>) -> Checked {
    if old.spec == new.spec || new.is_reference() {
        return Ok(());
    }
    for known in cx.runtimes_named(&new.metadata.key())? {
        let Some(runtime) = cx
            .confirm(&*known)?
            .filter(|runtime| runtime.is_installed())
        else {
            continue;
        };
        let Some(setup) = Setup::of(&runtime) else {
            continue;
        };
        let options = [old, new].map(|dataset| {
            dataset
                .spec
                .mounts
                .first()
                .map(|mount| (&mount.mount_point, &mount.options))
        });
        if options[0] != options[1] {
            cx.report_all(unseen(&setup, "spec.mounts[0]".into()));
        }
        if old.spec.shared_options != new.spec.shared_options {
            cx.report_all(unseen(&setup, "spec.sharedOptions".into()));
        }
        for field in lost(setup.engine, old, new) {
            let message = format!(
                "the {} is already set up, and won't get this edit; recreate the Dataset and the runtime to apply it",
                runtime.metadata.kind
            );
            cx.report(Problem::new(field, message));
        }
    }
    Ok(())
}

/// The fields whose edits have no effect.
fn lost(engine: &Engine, old: &Dataset, new: &Dataset) -> Vec<String> {
    let (a, b) = (&old.spec, &new.spec);
    let count = engine.mounts.count;
    let gains_secret = {
        let before: HashSet<_> = old.secrets().collect();
        new.secrets().any(|secret| !before.contains(secret))
    };
    let mounts_differ = match engine.mounts.edits {
        MountEdits::None => a.mounts.iter().take(count).ne(b.mounts.iter().take(count)),
        // Where only the first is read, its encrypt options become the pods' variables.
        MountEdits::NotSecrets => {
            gains_secret
                || count == 1
                    && a.mounts
                        .first()
                        .zip(b.mounts.first())
                        .is_some_and(|(a, b)| a.encrypt_options != b.encrypt_options)
        }
        MountEdits::ByPath => {
            let before: HashMap<_, _> = a
                .mounts
                .iter()
                .map(|mount| (mount.place(), mount))
                .collect();
            let is_native = |mount: &&Mount| mount.is_native();
            gains_secret && engine.mounts.secret_volume.is_some()
                || b.mounts
                    .iter()
                    .any(|mount| before.get(&mount.place()).is_some_and(|old| *old != mount))
                || a.mounts
                    .iter()
                    .filter(is_native)
                    .ne(b.mounts.iter().filter(is_native))
        }
    };
    let fields = [
        ("mounts", mounts_differ),
        (
            "sharedOptions",
            a.shared_options != b.shared_options && engine.mounts.edits != MountEdits::NotSecrets,
        ),
        (
            "sharedEncryptOptions",
            a.shared_encrypt_options != b.shared_encrypt_options && !mounts_differ,
        ),
        ("accessModes", old.is_bound() && modes(old) != modes(new)),
        ("nodeAffinity", a.node_affinity != b.node_affinity),
        ("tolerations", a.tolerations != b.tolerations),
        (
            "placement",
            (a.placement == "Shared") != (b.placement == "Shared"),
        ),
    ];
    fields
        .iter()
        .filter(|(_, is_lost)| *is_lost)
        .map(|(name, _)| format!("spec.{name}"))
        .collect()
}

fn modes(dataset: &Dataset) -> BTreeSet<&str> {
    let listed = dataset.spec.access_modes.iter().map(String::as_str);
    listed
        .chain(dataset.is_read_only().then_some(READ_ONLY))
        .collect()
}

pub(super) fn operation(old: &DataOperation, new: &DataOperation, cx: &mut Context<'_>) -> Checked {
    let kind = new.metadata.kind;
    let effect = match old.status.phase.as_str() {
        "" | "Pending" if old.spec.policy != Policy::Cron || old.status.phase.is_empty() => {
            return Ok(());
        }
        // Fluid installs its chart again.
        "Executing" if old.spec.policy != new.spec.policy => return Ok(()),
        _ if old.is_finished() => format!("this {kind} has finished, and won't run again"),
        _ => "if its Job or CronJob already exists, Fluid won't update it".into(),
    };
    let mut changes = old.spec.raw.changes(&new.spec.raw, &[]);
    changes.retain(|path| path != "ttlSecondsAfterFinished");
    for path in changes {
        let message = format!("{effect}; to apply the edit, delete the {kind} and create it again");
        cx.report(Problem::new(format!("spec.{path}"), message));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn each_engine_warns_of_the_edits_that_it_does_not_sync() {
        let (data, edit) = (
            dataset(JUICEFS_MOUNT),
            "spec: {replicas: 2, worker: {nodeSelector: {a: b}}}",
        );
        assert_eq!(
            update(&[&data], &engine("Alluxio", INSTALLED), edit),
            "warn edit-ignored spec.worker.nodeSelector"
        );
        assert_eq!(update(&[&data], &engine("JuiceFS", INSTALLED), edit), "");
        assert_eq!(update(&[&data], &engine("Alluxio", ""), edit), "");
    }

    #[test]
    fn what_fluid_writes_back_is_no_edit() {
        let written = "spec: {data: {pin: false, replicas: 0}, jobMaster: {resources: {}, podMetadata: {}},
        management: {cleanCachePolicy: {gracePeriodSeconds: 60, maxRetryAttempts: 3}},
        tieredstore: {levels: [{mediumtype: MEM, path: /dev/shm, quota: 2048Mi, volumeSource: {}}]}}";
        assert_eq!(
            update(&[&dataset("")], &engine("Alluxio", INSTALLED), written),
            ""
        );
    }

    #[test]
    fn an_operation_takes_edits_until_it_starts() {
        let (data, edit) = (
            dataset(""),
            "spec: {target: [{path: /a}], ttlSecondsAfterFinished: 5}",
        );
        assert_eq!(
            update(&[&data], &load("status: {phase: Pending}"), edit),
            ""
        );
        assert_eq!(
            update(&[&data], &load("status: {phase: Executing}"), edit),
            "warn edit-ignored spec.target"
        );
    }

    #[test]
    fn a_profiles_edit_misses_the_runtimes_that_are_set_up() {
        let edit = "spec: {fuse: {image: b}}";
        assert_eq!(
            update(&[&engine("Thin", INSTALLED)], &profile(""), edit),
            "warn edit-ignored spec"
        );
        assert_eq!(update(&[&engine("Thin", "")], &profile(""), edit), "");
    }

    #[test]
    fn applying_the_same_manifest_again_is_no_edit() {
        let raised = with(
            &engine("Alluxio", INSTALLED),
            "spec: {worker: {resources: {requests: {memory: 2Gi}}}}",
        );
        assert_eq!(update(&[&dataset("")], &raised, "spec: {worker: null}"), "");
        let bound = dataset("status: {phase: Bound}");
        assert_eq!(
            update(&[&raised], &bound, "spec: {accessModes: [ReadOnlyMany]}"),
            ""
        );
        assert_eq!(
            update(&[&raised], &bound, "spec: {placement: Shared}"),
            "warn edit-ignored spec.placement"
        );
    }

    #[test]
    fn a_tier_is_remembered_from_before_set_up() {
        let seen = engine(
            "Alluxio",
            "metadata: {finalizers: [alluxio-runtime-controller-finalizer]}",
        );
        let smaller =
            "spec: {tieredstore: {levels: [{mediumtype: MEM, path: /dev/shm, quota: 1Gi}]}}";
        assert_eq!(
            update(&[&dataset("")], &seen, smaller),
            "warn edit-ignored spec.tieredstore"
        );
    }
}
