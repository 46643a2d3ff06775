//! How Fluid runs an AlluxioRuntime.

use super::{
    CHART_LABELS, EditSupport, Engine, EngineInputs, FROM_1_1, MountEdits, MountSupport,
    NODE_LABEL, PodConventions, Quirk, REMOVE, STATEFUL_MASTER, STATEFUL_NAME, STATEFUL_WORKER,
    TOLERATION_SECONDS, UnmatchedMount, ValueFormat, part,
};
use crate::{
    fluid::{
        Kind,
        dataset::{Dataset, Mount},
        runtime::RuntimePart,
        tiers::Level,
        version::{InstallSetting, VersionRange},
    },
    k8s::path::Path,
};

pub(super) const ON_MASTER: &str = "it runs in the master's pod, so set this under spec.master";
pub(super) const ON_WORKER: &str = "it runs in the worker's pod, so set this under spec.worker";
pub const PROPERTY_FIELDS: [&str; 4] = [
    "properties",
    "master.properties",
    "worker.properties",
    "fuse.properties",
];

pub(super) static ENGINE: Engine = Engine {
    name: "Alluxio",
    longest_name: |_| STATEFUL_NAME,
    parts: &[
        part(RuntimePart::Master, STATEFUL_MASTER).mounting(
            UnmatchedMount::Fails,
            &["alluxio-journal", "alluxio-mount-conf"],
        ),
        part(RuntimePart::Worker, STATEFUL_WORKER).mounting(UnmatchedMount::Fails, &[]),
        part(RuntimePart::Fuse, CHART_LABELS)
            .mounting(
                UnmatchedMount::Fails,
                &["alluxio-fuse-device", "alluxio-fuse-mount"],
            )
            .adding_to_memory_limit(),
    ],
    pods: PodConventions {
        role: "alluxio",
        infix: "",
        has_pull_secrets: true,
        has_metadata: true,
        has_sidecar: true,
    },
    images: &["alluxioVersion", "fuse"],
    values: &[
        (&["fuse.imageTag"], ValueFormat::Version, VersionRange::ALL),
        (
            &["master.env", "worker.env", "fuse.env"],
            ValueFormat::Quoted,
            VersionRange::ALL,
        ),
        (&PROPERTY_FIELDS, ValueFormat::OneLine, VersionRange::ALL),
        (
            &["alluxioVersion.imagePullPolicy", "fuse.imagePullPolicy"],
            ValueFormat::PullPolicy,
            VersionRange::ALL,
        ),
    ],
    ports,
    memory_tier: |inputs, part| {
        let levels = inputs.spec().tieredstore.levels.iter();
        (part == RuntimePart::Worker).then(|| {
            levels
                .filter(|level| level.is_memory())
                .flat_map(Level::shares)
                .sum()
        })
    },
    mounts: MountSupport {
        count: usize::MAX,
        reads_flags: true,
        local_volume: Some(""),
        claim_volume: true,
        secret_volume: Some(("alluxio-mount-secret-", WITH_MOUNT_SCRIPT)),
        edits: MountEdits::ByPath,
    },
    operations: &[
        (Kind::DataLoad, VersionRange::ALL),
        (Kind::DataProcess, VersionRange::ALL),
    ],
    ignored: &[
        (
            &[
                "apiGateway.{env imagePullSecrets jvmOptions networkMode nodeSelector podMetadata}",
                "apiGateway.{replicas resources volumeMounts}",
                "data.pin",
                "initUsers.{env resources}",
                "jobMaster.env",
                "jobWorker.env",
            ],
            REMOVE,
            VersionRange::ALL,
        ),
        (
            &[
                "apiGateway.properties",
                "jobMaster.properties",
                "jobWorker.properties",
            ],
            "use spec.properties",
            VersionRange::ALL,
        ),
        (
            &[
                "jobMaster.{imagePullSecrets networkMode nodeSelector podMetadata}",
                "jobMaster.{replicas volumeMounts}",
            ],
            ON_MASTER,
            VersionRange::ALL,
        ),
        (
            &[
                "jobWorker.{imagePullSecrets networkMode nodeSelector podMetadata}",
                "jobWorker.volumeMounts",
            ],
            ON_WORKER,
            VersionRange::ALL,
        ),
        (
            &["jobMaster.jvmOptions", "jobWorker.jvmOptions"],
            "use spec.jvmOptions",
            VersionRange::ALL,
        ),
        (
            &["jobWorker.replicas"],
            "use spec.replicas",
            VersionRange::ALL,
        ),
    ],
    edits: EditSupport::syncing(
        &["replicas", "fuse.cleanPolicy", "management"],
        Some("tieredstore"),
    ),
    quirks: &[
        (Quirk::HasHostPid, VersionRange::ALL),
        (Quirk::ReadsHadoopConfig, VersionRange::ALL),
        (Quirk::Restores, VersionRange::ALL),
        (Quirk::DefaultsLevelPath, VersionRange::ALL),
        (Quirk::IgnoresNativeMountFields, VersionRange::ALL),
        (Quirk::KeepsRoot, VersionRange::ALL),
        (Quirk::MountsFormTree, VersionRange::ALL),
        (Quirk::PassesEveryResource, FROM_1_1),
        (Quirk::UsesEveryLevel, VersionRange::ALL),
        NODE_LABEL,
        TOLERATION_SECONDS,
    ],
};

/// The Dataset's only mount, if it is remote and at `/`. Fluid doesn't mount that one. It makes it Alluxio's root,
/// and turns its options into properties.
pub fn root_mount(dataset: &Dataset) -> Option<&Mount> {
    match &*dataset.spec.mounts {
        [mount] if !mount.is_native() && mount.dataset_path() == "/" => Some(mount),
        _ => None,
    }
}

/// The versions on which the master mounts storage with a shell script, and reads Secrets from files.
pub const WITH_MOUNT_SCRIPT: VersionRange =
    VersionRange::ALL.with(InstallSetting::AlluxioMountsInConfigMap);

/// Two groups of ports that must not clash. The master's ports share one Service, and the worker's share
/// one pod on a node.
fn ports(inputs: &EngineInputs<'_>) -> Vec<Vec<(Path, i64)>> {
    let is_on_host = |part| !inputs.is_on_container_network(part);
    let mut master = vec![
        ("master", "rpc", "master.rpc"),
        ("master", "web", "master.web"),
        ("jobMaster", "rpc", "job.master.rpc"),
        ("jobMaster", "web", "job.master.web"),
    ];
    if inputs.value("apiGateway.enabled") == true {
        master.push(("apiGateway", "web", "proxy.web"));
    }
    if inputs.spec().part(RuntimePart::Master).replicas > 1 {
        master.push(("master", "embeddedJournal", "master.embedded.journal"));
        master.push((
            "jobMaster",
            "embeddedJournal",
            "job.master.embedded.journal",
        ));
    }
    let worker = vec![
        ("worker", "rpc", "worker.rpc"),
        ("worker", "web", "worker.web"),
        ("jobWorker", "rpc", "job.worker.rpc"),
        ("jobWorker", "web", "job.worker.web"),
        ("jobWorker", "data", "job.worker.data"),
    ];
    if !inputs.runtime.spec.raw.text().contains("port") {
        return Vec::new();
    }
    let properties = inputs.value("properties");
    let configured_port = |(section, key, property): (&str, &str, &str)| {
        let property = format!("alluxio.{property}.port");
        if let Some(text) = properties.get(&property) {
            return Some((
                Path::from("spec.properties").key(&property),
                text.as_str()?.parse().ok()?,
            ));
        }
        let path = Path::from(format!("spec.{section}.ports")).key(key);
        Some((
            path,
            inputs.value(&format!("{section}.ports.{key}")).as_i64()?,
        ))
    };
    let groups = [
        (
            master,
            is_on_host(RuntimePart::Master) || is_on_host(RuntimePart::Worker),
        ),
        (
            worker,
            is_on_host(RuntimePart::Worker) && inputs.spec().replicas > 0,
        ),
    ];
    let used_groups = groups.into_iter().filter(|(_, is_used)| *is_used);
    used_groups
        .map(|(ports, _)| ports.into_iter().filter_map(configured_port).collect())
        .collect()
}
