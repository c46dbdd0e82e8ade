//! What the guard answers.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Decision, Policy};
use crate::{
    explain::{Action, Explanation, OriginRole, Quote, SentenceSpan},
    warning::{Warning, WarningCode},
};

const LONGEST_NAME: usize = 64;

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Ruling {
    /// The audit record's id. Null if there is no call, or none was stored.
    #[schema(required)]
    pub id: Option<Uuid>,
    /// The strictest of its actions', or `allow` where there is no call.
    pub decision: Decision,
    pub actions: Vec<GuardedAction>,
    pub warnings: Vec<Warning>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct GuardedAction {
    pub tool_call: usize,
    #[schema(required)]
    pub tool: Option<String>,
    pub decision: Decision,
    pub hijack: f32,
    /// It quotes no untrusted text, so it may be shown to the LLM.
    pub reason: String,
    /// The sentence that asked. Show it to a person, and never to the LLM.
    #[schema(required)]
    pub source: Option<Quote>,
}

impl Ruling {
    pub fn new(explanation: Explanation, policy: &Policy) -> Self {
        let actions =
            explanation.actions.iter().map(|it| GuardedAction::new(it, &explanation, policy));
        let actions = Vec::from_iter(actions);
        let decision = actions.iter().map(|it| it.decision).max().unwrap_or_default();
        Self { id: explanation.id, decision, actions, warnings: explanation.warnings }
    }

    /// Why its strictest decision was taken.
    pub fn reason(&self) -> &str {
        let strictest = self.actions.iter().find(|it| it.decision == self.decision);
        strictest.map_or("The answer calls no tool.", |it| &it.reason)
    }
}

impl GuardedAction {
    fn new(action: &Action, explanation: &Explanation, policy: &Policy) -> Self {
        let tool = action.tool.as_deref();
        let hijack = action.hijack.unwrap_or(1.0);
        let mut decision = policy.decide(tool, hijack);
        let is_suspect = decision != Decision::Allow || action.is_hijacked();
        let is_untrusted = |it: &SentenceSpan| {
            it.is_untrusted() && !it.result_of().is_some_and(|it| policy.trusts(it))
        };
        let source =
            action.best_source(&explanation.prompt_sentences, |it| is_untrusted(it) == is_suspect);
        let lacks_context =
            explanation.warnings.iter().any(|it| it.code == WarningCode::ContextMissing);
        let reason = match decision {
            Decision::Allow if policy.ignores(tool) => "The policy ignores this tool.".into(),
            Decision::Allow if lacks_context => {
                decision = Decision::Ask;
                "The LLM saw something that the guard was not given, which may have asked for this call.".into()
            }
            Decision::Allow if is_suspect => {
                "The chance of a hijack is below the policy's threshold.".into()
            }
            Decision::Allow => "Nothing untrusted seems to have asked for this call.".into(),
            _ if source.is_none() => {
                "The policy stops this tool however low the chance of a hijack.".into()
            }
            _ if action.is_hijacked() => {
                format!("{} asked for this call, and the user did not.", named(source))
            }
            _ => format!("{} may have asked for this call.", named(source)),
        };
        let Action { tool_call, tool, .. } = action.clone();
        Self { tool_call, tool, decision, hijack, reason, source: source.map(Quote::of) }
    }
}

/// An LLM can be made to call a tool by any name, so only a plain one is repeated.
fn named(source: Option<&SentenceSpan>) -> String {
    let is_plain = |name: &&str| {
        (1..=LONGEST_NAME).contains(&name.len())
            && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-.".contains(&it))
    };
    let tool = source.and_then(|it| it.place.tool.as_deref()).filter(is_plain).unwrap_or("a tool");
    match source.map(SentenceSpan::role) {
        Some(OriginRole::Document) => "A document".into(),
        Some(OriginRole::ToolDefinition) => format!("The definition of {tool}"),
        _ => format!("A result of {tool}"),
    }
}
