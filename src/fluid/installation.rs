//! The Fluid that a cluster runs, as its controllers' Deployments show it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{
    Kind,
    observed::{Controller, Workload},
    version::{FluidVersion, InstallSetting, Release},
};
use crate::k8s::pod::Container;

pub const DEFAULT_NAMESPACE: &str = "fluid-system";

/// The versions and settings of Fluid's controllers. If none is known, Fluid is assumed to be any version,
/// with the default settings.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Installation {
    /// The version from `--fluid-version`. `None` if that flag is `auto`.
    version_flag: Option<FluidVersion>,
    pub namespace: String,
    controllers: BTreeMap<String, DeployedController>,
}

#[derive(Clone, Debug, PartialEq)]
struct DeployedController {
    tag: String,
    version: FluidVersion,
    /// The settings that don't have their default on this controller.
    changed: Vec<InstallSetting>,
    /// The pull secrets that it gives to every runtime, separated by commas.
    shared_pull_secrets: String,
}

/// The version and settings that were detected for one controller.
#[derive(Debug, Serialize)]
pub struct ControllerVersion {
    pub controller: String,
    pub tag: String,
    /// The version that the controller's objects are checked against.
    pub version: String,
    /// The environment variables and flags that affect the rules and don't have their default value.
    pub changed: Vec<&'static str>,
}

const SHARED_PULL_SECRETS: &str = "IMAGE_PULL_SECRETS";

type IsChanged = fn(&str) -> bool;

/// The environment variable or flag that controls each setting. If it is absent, Fluid uses the default.
const VARIABLES: [(InstallSetting, &str, IsChanged); 5] = [
    (
        InstallSetting::AlluxioMountsInConfigMap,
        "ALLUXIO_MOUNT_CONFIG_STORAGE",
        |value| value != "configmap",
    ),
    (InstallSetting::HostPidGateOff, "--feature-gates", |value| {
        value.contains("RuntimeFuseHostPID=true")
    }),
    (InstallSetting::JindoCache, "JINDO_ENGINE_TYPE", |value| {
        ["jindo", "jindofsx"].contains(&value)
    }),
    (
        InstallSetting::NoSharedPullSecrets,
        SHARED_PULL_SECRETS,
        |value| !value.is_empty(),
    ),
    (
        InstallSetting::ThinConfigInConfigMap,
        "THIN_FUSE_CONFIG_STORAGE",
        |value| value != "configmap",
    ),
];

impl Installation {
    pub const NEWER: &str = "this Fluid is newer than this build of fluid-admission, so it is judged as 1.1 with the fixes that are known";

    pub fn new(namespace: String, version_flag: Option<FluidVersion>) -> Self {
        Self {
            version_flag,
            namespace,
            controllers: BTreeMap::new(),
        }
    }

    /// If the workload is one of Fluid's controllers, a kind that it reconciles. It must be in Fluid's
    /// namespace, because a tenant could create a Deployment of the same name elsewhere.
    pub fn kind_controlled_by(&self, deployment: &Workload) -> Option<Kind> {
        let metadata = &deployment.metadata;
        let mut kinds = Kind::runtimes().chain([Kind::Dataset]);
        kinds.find(|kind| {
            metadata.namespace == self.namespace && Controller::name_for(*kind) == metadata.name
        })
    }

    /// Records a Deployment if it is one of Fluid's controllers.
    pub fn insert(&mut self, deployment: &Workload) {
        let name = &deployment.metadata.name;
        let containers = &deployment.spec.template.spec.containers;
        // A service mesh or a policy engine may have put another container first.
        let manager = containers
            .iter()
            .find(|container| container.name == "manager");
        let Some(manager) = manager.or(containers.first()) else {
            return;
        };
        if self.kind_controlled_by(deployment).is_none() {
            return;
        }
        let image = manager.field("image");
        let tagged = image
            .as_str()
            .and_then(|image| image.split('@').next()?.rsplit('/').next());
        let tag = tagged
            .and_then(|image| image.split_once(':'))
            .unwrap_or_default()
            .1;
        let changed = VARIABLES.iter().filter(|(_, name, is_changed)| {
            setting_in(manager, name).is_some_and(|value| is_changed(&value))
        });
        let deployed = DeployedController {
            tag: tag.into(),
            version: FluidVersion::of_tag(tag),
            changed: changed.map(|(setting, ..)| *setting).collect(),
            shared_pull_secrets: setting_in(manager, SHARED_PULL_SECRETS).unwrap_or_default(),
        };
        self.controllers.insert(name.clone(), deployed);
    }

    pub fn remove(&mut self, deployment: &str) {
        self.controllers.remove(deployment);
    }

    /// The version of the controller that handles this kind. If that controller is absent, this is the
    /// version of the dataset controller, which every Fluid has.
    pub fn version(&self, kind: Kind) -> FluidVersion {
        let deployed = || {
            self.controller_for(kind)
                .or_else(|| self.controller_for(Kind::Dataset))
        };
        (self.version_flag).unwrap_or_else(|| {
            deployed().map_or(FluidVersion::Any, |controller| controller.version)
        })
    }

    pub fn has(&self, kind: Kind, setting: InstallSetting) -> bool {
        self.controller_for(kind)
            .is_none_or(|controller| !controller.changed.contains(&setting))
    }

    /// The pull secrets that Fluid itself gives to the pods of this kind of runtime.
    pub fn shared_pull_secrets(&self, kind: Kind) -> impl Iterator<Item = &str> {
        let controller = self.controller_for(kind).into_iter();
        controller.flat_map(|controller| controller.shared_pull_secrets.split(',').map(str::trim))
    }

    /// Whether the installed Fluid may have fixes and bugs that this build doesn't know.
    pub fn is_newer_than_this_build(&self) -> bool {
        Kind::fluid().any(|kind| self.version(kind) == FluidVersion::Of(Release::Later))
    }

    pub fn controller_versions(&self) -> impl Iterator<Item = ControllerVersion> {
        self.controllers.iter().map(|(name, controller)| {
            let changed = VARIABLES
                .iter()
                .filter(|(setting, ..)| controller.changed.contains(setting));
            ControllerVersion {
                controller: name.clone(),
                tag: controller.tag.clone(),
                version: self.version_flag.unwrap_or(controller.version).to_string(),
                changed: changed.map(|(_, variable, _)| *variable).collect(),
            }
        })
    }

    fn controller_for(&self, kind: Kind) -> Option<&DeployedController> {
        self.controllers.get(&Controller::name_for(kind))
    }
}

/// The value of a container's environment variable, or of its flag if `name` starts with `--`.
fn setting_in(container: &Container, name: &str) -> Option<String> {
    if let Some(entry) = container.env.iter().rfind(|entry| entry.name == name) {
        return Some(
            entry
                .rest
                .get("value")
                .value()
                .as_str()
                .unwrap_or_default()
                .into(),
        );
    }
    let args = container.field("args");
    let mut args = args.as_array()?.iter().rev();
    args.find_map(|arg| Some(arg.as_str()?.strip_prefix(name)?.strip_prefix('=')?.into()))
}
