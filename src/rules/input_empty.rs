//! A path given to `check` that holds no object, as a failed `kustomize build` leaves.

use super::{Mode, Rule};
use crate::fluid::{Effect, Problem};

pub static RULE: Rule = Rule {
    id: "input-empty",
    default: Mode::Warn,
    checks: &[],
};

pub fn problem() -> Problem {
    Problem::new(
        "",
        "this input has no objects, so nothing in it was checked; make sure that the command that renders it succeeded").at_most(Effect::LosesSetting)
}
