//! What the benchmarks send, and the objects behind it.

use serde_json::{Value, json};

use crate::{
    objects::{Recording, Scenario, documents, replacing},
    process::Folder,
};

pub struct Workload {
    pub name: String,
    /// How many times the usual size it is.
    pub scale: u32,
    pub review: Value,
    pub objects: Vec<Value>,
}

impl Workload {
    pub fn write_objects(&self, folder: &Folder) -> String {
        folder.write("objects.yaml", documents(&self.objects))
    }
}

/// The scenario's class, with this many runtimes and as many Datasets.
pub fn fleet(scenario: &Scenario, runtimes: usize) -> Vec<Value> {
    let pair = [&scenario.dataset, &scenario.runtime];
    let copies = (1..runtimes)
        .flat_map(|i| pair.map(|object| replacing(object, "imagenet", &format!("copy-{i}"))));
    scenario.objects().into_iter().chain(copies).collect()
}

pub fn all() -> Vec<Workload> {
    let mut all = Vec::new();
    for (role, capture) in [("worker", "pod-worker"), ("loader", "job-loader")] {
        for (variant, runtimes, scale) in [
            ("", 10, 1),
            (", 10,000 runtimes", 10_000, 1),
            (", 10x size", 10, 10),
            (", 100x size", 10, 100),
        ] {
            let mut scenario = Scenario::new("team-a");
            let mut review = scenario.review(capture);
            enlarge(&mut scenario, &mut review["request"]["object"], scale);
            all.push(Workload {
                name: format!("{role}{variant}"),
                scale,
                review,
                objects: fleet(&scenario, runtimes),
            });
        }
    }
    let recording = Recording::of("v1.0.8");
    let is_worker = |review: &&Value| review["request"]["name"] == "juicefs-worker-0";
    all.push(Workload {
        name: "JuiceFS worker".into(),
        scale: 1,
        review: recording.reviews.iter().find(is_worker).unwrap().clone(),
        objects: recording.objects,
    });
    all
}

/// Multiplies the object's labels, variables, volumes, mounts and managed fields, and the labels and
/// Secrets that it is given.
fn enlarge(scenario: &mut Scenario, object: &mut Value, scale: u32) {
    let original = object.clone();
    let root = if object["kind"] == "Job" {
        "/spec/template"
    } else {
        ""
    };
    for copy in 1..scale {
        for list in [
            "/spec/volumes",
            "/spec/containers/0/volumeMounts",
            "/spec/containers/0/env",
        ] {
            let path = format!("{root}{list}");
            for entry in original
                .pointer(&path)
                .and_then(Value::as_array)
                .into_iter()
                .flatten()
            {
                let mut entry = entry.clone();
                for key in ["name", "mountPath"] {
                    if let Some(Value::String(text)) = entry.get_mut(key) {
                        *text = format!("{text}-{copy}");
                    }
                }
                object
                    .pointer_mut(&path)
                    .unwrap()
                    .as_array_mut()
                    .unwrap()
                    .push(entry);
            }
        }
        if let Some(fields) = object["metadata"].get_mut("managedFields") {
            fields
                .as_array_mut()
                .unwrap()
                .push(original["metadata"]["managedFields"][0].clone());
        }
        let labels = format!("{root}/metadata/labels");
        for (key, value) in original.pointer(&labels).unwrap().as_object().unwrap() {
            object.pointer_mut(&labels).unwrap()[format!("{key}-{copy}")] = value.clone();
        }
        for kind in ["team", "cost"] {
            scenario.runtime["spec"]["podMetadata"]["labels"][format!("{kind}-{copy}")] =
                "value".into();
            let secret = json!({"name": "key", "valueFrom": {"secretKeyRef": {"name": format!("{kind}-{copy}")}}});
            scenario.dataset["spec"]["sharedEncryptOptions"]
                .as_array_mut()
                .unwrap()
                .push(secret);
        }
    }
}
