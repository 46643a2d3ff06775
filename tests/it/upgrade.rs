//! The upgrade from the previous release and the rollback, under load. `make test-upgrade` builds that release.

use std::{
    collections::BTreeSet,
    fs, io,
    net::{Shutdown, TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use testbed::{
    cluster::{Cluster, NAME},
    eventually,
    objects::{FLUID, Recording, Scenario, crds, engine_pair, named, with, yaml},
    repo,
    server::Server,
    tools::run,
};

use crate::support::{Ran, binary, or_skip};

const CLIENTS: usize = 4;
const RELEASED_RULES: &str = "rules: {edit-ignored: 'off', thinruntime-terminating: warn}";

fn previous(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("PREVIOUS_RELEASE").unwrap()).join(path)
}

/// Stands in for kube-proxy: each new connection goes to the next ready replica.
#[derive(Clone, Default)]
struct Service(Arc<Mutex<Vec<String>>>);

impl Service {
    fn at(address: &str) -> Self {
        let (service, listener) = (Self::default(), TcpListener::bind(address).unwrap());
        let endpoints = service.clone();
        thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                let mut ready = endpoints.0.lock().unwrap();
                ready.rotate_left(1);
                let replica = TcpStream::connect(&ready[0]).unwrap();
                for (from, to) in [(&caller, &replica), (&replica, &caller)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    thread::spawn(move || {
                        io::copy(&mut from, &mut to).ok();
                        to.shutdown(Shutdown::Write).ok();
                    });
                }
            }
        });
        service
    }

    fn route_to(&self, replicas: &[&Server]) {
        *self.0.lock().unwrap() = replicas
            .iter()
            .map(|replica| replica.address.clone())
            .collect();
    }
}

fn metric_names(server: &Server) -> BTreeSet<String> {
    let text = server.admin.get("/metrics").text;
    text.lines()
        .filter_map(|line| line.strip_prefix("# TYPE "))
        .map(String::from)
        .collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Install,
    Upgrade,
    Rollback,
}

impl Step {
    /// A path in the release that the step leads to.
    fn path(self, path: &str) -> PathBuf {
        match self {
            Self::Install | Self::Rollback => previous(path),
            Self::Upgrade => repo(path),
        }
    }
}

/// What users and controllers write, and both releases must admit.
struct Load {
    worker: Value,
    others: Vec<Value>,
    /// Whether the registration may have a new entry that no replica has given a `caBundle` yet.
    is_registering: AtomicBool,
    rounds: AtomicUsize,
    is_over: AtomicBool,
}

impl Load {
    fn new(cluster: &Cluster) -> Self {
        let scenario = cluster.add_scenario("team-c");
        let recording = Recording::of("v1.0.8");
        cluster.add_recording(&recording);
        let mut others = recording.workloads;
        others.extend(["job-loader", "cronjob-loader"].map(|name| scenario.workload(name)));
        others.extend(engine_pair("team-c", 0));
        others.extend([
            scenario.reference("reader"),
            with(&scenario.runtime, "metadata: {name: other}"),
            with(
                &named(FLUID, "DataLoad", "team-c", "warm"),
                "spec: {dataset: {name: imagenet, namespace: team-c}}",
            ),
            with(
                &named("v1", "Namespace", "", "new"),
                "metadata: {annotations: {admission.fluid.io/share-with: a}}",
            ),
        ]);
        Self {
            worker: scenario.workload("pod-worker"),
            others,
            is_registering: false.into(),
            rounds: 0.into(),
            is_over: false.into(),
        }
    }

    fn send(&self, cluster: &Cluster) {
        let deadline = Instant::now() + Duration::from_mins(5);
        while !self.is_over.load(Ordering::Relaxed) && Instant::now() < deadline {
            for other in &self.others {
                let worker = cluster.api.dry_run(&self.worker).ok();
                assert_eq!(worker["metadata"]["labels"]["cost-center"], "vision");
                if !(needs_new_entry(other) && self.is_registering.load(Ordering::Relaxed)) {
                    cluster.api.dry_run(other).ok();
                }
            }
            self.rounds.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Waits until every object has been sent again from start to end.
    fn await_round(&self) {
        let goal = self.rounds.load(Ordering::Relaxed) + CLIENTS;
        eventually("the writes are admitted", || {
            self.rounds.load(Ordering::Relaxed) > goal
        });
    }
}

/// Whether the write is refused until a new entry has its `caBundle`, as the changelog says.
fn needs_new_entry(object: &Value) -> bool {
    object["kind"] == "CronJob"
        || object["kind"] == "Job" && object["metadata"]["labels"]["cronjob"].is_string()
}

/// How many writes have passed one of the previous release's entries unchecked.
fn fail_opens(cluster: &Cluster) -> u64 {
    let objects = yaml(&fs::read_to_string(previous("deploy/install.yaml")).unwrap());
    let entries = objects
        .iter()
        .filter_map(|object| object["webhooks"].as_array());
    let names = entries
        .flatten()
        .map(|entry| format!("name={}", entry["name"]));
    let metric = "apiserver_admission_webhook_fail_open_count";
    names.map(|name| cluster.metric(metric, &[&name])).sum()
}

fn upgrades_and_rolls_back_under_load(apply: impl Fn(&Cluster, Step)) {
    let cluster = or_skip!(Cluster::start(&[]));
    let api = &cluster.api;
    cluster.add_crds(&crds());
    let load = Load::new(&cluster);
    apply(&cluster, Step::Install);
    let replica = |binary: &Path| {
        cluster
            .spawn_replica(binary, "127.0.0.1:0", 6443, &["--drain=1s"])
            .ready()
    };
    let old_binary = previous("target/debug/fluid-admission");
    let old = replica(&old_binary);
    let service = Service::at(&cluster.service_address());
    service.route_to(&[&old]);
    cluster.await_webhooks();
    let authority = || {
        api.get(&named("v1", "Secret", NAME, "fluid-admission-ca"))
            .ok()["data"]
            .take()
    };
    let (authority_before, fail_opens_before) = (authority(), fail_opens(&cluster));
    let replace = |mut leaving: Server, binary: &Path| {
        load.await_round();
        let coming = replica(binary);
        service.route_to(&[&leaving, &coming]);
        // The API server keeps its connections, so a burst makes it open some to the new replica.
        eventually("both replicas get reviews", || {
            thread::scope(|scope| {
                for _ in 0..8 * CLIENTS {
                    scope.spawn(|| api.dry_run(&load.worker).ok());
                }
            });
            coming.metric("requests_total", &["patched"]) > 0
        });
        load.await_round();
        service.route_to(&[&coming]);
        leaving.process.terminate();
        assert!(leaving.process.wait().success());
        load.await_round();
        coming
    };

    thread::scope(|scope| {
        for _ in 0..CLIENTS {
            scope.spawn(|| load.send(&cluster));
        }
        load.is_registering.store(true, Ordering::Relaxed);
        load.await_round();
        let released_metrics = metric_names(&old);
        assert!(!released_metrics.is_empty());

        apply(&cluster, Step::Upgrade);
        let cron_job = Scenario::new("team-c").workload("cronjob-loader");
        eventually(
            "the old replica is sent a kind that it doesn't know",
            || {
                api.dry_run(&cron_job).is_ok()
                    && old.metric("requests_total", &["validate", "other"]) > 0
            },
        );
        load.is_registering.store(false, Ordering::Relaxed);
        load.await_round();
        // From here on, the new entries must not fail open either.
        let all_fail_opens = cluster.fail_opens();
        let caller = cluster.caller(&old);
        for review in Recording::of("v1.0.8").reviews {
            assert_eq!(
                caller.post("/mutate", &review).ok()["response"]["allowed"],
                true
            );
        }
        let lock = json!({"conditions": [], "operationRef": {"DataMigrate": "copy"}});
        api.patch_status(&named(FLUID, "Dataset", "team-c", "imagenet"), &lock)
            .ok();
        let new = replace(old, binary());
        let too_long = with(
            &engine_pair("team-c", 0)[1],
            &format!("metadata: {{name: {}}}", "a".repeat(46)),
        );
        assert_eq!(api.dry_run(&too_long).code, 403);
        assert_eq!(&released_metrics - &metric_names(&new), BTreeSet::new());

        apply(&cluster, Step::Rollback);
        eventually("the new replica has lost its new rights", || {
            new.metric("watch_errors_total", &["forbidden"]) > 0
        });
        let old = replace(new, &old_binary);
        assert_eq!(cluster.fail_opens(), all_fail_opens);
        load.is_over.store(true, Ordering::Relaxed);
        // Kept until the last write has its answer.
        old
    });
    assert!(authority() == authority_before, "the CA has changed");
    assert_eq!(fail_opens(&cluster), fail_opens_before);
}

/// `flags` gives the values of the install and of the upgrade.
fn with_helm(helm: &str, flags: impl Fn(&Cluster, Step) -> Vec<String>) {
    upgrades_and_rolls_back_under_load(|cluster, step| {
        let mut helm = cluster.tool(helm);
        if step == Step::Rollback {
            helm.args(["rollback", NAME]);
        } else {
            helm.args(["upgrade", "--install", "--create-namespace", NAME])
                .arg(step.path("deploy/chart"))
                .args(flags(cluster, step));
        }
        run(helm.args(["--namespace", NAME]));
    });
}

#[test]
#[ignore = "needs the previous release"]
fn with_helm_3_and_the_defaults() {
    with_helm("helm3", |_, _| Vec::new());
}

#[test]
#[ignore = "needs the previous release"]
fn with_helm_and_the_old_values() {
    with_helm("helm", |cluster, _| {
        let values = [
            previous("deploy/chart/values.yaml"),
            cluster.folder.write("rules.yaml", RELEASED_RULES).into(),
        ];
        (values.map(|file| format!("--values={}", file.display()))).into()
    });
}

#[test]
#[ignore = "needs the previous release"]
fn with_helm_and_reused_values() {
    with_helm("helm", |_, step| {
        let flags = if step == Step::Upgrade {
            ["--reuse-values", "--set=failurePolicy.rules=Fail"]
        } else {
            ["--set=sync.enabled=true", "--set=audit.enabled=true"]
        };
        flags.map(String::from).into()
    });
}

#[test]
#[ignore = "needs the previous release"]
fn with_kubectl() {
    upgrades_and_rolls_back_under_load(|cluster, step| {
        run(cluster
            .tool("kubectl")
            .args(["apply", "-f"])
            .arg(step.path("deploy/install.yaml")));
    });
}

#[test]
#[ignore = "needs the previous release"]
fn flags_rule_ids_and_json_keys_are_all_still_there() {
    let offered = |binary: &Path| {
        let ran = |words: &[&str]| Ran::of(Command::new(binary).args(words), b"");
        let mut names = BTreeSet::new();
        for command in ["serve", "check", "audit", "explain", "sync"] {
            let help = ran(&[command, "--help"]).stdout;
            let words = help.split([' ', '\n', ',', '=', '[', ']']);
            let flags =
                words.filter(|word| word.starts_with("--") || word.starts_with("FLUID_ADMISSION_"));
            names.extend(
                flags.map(|flag| format!("{command} {}", flag.trim_end_matches(['.', ';']))),
            );
        }
        let refusal = ran(&["check", "-", "--rule=?"]).stderr;
        let ids = refusal
            .split_once("the rules are ")
            .unwrap()
            .1
            .lines()
            .next()
            .unwrap();
        names.extend(ids.split(", ").map(String::from));
        let files = [
            "examples/objects",
            "tests/fixtures/cases/dataload-namespace-omitted.yaml",
        ]
        .map(previous);
        let report = ran(&[
            "check",
            "-ojson",
            files[0].to_str().unwrap(),
            files[1].to_str().unwrap(),
        ])
        .stdout;
        collect_keys(&serde_json::from_str(&report).unwrap(), "", &mut names);
        names
    };
    let released = offered(&previous("target/debug/fluid-admission"));
    assert!(released.contains("serve --listen") && released.contains(".findings.rule"));
    assert_eq!(&released - &offered(binary()), BTreeSet::new());
}

fn collect_keys(value: &Value, path: &str, keys: &mut BTreeSet<String>) {
    keys.insert(path.into());
    for item in value.as_array().into_iter().flatten() {
        collect_keys(item, path, keys);
    }
    for (key, field) in value.as_object().into_iter().flatten() {
        collect_keys(field, &format!("{path}.{key}"), keys);
    }
}
