//! `fluid-admission check`.

mod adoption;
mod applications;
mod config;
mod engines;
mod fix;
mod growth;
mod overlays;
mod placeholders;
mod repository;
mod stranger;

use serde_json::{Value, json};
use testbed::{
    objects::{Scenario, capture, documents, fixture, replacing, with, yaml},
    process::Folder,
    read, repo,
};

use crate::support::{Ran, assert_has, cases, program};

#[test]
fn a_copy_whose_datasets_are_in_another_repository_passes() {
    assert_eq!(
        check(
            case("datamigrate-before-its-datasets"),
            &["-n", "demo", "--strict"]
        )
        .code,
        0
    );
}

pub fn check(input: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
    Ran::of(program().args(["check", "-"]).args(flags), input.as_ref())
}

fn check_in(folder: &Folder, arguments: &[&str]) -> Ran {
    check_at(folder, "", arguments)
}

fn check_at(folder: &Folder, working: &str, arguments: &[&str]) -> Ran {
    let mut check = program();
    check.current_dir(folder.join(working)).arg("check");
    Ran::of(check.args(arguments), b"")
}

/// A Dataset that is denied for its name.
fn misnamed(name: &str) -> String {
    format!("apiVersion: data.fluid.io/v1alpha1\nkind: Dataset\nmetadata:\n  name: 1{name}\n")
}

/// Each finding as `file:line rule`.
fn places(ran: &Ran) -> Vec<String> {
    let place = |found: &Value| {
        let [file, rule] = ["file", "rule"].map(|key| found[key].as_str().unwrap());
        format!("{}:{} {rule}", file.trim_start_matches("./"), found["line"])
    };
    ran.json()["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(place)
        .collect()
}

pub fn case(name: &str) -> String {
    fixture(&format!("cases/{name}.yaml"))
}

#[test]
fn each_case_gets_the_servers_verdict_or_its_stated_one_in_any_order() {
    let flags = ["-n", "demo", "-o", "json"];
    let mut wrong = Vec::new();
    for case in cases() {
        let ran = check(&case.text, &flags);
        let mut rows = ran.rows("findings");
        let expected = case.check_verdict.as_ref().unwrap_or(&case.expected);
        if ran.verdict() != *expected || ran.code != i32::from(expected.starts_with("deny")) {
            wrong.push(format!(
                "{}: expected {expected}, got exit code {} and {rows:?}",
                case.name, ran.code
            ));
        }

        if !case.has_update() {
            let mut objects = yaml(&case.text);
            objects.reverse();
            let mut reversed = check(documents(&objects), &flags).rows("findings");
            reversed.sort();
            rows.sort();
            assert_eq!(reversed, rows, "{}", case.name);
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn modes_and_strictness_set_the_exit_code() {
    let (denied, repaired) = (
        case("mount-without-volume"),
        case("component-omitted-by-class"),
    );
    for (input, flags, code) in [
        (&denied, &[][..], 1),
        (&denied, &["--rule=volume-missing=warn"], 0),
        (&denied, &["--rule=volume-missing=warn", "--strict"], 1),
        (&denied, &["--rule=volume-missing=off", "--strict"], 0),
        (&denied, &["--rule=typo=off"], 2),
        (&repaired, &[], 0),
        (&repaired, &["--strict"], 1),
    ] {
        assert_eq!(check(input, flags).code, code, "{flags:?}");
    }
}

#[test]
fn a_finding_names_its_file_and_object() {
    let folder = Folder::default();
    let dataset = "# A comment.\napiVersion: data.fluid.io/v1alpha1\nkind: Dataset\nmetadata:\n  name: 2024-images\n";
    let file = folder.write("nested/data.YML", dataset);
    for link in ["README.md", ".#data.yaml"] {
        std::os::unix::fs::symlink("absent", folder.join(link)).unwrap();
    }
    folder.write("notes.txt", "{ not yaml");
    folder.write(".hidden/broken.yaml", "{ not yaml");
    let run = |flags: &[&str]| Ran::of(program().arg("check").arg(folder.path()).args(flags), b"");
    let text = run(&[]).stdout;
    assert!(
        text.starts_with(&format!("{file}:5:3: deny [name-invalid] metadata.name: ")),
        "{text}"
    );
    assert_has(
        &text,
        "5 |   name: 2024-images\n  |   ^^^^^^^^^^^^^^^^^ in Dataset default/2024-images\n",
    );
    let mut finding = run(&["-ojson"]).json()["findings"][0].take();
    assert_has(
        finding["message"].take().as_str().unwrap(),
        "start with a letter",
    );
    let expected = json!({
            "rule": "name-invalid", "mode": "deny", "kind": "Dataset", "namespace": "default",
            "name": "2024-images", "file": file, "field": "metadata.name", "message": null,
    "line": 5, "column": 3,
    });
    assert_eq!(finding, expected);
}

#[test]
fn it_shows_what_each_pod_gets_and_from_which_layer() {
    let ran = Ran::of(
        program()
            .args(["check", "--strict", "-ojson"])
            .arg(repo("examples/objects")),
        b"",
    );
    assert_eq!(ran.code, 0);
    let pods = ran.json()["runtimes"][0]["pods"].take();
    let layer = |pod: usize, name: &str| {
        let gets = pods[pod]["gets"].as_array().unwrap();
        gets.iter()
            .find(|field| field["name"] == name)
            .map(|field| field["from"].as_str().unwrap())
    };
    assert_eq!(
        [0, 1, 2, 3].map(|pod| pods[pod]["target"].as_str().unwrap()),
        ["master", "worker", "client", "loader"]
    );
    assert_eq!(
        [layer(0, "tier"), layer(1, "tier")],
        [None, Some("runtime.worker")]
    );
    assert_eq!(layer(3, "team-registry"), Some("runtime"));
    assert_eq!(layer(3, "render-config"), Some("class.worker"));
    assert_eq!(
        layer(3, "/etc/fluid/secrets/s3-credentials"),
        Some("dataset")
    );
}

#[test]
fn the_preview_is_what_a_real_pod_gets() {
    let mut scenario = Scenario::new("team-a");
    let spec = &mut scenario.runtime["spec"];
    for container in ["main", "render-config", "absent"] {
        let key = format!("container.apparmor.security.beta.kubernetes.io/{container}");
        spec["podMetadata"]["annotations"][key] = "unconfined".into();
    }
    spec["imagePullSecrets"] = json!([{"name": "vendor-registry"}, {"name": "team-registry"}]);
    // Fluid has already set `tier` on the captured pod. A preview lists that label anyway, so remove it.
    let pod = with(
        &scenario.workload("pod-worker"),
        "metadata: {labels: {tier: null}}",
    );
    let objects = [&scenario.objects()[..], &[pod]].concat();
    let report = check(documents(&objects), &["-ojson"]).json();

    let (preview, pod) = (&report["runtimes"][0]["pods"][1], &report["patches"][0]);
    let values = |list: &Value| -> Vec<Value> {
        let entries = list.as_array().unwrap().iter();
        let entries =
            entries.filter(|e| e["path"] != "/metadata/annotations/admission.fluid.io~1applied");
        entries.map(|entry| entry["value"].clone()).collect()
    };
    assert!(!values(&preview["gets"]).is_empty());
    assert_eq!(values(&preview["gets"]), values(&pod["patch"]));
    assert_eq!(preview["skipped"], pod["skipped"]);
    assert_eq!(pod["skipped"].as_array().unwrap().len(), 1);
}

#[test]
fn pods_jobs_and_reviews_get_a_diff_coloured_only_on_request() {
    let scenario = Scenario::new("team-a");
    let workloads = [
        scenario.workload("pod-worker"),
        scenario.workload("job-loader"),
        capture("pod-master"),
    ];
    let input = documents(
        &[
            &scenario.objects()[..],
            &workloads,
            &[capture("thinruntime-adopt-terminating")],
        ]
        .concat(),
    );
    let ran = check(&input, &[]);
    for heading in [
        "Pod team-a/imagenet-worker-0",
        "Job team-a/warm-loader-job",
        "Pod team-a/imagenet-master-0",
    ] {
        assert_has(&ran.stdout, &format!("{heading} is patched:"));
    }
    assert_has(&ran.stdout, "\n+    cost-center: vision\n");
    assert_has(&ran.stdout, "deny [thinruntime-adoption]");
    assert!(!ran.stdout.contains('\u{1b}'));

    let coloured = |variables: &[&str]| {
        let mut check = program();
        check
            .envs(variables.iter().map(|name| (name, "1")))
            .args(["check", "-"]);
        Ran::of(&mut check, input.as_bytes())
            .stdout
            .contains('\u{1b}')
    };
    assert!(coloured(&["CLICOLOR_FORCE"]) && !coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn a_file_as_people_save_it_gives_the_same_result() {
    let clean = ["class", "imagenet"].map(|name| read(&format!("examples/objects/{name}.yaml")));
    let clean = clean.join("---\n");
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", clean.replace('\n', "\r\n"))
            .encode_utf16()
            .flat_map(to_bytes)
            .collect::<Vec<u8>>()
    };
    let list = json!({"apiVersion": "v1", "kind": "List", "items": yaml(&clean)});
    let other_kinds =
        "apiVersion: v1\nkind: Service\nmetadata: {name: 7}\n---\nreplicaCount: 2\n---\n";
    let expected = check(&clean, &["-ojson"]).json();
    assert!(expected["runtimes"][0].is_object(), "{expected}");
    for (name, input) in [
        ("CRLF", clean.replace('\n', "\r\n").into_bytes()),
        ("BOM", format!("\u{feff}{clean}").into_bytes()),
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
        (
            "empty documents",
            format!("---\n# Source: a.yaml\n---\n{clean}---\n\n...\n").into_bytes(),
        ),
        (
            "null fields",
            clean
                .replace(
                    "  master: {replicas: 3}",
                    "  master: {replicas: 3}\n  client:\n  volumes:",
                )
                .into_bytes(),
        ),
        ("other kinds", format!("{other_kinds}{clean}").into_bytes()),
        (
            "List",
            format!("{list:#}").replace("\n  ", "\n\t").into_bytes(),
        ),
        ("as jq prints it", yaml(&clean).iter().map(|object| format!("{object:#}")).collect::<Vec<_>>().join("\n").into_bytes()),
        ("indented", format!("  {}", clean.replace('\n', "\n  ").replace("\n  ---", "\n---")).into_bytes()),
        ("document ends", clean.replace("\n---\n", "\n...\n---\n").into_bytes()),
        ("odd scalars", format!("kind: ConfigMap\ndata: {{commit: 12e4567, a: .nan, 1: b, key: !!binary /w==}}\n---\n{clean}").into_bytes()),
        ("comments with no space", clean.replace("}\n", "}# Note.\n").replace("\"\n", "\"#\n").into_bytes()),
        ("1.0", clean.replace("{replicas: 3}", "{replicas: 3.0}").into_bytes()),
        ( "many documents",
            format!("{}{clean}", other_kinds.repeat(1000)).into_bytes(),
        ),
    ] {
        assert!(input != clean.as_bytes(), "{name} changes nothing");
        let result = check(input, &["-ojson"]).json();
        for part in ["findings", "runtimes", "objects"] {
            assert_eq!(result[part], expected[part], "{name}");
        }
    }
}

#[test]
fn a_leading_zero_is_octal_as_for_kubectl() {
    let class = read("examples/objects/class.yaml");
    let class = class.replace("emptyDir: {}", "secret: {secretName: s, defaultMode: 0755}");
    let runtime = replacing(
        &Scenario::new("x").runtime,
        r#"ClassName":"x"#,
        r#"ClassName":"blockcache"#,
    );
    let gets = check(format!("{class}---\n{runtime}"), &["-ojson"]).json()["runtimes"][0]["pods"]
        [3]["gets"]
        .take();
    let volume = gets
        .as_array()
        .unwrap()
        .iter()
        .find(|field| field["name"] == "rendered-config");
    assert_eq!(
        volume.unwrap()["value"]["secret"]["defaultMode"],
        Value::from(493)
    );
}

#[test]
fn a_file_that_can_not_be_read_is_named_with_its_line() {
    let head =
        "---\n---\napiVersion: data.fluid.io/v1alpha1\nkind: CacheRuntime\nmetadata: {name: a}\n";
    let bomb = (1..30).fold("a0: &a0 [x, x]\n".to_owned(), |text, i| {
        format!("{text}a{i}: &a{i} [*a{0}, *a{0}]\n", i - 1)
    });
    for (input, expected) in [
        (format!("{head}spec:\n  a: b\n c: d\n"), "<stdin>:8: "),
        (
            "apiVersion: admission.k8s.io/v1\nkind: AdmissionReview\nrequest: {}\n".into(),
            "missing field `uid`\n",
        ),
        ("kind: Dataset\n".into(), "<stdin>:1: apiVersion is missing"),
        (format!("```yaml\n{head}```\n"), "Remove the Markdown fence"),
        (
            format!("{head}spec:\n\tworker: {{}}\n"),
            "Indent with spaces",
        ),
        (
            "kind:\u{a0}Dataset\nmetadata: {}\n".into(),
            "no-break spaces",
        ),
        (
            "// A note.\n{\n \"kind\": \"Dataset\"\n}".into(),
            "Remove the // comments",
        ),
        (
            "Error chart not found for\n".into(),
            "<stdin>:1: expected a Kubernetes object",
        ),
        (
            head.replace("CacheRuntime", "cacheruntime"),
            "and kind: CacheRuntime",
        ),
        (head.replace("kind: CacheRuntime", ""), "isn't a kind"),
        ("[".repeat(100_000), "<stdin>:1: "),
        (
            format!("{head}a: {}", "a".repeat(3 << 20)),
            "<stdin>:3: this object is larger than the 3 MiB",
        ),
        (bomb, "YAML aliases expand the input"),
        (
            format!("{head}spec:\n  runtimeClassName: {{{{ .Values.class }}}}\n"),
            "<stdin>:7: this looks like a Helm template",
        ),
        (
            format!("{{{{- if .Values.on }}}}\n{head}{{{{- end }}}}\n"),
            "this looks like a Helm template",
        ),
        (
            "{\"a\": 1}\n{\"a\": 1}\n{\"a\" 1}\n".into(),
            "<stdin>:3: this isn't valid JSON",
        ),
        (
            "a: &a [*a]\n".into(),
            "<stdin>:1: this alias refers to a value that contains it",
        ),
    ] {
        let ran = check(input, &[]);
        assert_eq!((ran.code, ran.stdout.as_str()), (2, ""), "{expected}");
        assert_has(&ran.stderr, expected);
    }
}

#[test]
fn a_wrong_type_is_a_denial_at_its_line_and_the_rest_is_still_checked() {
    let head =
        "---\n---\napiVersion: data.fluid.io/v1alpha1\nkind: CacheRuntime\nmetadata: {name: a}\n";
    let list = "kind: List\nitems:\n- {}\n- apiVersion: v1\n  kind: Pod\n  metadata:\n    labels:\n      a: 1\n      fluid.io/managed-by: fluid\n";
    let managed_by_fluid = "metadata: {labels: {fluid.io/managed-by: fluid}}";
    for (input, expected) in [
        (
            format!("{head}spec:\n  worker:\n    replicas: many\n"),
            &["8 spec.worker.replicas: invalid type: string \"many\", expected a whole number"][..],
        ),
        (
            head.replace("CacheRuntime", "AlluxioRuntime")
                + "spec:\n  worker:\n    replicas: many\n",
            &["8 spec.worker.replicas: invalid type: string \"many\", expected a whole number"],
        ),
        (
            format!("{head}spec:\n  podMetadata:\n    labels:\n      a.b/c: 1\n      d: true\n"),
            &[
                "9 spec.podMetadata.labels[\"a.b/c\"]: invalid type: integer `1`, expected a string, so Kubernetes refuses the object; put it in quotes",
                "10 spec.podMetadata.labels.d: ",
            ],
        ),
        (
            head.replace("name: a", "name: 2024"),
            &["5 metadata.name: "],
        ),
        (list.into(), &["8 metadata.labels.a: "]),
        (
            format!("apiVersion: v1\nkind: Pod\nspec:\n  volumes: {{}}\n{managed_by_fluid}"),
            &["4 spec.volumes: invalid type: map, expected a sequence"],
        ),
        (
            format!(
                "apiVersion: batch/v1\nkind: Job\nspec: {{template: {{spec: {{volumes: {{}}}}}}}}\n{managed_by_fluid}"
            ),
            &["3 spec.template.spec.volumes: invalid type: map, expected a sequence"],
        ),
    ] {
        let ran = check(format!("{input}\n---\n{}", misnamed("st")), &["-ojson"]);
        let report = ran.json();
        let findings = report["findings"].as_array().unwrap().iter();
        let mistyped: Vec<_> = findings
            .filter(|found| found["rule"] == "schema-invalid" && found["mode"] == "deny")
            .map(|found| {
                let [field, message] = ["field", "message"].map(|key| found[key].as_str().unwrap());
                format!("{} {field}: {message}", found["line"])
            })
            .collect();
        assert_eq!(mistyped.len(), expected.len(), "{mistyped:?} in {input}");
        for (found, start) in mistyped.iter().zip(expected) {
            assert!(found.starts_with(start), "{found}");
        }
        assert_eq!(
            ran.rows("findings").pop().unwrap(),
            "deny name-invalid Dataset 1st"
        );
    }
}

#[test]
fn a_hash_that_looks_like_a_huge_number_keeps_its_text() {
    let input = "apiVersion: data.fluid.io/v1alpha1\nkind: CacheRuntime\nmetadata: {name: a}\nspec: {podMetadata: {labels: {commit: 12e4567}}}";
    assert_eq!(
        check(input, &["-ojson"]).json()["runtimes"][0]["pods"][0]["gets"][0]["value"],
        "12e4567"
    );
}

#[test]
fn a_wrong_type_in_someone_elses_pod_is_passed_over() {
    let pod =
        "apiVersion: v1\nkind: Pod\nmetadata: {name: a, labels: {version: 1}}\nspec: {volumes: {}}";
    assert_eq!(check(pod, &["--strict"]).code, 0);
}

#[test]
fn a_typed_lists_items_need_no_kind() {
    let list = "apiVersion: data.fluid.io/v1alpha1\nitems:\n- metadata: {name: ok}\n- metadata: {name: 1bad}\nkind: DatasetList";
    let ran = check(list, &["-ojson"]);
    assert_eq!(ran.rows("findings"), ["deny name-invalid Dataset 1bad"]);
    assert_eq!(ran.json()["findings"][0]["line"], 4);
}

#[test]
fn another_encoding_is_refused_by_name() {
    let ran = check(b"a: b\n# caf\xe9\n", &[]);
    assert_eq!(ran.code, 2);
    assert_has(
        &ran.stderr,
        "<stdin>:2: this line isn't UTF-8 text; save the file as UTF-8",
    );
}

#[test]
fn aliases_are_limited_across_documents_and_files() {
    let first = "apiVersion: data.fluid.io/v1alpha1\nkind: Other\na0: &a0 [x, x, x, x]\n";
    let nested = (1..5).fold(first.to_owned(), |text, i| {
        format!(
            "{text}a{i}: &a{i} [{}]\n",
            format!("*a{},", i - 1).repeat(6)
        )
    });
    assert_eq!(check(&nested, &[]).code, 0);
    let folder = Folder::default();
    for index in 0..50 {
        folder.write(&format!("{index}.yaml"), &nested);
    }
    let in_files = Ran::of(program().arg("check").arg(folder.path()), b"");
    for ran in [in_files, check(format!("---\n{nested}").repeat(50), &[])] {
        assert_eq!(ran.code, 2);
        assert_has(&ran.stderr, "YAML aliases expand the input");
    }
}

#[test]
fn completions_cover_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Ran::of(program().args(["completions", shell]), b"").stdout;
        assert!(
            ["tls-secret", "strict", "all-namespaces"]
                .iter()
                .all(|flag| script.contains(flag)),
            "{shell}"
        );
    }
}
