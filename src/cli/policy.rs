//! The flags that say which Fluid to check against. Every command that runs the rules has them.

use std::str::FromStr;

use crate::{
    fluid::{
        installation::{DEFAULT_NAMESPACE, Installation},
        version::FluidVersion,
    },
    rules::{ModeFlag, Policy},
};

#[derive(clap::Args)]
#[command(next_help_heading = "Fluid")]
pub struct FluidArgs {
    /// The Fluid to judge for: auto, any, or a version such as 1.0.8 or 1.1. auto reads Fluid's
    /// Deployments, and means any where it finds none [default: auto]
    #[arg(long, value_name = "VERSION", env = "FLUID_ADMISSION_FLUID_VERSION")]
    pub(super) fluid_version: Option<VersionFlag>,

    /// The namespace of Fluid's controllers [default: fluid-system]
    #[arg(long, value_name = "NAMESPACE", env = "FLUID_ADMISSION_FLUID_NAMESPACE", value_parser = super::namespace)]
    pub(super) fluid_namespace: Option<String>,

    /// Whether the webhook patches the pods and Jobs of every engine, not only those of a
    /// CacheRuntime [default: true, or for audit and explain what the chart has]
    #[arg(
        long,
        value_name = "BOOL",
        env = "FLUID_ADMISSION_ALL_ENGINES",
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = "true"
    )]
    pub(super) all_engines: Option<bool>,

    /// `sync` runs in the cluster, so an edit of podMetadata reaches running pods and needs no warning
    #[arg(long, value_name = "BOOL", env = "FLUID_ADMISSION_WITH_SYNC", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub(super) with_sync: Option<bool>,
}

/// The value of `--fluid-version`. `None` for `auto`.
#[derive(Clone, Copy)]
pub struct VersionFlag(Option<FluidVersion>);

impl FromStr for VersionFlag {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let version = (text != "auto").then(|| text.parse());
        version.transpose().map(Self)
    }
}

impl FluidArgs {
    pub fn policy(self, rules: Vec<ModeFlag>) -> Policy {
        Policy {
            modes: rules.into_iter().collect(),
            fluid: Installation::new(
                (self.fluid_namespace).unwrap_or_else(|| DEFAULT_NAMESPACE.into()),
                self.fluid_version.and_then(|flag| flag.0),
            ),
            all_engines: self.all_engines,
            has_sync: self.with_sync == Some(true),
            ..Policy::default()
        }
    }
}

/// Parses the value of `--upgrade-to`, which must be a specific version.
pub fn release(text: &str) -> Result<FluidVersion, &'static str> {
    match text.parse()? {
        FluidVersion::Any | FluidVersion::Older => {
            Err("expected a version from 1.0.0 on, such as 1.1")
        }
        version @ FluidVersion::Of(_) => Ok(version),
    }
}
