//! What holds for every rule.

use std::collections::HashSet;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::{Checker, Environment, Index, ObjectStore, Policy, Query, Select};
use crate::{
    fluid::{Key, Kind, object::Object},
    rules::{
        Freshness::{CacheThenLive, Live},
        RULES,
        testing::*,
    },
};

/// Facts in which nothing is known yet.
struct Nothing;

impl ObjectStore for Nothing {
    fn find(&self, _: &Query) -> Option<Vec<Object>> {
        None
    }
}

/// A cache that may be behind. Without `live`, a query for the API server gets no answer.
struct Lagging {
    cached: Index,
    live: Option<Index>,
}

impl ObjectStore for Lagging {
    fn find(&self, query: &Query) -> Option<Vec<Object>> {
        let cached = self.cached.select(query);
        match query.select {
            Select::Name(_, Live) => self.live.as_ref()?.find(query),
            Select::Name(_, CacheThenLive) if cached.is_empty() => self.live.as_ref()?.find(query),
            _ => Some(cached),
        }
    }
}

fn with_lag(cached: &[&Value], live: &[&Value], object: &Value, old: Option<&Value>) -> String {
    let store = Lagging {
        cached: index(cached),
        live: Some(index(live)),
    };
    let old = old.map(read);
    let trigger = old.as_ref().map_or(Trigger::Create, Trigger::Update);
    summarize(&run_rules(&store, &[], object, trigger).findings)
}

#[test]
fn a_new_object_that_is_right_needs_no_live_read() {
    let all = [class(""), dataset(""), cache_runtime(""), load("")];
    let store = Lagging {
        cached: index(&all.each_ref()),
        live: None,
    };
    for object in &all[1..] {
        let verdict = run_rules(&store, &[], object, Trigger::Create);
        assert!(verdict.pending.is_empty(), "{verdict:?}");
    }
}

#[test]
fn a_stale_class_causes_no_denial_and_lets_no_crash_be_set_up() {
    let (whole, partial) = (class(""), class("topology: {client: null}"));
    let new = cache_runtime("");
    assert_eq!(with_lag(&[&partial], &[&whole], &new, None), "");

    let begun = cache_runtime("metadata: {finalizers: [cache-runtime-controller-finalizer]}");
    let disabled = with(&begun, "spec: {client: {disabled: true}}");
    for (object, old) in [
        (&begun, Some(&new)),
        (&begun, None),
        (&begun, Some(&disabled)),
    ] {
        assert_eq!(
            with_lag(&[&whole], &[&partial], object, old),
            "deny component-missing spec.client.disabled"
        );
    }
}

#[test]
fn a_repair_follows_the_live_class() {
    let (whole, partial) = (class(""), class("topology: {client: null}"));
    for (cached, live, repairs) in [(&whole, &partial, 1), (&partial, &whole, 0)] {
        let checker = Checker {
            store: &Lagging {
                cached: index(&[cached]),
                live: Some(index(&[live])),
            },
            policy: &Policy::default(),
            environment: Environment::Admission,
            now: Timestamp::now(),
        };
        assert_eq!(
            checker
                .repair(&read(&cache_runtime("")), None)
                .findings
                .len(),
            repairs
        );
    }
}

#[test]
fn a_reference_is_denied_for_a_terminating_thin_runtime_that_the_cache_lacks() {
    let (source, dying) = (dataset("metadata: {name: source}"), thin(TERMINATING));
    let reference = reference("cache", "demo/source");
    assert_eq!(
        with_lag(&[&source], &[&source, &dying], &reference, None),
        "deny thinruntime-terminating metadata.name"
    );
}

#[test]
fn the_registry_is_in_order_and_has_each_id_once() {
    assert!(RULES.is_sorted_by(|a, b| a.id < b.id));
}

#[test]
fn independent_look_ups_are_asked_for_together_and_a_denial_needs_none_of_them() {
    let verdict = run_rules(&Nothing, &[], &cache_runtime(""), Trigger::Create);
    let queries: HashSet<_> = verdict
        .pending
        .iter()
        .map(|pending| &pending.query)
        .collect();
    assert!(queries.contains(&Query::named(
        Kind::CacheRuntimeClass,
        &Key::cluster_scoped("cache"),
        CacheThenLive
    )));
    assert!(queries.contains(&Query::named(
        Kind::Dataset,
        &Key::new("demo", "cache"),
        CacheThenLive
    )));
    assert!(!verdict.is_decided());
    assert!(
        run_rules(
            &Nothing,
            &[],
            &cache_runtime("metadata: {name: 1st}"),
            Trigger::Create
        )
        .is_decided()
    );
    assert!(run_rules(&Nothing, &[], &class(""), Trigger::Delete).is_decided());
}

#[test]
fn a_denial_that_rests_on_another_object_names_it_and_yields_to_its_helm_release() {
    let mounting = |metadata| {
        with(
            &cache_runtime(metadata),
            "spec: {worker: {volumeMounts: [{name: a}]}}",
        )
    };
    let denial = findings(&[&class("")], &mounting(IN_RELEASE), Trigger::Create)
        .remove(0)
        .to_string();
    assert!(
        denial.ends_with("If the fix belongs in CacheRuntimeClass cache, apply that first"),
        "{denial}"
    );
    assert_eq!(
        create(&[&class(IN_RELEASE)], &mounting(IN_RELEASE)),
        "warn volume-missing spec.worker.volumeMounts[0].name"
    );
    assert!(
        create(
            &[&class(&IN_RELEASE.replace("name: a", "name: b"))],
            &mounting(IN_RELEASE)
        )
        .starts_with("deny")
    );

    let on_event = with(&load(IN_RELEASE), "spec: {policy: OnEvent}");
    assert!(
        create(&[&class(""), &cache_runtime(IN_RELEASE)], &on_event).starts_with("deny"),
        "Helm has applied the runtime by now"
    );
}

#[test]
fn a_finding_is_the_same_when_only_its_words_change() {
    let hosts = |paths: &str| {
        format!(
            "spec: {{worker: {{tieredStore: {{levels: [{{hostPath: {{paths: [{paths}], quotas: [1]}}}}]}}}}}}"
        )
    };
    assert_eq!(
        update(
            &[&class("")],
            &cache_runtime(&hosts("a, b")),
            &hosts("a, b, c")
        ),
        ""
    );
}

#[test]
fn a_write_back_is_no_edit_and_needs_no_look_up() {
    let written = cache_runtime(&format!(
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
    let verdict = run_rules(
        &Nothing,
        &[],
        &written_back,
        Trigger::Update(&read(&written)),
    );
    assert_eq!((verdict.findings, verdict.pending), (vec![], vec![]));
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
            let spec = |extra| cache_runtime(&format!("spec: {{{c}: {{{mistake}, {extra}}}}}"));
            assert_eq!(create(&[&class("")], &spec("")), finding.replace('C', c));
            assert_eq!(create(&[&class("")], &spec("disabled: true")), "");
        }
    }
}

#[test]
fn what_stops_only_a_set_up_is_a_warning_on_a_runtime_that_has_started() {
    let started = with(&cache_runtime(SET_UP), "status: {setupDuration: 4s}");
    for mistake in [
        "volumeMounts: [{name: absent}]",
        "podMetadata: {labels: {a: b c}}",
        "tieredStore: {levels: [{emptyDir: {}}]}",
    ] {
        let edit = format!("spec: {{worker: {{{mistake}}}}}");
        assert!(update(&[&class("")], &cache_runtime(SET_UP), &edit).contains("deny "));
        let found = update(&[&class("")], &started, &edit);
        assert!(
            found.matches("warn ").count() == 2 && !found.contains("deny"),
            "{found}"
        );
    }
    let stored = |class: &Value| summarize(&findings(&[class], &started, Trigger::Stored));
    assert_eq!(
        stored(&class("topology: {worker: {template: null}}")),
        "warn class-invalid spec.runtimeClassName"
    );
    assert_eq!(
        stored(&class("topology: {worker: null}")),
        "deny component-missing spec.worker.disabled"
    );
}

#[test]
fn an_update_answers_only_for_what_it_adds() {
    let broken = cache_runtime("spec: {worker: {volumeMounts: [{name: absent}]}}");
    let moved = "spec: {volumes: [{name: a}], worker: {volumeMounts: [{name: a}, {name: absent}]}}";
    let worse = "spec: {worker: {volumeMounts: [{name: absent}, {name: other}]}}";
    assert_eq!(update(&[&class("")], &broken, moved), "");
    assert_eq!(
        update(&[&class("")], &broken, worse),
        "deny volume-missing spec.worker.volumeMounts[1].name"
    );
    assert_eq!(
        update(&[&class("")], &with(&broken, TERMINATING), worse),
        ""
    );
}
