use std::collections::{BTreeMap, HashSet};

use crate::{
    chat::{Body, CallDetails, Reading, Response, Text, schema::ChatMessage},
    problem::Problem,
    size,
    text::Offsets,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

/// A prompt, its response, and what to explain. A null field counts as absent.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({
    "prompt": "The museum opens at ten. Tickets cost 12 euros. What do I pay to get in?",
    "response": "Of course! Entry is 12 euros."
}))]
pub struct ExplainRequest {
    /// Text, or an array of units and documents. Send this, `messages` or `request`.
    pub prompt: Option<Text>,
    /// OpenAI chat messages, in place of `prompt`.
    #[schema(value_type = Option<Vec<ChatMessage>>)]
    pub messages: Option<Value>,
    /// The body that was sent to the LLM: OpenAI Chat Completions or Responses, Anthropic Messages,
    /// Gemini generateContent or Bedrock Converse.
    #[schema(value_type = Option<Object>)]
    pub request: Option<Value>,
    /// With `messages`: the tools that were on offer.
    #[schema(value_type = Option<Vec<Object>>)]
    pub tools: Option<Value>,
    /// With `messages`: retrieved documents, each `{"id", "text"}`.
    #[schema(value_type = Option<Vec<Object>>)]
    pub documents: Option<Value>,
    /// As OpenAI takes it. What its schema says in words can be named as a cause.
    pub response_format: Option<Value>,
    /// As OpenAI takes it. Explaining ignores it; grounding sends it.
    pub tool_choice: Option<Value>,
    /// Seldom needed: esci reads these from `request` and `response`.
    pub call_details: Option<CallDetails>,
    /// Text, an array of units, or the body that the LLM sent back. In a chat it defaults to the
    /// last assistant message.
    pub response: Option<Response>,
    /// What to explain, as one set. Default: each response sentence in turn.
    pub target: Option<Target>,
    /// Which prompt sentences may be named. The rest give context and score 0. Default: all.
    pub candidates: Option<Candidates>,
    /// Select exactly this many sentences. Default: those scoring at least half the maximum.
    #[schema(minimum = 1)]
    pub top_k: Option<usize>,
    /// Below this confidence nothing is selected, whatever `top_k` says. Default: 0.
    #[schema(minimum = 0, maximum = 1)]
    pub min_confidence: Option<f64>,
    /// Leave out echoed text and `scores`, and give `selected_scores`.
    pub compact: Option<bool>,
    /// For a trace. With `false`, a turn lists only those `prompt_sentences` that the turn before
    /// did not. Default: `true`.
    pub repeat_prompt: Option<bool>,
    /// Add the energy model's view.
    pub energy: Option<bool>,
    /// Add to each attribution whether the candidates support its sentences.
    pub support: Option<bool>,
    pub offsets: Option<Offsets>,
    /// `name` (its newest version) or `name@version`. Default: the active model.
    pub model: Option<String>,
    /// Which LLM wrote the response. Default: the model that `request` or `response` names.
    pub llm: Option<String>,
    /// `false` keeps the request out of the audit record.
    pub store: Option<bool>,
    /// Strings to find the record by.
    pub metadata: Option<BTreeMap<String, String>>,
}

/// Which of the assistant's turns to explain.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Turns {
    #[default]
    Last,
    All,
}

/// What to explain of a conversation, and how. [`ExplainRequest`] describes each field.
#[derive(Clone, Default)]
pub struct Options {
    pub turns: Turns,
    pub target: Option<Target>,
    pub candidates: Option<Candidates>,
    pub top_k: Option<usize>,
    pub min_confidence: f32,
    pub energy: bool,
    pub support: bool,
    pub offsets: Offsets,
    /// Each turn of its reply will list its whole prompt.
    pub repeats_prompts: bool,
    /// Only the answer's calls are explained, and these tools' results count as the system's words.
    pub guarding: Option<HashSet<String>>,
}

impl ExplainRequest {
    pub fn read(&self, turns: Turns) -> Result<(Reading, Options), Problem> {
        if turns == Turns::All && self.target.is_some() {
            return Err(Problem::invalid(
                "`target` names a part of one answer. Leave it out to explain every turn.",
            ));
        }
        self.metadata.iter().try_for_each(size::check_metadata)?;
        let min_confidence = self.min_confidence.unwrap_or(0.0);
        if !(0.0..=1.0).contains(&min_confidence) {
            return Err(Problem::invalid("`min_confidence` must be from 0 to 1."));
        }
        if self.top_k == Some(0) {
            return Err(Problem::invalid("`top_k` must be at least 1."));
        }
        let body = Body {
            prompt: self.prompt.as_ref(),
            messages: self.messages.as_ref(),
            request: self.request.as_ref(),
            tools: self.tools.as_ref(),
            documents: self.documents.as_ref(),
            response_format: self.response_format.as_ref(),
            tool_choice: self.tool_choice.as_ref(),
            call_details: self.call_details.as_ref(),
            response: self.response.as_ref(),
        };
        let reading = body.read()?;
        if reading.conversation.answer.is_none() {
            return Err(Problem::invalid(match self.prompt {
                Some(_) => "`response` is missing.",
                None => {
                    "`response` is missing, and the chat has no assistant message to stand for it."
                }
            }));
        }
        // An agent's last turn is often empty. That is no reason to refuse the others.
        let messages = &reading.conversation.prompt;
        if turns == Turns::Last
            || !messages.iter().any(|it| it.is_assistants() && it.says_anything())
        {
            reading.conversation.require_text()?;
        }
        let options = Options {
            turns,
            target: self.target.clone(),
            candidates: self.candidates.clone(),
            top_k: self.top_k,
            min_confidence: min_confidence as f32,
            energy: self.energy.unwrap_or(false),
            support: self.support.unwrap_or(false),
            offsets: self.offsets.unwrap_or_default(),
            repeats_prompts: self.repeat_prompt.unwrap_or(true),
            guarding: None,
        };
        Ok((reading, options))
    }
}

impl Candidates {
    pub fn sentences(indices: &[usize]) -> Self {
        Self { sentences: Some(indices.into()), roles: None, documents: None }
    }
}

/// Give `sentences`, or `start` and `end`, or `text`. A span stands for the sentences it touches.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub sentences: Option<Vec<usize>>,
    pub start: Option<usize>,
    pub end: Option<usize>,
    /// Must occur exactly once in the response.
    pub text: Option<String>,
}

/// Give one of these.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Candidates {
    pub sentences: Option<Vec<usize>>,
    /// A `prompt` counts as a message of role `user`.
    pub roles: Option<Vec<String>>,
    pub documents: Option<Vec<String>>,
}
