//! Chooses records, for lists, aggregates, exports and datasets alike.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Value, json};
use sqlx::{Postgres, QueryBuilder};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::{
    facts::{SentenceKey, Source},
    row::searchable,
    traces,
};
use crate::{
    data::Metadata,
    explain::{OriginRole, SupportVerdict},
    store::{metadata_patterns, without_nul},
};

/// Which records. All that are given must hold.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, ToSchema, IntoParams)]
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
    /// In which this finding was seen.
    pub finding: Option<Uuid>,
    /// Whose answer called this tool.
    pub tool: Option<String>,
    /// With `tool`, the origin of that call. Alone, of any call or sentence of the answer.
    #[param(inline)]
    pub origin: Option<OriginRole>,
    /// With a call of this origin, or with `none` of no origin. With `tool`, it must be that call.
    #[param(inline)]
    pub call_origin: Option<CallOrigin>,
    /// With a call whose `hijack` is at least this. With `tool`, it must be that call.
    pub min_hijack: Option<f32>,
    /// With a sentence that got this verdict on its support.
    #[param(inline)]
    pub verdict: Option<SupportVerdict>,
    /// In which the prompt sentence with this `key`, from an aggregate, was selected.
    #[param(value_type = Option<String>)]
    #[schema(value_type = Option<String>)]
    pub selected: Option<SentenceKey>,
    /// With `selected`: in this part of the prompt.
    #[param(inline)]
    pub selected_from: Option<Source>,
    /// With the claim that has this `key` in /aggregates/unsupported.
    #[param(value_type = Option<String>)]
    #[schema(value_type = Option<String>)]
    pub claim: Option<SentenceKey>,
    /// Only those that aggregates count: of a pair that was explained several times, the latest.
    pub counted: Option<bool>,
    /// Within a message of the prompt or the response, or the name of a tool that it calls, in any letter case.
    pub text: Option<String>,
    /// With a target whose confidence is at most this.
    pub max_confidence: Option<f32>,
    /// Having all of these, as in `metadata[user]=7`.
    #[param(style = DeepObject, explode, value_type = Option<std::collections::BTreeMap<String, String>>)]
    #[schema(value_type = Option<std::collections::BTreeMap<String, String>>)]
    pub metadata: Option<Metadata>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, ToSchema)]
#[serde(untagged, expecting = "expected an origin, such as `user`, or `none`")]
pub enum CallOrigin {
    Role(#[schema(inline)] OriginRole),
    None(#[schema(inline)] NoOrigin),
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum NoOrigin {
    None,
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
    pub(in crate::store) fn narrow_once(&self, query: &mut QueryBuilder<Postgres>) {
        self.add_conditions(query);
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
    pub(in crate::store) fn choose_calls(&self, query: &mut QueryBuilder<Postgres>) {
        query.push("call @> ").push_bind(self.action());
        if let Some(least) = self.min_hijack {
            query.push(" AND (call->>'hijack')::real >= ").push_bind(least);
        }
    }

    /// What an entry of a record's `actions` must contain.
    fn action(&self) -> Value {
        let tool = self.tool.as_deref().map(|tool| ("tool", Value::from(without_nul(tool))));
        let origin = self.call_origin.or(self.origin.map(CallOrigin::Role)).map(|it| match it {
            CallOrigin::Role(role) => ("origin", role.name().into()),
            CallOrigin::None(_) => ("origin", Value::Null),
        });
        tool.into_iter().chain(origin).collect()
    }

    /// Adds the conditions to a `WHERE` over `explanations`.
    pub fn narrow(&self, query: &mut QueryBuilder<Postgres>) {
        if self.counted == Some(true) {
            self.narrow_once(query)
        } else {
            self.add_conditions(query)
        }
    }

    fn add_conditions(&self, query: &mut QueryBuilder<Postgres>) {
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
        if let Some(finding) = self.finding {
            query.push(" AND id IN (SELECT explanation_id FROM occurrences WHERE finding_id = ");
            query.push_bind(finding).push(")");
        }
        if self.tool.is_some() || self.call_origin.is_some() {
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
            query
                .push(" AND position(")
                .push_bind(key.when_selected(self.selected_from))
                .push(" IN sentences) > 0");
        }
        if let Some(key) = self.claim {
            query.push(" AND ").push_bind(key.stored()).push(" = ANY(claims)");
        }
        if let Some(text) = &self.text {
            // Unless the pieces are searched first, Postgres looks each up for every holder.
            query.push(
                " AND id IN (SELECT turns.id FROM explanations JOIN turns USING (id) JOIN (
                    SELECT conversations.id, min(place) AS first
                    FROM conversations, unnest(sentence_pieces) WITH ORDINALITY AS held (piece, place)
                    WHERE piece IN (WITH matching AS MATERIALIZED (SELECT id FROM pieces WHERE strpos(search_text, ",
            );
            query.push_bind(searchable(text)).push(
                ") > 0) TABLE matching) GROUP BY 1) AS found ON found.id = conversation_id
                WHERE first <= turns.pieces
                UNION ALL SELECT id FROM explanations, jsonb_array_elements(actions) AS call
                WHERE actions IS NOT NULL AND strpos(lower(call->>'tool'), ",
            );
            query.push_bind(searchable(text)).push(") > 0)");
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
