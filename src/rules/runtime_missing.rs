//! A Dataset with no runtime of its name.

use super::{
    Check::{Cause, State},
    Checked, Context, Mode, Need, Rule, Venue, Which,
};
use crate::{
    fluid::{Effect::Lacks, Kind, Problem, dataset::Dataset},
    text::{nearest, quote},
};

pub static RULE: Rule = Rule {
    id: "runtime-missing",
    default: Mode::Deny,
    checks: &[&Cause(Lacks, absent), &State(Lacks, absent_from_files)],
};

/// Files may hold only part of a system, so this needs another runtime among them.
fn absent_from_files(dataset: &Dataset, cx: &mut Context<'_>) -> Checked {
    let (key, facts) = (dataset.metadata.key(), cx.judge.facts);
    if !matches!(cx.judge.venue, Venue::Files(_))
        || dataset.is_reference()
        || !cx.runtime_kinds(&key)?.is_empty()
    {
        return Ok(());
    }
    let mut has_others = false;
    for kind in Kind::runtimes() {
        has_others |= !facts
            .objects(Need::within(kind, None, Which::Around(String::new())))?
            .is_empty();
        // dataset-missing reports a runtime that has the wrong name.
        for runtime in facts.objects(Need::one(kind, &key, Which::Around))? {
            if facts
                .object(Kind::Dataset, &runtime.metadata().key())?
                .is_none()
            {
                return Ok(());
            }
        }
    }
    if has_others {
        let message = format!(
            "no runtime has the name {}, so this Dataset stays NotBound; add one",
            quote(&key.name)
        );
        cx.report(Problem::new("metadata.name", message));
    }
    Ok(())
}

fn absent(dataset: &Dataset, cx: &mut Context<'_>) -> Checked {
    let (own, facts) = (&dataset.metadata, cx.judge.facts);
    if dataset.is_reference() || own.is_terminating() {
        return Ok(());
    }
    let mut unpaired = Vec::new();
    for kind in Kind::runtimes() {
        for runtime in facts.objects(Need::within(kind, Some(&own.namespace), Which::All))? {
            let key = runtime.metadata().key();
            if key.name == own.name {
                return Ok(());
            }
            if facts.object(Kind::Dataset, &key)?.is_none() {
                unpaired.push((kind, key.name));
            }
        }
    }
    let near = nearest(&own.name, unpaired.iter().map(|(_, name)| name.as_str()));
    let suspect = match unpaired.as_slice() {
        [only] => Some(only),
        all => all.iter().find(|(_, name)| Some(name.as_str()) == near),
    };
    let fix = match suspect {
        Some((kind, name)) => format!(
            "{kind} {} has no Dataset; if you meant that one, give both the same name",
            quote(name)
        ),
        None => "create one, such as an AlluxioRuntime or a JuiceFSRuntime".into(),
    };
    let message = format!(
        "a Dataset is served by the runtime (cache engine) that has its name, and this namespace has no runtime {}; {fix}",
        quote(&own.name)
    );
    cx.report(Problem::new("metadata.name", message));
    Ok(())
}
