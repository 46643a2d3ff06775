//! What the operator has decided, and which Fluid the verdicts are for.

use std::{collections::BTreeMap, str::FromStr};

use super::Rule;
use crate::{
    fluid::{
        Kind,
        installation::Installation,
        version::{On, Version},
    },
    rules::RULES,
    text::quote,
};

const ALL: &str = "all";

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub modes: Modes,
    pub fluid: Installation,
    /// With this, only what would be newly wrong on that Fluid is reported.
    pub upgrade_to: Option<Version>,
    /// `None` unless a flag or the webhook's registration has said.
    pub all_engines: Option<bool>,
    /// Whether `sync` keeps running pods up to date.
    pub has_sync: bool,
}

impl Policy {
    /// Whether every engine's pods are patched, not only a CacheRuntime's.
    pub fn patches_all_engines(&self) -> bool {
        self.all_engines.unwrap_or(true)
    }

    /// Whether something may be so on the Fluid that acts on this kind.
    pub fn may_hold(&self, on: On, kind: Kind) -> bool {
        self.fluid
            .version(kind)
            .releases()
            .iter()
            .any(|release| on.has(*release))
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
pub struct Setting(&'static str, Mode);

impl FromStr for Setting {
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

#[derive(Clone, Debug, Default)]
pub struct Modes(BTreeMap<&'static str, Mode>);

impl Modes {
    pub fn of(&self, rule: &Rule) -> Mode {
        self.chosen(rule).unwrap_or(rule.default)
    }

    /// The mode that the operator has set, for this rule or else for all.
    pub fn chosen(&self, rule: &Rule) -> Option<Mode> {
        self.0.get(rule.id).or_else(|| self.0.get(ALL)).copied()
    }
}

impl FromIterator<Setting> for Modes {
    fn from_iter<I: IntoIterator<Item = Setting>>(settings: I) -> Self {
        Self(
            settings
                .into_iter()
                .map(|Setting(id, mode)| (id, mode))
                .collect(),
        )
    }
}
