//! `check` as a pull request gate: `--base`, `--crds`, misspelt names and the output formats.

use std::{collections::BTreeSet, thread::sleep, time::Duration};

use serde_json::{Value, json};
use testbed::{
    api::collection,
    cluster::Cluster,
    http::Reply,
    objects::{FLUID, Scenario, crds, documents, fixture, has_real_crds, named, with, yaml},
    process::Folder,
    read,
};

use crate::{
    check::{case, check},
    support::{Case, Ran, assert_has, binary, cases, or_skip, program, shared, verdict},
};

/// `check` with the objects in `others` given to `flag`.
pub fn check_with(flag: &str, others: &[Value], input: &[Value], flags: &[&str]) -> Ran {
    let folder = Folder::default();
    let file = folder.write("others.yaml", documents(others));
    check(
        documents(input),
        &[&[flag, &file, "-ojson"], flags].concat(),
    )
}

/// Each finding as `mode rule field`.
pub fn fields(ran: &Ran) -> Vec<String> {
    let findings = ran.json()["findings"].take();
    let row = |row: &Value| {
        ["mode", "rule", "field"]
            .map(|key| row[key].as_str().unwrap())
            .join(" ")
    };
    findings.as_array().unwrap().iter().map(row).collect()
}

/// Findings as `MODE [RULE] FIELD: MESSAGE`.
type Findings = BTreeSet<String>;

/// The server shortens a long warning, so only the start of each finding is compared.
fn finding_line(mode: &str, text: &str) -> String {
    format!("{mode} {text:.160}")
}

fn server_findings(reply: &Reply) -> Findings {
    let denials = if reply.is_ok() {
        ""
    } else {
        assert_eq!(reply.code, 403, "{reply:?}");
        let message = reply.json["message"].as_str().unwrap();
        message.split_once("denied the request: ").unwrap().1
    };
    let denials = denials.lines().map(|line| finding_line("deny", line));
    let warnings = reply.warnings.iter().map(|header| {
        let text: String = serde_json::from_str(header.strip_prefix("299 - ").unwrap()).unwrap();
        // The server names the object first.
        finding_line("warn", text.split_once(": ").unwrap().1)
    });
    denials.chain(warnings).collect()
}

fn check_findings(ran: &Ran) -> Findings {
    let findings = ran.json()["findings"].take();
    let line = |finding: &Value| {
        let [mode, rule, field, message] =
            ["mode", "rule", "field", "message"].map(|key| finding[key].as_str().unwrap());
        finding_line(mode, &format!("[{rule}] {field}: {message}"))
    };
    findings.as_array().unwrap().iter().map(line).collect()
}

/// Whether `check` finds what the server finds, or else has the verdict of the case's `# check:` line.
fn agrees(case: &Case, ran: &Ran, from_server: &Findings) -> bool {
    let from_check = check_findings(ran);
    let Some(stated) = &case.check_verdict else {
        return from_check == *from_server;
    };
    // A rule that both report, in the same mode, must still have the same findings.
    let shared_with = |findings: &Findings, others: &Findings| -> Findings {
        let is_shared = |line: &&String| {
            let mode_and_rule = line.split_inclusive(']').next().unwrap();
            others.iter().any(|other| other.starts_with(mode_and_rule))
        };
        findings.iter().filter(is_shared).cloned().collect()
    };
    ran.verdict() == *stated
        && shared_with(&from_check, from_server) == shared_with(from_server, &from_check)
}

/// As [`agrees`], unless the case has a `# check-rendered:` line.
fn agrees_when_rendered(case: &Case, ran: &Ran, from_server: &Findings) -> bool {
    let Some(stated) = &case.rendered_finding else {
        return agrees(case, ran, from_server);
    };
    let (mode, text) = stated.split_once(' ').unwrap();
    let from_check = check_findings(ran);
    from_check == Findings::from([finding_line(mode, text)]) && from_check != *from_server
}

#[test]
fn each_case_draws_the_same_findings_from_check_and_from_the_server() {
    let cluster = or_skip!(Cluster::with_fluid());
    let _server = cluster.serve(binary(), &[]);
    let mut differences = Vec::new();
    for (number, case) in cases().iter().enumerate() {
        let scope = format!("case-{number}");
        let subject = [case.apply_but_last(&cluster, &scope)];
        let mut manifests = case.objects(&scope);
        manifests.pop();
        let stored: Vec<_> = manifests
            .iter()
            .map(|object| cluster.api.get(object).ok())
            .collect();
        let on_stored = check_with("--base", &stored, &subject, &[]);
        // Rendered manifests have no defaults and usually no status. `check` counts them as set up.
        let on_rendered = check_with("--base", &manifests, &subject, &[]);

        let name = subject[0]["metadata"]["name"].as_str().unwrap();
        let url = format!(
            "{}/{name}?fieldManager=test&force=true&dryRun=All",
            collection(&subject[0])
        );
        let body = with(&subject[0], "status: null").to_string();
        let dry_run = || {
            let content_type = "application/apply-patch+yaml";
            let reply = cluster
                .api
                .0
                .send("PATCH", &url, content_type, body.as_bytes());
            reply.unwrap()
        };
        let is_as_expected = |reply: &Reply| {
            verdict(reply) == case.expected && agrees(case, &on_stored, &server_findings(reply))
        };
        // The server's watches may be a moment behind.
        let mut reply = dry_run();
        for _ in 0..20 {
            if is_as_expected(&reply) {
                break;
            }
            sleep(Duration::from_millis(100));
            reply = dry_run();
        }

        let from_server = server_findings(&reply);
        if !is_as_expected(&reply) || !agrees_when_rendered(case, &on_rendered, &from_server) {
            differences.push(format!(
                "{}:\n server: {from_server:?}\n check, stored base: {:?}\n check, rendered base: {:?}",
                case.name,
                check_findings(&on_stored),
                check_findings(&on_rendered)
            ));
        }
    }
    assert!(
        differences.is_empty(),
        "these differ from the server, or from the exception that they state:\n{}",
        differences.join("\n")
    );
}

#[test]
fn against_a_base_only_what_changes_is_checked() {
    let Scenario {
        class,
        dataset,
        runtime,
        ..
    } = Scenario::new("a");
    let mount = "spec: {worker: {volumeMounts: [{name: absent, mountPath: /a}]}}";
    let (broken, misspelt) = (
        with(&runtime, mount),
        with(&runtime, "spec: {podMetaData: {}}"),
    );
    let scale = |runtime| with(runtime, "spec: {worker: {replicas: 9}}");
    let with_env = with(&runtime, "spec: {worker: {env: [{name: A, value: b}]}}");
    let with_volume = with(&broken, "spec: {volumes: [{name: absent, emptyDir: {}}]}");
    let classless = with(&runtime, "spec: {runtimeClassName: typo}");
    for (old, new, expected) in [
        (
            &runtime,
            &with_env,
            &["warn edit-ignored spec.worker.env"][..],
        ),
        (
            &runtime,
            &misspelt,
            &["warn name-misspelt spec.podMetaData"],
        ),
        (&broken, &broken, &[]),
        (&broken, &runtime, &[]),
        (&broken, &with_volume, &[]),
        (&broken, &scale(&broken), &[]),
        (&misspelt, &scale(&misspelt), &[]),
        (&classless, &runtime, &[]),
    ] {
        let [base, changed] =
            [old, new].map(|runtime| [class.clone(), dataset.clone(), runtime.clone()]);
        for input in [&changed[..], &changed[2..]] {
            let ran = check_with("--base", &base, input, &["--strict"]);
            assert_eq!(fields(&ran), expected, "{new}");
            assert_eq!(ran.code, i32::from(!expected.is_empty()));
        }
    }
    let ran = check_with("--base", &[class], &[dataset, broken], &[]);
    assert_has(
        &fields(&ran).concat(),
        "deny volume-missing spec.worker.volumeMounts",
    );
}

#[test]
fn an_object_that_appears_again_keeps_its_stored_status() {
    let scenario = Scenario::new("a");
    let broken = with(
        &scenario.runtime,
        "spec: {worker: {volumeMounts: [{name: absent, mountPath: /a}]}}",
    );
    let stored = with(
        &broken,
        "status: {setupDuration: 1s, master: &ready {phase: Ready}, worker: *ready, client: *ready}",
    );
    let scaled = with(&broken, "spec: {worker: {replicas: 9}}");
    let [alone, updated] = [vec![], vec![scaled]].map(|update| {
        let input = [
            vec![
                scenario.class.clone(),
                scenario.dataset.clone(),
                stored.clone(),
            ],
            update,
        ];
        check(documents(&input.concat()), &["-ojson"])
    });
    assert_has(&fields(&alone).concat(), "warn volume-missing");
    assert_eq!((updated.code, fields(&updated)), (0, fields(&alone)));
}

#[test]
fn a_near_miss_is_reported_with_the_right_name() {
    let Scenario { class, runtime, .. } = Scenario::new("a");
    let alluxio = named(FLUID, "AlluxioRuntime", "a", "b");
    for (object, patch, field, meant) in [
        (
            &runtime,
            "spec: {podMetaData: {}}",
            "spec.podMetaData",
            "podMetadata",
        ),
        (
            &runtime,
            "spec: {imagePullSecret: []}",
            "spec.imagePullSecret",
            "imagePullSecrets",
        ),
        (&runtime, "kind: CacheRuntme", "kind", "CacheRuntime"),
        (
            &alluxio,
            "spec: {tieredStore: {}}",
            "spec.tieredStore",
            "tieredstore",
        ),
        (
            &alluxio,
            "spec: {tieredstore: {levels: [{mediumType: MEM}]}}",
            "spec.tieredstore.levels[0].mediumType",
            "mediumtype",
        ),
        (
            &class,
            "topology: {master: {executionEntries: {ReportSummary: {}}}}",
            "topology.master.executionEntries.ReportSummary",
            "reportSummary",
        ),
        (
            &class,
            "metadata: {annotations: {admission.fluid.io/data-operation: ''}}",
            r#"metadata.annotations["admission.fluid.io/data-operation"]"#,
            "admission.fluid.io/data-operations",
        ),
    ] {
        let text = check(with(object, patch).to_string(), &["--quiet"]).stdout;
        let line = text
            .lines()
            .find(|line| line.contains("warn [name-misspelt]"))
            .expect(patch);
        assert_has(line, &format!("] {field}: "));
        assert!(line.ends_with(&format!("did you mean {meant}?")), "{line}");
    }
}

#[test]
fn a_misspelt_annotation_draws_a_warning_at_admission() {
    let (cluster, _) = or_skip!(shared());
    let class = with(
        &Scenario::new("misspelt").class,
        "metadata: {annotations: {admission.fluid.io/data-operation: ''}}",
    );
    assert_has(
        &cluster.api.dry_run(&class).warnings.concat(),
        "did you mean admission.fluid.io/data-operations?",
    );
}

/// A value with every field that the schema has.
fn every_field(schema: &Value) -> Value {
    match (schema["properties"].as_object(), schema["type"].as_str()) {
        (Some(fields), _) => fields
            .iter()
            .map(|(name, schema)| (name.clone(), every_field(schema)))
            .collect(),
        (_, Some("array")) => json!([every_field(&schema["items"])]),
        (_, Some("object")) => json!({}),
        (_, Some("boolean")) => true.into(),
        (_, Some("integer")) => 1.into(),
        _ => "1".into(),
    }
}

#[test]
fn no_real_field_is_taken_for_a_misspelling() {
    // The minimal CRDs have no fields.
    or_skip!(has_real_crds().then_some(()));
    let object = |crd: &Value| {
        let mut object = every_field(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]);
        json_patch::merge(
            &mut object,
            &named(
                FLUID,
                crd["spec"]["names"]["kind"].as_str().unwrap(),
                "a",
                "b",
            ),
        );
        object
    };
    let objects: Vec<_> = crds()
        .iter()
        .filter(|crd| crd["spec"]["group"] == "data.fluid.io")
        .map(object)
        .collect();
    let ran = check(documents(&objects), &["-ojson", "--quiet"]);
    let misspelt: Vec<_> = fields(&ran)
        .into_iter()
        .filter(|row| row.contains("name-misspelt"))
        .collect();
    assert_eq!(
        (misspelt, &ran.json()["objects"]),
        (vec![], &json!(objects.len()))
    );
}

#[test]
fn crds_deny_what_the_api_server_refuses() {
    let cluster = or_skip!(Cluster::start(&[]));
    cluster.add_crds(&yaml(&fixture("crds/dataload.yaml")));
    let listed = [cluster
        .api
        .0
        .get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions")
        .ok()];
    let sound = with(
        &named(FLUID, "DataLoad", "default", "a"),
        "spec: {dataset: {name: a, namespace: default}}",
    );
    for (patch, field) in [
        ("{}", ""),
        (
            "spec: {target: [{}], free: {any: [1]}, size: 1Gi, options: {a: b}, policy: null}",
            "",
        ),
        ("spec: {Policy: Once}", "spec.Policy"),
        ("spec: {policy: once}", "spec.policy"),
        ("spec: {dataset: {name: null}}", "spec.dataset.name"),
        ("spec: {options: {a.b: 1}}", r#"spec.options["a.b"]"#),
        ("spec: {size: lots}", "spec.size"),
        ("spec: {size: true}", "spec.size"),
        (
            "spec: {target: [{replicas: '1'}]}",
            "spec.target[0].replicas",
        ),
        (
            "spec: {target: [{replicas: -1}]}",
            "spec.target[0].replicas",
        ),
        ("spec: {target: [{path: /}, {}]}", "spec.target[1]"),
        ("metadata: {label: {}}", "metadata.label"),
        ("metadata: {labels: {a: 1}}", "metadata.labels.a"),
        ("metadata: {labels: {a: b c}}", "metadata.labels.a"),
        ("metadata: {name: A_b}", "metadata.name"),
        ("apiVersion: data.fluid.io/v1", "apiVersion"),
        ("kind: DataLoads", "kind"),
    ] {
        let load = with(&sound, patch);
        let reply = cluster.api.0.post(
            &format!("{}?dryRun=All&fieldValidation=Strict", collection(&sound)),
            &load,
        );
        assert_eq!(reply.is_ok(), field.is_empty(), "{patch}: {reply:?}");
        let found = fields(&check_with("--crds", &listed, &[load], &[]));
        let found: String = found
            .iter()
            .filter_map(|row| row.strip_prefix("deny schema-invalid "))
            .collect();
        assert_eq!(found, field, "{patch}");
    }
}

#[test]
fn a_field_that_the_crd_rejects_does_not_hide_other_findings() {
    let load = with(
        &named(FLUID, "DataLoad", "a", "b"),
        "spec: {dataset: {name: b, namespace: other}, options: {a: 1}, polcy: Once}",
    );
    let ran = check_with(
        "--crds",
        &yaml(&fixture("crds/dataload.yaml")),
        &[load],
        &[],
    );
    let expected = [
        "deny dataload-namespace spec.dataset.namespace",
        "deny schema-invalid spec.options.a",
        "deny schema-invalid spec.polcy",
    ];
    assert_eq!(
        (ran.code, fields(&ran)),
        (1, expected.map(String::from).into())
    );
    assert_has(&ran.stdout, "did you mean policy?");
    assert_eq!(
        check_with("--crds", &[named("v1", "Pod", "a", "b")], &[], &[]).code,
        2
    );
}

#[test]
fn empty_input_fails_a_strict_check() {
    for empty in ["", "# nothing\n---\n", "kind: List\nitems: []"] {
        assert_eq!(check(empty, &[]).code, 0);
        let ran = check(
            empty,
            &[
                "--strict",
                testbed::repo("examples/objects").to_str().unwrap(),
            ],
        );
        assert_eq!(ran.code, 1);
        assert_has(&ran.stdout, "<stdin>:1:1: warn [input-empty] ");
    }
}

#[test]
fn a_denial_that_comes_from_the_default_namespace_mentions_the_flag() {
    let load = with(
        &named(FLUID, "DataLoad", "", "a"),
        "spec: {dataset: {name: a, namespace: team-a}}",
    );
    assert_has(&check(load.to_string(), &[]).stdout, "pass -n team-a");
    assert_eq!(check(load.to_string(), &["-n", "team-a"]).code, 0);
    let placed = with(&load, "metadata: {namespace: default}");
    let denial = check(placed.to_string(), &[]).stdout;
    assert_has(&denial, "deny [dataload-namespace]");
    assert!(!denial.contains("-n "), "{denial}");
}

#[test]
fn a_finding_is_at_its_field_in_any_layout() {
    let head = "apiVersion: data.fluid.io/v1alpha1\nkind: CacheRuntime\nmetadata: {name: a}\n";
    let labels = "spec:\n  podMetadata:\n    labels:\n      ok: x\n      a.b/c: d e\n";
    for (input, line, column) in [
        (format!("{head}{labels}"), 8, 7),
        (
            format!("---\n---\n# é\n{head}{labels}").replace('\n', "\r\n"),
            11,
            7,
        ),
        (
            format!("{head}spec: {{options: {{é: é}}, podMetadata: {{labels: {{a: b c}}}}}}"),
            4,
            48,
        ),
        (
            format!("{{}}\n{{}} {}", yaml(&format!("{head}{labels}"))[0]),
            2,
            122,
        ),
        (
            format!(
                "kind: List\nitems:\n- {{}}\n- {}",
                format!("{head}{labels}").replace('\n', "\n  ")
            ),
            11,
            9,
        ),
    ] {
        let found =
            check(&input, &["-ojson", "--rule=class-missing=off"]).json()["findings"][0].take();
        assert_eq!(found["rule"], "pod-metadata-invalid");
        assert_eq!(
            (&found["line"], &found["column"]),
            (&json!(line), &json!(column)),
            "{input}"
        );
    }
}

#[test]
fn findings_come_last_and_quiet_prints_only_those() {
    let input = case("mount-without-volume");
    let (full, quiet) = (
        check(&input, &[]).stdout,
        check(&input, &["--quiet"]).stdout,
    );
    assert!(
        quiet.starts_with("<stdin>:") && full.ends_with(&quiet),
        "{full}"
    );
    assert_has(&full, "gives its pods");
}

#[test]
fn users_text_stays_text_in_every_format() {
    let (folder, name) = (Folder::default(), "1\u{9b}\u{202e}\n::error::%0A[a](b){0}");
    let file = "a, b:%.json";
    folder.write(file, named(FLUID, "Dataset", "a", name).to_string());
    let run = |flags: &[&str]| {
        let ran = Ran::of(
            program()
                .current_dir(folder.path())
                .args(["check", file])
                .args(flags),
            b"",
        );
        assert!(
            ran.code == 1 && !ran.stdout.contains(['\u{9b}', '\u{202e}']),
            "{ran:?}"
        );
        assert!(!ran.stdout.contains("\n::error::"), "{ran:?}");
        ran
    };
    assert_has(&run(&[]).stdout, "a, b:%.json:1:");
    assert_eq!(run(&["-ojson"]).json()["findings"][0]["name"], name);
    assert_has(
        &run(&["-ogithub"]).stdout,
        "::error file=a%2C b%3A%25.json,line=1,col=69,endColumn=104,title=name-invalid::Dataset a/1  %0A::error::%250A",
    );

    let sarif = run(&["-osarif", "--docs-url=https://example.com/docs/"]).json();
    let (run, result) = (&sarif["runs"][0], &sarif["runs"][0]["results"][0]);
    assert_eq!(
        (&sarif["version"], &result["level"]),
        (&json!("2.1.0"), &json!("error"))
    );
    assert_has(
        result["message"]["text"].as_str().unwrap(),
        r"\[a\](b){{0}}",
    );
    assert_eq!(
        result["locations"][0]["physicalLocation"],
        json!({
            "artifactLocation": {"uri": "a%2C%20b%3A%25.json"},
            "region": {"startLine": 1, "startColumn": 69, "endColumn": 104},
        })
    );
    let index = usize::try_from(result["ruleIndex"].as_u64().unwrap()).unwrap();
    assert_eq!(
        run["tool"]["driver"]["rules"][index]["helpUri"],
        "https://example.com/docs/rules.md#name-invalid"
    );
}

#[test]
fn each_pre_commit_hook_runs_check() {
    let folder = Folder::default();
    let file = folder.write("a.yaml", case("name-starts-with-digit"));
    let empty = folder.write("empty.yaml", "");
    let hooks = yaml(&read(".pre-commit-hooks.yaml")).remove(0);
    let hooks = hooks.as_array().unwrap();
    assert!(!hooks.is_empty());
    for hook in hooks {
        let mut words = hook["entry"].as_str().unwrap().split(' ');
        let mut command = match words.next().unwrap() {
            "fluid-admission" => program(),
            // As in a clone where the script has built the program already.
            script => {
                let mut bash = std::process::Command::new("bash");
                bash.arg(folder.write(script, read(script)));
                folder.write("target/hook/bin/other", "");
                let built = folder.join("target/hook/bin/fluid-admission");
                std::os::unix::fs::symlink(crate::support::binary(), built).unwrap();
                bash
            }
        };
        let ran = Ran::of(command.args(words).args([&file, &empty]), b"");
        assert_eq!(ran.code, 1);
        assert_has(&ran.stdout, "deny [name-invalid]");
        assert_has(&ran.stdout, "1 denial, 0 warnings");
    }
}
