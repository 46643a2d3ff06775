//! `fluid-admission check`.

mod config;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;

use super::{FOUND_PROBLEMS, policy::FluidArgs};
use crate::{
    commands::{
        check::{CheckReport, CheckRun, Diff, find_fluid, log_escape},
        report::{self, Report},
    },
    fluid::version::FluidVersion,
    manifests::{Builds, Drafts, Filter, Globs, Input, Manifest, Reader, Schemas},
    rules::{ModeFlag, Severity},
};

const EXAMPLES: &str = "\
Examples:
  # Check the manifests in a repository.
  fluid-admission check .

  # Build each kustomize overlay, and check the results.
  fluid-admission check . --render

  # Check a Helm chart, and fail on warnings too.
  helm template my-cache ./chart | fluid-admission check - -n team-a --strict

  # Check only what a pull request changes.
  fluid-admission check new.yaml --previous main.yaml -o github

  # See what can be corrected for you, then correct it.
  fluid-admission check manifests/ --diff
  fluid-admission check manifests/ --fix

  # Also validate every field against the CRDs of your cluster.
  kubectl get crd -o yaml > crds.yaml
  fluid-admission check manifests/ --crds crds.yaml

Exit codes:
  0  Nothing would be denied.
  1  Something would be denied, or --strict found a warning.
  2  The command could not run, for example because a file can't be read.";

/// Find mistakes in Fluid manifests before you apply them, with no cluster
#[derive(clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Files, folders, or - for standard input. They are checked together
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Leave out the files that match, written as in .gitignore (repeatable)
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,

    /// Read the files that .gitignore lists too
    #[arg(long)]
    no_ignore: bool,

    /// The config file [default: .fluid-admission.yaml, in the working folder or above]
    #[arg(long, value_name = "PATH")]
    config: Option<PathBuf>,

    /// Read no config file
    #[arg(long, conflicts_with = "config")]
    no_config: bool,

    /// Build each outermost kustomization with your kustomize or kubectl, and check each result by itself
    #[arg(long, conflicts_with = "diff")]
    render: bool,

    /// Manifests that are already applied. Only what changes from them is reported (repeatable)
    #[arg(long, value_name = "PATH")]
    base: Vec<PathBuf>,

    /// As --base, but an object that the input lacks is being deleted (repeatable)
    #[arg(long, value_name = "PATH")]
    previous: Vec<PathBuf>,

    /// Fluid's CRDs, to validate every field as `kubectl apply` does (repeatable)
    #[arg(long, value_name = "PATH")]
    crds: Vec<PathBuf>,

    /// The namespace of objects that name none [default: default]
    #[arg(short, long, value_parser = super::namespace)]
    namespace: Option<String>,

    /// Set a rule's mode to deny, warn or off (repeatable, or separated by commas)
    #[arg(long = "rule", value_name = "ID=MODE", value_delimiter = ',')]
    rules: Vec<ModeFlag>,

    /// Correct the files, wherever a finding has only one reading, and report what is left
    #[arg(long)]
    fix: bool,

    /// Print what --fix would change as a diff, and change nothing
    #[arg(long, conflicts_with_all = ["fix", "output"])]
    diff: bool,

    /// Fail on warnings too
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", overrides_with = "strict")]
    strict: Option<bool>,

    /// Print only the findings, not what each pod will get
    #[arg(short, long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", overrides_with = "quiet")]
    quiet: Option<bool>,

    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: CheckFormat,

    /// The address of this project's docs folder, for the links in SARIF output
    #[arg(long, value_name = "URL", env = "FLUID_ADMISSION_DOCS_URL", value_parser = absolute_url)]
    docs_url: Option<String>,

    /// Report only what would be newly wrong after upgrading Fluid to this version
    #[arg(long, value_name = "VERSION", value_parser = super::policy::release)]
    upgrade_to: Option<FluidVersion>,

    #[command(flatten)]
    fluid: FluidArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CheckFormat {
    Text,
    Json,
    Github,
    Sarif,
}

fn absolute_url(url: &str) -> Result<String, &'static str> {
    let is_absolute = url
        .parse()
        .is_ok_and(|url: http::Uri| url.scheme().is_some());
    is_absolute
        .then(|| url.into())
        .ok_or("expected an address that starts with https://")
}

impl Args {
    /// Without `--render`, there are no builds.
    fn read(
        &self,
        reader: &mut Reader,
        paths: &[PathBuf],
        filter: &Filter,
    ) -> anyhow::Result<(Input, Builds)> {
        Ok(if self.render {
            reader.render(paths, filter)?
        } else {
            (reader.read(paths, filter)?, Builds::new())
        })
    }

    fn schemas(&self, reader: &mut Reader) -> anyhow::Result<Option<Schemas>> {
        if self.crds.is_empty() {
            return Ok(None);
        }
        let crds = reader.read(&self.crds, &Filter::default())?;
        let problem = "--crds has none of Fluid's CRDs; `kubectl get crd -o yaml` prints them";
        Schemas::new(&crds.manifests)?.context(problem).map(Some)
    }
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let settings = config::apply(&mut args)?;
    let mut filter = Filter {
        uses_gitignore: !args.no_ignore,
        flag: Some(Globs::new(Path::new("."), &args.exclude).context("--exclude")?),
        config: settings.exclude,
        earlier_than: Vec::new(),
    };
    let mut reader = Reader::new(args.namespace.as_deref());
    let (mut input, builds) = args.read(&mut reader, &args.paths, &filter)?;
    let schemas = args.schemas(&mut reader)?;
    let base = reader.read(&args.base, &Filter::default())?;
    input.passed_over += base.passed_over;
    filter.earlier_than.clone_from(&args.paths);
    let (previous, previous_builds) = args.read(&mut reader, &args.previous, &filter)?;

    let is_strict = args.strict == Some(true);
    let policy = args.fluid.policy(args.rules);
    let check_after = |applied: &[Manifest], previous: &[Manifest]| {
        let mut check = CheckRun {
            previous: previous.len(),
            base: [&base.manifests, applied, previous].concat(),
            has_base: !args.base.is_empty() || !args.previous.is_empty(),
            schemas: schemas.as_ref(),
            accepted_paths: &settings.accept,
            policy: policy.clone(),
            upgrade_to: args.upgrade_to,
            has_previews: args.quiet != Some(true)
                && matches!(args.output, CheckFormat::Text | CheckFormat::Json),
        };
        find_fluid(&check.base, &mut check.policy.fluid);
        check
    };
    // A build that is new may be one that has gone, under another name. So it is compared with all of those.
    let gone = previous_builds
        .iter()
        .filter(|(place, _)| !builds.contains_key(place));
    let gone: Vec<_> = gone
        .flat_map(|(_, build)| build.manifests.clone())
        .collect();
    // The builds come first, so that an error in one leaves the files as they are.
    let built = builds
        .iter()
        .map(|(place, build)| match previous_builds.get(place) {
            Some(previous) => check_after(&[], &previous.manifests).run(build),
            None => check_after(&gone, &[]).run(build),
        });
    let built = built.collect::<anyhow::Result<Vec<_>>>()?;
    let check = check_after(&[], &previous.manifests);
    let mut checked = check.run(&input)?;
    if args.diff {
        let code = exit_code(&checked, is_strict);
        let (remaining, drafts) = check.fix(&input, checked)?;
        print_diff(&drafts, &remaining)?;
        return Ok(code);
    }
    if args.fix {
        let (remaining, drafts) = check.fix(&input, checked)?;
        drafts.save()?;
        checked = remaining;
    }
    for build in built {
        checked.append(build);
    }
    super::to_stdout(|out| match args.output {
        CheckFormat::Text => log_escape::print(out, |out| checked.print(out)),
        CheckFormat::Json => log_escape::print(out, |out| report::print_json(out, &checked)),
        CheckFormat::Github => checked.print_github(out),
        CheckFormat::Sarif => log_escape::print(out, |out| {
            checked.print_sarif(out, args.docs_url.as_deref())
        }),
    })?;
    Ok(exit_code(&checked, is_strict))
}

/// Prints the patch, and on standard error what it leaves to do.
fn print_diff(drafts: &Drafts, remaining: &CheckReport) -> anyhow::Result<()> {
    let diff = Diff::of(drafts);
    super::to_stdout(|out| diff.print(out))?;
    log_escape::print(&mut anstream::stderr(), |out| {
        (diff.notes.iter()).try_for_each(|note| writeln!(out, "{note}"))?;
        remaining.print_unfixed(out)
    })
    .ok();
    Ok(())
}

fn exit_code(checked: &CheckReport, is_strict: bool) -> ExitCode {
    if checked.count(Severity::Deny) > 0 || is_strict && checked.count(Severity::Warn) > 0 {
        FOUND_PROBLEMS.into()
    } else {
        ExitCode::SUCCESS
    }
}
