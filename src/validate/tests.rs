//! Each rule on both sides of its boundaries. Objects are merge patches on sound ones, and a finding
//! is written `mode rule field`.

use serde_json::{Value, json};
use testbed::objects::{with, yaml};

use super::{Facts, Modes, Need, Occasion, judge};
use crate::fluid::{GROUP, Key, Kind, object::Object};

const COMPONENTS: [&str; 3] = ["master", "worker", "client"];
const SET_UP: &str =
    "status: {master: {phase: Ready}, worker: {phase: Ready}, client: {phase: Ready}}";
const GOING: &str = "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}";

fn object(kind: &str, sound: &str, patch: &str) -> Value {
    let named =
        json!({"kind": kind, "metadata": {"name": "cache", "namespace": "demo", "uid": "1"}});
    with(&with(&named, sound), &format!("{{{patch}}}"))
}

fn class(patch: &str) -> Value {
    let sound = "
        topology: {master: &pod {template: {spec: {containers: [{name: main}]}}}, worker: *pod, client: *pod}
        dataOperationSpecs: [{name: DataLoad, command: [load]}]";
    object("CacheRuntimeClass", sound, patch)
}

fn runtime(patch: &str) -> Value {
    object("CacheRuntime", "spec: {runtimeClassName: cache}", patch)
}

fn dataset(patch: &str) -> Value {
    object(
        "Dataset",
        "spec: {mounts: [{mountPoint: 's3://bucket'}]}",
        patch,
    )
}

fn reference(name: &str, source: &str) -> Value {
    dataset(&format!(
        "metadata: {{name: {name}}}, spec: {{mounts: [{{mountPoint: 'dataset://{source}'}}]}}"
    ))
}

fn load(patch: &str) -> Value {
    object(
        "DataLoad",
        "spec: {dataset: {name: cache, namespace: demo}}",
        patch,
    )
}

fn thin(patch: &str) -> Value {
    object(
        "ThinRuntime",
        "metadata: {ownerReferences: [{kind: Dataset, name: cache, uid: '1'}]}",
        patch,
    )
}

fn read(json: &Value) -> Object {
    let kind = Kind::of(GROUP, json["kind"].as_str().unwrap()).unwrap();
    Object::read(kind, json)
        .unwrap()
        .in_namespace(json["metadata"]["namespace"].as_str().unwrap())
}

fn findings(stored: &[&Value], object: &Value, occasion: Occasion<&Object>) -> Vec<super::Finding> {
    let mut facts = Facts::closed();
    for json in stored {
        facts.insert(read(json));
    }
    judge(&read(object), occasion, &facts, &Modes::default()).unwrap()
}

fn brief(findings: &[super::Finding]) -> String {
    let each = findings
        .iter()
        .map(|f| format!("{} {} {}", f.mode.name(), f.rule.id, f.field));
    each.collect::<Vec<_>>().join("; ")
}

fn create(stored: &[&Value], object: &Value) -> String {
    brief(&findings(stored, object, Occasion::Create))
}

fn update(stored: &[&Value], old: &Value, patch: &str) -> String {
    let new = with(old, &format!("{{{patch}}}"));
    brief(&findings(stored, &new, Occasion::Update(&read(old))))
}

fn delete(stored: &[&Value], object: &Value) -> String {
    brief(&findings(stored, object, Occasion::Delete))
}

fn named(object: &Value, length: usize) -> Value {
    with(
        object,
        &format!("metadata: {{name: {}}}", "n".repeat(length)),
    )
}

#[test]
fn a_components_mistake_counts_on_every_component_unless_it_is_disabled() {
    for (mistake, finding) in [
        (
            "podMetadata: {labels: {a: b c}}",
            r#"deny pod-metadata-invalid spec.C.podMetadata.labels["a"]"#,
        ),
        (
            "podMetadata: {annotations: {a b: c}}",
            r#"deny pod-metadata-invalid spec.C.podMetadata.annotations["a b"]"#,
        ),
        (
            "volumeMounts: [{name: absent}]",
            "deny volume-missing spec.C.volumeMounts[0].name",
        ),
        (
            "runtimeVersion: {image: a}",
            "warn image-incomplete spec.C.runtimeVersion.image",
        ),
        (
            "runtimeVersion: {imageTag: a}",
            "warn image-incomplete spec.C.runtimeVersion.imageTag",
        ),
        (
            "runtimeVersion: {image: a, imageTag: b}, podMetadata: {annotations: {A.b/c: b c}, labels: {a: ''}}",
            "",
        ),
    ] {
        for c in COMPONENTS {
            let spec = |extra| runtime(&format!("spec: {{{c}: {{{mistake}, {extra}}}}}"));
            assert_eq!(create(&[&class("")], &spec("")), finding.replace('C', c));
            assert_eq!(create(&[&class("")], &spec("disabled: true")), "");
        }
    }
}

#[test]
fn a_classs_fault_is_a_warning_on_it_and_a_denial_where_it_is_used() {
    let undeclared = "dependencies: {extraResources: {configMaps: [{name: a, mountPath: /a}]}}";
    for (fault, field) in [
        ("template: null", "template.spec.containers"),
        (undeclared, "dependencies.extraResources.configMaps[0]"),
    ] {
        for c in COMPONENTS {
            let class = class(&format!("topology: {{{c}: {{{fault}}}}}"));
            assert_eq!(
                create(&[], &class),
                format!("warn class-invalid topology.{c}.{field}")
            );
            assert_eq!(
                create(&[&class], &runtime("")),
                "deny class-invalid spec.runtimeClassName"
            );
            assert_eq!(
                create(
                    &[&class],
                    &runtime(&format!("spec: {{{c}: {{disabled: true}}}}"))
                ),
                ""
            );
        }
    }
    assert_eq!(
        create(&[&runtime("")], &class("topology: null")),
        "warn class-invalid topology"
    );
    assert_eq!(create(&[&class("topology: {}")], &runtime("")), "");
    assert_eq!(
        create(&[&class("topology: null")], &runtime("")),
        "deny class-invalid spec.runtimeClassName"
    );
    assert_eq!(
        create(&[], &class("dataOperationSpecs: [{name: DataLoad}]")),
        "warn class-invalid dataOperationSpecs[0]"
    );
    assert_eq!(
        create(
            &[],
            &class("dataOperationSpecs: [{name: DataLoad, args: [a]}]")
        ),
        ""
    );
}

#[test]
fn an_omitted_component_is_denied_whichever_write_brings_it_about() {
    for c in COMPONENTS {
        let (omit, disable) = (
            format!("topology: {{{c}: null}}"),
            format!("spec: {{{c}: {{disabled: true}}}}"),
        );
        let on_class = format!("deny component-missing topology.{c}");
        assert_eq!(create(&[&runtime("")], &class(&omit)), on_class);
        assert_eq!(update(&[&runtime("")], &class(""), &omit), on_class);
        for harmless in [disable.as_str(), GOING, "spec: {runtimeClassName: other}"] {
            assert_eq!(update(&[&runtime(harmless)], &class(""), &omit), "");
        }
        let enable = disable.replace("true", "false");
        assert_eq!(
            update(&[&class(&omit)], &runtime(&disable), &enable),
            format!("deny component-missing spec.{c}.disabled")
        );
    }
}

#[test]
fn a_missing_class_is_a_warning_at_either_end() {
    assert_eq!(
        create(&[], &runtime("")),
        "warn class-missing spec.runtimeClassName"
    );
    assert_eq!(
        delete(&[&runtime("")], &class("")),
        "warn class-missing metadata.name"
    );
    assert_eq!(delete(&[&runtime(GOING)], &class("topology: null")), "");
}

#[test]
fn names_are_denied_one_character_past_each_limit() {
    let cron = load("spec: {policy: Cron, schedule: '@daily'}");
    let mounting = |name: &str| {
        class(&format!(
            "extraResources: {{configMaps: [{{name: {name}}}]}},
             topology: {{client: {{dependencies: {{extraResources: {{configMaps: [{{name: {name}}}]}}}}}}}}"
        ))
    };
    let (plain, twenty) = (class(""), mounting(&"c".repeat(20)));
    for (class, object, longest) in [
        (&plain, runtime(""), 42),
        (&twenty, runtime(""), 30),
        (&plain, dataset(""), 63),
        (&plain, load(""), 46),
        (&plain, cron, 41),
    ] {
        assert_eq!(create(&[class], &named(&object, longest)), "");
        assert_eq!(
            create(&[class], &named(&object, longest + 1)),
            "deny name-invalid metadata.name"
        );
    }
    for name in ["metadata: {name: 1st}", "metadata: {name: a.b}"] {
        assert_eq!(
            create(&[&plain], &runtime(name)),
            "deny name-invalid metadata.name"
        );
        assert_eq!(
            create(&[], &dataset(name)),
            "deny name-invalid metadata.name"
        );
        assert_eq!(create(&[], &load(name)), "");
    }
    assert_eq!(
        create(&[&mounting("a.b")], &runtime("")),
        "deny name-invalid metadata.name"
    );
    assert_eq!(
        create(&[&runtime("")], &mounting("a.b")),
        "warn name-invalid CacheRuntime demo/cache metadata.name"
    );
}

#[test]
fn a_secrets_name_matters_only_where_the_cache_engine_mounts_it() {
    let using = |mount: &str, secret: &str| {
        let option = format!("{{valueFrom: {{secretKeyRef: {{name: {secret}}}}}}}");
        dataset(&format!(
            "spec: {{mounts: [{{mountPoint: '{mount}', encryptOptions: [{option}]}}]}}"
        ))
    };
    let (plain, dotted) = (class(""), using("s3://a", "a.b"));
    assert_eq!(
        create(&[&plain, &dotted], &runtime("")),
        "deny name-invalid metadata.name"
    );
    assert_eq!(
        create(&[&plain, &runtime("")], &dotted),
        "deny name-invalid spec"
    );
    assert_eq!(
        create(&[&plain, &runtime(SET_UP)], &dotted),
        "warn name-invalid spec"
    );
    assert_eq!(
        create(&[&plain], &dotted),
        "",
        "another engine may serve it"
    );

    let off = class("topology: {master: &off {dependencies: {secretMount: {}}}, worker: *off}");
    let dot_cut_off = using("s3://a", &format!("{}.{}", "s".repeat(38), "s".repeat(10)));
    for (class, dataset) in [
        (&off, &dotted),
        (&plain, &using("pvc://a", "a.b")),
        (&plain, &dot_cut_off),
    ] {
        assert_eq!(create(&[class, dataset], &runtime("")), "");
    }
}

#[test]
fn pod_metadata_is_denied_only_where_fluid_uses_it() {
    let labelled = |labels: &str| format!("spec: {{podMetadata: {{labels: {{{labels}}}}}}}");
    let finding = |mode: &str, key: &str| {
        format!("{mode} pod-metadata-invalid spec.podMetadata.labels[\"{key}\"]")
    };
    let cache = [&class(""), &runtime("")];
    assert_eq!(
        create(&cache, &runtime(&labelled("a: b c"))),
        finding("warn", "a")
    );
    assert_eq!(
        create(&[], &load(&labelled(&format!("a: {}", "v".repeat(63))))),
        ""
    );
    assert_eq!(
        create(&[], &load(&labelled(&format!("a: {}", "v".repeat(64))))),
        finding("deny", "a")
    );
    assert_eq!(
        create(&[], &load(&labelled("job-name: a"))),
        finding("deny", "job-name")
    );
    for key in ["targetDataset", "fluid.io/managed-by"] {
        let relabelled = load(&labelled(&format!("{key}: other")));
        assert_eq!(create(&cache, &relabelled), finding("deny", key));
        assert_eq!(create(&[], &relabelled), "", "another engine may serve it");
    }
    assert_eq!(
        create(
            &cache,
            &load(&labelled(
                "targetDataset: cache, fluid.io/managed-by: fluid, role: x"
            ))
        ),
        ""
    );
}

#[test]
fn a_mount_may_use_whatever_fluid_has_added_by_then() {
    let class = class(
        "extraResources: {configMaps: [{name: map}]},
         topology: {worker: {
           template: {spec: {volumes: [{name: from-class}]}},
           dependencies: {extraResources: {configMaps: [{name: map}]}}}}",
    );
    let mounting = |volume: &str| {
        let levels = "[{processMemory: {quota: 1}}, {emptyDir: {quota: 1}}, {hostPath: {paths: [a, b], quotas: [1, 1]}}]";
        let worker =
            format!("{{volumeMounts: [{{name: {volume}}}], tieredStore: {{levels: {levels}}}}}");
        create(
            &[&class],
            &runtime(&format!(
                "spec: {{volumes: [{{name: own}}], worker: {worker}}}"
            )),
        )
    };
    let tiers = [
        "tiered-store-level-0-memory",
        "tiered-store-level-1-index-0",
        "tiered-store-level-2-index-1",
    ];
    for volume in [
        "own",
        "from-class",
        "fluid-runtime-cache-config",
        "fluid-extra-cache-map",
    ]
    .iter()
    .chain(&tiers)
    {
        assert_eq!(mounting(volume), "", "{volume}");
    }
    for volume in ["tiered-store-level-2-index-2", "cache-mnt-secret-a"] {
        assert_eq!(
            mounting(volume),
            "deny volume-missing spec.worker.volumeMounts[0].name"
        );
    }
}

#[test]
fn a_classs_mount_needs_a_volume_that_reaches_the_pod() {
    let mounting = |volume: &str| {
        class(&format!(
            "topology: {{worker: {{template: {{spec: {{initContainers: [{{volumeMounts: [{{name: {volume}}}]}}]}}}}}}}}"
        ))
    };
    let (listed, used) = (
        "spec: {volumes: [{name: a}]}",
        "spec: {volumes: [{name: a}], worker: {volumeMounts: [{name: a}]}}",
    );
    assert_eq!(
        create(&[&mounting("a")], &runtime(listed)),
        "deny volume-missing spec.worker.volumeMounts"
    );
    assert_eq!(create(&[&mounting("a")], &runtime(used)), "");
    assert_eq!(create(&[&mounting("cache-mnt-secret-a")], &runtime("")), "");
    assert_eq!(
        create(&[&runtime("")], &mounting("a")),
        "warn volume-missing CacheRuntime demo/cache spec.worker.volumeMounts"
    );
}

#[test]
fn tiers_are_denied_as_fluid_would_fail_on_them() {
    for (levels, field) in [
        ("{emptyDir: {quota: 1}, hostPath: {}}", "[0]"),
        (
            "{processMemory: {quota: 1}}, {processMemory: {quota: 1}}",
            "[1].processMemory",
        ),
        ("{processMemory: {quota: 0Gi}}", "[0].processMemory.quota"),
        ("{emptyDir: {}}", "[0].emptyDir.quota"),
        (
            "{hostPath: {paths: [a], quotas: [1, 2]}}",
            "[0].hostPath.quotas",
        ),
        (
            "{hostPath: {paths: [a], quotas: [0]}}, {emptyDir: {quota: 1}}, {emptyDir: {quota: 1}}, {}",
            "",
        ),
    ] {
        for c in ["worker", "client"] {
            let found = create(
                &[&class("")],
                &runtime(&format!(
                    "spec: {{{c}: {{tieredStore: {{levels: [{levels}]}}}}}}"
                )),
            );
            let expected = format!("deny tiered-store-invalid spec.{c}.tieredStore.levels{field}");
            assert_eq!(found, if field.is_empty() { "" } else { &expected });
        }
    }
}

#[test]
fn resources_that_fluid_discards_are_named() {
    for (c, own, is_lost) in [
        ("master", "{}", true),
        ("worker", "{requests: {cpu: 1}}", true),
        ("worker", "{limits: {cpu: 1}}", false),
        ("client", "{}", false),
        ("client", "{limits: {memory: 1Gi}}", true),
    ] {
        let class = class(&format!(
            "topology: {{{c}: {{template: {{spec: {{containers: [{{resources: {{limits: {{cpu: 2}}}}}}]}}}}}}}}"
        ));
        let found = create(
            &[&class],
            &runtime(&format!("spec: {{{c}: {{resources: {own}}}}}")),
        );
        let expected = format!("warn resources-dropped spec.{c}.resources.limits");
        assert_eq!(found, if is_lost { &expected } else { "" });
    }
    for (level, resources, expected) in [
        (
            "processMemory: {quota: 1Gi}",
            "limits: {memory: 1Gi}",
            "warn resources-dropped spec.worker.resources",
        ),
        (
            "emptyDir: {quota: 1Gi, medium: Memory}",
            "requests: {memory: 1Gi}",
            "warn resources-dropped spec.worker.resources",
        ),
        ("emptyDir: {quota: 1Gi}", "limits: {memory: 1Gi}", ""),
        ("processMemory: {quota: 1Gi}", "limits: {cpu: 1}", ""),
    ] {
        let worker = format!(
            "spec: {{worker: {{tieredStore: {{levels: [{{{level}}}]}}, resources: {{{resources}}}}}}}"
        );
        assert_eq!(create(&[&class("")], &runtime(&worker)), expected);
    }
}

#[test]
fn a_runtimes_edit_is_reported_field_by_field_once_it_is_set_up() {
    let stored = [&class("")];
    let ignored = |edit: &str, field: &str| {
        assert_eq!(
            update(&stored, &runtime(SET_UP), &format!("spec: {{{edit}}}")),
            format!("warn edit-ignored spec.{field}")
        );
        assert_eq!(
            update(&stored, &runtime(""), &format!("spec: {{{edit}}}")),
            ""
        );
    };
    for edit in [
        "volumes: [{name: a}]",
        "options: {a: b}",
        "podMetadata: {labels: {a: b}}",
        "imagePullSecrets: [{name: a}]",
    ] {
        ignored(edit, edit.split(':').next().unwrap());
    }
    for c in COMPONENTS {
        for edit in [
            "env: [{name: A}]",
            "args: [a]",
            "volumeMounts: [{name: fluid-runtime-cache-config}]",
            "nodeSelector: {a: b}",
            "tolerations: [{key: a}]",
            "options: {a: b}",
            "tieredStore: {levels: [{emptyDir: {quota: 1}}]}",
            "podMetadata: {labels: {a: b}}",
            "disabled: true",
        ] {
            ignored(
                &format!("{c}: {{{edit}}}"),
                &format!("{c}.{}", edit.split(':').next().unwrap()),
            );
        }
        ignored(
            &format!("{c}: {{runtimeVersion: {{imagePullPolicy: Always}}}}"),
            &format!("{c}.runtimeVersion.imagePullPolicy"),
        );
    }
    ignored(
        "client: {resources: {limits: {cpu: 1}}}",
        "client.resources",
    );
    ignored(
        "client: {runtimeVersion: {image: a, imageTag: b}}",
        "client.runtimeVersion",
    );
    let synced = "spec: {master: &c {replicas: 3, resources: {limits: {cpu: 1}}, runtimeVersion: {image: a, imageTag: b}}, worker: *c}";
    assert_eq!(update(&stored, &runtime(SET_UP), synced), "");
}

#[test]
fn edits_that_bite_later_are_reported() {
    let image_and_secret =
        "spec: {imagePullSecrets: [{name: a}], worker: {runtimeVersion: {image: a, imageTag: b}}}";
    let expected =
        "warn edit-ignored spec.imagePullSecrets; warn edit-ignored spec.worker.runtimeVersion";
    assert_eq!(
        update(&[&class("")], &runtime(SET_UP), image_and_secret),
        expected
    );

    let rendering =
        class("topology: {worker: {template: {spec: {initContainers: [{name: render}]}}}}");
    let masters = |count| {
        update(
            &[&rendering],
            &runtime(SET_UP),
            &format!("spec: {{master: {{replicas: {count}}}}}"),
        )
    };
    assert_eq!(
        [masters(1), masters(3)],
        ["", "warn edit-ignored spec.master.replicas"]
    );

    let cron = load("spec: {policy: Cron, schedule: '@daily'}");
    for (edit, field) in [
        (
            "extraResources: {configMaps: [{name: a}]}",
            "extraResources",
        ),
        (
            "topology: {worker: {template: {spec: {hostNetwork: true}}}}",
            "topology.worker.template",
        ),
        (
            "topology: {master: {service: {headless: {}}}}",
            "topology.master.service",
        ),
        (
            "topology: {client: {dependencies: {secretMount: {enabled: true}}}}",
            "topology.client.dependencies",
        ),
        (
            "dataOperationSpecs: [{name: DataLoad, command: [other]}]",
            "dataOperationSpecs[0]",
        ),
    ] {
        assert_eq!(
            update(&[&runtime(SET_UP), &cron], &class(""), edit),
            format!("warn edit-ignored {field}")
        );
        assert_eq!(update(&[&runtime(""), &load("")], &class(""), edit), "");
    }
}

#[test]
fn a_write_back_is_no_edit_and_needs_no_look_up() {
    let written = runtime(&format!(
        "{SET_UP}, spec: {{client: {{
           resources: {{limits: {{memory: 2048Mi}}}},
           env: [{{name: A, value: ''}}, {{name: B, valueFrom: {{resourceFieldRef: {{resource: r}}}}}}],
           tieredStore: {{levels: [{{processMemory: {{quota: 1024Mi}}}}]}}}}}}"
    ));
    let written_back = with(
        &written,
        "{metadata: {finalizers: [f], labels: {a: b}}, spec: {podMetadata: {}, master: {replicas: 1, resources: {}}, client: {
           resources: {limits: {memory: 2Gi}}, runtimeVersion: {}, cleanPolicy: OnRuntimeDeleted,
           env: [{name: A}, {name: B, valueFrom: {resourceFieldRef: {resource: r, divisor: '0'}}}],
           tieredStore: {levels: [{processMemory: {quota: 1Gi}}]}}}}",
    );
    let judged = judge(
        &read(&written_back),
        Occasion::Update(&read(&written)),
        &Facts::default(),
        &Modes::default(),
    );
    assert_eq!(judged, Ok(Vec::new()));
}

#[test]
fn an_update_answers_only_for_what_it_adds() {
    let broken = runtime("spec: {worker: {volumeMounts: [{name: absent}]}}");
    let moved = "spec: {volumes: [{name: a}], worker: {volumeMounts: [{name: a}, {name: absent}]}}";
    let worse = "spec: {worker: {volumeMounts: [{name: absent}, {name: other}]}}";
    assert_eq!(update(&[&class("")], &broken, moved), "");
    assert_eq!(
        update(&[&class("")], &broken, worse),
        "deny volume-missing spec.worker.volumeMounts[1].name"
    );
    assert_eq!(update(&[&class("")], &with(&broken, GOING), worse), "");
}

#[test]
fn independent_look_ups_are_asked_for_together() {
    let needs = judge(
        &read(&runtime("")),
        Occasion::Create,
        &Facts::default(),
        &Modes::default(),
    )
    .unwrap_err();
    let expected = [
        Need::One(Kind::Class, Key::class("cache")),
        Need::One(Kind::Dataset, Key::new("demo", "cache")),
        Need::All(Kind::DataLoad, Some("demo".into())),
    ];
    assert_eq!(needs, expected.into());
}

#[test]
fn a_reference_must_be_whole_alone_and_direct() {
    let source = dataset("");
    for path in ["demo/cache", "demo/cache/sub/path"] {
        assert_eq!(create(&[&source], &reference("view", path)), "");
    }
    for path in ["cache", "/cache", "demo/", "demo/view"] {
        assert_eq!(
            create(&[&source], &reference("view", path)),
            "deny reference-invalid spec.mounts[0].mountPoint"
        );
    }
    for second in ["s3://a", "dataset://demo/cache"] {
        let mounts = format!(
            "spec: {{mounts: [{{mountPoint: 'dataset://demo/cache'}}, {{mountPoint: '{second}'}}]}}"
        );
        assert_eq!(
            create(&[&source], &with(&reference("view", ""), &mounts)),
            "deny reference-invalid spec.mounts"
        );
    }
    let (view, again) = (
        reference("view", "demo/cache"),
        reference("again", "demo/view"),
    );
    assert_eq!(
        create(&[&source, &view], &again),
        "deny reference-invalid spec.mounts[0].mountPoint"
    );
    assert_eq!(
        create(&[&source, &again], &view),
        "warn reference-invalid spec.mounts"
    );
}

#[test]
fn every_unusable_source_in_another_namespace_gets_the_same_words() {
    let (going, alive, dying, chained) = (
        dataset(GOING),
        dataset(""),
        thin(GOING),
        reference("cache", "a/b"),
    );
    let view = reference("view", "demo/cache");
    let outsider = with(&view, "metadata: {namespace: other}");
    let absent = findings(&[], &outsider, Occasion::Create);
    assert_eq!(
        brief(&absent),
        "warn reference-source-missing spec.mounts[0].mountPoint"
    );
    for stored in [&[&going][..], &[&alive, &dying], &[&chained]] {
        assert_eq!(findings(stored, &outsider, Occasion::Create), absent);
    }
    for stored in [&[][..], &[&going], &[&alive, &dying]] {
        assert_eq!(create(stored, &view), brief(&absent));
    }
    assert_eq!(create(&[&alive, &thin("")], &outsider), "");
}

#[test]
fn a_data_load_that_would_never_run_is_caught_in_either_order() {
    let (plain, cache, on_event) = (class(""), runtime(""), load("spec: {policy: OnEvent}"));
    assert_eq!(
        create(&[], &load("spec: {policy: Cron, schedule: ' '}")),
        "deny dataload-never-runs spec.schedule"
    );
    assert_eq!(
        create(&[&plain, &cache], &on_event),
        "deny dataload-never-runs spec.policy"
    );
    assert_eq!(
        create(&[&dataset("")], &on_event),
        "",
        "another engine may serve it"
    );
    assert_eq!(
        create(&[&plain, &on_event], &cache),
        r#"warn dataload-never-runs DataLoad "cache" spec.policy"#
    );

    let (no_loads, view, source) = (
        class("dataOperationSpecs: null"),
        reference("cache", "demo/nn"),
        named(&dataset(""), 2),
    );
    let on_other = r#"warn dataload-never-runs DataLoad "cache" spec.dataset.name"#;
    assert_eq!(
        create(&[&no_loads, &cache], &load("")),
        "warn dataload-never-runs spec.dataset.name"
    );
    assert_eq!(create(&[&no_loads, &load("")], &cache), on_other);
    assert_eq!(
        create(&[&view], &load("")),
        "deny dataload-never-runs spec.dataset.name"
    );
    assert_eq!(create(&[&source, &load("")], &view), on_other);
    assert_eq!(
        create(&[], &load("spec: {dataset: {namespace: other}}")),
        "deny dataload-namespace spec.dataset.namespace"
    );
}

#[test]
fn only_binding_to_its_own_dying_thin_runtime_stops_a_dataset() {
    let (dying, source) = (thin(GOING), named(&dataset(""), 2));
    let (stored, view) = ([&dying, &source], reference("cache", "demo/nn"));
    let denied = "deny thinruntime-terminating metadata.name";
    assert_eq!(create(&stored, &view), denied);
    assert_eq!(create(&stored, &dataset("")), denied);
    assert_eq!(
        update(
            &stored,
            &dataset(""),
            "spec: {mounts: [{mountPoint: 'dataset://demo/nn'}]}"
        ),
        denied
    );
    assert_eq!(update(&stored, &view, "status: {phase: NotBound}"), "");
    assert_eq!(create(&stored, &reference("other", "demo/nn")), "");
    assert_eq!(create(&[&thin(""), &source], &view), "");
}

#[test]
fn a_thin_runtime_may_be_finalized_and_collected_but_not_adopted_while_dying() {
    let adopt = "metadata: {ownerReferences: [{kind: Dataset, name: cache, uid: '2'}]}";
    assert_eq!(
        update(&[], &thin(GOING), adopt),
        "deny thinruntime-adoption metadata.ownerReferences"
    );
    assert_eq!(update(&[], &thin(""), adopt), "");
    assert_eq!(
        update(&[], &thin(GOING), &adopt.replace("Dataset", "Other")),
        ""
    );
    assert_eq!(
        update(
            &[],
            &thin(GOING),
            "metadata: {ownerReferences: null, finalizers: null}"
        ),
        ""
    );

    let view = reference("cache", "a/b");
    assert_eq!(
        delete(&[&view], &thin("")),
        "warn thinruntime-in-use metadata.name"
    );
    assert_eq!(delete(&[&view], &thin(adopt)), "");
    assert_eq!(delete(&[&with(&view, GOING)], &thin("")), "");
    assert_eq!(delete(&[&dataset("")], &thin("")), "");
}

#[test]
fn a_malformed_declaration_is_denied_with_its_fix() {
    let worker = "
        initContainers: [{name: render, image: a, volumeMounts: [{name: host, mountPath: /h}]}]
        volumes: [{name: host, hostPath: {path: /}}]";
    let mut class = class("topology: {client: null}");
    class["topology"]["worker"]["template"]["spec"] =
        with(&yaml(worker)[0], "containers: [{name: main}]");
    let mut fix_for = |annotation: String| {
        class["metadata"]["annotations"] =
            json!({"admission.fluid.io/data-operations": annotation});
        let found = findings(&[], &class, Occasion::Create);
        assert!(
            found
                .iter()
                .all(|f| f.rule.id == "data-operations-invalid" && f.mode.name() == "deny")
        );
        found
            .into_iter()
            .map(|finding| finding.message)
            .collect::<String>()
    };
    let entry = |fields: &str| format!("[{{name: DataLoad, {fields}}}]");
    let pod = |fields: &str| entry(&format!("template: {{spec: {{{fields}}}}}"));
    for (annotation, fix) in [
        ("[".into(), "mend its YAML"),
        ("name: DataLoad".into(), "make it a list"),
        ("[{name: DataMigrate}]".into(), "only DataLoad"),
        ("[{name: DataLoad}, {name: DataLoad}]".into(), "merge the 2"),
        (
            entry("inheritFrom: fuse"),
            "[0].inheritFrom: unknown variant",
        ),
        (entry("inheritFrom: client"), "add topology.client"),
        (entry("inheritFrom: worker"), "declare the volume \"host\""),
        (
            entry("dependencies: {secretMount: {enabled: 'yes'}}"),
            "[0].dependencies.secretMount.enabled: invalid type",
        ),
        (
            entry("dependencies: {extraResources: {configMaps: [{name: a, mountPath: /a}]}}"),
            "declare \"a\"",
        ),
        (
            pod("tolerations: []"),
            "unknown key \"0.template.spec.tolerations\"",
        ),
        (
            pod("initContainers: [{name: a, image: a, volumeMount: []}]"),
            "initContainers.0.volumeMount",
        ),
        (pod("initContainers: [{name: a}]"), "an image"),
        (
            pod("initContainers: [{name: dataloader, image: a}]"),
            "only once",
        ),
        (
            pod("initContainers: [{name: a, image: a, resources: {limits: {memory: 2GB}}}]"),
            "quantity",
        ),
        (pod("volumes: [{name: A}]"), "rename the volume"),
        (pod("containers: [{name: main}]"), "name the container"),
        (
            pod("containers: [{name: dataloader, image: a}]"),
            "unknown key",
        ),
        (
            pod("containers: [{name: dataloader, env: [{name: A, value: 1}]}]"),
            "env[0].value: invalid type",
        ),
        (
            pod("containers: [{name: dataloader, volumeMounts: [{name: a, mountPath: /a}]}]"),
            "declare the volume",
        ),
    ] {
        let found = fix_for(annotation);
        assert!(found.contains(fix), "expected {fix:?} in {found:?}");
    }
    for sound in [
        String::new(),
        "# later".into(),
        entry("inheritFrom: worker, template: {spec: {volumes: [{name: host}]}}"),
    ] {
        assert_eq!(fix_for(sound), "");
    }
}
