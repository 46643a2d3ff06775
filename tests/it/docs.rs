//! Keeps the manual and the chart in step with the program.

use std::{collections::BTreeSet, fs};

use serde_json::Value;
use testbed::{read, repo};

use crate::support::{Ran, assert_has, program};

#[test]
fn the_docs_and_the_chart_have_every_rule_and_no_other() {
    let error = Ran::of(program().args(["check", "-", "--rule=?"]), b"").stderr;
    let listed = error
        .split_once("the rules are ")
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap();
    let rules: BTreeSet<_> = listed.split(", ").collect();

    let pages: Vec<_> = fs::read_dir(repo("docs/rules"))
        .unwrap()
        .map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap())
        .collect();
    let entries = pages
        .iter()
        .flat_map(|page| page.lines())
        .filter_map(|line| line.strip_prefix("### "));
    assert_eq!(entries.collect::<BTreeSet<_>>(), rules);

    let index = read("docs/rules.md");
    let defaults = Ran::of(program().arg("rules"), b"").stdout;
    for (id, mode) in defaults.lines().map(|line| line.split_once(' ').unwrap()) {
        let row = index
            .lines()
            .find(|row| row.starts_with(&format!("| <a id=\"{id}\">")));
        assert_has(row.unwrap_or(id), &format!("#{id}) | {} |", mode.trim()));
    }

    let schema: Value = serde_json::from_str(&read("deploy/chart/values.schema.json")).unwrap();
    let ids = schema["properties"]["rules"]["propertyNames"]["enum"]
        .as_array()
        .unwrap();
    assert_eq!(
        ids.iter()
            .filter_map(Value::as_str)
            .filter(|id| *id != "all")
            .collect::<BTreeSet<_>>(),
        rules
    );
}

#[test]
fn every_server_flag_has_a_variable_and_is_documented() {
    let (help, page) = (
        Ran::of(program().args(["serve", "--help"]), b"").stdout,
        read("docs/server.md"),
    );
    let flags = help
        .lines()
        .filter_map(|line| line.strip_prefix("      --")?.split([' ', '[']).next());
    let flags: Vec<_> = flags.collect();
    assert!(flags.contains(&"listen"));
    for flag in flags {
        assert_has(
            &help,
            &format!("FLUID_ADMISSION_{}=", flag.to_uppercase().replace('-', "_")),
        );
        assert_has(&page, &format!("`--{flag}`"));
    }
}

#[test]
fn every_link_leads_somewhere() {
    let entries = ["docs", "docs/rules"]
        .into_iter()
        .flat_map(|folder| fs::read_dir(repo(folder)).unwrap());
    let docs = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file());
    for page in docs.chain(["README.md", "CHANGELOG.md", "certs/README.md"].map(repo)) {
        let text = fs::read_to_string(&page).unwrap();
        let links = text
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            assert!(target.exists(), "{}: {link}", page.display());
            let has_anchor = |text: String| {
                if text.contains(&format!("<a id=\"{anchor}\">")) {
                    return true;
                }
                let mut headings = text
                    .lines()
                    .filter_map(|line| line.strip_prefix('#')?.split_once(' '));
                headings.any(|(_, title)| {
                    title
                        .to_lowercase()
                        .replace(['`', '\'', ',', ':', '.', '?'], "")
                        .replace(' ', "-")
                        == anchor
                })
            };
            assert!(
                anchor.is_empty() || has_anchor(fs::read_to_string(target).unwrap()),
                "{}: {link}",
                page.display()
            );
        }
    }
}
