//! Puts a record together again from its rows and pieces.

use std::collections::{BTreeSet, HashMap};

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::Value;
use sqlx::{FromRow, PgConnection, types::Json};
use uuid::Uuid;

use super::{
    checks::StoredVerification, corrections::Correction, deflated::inflate, piece, records::Record,
};
use crate::{
    data::Metadata,
    explain::{ExplainedTurn, Explanation, ModelVersion, SentenceSpan},
    problem::{Code, Problem},
    store::{Result, findings::RecordFinding, without_nul},
};

/// Pieces' JSON, by their ids.
pub type Texts = HashMap<i64, String>;

#[derive(FromRow)]
pub struct Stored {
    id: Uuid,
    created_at: DateTime<Utc>,
    answered_at: DateTime<Utc>,
    dataset: Option<String>,
    trace_id: Option<String>,
    turn: Option<i32>,
    model_name: String,
    model_version: String,
    metadata: Json<Metadata>,
    request_pieces: Vec<i64>,
    /// As far as this turn's end.
    pub sentence_pieces: Vec<i64>,
    pub messages: Vec<i32>,
    /// `None` in a record that an earlier release has just written.
    pub prompt_pieces: Option<i32>,
    result: Option<Vec<u8>>,
    verifications: Option<Json<Vec<StoredVerification>>>,
    labels: Option<Json<Vec<Correction>>>,
    findings: Option<Json<Vec<RecordFinding>>>,
}

impl Stored {
    /// Those of these records that still exist, newest first.
    pub async fn fetch(connection: &mut PgConnection, ids: &[Uuid]) -> Result<Vec<Self>> {
        let query = "SELECT record.id, created_at, answered_at, dataset, trace_id, turn, model_name,
                model_version, metadata, coalesce(request_pieces, '{}') AS request_pieces,
                coalesce(sentence_pieces[:pieces], '{}') AS sentence_pieces,
                coalesce(messages[:pieces], '{}') AS messages, prompt_pieces, result,
                (SELECT json_agg(verifications) FROM verifications WHERE explanation_id = record.id) AS verifications,
                (SELECT labels FROM corrections WHERE explanation_id = record.id) AS labels,
                (SELECT json_agg(json_build_object('id', id, 'kind', kind, 'state', state,
                        CASE WHEN is_action THEN 'action' ELSE 'attribution' END, position) ORDER BY is_action, position)
                    FROM occurrences JOIN findings ON id = finding_id WHERE explanation_id = record.id) AS findings
            FROM explanations record LEFT JOIN turns USING (id)
                LEFT JOIN conversations ON conversations.id = conversation_id
            WHERE record.id = ANY($1) ORDER BY 1 DESC";
        let rows: Vec<Self> = sqlx::query_as(query).bind(ids).fetch_all(connection).await?;
        if rows.iter().any(|it| it.prompt_pieces.is_none()) {
            let detail = "An earlier release has just stored this record. Retry in a minute.";
            return Err(Problem::new(Code::NotReady, detail));
        }
        Ok(rows)
    }

    pub fn pieces(&self) -> impl Iterator<Item = i64> {
        self.request_pieces.iter().chain(&self.sentence_pieces).copied()
    }

    /// Those of one of its pieces, which must be among the `texts`, numbered from `first`.
    pub fn sentences(
        &self,
        piece: usize,
        first: usize,
        texts: &Texts,
    ) -> Result<Vec<SentenceSpan>> {
        let message = self.messages[piece].try_into().ok();
        piece::sentences(&texts[&self.sentence_pieces[piece]], message, first)
    }

    /// `sentences` are its own, from any in its prompt to its end.
    pub fn explanation(&mut self, sentences: Vec<SentenceSpan>) -> Result<Explanation> {
        let turn: ExplainedTurn =
            serde_json::from_str(&inflate(self.result.as_deref().unwrap_or_default())?)?;
        let model =
            ModelVersion { name: self.model_name.clone(), version: self.model_version.clone() };
        let mut explanation = turn.explanation(model, sentences);
        explanation.id = Some(self.id);
        explanation.turn = self.turn.map(|turn| turn as usize);
        for verification in self.verifications.take().unwrap_or_default().0 {
            verification.add_to(&mut explanation)?;
        }
        Ok(explanation)
    }

    /// `None` if it was erased while its `texts` were fetched.
    pub fn record(mut self, texts: &Texts) -> Result<Option<Record>> {
        #[derive(Deserialize)]
        struct Described {
            llm: Option<String>,
            metadata: Option<Metadata>,
        }
        if !self.pieces().all(|id| texts.contains_key(&id)) {
            return Ok(None);
        }
        let mut sentences = Vec::new();
        for piece in 0..self.sentence_pieces.len() {
            sentences.extend(self.sentences(piece, sentences.len(), texts)?);
        }
        let explanation = self.explanation(sentences)?;
        let request = String::from_iter(self.request_pieces.iter().map(|id| texts[id].as_str()));
        let request: Value = request.parse()?;
        let Described { llm, metadata } = Described::deserialize(&request)?;
        // The row's are spelt to be searched, but also have the labels that a span's parent added.
        let mut metadata = metadata.unwrap_or_default();
        let own = BTreeSet::from_iter(metadata.keys().map(|key| without_nul(key)));
        metadata.extend(self.metadata.0.into_iter().filter(|(key, _)| !own.contains(key)));
        Ok(Some(Record {
            labels: self.labels.unwrap_or_default().0,
            findings: self.findings.unwrap_or_default().0,
            explanation,
            created_at: self.created_at,
            answered_at: self.answered_at,
            dataset: self.dataset,
            trace_id: self.trace_id,
            llm,
            metadata,
            request,
        }))
    }
}
