//! An option or credential that JuiceFS or Jindo refuses, or doesn't find where it looks.

use crate::k8s::path::Path;
use std::collections::{BTreeSet, HashSet};

use super::{Mode, Rule, Setups};
use crate::{
    fluid::{
        Effect::{MayFail, NeverWorks},
        Problem,
        dataset::Dataset,
        engines::{BEFORE_1_1, Dialect, FROM_1_1, Setup, juicefs},
        runtime::Part,
        version::{On, Release, Setting},
    },
    k8s::quantity::Quantity,
    text::quote,
};

pub static RULE: Rule = Rule {
    id: "option-invalid",
    default: Mode::Deny,
    checks: &[&Setups(NeverWorks, faults), &Setups(MayFail, misplaced)],
};

fn faults(setup: &Setup<'_>) -> Vec<Problem> {
    let in_dataset = setup.dataset.into_iter().flat_map(|dataset| {
        let problems = match setup.engine.mounts.dialect {
            Dialect::JuiceFs => of_juicefs_mount(dataset),
            Dialect::Jindo => [of_jindo_mounts(dataset), of_jindo_keys(setup, dataset)].concat(),
            _ => Vec::new(),
        };
        problems
            .into_iter()
            .map(|problem| problem.of(&dataset.metadata))
    });
    in_dataset.chain(of_juicefs_parts(setup)).collect()
}

fn fails(field: impl Into<Path>, cause: &str, fix: &str) -> Problem {
    Problem::new(
        field,
        format!("{cause}, so the Dataset never becomes Bound; {fix}"),
    )
}

fn of_juicefs_parts(setup: &Setup<'_>) -> Vec<Problem> {
    let option = |part, key: &str| {
        let value = setup
            .spec()
            .part(part)
            .options
            .get(key)
            .filter(|_| setup.engine.mounts.dialect == Dialect::JuiceFs)?;
        Some((format!("spec.{part}.options[{key:?}]"), value))
    };
    let mut problems = Vec::new();
    if let Some((field, size)) = option(Part::Worker, juicefs::CACHE_SIZE)
        && !size.bytes().all(|b| b.is_ascii_digit())
    {
        problems.push(fails(
            field,
            "Fluid reads this as a number of MiB",
            "write digits only, such as \"10240\"",
        ));
    }
    let has_port = |address: &str| {
        address
            .split(':')
            .skip(1)
            .any(|port| port.starts_with(|c: char| c.is_ascii_digit()))
    };
    for (field, address) in [Part::Worker, Part::Fuse]
        .into_iter()
        .filter_map(|part| option(part, "metrics"))
    {
        if setup.dataset.is_some_and(juicefs::is_community) && !has_port(address) {
            problems.push(fails(
                field,
                "this has no port",
                "write an address such as 0.0.0.0:9567",
            ));
        }
    }
    problems
}

fn of_juicefs_mount(dataset: &Dataset) -> Vec<Problem> {
    /// Fluid leaves these out if they name no Secret.
    const OPTIONAL: [&str; 4] = [juicefs::META_URL, "token", "access-key", "secret-key"];
    let mut problems = Vec::new();
    for (field, option) in dataset.encrypt_options(|i, _| i == 0) {
        let is_variable = option.name.starts_with(|c: char| !c.is_ascii_digit())
            && option
                .name
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b));
        let problem = if !is_variable {
            let cause = format!("JuiceFS can't make a variable of {}", quote(&option.name));
            fails(
                format!("{field}.name"),
                &cause,
                "use only letters, digits, '-' and '_', with no digit first",
            )
        } else if option.secret().key.is_empty()
            && !(option.secret().name.is_empty() && OPTIONAL.contains(&option.name.as_str()))
        {
            fails(
                format!("{field}.valueFrom.secretKeyRef.key"),
                "this is missing",
                "name a key of the Secret",
            )
        } else {
            continue;
        };
        problems.push(problem.about(&option.name));
    }
    if let Some(mount) = dataset.spec.mounts.first()
        && let Some(quota) = mount.options.get("quota")
    {
        let field = "spec.mounts[0].options[\"quota\"]";
        if matches!(
            mount.mount_point.strip_prefix(juicefs::SCHEME),
            Some("" | "/")
        ) {
            problems.push(fails(
                field,
                "only a folder can have a quota",
                "mount juicefs:///FOLDER, or remove it",
            ));
        } else if Quantity::parse(quota).is_none_or(|quota| quota < Quantity::GIBIBYTE) {
            problems.push(fails(
                field,
                "this isn't a quantity of at least 1Gi",
                "write one such as 10Gi",
            ));
        }
    }
    problems
}

fn of_jindo_mounts(dataset: &Dataset) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (i, mount) in dataset.spec.mounts.iter().enumerate() {
        let mut add = |problem: Problem| problems.push(problem.about(&mount.mount_point));
        let is = |key, wanted| {
            dataset
                .option(i, key)
                .is_some_and(|(_, value)| value == wanted)
        };
        if mount.mount_point.starts_with("oss://")
            && dataset
                .option(i, "fs.oss.endpoint")
                .is_none_or(|(_, value)| value.is_empty())
        {
            add(fails(
                format!("spec.mounts[{i}].options"),
                "an oss:// mount has no endpoint",
                "add the option fs.oss.endpoint",
            ));
        }
        let mut add =
            |problem: Problem, first| add(problem.only(On::since(first).with(Setting::JindoCache)));
        match dataset.option(i, "metaPolicy") {
            Some((field, "ALWAYS"))
                if is("cacheStrategy", "DHT") || is("writePolicy", "CACHE_ONLY") =>
            {
                add(
                    fails(
                        field,
                        "ALWAYS can't go with cacheStrategy DHT or writePolicy CACHE_ONLY",
                        "write ONCE",
                    ),
                    if is("writePolicy", "CACHE_ONLY") {
                        Release::V1_0_0
                    } else {
                        Release::V1_0_1
                    },
                );
            }
            None | Some((_, "ONCE" | "ALWAYS")) => {}
            Some((field, policy)) => {
                let problem = fails(
                    field,
                    "Jindo doesn't know this policy",
                    "write ONCE or ALWAYS, in capitals",
                );
                let meant = ["ONCE", "ALWAYS"]
                    .into_iter()
                    .find(|known| known.eq_ignore_ascii_case(policy));
                add(
                    match meant {
                        Some(meant) => problem.fixed_with(meant),
                        None => problem,
                    },
                    Release::V1_0_1,
                );
            }
        }
        for (field, count) in ["readCacheReplica", "writeCacheReplica"]
            .iter()
            .filter_map(|key| dataset.option(i, key))
        {
            if !count.is_empty() && count.parse::<i64>().is_err() {
                add(
                    fails(field, "this isn't a whole number", "write one"),
                    Release::V1_0_0,
                );
            }
        }
    }
    problems
}

/// From Jindo 4.6.8, any encrypt option makes Fluid mount a Secret, and it needs both of these keys for that.
fn of_jindo_keys(setup: &Setup<'_>, dataset: &Dataset) -> Vec<Problem> {
    let raw = &setup.runtime.spec.raw;
    let is_too_old = |path| {
        let tag = raw.at(path).value();
        let numbers = tag
            .as_str()
            .unwrap_or_default()
            .split(['.', '-'])
            .map_while(|part| part.parse().ok());
        let version: Vec<u32> = numbers.collect();
        !version.is_empty() && version < vec![4, 6, 8]
    };
    if ["jindoVersion.imageTag", "fuse.imageTag"]
        .into_iter()
        .any(is_too_old)
    {
        return Vec::new();
    }
    let options = dataset.encrypt_options(|_, mount| !mount.is_local());
    let names: HashSet<_> = options
        .iter()
        .map(|(_, option)| option.name.as_str())
        .collect();
    let stores: BTreeSet<_> = dataset
        .spec
        .mounts
        .iter()
        .map(|mount| {
            let scheme = mount.mount_point.split(':').next();
            scheme
                .filter(|scheme| ["s3", "cos", "obs", "hdfs", "dls"].contains(scheme))
                .unwrap_or("oss")
        })
        .collect();
    let has = |key| {
        stores
            .iter()
            .any(|store| names.contains(format!("fs.{store}.{key}").as_str()))
    };
    let Some(((field, _), store)) = options.first().zip(stores.first()) else {
        return Vec::new();
    };
    let fix =
        format!("name them fs.{store}.accessKeyId and fs.{store}.accessKeySecret, in one Secret");
    let problem = fails(
        field.as_str(),
        "Jindo doesn't find both of its keys among the encrypt options",
        &fix,
    );
    let keys = usize::from(has("accessKeyId")) + usize::from(has("accessKeySecret"));
    let fails_before = keys < 2 && !raw.get("secret").has_content();
    // From 1.1 an oss:// mount passes over other options, and over spec.secret.
    let is_oss = dataset
        .spec
        .mounts
        .iter()
        .all(|mount| mount.is_local() || mount.mount_point.starts_with("oss://"));
    let mut problems = Vec::from_iter(
        match (fails_before, if is_oss { keys == 1 } else { fails_before }) {
            (true, true) => Some(problem.only(On::since(Release::V1_0_2))),
            (true, false) => Some(problem.only(On::since(Release::V1_0_2).and(BEFORE_1_1))),
            (false, true) => Some(problem.only(FROM_1_1)),
            (false, false) => None,
        },
    );
    let unnamed = options
        .iter()
        .filter(|(_, option)| option.secret().name.is_empty() || option.secret().key.is_empty());
    problems.extend(unnamed.map(|(field, option)| {
        fails(
            format!("{field}.valueFrom.secretKeyRef"),
            "this lacks a name or a key",
            "give both",
        )
        .about(&option.name)
        .only(FROM_1_1)
    }));
    problems
}

/// Fluid takes a JuiceFS volume without `metaurl` in one place for an enterprise one.
fn misplaced(setup: &Setup<'_>) -> Vec<Problem> {
    let Some(dataset) = setup.dataset.filter(|dataset| {
        setup.engine.mounts.dialect == Dialect::JuiceFs && !juicefs::is_community(dataset)
    }) else {
        return Vec::new();
    };
    let encrypted = dataset.encrypt_options(|i, _| i == 0);
    let named = |name| {
        encrypted
            .iter()
            .find(|(_, option)| option.name == name)
            .map(|(field, _)| field.clone())
    };
    let mut mounts = setup.spec().part(Part::Fuse).volume_mounts.iter();
    // The client may find its login in a volume, or in an image of the user's own.
    let has_login = named("token").is_some()
        || mounts
            .any(|mount| mount.path() == "/root" || mount.path().starts_with("/root/.juicefs"))
        || setup.runtime.spec.raw.at("fuse.image").has_content();
    let problem = match named(juicefs::META_URL)
        .or_else(|| Some(dataset.option(0, juicefs::META_URL)?.0))
    {
        Some(field) => Problem::new(
            field,
            "Fluid doesn't look for metaurl here, so it starts the enterprise client; move it to spec.mounts[0].encryptOptions",
        ),
        None if has_login
            || !dataset
                .spec
                .mounts
                .first()
                .is_some_and(|mount| mount.mount_point.starts_with(juicefs::SCHEME)) =>
        {
            return Vec::new();
        }
        None => Problem::new(
            "spec.mounts[0].encryptOptions",
            "with neither metaurl nor token JuiceFS can't find the volume, so no pod can mount it; add metaurl for the community edition, or token for the enterprise one",
        ),
    };
    vec![problem.of(&dataset.metadata)]
}
