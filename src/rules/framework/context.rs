//! How a check reports what it finds.

use super::{Judge, Need};
use crate::{
    fluid::{
        Effect, Kind, Problem, Timing,
        meta::{ACCEPT, Metadata},
        object::Object,
        version::On,
    },
    k8s::path::Path,
};

/// `Err` means that the check must be run again with more facts.
pub type Checked = Result<(), Need>;

pub struct Context<'a> {
    pub judge: &'a Judge<'a>,
    pub(super) subject: &'a Metadata,
    // What the check declares, which bounds each of its problems.
    pub(super) effect: Effect,
    pub(super) on: On,
    pub(super) may_deny: bool,
    /// Whether the write is Fluid's own step towards a set-up, and the check looks for a crash.
    pub is_set_up: bool,
    /// The kind whose controller would fail. In a pair, that may be the other object's.
    pub actor: Kind,
    /// The stored objects that the check has read with [`Self::get`].
    pub(super) grounds: Vec<Object>,
    /// The other objects of its pairs, if they accept findings.
    pub(super) partners: Vec<Metadata>,
    pub(super) problems: Vec<Problem>,
}

impl Context<'_> {
    pub fn report(&mut self, mut problem: Problem) {
        problem.object.take_if(|id| *id == self.subject.id());
        let is_covered = match &problem.object {
            Some((kind, key)) => self.judge.venue.judges(*kind, key),
            None => {
                (self.subject.unreadable.iter()).any(|(path, _)| may_have_read(&problem.path, path))
            }
        };
        if !is_covered {
            self.report_of_unread(problem);
        }
    }

    /// Reports even a problem of a field that couldn't be read.
    pub fn report_of_unread(&mut self, mut problem: Problem) {
        if self.is_set_up && problem.timing == Timing::Now {
            problem.timing = Timing::Held;
        }
        self.problems
            .push(problem.at_most(self.effect).only(self.on));
    }

    pub(super) fn note_partner(&mut self, other: &Metadata) {
        if other.annotations.get(ACCEPT).is_some() {
            self.partners.push(other.clone());
        }
    }

    pub fn report_all(&mut self, problems: impl IntoIterator<Item = Problem>) {
        for problem in problems {
            self.report(problem);
        }
    }

    /// Whether `other` is judged in this same run, and so reports its own troubles.
    pub fn is_judged_too(&self, other: &Metadata) -> bool {
        self.judge.venue.judges(other.kind, &other.key())
    }
}

/// A check reads the fields beside the one that it reports on, and an unreadable one looks absent.
fn may_have_read(reported: &Path, unreadable: &Path) -> bool {
    match unreadable.segments() {
        [] | [_] => *reported != "metadata.name".into(),
        _ => reported.overlaps(&unreadable.parent()),
    }
}
