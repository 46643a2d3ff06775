//! A spec that crashes or hangs one of Fluid's controllers, and so stops it for every tenant.

mod migration;
mod operation;
mod runtime;

use super::{
    Check::{Change, State, Write},
    Checked, Context, Mode, Pair, Rule, Setups,
};
use crate::{
    fluid::{
        Effect::Crashes,
        Problem,
        cache_runtime::CacheRuntime,
        class::Class,
        object::Resource,
        operation::DataOperation,
        runtime::{Profile, Runtime},
    },
    text::quote,
};

pub static RULE: Rule = Rule {
    id: "controller-crash",
    default: Mode::Deny,
    checks: &[
        &Setups(Crashes, runtime::faults),
        &State(Crashes, runtime::set_off),
        &State(Crashes, runtime::lost_profile),
        &State(Crashes, runtime::bad_reference),
        &State(Crashes, operation::alone),
        &State(Crashes, operation::shared_name),
        &Pair(Crashes, operation::on_thin),
        &Change(Crashes, operation::stops_waiting),
        &State(Crashes, migration::typed_too_early),
        &State(Crashes, migration::source),
        &Write(Crashes, migration::start),
        &State(Crashes, unparsable_quantity::<Class>),
        &State(Crashes, unparsable_quantity::<CacheRuntime>),
        &State(Crashes, unparsable_quantity::<Runtime>),
        &State(Crashes, unparsable_quantity::<Profile>),
        &State(Crashes, unparsable_quantity::<DataOperation>),
    ],
};

/// One object that Go can't read fails every list of its kind.
fn unparsable_quantity<T: Resource>(object: &T, cx: &mut Context<'_>) -> Checked {
    if let Some((path, text)) = object.metadata().unparsable.as_deref() {
        let message = format!(
            "Fluid can't parse {}, which stops it from reading any object of this kind in the cluster; write a quantity such as 2Gi",
            quote(text)
        );
        cx.report(Problem::new(path.clone(), message));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn an_edit_of_a_running_runtime_is_denied_only_where_the_engine_reads_it_again() {
        let (juicefs, data) = (engine("JuiceFS", INSTALLED), dataset(JUICEFS_MOUNT));
        assert_eq!(
            update(&[&juicefs], &data, "spec: {mounts: null}"),
            "deny controller-crash spec.mounts"
        );
        let two_paths =
            "spec: {tieredstore: {levels: [{mediumtype: SSD, path: '/a,/b', quota: 1Gi}]}}";
        assert_eq!(
            update(&[&dataset("")], &engine("Jindo", INSTALLED), two_paths),
            "warn controller-crash spec.tieredstore.levels[0].quota; warn edit-ignored spec.tieredstore"
        );
    }

    #[test]
    fn a_dataset_may_not_set_off_a_stored_runtimes_crash() {
        let jindo = engine(
            "Jindo",
            "spec: {tieredstore: {levels: [{mediumtype: SSD, path: '/a,/b', quota: 1Gi}]}}",
        );
        assert_eq!(
            create(&[&jindo], &dataset("")),
            "deny controller-crash JindoRuntime demo/cache spec.tieredstore.levels[0].quota"
        );
    }

    #[test]
    fn helm_is_not_trusted_to_correct_a_crash_later() {
        let [juicefs, data] = [
            engine("JuiceFS", IN_RELEASE),
            with(&dataset(JUICEFS_MOUNT), IN_RELEASE),
        ];
        assert_eq!(
            update(&[&juicefs], &data, "spec: {mounts: null}"),
            "deny controller-crash spec.mounts"
        );
    }

    #[test]
    fn run_after_may_be_removed_only_once_the_wait_is_over() {
        let waiting = |is_waiting| {
            load(&format!(
                "spec: {{runAfter: {{kind: DataLoad, name: a}}}}, status: {{phase: Pending, waitingFor: {{operationComplete: {is_waiting}}}}}"
            ))
        };
        assert_eq!(
            update(&[&dataset("")], &waiting(true), "spec: {runAfter: null}"),
            "deny controller-crash spec.runAfter"
        );
        assert_eq!(
            update(&[&dataset("")], &waiting(false), "spec: {runAfter: null}"),
            ""
        );
    }

    #[test]
    fn a_fractional_exponent_is_found_wherever_a_quantity_is() {
        let alluxio = |quantity| {
            engine(
                "Alluxio",
                &format!(
                    "spec: {{master: {{env: {{A: '1e1.5'}}, resources: {{limits: {{cpu: '{quantity}'}}}}}}}}"
                ),
            )
        };
        assert_eq!(
            create(&[], &alluxio("1e1.5")),
            "deny controller-crash spec.master.resources.limits.cpu"
        );
        assert_eq!(create(&[], &alluxio("1.5e1")), "");
    }

    #[test]
    fn a_migration_from_a_dataset_needs_that_set_up_on_juicefs() {
        let from_old = migration(
            "spec: {from: {externalStorage: null, dataset: {name: old, namespace: demo}}}",
        );
        let judge = |source: &Value| {
            create(
                &[&dataset(""), &with(source, "metadata: {name: old}")],
                &from_old,
            )
        };
        assert_eq!(judge(&engine("JuiceFS", INSTALLED)), "");
        assert_eq!(
            judge(&engine("JuiceFS", "")),
            "warn controller-crash spec.from.dataset"
        );
        assert_eq!(
            judge(&engine("Alluxio", INSTALLED)),
            "deny controller-crash spec.from.dataset"
        );
        assert_eq!(
            create(&[&dataset("")], &from_old),
            "warn controller-crash spec.from.dataset",
            "it waits for its destination"
        );
        let bound = dataset("status: {phase: Bound}");
        assert_eq!(
            create(&[&bound], &from_old),
            "deny controller-crash spec.from.dataset"
        );
        assert_eq!(
            create(&[&bound], &with(&from_old, IN_RELEASE)),
            "warn controller-crash spec.from.dataset"
        );
    }
}
