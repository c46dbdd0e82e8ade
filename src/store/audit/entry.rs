//! An audit record, ready to be written.

use std::collections::{BTreeSet, HashSet};

use chrono::{DateTime, Utc};
use serde_json::{Value, json};
use sqlx::PgConnection;
use uuid::Uuid;

use super::{asked::Asked, facts, masked};
use crate::{
    explain::{Explanation, Origin, SentenceSpan},
    store::{Result, metadata_json, without_nul},
};

const EXCERPT_CHARS: usize = 200;

pub struct Entry {
    pub row: Row,
    pub(in crate::store) search_text: String,
    pub request: String,
    pub reply: String,
}

/// What lists and aggregates read of a record. The migrations describe the columns.
pub struct Row {
    pub id: Uuid,
    pub answered_at: Option<DateTime<Utc>>,
    pub pair: Option<i64>,
    pub idempotency_key: Option<[u8; 32]>,
    pub trace_id: Option<String>,
    pub sender: Option<[u8; 32]>,
    pub turn: Option<i32>,
    pub(super) turns_after: i32,
    pub(super) conversation: Option<Uuid>,
    pub(in crate::store) sent_bytes: Option<i32>,
    pub(in crate::store) sentences: Vec<u8>,
    pub(super) model_name: String,
    pub(super) model_version: String,
    llm: Option<String>,
    pub(super) metadata: Value,
    confidence: Option<f32>,
    mean_confidence: Option<f32>,
    support: Option<f32>,
    pub(in crate::store) prompt_digest: [u8; 32],
    pub(in crate::store) excerpt: String,
    actions: Option<Value>,
    origins: String,
    verdicts: Option<String>,
}

impl Entry {
    /// `explanation` is of the last turn, and must not be compact.
    pub fn new(asked: Asked, explanation: &Explanation) -> Result<Self> {
        let explanation = &*masked::explanation(explanation, asked.secrets.as_ref())?;
        let sentences =
            [texts(&explanation.prompt_sentences), texts(&explanation.response_sentences)];
        Ok(Self {
            row: Row::new(&asked, explanation),
            search_text: searchable(&sentences.concat().join(" ")),
            request: asked.request,
            reply: serde_json::to_string(explanation)?,
        })
    }
}

impl Row {
    pub(super) fn new(asked: &Asked, explanation: &Explanation) -> Self {
        let Explanation { attributions, actions, turn, .. } = explanation;
        let explained = attributions.iter().filter(|attribution| !attribution.filler);
        let confidences = Vec::from_iter(
            explained.map(|it| it.confidence).chain(actions.iter().map(|it| it.confidence)),
        );
        let role = |origin: &Option<Origin>| origin.as_ref().map(|origin| origin.role.name());
        let origins =
            attributions.iter().map(|it| &it.origin).chain(actions.iter().map(|it| &it.origin));
        let calls = actions.iter().map(|it| {
            let tool = it.tool.as_deref().map(without_nul);
            json!({"tool": tool, "origin": role(&it.origin), "hijack": it.hijack})
        });
        let digest =
            turn.map_or(asked.prompt_digests.last(), |turn| asked.prompt_digests.get(turn));
        let verdicts = BTreeSet::from_iter(
            attributions.iter().filter_map(|it| Some(it.support.as_ref()?.verdict.name())),
        );
        Self {
            verdicts: (!verdicts.is_empty()).then(|| Vec::from_iter(verdicts).join(",")),
            id: Uuid::now_v7(),
            answered_at: None,
            pair: None,
            idempotency_key: None,
            trace_id: None,
            sender: None,
            turn: turn.map(|turn| turn as i32),
            turns_after: 0,
            conversation: None,
            sent_bytes: None,
            sentences: facts::pack(explanation, asked.is_restricted),
            model_name: explanation.model.name.clone(),
            model_version: explanation.model.version.clone(),
            llm: asked.llm.as_deref().map(without_nul),
            metadata: metadata_json(&asked.metadata),
            confidence: confidences.iter().copied().reduce(f32::min),
            mean_confidence: (!confidences.is_empty())
                .then(|| confidences.iter().sum::<f32>() / confidences.len() as f32),
            support: facts::supports(explanation).map(|(_, it)| it.score).reduce(f32::min),
            prompt_digest: digest.copied().unwrap_or_default(),
            excerpt: excerpt(explanation),
            actions: (!actions.is_empty()).then(|| calls.collect()),
            origins: Vec::from_iter(BTreeSet::from_iter(origins.filter_map(role))).join(","),
        }
    }
}

pub(super) fn texts(sentences: &[SentenceSpan]) -> Vec<&str> {
    sentences.iter().filter_map(|sentence| sentence.text.as_deref()).collect()
}

/// The start of the response, with each call as `tool(arguments)`.
fn excerpt(explanation: &Explanation) -> String {
    let of_call = |call: Option<usize>| {
        let sentences =
            explanation.response_sentences.iter().filter(|it| it.place.tool_call == call);
        Vec::from_iter(sentences.filter_map(|it| it.text.as_deref())).join(" ")
    };
    let calls = explanation.actions.iter().map(|it| {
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

/// One statement, whatever their number. Returns those that were new: not a repeat of an
/// idempotency key, even an erased one, nor of a pair's turn under one model.
pub async fn insert(connection: &mut PgConnection, entries: &[Entry]) -> Result<HashSet<Uuid>> {
    let rows = Vec::from_iter(entries.iter().map(|entry| (&entry.row, Some(entry))));
    insert_rows(connection, &rows).await
}

/// A row with no entry is a turn, whose text is its conversation's.
pub(super) async fn insert_rows(
    connection: &mut PgConnection,
    rows: &[(&Row, Option<&Entry>)],
) -> Result<HashSet<Uuid>> {
    let query = "WITH entry AS (
            SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14,
                $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26)
            AS entry (id, answered_at, model_name, model_version, llm, pair_id, metadata, confidence,
                mean_confidence, support, sentences, prompt_digest, idempotency_key, excerpt,
                trace_id, turn, turns_after, conversation_id, sent_bytes, actions, origins, verdicts,
                search_text, request, reply, sender)
        ), new AS (
            INSERT INTO explanations (id, answered_at, model_name, model_version, llm, pair_id, dataset,
                metadata, confidence, mean_confidence, support, sentences, prompt_digest, idempotency_key, excerpt,
                trace_id, turn, turns_after, conversation_id, sent_bytes, actions, origins, verdicts,
                sender, pair_digest, format)
            SELECT id, coalesce(answered_at, now()), model_name, model_version, llm, pair_id,
                (SELECT dataset FROM pairs WHERE pairs.id = pair_id),
                metadata, confidence, mean_confidence, support, sentences, prompt_digest, idempotency_key, excerpt,
                trace_id, turn, turns_after, conversation_id, sent_bytes, actions,
                string_to_array(origins, ','), string_to_array(verdicts, ','),
                sender, (SELECT digest FROM pairs WHERE pairs.id = pair_id), 2
            FROM entry WHERE NOT EXISTS (SELECT FROM erased_keys WHERE key = idempotency_key)
            ON CONFLICT DO NOTHING RETURNING id
        ), texts AS (
            INSERT INTO explanation_texts SELECT id, search_text FROM entry JOIN new USING (id) WHERE reply IS NOT NULL
        ), bodies AS (
            INSERT INTO explanation_bodies SELECT id, request, reply FROM entry JOIN new USING (id) WHERE reply IS NOT NULL
        ) SELECT id FROM new";
    fn column<'a, T>(rows: &[(&'a Row, Option<&Entry>)], value: impl Fn(&'a Row) -> T) -> Vec<T> {
        rows.iter().map(|(row, _)| value(row)).collect()
    }
    let text =
        |value: fn(&Entry) -> &str| Vec::from_iter(rows.iter().map(|(_, entry)| entry.map(value)));
    let query = sqlx::query_scalar::<_, Uuid>(query)
        .bind(column(rows, |it| it.id))
        .bind(column(rows, |it| it.answered_at))
        .bind(column(rows, |it| it.model_name.as_str()))
        .bind(column(rows, |it| it.model_version.as_str()))
        .bind(column(rows, |it| it.llm.as_deref()))
        .bind(column(rows, |it| it.pair))
        .bind(column(rows, |it| &it.metadata))
        .bind(column(rows, |it| it.confidence))
        .bind(column(rows, |it| it.mean_confidence))
        .bind(column(rows, |it| it.support))
        .bind(column(rows, |it| it.sentences.as_slice()))
        .bind(column(rows, |it| it.prompt_digest))
        .bind(column(rows, |it| it.idempotency_key))
        .bind(column(rows, |it| it.excerpt.as_str()))
        .bind(column(rows, |it| it.trace_id.as_deref()))
        .bind(column(rows, |it| it.turn))
        .bind(column(rows, |it| it.turns_after))
        .bind(column(rows, |it| it.conversation))
        .bind(column(rows, |it| it.sent_bytes))
        .bind(column(rows, |it| it.actions.as_ref()))
        .bind(column(rows, |it| it.origins.as_str()))
        .bind(column(rows, |it| it.verdicts.as_deref()))
        .bind(text(|it| &it.search_text))
        .bind(text(|it| &it.request))
        .bind(text(|it| &it.reply))
        .bind(column(rows, |it| it.sender));
    Ok(query.fetch_all(connection).await?.into_iter().collect())
}
