//! `.fluid-admission.yaml`.

use std::{fs, os::unix::fs::symlink};

use testbed::{objects::fixture, process::Folder};

use super::{case, check_at, check_in, misnamed, places};
use crate::support::assert_has;

const CONFIG: &str = ".fluid-admission.yaml";

#[test]
fn the_nearest_file_sets_the_flags_that_were_not_given() {
    let folder = Folder::default();
    folder.write("team/a.yaml", misnamed("st"));
    folder.write(
        CONFIG,
        "\u{feff}strict: true\r\nexclude:\r\nrules: {name-invalid: warn}\r\n",
    );
    folder.write("off.txt", "rules:\n  name-invalid: off");
    for (flags, code, counts) in [
        (&[][..], 1, "0 denials, 1 warning"),
        (&["--strict=false"], 0, "0 denials, 1 warning"),
        (&["--rule=name-invalid=deny"], 1, "1 denial"),
        (&["--rule=all=deny"], 1, "1 denial"),
        (&["--rule=mount-invalid=off"], 1, "0 denials, 1 warning"),
        (&["--no-config"], 1, "1 denial"),
        (&["--config=/dev/null"], 1, "1 denial"),
        (&["--config=../off.txt"], 0, "0 denials, 0 warnings"),
    ] {
        let ran = check_at(&folder, "team", &[&["."], flags].concat());
        assert_eq!(ran.code, code, "{flags:?} {ran:?}");
        assert_has(&ran.stdout, counts);
    }
}

#[test]
fn each_key_does_what_its_flag_does() {
    let folder = Folder::default();
    folder.write(
        "in/a.yaml",
        case("jindo-cpu-request-with-memory-limit-only"),
    );
    folder.write(
        "in/b.yaml",
        "{apiVersion: data.fluid.io/v1alpha1, kind: DataLoad, metadata: {name: a}, spec: {b: 1}}",
    );
    folder.write("crds/a.yaml", fixture("crds/dataload.yaml"));
    let run = |flags: &[&str]| check_at(&folder, "in", &[&[".", "-ojson"], flags].concat()).json();
    let plain = run(&[]);
    for (setting, flag) in [
        ("fluid-version: 1.1", "--fluid-version=1.1"),
        ("namespace: demo", "-n=demo"),
        ("all-engines: false", "--all-engines=false"),
        ("quiet: true", "--quiet"),
        ("crds: [crds]", "--crds=../crds"),
        ("base: [in/a.yaml]", "--base=a.yaml"),
        ("exclude: [in/b.yaml]", "--exclude=b.yaml"),
    ] {
        folder.write(CONFIG, setting);
        let configured = run(&[]);
        assert_eq!(configured, run(&["--no-config", flag]), "{setting}");
        assert_ne!(configured, plain, "{setting}");
    }
    folder.write(CONFIG, "exclude: [b.yaml]");
    assert_eq!(run(&["--exclude=!b.yaml"]), plain);
}

#[test]
fn a_finding_is_accepted_by_its_path_unless_it_is_a_crash() {
    let folder = Folder::default();
    folder.write("vendor/x/a.yaml", misnamed("st"));
    folder.write("vendor/crash.yaml", case("juicefs-dataset-without-mounts"));
    folder.write("own.yaml", misnamed("x"));
    folder.write(
        CONFIG,
        "accept:\n  vendor: [name-invalid, controller-crash]\n  own.yaml: ['name-invalid:spec']",
    );
    let ran = check_at(&folder, "vendor", &["..", "-ojson"]);
    assert_eq!(ran.rows("accepted"), ["accepted name-invalid Dataset 1st"]);
    let found = places(&ran).join(" ");
    assert_has(&found, "own.yaml:4 name-invalid");
    assert_has(&found, "controller-crash");
    let enforced = check_in(&folder, &[".", "-ojson", "--rule=name-invalid=deny"]);
    assert_eq!(enforced.rows("accepted"), [""; 0]);
}

#[test]
fn a_strangers_file_can_not_write_run_or_read_elsewhere() {
    let folder = Folder::default();
    let secret = folder.write("secret.yaml", "hunter2: a");
    folder.write("repo/a.yaml", misnamed("st"));
    let config = folder.join(&format!("repo/{CONFIG}"));
    for (setting, expected) in [
        ("fix: true", "unknown field `fix`"),
        ("render: true", "unknown field `render`"),
        ("stritc: true", "unknown field `stritc`"),
        (
            "base: [../secret.yaml]",
            "doesn't exist in this file's folder",
        ),
        ("crds: [/dev/zero]", "doesn't exist in this file's folder"),
        ("base: ['-']", "doesn't exist in this file's folder"),
        ("rules: {name-invald: off}", "unknown rule"),
        ("accept: {a.yaml: [name-invald]}", "there is no rule"),
        ("fluid-version: new", "fluid-version: "),
        ("exclude: ['[a']", "exclude: "),
    ] {
        fs::write(&config, setting).unwrap();
        let ran = check_at(&folder, "repo", &["."]);
        assert_eq!(ran.code, 2, "{setting}");
        assert_has(&ran.stderr, CONFIG);
        assert_has(&ran.stderr, expected);
    }
    fs::remove_file(&config).unwrap();
    symlink(secret, config).unwrap();
    let ran = check_at(&folder, "repo", &["."]);
    assert!(ran.code == 2 && !ran.stderr.contains("hunter2"), "{ran:?}");
}
