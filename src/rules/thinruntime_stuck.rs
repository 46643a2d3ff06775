//! A ThinRuntime that doesn't finish terminating.

use super::{Check::Diagnosis, Checked, Context, Mode, Rule};
use crate::fluid::{Effect::Stuck, Kind, runtime::Runtime};

pub static RULE: Rule = Rule {
    id: "thinruntime-stuck",
    default: Mode::Deny,
    checks: &[&Diagnosis(Stuck, stuck)],
};

fn stuck(thin: &Runtime, cx: &mut Context<'_>) -> Checked {
    match thin.metadata.kind {
        Kind::ThinRuntime => cx.with_hold(&thin.metadata),
        _ => Ok(()),
    }
}
