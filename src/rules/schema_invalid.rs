//! An object that its CRD rejects. Only `check` reports this, because in a cluster the API server refuses
//! the object first.

use indoc::indoc;

use super::{Example, Help, Mode, Rule, Scenario};

pub static RULE: Rule = Rule {
    id: "schema-invalid",
    default: Mode::Deny,
    help: HELP,
    checks: &[],
};

const HELP: Help = Help {
    summary: "An object doesn't match its CRD",
    why: indoc! {"
        `kubectl apply` would refuse the object. It has, for example, an unknown field, a
        value that the CRD doesn't allow, or no value for a required field. `check` finds a
        value of the wrong type by itself, and the rest with `--crds`. In a cluster, the API
        server makes the same check.

        Correct the field. `check --fix` corrects a near miss for you.
    "},
    example: Example {
        scenario: Scenario::ApplyWithCrds,
        given: "",
        wrong: indoc! {"
            apiVersion: data.fluid.io/v1alpha1
            kind: DataLoad
            metadata: {name: warm-up}
            spec:
              dataset: {name: imagenet, namespace: default}
              policy: once  # the CRD has Once
        "},
        right: indoc! {"
            apiVersion: data.fluid.io/v1alpha1
            kind: DataLoad
            metadata: {name: warm-up}
            spec:
              dataset: {name: imagenet, namespace: default}
              policy: Once
        "},
    },
};
