//! The worst that a user with rights in one namespace is known to be able to do.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use serde_json::{Value, json};

use crate::{
    cluster::Cluster,
    http::Reply,
    objects::{FLUID, Scenario, named, replacing},
};

pub struct Tenant(Scenario);

impl Tenant {
    /// Stores its objects, as it could before the webhook is installed.
    pub fn move_in(cluster: &Cluster) -> Self {
        let mut scenario = Scenario::new("hog");
        let each = |count, entry: fn(usize) -> Value| (0..count).map(entry).collect::<Value>();
        scenario.runtime["spec"]["volumes"] = each(15_000, |i| json!({"name": format!("v{i}")}));
        scenario.runtime["spec"]["worker"]["volumeMounts"] = each(
            15_000,
            |i| json!({"name": format!("v{i}"), "mountPath": format!("/{i}")}),
        );
        cluster.add_namespace("hog");
        let mounts = |name: String, count| {
            let mount = |i| json!({"mountPoint": format!("s3://bucket-{i}")});
            dataset(&name, "mounts", each(count, mount))
        };
        let large = (0..12).map(|i| mounts(format!("large-{i}"), 30_000));
        let middling = (0..600).map(|i| mounts(format!("middling-{i}"), 400));
        let runtimes =
            (0..11).map(|i| replacing(&scenario.runtime, "imagenet", &format!("large-{i}")));
        for object in (scenario.objects().into_iter().chain(large)).chain(middling.chain(runtimes))
        {
            cluster.api.create(&object).ok();
        }
        Self(scenario)
    }

    /// Keeps sending its heaviest dry runs from `clients` connections while `meanwhile` runs. Returns the replies.
    pub fn during_barrage(
        &self,
        cluster: &Cluster,
        clients: usize,
        meanwhile: impl FnOnce(),
    ) -> Vec<Reply> {
        struct Over<'a>(&'a AtomicBool);
        impl Drop for Over<'_> {
            fn drop(&mut self) {
                self.0.store(true, Ordering::Relaxed);
            }
        }
        let modes = |count| dataset("modes", "accessModes", vec![json!(""); count].into());
        let (loader, middling) = (self.0.workload("job-loader"), modes(15_000));
        let (largest, is_over) = (modes(300_000), &AtomicBool::new(false));
        let objects = [&largest]
            .into_iter()
            .chain([&loader, &middling].into_iter().cycle());
        thread::scope(|scope| {
            let send = |object| {
                scope.spawn(move || {
                    let mut replies = vec![cluster.api.dry_run(object)];
                    while !is_over.load(Ordering::Relaxed) {
                        replies.push(cluster.api.dry_run(object));
                    }
                    replies
                })
            };
            let senders: Vec<_> = objects.take(clients).map(send).collect();
            // Also if `meanwhile` panics.
            let over = Over(is_over);
            meanwhile();
            drop(over);
            senders
                .into_iter()
                .flat_map(|sender| sender.join().unwrap())
                .collect()
        })
    }
}

fn dataset(name: &str, field: &str, list: Value) -> Value {
    let mut dataset = named(FLUID, "Dataset", "hog", name);
    dataset["spec"][field] = list;
    dataset
}
