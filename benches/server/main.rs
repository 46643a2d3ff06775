//! The whole server: beside one that does nothing, and behind a real API server. docs/performance.md
//! has the method. Name sections to run only those: `cargo bench --bench server -- cpu memory`.

#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    reason = "a benchmark may panic"
)]

mod cluster;
mod floor;
mod load;
mod rules;
mod subjects;
mod sync;
mod tenant;

use std::path::Path;

use testbed::tools;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn binary() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_fluid-admission"))
}

fn main() {
    let arguments: Vec<_> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    if let [name, certificate, key] = &arguments[..]
        && name == "floor"
    {
        return floor::serve(certificate, key);
    }
    let load = &["h2load", "taskset"][..];
    for (name, section, programs) in [
        ("cpu", load::cpu as fn(), load),
        ("memory", load::memory, load),
        ("latency", cluster::latency, &tools::CONTROL_PLANE),
        ("rules", rules::latency, &tools::CONTROL_PLANE),
        ("burst", rules::burst, &tools::CONTROL_PLANE),
        ("tenant", tenant::latency, &tools::CONTROL_PLANE),
        ("idle", rules::idle, &tools::CONTROL_PLANE),
        ("fleet", cluster::fleet, &tools::CONTROL_PLANE),
        ("sync", sync::ten_thousand_pods, &tools::CONTROL_PLANE),
    ] {
        if (arguments.is_empty() || arguments.iter().any(|wanted| wanted == name))
            && tools::have(programs)
        {
            println!("\n## {name}\n");
            section();
        }
    }
}

fn percentile(samples: &mut [f64], percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() - 1) * percent / 100]
}
