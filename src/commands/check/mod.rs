//! `check`: runs the webhook's rules and patches on manifests, without a cluster.
//!
//! The input is the manifests to check. The base is the manifests that are already applied.

mod accepted_paths;
mod applications;
mod base;
mod deletion;
mod desired_state;
mod diff;
mod fix;
mod github;
mod located;
pub mod log_escape;
mod namespace_guess;
mod namespaces;
mod objects;
mod patches;
mod placeholders;
mod previews;
mod report;
mod sarif;
mod staged;
mod terminal;
mod update;
mod upgrade;

pub use self::{accepted_paths::AcceptedPath, base::find_fluid, diff::Diff, report::CheckReport};
use self::{
    applications::Applications, located::LocatedFinding, patches::PatchPreviews, previews::Previews,
};
use crate::{
    fluid::{Kind, version::FluidVersion},
    manifests::{Input, Manifest, ManifestStore, Schemas},
    review::offline::Offline,
    rules::{Index, Policy, Severity, input_empty, input_unchecked},
};

pub struct CheckRun<'a> {
    /// The manifests of `--base`, then those of `--previous`.
    pub base: Vec<Manifest>,
    /// Whether a base was given, even an empty one.
    pub has_base: bool,
    /// How many manifests at the end of `base` are from `--previous`. Those that the input lacks are
    /// being deleted.
    pub previous: usize,
    pub schemas: Option<&'a Schemas>,
    pub accepted_paths: &'a [AcceptedPath],
    /// The policy for the installed Fluid, before any upgrade.
    pub policy: Policy,
    pub upgrade_to: Option<FluidVersion>,
    pub has_previews: bool,
}

impl CheckRun<'_> {
    pub fn run(&self, whole_input: &Input) -> anyhow::Result<CheckReport> {
        let input = &whole_input.manifests[..];
        let (store, mut findings) = objects::run_rules(self, input)?;
        let policy = Policy {
            upgrade_to: self.upgrade_to,
            ..self.policy.clone()
        };
        if self.upgrade_to.is_some() {
            findings = upgrade::run_rules(&policy, &store, input, &self.base);
        }
        let has_previews = self.has_previews && self.upgrade_to.is_none();
        let mut applications = Applications::new(&store, &policy, &self.base);
        let of_namespaces = namespaces::run_rules(self, &policy, &store, input);
        let mut objects = of_namespaces.len();
        findings.extend(of_namespaces.into_iter().flatten());
        for (order, manifest) in input.iter().enumerate() {
            let rule_findings = applications.run_rules(manifest);
            objects += usize::from(
                rule_findings.is_some() || manifest.is_review() || manifest.kind().is_some(),
            );
            findings.extend(LocatedFinding::all(
                order,
                manifest,
                rule_findings.unwrap_or_default(),
            ));
        }
        let offline = Offline {
            objects: Index::default(),
            store: Some(store),
            policy,
        };
        let mut patches = PatchPreviews::new(has_previews);
        let (mut runtimes, mut skipped) = (Vec::new(), 0);
        for (order, manifest) in input.iter().enumerate() {
            if (offline.store.as_ref()).is_some_and(|store| is_skipped(manifest, store)) {
                skipped += 1;
            } else if manifest.is_review() || matches!(manifest.kind(), Some(Kind::Pod | Kind::Job))
            {
                findings.extend(patches.add(order, manifest, &offline)?);
            } else if has_previews
                && (manifest.kind())
                    .is_some_and(|kind| previews::has_preview(kind, &offline.policy))
            {
                runtimes.push(manifest);
            }
        }
        findings.sort_by_key(|finding| finding.subject.order);
        placeholders::drop_findings(&mut findings, input);
        located::locate(&mut findings);
        findings.extend(self.findings_about_files(whole_input));
        accepted_paths::apply(self.accepted_paths, &mut findings);
        let accepted = findings
            .extract_if(.., |finding| finding.severity == Severity::Accepted)
            .collect();
        fix::plan(&mut findings, input);
        Ok(CheckReport {
            findings,
            accepted,
            runtimes: vec![Previews::new(offline, &runtimes)],
            patches: patches.shown,
            patches_left_out: patches.left_out,
            objects,
            ignored: input.len() - objects,
            skipped,
            passed_over: whole_input.passed_over,
            fixed: None,
        })
    }

    fn findings_about_files(&self, input: &Input) -> Vec<LocatedFinding> {
        let empty =
            (input.empty.iter()).map(|blank| (blank, &input_empty::RULE, input_empty::problem()));
        let unchecked = input.unchecked.iter().map(|(mention, what)| {
            let problem = input_unchecked::problem(what);
            (mention, &input_unchecked::RULE, problem)
        });
        let findings = unchecked.chain(empty).flat_map(|(blank, rule, problem)| {
            let findings = staged::classify(rule, &self.policy, blank, vec![problem]);
            let mut findings = LocatedFinding::all(usize::MAX, blank, findings);
            located::locate(&mut findings);
            findings
        });
        findings.collect()
    }
}

fn is_skipped(manifest: &Manifest, store: &ManifestStore) -> bool {
    store.has_any(Kind::Namespace)
        && manifest.kind().is_some_and(Kind::is_namespaced)
        && store.is_skipped_namespace(manifest.namespace_or_default(&manifest.heading().namespace))
}
