//! The administrator's settings, and the Fluid that the rules are run for.

use std::{collections::BTreeMap, str::FromStr};

use super::Rule;
use crate::{
    fluid::{
        Kind,
        installation::Installation,
        version::{FluidVersion, VersionRange},
    },
    rules::RULES,
    text::quote,
};

const ALL: &str = "all";

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub modes: Modes,
    /// The version and the settings of the Fluid that is installed.
    pub fluid: Installation,
    /// With this, only what would be newly wrong on that Fluid is reported.
    pub upgrade_to: Option<FluidVersion>,
    /// From `--all-engines` or the webhook's registration. See [`Self::patches_all_engines`].
    pub all_engines: Option<bool>,
    /// Whether `sync` keeps running pods up to date.
    pub has_sync: bool,
}

impl Policy {
    /// Whether every engine's pods are patched, not only a CacheRuntime's.
    pub fn patches_all_engines(&self) -> bool {
        self.all_engines.unwrap_or(true)
    }

    /// Whether the controller of this kind may have one of these versions.
    pub fn may_have_version(&self, versions: VersionRange, kind: Kind) -> bool {
        self.fluid
            .version(kind)
            .releases()
            .iter()
            .any(|release| versions.has(*release))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Deny,
    Warn,
    Off,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Deny => "deny",
            Self::Warn => "warn",
            Self::Off => "off",
        }
    }
}

/// One `--rule ID=MODE`.
#[derive(Clone, Copy, Debug)]
pub struct ModeFlag(&'static str, Mode);

impl ModeFlag {
    pub fn is_for_all(&self) -> bool {
        self.0 == ALL
    }
}

impl FromStr for ModeFlag {
    type Err = String;

    fn from_str(setting: &str) -> Result<Self, String> {
        let (id, mode) = setting.split_once('=').unwrap_or((setting, ""));
        let ids: Vec<_> = RULES.iter().map(|rule| rule.id).collect();
        let known = ids.iter().chain([&ALL]).find(|known| **known == id.trim());
        let known = known.ok_or_else(|| {
            format!(
                "unknown rule {}; the rules are {}",
                quote(id),
                ids.join(", ")
            )
        })?;
        let mut modes = [Mode::Deny, Mode::Warn, Mode::Off].into_iter();
        let mode = modes.find(|known| known.name() == mode.trim());
        let mode = mode.ok_or_else(|| format!("expected {id}=deny, {id}=warn or {id}=off"))?;
        Ok(Self(known, mode))
    }
}

/// The modes that the administrator has set, by rule id.
#[derive(Clone, Debug, Default)]
pub struct Modes(BTreeMap<&'static str, Mode>);

impl Modes {
    pub fn of(&self, rule: &Rule) -> Mode {
        self.chosen(rule).unwrap_or(rule.default)
    }

    /// The mode that the administrator has set, for this rule or else for `all`.
    pub fn chosen(&self, rule: &Rule) -> Option<Mode> {
        self.0.get(rule.id).or_else(|| self.0.get(ALL)).copied()
    }
}

impl FromIterator<ModeFlag> for Modes {
    fn from_iter<I: IntoIterator<Item = ModeFlag>>(settings: I) -> Self {
        Self(
            settings
                .into_iter()
                .map(|ModeFlag(id, mode)| (id, mode))
                .collect(),
        )
    }
}
