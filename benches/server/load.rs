//! h2load on one core, the server on another.

use std::{ffi::OsStr, path::Path, process::Command};

use serde_json::Value;
use testbed::{
    pki::Ca,
    process::{Folder, Process},
    server::Server,
    tools,
    workloads::{self, Workload},
};

use crate::{binary, floor, percentile, subjects::previous_binary};

const ROUNDS: usize = 15;
const REQUESTS: u32 = 25_000;

fn on_core(core: &str, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("taskset");
    command.args(["--cpu-list", core]).arg(program);
    command
}

/// Returns the server's CPU time for one request, in microseconds.
fn send(server: &Process, address: &str, body: &str, requests: u32) -> f64 {
    let before = server.cpu_seconds();
    let mut load = on_core("1", "h2load");
    load.args([
        "--h1",
        "--clients=16",
        "--header=Content-Type: application/json",
        "--data",
        body,
    ]);
    let output = tools::run(load.args([
        format!("--requests={requests}"),
        format!("https://{address}/mutate?timeout=10s"),
    ]));
    assert!(
        output.contains(&format!("status codes: {requests} 2xx")),
        "{output}"
    );
    (server.cpu_seconds() - before) * 1e6 / f64::from(requests)
}

/// A `Value` sorts its keys, but the API server sends the objects last, and the server counts on that.
fn as_sent(review: &Value) -> String {
    let mut fields: Vec<_> = review["request"].as_object().unwrap().iter().collect();
    fields.sort_by_key(|(name, _)| {
        let last = ["userInfo", "object", "oldObject", "dryRun", "options"];
        last.iter().position(|field| field == name)
    });
    let fields: Vec<_> = (fields.iter())
        .map(|(name, value)| format!("\"{name}\":{value}"))
        .collect();
    let request = fields.join(",");
    format!(
        r#"{{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":{{{request}}}}}"#
    )
}

struct Subject {
    server: Server,
    body: String,
    _folder: Folder,
}

impl Subject {
    fn start(workload: &Workload, mut command: Command) -> Self {
        let folder = Folder::default();
        // `--all-engines` is off by default in the previous release.
        command.env("FLUID_ADMISSION_ALL_ENGINES", "true");
        command
            .current_dir(folder.path())
            .args(["serve", "--listen=127.0.0.1:0", "--objects"]);
        Self {
            server: Server::spawn(command.arg(workload.write_objects(&folder))).ready(),
            body: folder.write("review.json", as_sent(&workload.review)),
            _folder: folder,
        }
    }

    fn send(&self, requests: u32) -> f64 {
        let patched = || self.server.metric("requests_total", &["patched"]);
        let before = patched();
        let cost = send(
            &self.server.process,
            &self.server.address,
            &self.body,
            requests,
        );
        assert_eq!(
            patched() - before,
            u64::from(requests),
            "every answer must carry the patch"
        );
        cost
    }
}

pub fn cpu() {
    let folder = Folder::default();
    let (floor, _) = floor::start(
        on_core("0", std::env::current_exe().unwrap()),
        &Ca::default(),
        &folder,
    );
    let mut workloads = workloads::all();
    let start =
        |workload, binary: &Path| (Subject::start(workload, on_core("0", binary)), Vec::new());
    let mut subjects: Vec<_> = workloads
        .iter()
        .map(|workload| start(workload, binary()))
        .collect();
    for mut workload in workloads::all() {
        if ["worker", "loader"].contains(&&*workload.name) {
            workload.name += ", previous release";
            let subject = Subject::start(&workload, on_core("0", previous_binary()));
            subjects.push((subject, Vec::new()));
            workloads.push(workload);
        }
    }
    let mut floors = Vec::new();
    // Interleaved, so that a slow spell of the machine falls on all alike.
    for _ in 0..ROUNDS {
        floors.push(send(
            &floor,
            floor.log().trim(),
            &subjects[0].0.body,
            REQUESTS,
        ));
        for (workload, (subject, costs)) in workloads.iter().zip(&mut subjects) {
            costs.push(subject.send(REQUESTS / workload.scale));
        }
    }
    println!(
        "{:34} {:7.1} µs",
        "floor",
        percentile(&mut floors.clone(), 50)
    );
    for (workload, (_, costs)) in workloads.iter().zip(&mut subjects) {
        let mut ratios: Vec<_> = costs
            .iter()
            .zip(&floors)
            .map(|(cost, floor)| cost / floor)
            .collect();
        let [low, ratio, high] = [25, 50, 75].map(|percent| percentile(&mut ratios, percent));
        let (cost, kib) = (
            percentile(costs, 50),
            workload.review.to_string().len() / 1024,
        );
        println!(
            "{:25} {kib:4} KiB {cost:7.1} µs {ratio:6.2} x floor (quartiles {low:.2} to {high:.2})",
            workload.name,
        );
    }
}

pub fn memory() {
    // Not pinned, so that it runs as many threads as it does in a pod.
    let subject = Subject::start(&workloads::all()[0], Command::new(binary()));
    for quarter in 1..=4 {
        subject.send(250_000);
        let [now, peak] = ["VmRSS", "VmHWM"].map(|field| subject.server.process.memory_mib(field));
        println!(
            "after {:7} requests: {now:.1} MiB resident, {peak:.1} MiB at the peak",
            quarter * 250_000
        );
    }
}
