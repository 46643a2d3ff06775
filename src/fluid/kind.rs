//! The table of kinds: Fluid's own, and the Kubernetes kinds that show how Fluid is doing.

use std::fmt;

use mem_dbg::MemSize;

use super::version::{Release, VersionRange};

pub const GROUP: &str = "data.fluid.io";
pub const API_VERSION: &str = "data.fluid.io/v1alpha1";
const REGISTRATION: &str = "admissionregistration.k8s.io/v1";

/// The type that a kind's objects are read into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    Class,
    CacheRuntime,
    Dataset,
    DataOperation,
    Runtime,
    Profile,
    Pod,
    Workload,
    Event,
    Claim,
    Volume,
    CsiNode,
    EndpointSlice,
    Registration,
    MetadataOnly,
    /// No kind in the table has this view. `check` uses it for a manifest of any kind that has pod
    /// templates.
    Application,
}

/// The engines that are built into Fluid. `engines` has a table for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    Alluxio,
    Efc,
    GooseFs,
    Jindo,
    JuiceFs,
    Thin,
    Vineyard,
}

#[derive(PartialEq)]
enum Scope {
    Cluster,
    Namespace,
}

struct KindRow {
    name: &'static str,
    api_version: &'static str,
    plural: &'static str,
    scope: Scope,
    view: View,
    builtin: Option<Builtin>,
}

/// A row with the view `Runtime` doesn't compile unless it names its engine.
macro_rules! builtin {
    (Runtime) => {
        compile_error!("name the engine")
    };
    (Runtime $engine:ident) => {
        Some(Builtin::$engine)
    };
    ($view:ident) => {
        None
    };
}

macro_rules! kinds {
    ($($kind:ident: $api_version:expr, $plural:literal, $scope:ident, $view:ident $(($builtin:ident))?;)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, MemSize)]
        #[mem_size(flat)]
        pub enum Kind {
            #[default]
            $($kind,)*
        }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$kind,)*];

            fn row(self) -> &'static KindRow {
                match self {
                    $(Self::$kind => &KindRow {
                        name: stringify!($kind),
                        api_version: $api_version,
                        plural: $plural,
                        scope: Scope::$scope,
                        view: View::$view,
                        builtin: builtin!($view $($builtin)?),
                    },)*
                }
            }
        }
    };
}

kinds! {
    CacheRuntimeClass: API_VERSION, "cacheruntimeclasses", Cluster, Class;
    CacheRuntime: API_VERSION, "cacheruntimes", Namespace, CacheRuntime;
    Dataset: API_VERSION, "datasets", Namespace, Dataset;
    DataLoad: API_VERSION, "dataloads", Namespace, DataOperation;
    DataProcess: API_VERSION, "dataprocesses", Namespace, DataOperation;
    DataMigrate: API_VERSION, "datamigrates", Namespace, DataOperation;
    DataBackup: API_VERSION, "databackups", Namespace, DataOperation;
    AlluxioRuntime: API_VERSION, "alluxioruntimes", Namespace, Runtime(Alluxio);
    JuiceFSRuntime: API_VERSION, "juicefsruntimes", Namespace, Runtime(JuiceFs);
    JindoRuntime: API_VERSION, "jindoruntimes", Namespace, Runtime(Jindo);
    VineyardRuntime: API_VERSION, "vineyardruntimes", Namespace, Runtime(Vineyard);
    EFCRuntime: API_VERSION, "efcruntimes", Namespace, Runtime(Efc);
    GooseFSRuntime: API_VERSION, "goosefsruntimes", Namespace, Runtime(GooseFs);
    ThinRuntime: API_VERSION, "thinruntimes", Namespace, Runtime(Thin);
    ThinRuntimeProfile: API_VERSION, "thinruntimeprofiles", Cluster, Profile;

    Pod: "v1", "pods", Namespace, Pod;
    Job: "batch/v1", "jobs", Namespace, Workload;
    Deployment: "apps/v1", "deployments", Namespace, Workload;
    ReplicaSet: "apps/v1", "replicasets", Namespace, Workload;
    CronJob: "batch/v1", "cronjobs", Namespace, Workload;
    StatefulSet: "apps/v1", "statefulsets", Namespace, Workload;
    DaemonSet: "apps/v1", "daemonsets", Namespace, Workload;
    AdvancedStatefulSet: "workload.fluid.io/v1alpha1", "advancedstatefulsets", Namespace, Workload;
    PersistentVolumeClaim: "v1", "persistentvolumeclaims", Namespace, Claim;
    PersistentVolume: "v1", "persistentvolumes", Cluster, Volume;
    Node: "v1", "nodes", Cluster, MetadataOnly;
    CSINode: "storage.k8s.io/v1", "csinodes", Cluster, CsiNode;
    ServiceAccount: "v1", "serviceaccounts", Namespace, MetadataOnly;
    ConfigMap: "v1", "configmaps", Namespace, MetadataOnly;
    Event: "v1", "events", Namespace, Event;
    Namespace: "v1", "namespaces", Cluster, MetadataOnly;
    Secret: "v1", "secrets", Namespace, MetadataOnly;
    EndpointSlice: "discovery.k8s.io/v1", "endpointslices", Namespace, EndpointSlice;
    MutatingWebhookConfiguration: REGISTRATION, "mutatingwebhookconfigurations", Cluster, Registration;
    ValidatingWebhookConfiguration: REGISTRATION, "validatingwebhookconfigurations", Cluster, Registration;
}

impl Kind {
    pub fn of(group: &str, name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|kind| kind.name() == name && kind.group() == group)
    }

    pub fn fluid() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|kind| kind.is_fluid())
    }

    pub fn with_view(view: View) -> impl Iterator<Item = Self> {
        Self::ALL
            .iter()
            .copied()
            .filter(move |kind| kind.view() == view)
    }

    /// Every kind of runtime, including CacheRuntime.
    pub fn runtimes() -> impl Iterator<Item = Self> {
        Self::with_view(View::Runtime).chain([Self::CacheRuntime])
    }

    pub fn is_runtime(self) -> bool {
        matches!(self.view(), View::Runtime | View::CacheRuntime)
    }

    pub fn is_fluid(self) -> bool {
        self.api_version() == API_VERSION
    }

    /// Whether the webhook checks or patches objects of this kind.
    pub fn is_reviewed(self) -> bool {
        matches!(
            self,
            Self::Pod | Self::Job | Self::CronJob | Self::Namespace
        ) || self.is_fluid()
    }

    /// The releases of Fluid that have this kind.
    pub fn versions(self) -> VersionRange {
        match self {
            Self::CacheRuntime | Self::CacheRuntimeClass => VersionRange::since(Release::V1_1),
            Self::GooseFSRuntime => VersionRange::until(Release::V1_0_8),
            _ => VersionRange::ALL,
        }
    }

    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub fn api_version(self) -> &'static str {
        self.row().api_version
    }

    pub fn group(self) -> &'static str {
        group_of(self.api_version())
    }

    pub fn plural(self) -> &'static str {
        self.row().plural
    }

    pub fn is_namespaced(self) -> bool {
        self.row().scope == Scope::Namespace
    }

    pub fn builtin(self) -> Option<Builtin> {
        self.row().builtin
    }

    pub fn view(self) -> View {
        self.row().view
    }
}

pub fn group_of(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
