//! What is wrong with a declaration whose keys and types are right.

use std::collections::HashSet;

use super::Loader;
use crate::{
    fluid::{
        class::{Class, ConfigMapMount},
        names::LOADER_CONTAINER,
    },
    k8s::{
        pod::{Mount, Named, Resources},
        quantity::Quantity,
        syntax::{is_dns_label, is_dns_subdomain},
    },
    text::quote,
    yaml,
};

impl Loader {
    /// What would make the loader's pod invalid, or leave it waiting for a mount.
    pub(super) fn fixes(&self, class: &Class) -> Vec<String> {
        let mut fixes = Vec::new();
        for (ConfigMapMount { name, mount_path }, _) in &self.config_maps {
            if !class.declares_config_map(name) {
                fixes.push(format!(
                    "declare {} in extraResources.configMaps",
                    quote(name)
                ));
            }
            if mount_path.is_empty() {
                fixes.push(format!("give the ConfigMap {} a mountPath", quote(name)));
            }
        }
        if let Some((name, _)) = &self.service_account
            && !is_dns_subdomain(name)
        {
            fixes.push(format!("correct the ServiceAccount's name {}", quote(name)));
        }

        let volumes = self.volumes.iter().map(|(volume, _)| volume.name.as_str());
        let volumes = check_names("volume", volumes, &mut fixes);
        for (volume, _) in &self.volumes {
            let size = volume.rest.0.pointer("/emptyDir/sizeLimit");
            if size.is_some_and(|size| Quantity::from_json(size).is_none()) {
                fixes.push(format!(
                    "give {} a sizeLimit such as 2Gi",
                    quote(&volume.name)
                ));
            }
            if volume.rest.0.as_object().is_some_and(|all| all.len() > 1) {
                fixes.push(format!(
                    "give the volume {} one source",
                    quote(&volume.name)
                ));
            }
        }
        let containers = self.init_containers.iter().map(|(c, _)| c.name.as_str());
        check_names(
            "container",
            containers.chain([LOADER_CONTAINER]),
            &mut fixes,
        );

        for (container, _) in &self.init_containers {
            let name = &container.name;
            if container.field("image").as_str().is_none_or(str::is_empty) {
                fixes.push(format!("give the init container {} an image", quote(name)));
            }
            if let Err(error) = yaml::typed::<Option<Resources>>(container.field("resources")) {
                fixes.push(format!("mend resources.{error} in {}", quote(name)));
            }
            let mounts = &container.volume_mounts;
            check_container(name, &container.env, mounts, &volumes, &mut fixes);
        }
        let mounts = self.mounts.iter().map(|(mount, _)| mount);
        check_container(LOADER_CONTAINER, &self.env, mounts, &volumes, &mut fixes);
        fixes
    }
}

fn check_names<'a>(
    what: &str,
    names: impl Iterator<Item = &'a str>,
    fixes: &mut Vec<String>,
) -> HashSet<&'a str> {
    let mut seen = HashSet::new();
    for name in names {
        let quoted = quote(name);
        if !is_dns_label(name) {
            fixes.push(format!(
                "rename the {what} {quoted} with at most 63 lowercase letters, digits and '-'"
            ));
        } else if !seen.insert(name) {
            fixes.push(format!("use the {what} name {quoted} only once"));
        }
    }
    seen
}

fn check_container<'a>(
    container: &str,
    env: &[Named],
    mounts: impl IntoIterator<Item = &'a Mount>,
    volumes: &HashSet<&str>,
    fixes: &mut Vec<String>,
) {
    let container = quote(container);
    for variable in env {
        let name = quote(&variable.name);
        let has = |key| variable.rest.0.get(key).is_some_and(|value| value != "");
        if variable.name.is_empty() || variable.name.contains('=') {
            fixes.push(format!("correct the variable name {name} in {container}"));
        } else if has("value") && has("valueFrom") {
            fixes.push(format!(
                "give {name} in {container} value or valueFrom, not both"
            ));
        }
    }
    let mut paths = HashSet::new();
    for mount in mounts {
        let volume = quote(&mount.name);
        if !volumes.contains(mount.name.as_str()) {
            fixes.push(format!(
                "declare the volume {volume}, which {container} mounts, in template.spec.volumes \
                 (a hostPath, a claim or one of Fluid's is never inherited)"
            ));
        }
        if mount.mount_path.is_empty() || !paths.insert(mount.path()) {
            fixes.push(format!(
                "give {volume} a mountPath of its own in {container}"
            ));
        }
    }
}
