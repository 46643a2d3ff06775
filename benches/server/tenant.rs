//! Another namespace's pod, during the worst that one tenant can do.

use std::time::{Duration, Instant};

use testbed::{cluster::Cluster, http::Reply, tenant::Tenant};

use crate::{
    percentile,
    subjects::{NAMES, Subjects, add_namespace},
};

const CLIENTS: usize = 41;
const SPELL: Duration = Duration::from_secs(20);

pub fn latency() {
    let cluster = Cluster::with_fluid().unwrap();
    let (tenant, scenario) = (Tenant::move_in(&cluster), cluster.add_scenario("team-a"));
    let subjects = Subjects::register(&cluster);
    let (pod, review) = (
        scenario.workload("pod-worker"),
        scenario.review("pod-worker"),
    );
    let caller = subjects.this.client(&subjects.ca.pem());
    let measure = |when: &str| {
        let (mut samples, start) = ([const { Vec::new() }; 2], Instant::now());
        while start.elapsed() < SPELL {
            let sends: [&dyn Fn() -> _; 2] = [&|| cluster.api.dry_run(&pod), &|| {
                caller.post("/mutate", &review)
            }];
            for (send, samples) in sends.into_iter().zip(&mut samples) {
                let start = Instant::now();
                send().ok();
                samples.push(start.elapsed().as_secs_f64() * 1e3);
            }
        }
        let count = samples[0].len();
        let [through, direct] = samples
            .map(|mut samples| [50, 99, 100].map(|percent| percentile(&mut samples, percent)));
        println!(
            "{when:22} {count:5} pods; median, p99 and worst in ms: through the API server {through:.1?}, this webhook alone {direct:.1?}"
        );
    };
    add_namespace(&cluster, "team-a", "this");
    measure("quiet");
    for subject in NAMES {
        for namespace in ["team-a", "hog"] {
            add_namespace(&cluster, namespace, subject);
        }
        let replies = tenant.during_barrage(&cluster, CLIENTS, || {
            measure(&format!("barrage, {subject}"));
        });
        let is_admitted = |reply: &&Reply| reply.json["kind"] == "Dataset";
        println!(
            "the tenant sent {} writes; {} of its invalid Datasets were admitted",
            replies.len(),
            replies.iter().filter(is_admitted).count()
        );
    }
    println!("peak {:.0} MiB", subjects.this.process.memory_mib("VmHWM"));
}
