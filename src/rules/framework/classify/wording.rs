//! What classifying adds to a problem's message.

use std::fmt::Write;

use crate::{
    fluid::{
        Problem, Timing,
        keys::{ACCEPT, SKIP},
        object::Object,
    },
    rules::Context,
};

pub fn prefix(problem: &mut Problem, text: &str) {
    problem.message.insert_str(0, text);
}

/// For a denial. Says that Fluid is waiting, or else which stored object may be the one to change.
pub fn add_next_step(problem: &mut Problem, cx: &Context<'_>) {
    let message = &mut problem.message;
    if problem.timing == Timing::Held {
        return message.push_str(". Fluid is held back until then");
    }
    let evidence = cx.evidence.iter().map(Object::metadata);
    for other in evidence.filter(|other| !other.is_terminating()) {
        let (kind, key) = other.id();
        match &problem.object {
            None => write!(
                message,
                ". If the fix belongs in {kind} {key}, apply that first"
            ),
            Some(at_fault) if *at_fault == other.id() => {
                write!(message, ". Fix that {kind} first, then apply this again")
            }
            Some(_) => Ok(()),
        }
        .ok();
    }
}

pub fn add_why_not_accepted(problem: &mut Problem, harms_others: bool) {
    problem.message += if harms_others {
        ". What may harm other tenants can't be accepted"
    } else {
        ". An administrator has set this rule to deny, so it can't be accepted"
    };
}

/// Only for a user who has tried the `skip` annotation, which doesn't affect the rules.
pub fn add_how_to_accept(problem: &mut Problem, cx: &Context<'_>) {
    if cx.subject.annotations.get(SKIP).is_some() {
        let id = cx.rule.id;
        write!(
            problem.message,
            ". {SKIP} turns off no rule; to accept this, annotate {ACCEPT}: {id}"
        )
        .ok();
    }
}
