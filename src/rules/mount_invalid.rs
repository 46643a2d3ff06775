//! A Dataset's mount that its engine can't serve.

use std::collections::{HashMap, HashSet};

use super::{Check::State, Checked, Context, Mode, Rule, Setups};
use crate::{
    fluid::{
        Effect::{LosesSetting, NeverWorks},
        Problem,
        dataset::{Dataset, Mount},
        engines::{Dialect, Quirk, Setup, juicefs},
    },
    k8s::syntax::{MAX_LABEL, is_dns_label},
    text::quote,
};

pub static RULE: Rule = Rule {
    id: "mount-invalid",
    default: Mode::Deny,
    checks: &[
        &Setups(NeverWorks, faults),
        &Setups(LosesSetting, hidden),
        &State(LosesSetting, own_claim),
    ],
};

/// A mount's index and field, and the message.
type Fault = (usize, &'static str, String);

fn placed(dataset: &Dataset, faults: Vec<Fault>) -> Vec<Problem> {
    let problems = faults.into_iter().map(|(i, field, message)| {
        let mount = dataset
            .spec
            .mounts
            .get(i)
            .map_or("", |mount| &mount.mount_point);
        Problem::new(format!("spec.mounts[{i}].{field}"), message)
            .about(mount)
            .of(&dataset.metadata)
    });
    problems.collect()
}

fn faults(setup: &Setup<'_>) -> Vec<Problem> {
    let Some(dataset) = setup.dataset else {
        return Vec::new();
    };
    let mounts = &dataset.spec.mounts;
    let first = mounts.first().map(|mount| mount.mount_point.as_str());
    let wrong_address = |message: &str| vec![(0, "mountPoint", message.to_owned())];
    let faults = match setup.engine.mounts.dialect {
        Dialect::JuiceFs
            if first.is_some_and(|point| point.matches(juicefs::SCHEME).count() != 1) =>
        {
            wrong_address(
                "JuiceFS never sets up with this address; write juicefs:/// or juicefs:///FOLDER, \
                 and give the bucket in options",
            )
        }
        Dialect::AlibabaShare if !first.is_some_and(is_alibaba_share) => wrong_address(
            "EFC sets up only for nfs://ID.REGION.nas.aliyuncs.com:/PATH or \
             cpfs://ID.REGION.cpfs.aliyuncs.com:/share; for another server use a ThinRuntime",
        ),
        Dialect::Jindo if first.is_some_and(|point| point.starts_with("oss:///")) => {
            wrong_address("this names no bucket, so Jindo can't serve it; write oss://BUCKET/PATH")
        }
        Dialect::Thin => of_thin(mounts),
        _ => as_volumes(setup, mounts),
    };
    let repeats = setup.given(Quirk::MountsMustDiffer, || {
        placed(dataset, repeated(mounts))
    });
    [placed(dataset, faults), repeats].concat()
}

fn is_alibaba_share(point: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty()
            && word
                .bytes()
                .all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    [("nfs://", "nas.aliyuncs.com:"), ("cpfs://", "cpfs.aliyuncs.com:/share")].iter().any(|(scheme, domain)| {
        let parts: Vec<_> = point.trim().strip_prefix(scheme).unwrap_or_default().splitn(3, '.').collect();
        matches!(parts[..], [id, region, rest] if is_word(id) && is_word(region) && rest.starts_with(domain))
    })
}

fn never_sets_up(index: usize, field: &'static str, cause: &str, fix: &str) -> Fault {
    (
        index,
        field,
        format!("{cause}, so the ThinRuntime never sets up; {fix}"),
    )
}

fn of_thin(mounts: &[Mount]) -> Vec<Fault> {
    let claims = mounts
        .iter()
        .enumerate()
        .filter_map(|(i, mount)| Some((i, mount.mount_point.strip_prefix("pvc://")?)));
    let faults = claims.enumerate().filter_map(|(earlier, (i, claim))| {
        let (cause, fix) = if claim.contains('/') {
            (
                "all of the text after pvc:// is taken for the claim's name",
                "write just pvc://CLAIM",
            )
        } else if earlier > 0 {
            (
                "only one pvc:// mount is allowed",
                "give this one a Dataset of its own",
            )
        } else {
            return None;
        };
        Some(never_sets_up(i, "mountPoint", cause, fix))
    });
    faults.collect()
}

fn repeated(mounts: &[Mount]) -> Vec<Fault> {
    let (mut names, mut places) = (HashSet::new(), HashSet::new());
    let faults = mounts.iter().enumerate().filter_map(|(i, mount)| {
        let place = if mount.path.is_empty() {
            mount.place()
        } else {
            mount.path.clone()
        };
        let (field, cause) = if !names.insert(&mount.name) {
            ("name", "two mounts have this name, or neither has one")
        } else if !places.insert(place) {
            ("path", "two mounts have this path")
        } else {
            return None;
        };
        Some(never_sets_up(i, field, cause, "give each its own"))
    });
    faults.collect()
}

/// Some engines give their pods a volume for each `local://` and `pvc://` mount.
fn as_volumes(setup: &Setup<'_>, mounts: &[Mount]) -> Vec<Fault> {
    let facts = &setup.engine.mounts;
    let levels = setup.spec().tieredstore.levels.iter();
    let tiers = levels.filter(|level| {
        setup.has(Quirk::UsesEveryLevel) && setup.spec().replicas > 0 && !level.has_many_paths()
    });
    let mut volumes: HashSet<_> = tiers.map(|level| level.mediumtype.to_lowercase()).collect();
    let (mut places, mut folders) = (HashSet::new(), HashMap::new());
    let mut faults = Vec::new();
    for (i, mount) in mounts.iter().enumerate() {
        let (field, prefix, name) = match (mount.claim(), facts.local_volume) {
            (Some(claim), _) if facts.claim_volume => ("mountPoint", "", claim),
            (None, Some(prefix)) if mount.is_local() => ("name", prefix, mount.name.as_str()),
            _ => continue,
        };
        let (volume, room) = (format!("{prefix}{name}"), MAX_LABEL - prefix.len());
        let (field, cause) = if !is_dns_label(&volume) {
            (
                field,
                format!(
                    "a volume is named after {}; use 1 to {room} lowercase letters, digits and '-'",
                    quote(name)
                ),
            )
        } else if mount.is_local() && setup.has(Quirk::LocalMountsByName) {
            // Each is mounted at its own path on the node.
            match folders.insert(&mount.mount_point, name) {
                Some(other) if other != name => (
                    "mountPoint",
                    "two volumes are mounted for this folder; keep one".into(),
                ),
                _ => continue,
            }
        } else if !volumes.insert(volume) {
            let fix = if mount.is_local() {
                "rename this mount"
            } else {
                "mount each claim once, at a folder that holds all that you need"
            };
            (
                field,
                format!("two volumes are named after {}; {fix}", quote(name)),
            )
        } else if !places.insert(mount.place()) {
            (
                "name",
                format!(
                    "two volumes are mounted for {}; give each mount its own name",
                    quote(&mount.place())
                ),
            )
        } else {
            continue;
        };
        faults.push((
            i,
            field,
            format!(
                "no {} pod can be created, because {cause}",
                setup.engine.name
            ),
        ));
    }
    faults
}

/// Mounts that an engine leaves out or moves without a word.
fn hidden(setup: &Setup<'_>) -> Vec<Problem> {
    let Some(dataset) = setup.dataset else {
        return Vec::new();
    };
    let (engine, mounts) = (setup.engine.name, || dataset.spec.mounts.iter().enumerate());
    let mut problems = setup.given(Quirk::MountsFormTree, || {
        let keeps_root = setup.has(Quirk::KeepsRoot) && dataset.spec.mounts.len() > 1;
        let mut places: HashSet<_> = keeps_root.then(|| "/".to_owned()).into_iter().collect();
        let mut problems = Vec::new();
        for (i, mount) in mounts() {
            let (place, path) = (quote(&mount.place()), &mount.path);
            let at_path = |message| placed(dataset, vec![(i, "path", message)]).into_iter();
            if !mount.is_native() && !places.insert(mount.place()) {
                problems.extend(at_path(format!(
                    "beside the other mounts {engine} never mounts this one at {place}; give it a \
                     name and path of its own"
                )));
            } else if !path.is_empty() && !path.starts_with('/') && *path != mount.name {
                let relative = at_path(format!(
                    "without a leading / this is ignored, and the data appears under {place}; add \
                     one"
                ));
                problems.extend(relative.map(|problem| problem.fixed_with(format!("/{path}"))));
            }
        }
        problems
    });
    problems.extend(setup.given(Quirk::LocalMountsByName, || {
        let mut names = HashSet::new();
        let replaced = mounts()
            .rev()
            .filter(|(_, mount)| mount.is_local() && !names.insert(&mount.name));
        let message = format!(
            "a later local:// mount has this name too, so {engine} gives this one no volume; \
             rename one"
        );
        placed(
            dataset,
            replaced
                .map(|(i, _)| (i, "name", message.clone()))
                .collect(),
        )
    }));
    problems
}

fn own_claim(dataset: &Dataset, cx: &mut Context<'_>) -> Checked {
    let mounts = dataset.spec.mounts.iter().enumerate();
    let own = mounts.filter(|(_, mount)| mount.claim() == Some(&dataset.metadata.name));
    let message = "Fluid gives the Dataset a claim of its own name, and this one has that name, \
                   so pods would read it with no cache; rename the Dataset";
    cx.report_all(placed(
        dataset,
        own.map(|(i, _)| (i, "mountPoint", message.into()))
            .collect(),
    ));
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn the_second_of_a_pair_is_told_which_has_the_field() {
        let (data, juicefs) = (dataset(""), engine("JuiceFS", ""));
        assert_eq!(
            create(&[&juicefs], &data),
            "deny mount-invalid spec.mounts[0].mountPoint"
        );
        assert_eq!(
            create(&[&data], &juicefs),
            "deny mount-invalid Dataset demo/cache spec.mounts[0].mountPoint"
        );
        assert_eq!(update(&[&data], &juicefs, "spec: {replicas: 3}"), "");
    }

    #[test]
    fn a_dataset_is_not_blamed_for_its_runtimes_own_mistake() {
        let broken = engine(
            "Alluxio",
            "spec: {worker: {resources: {limits: {memory: 1Gi}}}}",
        );
        assert_eq!(create(&[&broken], &dataset("")), "");
    }
}
