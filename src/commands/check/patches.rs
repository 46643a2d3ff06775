//! The patch that a Pod, a Job or an AdmissionReview in the input would get.

use std::io::{self, Write};

use json_patch::PatchOperation;
use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

use super::fix::print_hunks;
use crate::{
    admission::workload::{Json, Template, Workload},
    commands::report::{Place, Row, YELLOW},
    fluid::{Key, Kind},
    manifests::Document,
    review::{
        decision::{Decision, Outcome},
        offline::Offline,
        question::{Question, Review},
    },
    text::one_line,
};

#[derive(Serialize)]
pub struct Patched {
    #[serde(flatten)]
    place: Place,
    patch: Vec<PatchOperation>,
    skipped: Vec<String>,
    #[serde(skip)]
    diff: String,
}

/// Adds what the rules find to `rows`.
pub fn of(
    document: &Document,
    offline: &Offline,
    rows: &mut Vec<Row>,
) -> anyhow::Result<Option<Patched>> {
    let in_file = |error: anyhow::Error| {
        // serde's position is in our one-line copy of the document, not in the file.
        let message = error.to_string();
        document.error(
            message
                .split(" at line 1 column ")
                .next()
                .unwrap_or_default(),
        )
    };
    if document.is_review() {
        return Ok(of_review(document, offline, rows).map_err(in_file)?);
    }
    let Some(kind @ (Kind::Pod | Kind::Job)) = document.kind() else {
        return Ok(None);
    };
    let (workload, text): (Workload<'_>, _) = (document.view()?, document.json.to_string());
    if kind == Kind::Pod {
        // Finds the line of a wrong type in the parts that a `Workload` skips.
        document.view::<Template<'_>>()?;
    }
    let question = Question::patch(kind, &document.namespace, &workload, Json::Object(&text));
    let decision = offline.decide(&question.map_err(|error| in_file(error.into()))?);
    let place = Place::new(kind.name(), Key::new(&document.namespace, &workload.name()))
        .in_file(document.file());
    Patched::new(place, &decision, &mut document.json.clone(), rows)
}

/// Passes the review through both webhooks, as the API server does.
fn of_review(
    document: &Document,
    offline: &Offline,
    rows: &mut Vec<Row>,
) -> anyhow::Result<Option<Patched>> {
    let mut json = document.json.clone();
    let text = json.to_string();
    let review = Review::to_mutate(&text)?;
    let subject = review.subject();
    let place = Place::new(
        subject.kind.map_or("other", Kind::name),
        Key::new(&subject.namespace, &subject.name),
    )
    .in_file(document.file());

    let mut absent = Value::Null;
    let object = json.pointer_mut("/request/object").unwrap_or(&mut absent);
    let patched = Patched::new(
        place.clone(),
        &offline.decide(&review.question()?),
        object,
        rows,
    )?;
    let judged = offline.decide(&Review::to_validate(&json.to_string())?.question()?);
    rows.extend(
        judged
            .verdict
            .findings
            .into_iter()
            .map(|finding| place.row(finding)),
    );
    Ok(patched)
}

impl Patched {
    /// Applies the decision's patch to `object`. `None` if the object is none of ours.
    fn new(
        place: Place,
        decision: &Decision,
        object: &mut Value,
        rows: &mut Vec<Row>,
    ) -> anyhow::Result<Option<Self>> {
        rows.extend(
            decision
                .verdict
                .findings
                .iter()
                .map(|finding| place.row(finding.clone())),
        );
        let is_ours = decision.patched.is_some() || !decision.patch().is_empty();
        if !is_ours || decision.outcome() == Outcome::Denied {
            return Ok(None);
        }
        let before = serde_saphyr::to_string(&*object)?;
        decision.patch().apply(object)?;
        let after = serde_saphyr::to_string(&*object)?;
        Ok(Some(Self {
            place,
            patch: decision.patch().operations().into(),
            skipped: decision.skipped().into(),
            diff: TextDiff::from_lines(&before, &after)
                .unified_diff()
                .to_string(),
        }))
    }

    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        self.place.print(
            out,
            if self.patch.is_empty() {
                " is left as it is"
            } else {
                " is patched:"
            },
        )?;
        print_hunks(&self.diff, out)?;
        for skipped in &self.skipped {
            writeln!(out, "  {YELLOW}note{YELLOW:#} {}", one_line(skipped))?;
        }
        writeln!(out)
    }
}
