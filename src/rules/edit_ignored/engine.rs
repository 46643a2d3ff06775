//! A built-in engine installs its chart once, and a data operation's too. Few edits reach it later.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::{
    fluid::{
        Kind, Problem,
        dataset::{Dataset, Mount, READ_ONLY},
        engines::{Engine, MountEdits, Setup},
        operation::{DataOperation, Policy},
        runtime::{Part, Profile, Runtime},
        tiers::Level,
    },
    rules::{Checked, Context},
    text::list,
};

/// The fields whose own fields are compared one by one.
const SECTIONS: &[&str] = &["master", "worker", "fuse", "juicefsVersion"];

pub(super) fn runtime(old: &Runtime, new: &Runtime, cx: &mut Context<'_>) -> Checked {
    let Some(Setup { engine, .. }) = Setup::of(new) else {
        return Ok(());
    };
    if !old.is_installed() {
        cx.report_all(remembered(old, new));
        return Ok(());
    }
    let ignored = engine.ignored.iter().map(|(path, _)| path);
    let others: Vec<_> = engine
        .synced
        .iter()
        .chain(ignored)
        .chain([&"worker.replicas"])
        .collect();
    for path in old.spec.raw.changes(&new.spec.raw, SECTIONS) {
        let section = path.split('.').next().unwrap_or_default();
        let is_written_back = path == "worker.resources" && only_memory_requests_differ(old, new);
        if !is_written_back
            && !others
                .iter()
                .any(|other| **other == path || **other == section)
        {
            let message = format!(
                "Fluid reads this only when it sets {} up, so no pod will get it; recreate the runtime to apply it",
                engine.name
            );
            cx.report(Problem::new(format!("spec.{path}"), message));
        }
    }
    Ok(())
}

/// Fluid keeps some fields from when it first saw a runtime, which is when it adds its finalizer.
fn remembered(old: &Runtime, new: &Runtime) -> Option<Problem> {
    let path = match new.metadata.kind {
        Kind::AlluxioRuntime | Kind::EFCRuntime => "tieredstore",
        Kind::ThinRuntime => "profileName",
        _ => return None,
    };
    let message = "Fluid goes on using the value that it first saw, until its controller restarts; recreate the runtime to apply this";
    let is_known = old
        .metadata
        .finalizers
        .iter()
        .any(|finalizer| finalizer.contains("-controller-finalizer"));
    (is_known && old.spec.raw.get(path) != new.spec.raw.get(path))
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
        for field in
            Engine::of(runtime.metadata.kind).map_or_else(Vec::new, |engine| lost(engine, old, new))
        {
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
            gains_secret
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
