//! The pure core: from a review's text to its answer's, with no network.

#![allow(clippy::unwrap_used, reason = "a benchmark may panic")]

use criterion::{Criterion, criterion_group, criterion_main};
use fluid_admission::Offline;
use testbed::{objects::patched, process::Folder, workloads};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn reviews(criterion: &mut Criterion) {
    // `Offline` patches only a CacheRuntime's pods.
    let all = workloads::all().into_iter();
    for workload in all.filter(|workload| !workload.name.starts_with("JuiceFS")) {
        let folder = Folder::default();
        let offline = Offline::load(&[workload.write_objects(&folder).into()]).unwrap();
        let review = workload.review.to_string();
        let answer = serde_json::from_slice(&offline.mutate(&review).unwrap()).unwrap();
        assert!(
            patched(&workload.review, &answer)
                .to_string()
                .contains("team-registry")
        );
        criterion.bench_function(&workload.name, |bench| {
            bench.iter(|| offline.mutate(&review).unwrap());
        });
    }
}

criterion_group!(benches, reviews);
criterion_main!(benches);
