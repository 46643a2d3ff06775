//! The patch that a Pod, a Job or an AdmissionReview in the input would get.

use std::io::{self, Write};

use json_patch::PatchOperation;
use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

use super::{diff::print_hunks, located::LocatedFinding, placeholders, staged::classify};
use crate::{
    admission::workload::{JobPodTemplate, PodOrJob, SourceJson},
    commands::report::{ObjectRef, Row, YELLOW},
    fluid::{Key, Kind},
    k8s::decode::{self, Mistyped},
    manifests::{Document, Manifest},
    review::{
        decision::{Decision, Outcome},
        evaluation::{Evaluation, Review},
        offline::Offline,
    },
    rules::schema_invalid,
    text::one_line,
};

#[derive(Serialize)]
pub struct PatchPreview {
    #[serde(flatten)]
    object_ref: ObjectRef,
    patch: Vec<PatchOperation>,
    skipped: Vec<String>,
    #[serde(skip)]
    diff: String,
}

/// The previews of one run. Each pod repeats what its runtime gives it, so together they could be far larger
/// than the input.
#[derive(Default)]
pub struct PatchPreviews {
    pub shown: Vec<PatchPreview>,
    /// How many manifests came after the limit was reached.
    pub left_out: usize,
    is_wanted: bool,
    bytes_left: usize,
}

impl PatchPreviews {
    /// The patches may take this much, and [`Self::BYTES_PER_BYTE`] more for each byte of their manifests.
    const FREE_BYTES: usize = 1 << 20;
    const BYTES_PER_BYTE: usize = 4;

    pub fn new(is_wanted: bool) -> Self {
        Self {
            is_wanted,
            bytes_left: Self::FREE_BYTES,
            ..Self::default()
        }
    }

    /// Previews the patch of a Pod, a Job or an AdmissionReview, and returns its findings.
    pub fn add(
        &mut self,
        order: usize,
        manifest: &Manifest,
        offline: &Offline,
    ) -> anyhow::Result<Vec<LocatedFinding>> {
        let document = manifest.open();
        let is_shown = self.is_wanted && self.bytes_left > 0;
        self.left_out += usize::from(self.is_wanted && !is_shown);
        let is_fluids = is_fluid_workload(&document);
        if !is_shown && !is_fluids && !document.is_review() {
            return Ok(Vec::new());
        }
        let mut rows = Vec::new();
        match preview(&document, offline, &mut rows) {
            Ok(Some(patched)) if is_shown => {
                let owner = patched
                    .decision
                    .patched
                    .as_ref()
                    .and_then(|pod| pod.owner.as_ref());
                let is_uncertain = (owner.zip(offline.store.as_ref()))
                    .is_some_and(|(owner, store)| placeholders::reach_pods_of(owner, store));
                let mut preview = PatchPreview::new(patched)?;
                preview.skipped.retain(|_| !is_uncertain);
                let earned = Self::BYTES_PER_BYTE * manifest.text().len();
                self.bytes_left = (self.bytes_left + earned).saturating_sub(preview.diff.len());
                self.shown.push(preview);
            }
            Err(error) if is_fluids => {
                let mistyped: Mistyped = error.downcast().map_err(|error| {
                    // Drop serde's position, which is in a one-line copy of the document and not in the file.
                    document.error(decode::without_position(&error.to_string()))
                })?;
                let problem = mistyped.problem_in(&document.json);
                let found = classify(
                    &schema_invalid::RULE,
                    &offline.policy,
                    manifest,
                    vec![problem],
                );
                return Ok(LocatedFinding::all(order, manifest, found));
            }
            Ok(_) | Err(_) => {}
        }
        Ok(LocatedFinding::of_rows(order, manifest, rows))
    }
}

/// Whether this is a Pod or Job with Fluid's labels, or an AdmissionReview that may be meant for the webhook.
/// The errors of anything else are ignored.
fn is_fluid_workload(workload: &Document) -> bool {
    let labels = ["/metadata/labels", "/spec/template/metadata/labels"].into_iter();
    let labels = labels.filter_map(|pointer| workload.json.pointer(pointer)?.as_object());
    let mut keys = labels.flat_map(serde_json::Map::keys);
    workload.is_review() && (workload.is_from_stream() || workload.text().contains("fluid.io"))
        || keys.any(|key| key == "fluid.io/managed-by" || key.starts_with("cacheruntime.fluid.io/"))
}

/// An object that the webhook would admit and may patch, as it is before that.
struct Patched {
    object_ref: ObjectRef,
    object: Value,
    decision: Decision,
}

/// Finds the document's patch, and adds the rules' findings to `rows`.
fn preview(
    document: &Document,
    offline: &Offline,
    rows: &mut Vec<Row>,
) -> anyhow::Result<Option<Patched>> {
    let Some(kind @ (Kind::Pod | Kind::Job)) = document.kind() else {
        return preview_review(document, offline, rows);
    };
    let workload: PodOrJob<'_> = decode::typed(&document.json)?;
    let text = document.json.to_string();
    if kind == Kind::Pod {
        // `PodOrJob` skips some fields. Parse them too, so that a wrong type there is reported with its
        // line.
        decode::typed::<JobPodTemplate<'_>>(&document.json)?;
    }
    let evaluation = Evaluation::patch(
        kind,
        &document.namespace,
        &workload,
        SourceJson::Object(&text),
    )?;
    let object_ref = ObjectRef::new(kind.name(), Key::new(&document.namespace, &workload.name()))
        .in_file(document.file());
    let decision = offline.decide(&evaluation);
    Ok(Patched::new(object_ref, &document.json, decision, rows))
}

/// Passes the review through both webhooks, as the API server does.
fn preview_review(
    document: &Document,
    offline: &Offline,
    rows: &mut Vec<Row>,
) -> anyhow::Result<Option<Patched>> {
    let mut json = document.json.clone();
    let text = json.to_string();
    let review = Review::to_mutate(&text)?;
    let info = review.info();
    let object_ref = ObjectRef::new(
        info.kind.map_or("other", Kind::name),
        Key::new(&info.namespace, &info.name),
    )
    .in_file(document.file());

    let mut absent = Value::Null;
    let object = json.pointer_mut("/request/object").unwrap_or(&mut absent);
    let decision = offline.decide(&review.evaluation()?);
    let patched = Patched::new(object_ref.clone(), object, decision, rows);
    if let Some(patched) = &patched {
        patched.decision.patch().apply(object)?;
    }
    let decision = offline.decide(&Review::to_validate(&json.to_string())?.evaluation()?);
    rows.extend(
        decision
            .verdict
            .findings
            .into_iter()
            .map(|finding| object_ref.row(finding)),
    );
    Ok(patched)
}

impl Patched {
    /// `None` if the webhook doesn't patch such an object, or denies it.
    fn new(
        object_ref: ObjectRef,
        object: &Value,
        decision: Decision,
        rows: &mut Vec<Row>,
    ) -> Option<Self> {
        let findings = decision.verdict.findings.iter();
        rows.extend(findings.map(|finding| object_ref.row(finding.clone())));
        let is_patch_target = decision.patched.is_some() || !decision.patch().is_empty();
        (is_patch_target && decision.outcome() != Outcome::Denied).then(|| Self {
            object_ref,
            object: object.clone(),
            decision,
        })
    }
}

impl PatchPreview {
    fn new(
        Patched {
            object_ref,
            mut object,
            decision,
        }: Patched,
    ) -> anyhow::Result<Self> {
        let before = serde_saphyr::to_string(&object)?;
        decision.patch().apply(&mut object)?;
        let after = serde_saphyr::to_string(&object)?;
        Ok(Self {
            object_ref,
            patch: decision.patch().operations(),
            skipped: decision.skipped().into(),
            diff: TextDiff::from_lines(&before, &after)
                .unified_diff()
                .to_string(),
        })
    }

    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        self.object_ref.print(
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
