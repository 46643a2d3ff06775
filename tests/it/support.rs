//! What several tests start from.

use std::{
    collections::BTreeSet,
    fs,
    io::Write,
    path::Path,
    process::{Command, Stdio},
    sync::{Arc, OnceLock},
};

use rustls::{ClientConfig, RootCertStore};
use serde_json::Value;
use testbed::{
    cluster::Cluster,
    http::{Client, Reply},
    objects::{Scenario, documents, patched},
    process::Folder,
    server::Server,
    tools,
};

/// Leaves the test if the programs that it needs aren't installed; `testbed` has said so by then.
macro_rules! or_skip {
    ($needed:expr) => {
        match $needed {
            Some(needed) => needed,
            None => return,
        }
    };
}
pub(crate) use or_skip;

/// deploy/chart/values.yaml.
pub const MEMORY_LIMIT_MIB: f64 = 256.0;

pub fn binary() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_fluid-admission"))
}

pub fn program() -> Command {
    let mut command = Command::new(binary());
    command.env_clear();
    command
}

/// A cluster with the webhook installed, for tests that keep to a namespace and a class of their own.
pub fn shared() -> Option<&'static (Cluster, Server)> {
    static SHARED: OnceLock<Option<(Cluster, Server)>> = OnceLock::new();
    tools::have(&tools::CONTROL_PLANE).then_some(())?;
    let start = || {
        let mut cluster = Cluster::with_fluid()?;
        cluster.start_controllers();
        let server = cluster.serve(binary(), &[]);
        Some((cluster, server))
    };
    SHARED.get_or_init(start).as_ref()
}

#[allow(deprecated, reason = "the server uses ring too")]
pub fn tls_client(ca: &str) -> Arc<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots
        .add(pem::parse(ca).unwrap().into_contents().into())
        .unwrap();
    let config = ClientConfig::builder().with_root_certificates(roots);
    config.with_no_client_auth().into()
}

/// `serve --objects`.
pub struct Standalone {
    pub server: Server,
    pub client: Client,
    pub folder: Folder,
}

impl Standalone {
    pub fn start(objects: &[Value], flags: &[&str]) -> Self {
        let folder = Folder::default();
        folder.write("objects.yaml", documents(objects));
        let ours = ["serve", "--objects=objects.yaml", "--listen=127.0.0.1:0"];
        let server =
            Server::spawn(program().current_dir(folder.path()).args(ours).args(flags)).ready();
        let client = server.client(&fs::read_to_string(folder.join("certs/tls.crt")).unwrap());
        Self {
            server,
            client,
            folder,
        }
    }

    /// With the objects behind the captures.
    pub fn of_scenario(flags: &[&str]) -> Self {
        Self::start(&Scenario::new("team-a").objects(), flags)
    }

    pub fn mutated(&self, review: &Value) -> Value {
        patched(review, &self.client.post("/mutate", review).ok())
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command, input: &[u8]) -> Self {
        let piped = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        // It may well exit without reading everything.
        child.stdin.take().unwrap().write_all(input).ok();
        let output = child.wait_with_output().unwrap();
        Self {
            code: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:#?}"))
    }

    /// The entries of a list in the JSON output, each as `mode rule kind name`.
    #[track_caller]
    pub fn rows(&self, list: &str) -> Vec<String> {
        let row = |row: &Value| {
            ["mode", "rule", "kind", "name"]
                .map(|key| row[key].as_str().unwrap())
                .join(" ")
        };
        self.json()[list]
            .as_array()
            .unwrap()
            .iter()
            .map(row)
            .collect()
    }
}

#[track_caller]
pub fn assert_has(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}

/// A file in tests/fixtures/cases.
pub struct Case {
    pub name: String,
    pub text: String,
    /// `deny RULE`, `warn RULE...` or `clean`.
    pub expected: String,
}

impl Case {
    /// Its objects, with namespaces and cluster-scoped names that are `own`'s.
    pub fn objects(&self, own: &str) -> Vec<serde_json::Value> {
        let text = self.text.replace("demo", own).replace("plain", own);
        let mut objects = testbed::objects::yaml(&text);
        for object in &mut objects {
            if object["kind"] == "ThinRuntimeProfile" {
                object["metadata"]["name"] = own.into();
            } else if let Some(profile) = object.pointer_mut("/spec/profileName") {
                *profile = own.into();
            }
            let is_namespaced = !testbed::api::CLUSTER_SCOPED
                .iter()
                .any(|kind| object["kind"] == *kind);
            if is_namespaced && object["metadata"]["namespace"].is_null() {
                object["metadata"]["namespace"] = own.into();
            }
        }
        objects
    }

    /// Returns the last object, which is the one that is judged.
    pub fn apply_but_last(&self, cluster: &Cluster, own: &str) -> Value {
        let mut objects = self.objects(own);
        let namespaces = objects
            .iter()
            .filter_map(|object| object["metadata"]["namespace"].as_str());
        for namespace in namespaces.collect::<BTreeSet<_>>() {
            cluster.add_namespace(namespace);
        }
        let judged = objects.pop().unwrap();
        cluster.api.apply_all(&objects);
        judged
    }
}

pub fn cases() -> Vec<Case> {
    cases_in("cases")
}

pub fn cases_in(folder: &str) -> Vec<Case> {
    let files = fs::read_dir(testbed::repo("tests/fixtures").join(folder)).unwrap();
    let case = |file: std::io::Result<fs::DirEntry>| {
        let path = file.unwrap().path();
        let text = fs::read_to_string(&path).unwrap();
        Case {
            name: path.file_stem().unwrap().to_str().unwrap().into(),
            expected: text
                .lines()
                .find_map(|line| line.strip_prefix("# expect: "))
                .unwrap()
                .into(),
            text,
        }
    };
    let cases: Vec<_> = files.map(case).collect();
    assert!(!cases.is_empty());
    cases
}

/// As a case's `# expect:` line has it.
pub fn verdict(reply: &Reply) -> String {
    let rule = |text: &str| text.split(['[', ']']).nth(1).unwrap().to_owned();
    match (reply.code, reply.warnings.as_slice()) {
        (403, _) => format!("deny {}", rule(reply.json["message"].as_str().unwrap())),
        (200 | 201, []) => "clean".into(),
        (200 | 201, warnings) => {
            let rules: BTreeSet<_> = warnings.iter().map(|warning| rule(warning)).collect();
            format!("warn {}", Vec::from_iter(rules).join(" "))
        }
        _ => format!("{reply:?}"),
    }
}
