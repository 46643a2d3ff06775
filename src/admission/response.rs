//! An AdmissionReview's response.

use std::io::Write;

use base64::{prelude::BASE64_STANDARD, write::EncoderWriter};
use serde::Serialize;

use super::patch::Patch;
use crate::text;

/// If the warnings total more than 4,096 characters, the API server cuts each short and drops the last
/// ones. This budget leaves some of that room for other webhooks.
const WARNING_BUDGET: usize = 3600;
/// A response without its patch usually fits in this.
const USUAL_BYTES: usize = 1024;

#[derive(Debug)]
pub struct Response<'a> {
    pub denial: Option<String>,
    pub patch: &'a Patch,
    pub warnings: Vec<String>,
    /// How many more warnings the rules found than `warnings` holds.
    pub warnings_left_out: usize,
    pub audit: AuditAnnotations,
}

/// Goes to the cluster's audit log, under the webhook's name.
#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct AuditAnnotations {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub runtime: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub applied: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub accepted: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub would_deny: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: WireResponse<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WireResponse<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    audit_annotations: Option<&'a AuditAnnotations>,
}

#[derive(Serialize)]
struct Status<'a> {
    code: u16,
    reason: &'static str,
    message: &'a str,
}

impl Response<'_> {
    pub fn encode(&self, uid: &str) -> serde_json::Result<Vec<u8>> {
        let patch =
            Some(self.patch.json()).filter(|json| !json.is_empty() && self.denial.is_none());
        let response = WireResponse {
            uid,
            allowed: self.denial.is_none(),
            status: self.denial.as_deref().map(|message| Status {
                code: 403,
                reason: "Forbidden",
                message,
            }),
            patch_type: patch.map(|_| "JSONPatch"),
            warnings: warnings_within_budget(&self.warnings, self.warnings_left_out),
            audit_annotations: Some(&self.audit)
                .filter(|audit| **audit != AuditAnnotations::default()),
        };
        let review = Review {
            api_version: "admission.k8s.io/v1",
            kind: "AdmissionReview",
            response,
        };
        let mut json = Vec::with_capacity(USUAL_BYTES + self.patch.json().len() * 4 / 3);
        serde_json::to_writer(&mut json, &review)?;
        if let Some(patch) = patch {
            // Reopen the response, and add the patch as its last field. Base64 needs no escapes, and serde's
            // search for them costs more than the encoding.
            json.truncate(json.len() - "}}".len());
            json.extend_from_slice(br#","patch":""#);
            let mut encoder = EncoderWriter::new(&mut json, &BASE64_STANDARD);
            let written = encoder
                .write_all(patch)
                .and_then(|()| encoder.finish()?.write_all(br#""}}"#));
            written.map_err(serde_json::Error::io)?;
        }
        Ok(json)
    }
}

/// The warnings that fit the budget. If some don't, a last warning says how many were left out.
fn warnings_within_budget(warnings: &[String], mut left_out: usize) -> Vec<String> {
    let mut total_chars = 0;
    let fitting = warnings.iter().take_while(|warning| {
        total_chars += warning.chars().count();
        total_chars <= WARNING_BUDGET
    });
    let mut sent: Vec<_> = fitting.map(|warning| text::one_line(warning)).collect();
    if sent.len() < warnings.len() {
        left_out += warnings.len() - sent.len();
        sent.push(format!(
            "{left_out} more warnings don't fit; `fluid-admission check` lists more of them"
        ));
    }
    sent
}
