//! The Fluid that a cluster runs, as its controllers' Deployments show it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{
    Kind,
    live::{Controller, Workload},
    version::{Release, Setting, Version},
};

pub const DEFAULT_NAMESPACE: &str = "fluid-system";

/// With nothing known, it is any version with the default settings.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Installation {
    /// What `--fluid-version` says, unless that is `auto`.
    pub stated: Option<Version>,
    controllers: BTreeMap<String, Deployed>,
}

#[derive(Clone, Debug, PartialEq)]
struct Deployed {
    tag: String,
    version: Version,
    /// The default settings that have been changed.
    changed: Vec<Setting>,
}

/// What was found of one controller.
#[derive(Debug, Serialize)]
pub struct Found {
    pub controller: String,
    pub tag: String,
    /// What its objects are judged as.
    pub version: String,
    /// The variables that change a verdict and don't have their default.
    pub changed: Vec<&'static str>,
}

/// Each setting's variable, and the values that keep it at the default.
const VARIABLES: [(Setting, &str, &[&str]); 4] = [
    (
        Setting::AlluxioMountsInConfigMap,
        "ALLUXIO_MOUNT_CONFIG_STORAGE",
        &["configmap"],
    ),
    (Setting::JindoCache, "JINDO_ENGINE_TYPE", &["jindocache"]),
    (Setting::NoSharedPullSecrets, "IMAGE_PULL_SECRETS", &[""]),
    (
        Setting::ThinConfigInConfigMap,
        "THIN_FUSE_CONFIG_STORAGE",
        &["configmap"],
    ),
];

impl Installation {
    /// Takes note of a Deployment in Fluid's namespace, if it is one of the controllers.
    pub fn insert(&mut self, deployment: &Workload) {
        let name = &deployment.metadata.name;
        let containers = &deployment.spec.template.spec.containers;
        // A mesh or a policy may have put another container first.
        let manager = containers
            .iter()
            .find(|container| container.name == "manager");
        let Some(manager) = manager.or(containers.first()) else {
            return;
        };
        if !Controller::names().contains(name) {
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
        let changed = VARIABLES.iter().filter(|(_, variable, defaults)| {
            let set = manager.env.iter().rfind(|own| own.name == *variable);
            set.is_some_and(|set| {
                let value = set.rest.get("value").value();
                !defaults.contains(&value.as_str().unwrap_or_default())
            })
        });
        let deployed = Deployed {
            tag: tag.into(),
            version: Version::of_tag(tag),
            changed: changed.map(|(setting, ..)| *setting).collect(),
        };
        self.controllers.insert(name.clone(), deployed);
    }

    pub fn remove(&mut self, deployment: &str) {
        self.controllers.remove(deployment);
    }

    /// That of the controller that acts on this kind. Every Fluid has a dataset controller, which
    /// stands in for one that is absent.
    pub fn version(&self, kind: Kind) -> Version {
        let deployed = || self.of(kind).or_else(|| self.of(Kind::Dataset));
        (self.stated).unwrap_or_else(|| deployed().map_or(Version::Any, |own| own.version))
    }

    pub fn has(&self, kind: Kind, setting: Setting) -> bool {
        self.of(kind)
            .is_none_or(|own| !own.changed.contains(&setting))
    }

    /// Whether it may have fixes and faults that this build doesn't know.
    pub fn is_newer_than_this_build(&self) -> bool {
        Kind::fluid().any(|kind| self.version(kind) == Version::Of(Release::Later))
    }

    pub fn found(&self) -> impl Iterator<Item = Found> {
        self.controllers.iter().map(|(name, own)| {
            let changed = VARIABLES
                .iter()
                .filter(|(setting, ..)| own.changed.contains(setting));
            Found {
                controller: name.clone(),
                tag: own.tag.clone(),
                version: self.stated.unwrap_or(own.version).to_string(),
                changed: changed.map(|(_, variable, _)| *variable).collect(),
            }
        })
    }

    fn of(&self, kind: Kind) -> Option<&Deployed> {
        self.controllers.get(&Controller::name_for(kind))
    }
}
