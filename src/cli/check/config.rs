//! `.fluid-admission.yaml`, which holds the flags that a team would repeat.
//!
//! The file may come from a stranger's pull request. So it has no key for `--fix` or `--render`, and can name no
//! file outside its own folder.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use serde::Deserialize;

use super::Args;
use crate::{
    commands::check::AcceptedPath,
    manifests::{self, Globs, folder_of, is_inside},
    rules::{Acceptance, ModeFlag, RULES},
    text::quote,
};

const NAME: &str = ".fluid-admission.yaml";

/// A key with nothing below it counts as absent.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Config {
    exclude: Option<Vec<String>>,
    /// For each glob, entries as in the `accept` annotation.
    accept: Option<BTreeMap<String, Vec<String>>>,
    /// Each rule's mode.
    rules: Option<BTreeMap<String, String>>,
    base: Option<Vec<PathBuf>>,
    crds: Option<Vec<PathBuf>>,
    namespace: Option<String>,
    strict: Option<bool>,
    quiet: Option<bool>,
    fluid_version: Option<String>,
    fluid_namespace: Option<String>,
    all_engines: Option<bool>,
    with_sync: Option<bool>,
}

/// The settings that no flag has.
#[derive(Default)]
pub struct PathSettings {
    pub exclude: Option<Globs>,
    pub accept: Vec<AcceptedPath>,
}

/// Sets each flag that wasn't given from the config file, if there is one.
pub fn apply(args: &mut Args) -> anyhow::Result<PathSettings> {
    let file = match &args.config {
        Some(file) => file.clone(),
        None if args.no_config => return Ok(PathSettings::default()),
        None => match find()? {
            Some(file) => file,
            None => return Ok(PathSettings::default()),
        },
    };
    let config: Config = manifests::read_settings(&file)?;
    (config.apply(folder_of(&file), args)).with_context(|| file.display().to_string())
}

/// The nearest config file in the working folder or above it.
fn find() -> anyhow::Result<Option<PathBuf>> {
    let depth = env::current_dir().unwrap_or_default().ancestors().count();
    let mut files = (0..depth).map(|up| PathBuf::from("../".repeat(up)).join(NAME));
    let Some(file) = files.find(|file| file.is_file()) else {
        return Ok(None);
    };
    // An error quotes the file, so a link could put any file of the machine in a log.
    ensure!(
        is_inside(&file, folder_of(&file)),
        "{} is a link that leaves its folder; name it with --config if you trust it",
        file.display()
    );
    Ok(Some(file))
}

impl Config {
    fn apply(self, folder: &Path, args: &mut Args) -> anyhow::Result<PathSettings> {
        let namespace = crate::cli::namespace;
        let fluid = &mut args.fluid;
        set_if_absent(&mut args.namespace, "namespace", self.namespace, namespace)?;
        set_if_absent(
            &mut fluid.fluid_namespace,
            "fluid-namespace",
            self.fluid_namespace,
            namespace,
        )?;
        set_if_absent(
            &mut fluid.fluid_version,
            "fluid-version",
            self.fluid_version,
            str::parse,
        )?;
        fluid.all_engines = fluid.all_engines.or(self.all_engines);
        fluid.with_sync = fluid.with_sync.or(self.with_sync);
        args.strict = args.strict.or(self.strict);
        args.quiet = args.quiet.or(self.quiet);

        let rules = self
            .rules
            .iter()
            .flatten()
            .map(|(id, mode)| format!("{id}={mode}").parse());
        let rules: Vec<ModeFlag> =
            (rules.collect::<Result<_, _>>()).map_err(|error| anyhow!("rules: {error}"))?;
        // Of two modes for one rule, the later wins. `--rule all=...` must win over each of the file's too.
        if !args.rules.iter().any(ModeFlag::is_for_all) {
            args.rules.splice(..0, rules);
        }
        for (key, paths, flag) in [
            ("base", self.base, &mut args.base),
            ("crds", self.crds, &mut args.crds),
        ] {
            if flag.is_empty() {
                let paths = paths.iter().flatten().map(|path| inside(folder, path));
                *flag = paths.collect::<Result<_, _>>().context(key)?;
            }
        }

        let accept = self
            .accept
            .into_iter()
            .flatten()
            .map(|(glob, entries)| accepted_path(folder, glob, entries));
        Ok(PathSettings {
            exclude: Some(
                Globs::new(folder, &self.exclude.unwrap_or_default()).context("exclude")?,
            ),
            accept: accept.collect::<Result<_, _>>().context("accept")?,
        })
    }
}

/// The value must be valid even if the flag wins.
fn set_if_absent<T>(
    flag: &mut Option<T>,
    key: &str,
    value: Option<String>,
    parse: impl Fn(&str) -> Result<T, &'static str>,
) -> anyhow::Result<()> {
    let parsed = value.map(|text| parse(&text)).transpose();
    *flag = flag
        .take()
        .or(parsed.map_err(|error| anyhow!("{key}: {error}"))?);
    Ok(())
}

fn inside(folder: &Path, path: &Path) -> anyhow::Result<PathBuf> {
    let joined = folder.join(path);
    ensure!(
        is_inside(&joined, folder),
        "{} doesn't exist in this file's folder; correct it, or pass it as a flag",
        quote(&path.to_string_lossy())
    );
    Ok(joined)
}

fn accepted_path(
    folder: &Path,
    glob: String,
    entries: Vec<String>,
) -> anyhow::Result<AcceptedPath> {
    for entry in &entries {
        let id = Acceptance::parse(entry).rule;
        ensure!(
            RULES.iter().any(|rule| rule.id == id),
            "there is no rule {}; `fluid-admission rules` lists them",
            quote(id)
        );
    }
    Ok(AcceptedPath {
        files: Globs::new(folder, &[glob])?,
        entries,
    })
}
