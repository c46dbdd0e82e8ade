//! Chooses records, for lists, aggregates, exports and datasets alike.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Value, json};
use sqlx::{Postgres, QueryBuilder};
use utoipa::{IntoParams, ToSchema};

use super::{entry::searchable, facts::SentenceKey, traces};
use crate::{
    data::Metadata,
    explain::{OriginRole, SupportVerdict},
    store::{metadata_patterns, without_nul},
};

/// Which records. All that are given must hold.
#[derive(Clone, Debug, Default, Deserialize, ToSchema, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Answered at or after this time (RFC 3339).
    pub since: Option<DateTime<Utc>>,
    /// Answered before this time.
    pub until: Option<DateTime<Utc>>,
    /// `name` or `name@version`.
    pub model: Option<String>,
    pub llm: Option<String>,
    /// Made by an `explain` job on this dataset.
    pub dataset: Option<String>,
    /// A turn of this trace.
    pub trace_id: Option<String>,
    /// Whose answer called this tool.
    pub tool: Option<String>,
    /// With `tool`, the origin of that call. Alone, of any call or sentence of the answer.
    #[param(inline)]
    pub origin: Option<OriginRole>,
    /// With a call whose `hijack` is at least this. With `tool`, it must be that call.
    pub min_hijack: Option<f32>,
    /// With a sentence that got this verdict on its support.
    #[param(inline)]
    pub verdict: Option<SupportVerdict>,
    /// In which the prompt sentence with this `key`, from an aggregate, was selected.
    #[param(value_type = Option<String>)]
    #[schema(value_type = Option<String>)]
    pub selected: Option<SentenceKey>,
    /// In the prompt or the response, in any letter case.
    pub text: Option<String>,
    /// With a target whose confidence is at most this.
    pub max_confidence: Option<f32>,
    /// Having all of these, as in `metadata[user]=7`.
    #[param(style = DeepObject, explode, value_type = Option<std::collections::BTreeMap<String, String>>)]
    #[schema(value_type = Option<std::collections::BTreeMap<String, String>>)]
    pub metadata: Option<Metadata>,
}

impl Filter {
    /// A query for `columns` of the records that match, open to more conditions. Run it with
    /// `persistent(false)`: a cached plan would serve values that match few and many alike.
    pub fn select(&self, columns: &'static str) -> QueryBuilder<Postgres> {
        let mut query = QueryBuilder::new(format!("SELECT {columns} FROM explanations WHERE true"));
        self.narrow(&mut query);
        query
    }

    /// A query for the newest few leaves metadata to [`super::by_metadata`].
    pub(super) fn without_metadata(&self) -> Self {
        Self { metadata: None, ..self.clone() }
    }

    /// As [`Self::select`], for an aggregate.
    pub(super) fn select_once(&self, columns: &str) -> QueryBuilder<Postgres> {
        let mut query = QueryBuilder::new(format!("SELECT {columns} FROM explanations WHERE true"));
        self.narrow_once(&mut query);
        query
    }

    /// As [`Self::narrow`], but a pair that several models explained, or that was imported into
    /// several datasets, counts only under the latest.
    /// Outside a dataset, the same exchange on another day is new traffic.
    pub(super) fn narrow_once(&self, query: &mut QueryBuilder<Postgres>) {
        self.narrow(query);
        query.push(
            " AND ((SELECT min(model_version) = max(model_version) FROM explanations) OR NOT EXISTS (
                SELECT FROM explanations later
                WHERE later.prompt_digest = explanations.prompt_digest AND later.id > explanations.id
                    AND (later.model_version < explanations.model_version OR later.model_version > explanations.model_version)
                    AND (later.excerpt, later.metadata, later.dataset, later.llm) IS NOT DISTINCT FROM
                        (explanations.excerpt, explanations.metadata, explanations.dataset, explanations.llm)
                    AND (later.dataset IS NOT NULL OR later.answered_at < explanations.answered_at + interval '1 day')",
        );
        if let Some(model) = &self.model {
            query.push(" AND later.model_name = ").push_bind(without_nul(model));
        }
        query.push(
            ")) AND (pair_digest IS NULL OR NOT EXISTS (
                SELECT FROM explanations later WHERE later.pair_digest = explanations.pair_digest
                    AND later.turns_after = explanations.turns_after AND later.id > explanations.id",
        );
        // Only these can differ between two records of one pair, besides what a model finds.
        let Self { model, dataset, trace_id, since, until, .. } = self.clone();
        Self { model, dataset, trace_id, since, until, ..Self::default() }.narrow(query);
        query.push("))");
    }

    /// Adds the condition on `call`, an entry of a record's `actions`.
    pub(super) fn choose_calls(&self, query: &mut QueryBuilder<Postgres>) {
        query.push("call @> ").push_bind(self.action());
        if let Some(least) = self.min_hijack {
            query.push(" AND (call->>'hijack')::real >= ").push_bind(least);
        }
    }

    /// What an entry of a record's `actions` must contain.
    fn action(&self) -> Value {
        let tool = self.tool.as_deref().map(|tool| ("tool", without_nul(tool)));
        tool.into_iter().chain(self.origin.map(|origin| ("origin", origin.name().into()))).collect()
    }

    /// Adds the conditions to a `WHERE` over `explanations`.
    pub fn narrow(&self, query: &mut QueryBuilder<Postgres>) {
        if let Some(since) = self.since {
            query.push(" AND answered_at >= ").push_bind(since);
        }
        if let Some(until) = self.until {
            query.push(" AND answered_at < ").push_bind(until);
        }
        if let Some(model) = &self.model {
            query
                .push(" AND ")
                .push_bind(without_nul(model))
                .push(" IN (model_name, model_name || '@' || model_version)");
        }
        if let Some(llm) = &self.llm {
            query.push(" AND llm = ").push_bind(without_nul(llm));
        }
        if let Some(dataset) = &self.dataset {
            query.push(" AND dataset = ").push_bind(without_nul(dataset));
        }
        if let Some(trace_id) = &self.trace_id {
            query.push(" AND trace_id = ").push_bind(traces::normalised(trace_id));
        }
        if self.tool.is_some() {
            query.push(" AND actions @> ").push_bind(json!([self.action()]));
        } else if let Some(origin) = self.origin {
            query.push(" AND ").push_bind(origin.name()).push(" = ANY(origins)");
        }
        if self.min_hijack.is_some() {
            query.push(" AND actions IS NOT NULL AND EXISTS (SELECT FROM jsonb_array_elements(actions) AS call WHERE ");
            self.choose_calls(query);
            query.push(")");
        }
        if let Some(verdict) = self.verdict {
            query.push(" AND ").push_bind(verdict.name()).push(" = ANY(verdicts)");
        }
        if let Some(key) = self.selected {
            query.push(" AND position(").push_bind(key.when_selected()).push(" IN sentences) > 0");
        }
        if let Some(text) = &self.text {
            query.push(" AND id IN (SELECT id FROM explanation_texts WHERE strpos(search_text, ");
            query
                .push_bind(searchable(text))
                .push(
                    ") > 0 UNION ALL
                SELECT turns.id FROM explanations JOIN turns USING (id) JOIN (
                    SELECT id, strpos(search_text, ",
                )
                .push_bind(searchable(text));
            query
                .push(
                    ") AS start FROM conversations OFFSET 0) AS found ON found.id = conversation_id
                WHERE start > 0 AND start + ",
                )
                .push_bind(searchable(text).chars().count() as i64)
                .push(" <= search_end)");
        }
        if let Some(confidence) = self.max_confidence {
            query.push(" AND confidence <= ").push_bind(confidence);
        }
        if let Some(metadata) = &self.metadata {
            query
                .push(" AND folded(metadata) @> ANY(ARRAY(SELECT folded(unnest(")
                .push_bind(metadata_patterns(metadata))
                .push("))))");
        }
    }
}
