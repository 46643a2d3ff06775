//! A path given to `check` that holds no object, as a failed `kustomize build` leaves.

use super::{Mode, Rule};
use crate::fluid::{Effect, Problem};

pub static RULE: Rule = Rule {
    id: "input-empty",
    default: Mode::Warn,
    checks: &[],
};

pub fn problem() -> Problem {
    let message = "this input has no objects, so nothing in it was checked; \
                   pass the output of the command that renders it, and make sure that it succeeded";
    Problem::new("", message).at_most(Effect::LosesSetting)
}
