//! `check --fix` and `--diff`.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use serde_json::{Value, json};
use testbed::{
    objects::{FLUID, documents, engine_pair, fixture, named, with, yaml},
    process::Folder,
    tools,
};

use super::{check, check_at, check_in};
use crate::support::{Ran, assert_has, cases};

const LOAD: &str = "apiVersion: data.fluid.io/v1alpha1\nkind: DataLoad\nmetadata: {name: a, namespace: b}\nspec:\n  dataset:\n    name: a\n";

/// The file after `--fix`.
fn fixed(text: impl AsRef<[u8]>, flags: &[&str]) -> (Vec<u8>, Ran) {
    let folder = Folder::default();
    let file = folder.write("a.yaml", text);
    let ran = check_in(&folder, &[&["a.yaml", "--fix"], flags].concat());
    (fs::read(file).unwrap(), ran)
}

#[test]
fn only_the_edited_lines_change_however_the_file_was_saved() {
    let utf16 = |text: &str| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    };
    let ways: [fn(&str) -> Vec<u8>; 5] = [
        |text| text.into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.trim_end().into(),
        utf16,
    ];
    for saved in ways {
        let (after, ran) = fixed(saved(&fixture("fixable/before.yaml")), &["--strict"]);
        assert!(
            after == saved(&fixture("fixable/after.yaml")),
            "{}",
            String::from_utf8_lossy(&after)
        );
        assert_has(&ran.stdout, "0 denials, 0 warnings. Fixed 5 findings.");
        assert_eq!(ran.code, 0);
    }
}

#[test]
fn a_diff_changes_nothing_and_a_fix_keeps_the_files_mode() {
    let folder = Folder::default();
    let file = folder.write("a.yaml", LOAD);
    fs::set_permissions(&file, fs::Permissions::from_mode(0o751)).unwrap();
    let ran = check_in(&folder, &[".", "--diff", "--strict"]);
    assert_eq!(
        ran.stdout,
        "--- a/a.yaml\n+++ b/a.yaml\n@@ -4,3 +4,4 @@\n spec:\n   dataset:\n     name: a\n+    namespace: b\n"
    );
    assert_eq!(
        (ran.code, fs::read_to_string(&file).unwrap()),
        (1, LOAD.into())
    );
    assert_eq!(check_in(&folder, &[".", "--fix", "--strict"]).code, 0);
    assert_eq!(
        fs::metadata(&file).unwrap().permissions().mode() & 0o777,
        0o751
    );
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn each_format_carries_the_fix() {
    let folder = Folder::default();
    folder.write("a.yaml", LOAD);
    let run = |format| check_in(&folder, &["a.yaml", format]);
    let text = run("-otext").stdout;
    assert_has(&text, "= --fix will set spec.dataset.namespace to \"b\"\n");
    assert_has(&text, "1 warning. --fix can fix 1.\n");
    assert_eq!(
        run("-ojson").json()["findings"][0]["fix"],
        json!([{"op": "add", "path": "/spec/dataset/namespace", "value": "b"}])
    );
    assert_eq!(
        run("-osarif").json()["runs"][0]["results"][0]["fixes"][0]["artifactChanges"][0]["replacements"],
        json!([{
            "deletedRegion": {"startLine": 6, "startColumn": 12, "endLine": 6, "endColumn": 12},
            "insertedContent": {"text": "\n    namespace: b"},
        }])
    );
}

#[test]
fn a_fix_that_is_not_safe_is_left_with_the_reason() {
    assert_has(
        &check(LOAD, &["--fix"]).stdout,
        "--fix can't set spec.dataset.namespace to \"b\": the input isn't a file",
    );
    for (text, reason) in [
        (LOAD.replace("dataset:", "dataset: &a"), "anchor or alias"),
        (LOAD.replace(", namespace: b", ""), "namespace isn't known"),
        (
            format!("{LOAD}    namespace: b\n  polcy: [Once]\n"),
            "doesn't suit",
        ),
    ] {
        let (after, ran) = fixed(&text, &[]);
        assert_eq!(after, text.as_bytes());
        assert_has(&ran.stdout, reason);
    }
}

#[test]
fn no_namespace_is_written_into_a_base_that_overlays_move() {
    let folder = Folder::default();
    let file = folder.write("base/a.yaml", LOAD);
    folder.write("base/kustomization.yaml", "resources: [a.yaml]");
    for name in ["prod", "stage"] {
        let overlay = format!("{{namespace: {name}, resources: [../base]}}");
        folder.write(&format!("{name}/kustomization.yaml"), overlay);
    }
    assert_has(&check_in(&folder, &[".", "--fix"]).stdout, "kustomize may");
    assert_eq!(fs::read_to_string(file).unwrap(), LOAD);

    assert_has(&check_in(&folder, &["prod"]).stdout, "[input-empty]");
    let alone = check_in(&folder, &["prod/kustomization.yaml", "--strict"]);
    assert_eq!(alone.code, 0, "pre-commit passes a changed file alone");
}

#[test]
fn paths_are_rejoined_only_if_each_is_one_and_the_engine_takes_several() {
    for (engine, written, corrected, is_reported) in [
        (0, "/a: /b", "/a,/b", false),
        (0, "/mnt/pci-0000:00:1f.2", "/mnt/pci-0000:00:1f.2", false),
        (1, "/a,/b", "/a:/b", false),
        (1, "/mnt/a,b", "/mnt/a,b", false),
        (2, "/a:/b", "/a:/b", true),
    ] {
        let runtime = |path| {
            let level = format!("{{mediumtype: SSD, path: '{path}', quota: 2Gi}}");
            let store = format!("spec: {{tieredstore: {{levels: [{level}]}}}}");
            with(&engine_pair("a", engine)[1], &store)
        };
        let (after, ran) = fixed(runtime(written).to_string(), &[]);
        assert_eq!(objects_in(&after), [runtime(corrected)]);
        assert_eq!(ran.stdout.contains("one folder"), is_reported, "{ran:?}");
    }
}

#[test]
fn a_diff_names_a_file_from_the_current_folder() {
    let folder = Folder::default();
    let file = fs::canonicalize(folder.write("in/a.yaml", LOAD)).unwrap();
    let ran = check_in(&folder, &[file.to_str().unwrap(), "--diff"]);
    assert_has(&ran.stdout, "--- a/in/a.yaml\n");
}

#[test]
fn git_applies_the_diff_with_the_same_result_as_a_fix() {
    if !tools::have(&["git"]) {
        return;
    }
    let load = |name: &str| LOAD.replace("{name: a,", &format!("{{name: {name},"));
    let utf16 = format!("\u{feff}{}", load("wide"));
    let files = [
        ("in/mark.yaml", "\u{feff}{apiVersion: data.fluid.io/v1alpha1, kind: Dataset,\n metadata: {name: a, lables: {}}}".into()),
        ("in/with space.yaml", load("crlf").replace('\n', "\r\n").into_bytes()),
        ("in/.linked/real", load("linked").into_bytes()),
        ("in/wide.yaml", utf16.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("in/command.yaml", (load("command") + "# ##[error]\n").into_bytes()),
    ];
    for (working, path) in [("", "in"), ("other", "../in")] {
        let [patched, fixed] = [(); 2].map(|()| {
            let folder = Folder::default();
            for (name, contents) in &files {
                folder.write(name, contents);
            }
            folder.write("other/README", "");
            symlink(".linked/real", folder.join("in/link.yaml")).unwrap();
            tools::run(tools::command("git").arg("init").arg(folder.path()));
            folder
        });
        check_at(&fixed, working, &[path, "--fix"]);
        let ran = check_at(&patched, working, &[path, "--diff"]);
        let patch = patched.write("patch", &ran.stdout);
        tools::run(
            tools::command("git")
                .current_dir(patched.path())
                .args(["apply", &patch]),
        );
        assert_eq!(
            ran.stderr.contains("Apply this patch in"),
            !working.is_empty()
        );
        for (index, (name, before)) in files.iter().enumerate() {
            let [patched, fixed] =
                [&patched, &fixed].map(|folder| fs::read(folder.join(name)).unwrap());
            let is_left_out = ran
                .stderr
                .contains(&format!("{name}: left out of the patch"));
            assert_eq!(is_left_out, index >= 3, "{name}");
            assert!(
                fixed != *before && patched == *if is_left_out { before } else { &fixed },
                "{name}"
            );
        }
    }
}

#[test]
fn a_file_that_must_not_be_replaced_is_left_with_the_reason() {
    let folder = Folder::default();
    let files = ["read-only.yaml", "hard.yaml", ".git/config", "plain.yaml"];
    let files = files.map(|name| {
        let text = LOAD.replace("{name: a,", &format!("{{name: a{},", name.len()));
        (folder.write(name, &text), text)
    });
    fs::set_permissions(&files[0].0, fs::Permissions::from_mode(0o444)).unwrap();
    fs::hard_link(&files[1].0, folder.join("hard.txt")).unwrap();
    symlink(".git/config", folder.join("git.yaml")).unwrap();
    let ran = check_in(&folder, &[".", "--fix"]);
    for reason in [
        "read-only\n",
        "a hard link",
        "inside .git",
        "Fixed 1 finding.",
    ] {
        assert_has(&ran.stdout, reason);
    }
    let is_changed = files.map(|(file, text)| fs::read_to_string(file).unwrap() != text);
    assert_eq!(is_changed, [false, false, false, true]);
}

#[test]
fn a_key_that_another_item_shares_is_not_renamed() {
    let item = "- apiVersion: data.fluid.io/v1alpha1\n  kind: Dataset\n  metadata: {name: a}\n  spec: {&key Placement: Shared}\n";
    let list = format!("kind: List\nitems:\n{item}- {{kind: ConfigMap, data: {{a: *key}}}}\n");
    let (after, ran) = fixed(&list, &[]);
    assert_eq!(after, list.as_bytes());
    assert_has(&ran.stdout, "anchor or alias");
}

#[test]
fn a_corrected_name_is_no_edit_but_a_new_value_is() {
    for engine in 0..3 {
        let [dataset, runtime] = engine_pair("a", engine);
        let with_runtime = |spec: &str| documents(&[dataset.clone(), with(&runtime, spec)]);
        let folder = Folder::default();
        folder.write(
            "old.yaml",
            with_runtime("spec: {podMetaData: {labels: {a: b}}}"),
        );
        for (spec, is_edit) in [
            ("spec: {podMetadata: {labels: {a: b}}}", false),
            ("spec: {podMetaData: {labels: {a: c}}}", false),
            ("spec: {}", false),
            ("spec: {podMetadata: {labels: {a: c}}}", true),
        ] {
            folder.write("new.yaml", with_runtime(spec));
            let ran = check_in(&folder, &["new.yaml", "--previous=old.yaml", "--strict"]);
            assert_eq!(ran.code, i32::from(is_edit), "{spec}: {ran:?}");
        }
    }
}

#[test]
fn a_link_is_followed_only_within_the_given_paths() {
    let folder = Folder::default();
    let (outside, inside) = (
        folder.write("outside/a.yaml", LOAD),
        folder.write("given/.data/b", LOAD.replace(" b}", " c}")),
    );
    symlink("../outside/a.yaml", folder.join("given/a.yaml")).unwrap();
    symlink("outside", folder.join("folder")).unwrap();
    symlink(".data/b", folder.join("given/b.yaml")).unwrap();
    for path in ["given", "given/a.yaml", "folder/"] {
        assert_has(
            &check_in(&folder, &[path, "--fix"]).stdout,
            "a link that leaves the given paths",
        );
    }
    assert_eq!(fs::read_to_string(outside).unwrap(), LOAD);
    assert_has(&fs::read_to_string(inside).unwrap(), "    namespace: c\n");
    assert!(folder.path().join("given/b.yaml").is_symlink());
}

#[test]
fn a_name_is_corrected_only_if_nothing_else_can_be_meant() {
    let dataset = named(FLUID, "Dataset", "a", "b");
    for (written, corrected) in [
        (
            "spec: {Placement: Shared}",
            Some("spec: {placement: Shared}"),
        ),
        (
            "spec: {mount: [{nmae: a, mountpoint: 's3://a'}]}",
            Some("spec: {mounts: [{name: a, mountPoint: 's3://a'}]}"),
        ),
        ("{kind: Datasett, apiVersion: data.fluid.io/v1}", Some("{}")),
        (
            "metadata: {annotations: {admission.fluid.io/accept: 'name-invalid, mount-invald:spec'}}",
            Some(
                "metadata: {annotations: {admission.fluid.io/accept: 'name-invalid, mount-invalid:spec'}}",
            ),
        ),
        ("spec: {placement: Shared, Placement: Exclusive}", None),
        ("spec: {placemnt: Shared, Placement: Exclusive}", None),
        ("spec: {mount: {name: a}}", None),
        ("spec: {podAffinity: {}}", None),
        ("spec: {owner: {id: 1}}", None),
        ("metadata: {namespace: null, namspace: a}", None),
    ] {
        let (after, ran) = fixed(with(&dataset, written).to_string(), &[]);
        let after: Value = serde_json::from_slice(&after).unwrap();
        assert_eq!(after, with(&dataset, corrected.unwrap_or(written)));
        assert_eq!(
            ran.stdout.contains("name-misspelt"),
            corrected.is_none(),
            "{ran:?}"
        );
    }
}

#[test]
fn the_crds_near_misses_are_corrected_and_an_accepted_finding_is_not() {
    let folder = Folder::default();
    let crd = folder.write("crd.yaml", fixture("crds/dataload.yaml"));
    let (after, ran) = fixed(
        format!("{LOAD}    namespce: c\n  polcy: once\n"),
        &["--crds", &crd],
    );
    assert_eq!(
        after,
        format!("{LOAD}    namespace: c\n  policy: Once\n").as_bytes()
    );
    assert_has(&ran.stdout, "deny [dataload-namespace]");

    let accepting = LOAD.replace(
        " b}",
        " b, annotations: {admission.fluid.io/accept: dataload-namespace}}",
    );
    assert_eq!(fixed(&accepting, &[]).0, accepting.as_bytes());
}

#[test]
fn more_findings_than_the_cap_are_fixed_in_passes() {
    let with_field = |field: &str| {
        let targets: Vec<_> = (0..120).map(|i| format!("  - {field}: /{i}\n")).collect();
        format!("{LOAD}    namespace: b\n  target:\n{}", targets.concat())
    };
    assert_eq!(
        fixed(with_field("paht"), &[]).0,
        with_field("path").as_bytes()
    );
}

/// Each of these mistakes gives one finding that has a fix.
const DATASET_MISTAKES: [&str; 2] = ["spec: {Placement: Shared}", "metadata: {lables: {a: b}}"];
const RUNTIME_MISTAKES: [&str; 5] = [
    "spec: {tieredstore: {levels: [{mediumtype: SSD, path: '/a;/b', quota: 2Gi}]}}",
    "spec: {podMetaData: {labels: {team: a}}}",
    "spec: {replicas: null, worker: {replicas: 3}}",
    "spec: {alluxioVersion: {image: 'example.com:5000/alluxio:2.9.0'}}",
    "spec: {fuse: {nodeselector: {pool: a}}}",
];
const LOAD_MISTAKES: [&str; 3] = [
    "spec: {dataset: {namespace: null}}",
    "spec: {policy: Cron, schedule: '0 2 * * 7'}",
    "spec: {loadMetaData: true}",
];

/// The objects as a file, in a random format: block YAML, JSON or a List.
fn saved(objects: &[Value], random: &mut fastrand::Rng) -> String {
    let block = |object: &Value| serde_saphyr::to_string(object).unwrap();
    let text = match random.u8(..4) {
        0 => block(&json!({"kind": "List", "items": objects})),
        1 => format!("{:#}", json!({"kind": "List", "items": objects})),
        2 => objects
            .iter()
            .map(Value::to_string)
            .collect::<Vec<_>>()
            .join("\n---\n"),
        _ => objects
            .iter()
            .map(block)
            .collect::<Vec<_>>()
            .join("--- # Next.\n"),
    };
    text.replace('\n', random.choice(["\n", "\r\n"]).unwrap())
}

fn objects_in(text: &[u8]) -> Vec<Value> {
    let documents = yaml(str::from_utf8(text).unwrap());
    documents[0]["items"]
        .as_array()
        .cloned()
        .unwrap_or(documents)
}

/// Asserts that `--fix` makes exactly the reported edits, and nothing on a second run. Returns how many
/// findings had a fix.
fn assert_fixes_hold(text: &str, mut objects: Vec<Value>) -> usize {
    let folder = Folder::default();
    let file = folder.write("a.yaml", text);
    let run = |flags: &[&str]| {
        check_in(
            &folder,
            &[&["a.yaml", "-qojson", "-n=demo"], flags].concat(),
        )
    };
    let before = run(&[]);
    let findings = before.json()["findings"].as_array().unwrap().clone();
    let fixable: Vec<_> = findings
        .iter()
        .filter(|found| found["fix"].is_array() && found["fixObstacle"].is_null())
        .collect();
    if fixable.is_empty() {
        return 0;
    }
    for found in &fixable {
        let is_it = |object: &&mut Value| {
            object["kind"] == found["kind"] && object["metadata"]["name"] == found["name"]
        };
        let patch: json_patch::Patch = serde_json::from_value(found["fix"].clone()).unwrap();
        json_patch::patch(objects.iter_mut().rfind(is_it).unwrap(), &patch).unwrap();
    }
    let (after, once) = (run(&["--fix"]), fs::read(&file).unwrap());
    assert_eq!(objects_in(&once), objects, "{text}");
    for left in after.json()["findings"].as_array().unwrap() {
        let is_same = |found: &Value| {
            ["rule", "kind", "field"]
                .iter()
                .all(|key| found[key] == left[key])
        };
        assert!(
            !fixable.iter().copied().any(is_same),
            "{left} stays in\n{text}"
        );
        assert!(
            left["mode"] != "deny" || findings.iter().any(is_same),
            "{left} is new in\n{text}"
        );
    }
    assert_eq!(run(&["--fix"]).json()["fixed"], 0);
    assert_eq!(fs::read(&file).unwrap(), once);
    fixable.len()
}

#[test]
fn a_fixed_file_has_exactly_the_reported_edits_and_is_then_left_alone() {
    for seed in 0..40 {
        let (mut random, [dataset, runtime]) =
            (fastrand::Rng::with_seed(seed), engine_pair("demo", 0));
        let load = with(
            &named(FLUID, "DataLoad", "demo", "warm"),
            "spec: {dataset: {name: pair-0, namespace: demo}}",
        );
        let mut made = 0;
        let objects = [
            (dataset, &DATASET_MISTAKES[..]),
            (runtime, &RUNTIME_MISTAKES),
            (load, &LOAD_MISTAKES),
        ]
        .map(|(object, mistakes)| {
            let chosen = mistakes
                .iter()
                .filter(|_| random.bool())
                .inspect(|_| made += 1);
            chosen.fold(object, |object, mistake| with(&object, mistake))
        });
        assert_eq!(
            assert_fixes_hold(&saved(&objects, &mut random), objects.into()),
            made,
            "{seed}"
        );
    }
}

#[test]
fn the_fix_of_each_case_ends_its_finding() {
    let fixes = cases()
        .into_iter()
        .map(|case| assert_fixes_hold(&case.text, yaml(&case.text)));
    assert!(fixes.sum::<usize>() > 0);
}
