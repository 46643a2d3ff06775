//! ThinRuntime, with a ThinRuntimeProfile.

use super::{
    CHART_LABELS, Dialect, EditFacts, Engine, FROM_1_1, Form, MountEdits, MountFacts, NODE_LABEL,
    PodFacts, Quirk, RELEASE_NAME, REMOVE, Unmatched, part,
};
use crate::fluid::{
    Kind,
    runtime::Part,
    version::{On, Release, Setting},
};

const NO_WORKERS: &str = "a ThinRuntime runs no workers, so remove it";
const WITHOUT_WORKERS: On = On::since(Release::V1_0_6);

pub static ENGINE: Engine = Engine {
    name: "Thin",
    longest_name: |_| RELEASE_NAME,
    parts: &[part(Part::Fuse, CHART_LABELS)
        .mounting(Unmatched::Dropped, &["thin-fuse-mount", "thin-conf"])],
    pods: PodFacts {
        role: "thin",
        infix: "",
        has_pull_secrets: true,
        has_metadata: false,
    },
    images: &[],
    values: &[(&["fuse.imagePullPolicy"], Form::PullPolicy, On::ALL)],
    ports: |_| Vec::new(),
    memory_tier: |_, _| None,
    mounts: MountFacts {
        count: usize::MAX,
        dialect: Dialect::Thin,
        reads_flags: true,
        local_volume: None,
        claim_volume: false,
        secret_volume: Some((
            "thin-fuseconfig-",
            On::ALL.with(Setting::ThinConfigInConfigMap),
        )),
        edits: MountEdits::NotSecrets,
    },
    operations: &[(Kind::DataProcess, On::ALL)],
    ignored: &[
        (&["disablePrometheus", "runAs"], REMOVE, On::ALL),
        (&["replicas", "worker"], NO_WORKERS, WITHOUT_WORKERS),
    ],
    edits: EditFacts::syncing(&["fuse.cleanPolicy", "management"], Some("profileName")),
    quirks: &[
        (Quirk::HasNoWorkers, WITHOUT_WORKERS),
        (Quirk::MountsMustDiffer, On::since(Release::V1_0_2)),
        (Quirk::PassesEveryResource, FROM_1_1),
        NODE_LABEL,
    ],
};

pub const IGNORED_IN_PROFILE: &[(&[&str], &str, On)] = &[
    (
        &["fuse.cleanPolicy", "fuse.nodeSelector"],
        "set it on each ThinRuntime",
        On::ALL,
    ),
    (&["worker"], NO_WORKERS, WITHOUT_WORKERS),
];
