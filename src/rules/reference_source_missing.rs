//! A reference Dataset whose source is absent or being deleted.

use super::{
    Check::{Deletion, State},
    Checked, Context, Facts, Mode, Need, Rule, Venue, Which,
};
use crate::{
    fluid::{
        Effect::Lacks, Key, Kind, Problem, Timing, dataset::Dataset, live::Progress,
        runtime::Runtime,
    },
    text::{list, quote},
};

pub static RULE: Rule = Rule {
    id: "reference-source-missing",
    default: Mode::Warn,
    checks: &[&State(Lacks, source_unusable), &Deletion(in_use)],
};

enum Unusable {
    Absent,
    Terminating,
    Reference,
}

fn source_unusable(dataset: &Dataset, cx: &mut Context<'_>) -> Checked {
    let Some((source, field)) = dataset.sound_source() else {
        return Ok(());
    };
    let name = quote(&source.to_string());
    let is_foreign = source.namespace != dataset.metadata.namespace;
    // A command that has read the source did so with its user's own rights.
    let may_tell = matches!(cx.judge.venue, Venue::Cluster { .. });
    let message = match unusable(&source, cx.judge.facts)? {
        // The same words for every case, so that they tell little about another tenant.
        Some(_) if is_foreign && !may_tell => {
            format!(
                "{name} can't be used as a source now, so this Dataset can't bind; check the name with that namespace's owner"
            )
        }
        Some(Unusable::Reference) if is_foreign => format!(
            "{name} is itself a reference, so this Dataset can't bind; mount its source instead"
        ),
        None | Some(Unusable::Reference) => return Ok(()),
        Some(Unusable::Absent) => format!(
            "there is no Dataset {name} yet, so this one can't bind; create it, or correct the name"
        ),
        Some(Unusable::Terminating) if dataset.has_arrived() => format!(
            "Dataset {name} is being deleted, and can't go while this one refers to it; delete this one too"
        ),
        Some(Unusable::Terminating) => {
            format!(
                "Dataset {name} or its ThinRuntime is being deleted, so this one can't bind; recreate it once it has gone"
            )
        }
    };
    let problem = Problem::new(field, message).about(name);
    cx.report(problem.timed(Timing::UntilCreated(Kind::Dataset)));
    Ok(())
}

fn unusable(source: &Key, facts: &dyn Facts) -> Result<Option<Unusable>, Need> {
    let Some(dataset) = facts.one::<Dataset>(Kind::Dataset, source)? else {
        return Ok(Some(Unusable::Absent));
    };
    if dataset.is_reference() {
        return Ok(Some(Unusable::Reference));
    }
    let thin = facts.one::<Runtime>(Kind::ThinRuntime, source)?;
    let is_going = dataset.metadata.is_terminating()
        || thin.is_some_and(|thin| thin.metadata.is_terminating());
    Ok(is_going.then_some(Unusable::Terminating))
}

/// Only for files, whose reader has the other namespaces' manifests too.
fn in_use(source: &Dataset, cx: &mut Context<'_>) -> Checked {
    let references = cx.list::<Dataset>(Need::within(
        Kind::Dataset,
        None,
        Which::LinkedTo(source.metadata.key()),
    ))?;
    if !references.is_empty() && matches!(cx.judge.venue, Venue::Files(_)) {
        let message = format!(
            "Fluid won't finish deleting it while {} refers to it; remove that too, or keep the Dataset",
            list(references.iter().map(|own| own.metadata.key()))
        );
        cx.report(Problem::new("metadata.name", message).about("references"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn every_unusable_source_in_another_namespace_gets_the_same_words() {
        let (going, alive, dying, chained) = (
            dataset(GOING),
            dataset(""),
            thin(GOING),
            reference("cache", "a/b"),
        );
        let view = reference("view", "demo/cache");
        let outsider = with(&view, "metadata: {namespace: other}");
        let absent = findings(&[], &outsider, Occasion::Create);
        assert_eq!(
            brief(&absent),
            "warn reference-source-missing spec.mounts[0].mountPoint"
        );
        for stored in [&[&going][..], &[&alive, &dying], &[&chained]] {
            assert_eq!(findings(stored, &outsider, Occasion::Create), absent);
        }
        for stored in [&[][..], &[&going], &[&alive, &dying]] {
            assert_eq!(create(stored, &view), brief(&absent));
        }
        assert_eq!(create(&[&alive, &thin("")], &outsider), "");
    }
}
