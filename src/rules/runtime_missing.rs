//! A Dataset with no runtime of its name.

use super::{Check::Cause, Checked, Context, Mode, Need, Rule, Which};
use crate::{
    fluid::{Effect::Lacks, Kind, Problem, dataset::Dataset},
    text::{nearest, quote},
};

pub static RULE: Rule = Rule {
    id: "runtime-missing",
    default: Mode::Deny,
    checks: &[&Cause(Lacks, absent)],
};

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
