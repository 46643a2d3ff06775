//! `check` in a real repository: its Fluid, namespaces, exceptions and deletions.

use serde_json::{Value, json};
use testbed::{
    objects::{FLUID, documents, engine_pair, fixture, named, with, yaml},
    process::Folder,
};

use super::{case, check, check_in};
use crate::{
    gate::{check_with, fields},
    support::assert_has,
};

fn controller(name: &str, namespace: &str, tag: &str) -> Value {
    let container = format!("{{name: manager, image: 'example.com/{name}:{tag}'}}");
    with(
        &named("apps/v1", "Deployment", namespace, name),
        &format!("spec: {{template: {{spec: {{containers: [{container}]}}}}}}"),
    )
}

#[test]
fn the_version_is_that_of_fluids_deployments_in_the_base() {
    let input = yaml(&case("jindo-cpu-request-with-memory-limit-only"));
    let stated = |version| {
        fields(&check_with(
            "--base",
            &[],
            &input,
            &["--fluid-version", version],
        ))
    };
    assert_ne!(stated("1.1"), stated("any"));
    for (namespace, version) in [("fluid-system", "1.1"), ("tenant", "any")] {
        let base = [controller(
            "jindoruntime-controller",
            namespace,
            "v1.1.0-a826600",
        )];
        assert_eq!(
            fields(&check_with("--base", &base, &input, &[])),
            stated(version)
        );
    }
}

#[test]
fn an_upgrade_shows_only_what_it_breaks_whether_or_not_that_changed() {
    let breaks = yaml(&case("jindo-cpu-request-with-memory-limit-only"));
    let broken = with(&named(FLUID, "Dataset", "a", "1st"), "spec: {Mounts: []}");
    let all = [&breaks[..], &[broken], &engine_pair("a", 0)].concat();
    let flags = ["--fluid-version=1.1", "--upgrade-to=1.0.8"];
    let other = &all[breaks.len()..];
    for (base, input) in [(&[][..], &all[..]), (&all, &all), (&breaks, other)] {
        let ran = check_with("--base", base, input, &flags);
        let rules = fields(&ran)
            .into_iter()
            .map(|row| row.split(' ').nth(1).unwrap().to_owned());
        assert_eq!(rules.collect::<Vec<_>>(), ["runtime-invalid"]);
        assert_eq!(ran.json()["runtimes"], json!([]));
    }
}

#[test]
fn an_upgrade_breaks_a_namespace_whatever_its_labels_tell_the_webhook() {
    for label in ["mode: warn", "skip: 'true'"] {
        let labels = format!("metadata: {{labels: {{admission.fluid.io/{label}}}}}");
        let mut input = yaml(&case("jindo-cpu-request-with-memory-limit-only"));
        input.push(with(&named("v1", "Namespace", "", "demo"), &labels));
        let flags = ["-n=demo", "--fluid-version=1.1", "--upgrade-to=1.0.8"];
        assert_eq!(
            check_with("--base", &input, &input, &flags).code,
            1,
            "{label}"
        );
    }
}

#[test]
fn a_kind_that_the_version_lacks_is_denied_with_advice_that_is_true() {
    for (kind, has_it, lacks_it, advises_upgrade) in [
        ("CacheRuntimeClass", "1.1", "1.0.8", true),
        ("GooseFSRuntime", "1.0.8", "1.1", false),
    ] {
        let object = named(FLUID, kind, "a", "b").to_string();
        let run = |flags: &[&str]| check(&object, &[&["--fluid-version"], flags].concat()).stdout;
        let supported = run(&[has_it]);
        assert_has(&supported, "Checked 1 object");
        assert!(!supported.contains("kind-unsupported"), "{kind}");
        for text in [run(&[lacks_it]), run(&[has_it, "--upgrade-to", lacks_it])] {
            assert_has(&text, "deny [kind-unsupported]");
            assert_eq!(text.contains("upgrade Fluid"), advises_upgrade, "{text}");
        }
    }
}

#[test]
fn a_dataset_without_a_runtime_is_reported_only_beside_other_runtimes() {
    let [alone, _] = engine_pair("a", 0);
    let run = |objects: &[Value]| check(documents(objects), &["-ojson"]).rows("findings");
    let all = [&[alone][..], &engine_pair("a", 5)].concat();
    assert_eq!(run(&all), ["warn runtime-missing Dataset pair-0"]);
    assert_eq!(run(&all[..2]), [""; 0]);
}

#[test]
fn only_helms_own_comment_makes_objects_a_release() {
    let objects = yaml(&case("component-omitted-by-class"));
    let run = |comment| {
        let documents = objects
            .iter()
            .map(|object| format!("---\n{comment}\n{object}\n"));
        check(documents.collect::<Vec<_>>().concat(), &["-ojson"])
    };
    assert_eq!(
        run("# Source: https://example.com/templates/a.yaml").code,
        0
    );
    let rendered = run("# Source: cache/templates/a.yaml");
    assert_eq!(rendered.code, 1);
    assert_eq!(
        rendered.json()["findings"][0]["source"],
        "cache/templates/a.yaml"
    );
}

#[test]
fn a_finding_names_the_file_that_kustomize_rendered() {
    let dataset = with(
        &named(FLUID, "Dataset", "a", "1st"),
        r#"metadata: {annotations: {config.kubernetes.io/origin: "path: ../base/data.yaml\n"}}"#,
    );
    for format in ["-otext", "-ogithub", "-osarif"] {
        let ran = check(dataset.to_string(), &[format]);
        assert_has(&ran.stdout, "Dataset a/1st (from ../base/data.yaml)");
    }
}

#[test]
fn a_new_object_can_not_claim_to_be_running_or_going() {
    let objects = yaml(&case("juicefs-dataset-without-mounts"));
    let expected = fields(&check_with("--base", &[], &objects, &[]));
    assert_has(&expected.concat(), "deny controller-crash");
    for claim in [
        "status: {phase: Bound, setupDuration: 1s, workerPhase: Ready, fusePhase: Ready}",
        "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}",
    ] {
        let claiming: Vec<_> = objects.iter().map(|object| with(object, claim)).collect();
        assert_eq!(fields(&check_with("--base", &[], &claiming, &[])), expected);
    }
}

#[test]
fn a_kind_that_the_crds_lack_gets_advice_for_its_versions() {
    let crds = yaml(&fixture("crds/dataload.yaml"));
    for (kind, advises_upgrade) in [
        ("CacheRuntime", true),
        ("GooseFSRuntime", false),
        ("Dataset", false),
    ] {
        let ran = check_with("--crds", &crds, &[named(FLUID, kind, "a", "b")], &[]);
        assert_has(&ran.stdout, "none of the CRDs defines");
        assert_eq!(
            ran.stdout.contains("upgrade Fluid"),
            advises_upgrade,
            "{kind}"
        );
    }
}

fn load(patch: &str) -> Value {
    let load = named(FLUID, "DataLoad", "a", "b");
    with(
        &with(&load, "spec: {dataset: {name: b, namespace: a}}"),
        patch,
    )
}

#[test]
fn an_accepted_finding_fails_nothing_and_stays_visible() {
    let accepting = |ids: &str| {
        let load = load("spec: {dataset: {namespace: other}, polcy: Once}");
        with(
            &load,
            &format!("metadata: {{annotations: {{admission.fluid.io/accept: '{ids}'}}}}"),
        )
    };
    let both = accepting("dataload-namespace, name-misspelt:spec.polcy").to_string();
    let ran = check(&both, &["--strict", "-ojson"]);
    assert_eq!((ran.code, fields(&ran)), (0, vec![]));
    assert_eq!(
        ran.rows("accepted"),
        [
            "accepted dataload-namespace DataLoad b",
            "accepted name-misspelt DataLoad b"
        ]
    );
    for format in ["-otext", "-ogithub"] {
        assert_eq!(
            check(&both, &[format]).stdout,
            "Checked 1 object: 0 denials, 0 warnings, 2 accepted.\n"
        );
    }
    let sarif = check(&both, &["-osarif"]).json();
    assert_eq!(
        sarif["runs"][0]["results"],
        json!([]),
        "GitHub would raise alerts"
    );
    assert_eq!(check(&both, &["--rule=dataload-namespace=deny"]).code, 1);

    let crds = yaml(&fixture("crds/dataload.yaml"));
    for (field, code) in [("spec.polcy", 0), ("spec.dataset", 1)] {
        let load = accepting(&format!("dataload-namespace, schema-invalid:{field}"));
        assert_eq!(check_with("--crds", &crds, &[load], &[]).code, code);
    }
}

#[test]
fn a_namespaces_labels_count_in_the_input_and_in_the_base() {
    let load = load("spec: {dataset: {namespace: other}, polcy: Once}");
    for (label, expected) in [
        (
            "team: a",
            &["deny dataload-namespace spec.dataset.namespace"][..],
        ),
        (
            "admission.fluid.io/mode: warn",
            &["warn dataload-namespace spec.dataset.namespace"],
        ),
        ("admission.fluid.io/skip: 'true'", &[]),
    ] {
        let namespace = with(
            &named("v1", "Namespace", "", "a"),
            &format!("metadata: {{labels: {{{label}}}}}"),
        );
        let both = [load.clone(), namespace];
        for ran in [
            check_with("--base", &[], &both, &[]),
            check_with("--base", &both[1..], &both[..1], &[]),
        ] {
            // The API server refuses a misspelt field whatever the labels say.
            assert_eq!(
                fields(&ran),
                [expected, &["warn name-misspelt spec.polcy"]].concat()
            );
            assert_eq!(
                ran.json()["findings"][0]["wouldDeny"] == true,
                label.contains("mode")
            );
            assert_eq!(ran.json()["skipped"] == 1, label.contains("skip"));
        }
    }
}

#[test]
fn a_kustomizations_namespace_counts_where_it_is_certain() {
    let objects = [
        with(
            &named(FLUID, "Dataset", "", "b"),
            "spec: {mounts: [{name: a, mountPoint: 's3://a'}]}",
        ),
        with(
            &load("spec: {dataset: {namespace: vision}}"),
            "metadata: {namespace: null}",
        ),
    ];
    for (base, overlays, flags, denied_in) in [
        ("namespace: vision", &[][..], &[][..], None),
        ("namespace: vision", &[], &["-n=other"], None),
        ("namespace: other", &[], &[], Some("other")),
        ("namespace: other", &["namespace: vision"], &[], None),
        (
            "namespace: vision",
            &["namespace: prod", "namespace: prod"],
            &[],
            Some("prod"),
        ),
        ("namespace: other", &["namespace: vision", ""], &[], None),
        ("namespace: other\ntransformers: [a.yaml]", &[], &[], None),
        ("", &[], &[], None),
        ("", &[], &["-n=other"], Some("other")),
    ] {
        let folder = Folder::default();
        folder.write("base/all.yaml", documents(&objects));
        folder.write(
            "base/kustomization.yaml",
            format!("resources: [all.yaml]\n{base}"),
        );
        for (i, overlay) in overlays.iter().enumerate() {
            folder.write(
                &format!("{i}/kustomization.yaml"),
                format!("resources: [../base]\n{overlay}"),
            );
        }
        let ran = check_in(&folder, &[&[".", "-ojson", "--strict"], flags].concat());
        let found = (ran.code, ran.json()["findings"][0]["namespace"].clone());
        assert_eq!(
            found,
            (denied_in.is_some().into(), denied_in.into()),
            "{base} {overlays:?} {ran:?}"
        );
    }
}

#[test]
fn an_unknown_namespace_is_not_called_default() {
    let folder = Folder::default();
    folder.write("kustomization.yaml", "resources: [a.json]");
    folder.write(
        "a.json",
        load("{metadata: {namespace: null}, spec: {dataset: {namespace: null}}}").to_string(),
    );
    let ran = check_in(&folder, &["a.json"]);
    assert_has(&ran.stdout, "set to the object's own namespace");
    assert!(
        !ran.stdout.contains("default") && !ran.stdout.contains("--fix"),
        "{ran:?}"
    );
}

#[test]
fn removing_what_is_still_used_fails_a_strict_check() {
    let [dataset, runtime] = engine_pair("a", 0);
    let load = load("spec: {dataset: {name: pair-0}}");
    let reference = with(
        &named(FLUID, "Dataset", "b", "view"),
        "spec: {mounts: [{name: a, mountPoint: 'dataset://a/pair-0'}]}",
    );
    let others = engine_pair("a", 5);
    let all = [dataset, runtime, load, reference];
    for (kept, deleted_kind) in [
        (&[0, 1, 2, 3][..], None),
        (&[0, 1], None),
        (&[], None),
        (&[2], Some("Dataset")),
        (&[3], Some("Dataset")),
        (&[1], Some("Dataset")),
    ] {
        let input: Vec<_> = kept
            .iter()
            .map(|i| all[*i].clone())
            .chain(others.clone())
            .collect();
        let before = [&all[..], &others].concat();
        let ran = check_with("--previous", &before, &input, &["--strict"]);
        let found = &ran.json()["findings"][0];
        assert_eq!(
            (ran.code, found["kind"].as_str()),
            (deleted_kind.is_some().into(), deleted_kind),
            "{kept:?} {ran:?}"
        );
        assert_eq!(found["deleted"] == true, deleted_kind.is_some());
        assert_eq!(check_with("--base", &before, &input, &["--strict"]).code, 0);
    }
}
