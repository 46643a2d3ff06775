//! `check` on large inputs: its time, and its peak memory against the size of the input. If `KUBECONFORM` is that
//! program's path, the two are also compared.

#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    reason = "a benchmark may panic"
)]

use std::{
    env,
    ffi::OsStr,
    fmt::Write,
    fs, io,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use testbed::{objects::crds, process::Folder, read, repo, tools::run};

const PROGRAM: &str = env!("CARGO_BIN_EXE_fluid-admission");

/// Each is a tenant's objects. `NAME` differs from one tenant to the next.
const SHAPES: [(&str, &[&str]); 3] = [
    ("CacheRuntimes", &[DATASET, CACHE_RUNTIME]),
    ("mixed", &[DATASET, ALLUXIO, DATA_LOAD, CONFIG_MAP]),
    ("all denied", &[MISNAMED]),
];
const DATASET: &str = "apiVersion: data.fluid.io/v1alpha1
kind: Dataset
metadata: {name: NAME, namespace: team-a}
spec:
  mounts:
  - {name: data, mountPoint: 's3://NAME'}
";
const CACHE_RUNTIME: &str = "apiVersion: data.fluid.io/v1alpha1
kind: CacheRuntime
metadata: {name: NAME, namespace: team-a}
spec:
  runtimeClassName: blockcache
";
const ALLUXIO: &str = "apiVersion: data.fluid.io/v1alpha1
kind: AlluxioRuntime
metadata: {name: NAME, namespace: team-a}
spec:
  tieredstore:
    levels:
    - {mediumtype: SSD, path: /mnt/cache, quota: 10Gi}
";
const DATA_LOAD: &str = "apiVersion: data.fluid.io/v1alpha1
kind: DataLoad
metadata: {name: NAME, namespace: team-a}
spec:
  dataset: {name: NAME, namespace: team-a}
";
const CONFIG_MAP: &str = "apiVersion: v1
kind: ConfigMap
metadata: {name: NAME, namespace: team-a}
data: {owner: NAME}
";
const MISNAMED: &str = "apiVersion: data.fluid.io/v1alpha1
kind: Dataset
metadata: {name: 1-NAME, namespace: team-a}
spec:
  mounts:
  - {name: data, mountPoint: 's3://NAME'}
";

/// Inputs in which `count` objects each use one object that has `count` entries.
const SHARED: [(&str, MakeInput); 2] = [
    ("Sidecar pods and pull secrets", |count| {
        let pair = format!("{DATASET}---\n{ALLUXIO}  imagePullSecrets:\n").replace("NAME", "cache");
        pair + &repeated(count, "  - name: NAME\n") + &repeated(count, SIDECAR_POD)
    }),
    ("DataLoads and mounts", |count| {
        let pair = format!("{ALLUXIO}---\n{DATASET}").replace("NAME", "cache");
        let load =
            format!("---\n{DATA_LOAD}").replace("dataset: {name: NAME", "dataset: {name: cache");
        pair + &repeated(count, "  - {name: NAME, mountPoint: 's3://NAME'}\n")
            + &repeated(count, &load)
    }),
];
type MakeInput = fn(usize) -> String;
const SIDECAR_POD: &str = "---
apiVersion: v1
kind: Pod
metadata: {name: NAME, namespace: team-a, labels: {serverless.fluid.io/inject: 'true'}}
spec:
  containers: [{name: main, volumeMounts: [{name: data, mountPath: /data}]}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: cache}}]
";

fn main() {
    if let Some(kubeconform) = env::var_os("KUBECONFORM") {
        compare_with(&kubeconform);
    }
    println!("| Input | Objects | Size, MiB | Seconds | Peak, MiB | Peak / size | Result |");
    println!("|---|---|---|---|---|---|---|");
    for (name, tenant) in SHAPES {
        for count in [10_000, 100_000] {
            let mut input = read("examples/objects/class.yaml");
            for (index, object) in tenant.iter().cycle().take(count).enumerate() {
                let name = format!("cache-{}", index / tenant.len());
                write!(input, "---\n{}", object.replace("NAME", &name)).unwrap();
            }
            let size = f64::from(u32::try_from(input.len()).unwrap()) / f64::from(1 << 20);
            let (seconds, peak, result) = measure(&Folder::default(), &input);
            let ratio = peak / size;
            println!(
                "| {name} | {count} | {size:.1} | {seconds:.1} | {peak:.0} | {ratio:.1} | {result} |"
            );
        }
    }
    println!("\n| Input | Count | Seconds | Peak, MiB | Result |");
    println!("|---|---|---|---|---|");
    for (name, input) in SHARED {
        for count in [400, 4000] {
            let (seconds, peak, result) = measure(&Folder::default(), &input(count));
            println!("| {name} | {count} | {seconds:.2} | {peak:.0} | {result} |");
        }
    }
}

/// Both read the same Datasets and AlluxioRuntimes. kubeconform's schemas are those of `FLUID_CRDS`.
fn compare_with(kubeconform: &OsStr) {
    const ROUNDS: usize = 15;
    const PAIRS: usize = 10_000;
    assert!(env::var_os("FLUID_CRDS").is_some(), "set FLUID_CRDS too");
    let folder = Folder::default();
    for crd in crds() {
        let kind = crd.pointer("/spec/names/kind").unwrap().as_str().unwrap();
        let schema = crd.pointer("/spec/versions/0/schema/openAPIV3Schema");
        folder.write(
            &format!("{}.json", kind.to_lowercase()),
            schema.unwrap().to_string(),
        );
    }
    let input = folder.write(
        "input.yaml",
        repeated(PAIRS, &format!("---\n{DATASET}---\n{ALLUXIO}")),
    );
    let (schemas, previous) = (
        folder.join("{{.ResourceKind}}.json"),
        repo("target/previous/target/release/fluid-admission"),
    );
    let (valid, checked) = (
        format!("Valid: {}", 2 * PAIRS),
        format!("Checked {} objects: 0 denials", 2 * PAIRS),
    );
    let subjects: [(_, &OsStr, &[&str], _); 3] = [
        (
            "kubeconform",
            kubeconform,
            &["-summary", "-schema-location", &schemas],
            &valid,
        ),
        (
            "check, previous release",
            previous.as_ref(),
            &["check"],
            &checked,
        ),
        ("check", PROGRAM.as_ref(), &["check"], &checked),
    ];
    // Interleaved, so that a slow spell of the machine falls on all alike.
    let rounds = [(); ROUNDS].map(|()| {
        subjects.map(|(_, program, arguments, expected)| {
            let start = Instant::now();
            let output = run(Command::new(program).args(arguments).arg(&input));
            let seconds = start.elapsed().as_secs_f64();
            assert!(output.contains(expected), "{output}");
            seconds
        })
    });
    println!("| Program | Seconds | Times kubeconform's (quartiles) |\n|---|---|---|");
    let quartiles = |mut samples: [f64; ROUNDS]| {
        samples.sort_by(f64::total_cmp);
        [1, 2, 3].map(|quarter| samples[(ROUNDS - 1) * quarter / 4])
    };
    for (i, (name, ..)) in subjects.iter().enumerate() {
        let [_, seconds, _] = quartiles(rounds.map(|round| round[i]));
        let [low, ratio, high] = quartiles(rounds.map(|round| round[i] / round[0]));
        println!("| {name} | {seconds:.2} | {ratio:.2} ({low:.2} to {high:.2}) |");
    }
    println!();
}

fn repeated(count: usize, text: &str) -> String {
    (0..count)
        .map(|index| text.replace("NAME", &format!("n{index}")))
        .collect()
}

/// The seconds, the peak in MiB, and the last line printed.
fn measure(folder: &Folder, input: &str) -> (f64, f64, String) {
    let mut command = Command::new(PROGRAM);
    command.arg("check").arg(folder.write("input.yaml", input));
    let start = Instant::now();
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let (mut stdout, status) = (
        child.stdout.take().unwrap(),
        format!("/proc/{}/status", child.id()),
    );
    let output = thread::spawn(move || io::read_to_string(&mut stdout).unwrap());
    // Linux reports the peak only while the process lives.
    let mut peak = 0.0;
    while !output.is_finished() {
        let status = fs::read_to_string(&status).unwrap();
        if let Some(kib) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
            peak = kib.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0;
        }
        thread::sleep(Duration::from_millis(5));
    }
    assert_ne!(child.wait().unwrap().code(), Some(2));

    let result = output.join().unwrap().lines().last().unwrap().to_owned();
    (start.elapsed().as_secs_f64(), peak, result)
}
