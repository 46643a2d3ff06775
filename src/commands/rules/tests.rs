//! Runs every rule's wrong and right example.

use std::{collections::BTreeSet, time::Duration};

use serde_json::Value;
use testbed::{
    objects::{documents, yaml},
    process::Folder,
};

use super::*;
use crate::{
    commands::{check::CheckRun, test_cluster::TestCluster},
    fluid::{installation::Installation, version::FluidVersion},
    manifests::{self, Filter, Input, Reader, Schemas},
    rules::Policy,
};

type RuleIds = BTreeSet<String>;

#[test]
fn each_wrong_example_gets_a_finding_of_its_rule() {
    let missed = RULES.iter().filter(|rule| {
        let example = &rule.help.example;
        !findings(example, example.wrong).contains(rule.id)
    });
    assert_eq!(missed.map(|rule| rule.id).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn each_right_example_is_clean() {
    let mut unclean = Vec::new();
    for Rule { id, help, .. } in RULES {
        let mut rule_ids = findings(&help.example, help.example.right);
        // The example is only part of a cluster, so other rules would report what it leaves out.
        rule_ids.retain(|other| help.example.scenario != Scenario::Observe || other == id);
        unclean.extend((!rule_ids.is_empty()).then_some((id, rule_ids)));
    }
    assert_eq!(unclean, []);
}

#[test]
fn each_help_fits_a_terminal_and_a_row_of_the_index() {
    for rule @ Rule { id, help, .. } in RULES {
        assert!(
            help.summary.len() <= 70 && !help.summary.ends_with('.') && !help.summary.contains('|'),
            "{id}"
        );
        assert!(help.why.ends_with(".\n"), "{id}");
        assert!(markdown(rule).lines().all(|line| line.len() <= 100), "{id}");
    }
}

/// The rules that report something about `given` and one side of the example.
fn findings(example: &Example, side: &str) -> RuleIds {
    let manifests_yaml = format!("{}---\n{}", example.given, with_repeats(side));
    let mut policy = Policy::default();
    match example.scenario {
        Scenario::Apply => check(&manifests_yaml, "", policy, None),
        Scenario::ApplyOn(release) => {
            policy.fluid = Installation::new(String::new(), Some(FluidVersion::Of(release)));
            check(&manifests_yaml, "", policy, None)
        }
        Scenario::ApplyWithCrds => {
            let crds = manifests::read(&[testbed::repo("tests/fixtures/crds")], "default").unwrap();
            check(
                &manifests_yaml,
                "",
                policy,
                Schemas::new(&crds).unwrap().as_ref(),
            )
        }
        Scenario::Delete => {
            let id = |object: &Value| (object["kind"].clone(), object["metadata"]["name"].clone());
            let deleted: Vec<_> = yaml(side).iter().map(id).collect();
            let mut kept = yaml(example.given);
            kept.retain(|object| !deleted.contains(&id(object)));
            check(&documents(&kept), example.given, policy, None)
        }
        Scenario::Observe => explain_each(&manifests_yaml),
    }
}

/// Expands each line that ends with `# repeated N times`.
fn with_repeats(yaml: &str) -> String {
    let lines = yaml.split_inclusive('\n').map(|line| {
        let count = line
            .split_once("# repeated ")
            .and_then(|(_, rest)| rest.strip_suffix(" times\n"));
        line.repeat(count.map_or(1, |count| count.parse().unwrap()))
    });
    lines.collect()
}

fn read(yaml: &str) -> Input {
    let folder = Folder::default();
    let file = folder.write("example.yaml", yaml);
    (Reader::new(Some("default")).read(&[file.into()], &Filter::default())).unwrap()
}

fn check(input: &str, previous: &str, policy: Policy, schemas: Option<&Schemas>) -> RuleIds {
    let (input, base) = (read(input), read(previous).manifests);
    let check = CheckRun {
        has_base: !base.is_empty(),
        previous: base.len(),
        base,
        schemas,
        accepted_paths: &[],
        policy,
        upgrade_to: None,
        has_previews: false,
    };
    let report = serde_json::to_value(check.run(&input).unwrap()).unwrap();
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .map(|finding| finding["rule"].as_str().unwrap().into())
        .collect()
}

fn explain_each(yaml: &str) -> RuleIds {
    let cluster = TestCluster::new(yaml);
    let checker = cluster.checker(Duration::ZERO);
    let findings = (cluster.objects.iter()).flat_map(|object| checker.explain(object).findings);
    findings.map(|finding| finding.rule.into()).collect()
}
