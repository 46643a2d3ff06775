//! A file that mentions Fluid's API, but that `check` can't read until another tool has rendered it.

use std::fmt::Display;

use indoc::indoc;

use super::{Example, Help, Mode, Rule, Scenario};
use crate::fluid::{Effect, Problem};

pub static RULE: Rule = Rule {
    id: "input-unchecked",
    default: Mode::Warn,
    help: HELP,
    checks: &[],
};

const HELP: Help = Help {
    summary: "A template or patch mentions Fluid's API, and wasn't checked",
    why: indoc! {"
        `check` passes over Helm charts, kustomize patches and other tools' templates, because
        they aren't objects yet. If one has Fluid's objects, their mistakes would go unseen.

        Check the rendered output, as the warning says. Then leave the file out with `--exclude`
        or `.fluid-admission.yaml`. For kustomize, `--render` does both.
    "},
    example: Example {
        scenario: Scenario::Apply,
        given: "",
        wrong: indoc! {r#"
            apiVersion: data.fluid.io/v1alpha1
            kind: Dataset
            metadata:
              name: {{ .Values.name }}  # not rendered yet
            spec:
              mounts: [{name: train, mountPoint: "s3://imagenet/train"}]
        "#},
        right: indoc! {r#"
            apiVersion: data.fluid.io/v1alpha1
            kind: Dataset
            metadata:
              name: imagenet
            spec:
              mounts: [{name: train, mountPoint: "s3://imagenet/train"}]
        "#},
    },
};

pub fn problem(reason: impl Display) -> Problem {
    Problem::new("", reason.to_string()).at_most(Effect::LosesSetting)
}
