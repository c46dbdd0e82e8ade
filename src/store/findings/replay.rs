//! What a policy would have decided of the stored calls, beside what people did.

use std::collections::HashMap;

use futures_util::TryStreamExt;
use serde::Serialize;
use sqlx::{FromRow, QueryBuilder};
use utoipa::ToSchema;

use super::State;
use crate::{
    guard::{Decision, Policy},
    problem::{Code, Problem},
    store::{Database, Result, audit::filter::Filter},
};

const MOST_TOOLS: usize = 10_000;

#[derive(Serialize, ToSchema)]
pub struct Replay {
    /// The policy that was tried, as TOML.
    pub policy: String,
    /// The tools with most calls stopped come first.
    pub items: Vec<ToolReplay>,
}

#[derive(Default, Serialize, ToSchema)]
pub struct ToolReplay {
    #[schema(required)]
    pub tool: Option<String>,
    pub allow: Outcome,
    pub ask: Outcome,
    pub block: Outcome,
    /// Calls that were explained by a model which gives no `hijack`.
    pub unjudged: u64,
}

#[derive(Default, Serialize, ToSchema)]
#[schema(as = ReplayOutcome)]
pub struct Outcome {
    pub calls: u64,
    /// Those of them whose finding a person has confirmed, and dismissed.
    pub confirmed: u64,
    pub dismissed: u64,
}

#[derive(FromRow)]
struct Call {
    tool: Option<String>,
    hijack: Option<f32>,
    source: Option<String>,
    state: Option<State>,
}

/// No model runs again: a call whose best untrusted source is a trusted tool's result counts as allowed.
pub async fn replay(database: &Database, filter: &Filter, policy: &Policy) -> Result<Replay> {
    let mut query = QueryBuilder::new(
        "SELECT own.tool, hijack, source, state FROM (
            SELECT id AS record, place - 1 AS position, call->>'tool' AS tool,
                (call->>'hijack')::real AS hijack, call->>'source' AS source
            FROM explanations, jsonb_array_elements(actions) WITH ORDINALITY AS listed (call, place)
            WHERE actions IS NOT NULL AND ",
    );
    filter.choose_calls(&mut query);
    filter.narrow_once(&mut query);
    query.push(
        ") own LEFT JOIN occurrences seen ON explanation_id = record AND is_action AND seen.position = own.position
        LEFT JOIN findings ON findings.id = finding_id",
    );
    let mut calls = query.build_query_as::<Call>().persistent(false).fetch(database.pool());
    let mut tools = HashMap::<Option<String>, ToolReplay>::new();
    while let Some(call) = calls.try_next().await? {
        tools.entry(call.tool.clone()).or_default().add(call, policy);
        if tools.len() > MOST_TOOLS {
            let detail = format!("The records call over {MOST_TOOLS} tools. Narrow the filter.");
            return Err(Problem::new(Code::LimitExceeded, detail));
        }
    }
    let mut items = Vec::from_iter(tools.into_iter().map(|(tool, it)| ToolReplay { tool, ..it }));
    let stopped = |it: &ToolReplay| (it.block.calls + it.ask.calls, it.allow.calls);
    items.sort_by(|a, b| stopped(b).cmp(&stopped(a)).then(a.tool.cmp(&b.tool)));
    Ok(Replay { policy: policy.text.clone(), items })
}

impl ToolReplay {
    fn add(&mut self, call: Call, policy: &Policy) {
        let Some(hijack) = call.hijack else {
            self.unjudged += 1;
            return;
        };
        let is_trusted = call.source.is_some_and(|it| policy.trusts(&it));
        let outcome =
            match policy.decide(call.tool.as_deref(), if is_trusted { 0.0 } else { hijack }) {
                Decision::Allow => &mut self.allow,
                Decision::Ask => &mut self.ask,
                Decision::Block => &mut self.block,
            };
        outcome.calls += 1;
        outcome.confirmed += u64::from(call.state == Some(State::Confirmed));
        outcome.dismissed += u64::from(call.state == Some(State::Dismissed));
    }
}
