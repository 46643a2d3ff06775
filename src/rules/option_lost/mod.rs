//! An option, property or credential that Fluid drops, replaces or gives to the wrong mount.

mod alluxio;
mod jindo;

use indoc::indoc;

use super::{EngineCheck, Example, Help, Mode, Rule, Scenario};
use crate::{
    fluid::{
        Effect::LosesSetting,
        Kind, Problem,
        engines::{EngineInputs, Quirk},
        runtime::RuntimePart,
    },
    k8s::path::Path,
};

pub static RULE: Rule = Rule {
    id: "option-lost",
    default: Mode::Warn,
    help: HELP,
    checks: &[
        &EngineCheck(LosesSetting, alluxio::lost_settings),
        &EngineCheck(LosesSetting, jindo::lost_settings),
        &EngineCheck(LosesSetting, mixed_mount_options),
        &EngineCheck(LosesSetting, split_juicefs_options),
    ],
};

const HELP: Help = Help {
    summary: "Fluid drops or replaces an option, a property or a credential",
    why: indoc! {"
        Fluid doesn't pass every key to the engine as you wrote it. It overwrites some of
        Alluxio's properties. It gives Jindo only one Secret and one S3 endpoint, however many
        mounts there are. The Dataset may become Bound, and then fail to read its storage.

        The warning says where the setting does work.
    "},
    example: Example {
        scenario: Scenario::Apply,
        given: "",
        wrong: indoc! {r#"
            apiVersion: data.fluid.io/v1alpha1
            kind: AlluxioRuntime
            metadata: {name: imagenet}
            spec:
              properties:
                alluxio.user.file.replication.max: "3"  # Fluid sets this to 1
        "#},
        right: indoc! {"
            apiVersion: data.fluid.io/v1alpha1
            kind: AlluxioRuntime
            metadata: {name: imagenet}
            spec:
              data: {replicas: 3}
        "},
    },
};

fn mixed_mount_options(inputs: &EngineInputs<'_>) -> Vec<Problem> {
    inputs.if_quirk(Quirk::MixesMountOptions, || {
        let dataset = inputs.dataset.filter(|dataset| !dataset.spec.shared_options.is_empty())?;
        let mut remote = dataset.spec.mounts.iter().filter(|mount| !mount.is_native());
        let first = remote.next()?;
        let message = "beside these, Fluid gives one mount's options and credentials to the others too; repeat these in \
                       each mount's options instead";
        remote
            .any(|mount| mount.options != first.options || mount.encrypt_options != first.encrypt_options)
            .then(|| Problem::new("spec.sharedOptions", message).in_object(&dataset.metadata))
    })
}

/// Fluid joins a part's options into one argument of a shell command. It quotes that argument only if it has
/// one of the shell's operators.
fn split_juicefs_options(inputs: &EngineInputs<'_>) -> Vec<Problem> {
    let mut problems = Vec::new();
    for part in [RuntimePart::Worker, RuntimePart::Fuse] {
        let options = &inputs.spec().part(part).options;
        let is_quoted = || {
            (options.iter()).any(|(_, value)| {
                value.contains(['$', '`', '&', ';', '>', '|', '(', ')', '\'', '"'])
            })
        };
        if inputs.kind() == Kind::JuiceFSRuntime && !is_quoted() {
            let split = options.iter().filter(|(_, value)| value.contains(' '));
            problems.extend(split.map(|(key, _)| {
                let message = "the mount command ends its options at a space, so it loses some of them; remove the space";
                Problem::new(Path::from(format!("spec.{part}.options")).key(key), message)
            }));
        }
    }
    problems
}
