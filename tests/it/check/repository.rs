//! `check .` among files that aren't manifests.

use std::{
    fs::{Permissions, set_permissions},
    os::unix::{
        fs::{MetadataExt, PermissionsExt, symlink},
        process::CommandExt,
    },
    process::Command,
};

use serde_json::json;
use testbed::{
    objects::{documents, engine_pair},
    process::Folder,
};

use super::{check_at, check_in, misnamed, places};
use crate::support::{Ran, assert_has, binary};

const OTHER_FILES: [(&str, &[u8]); 13] = [
    ("chart/Chart.yaml", b"name: web"),
    ("chart/templates/a.yaml", b"name: {{ .Release.Name }}"),
    ("labels.yaml", b"- {name: bug, color: red}"),
    ("secret.yaml", b"data:\n  key: {{key}}"),
    (
        "broken.yaml",
        b"# data.fluid.io/v1\na: b # data.fluid.io/v1\n c: d",
    ),
    ("role.yaml", b"apiGroups: [data.fluid.io]\n\tverbs: {"),
    ("tsconfig.json", b"{\n// A note.\n\"a\": 1,}"),
    ("latin1.yaml", b"a: caf\xe9"),
    ("text.yaml", b"Just words."),
    ("deep.yaml", &[b'['; 100]),
    ("model.yaml", b"kind: dataset\npath: /data"),
    (
        "other.yaml",
        b"apiVersion: example.com/v1\nkind: Dataset\nspec: 1",
    ),
    (
        "review.json",
        br#"{"kind": "AdmissionReview", "response": {}}"#,
    ),
];

#[test]
fn files_without_fluid_are_passed_over_whether_found_or_named() {
    let folder = Folder::default();
    for (name, contents) in OTHER_FILES {
        folder.write(name, contents);
    }
    symlink("absent", folder.join("dangling.yaml")).unwrap();
    symlink(".", folder.join("loop")).unwrap();
    let names = OTHER_FILES.map(|(name, _)| name);
    for (paths, passed_over) in [(&["."][..], 9), (&names, 8)] {
        let ran = check_in(&folder, &[paths, &["--strict"]].concat());
        assert_eq!(
            (ran.code, ran.stdout.lines().count(), &*ran.stderr),
            (0, 1, ""),
            "{ran:?}"
        );
        assert_has(&ran.stdout, &format!("{passed_over} files passed over"));
    }
    folder.write("z.yaml", misnamed("st") + "---\ntext: |\n  a: #@ b\n");
    assert_eq!(
        places(&check_in(&folder, &[".", "-ojson"])),
        ["z.yaml:4 name-invalid"]
    );
}

#[test]
fn a_broken_file_stops_the_run_if_it_may_hold_one_of_fluids_objects() {
    let dataset = misnamed("st");
    let without_mark: Vec<_> = dataset.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for contents in [
        format!("{dataset}   a: b").into_bytes(),
        format!("{dataset}  labels: {{a: '{{{{ b }}}}'}}\n   c: d").into_bytes(),
        [dataset.as_bytes(), b"# caf\xe9"].concat(),
        format!("{dataset}   a: s3://${{BUCKET}}").into_bytes(),
        without_mark,
        b"kind: AlluxioRuntime\n a: b".into(),
    ] {
        let folder = Folder::default();
        folder.write("a.yaml", contents);
        let ran = check_in(&folder, &["."]);
        assert_eq!(ran.code, 2, "{ran:?}");
        assert_has(&ran.stderr, "a.yaml:");
    }
}

#[test]
fn what_must_be_rendered_first_gets_a_warning_that_says_how() {
    let (folder, dataset) = (Folder::default(), misnamed("st"));
    folder.write("my chart/Chart.yaml", "name: a");
    folder.write(
        "overlay/kustomization.yaml",
        "patches: [{path: ./patches/a.yaml}]",
    );
    let listed = dataset.replace('\n', "\n  ");
    for (file, contents, advice) in [
        (
            "my chart/templates/a.yaml",
            dataset.clone(),
            "helm template 'my chart' |",
        ),
        (
            "overlay/patches/a.yaml",
            dataset.clone(),
            "kustomize build overlay |",
        ),
        ("jinja.yaml", format!("{dataset}{{% if a %}}"), "render it"),
        (
            "go.yaml",
            dataset.replace("1st", "{{ .name }}"),
            "render it",
        ),
        ("ytt.yaml", dataset.replace("1st", "#@ name"), "render it"),
        ("list.yaml", format!("- {listed}"), "pipe its objects"),
    ] {
        folder.write(file, contents);
        let ran = check_in(&folder, &[file, "-ojson"]);
        assert_eq!(
            (ran.code, places(&ran)),
            (0, vec![format!("{file}:1 input-unchecked")])
        );
        assert_has(&ran.stdout, advice);
    }
    let all = check_in(&folder, &[".", "-ojson", "--strict"]);
    assert_eq!((all.code, places(&all).len()), (1, 6));
    assert_eq!(all.json()["filesPassedOver"], 6);
    let inside = check_at(&folder, "my chart/templates", &["a.yaml"]);
    assert_has(&inside.stdout, "a Helm chart's template");
}

#[test]
fn what_may_not_be_read_or_written_costs_the_other_files_nothing() {
    let folder = Folder::default();
    let misspelt = |name| misnamed(name).replace(" 1", " ") + "spec: {Placement: Shared}\n";
    let set_mode = |name: &str, mode| {
        set_permissions(folder.join(name), Permissions::from_mode(mode)).unwrap();
    };
    for (name, mode) in [("a", 0o777), ("b", 0o555), ("c", 0o000)] {
        let file = format!("{name}/{name}.yaml");
        folder.write(&file, misspelt(name));
        set_mode(&file, 0o666);
        set_mode(name, mode);
    }
    folder.write("d.yaml", "");
    set_mode("d.yaml", 0o000);
    set_mode("", 0o755);
    // The modes don't bind root, and its folders may hide the program from another user.
    let copy = folder.join("program");
    testbed::tools::run(Command::new("cp").arg(binary()).arg(&copy));
    let mut check = Command::new(copy);
    if folder.path().metadata().unwrap().uid() == 0 {
        check.uid(65534);
    }
    let ran = Ran::of(
        check
            .current_dir(folder.path())
            .args(["check", ".", "--fix", "-ojson"]),
        b"",
    );
    assert_eq!(
        places(&ran),
        [
            "b/b.yaml:5 name-misspelt",
            "c:1 input-unchecked",
            "d.yaml:1 input-unchecked"
        ]
    );
    assert_eq!(ran.json()["fixed"], 1);
    assert_has(&ran.stdout, "its folder is read-only");
    for name in ["b", "c"] {
        set_mode(name, 0o755);
    }
}

#[test]
fn an_empty_render_gets_a_warning_and_an_empty_repository_does_not() {
    let folder = Folder::default();
    folder.write("rendered.yaml", "---\n# Source: a/templates/b.yaml\n");
    folder.write("out/README", "");
    folder.write("repository/.git/HEAD", "");
    let ran = check_in(
        &folder,
        &[
            "rendered.yaml",
            "out",
            "repository",
            "--previous=out",
            "-ojson",
        ],
    );
    assert_eq!(
        places(&ran),
        ["rendered.yaml:1 input-empty", "out:1 input-empty"]
    );
}

#[test]
fn excluded_and_ignored_files_are_left_out() {
    let folder = Folder::default();
    folder.write(".gitignore", "*\n");
    folder.write("repo/.git/HEAD", "");
    folder.write("repo/.gitignore", "out/**\n*.tmp.yaml\n");
    for (index, name) in ["a", "old/b", "out/c", "team/old/d", "team/e.tmp"]
        .iter()
        .enumerate()
    {
        folder.write(&format!("repo/{name}.yaml"), misnamed(&format!("x{index}")));
    }
    for (working, arguments, expected) in [
        ("repo", ".", "a b d"),
        ("repo", ". --no-ignore", "a b c e.tmp d"),
        ("repo", "team", "d"),
        ("repo", "out team/e.tmp.yaml", "c e.tmp"),
        ("repo", ". --exclude old", "a"),
        ("repo", ". --exclude ./old", "a d"),
        ("repo", ". --exclude team/** --exclude a.*", "b"),
        ("repo", "a.yaml old/b.yaml --exclude old", "a"),
        ("", "repo --exclude team/old", "a b"),
        ("", "repo --exclude repo/team", "a b"),
        ("repo/team", ".. --exclude /old", "a"),
    ] {
        let arguments: Vec<_> = arguments.split(' ').chain(["-ojson"]).collect();
        let found = places(&check_at(&folder, working, &arguments));
        let names = found.iter().map(|place| {
            let name = place.rsplit('/').next().unwrap();
            name.trim_end_matches(".yaml:4 name-invalid")
        });
        assert_eq!(
            names.collect::<Vec<_>>().join(" "),
            expected,
            "{arguments:?}"
        );
    }
    assert_eq!(check_in(&folder, &["repo", "--exclude=[a"]).code, 2);
}

#[test]
fn an_excluded_file_does_not_count_as_deleted() {
    let folder = Folder::default();
    let [dataset, runtime] = engine_pair("a", 0);
    for root in [".", ".base"] {
        folder.write(&format!("{root}/apps/data/a.json"), dataset.to_string());
        folder.write(&format!("{root}/apps/b.json"), runtime.to_string());
        folder.write(
            &format!("{root}/apps/c.yaml"),
            documents(&engine_pair("a", 5)),
        );
    }
    let ran = check_in(
        &folder,
        &[
            "apps",
            "--previous=.base/apps",
            "--exclude=apps/data",
            "-ojson",
        ],
    );
    assert_eq!(ran.json()["findings"], json!([]));
}
