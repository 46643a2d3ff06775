//! A rule and its checks.

use super::{Checked, Context, Mode, Occasion, trial::Trial};
use crate::fluid::{Effect, object::Resource, version::On};

pub struct Rule {
    pub id: &'static str,
    pub default: Mode,
    pub(in crate::rules) checks: &'static [&'static dyn AnyCheck],
}

type Run<T> = fn(&T, &mut Context<'_>) -> Checked;

/// A check of the objects whose view is `T`, named for when it runs. Its [`Effect`] is the worst
/// that it can find, which tells the server whether the answer must wait for it.
pub enum Check<T> {
    /// Judges the object as it is. On an update, only what the old one didn't have counts.
    State(Effect, Run<T>),
    /// Compares the old object with the new one.
    Change(Effect, fn(&T, &T, &mut Context<'_>) -> Checked),
    /// Runs on every write but a deletion, even of an object that is being deleted.
    Write(Effect, fn(&T, Occasion<&T>, &mut Context<'_>) -> Checked),
    /// Runs when the object is deleted, which nothing may hold up.
    Deletion(Run<T>),
    /// Finds what the webhook fixes by itself, before it judges. An update also passes the old object.
    Repair(fn(&T, Option<&T>, &mut Context<'_>) -> Checked),
    /// Judges an object's state in a live cluster.
    Diagnosis(Effect, Run<T>),
    /// As `Diagnosis`, but it runs only on the objects that a stuck one depends on.
    Cause(Effect, Run<T>),
}

/// A check whose problems exist only on some installations of Fluid.
pub struct Only<C>(pub On, pub C);

/// Lets a rule list its checks of different views together.
pub trait AnyCheck: Sync {
    fn run(&self, trial: &mut Trial<'_>);
}

impl<T: Resource> AnyCheck for Check<T> {
    fn run(&self, trial: &mut Trial<'_>) {
        match *self {
            Self::State(effect, check) => trial.state(effect, check),
            Self::Change(effect, check) => trial.change(effect, check),
            Self::Write(effect, check) => trial.write(effect, check),
            Self::Deletion(check) => trial.deletion(check),
            Self::Repair(check) => trial.repair(check),
            Self::Diagnosis(effect, check) => trial.diagnosis(effect, check),
            Self::Cause(effect, check) => trial.cause(effect, check),
        }
    }
}

impl<C: AnyCheck> AnyCheck for Only<C> {
    fn run(&self, trial: &mut Trial<'_>) {
        trial.only(self.0, |trial| self.1.run(trial));
    }
}
