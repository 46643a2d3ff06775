//! Three webhooks behind one API server, each called for the namespaces that are labelled with its name.

use std::{path::PathBuf, process::Command};

use serde_json::json;
use testbed::{
    cluster::{Cluster, NAME},
    eventually,
    objects::{Scenario, encode, named, yaml},
    pki::Ca,
    process::Process,
    repo,
    server::Server,
};

use crate::{binary, floor};

pub const NAMES: [&str; 3] = ["allow-all", "previous", "this"];

/// A path in the previous release, which `make bench` builds.
pub fn previous(path: &str) -> PathBuf {
    repo("target/previous").join(path)
}

pub fn previous_binary() -> PathBuf {
    previous("target/release/fluid-admission")
}

pub struct Subjects {
    _allow_all: Process,
    _previous: Server,
    pub this: Server,
    pub ca: Ca,
}

impl Subjects {
    pub fn register(cluster: &Cluster) -> Self {
        let ca = Ca::default();
        let (allow_all, [certificate, key]) = floor::start(
            Command::new(std::env::current_exe().unwrap()),
            &ca,
            &cluster.folder,
        );
        let account = cluster.kubeconfig(&cluster.token(NAME, NAME), 6443);
        let serve = |binary: PathBuf| {
            let mut command = Command::new(binary);
            command.args([
                "serve",
                "--listen=127.0.0.1:0",
                "--log-format=json",
                "--kubeconfig",
                &account,
            ]);
            Server::spawn(command.args(["--tls-cert", &certificate, "--tls-key", &key])).ready()
        };

        let (old, this) = (serve(previous_binary()), serve(binary().into()));
        let manifest = "deploy/install.yaml";
        let each = [
            (format!("{}/allow", allow_all.log().trim()), repo(manifest)),
            (old.address.clone(), previous(manifest)),
            (this.address.clone(), repo(manifest)),
        ];
        for (name, (address, manifest)) in NAMES.into_iter().zip(each) {
            for mut object in yaml(&std::fs::read_to_string(manifest).unwrap()) {
                let Some(webhooks) = object.get_mut("webhooks") else {
                    continue;
                };
                for webhook in webhooks.as_array_mut().unwrap() {
                    let path = webhook["clientConfig"]["service"]["path"].as_str().unwrap();
                    webhook["clientConfig"] = json!({"url": format!("https://{address}{path}"), "caBundle": encode(&ca.pem())});
                    webhook["namespaceSelector"]["matchLabels"] = json!({"subject": name});
                }
                object["metadata"]["name"] = name.into();
                cluster.api.create(&object).ok();
            }
        }
        add_namespace(cluster, "probe", "this");
        let misnamed = Scenario::new("probe").reference("1st");
        eventually("the last is called", || {
            cluster.api.dry_run(&misnamed).code == 403
        });
        Self {
            _allow_all: allow_all,
            _previous: old,
            this,
            ca,
        }
    }
}

pub fn add_namespace(cluster: &Cluster, name: &str, subject: &str) {
    cluster.add_namespace(name);
    let label = json!({"metadata": {"labels": {"subject": subject}}});
    cluster
        .api
        .patch(&named("v1", "Namespace", "", name), &label)
        .ok();
}
