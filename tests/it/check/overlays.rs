//! `--render`, and `--fix` on a base that overlays use. kubectl's own kustomize does the building.

use std::{fs, path::Path};

use serde_json::{Value, json};
use testbed::{
    objects::{FLUID, documents, engine_pair, named, with, yaml},
    process::Folder,
    tools,
};

use super::{check, check_at, check_in, misnamed, places};
use crate::support::{Ran, assert_has, program};

fn render(folder: &Folder, arguments: &[&str]) -> Ran {
    let kubectl = tools::command("kubectl");
    let mut check = program();
    check
        .env("PATH", Path::new(kubectl.get_program()).parent().unwrap())
        .env("KUBECONFIG", "/dev/null")
        .current_dir(folder.path());
    Ran::of(check.args(["check", "--render"]).args(arguments), b"")
}

/// `None` if the build fails.
fn build(folder: &Folder, overlay: &str) -> Option<String> {
    let mut kubectl = tools::command("kubectl");
    kubectl.args(["--kubeconfig=/dev/null", "kustomize", &folder.join(overlay)]);
    let output = kubectl.output().unwrap();
    output
        .status
        .success()
        .then(|| String::from_utf8(output.stdout).unwrap())
}

/// A Dataset, its runtime and a DataLoad, in no namespace.
fn base_objects() -> [Value; 3] {
    let [dataset, runtime] = engine_pair("a", 0);
    let load = with(
        &named(FLUID, "DataLoad", "a", "warm"),
        "spec: {dataset: {name: pair-0}}",
    );
    [dataset, runtime, load].map(|object| with(&object, "metadata: {namespace: null}"))
}

#[test]
fn each_outermost_kustomization_is_built_and_checked_by_itself() {
    if !tools::have(&["kubectl"]) {
        return;
    }
    let folder = Folder::default();
    let [dataset, runtime, _] = base_objects();
    let job = with(
        &named("batch/v1", "Job", "a", "train"),
        "spec: {template: {spec: {containers: [{name: a, volumeMounts: [{name: d}]}],
            volumes: [{name: d, persistentVolumeClaim: {claimName: pair-0}}]}}}",
    );
    folder.write("base/all.yaml", documents(&[dataset, runtime.clone(), job]));
    folder.write("base/kustomization.yaml", "resources: [all.yaml]");
    folder.write(
        "unused/kustomization.yaml",
        "{kind: Component, namespace: a}",
    );
    folder.write(
        "prod/kustomization.yaml",
        "{namespace: a, resources: [../base], patches: [{path: a.json}]}",
    );
    folder.write(
        "prod/a.json",
        with(&runtime, "spec: {replicas: 3}").to_string(),
    );
    folder.write(
        "-stg/Kustomization",
        "{namespace: a, namePrefix: stg-, resources: [../base]}",
    );
    folder.write("loose.yaml", misnamed("st"));

    let ran = render(&folder, &[".", "-ojson"]);
    assert_eq!(
        places(&ran),
        [
            "loose.yaml:4 name-invalid",
            "-stg/Kustomization:1 claim-missing"
        ]
    );
    assert_has(&ran.stdout, r#"write \"stg-pair-0\""#);
    assert_eq!(ran.json()["objects"], 7);
    assert_eq!(
        ran.json()["runtimes"][1]["file"],
        "./prod/kustomization.yaml"
    );
    assert_eq!(render(&folder, &["base", "-ojson"]).json()["objects"], 3);

    folder.write("broken/kustomization.yaml", "resources: [absent.yaml]");
    let failed = render(&folder, &["."]);
    assert_eq!(failed.code, 2);
    assert_has(&failed.stderr, "broken/kustomization.yaml: `");
    assert_has(&failed.stderr, "absent.yaml");
    assert_eq!(render(&folder, &[".", "--exclude=broken"]).code, 1);
    let mut without_tools = program();
    without_tools
        .env("PATH", folder.path())
        .args(["check", "--render"])
        .arg(folder.path());
    assert_has(
        &Ran::of(&mut without_tools, b"").stderr,
        "needs kustomize or kubectl",
    );
}

#[test]
fn a_build_is_compared_with_the_same_overlays_previous_build() {
    if !tools::have(&["kubectl"]) {
        return;
    }
    let folder = Folder::default();
    for root in ["new", "old"] {
        folder.write(
            &format!("{root}/base/all.yaml"),
            documents(&base_objects()[..2]),
        );
        folder.write(
            &format!("{root}/base/kustomization.yaml"),
            "resources: [all.yaml]",
        );
        for overlay in ["prod", "stg"] {
            let patches = match (root, overlay) {
                ("new", "stg") => {
                    "[{target: {kind: Dataset}, patch: '- {op: add, path: /spec/placement, value: Shared}'}]"
                }
                _ => "[]",
            };
            let kustomization = format!("{{resources: [../base], patches: {patches}}}");
            folder.write(
                &format!("{root}/{overlay}/kustomization.yaml"),
                kustomization,
            );
        }
    }
    let ran = render(&folder, &["new", "--previous=old", "-ojson"]);
    assert_eq!(places(&ran), ["new/stg/kustomization.yaml:1 edit-ignored"]);
    fs::rename(folder.join("old/stg"), folder.join("old/staging")).unwrap();
    assert_eq!(
        places(&render(&folder, &["new", "--previous=old", "-ojson"])),
        places(&ran)
    );
}

#[test]
fn a_components_namespace_counts_as_it_does_for_kustomize() {
    if !tools::have(&["kubectl"]) {
        return;
    }
    for (own, components) in [
        ("", "[../a]"),
        ("", "[../a, ../b]"),
        ("namespace: own", "[../a]"),
    ] {
        let folder = Folder::default();
        for name in ["a", "b"] {
            let component = format!(
                "{{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, namespace: {name}}}"
            );
            folder.write(&format!("{name}/kustomization.yaml"), component);
        }
        folder.write("app/a.yaml", misnamed("st") + "  namespace: written");
        folder.write(
            "app/kustomization.yaml",
            format!("resources: [a.yaml]\ncomponents: {components}\n{own}"),
        );
        assert_eq!(
            check_in(&folder, &["app", "-ojson"]).json()["findings"][0]["namespace"],
            yaml(&build(&folder, "app").unwrap())[0]["metadata"]["namespace"]
        );
    }
}

#[test]
fn a_fix_in_a_base_is_made_only_if_no_overlay_touches_it() {
    const IMAGE: &str = "spec: {alluxioVersion: {image: 'alluxio:2.9.0'}}";
    let patching = |kind: &str, field: &str| {
        format!(
            "patches: [{{target: {{kind: {kind}}}, patch: '- {{op: add, path: /spec/{field}, value: a}}'}}]"
        )
    };
    for (is_repository, working, overlay, reason) in [
        (true, "base", String::new(), None),
        (false, "", String::new(), None),
        (true, "base", patching("AlluxioRuntime", "replicas"), None),
        (true, "base", patching("Dataset", "alluxioVersion"), None),
        (
            false,
            "base",
            String::new(),
            Some("an overlay in another folder"),
        ),
        (
            true,
            "base",
            "namespace: other".into(),
            Some("another namespace"),
        ),
        (
            false,
            "",
            "namespace: other".into(),
            Some("another namespace"),
        ),
        (
            true,
            "base",
            patching(".*Runtime", "alluxioVersion/image"),
            Some("may patch"),
        ),
        (
            true,
            "base",
            "Namespace: other\npatches:".into(),
            Some("another namespace"),
        ),
        (
            true,
            "base",
            "replacements: [{path: a.yaml}]".into(),
            Some("may patch"),
        ),
        (
            true,
            "base",
            "components: ['https://example.com/a']".into(),
            Some("may patch"),
        ),
    ] {
        let (folder, [dataset, runtime, load]) = (Folder::default(), base_objects());
        folder.write(
            "base/all.yaml",
            documents(&[dataset, with(&runtime, IMAGE), load]),
        );
        folder.write(
            "base/kustomization.yaml",
            "{namespace: vision, resources: [all.yaml]}",
        );
        folder.write(
            ".stg/kustomization.yaml",
            format!("resources: [../base]\n{overlay}"),
        );
        if is_repository {
            folder.write(".git/HEAD", "");
        }
        let path = if working == "base" { "." } else { "base" };
        let ran = check_at(&folder, working, &[path, "--fix", "-n=vision"]);
        assert_has(
            &ran.stdout,
            reason.unwrap_or("0 denials, 0 warnings. Fixed 2 findings"),
        );
    }
}

#[test]
fn a_label_that_a_patch_selects_by_is_not_fixed() {
    let folder = Folder::default();
    let pod = with(
        &named("v1", "Pod", "a", "b"),
        "{metadata: {labels: {serverless.fluid.io/inject: 'True'}}, spec: {containers: []}}",
    );
    folder.write("base/pod.json", pod.to_string());
    folder.write("base/kustomization.yaml", "resources: [pod.json]");
    assert_has(&check_in(&folder, &["."]).stdout, "--fix will");
    let patch =
        "{target: {labelSelector: a=b}, patch: '- {op: add, path: /spec/hostname, value: a}'}";
    folder.write(
        "stg/kustomization.yaml",
        format!("{{resources: [../base], patches: [{patch}]}}"),
    );
    assert_has(
        &check_in(&folder, &[".", "--fix"]).stdout,
        "Fixed 0 findings",
    );
}

/// Each is the index of an object of the base, and a mistake in it that has a fix.
const MISTAKES: [(usize, &str); 6] = [
    (0, "spec: {Placement: Shared}"),
    (1, "spec: {alluxioVersion: {image: 'alluxio:2.9.0'}}"),
    (1, "spec: {podMetaData: {labels: {team: a}}}"),
    (1, "spec: {replicas: null, worker: {replicas: 3}}"),
    (1, "spec: {fuse: {nodeselector: {pool: '${POOL}'}}}"),
    (2, "spec: {loadMetaData: true}"),
];

fn random_overlay(random: &mut fastrand::Rng) -> Value {
    let merge = |spec: &str| {
        let patch = with(&named(FLUID, "AlluxioRuntime", "", "pair-0"), spec);
        json!({"target": {"kind": "AlluxioRuntime"}, "patch": patch.to_string()})
    };
    let remove = |kind: &str, path: &str| json!({"target": {"kind": kind}, "patch": json!([{"op": "remove", "path": path}]).to_string()});
    let patches = [
        merge("spec: {alluxioVersion: {image: other, imageTag: 2.9.3}}"),
        merge("spec: {alluxioVersion: {image: other}}"),
        merge("spec: {replicas: 1}"),
        merge("spec: {worker: {replicas: 5}}"),
        remove("AlluxioRuntime", "/spec/podMetaData"),
        remove("Dataset", "/spec/Placement"),
    ];
    let patches: Value = patches
        .into_iter()
        .filter(|_| random.u8(..5) == 0)
        .collect();
    let namespace = random.choice(["", "", "vision", "stg"]);
    json!({"resources": ["../base"], "namespace": namespace, "patches": patches})
}

#[test]
fn after_a_fix_no_overlay_that_passed_fails_and_only_the_named_fields_differ() {
    if !tools::have(&["kubectl"]) {
        return;
    }
    let (mut made, mut refused, mut passed) = (0, 0, 0);
    for seed in 0..30 {
        let (folder, mut random) = (Folder::default(), fastrand::Rng::with_seed(seed));
        let mut objects = base_objects();
        for (index, mistake) in MISTAKES.into_iter().filter(|_| random.bool()) {
            objects[index] = with(&objects[index], mistake);
        }
        let file = folder.write("base/all.yaml", documents(&objects));
        let namespace = random.choice(["", "vision"]);
        folder.write(
            "base/kustomization.yaml",
            json!({"resources": ["all.yaml"], "namespace": namespace}).to_string(),
        );
        for name in ["one", "two"] {
            folder.write(
                &format!("{name}/kustomization.yaml"),
                random_overlay(&mut random).to_string(),
            );
        }
        let passing = || {
            ["base", "one", "two"].map(|name| {
                build(&folder, name).is_some_and(|built| check(built, &["-n=vision"]).code == 0)
            })
        };
        let path = random.choice([".", "base", "base/all.yaml"]).unwrap();
        let flag = random.choice(["-q", "-n=vision"]).unwrap();
        let before = passing();

        for found in check_in(&folder, &[path, flag, "-ojson"]).json()["findings"]
            .as_array()
            .unwrap()
        {
            refused += usize::from(found["fixObstacle"].is_string());
            if found["fix"].is_array() && found["fixObstacle"].is_null() {
                let object = objects
                    .iter_mut()
                    .find(|object| object["kind"] == found["kind"]);
                let fix: json_patch::Patch = serde_json::from_value(found["fix"].clone()).unwrap();
                json_patch::patch(object.unwrap(), &fix).unwrap();
                made += 1;
            }
        }
        check_in(&folder, &[path, flag, "--fix"]);
        assert_eq!(yaml(&fs::read_to_string(file).unwrap()), objects, "{seed}");
        for (before, after) in before.into_iter().zip(passing()) {
            assert!(after || !before, "{seed}");
            passed += usize::from(before);
        }
    }
    assert!(
        made > 30 && refused > 20 && passed > 30,
        "{made} {refused} {passed}"
    );
}
