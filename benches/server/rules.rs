//! What the rules cost those who apply Fluid's objects, behind a real API server.

use std::{
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;
use testbed::{
    cluster::Cluster,
    http::Reply,
    objects::{FLUID, engine_pair, named, thin_profile, with},
};

use crate::{
    binary, percentile,
    subjects::{NAMES, Subjects, add_namespace},
};

const SAMPLES: u64 = 500;
const BURST: usize = 1000;
const ROUNDS: usize = 6;

fn writes(cluster: &Cluster, subject: &str) -> Vec<(&'static str, Value)> {
    let (api, scenario) = (&cluster.api, cluster.add_scenario(subject));
    add_namespace(cluster, subject, subject);
    let [alluxio, juicefs, jindo] = [0, 1, 2].map(|number| engine_pair(subject, number));
    let other = |object| with(object, "metadata: {name: other}");
    api.create_all(&[
        alluxio[0].clone(),
        juicefs[0].clone(),
        jindo[1].clone(),
        other(&scenario.dataset),
    ]);
    let load = format!("spec: {{dataset: {{name: imagenet, namespace: {subject}}}}}");
    vec![
        ("an AlluxioRuntime", alluxio[1].clone()),
        ("a JuiceFSRuntime", juicefs[1].clone()),
        ("a Dataset whose runtime is stored", jindo[0].clone()),
        ("a CacheRuntime", other(&scenario.runtime)),
        (
            "a DataLoad",
            with(&named(FLUID, "DataLoad", subject, "warm"), &load),
        ),
    ]
}

fn compared(medians: [f64; 3], unit: &str) -> String {
    let each = NAMES
        .iter()
        .zip(medians)
        .map(|(name, median)| format!("{name} {median:5.2} {unit} ({:.2} x)", median / medians[0]));
    each.collect::<Vec<_>>().join("   ")
}

/// The install's `FlowSchema` takes just the webhook's requests.
fn api_requests(cluster: &Cluster) -> u64 {
    cluster.metric(
        "apiserver_flowcontrol_dispatched_requests_total",
        &["flow_schema=\"fluid-admission\""],
    )
}

pub fn latency() {
    let cluster = Cluster::with_fluid().unwrap();
    let writes = NAMES.map(|subject| writes(&cluster, subject));
    let subjects = Subjects::register(&cluster);
    let mut random = fastrand::Rng::with_seed(1);
    for (i, (name, _)) in writes[0].iter().enumerate() {
        let counts = || {
            [("lookups_total", "live"), ("requests_total", "mutate")]
                .map(|(name, label)| subjects.this.metric(name, &[label]))
        };
        let (mut samples, mut order, before) = ([const { Vec::new() }; 3], [0, 1, 2], counts());
        for _ in 0..SAMPLES {
            random.shuffle(&mut order);
            for subject in order {
                let start = Instant::now();
                let reply = cluster.api.dry_run(&writes[subject][i].1);
                samples[subject].push(start.elapsed().as_secs_f64() * 1e3);
                reply.ok();
            }
        }
        let [reads, repairs] = [0, 1].map(|i| (counts()[i] - before[i]) / SAMPLES);
        let medians = samples.map(|mut samples| percentile(&mut samples, 50));
        println!(
            "{name:34} {}   {reads} live reads, {} calls",
            compared(medians, "ms"),
            1 + repairs
        );
    }
}

pub fn burst() {
    let cluster = Cluster::with_fluid().unwrap();
    cluster.api.create(&thin_profile()).ok();
    let subjects = Subjects::register(&cluster);
    let (mut seconds, mut reads) = ([const { Vec::new() }; 3], [0; 3]);
    for round in 0..ROUNDS {
        // In rotation, because the API server slows as it fills.
        for subject in (0..3).map(|i| (i + round) % 3) {
            let namespace = format!("burst-{round}-{subject}");
            add_namespace(&cluster, &namespace, NAMES[subject]);
            let objects: Vec<_> = (0..BURST / 2)
                .flat_map(|number| engine_pair(&namespace, number))
                .collect();
            let reviews = || {
                subjects
                    .this
                    .metric("requests_total", &["validate", "allowed"])
            };
            let (before, reads_before) = (reviews(), api_requests(&cluster));
            let pause = || thread::sleep(Duration::from_millis(10));
            let (replies, took) = cluster.api.create_at_once(&objects, pause);
            assert!(replies.iter().all(Reply::is_ok));
            seconds[subject].push(took.as_secs_f64());
            reads[subject] += api_requests(&cluster) - reads_before;
            assert_eq!(
                reviews() - before,
                if subject == 2 { BURST as u64 } else { 0 },
                "every review must be decided"
            );
        }
    }
    println!("each round, in seconds: {seconds:.1?}");
    let medians = seconds.map(|mut seconds| percentile(&mut seconds, 50));
    println!("{BURST} objects at once: {}", compared(medians, "s"));
    println!(
        "API requests in a round: {:?}; this webhook's CPU in all: {:.1} s",
        reads.map(|reads| reads / ROUNDS as u64),
        subjects.this.process.cpu_seconds()
    );
}

pub fn idle() {
    const SECONDS: u32 = 60;
    let cluster = Cluster::with_fluid().unwrap();
    cluster.add_namespace("team-a");
    cluster.api.create(&thin_profile()).ok();
    cluster.api.create_all(
        &(0..10)
            .flat_map(|number| engine_pair("team-a", number))
            .collect::<Vec<_>>(),
    );
    let server = cluster.serve(binary(), &[]);
    let requests = || api_requests(&cluster);
    let before = requests();
    assert!(before > 0);
    thread::sleep(Duration::from_secs(SECONDS.into()));
    let rate = f64::from(u32::try_from(requests() - before).unwrap()) / f64::from(SECONDS);
    println!(
        "{:.1} MiB, {rate:.2} API requests a second",
        server.process.memory_mib("VmRSS")
    );
}
