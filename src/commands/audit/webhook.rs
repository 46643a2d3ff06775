//! Checks whether the webhook is installed, which namespaces it covers, and whether the API server
//! reaches it.
//!
//! Ready pods don't prove that the webhook is reachable: a firewall or an overlay network can block the
//! API server. So `audit` sends a probe, which is a dry run of creating an invalid Dataset.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::json;

use super::{Audit, AuditReport};
use crate::{
    cluster::DryRun,
    fluid::{
        API_VERSION, Effect, Key, Kind, Problem,
        kind::View,
        object::{Object, Resource},
        observed::{MetadataOnly, PROBE, REGISTRATION_NAME, Registration, WEBHOOK_SUFFIX},
    },
    rules::{
        Freshness::Live, Mode, Query, Rule, name_invalid, reference_invalid, registration_broken,
    },
};

/// The probe breaks both of these rules, so it still gets a finding if one of them is off.
static PROBED_RULES: [&Rule; 2] = [&name_invalid::RULE, &reference_invalid::RULE];

#[derive(Debug, PartialEq)]
enum Reachability {
    Reached,
    Broken(String),
    Unknown(String),
}

impl Audit {
    /// The webhook's configurations, mutating first. One that doesn't exist is returned as an empty
    /// registration, so that the rules can report it.
    pub(super) async fn registrations(
        &self,
        report: &mut AuditReport,
    ) -> anyhow::Result<Vec<Arc<Registration>>> {
        let mut registrations = Vec::new();
        for kind in Kind::with_view(View::Registration) {
            let Some(stored) = self.read(Query::all(kind, None), report).await? else {
                continue;
            };
            let ours = stored
                .iter()
                .filter_map(Registration::of)
                .find(|registration| registration.is_ours());
            registrations.push(ours.cloned().unwrap_or_else(|| {
                let mut absent = Registration::default();
                absent.metadata.kind = kind;
                absent.metadata.name = REGISTRATION_NAME.into();
                absent.into()
            }));
        }
        Ok(registrations)
    }

    /// The namespaces that have a cache pod among `objects`, but that the chart's `namespaceSelector`
    /// leaves out.
    pub(super) async fn uncovered_namespaces(
        &self,
        registrations: &[Arc<Registration>],
        objects: &[Object],
        report: &mut AuditReport,
    ) -> anyhow::Result<BTreeSet<String>> {
        let mut uncovered = BTreeSet::new();
        let Some(mutator) = installed(registrations, Kind::MutatingWebhookConfiguration) else {
            return Ok(uncovered);
        };
        let pods = objects
            .iter()
            .filter(|object| matches!(object, Object::Pod(pod) if pod.is_cache_pod()));
        for namespace in pods
            .map(|pod| &pod.metadata().namespace)
            .collect::<BTreeSet<_>>()
        {
            if !self.is_covered(mutator, namespace, report).await? {
                uncovered.insert(namespace.clone());
            }
        }
        Ok(uncovered)
    }

    async fn is_covered(
        &self,
        registration: &Registration,
        namespace: &str,
        report: &mut AuditReport,
    ) -> anyhow::Result<bool> {
        let query = Query::named(Kind::Namespace, &Key::cluster_scoped(namespace), Live);
        let namespaces = self.read(query, report).await?;
        Ok(namespaces
            .iter()
            .flatten()
            .filter_map(MetadataOnly::of)
            .any(|namespace| {
                !namespace.metadata.is_terminating() && registration.covers(&namespace.labels)
            }))
    }

    pub(super) async fn check_webhook(
        &self,
        registrations: &[Arc<Registration>],
        report: &mut AuditReport,
    ) -> anyhow::Result<()> {
        let rule = &registration_broken::RULE;
        let is_required = self.options.webhook_only;
        let mode = self.options.policy.modes.of(rule);
        let validator = installed(registrations, Kind::ValidatingWebhookConfiguration);
        let reachability = match validator {
            Some(validator) if is_required || self.options.probes && mode != Mode::Off => {
                Some(self.probe(validator, report).await?)
            }
            _ => None,
        };
        report.webhook_reached = reachability == Some(Reachability::Reached);

        let first_new_row = report.findings.len();
        let mut is_absence_reported = false;
        for registration in registrations {
            // If both configurations are missing, say so only once.
            if !registration.is_ours() && std::mem::replace(&mut is_absence_reported, true) {
                continue;
            }
            let object = Object::Registration(registration.clone());
            let mut outcome = self.run_rules(&object).await;
            // The probe got through, so the Service works, whatever the rule makes of it.
            if report.webhook_reached {
                outcome.findings.retain(|finding| {
                    finding.problem.path != registration_broken::SERVICE_FIELD.into()
                });
            }
            self.record(&object, outcome, report).await?;
        }
        // Report a failed probe only if no finding already gives the reason.
        let is_explained = report
            .findings
            .iter()
            .skip(first_new_row)
            .any(|row| row.finding.problem.path != "webhooks".into());
        match reachability.zip(validator) {
            Some((Reachability::Broken(how), validator)) if !is_explained => {
                let message = format!(
                    "a dry-run write didn't reach the webhook ({how}); if its pods are Ready, the API server has no route \
                     to them, so open their port in the firewall, or see the chart values hostNetwork and ports.webhook"
                );
                let problems = vec![Problem::new("webhooks[].clientConfig", message)];
                let checker = self.checker(&self.cluster);
                for finding in checker.classify(rule, Effect::Stuck, &validator.metadata, problems)
                {
                    report.push(&validator.metadata, finding);
                }
            }
            Some((Reachability::Unknown(why), _)) => {
                let notes = if is_required {
                    &mut report.errors
                } else {
                    &mut report.unseen
                };
                notes.insert(format!("the path to the webhook wasn't tried: {why}"));
            }
            _ => {}
        }
        Ok(())
    }

    async fn probe(
        &self,
        validator: &Registration,
        report: &mut AuditReport,
    ) -> anyhow::Result<Reachability> {
        if PROBED_RULES
            .iter()
            .all(|rule| self.options.policy.modes.of(rule) == Mode::Off)
        {
            return Ok(Reachability::Unknown(
                "it needs the rule name-invalid or reference-invalid".into(),
            ));
        }
        let Some(namespace) = self.covered_namespace(validator, report).await? else {
            return Ok(Reachability::Unknown(
                "the webhook covers no namespace of this audit".into(),
            ));
        };
        let dataset = json!({
            "apiVersion": API_VERSION,
            "kind": "Dataset",
            "metadata": {"name": PROBE},
            "spec": {"mounts": [{"name": "probe", "mountPoint": "dataset://incomplete"}]},
        });
        let key = Key::new(&namespace, PROBE);
        let attempt = async || match self.api.dry_run(Kind::Dataset, &key, &dataset).await {
            Ok(answer) => Reachability::of(&answer),
            Err(error) => Reachability::Unknown(error.to_string()),
        };
        // Try twice, because one call may hit a replica that is shutting down.
        Ok(match attempt().await {
            Reachability::Broken(_) => attempt().await,
            reachability => reachability,
        })
    }

    /// A namespace to send the probe to. It must be audited, and covered by the webhook.
    async fn covered_namespace(
        &self,
        validator: &Registration,
        report: &mut AuditReport,
    ) -> anyhow::Result<Option<String>> {
        let preferred = self
            .options
            .namespace
            .as_deref()
            .unwrap_or(self.api.default_namespace());
        if self.is_covered(validator, preferred, report).await? {
            return Ok(Some(preferred.into()));
        }
        if self.options.namespace.is_some() {
            return Ok(None);
        }
        for namespace in self
            .read(Query::all(Kind::Namespace, None), report)
            .await?
            .iter()
            .flatten()
        {
            let name = &namespace.metadata().name;
            if self.is_covered(validator, name, report).await? {
                return Ok(Some(name.clone()));
            }
        }
        Ok(None)
    }
}

fn installed(registrations: &[Arc<Registration>], kind: Kind) -> Option<&Registration> {
    registrations
        .iter()
        .find(|registration| registration.metadata.kind == kind && registration.is_ours())
        .map(Arc::as_ref)
}

impl Reachability {
    /// The API server doesn't say in any field which webhook answered, so this reads the messages.
    fn of(answer: &DryRun) -> Self {
        let refusal = answer.refusal.as_ref().map(ToString::to_string);
        let cites_probed_rule =
            |text: &String| PROBED_RULES.iter().any(|rule| rule.is_cited_in(text));
        match refusal {
            _ if answer
                .warnings
                .iter()
                .chain(&refusal)
                .any(cites_probed_rule) =>
            {
                Self::Reached
            }
            None => Self::Broken("it passed unchecked, as the failure policy Ignore allows".into()),
            Some(text)
                if text.contains("failed calling webhook") && text.contains(WEBHOOK_SUFFIX) =>
            {
                Self::Broken(text)
            }
            Some(_) if answer.is_not_installed => {
                Self::Unknown("Fluid's Dataset CRD isn't installed".into())
            }
            Some(text) => Self::Unknown(text),
        }
    }
}
