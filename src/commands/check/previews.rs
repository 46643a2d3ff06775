//! What each CacheRuntime's pods will get, and where each value comes from.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;

use crate::{
    commands::report::{DIM, Place, YELLOW},
    fluid::{Kind, cache_runtime::CacheRuntime, class::Class, object::Resource},
    mutate::Role,
    review::{decision::Decision, offline::Offline},
    text::{cut, one_line},
};

const VALUE_CHARS: usize = 72;

#[derive(Serialize)]
pub struct Preview {
    #[serde(flatten)]
    place: Place,
    pods: Vec<Pod>,
}

#[derive(Serialize)]
struct Pod {
    target: &'static str,
    gets: Vec<Gift>,
    skipped: Vec<String>,
}

#[derive(Serialize)]
struct Gift {
    field: &'static str,
    name: String,
    value: Value,
    from: String,
}

pub fn of(offline: &Offline) -> anyhow::Result<Vec<Preview>> {
    let previews = offline
        .objects
        .all(Kind::CacheRuntime)
        .filter_map(CacheRuntime::of)
        .map(|runtime| {
            let class = offline
                .objects
                .get(Kind::CacheRuntimeClass, &runtime.class_key())
                .and_then(Class::of)
                .map(AsRef::as_ref);
            let loader = class
                .is_none_or(|class: &Class| class.data_load().is_some())
                .then_some(Role::Loader);
            let roles = runtime
                .enabled()
                .map(|(component, _)| Role::Component(component))
                .chain(loader);
            let key = runtime.metadata.key();
            let pods = roles.map(|role| Ok(Pod::new(role, &offline.preview(&key, role, class)?)));
            Ok(Preview {
                pods: pods.collect::<anyhow::Result<_>>()?,
                place: Place::new(Kind::CacheRuntime.name(), key),
            })
        });
    previews.collect()
}

impl Pod {
    fn new(role: Role, decision: &Decision) -> Self {
        let plan = decision.patched.iter().map(|patched| &patched.plan);
        let gets = plan.flat_map(|plan| {
            plan.given.iter().map(|given| Gift {
                field: given.field.name(),
                name: given.name.clone(),
                value: plan.value(given).clone(),
                from: given.layer.to_string(),
            })
        });
        let mut pod = Self {
            target: role.name(),
            gets: gets.collect(),
            skipped: decision.skipped().into(),
        };
        if !decision.verdict.findings.is_empty() {
            pod.skipped
                .push("loaders get nothing from the class, because its data-operations declaration is invalid".into());
        }
        pod
    }
}

impl Preview {
    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        self.place.print(out, " gives its pods:")?;
        let gifts = self.pods.iter().flat_map(|pod| &pod.gets);
        let width = gifts
            .map(|gift| gift.text().chars().count())
            .max()
            .unwrap_or_default();
        for pod in &self.pods {
            writeln!(
                out,
                "  {}{}",
                pod.target,
                if pod.gets.is_empty() { ": nothing" } else { "" }
            )?;
            for gift in &pod.gets {
                writeln!(
                    out,
                    "    {:18} {:width$}  {DIM}from {}{DIM:#}",
                    gift.field,
                    gift.text(),
                    gift.from
                )?;
            }
            for skipped in &pod.skipped {
                writeln!(out, "    {YELLOW}note{YELLOW:#} {}", one_line(skipped))?;
            }
        }
        writeln!(out)
    }
}

impl Gift {
    /// The name, with the value where that is short enough to be of use.
    fn text(&self) -> String {
        let text = match self
            .value
            .as_str()
            .or(self.value.get("value").and_then(Value::as_str))
        {
            Some(value) => format!("{}={value}", self.name),
            None => self.name.clone(),
        };
        one_line(&cut(&text, VALUE_CHARS))
    }
}
