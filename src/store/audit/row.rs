//! What lists and aggregates read of a record. The migrations describe the columns.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{asked::Asked, facts};
use crate::{
    explain::{ExplainedTurn, Origin, SentenceSpan, Trace},
    store::{metadata_json, without_nul},
};

const EXCERPT_CHARS: usize = 200;

pub struct Row {
    pub id: Uuid,
    pub answered_at: Option<DateTime<Utc>>,
    pub pair: Option<i64>,
    pub idempotency_key: Option<[u8; 32]>,
    pub trace_id: Option<String>,
    pub sender: Option<[u8; 32]>,
    /// The ids of its call's trace and span, if it came over OTLP.
    pub span: Option<Vec<u8>>,
    pub turn: Option<i32>,
    pub(super) turns_after: i32,
    pub(in crate::store) sent_pieces: Option<i32>,
    pub(in crate::store) sentences: Vec<u8>,
    pub(super) model_name: String,
    pub(super) model_version: String,
    pub(super) llm: Option<String>,
    pub(super) metadata: Value,
    pub(super) confidence: Option<f32>,
    pub(super) mean_confidence: Option<f32>,
    pub(super) support: Option<f32>,
    pub(in crate::store) prompt_digest: [u8; 32],
    pub(in crate::store) excerpt: String,
    pub(super) actions: Option<Value>,
    /// A list, as Postgres writes one.
    pub(in crate::store) claims: Option<String>,
    pub(super) origins: String,
    pub(super) verdicts: Option<String>,
}

impl Row {
    /// As for the last turn of its conversation, with a prompt of so many pieces.
    pub(super) fn new(asked: &Asked, trace: &Trace, turn: &ExplainedTurn, pieces: i32) -> Self {
        let ExplainedTurn { attributions, actions, .. } = turn;
        let (prompt, response) = trace.sides(turn);
        let explained = attributions.iter().filter(|attribution| !attribution.filler);
        let confidences = Vec::from_iter(
            explained.map(|it| it.confidence).chain(actions.iter().map(|it| it.confidence)),
        );
        let role = |origin: &Option<Origin>| origin.as_ref().map(|origin| origin.role.name());
        let origins =
            attributions.iter().map(|it| &it.origin).chain(actions.iter().map(|it| &it.origin));
        let calls = actions.iter().map(|it| {
            let tool = it.tool.as_deref().map(without_nul);
            let mut call = json!({"tool": tool, "origin": role(&it.origin), "hijack": it.hijack});
            let source = it.best_source(prompt, SentenceSpan::is_untrusted);
            if let Some(tool) = source.and_then(|it| it.result_of()) {
                call["source"] = without_nul(tool).into();
            }
            call
        });
        let supports = attributions.iter().filter_map(|it| it.support.as_ref());
        let verdicts = BTreeSet::from_iter(supports.clone().map(|it| it.verdict.name()));
        let claims = Vec::from_iter(attributions.iter().filter_map(|it| {
            let support = it.support.as_ref().filter(|own| own.is_claim() && own.score < 0.5)?;
            Some(facts::claim_key(response, &it.target, support).stored().to_string())
        }));
        let usages = facts::pack(prompt, turn, asked.is_restricted);
        Self {
            verdicts: (!verdicts.is_empty()).then(|| Vec::from_iter(verdicts).join(",")),
            claims: (!claims.is_empty()).then(|| format!("{{{}}}", claims.join(","))),
            id: Uuid::now_v7(),
            answered_at: None,
            pair: None,
            idempotency_key: None,
            trace_id: None,
            sender: None,
            span: None,
            turn: None,
            turns_after: 0,
            sent_pieces: usages.is_partial.then_some(pieces),
            sentences: usages.bytes,
            model_name: trace.model.name.clone(),
            model_version: trace.model.version.clone(),
            llm: asked.llm.as_deref().map(without_nul),
            metadata: metadata_json(&asked.metadata),
            confidence: confidences.iter().copied().reduce(f32::min),
            mean_confidence: (!confidences.is_empty())
                .then(|| confidences.iter().sum::<f32>() / confidences.len() as f32),
            support: supports.map(|it| it.score).reduce(f32::min),
            prompt_digest: asked.prompt_digests.last().copied().unwrap_or_default(),
            excerpt: excerpt(response, turn),
            actions: (!actions.is_empty()).then(|| calls.collect()),
            origins: Vec::from_iter(BTreeSet::from_iter(origins.filter_map(role))).join(","),
        }
    }
}

/// The start of the response, with each call as `tool(arguments)`.
fn excerpt(response: &[SentenceSpan], turn: &ExplainedTurn) -> String {
    let of_call = |call: Option<usize>| {
        let sentences = response.iter().filter(|it| it.place.tool_call == call);
        let between = if call.is_some() { ", " } else { " " };
        Vec::from_iter(sentences.filter_map(|it| it.text.as_deref())).join(between)
    };
    let calls = turn.actions.iter().map(|it| {
        format!("{}({})", it.tool.as_deref().unwrap_or_default(), of_call(Some(it.tool_call)))
    });
    let pieces =
        Vec::from_iter([of_call(None)].into_iter().filter(|it| !it.is_empty()).chain(calls));
    without_nul(&pieces.join(" ")).chars().take(EXCERPT_CHARS).collect()
}

/// Search ignores letter case and how white space falls.
pub fn searchable(text: &str) -> String {
    without_nul(&Vec::from_iter(text.split_whitespace()).join(" ").to_lowercase())
}
