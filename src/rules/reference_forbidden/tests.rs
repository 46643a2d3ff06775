use crate::rules::testing::*;

const DENIED: &str = "deny reference-forbidden spec.mounts[0].mountPoint";
const HELD: &str = "deny reference-forbidden Dataset other/view spec.mounts[0].mountPoint";
const WARNED: &str =
    r#"warn reference-forbidden metadata.annotations["admission.fluid.io/share-with"]"#;

fn sharing(list: Option<&str>) -> String {
    format!(
        "metadata: {{annotations: {}}}",
        json!({"admission.fluid.io/share-with": list})
    )
}

fn namespace(name: &str, patch: &str) -> Value {
    object("Namespace", &format!("metadata: {{name: {name}}}"), patch)
}

fn in_other(object: &Value) -> Value {
    with(object, "metadata: {name: view, namespace: other}")
}

fn view() -> Value {
    in_other(&reference("view", "demo/cache"))
}

#[test]
fn the_datasets_list_wins_over_its_namespaces() {
    for (own, default, is_allowed) in [
        (None, None, true),
        (Some(""), None, false),
        (Some("*"), Some(""), true),
        (Some("a, other\n"), Some(""), true),
        (Some("another,other-2,oth*"), Some("*"), false),
        (None, Some(""), false),
        (None, Some("other"), true),
    ] {
        let stored = [
            &dataset(&sharing(own)),
            &namespace("demo", &sharing(default)),
        ];
        let expected = if is_allowed { "" } else { DENIED };
        assert_eq!(create(&stored, &view()), expected, "{own:?} {default:?}");
        assert_eq!(create(&stored, &reference("local", "demo/cache")), "");
    }
}

#[test]
fn the_referring_side_can_not_opt_out() {
    let in_warn_mode = namespace(
        "other",
        "metadata: {labels: {admission.fluid.io/mode: warn}}",
    );
    let private = with(&dataset(&sharing(Some(""))), IN_RELEASE);
    for patch in [
        "metadata: {annotations: {admission.fluid.io/accept: reference-forbidden}}",
        IN_RELEASE,
        &sharing(Some("*")),
    ] {
        assert_eq!(
            create(&[&private, &in_warn_mode], &with(&view(), patch)),
            DENIED
        );
    }
}

#[test]
fn an_edit_is_denied_only_if_it_changes_what_is_mounted() {
    let private = dataset(&sharing(Some("")));
    let mount = |path| format!("spec: {{mounts: [{{mountPoint: 'dataset://demo/{path}'}}]}}");
    for old in [in_other(&dataset("")), in_other(&dataset(TERMINATING))] {
        assert_eq!(update(&[&private], &old, &mount("cache")), DENIED);
    }
    assert_eq!(update(&[&private], &view(), &mount("cache/more")), DENIED);
    assert_eq!(
        update(&[&private], &view(), "spec: {placement: Shared}"),
        ""
    );
}

#[test]
fn a_chain_gives_no_more_than_its_last_source() {
    let private = dataset(&sharing(Some("friend")));
    let middle = with(
        &reference("middle", "demo/cache"),
        "metadata: {namespace: friend}",
    );
    let last = in_other(&reference("view", "friend/middle"));
    assert!(create(&[&private, &middle], &last).contains(DENIED));
}

#[test]
fn a_reference_that_came_first_gets_no_thin_runtime() {
    let (private, runtime) = (dataset(&sharing(Some(""))), engine("Alluxio", ""));
    let fluids = in_other(&thin(""));
    let own = with(&fluids, "metadata: {ownerReferences: null}");
    for stored in [&[&view(), &runtime][..], &[&view(), &runtime, &private]] {
        for thin in [&fluids, &own] {
            assert!(create(stored, thin).contains(HELD));
        }
        let with_profile = with(&own, "spec: {profileName: a}");
        assert!(update(stored, &with_profile, "spec: {profileName: null}").contains(HELD));
    }
    assert!(create(&[&own, &runtime], &view()).contains(DENIED));
    assert!(!create(&[&runtime], &view()).contains("deny"));
    assert!(create(&[&namespace("demo", &sharing(Some("")))], &view()).contains(DENIED));
    assert_eq!(create(&[&view(), &runtime, &dataset("")], &fluids), "");
}

#[test]
fn claiming_to_be_applied_by_flux_lets_no_thin_runtime_through() {
    let by_flux = |object: &Value| {
        with(
            object,
            "metadata: {ownerReferences: null, labels: {kustomize.toolkit.fluxcd.io/name: a, kustomize.toolkit.fluxcd.io/namespace: a}}",
        )
    };
    let (view, thin) = (by_flux(&view()), by_flux(&in_other(&thin(""))));
    let (private, runtime) = (dataset(&sharing(Some(""))), engine("Alluxio", ""));
    assert!(create(&[&view, &private, &runtime], &thin).contains(HELD));
    assert!(create(&[&view], &thin).contains("deny controller-crash"));
}

#[test]
fn a_thin_runtimes_status_can_not_name_a_private_source() {
    let status = "status: {mounts: [{mountPoint: 'dataset://demo/cache'}]}";
    let thin = in_other(&thin(""));
    for stored in [&[&dataset(&sharing(Some("")))][..], &[]] {
        assert_eq!(
            update(stored, &thin, status),
            "deny reference-forbidden status.mounts"
        );
    }
    assert_eq!(update(&[&dataset("")], &thin, status), "");
}

#[test]
fn narrowing_warns_only_of_a_reference_that_it_newly_leaves_out() {
    for (before, after, is_cut_off) in [
        (None, Some(""), true),
        (Some("other"), Some("a"), true),
        (Some("*"), Some("other"), false),
        (Some("a"), Some(""), false),
        (Some("other"), None, false),
    ] {
        let expected = if is_cut_off { WARNED } else { "" };
        assert_eq!(
            update(&[&view()], &dataset(&sharing(before)), &sharing(after)),
            expected
        );
        let old = namespace("demo", &sharing(before));
        assert_eq!(
            update(&[&view(), &dataset("")], &old, &sharing(after)),
            expected
        );
        assert_eq!(
            update(
                &[&view(), &dataset(&sharing(Some("*")))],
                &old,
                &sharing(after)
            ),
            ""
        );
    }
    let private_by_default = namespace("demo", &sharing(Some("")));
    assert_eq!(
        update(
            &[&view(), &private_by_default],
            &dataset(&sharing(Some("*"))),
            &sharing(None)
        ),
        WARNED
    );
}

#[test]
fn a_list_that_does_nothing_gets_a_warning() {
    for object in [
        dataset(&sharing(Some("a b"))),
        namespace("demo", &sharing(Some("[a]"))),
        engine("Alluxio", &sharing(Some(""))),
    ] {
        assert_eq!(create(&[&dataset("")], &object), WARNED);
    }
}
