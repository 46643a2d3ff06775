//! A field that Fluid accepts and never reads.

use super::{Check::State, Checked, Context, Mode, Rule, Setups};
use crate::{
    fluid::{
        Effect::LosesSetting,
        Kind, Problem,
        dataset::Mount,
        engines::{Setup, thin},
        operation::{DataOperation, Policy},
        runtime::{Part, Profile, Runtime},
    },
    k8s::opaque::Opaque,
};

pub static RULE: Rule = Rule {
    id: "field-ignored",
    default: Mode::Warn,
    checks: &[
        &State(LosesSetting, of_runtime),
        &Setups(LosesSetting, of_mounts),
        &State(LosesSetting, of_profile),
        &State(LosesSetting, of_operation),
    ],
};

const IGNORED_IN_MIGRATION: &[(&str, &str)] =
    &[("block", "remove it"), ("imagePullPolicy", "remove it")];

fn listed(spec: &Opaque, table: &'static [(&str, &str)]) -> impl Iterator<Item = Problem> {
    let set = table.iter().filter(|(path, _)| spec.at(path).has_content());
    set.map(|(path, fix)| {
        Problem::new(
            format!("spec.{path}"),
            format!("Fluid never reads this; {fix}"),
        )
    })
}

fn of_runtime(runtime: &Runtime, cx: &mut Context<'_>) -> Checked {
    let Some(setup) = Setup::of(runtime) else {
        return Ok(());
    };
    let (kind, spec) = (setup.kind(), setup.spec());
    let is_denied = |problem: &Problem| {
        kind == Kind::ThinRuntime
            && problem.path == "spec.worker".into()
            && spec.part(Part::Worker).enabled
    };
    cx.report_all(
        listed(&runtime.spec.raw, setup.engine.ignored).filter(|problem| !is_denied(problem)),
    );
    let workers = spec.part(Part::Worker).replicas;
    if kind != Kind::ThinRuntime && workers != 0 && workers != spec.replicas {
        let message = format!(
            "Fluid never reads this, and runs as many workers as spec.replicas says ({}); set that instead",
            spec.replicas
        );
        cx.report(Problem::new("spec.worker.replicas", message));
    }
    if kind == Kind::JindoRuntime && ![0, 1, 3].contains(&spec.part(Part::Master).replicas) {
        cx.report(Problem::new(
            "spec.master.replicas",
            "Jindo runs one master for any number but 3; write 1 or 3",
        ));
    }
    if kind != Kind::AlluxioRuntime && spec.tieredstore.levels.len() > 1 {
        let message = format!(
            "{} caches on only one of these levels; keep one",
            setup.engine.name
        );
        cx.report(Problem::new("spec.tieredstore.levels", message));
    }
    Ok(())
}

fn of_mounts(setup: &Setup<'_>) -> Vec<Problem> {
    let Some(dataset) = setup.dataset else {
        return Vec::new();
    };
    let (engine, facts) = (setup.engine.name, &setup.engine.mounts);
    let mut problems = Vec::new();
    for (i, mount) in dataset
        .spec
        .mounts
        .iter()
        .enumerate()
        .take(facts.count.saturating_add(1))
    {
        let message = match unread(mount) {
            _ if facts.count == 0 => format!("{engine} reads no mounts; remove them"),
            _ if i == facts.count => format!(
                "{engine} reads only the first mount; give each of the others a Dataset of its own"
            ),
            Some(fields) if setup.kind() == Kind::AlluxioRuntime && mount.is_native() => {
                format!(
                    "Alluxio doesn't read {fields} on a pvc:// or local:// mount; remove that, and use spec.accessModes to forbid writes"
                )
            }
            _ if setup.kind() == Kind::EFCRuntime
                && !(mount.options.is_empty() && mount.encrypt_options.is_empty()) =>
            {
                "EFC doesn't read a mount's options; use the runtime's properties".into()
            }
            _ if !facts.reads_flags && mount.read_only && !dataset.is_read_only() => {
                format!(
                    "{engine} doesn't read a mount's readOnly, so pods can write; set spec.accessModes to [ReadOnlyMany]"
                )
            }
            _ => continue,
        };
        problems.push(
            Problem::new(format!("spec.mounts[{i}]"), message)
                .about(&mount.name)
                .of(&dataset.metadata),
        );
    }
    problems
}

fn unread(mount: &Mount) -> Option<String> {
    let fields = [
        ("readOnly", mount.read_only),
        ("shared", mount.shared),
        ("options", !mount.options.is_empty()),
        ("encryptOptions", !mount.encrypt_options.is_empty()),
    ];
    let set: Vec<_> = fields
        .iter()
        .filter(|(_, is_set)| *is_set)
        .map(|(name, _)| *name)
        .collect();
    (!set.is_empty()).then(|| set.join(" or "))
}

fn of_profile(profile: &Profile, cx: &mut Context<'_>) -> Checked {
    cx.report_all(listed(&profile.spec.raw, thin::IGNORED_IN_PROFILE));
    Ok(())
}

fn of_operation(operation: &DataOperation, cx: &mut Context<'_>) -> Checked {
    let (kind, spec) = (operation.metadata.kind, &operation.spec);
    if spec.policy == Policy::Once && !spec.schedule.is_empty() {
        let message = format!(
            "without policy: Cron the {kind} runs once, and this is ignored; add that policy"
        );
        cx.report(Problem::new("spec.schedule", message));
    }
    if kind == Kind::DataMigrate {
        cx.report_all(listed(&spec.raw, IGNORED_IN_MIGRATION));
    }
    if kind == Kind::DataLoad
        && spec.raw.get("options").has_content()
        && cx.runtime_kinds(&operation.target())? == [Kind::AlluxioRuntime]
    {
        cx.report(Problem::new(
            "spec.options",
            "Alluxio's loader never reads these; remove them",
        ));
    }
    Ok(())
}
