//! A ThinRuntime and its profile.

use super::fails;
use crate::{
    fluid::{
        Kind, Problem,
        dataset::Dataset,
        engines::Setup,
        runtime::{Part, Profile, Runtime},
    },
    rules::{Checked, Context},
};

const POST_START: &str = "fuse.lifecycle.postStart";

fn post_start() -> Problem {
    fails(
        format!("spec.{POST_START}"),
        "Fluid allows only preStop",
        "do this in the container's command",
    )
}

pub(super) fn faults(setup: &Setup<'_>) -> Vec<Problem> {
    if setup.kind() != Kind::ThinRuntime {
        return Vec::new();
    }
    let (spec, mut problems) = (setup.spec(), Vec::new());
    if setup.profile.is_some_and(|profile| {
        [&*profile.spec, spec]
            .iter()
            .all(|spec| spec.part(Part::Fuse).image.is_empty())
    }) {
        problems.push(fails(
            "spec.fuse.image",
            "neither the ThinRuntime nor its profile names an image",
            "set it on one of them",
        ));
    }
    if spec.part(Part::Worker).enabled {
        problems.push(fails(
            "spec.worker.enabled",
            "with this set, Fluid waits for workers that it never creates",
            "remove spec.worker",
        ));
    }
    if setup.runtime.spec.raw.at(POST_START).has_content() {
        problems.push(post_start());
    }
    problems
}

pub(super) fn of_profile(profile: &Profile, cx: &mut Context<'_>) -> Checked {
    cx.report_all(super::values::of_spec(
        profile.metadata.kind,
        &profile.spec.raw,
    ));
    cx.report_all(
        profile
            .spec
            .raw
            .at(POST_START)
            .has_content()
            .then(post_start),
    );
    Ok(())
}

pub(super) fn without_profile(runtime: &Runtime, dataset: &Dataset) -> Vec<Problem> {
    let is_bare = runtime.metadata.kind == Kind::ThinRuntime && runtime.profile_key().is_none();
    // One that Fluid made for a reference is its own business.
    let is_fluids = runtime.metadata.owners(Kind::Dataset).next().is_some();
    Vec::from_iter((is_bare && !is_fluids && !dataset.is_reference()).then(|| {
        fails(
            "spec.profileName",
            "only a reference Dataset's ThinRuntime can do without a profile",
            "name a ThinRuntimeProfile",
        )
    }))
}
