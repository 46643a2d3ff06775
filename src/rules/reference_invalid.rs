//! A `dataset://` mount that Fluid can never bind.

use super::{Check::State, Checked, Context, Mode, Need, Rule, Which};
use crate::{
    fluid::{
        Effect::{Crashes, MayFail, NeverWorks},
        Kind, Problem,
        dataset::Dataset,
        engines::{Quirk, Setup},
        runtime::Runtime,
    },
    text::quote,
};

pub static RULE: Rule = Rule {
    id: "reference-invalid",
    default: Mode::Deny,
    checks: &[
        &State(NeverWorks, form),
        &State(NeverWorks, to_reference),
        &State(MayFail, referred_to),
        &State(Crashes, to_unusable),
        &State(Crashes, unusable_referred_to),
    ],
};

fn form(dataset: &Dataset, cx: &mut Context<'_>) -> Checked {
    let mounts = &dataset.spec.mounts;
    if dataset.is_reference() && mounts.len() > 1 {
        let message = "Fluid never binds a Dataset with dataset:// beside any other mount; keep one, and give the others Datasets of their own";
        cx.report(Problem::new("spec.mounts", message));
    }
    for (i, mount) in mounts
        .iter()
        .enumerate()
        .filter(|(_, mount)| mount.has_reference_scheme())
    {
        let problem = match mount.whole_source() {
            None => {
                "isn't a whole reference, so the Dataset never binds; write dataset://NAMESPACE/NAME"
            }
            Some(source) if source == dataset.metadata.key() => {
                "is this Dataset, so it never binds; name the Dataset that has the data"
            }
            Some(_) => continue,
        };
        let message = format!("{} {problem}", quote(&mount.mount_point));
        cx.report(
            Problem::new(format!("spec.mounts[{i}].mountPoint"), message).about(&mount.mount_point),
        );
    }
    Ok(())
}

fn to_reference(dataset: &Dataset, cx: &mut Context<'_>) -> Checked {
    let local = dataset
        .sound_source()
        .filter(|(source, _)| source.namespace == dataset.metadata.namespace);
    if let Some((source, field)) = local
        && let Some(origin) = cx.dataset(&source)?.and_then(|source| source.source())
    {
        let (name, origin) = (quote(&source.name), quote(&format!("dataset://{origin}")));
        let message = format!(
            "{name} is itself a reference, so this Dataset stays NotBound; mount {origin} instead"
        );
        cx.report(Problem::new(field, message).about(source.name));
    }
    Ok(())
}

/// The same chain, applied from its other end.
fn referred_to(dataset: &Dataset, cx: &mut Context<'_>) -> Checked {
    if !dataset.is_reference() {
        return Ok(());
    }
    for other in cx.dependants::<Dataset>(Kind::Dataset, &dataset.metadata.key())? {
        let name = &other.metadata.name;
        if *name != dataset.metadata.name {
            let message = format!(
                "Dataset {} refers to this one, and can't bind to a reference; point it at the source",
                quote(name)
            );
            cx.report(Problem::new("spec.mounts", message).about(name));
        }
    }
    Ok(())
}

fn to_unusable(dataset: &Dataset, cx: &mut Context<'_>) -> Checked {
    let problem = cx.unusable_source(dataset)?;
    cx.report_all(problem);
    Ok(())
}

fn unusable_referred_to(runtime: &Runtime, cx: &mut Context<'_>) -> Checked {
    let (kind, key) = runtime.metadata.id();
    if !Setup::of(runtime).is_some_and(|setup| setup.has(Quirk::CannotBeReferredTo)) {
        return Ok(());
    }
    let references = cx.list::<Dataset>(Need::within(
        Kind::Dataset,
        None,
        Which::LinkedTo(key.clone()),
    ))?;
    // It is read apart from the check's grounds, because it may be another tenant's.
    if let Some(known) = references
        .iter()
        .find(|reference| !cx.is_judged_too(&reference.metadata))
        && let Some(reference) = cx
            .judge
            .facts
            .one::<Dataset>(Kind::Dataset, &known.metadata.key())?
        && reference.source() == Some(key)
    {
        let message = format!(
            "a reference Dataset mounts this one, and a reference to a Dataset on a {kind} hangs Fluid's Thin controller for the whole cluster; use another name, or delete the reference, which `fluid-admission audit -A` names"
        );
        cx.report(Problem::new("metadata.name", message));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::rules::testing::*;

    #[test]
    fn a_reference_must_be_whole_alone_and_direct() {
        let source = dataset("");
        for path in ["demo/cache", "demo/cache/sub/path"] {
            assert_eq!(create(&[&source], &reference("view", path)), "");
        }
        for path in ["cache", "/cache", "demo/", "demo/view"] {
            assert_eq!(
                create(&[&source], &reference("view", path)),
                "deny reference-invalid spec.mounts[0].mountPoint"
            );
        }
        for second in ["s3://a", "dataset://demo/cache"] {
            let mounts = format!(
                "spec: {{mounts: [{{mountPoint: 'dataset://demo/cache'}}, {{mountPoint: '{second}'}}]}}"
            );
            assert_eq!(
                create(&[&source], &with(&reference("view", ""), &mounts)),
                "deny reference-invalid spec.mounts"
            );
        }
        let (view, again) = (
            reference("view", "demo/cache"),
            reference("again", "demo/view"),
        );
        assert_eq!(
            create(&[&source, &view], &again),
            "deny reference-invalid spec.mounts[0].mountPoint"
        );
        assert_eq!(
            create(&[&source, &again], &view),
            "warn reference-invalid spec.mounts"
        );
    }

    #[test]
    fn a_reference_to_vineyard_is_denied_across_namespaces_in_either_order() {
        let (source, vineyard) = (dataset("spec: {mounts: null}"), engine("Vineyard", ""));
        let view = with(
            &reference("view", "demo/cache"),
            "metadata: {namespace: other}",
        );
        assert_eq!(
            create(&[&source, &vineyard], &view),
            "deny reference-invalid spec.mounts[0].mountPoint"
        );
        assert_eq!(
            create(&[&source, &view], &vineyard),
            "deny reference-invalid metadata.name"
        );
    }
}
