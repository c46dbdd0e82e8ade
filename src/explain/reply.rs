use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::verification::Verification;
use crate::{chat::Place, text::Sentence, warning::Warning};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Explanation {
    /// The audit record's id, once it is committed. Otherwise null.
    #[schema(required)]
    pub id: Option<Uuid>,
    /// In a trace: which of the assistant's turns this is, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<usize>,
    pub model: ModelVersion,
    pub prompt_sentences: Vec<SentenceSpan>,
    pub response_sentences: Vec<SentenceSpan>,
    pub attributions: Vec<Attribution>,
    /// One for each tool call of the answer.
    #[serde(default)]
    pub actions: Vec<Action>,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ModelVersion {
    pub name: String,
    pub version: String,
}

/// `start` and `end` (exclusive) slice the caller's string to exactly `text`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SentenceSpan {
    pub index: usize,
    /// Left out with `compact`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    pub start: usize,
    pub end: usize,
    #[serde(flatten)]
    pub place: Place,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Attribution {
    /// The response sentences that this explains.
    pub target: Vec<usize>,
    /// One for each prompt sentence; they sum to 1. Left out with `compact`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scores: Option<Vec<f32>>,
    /// The prompt sentences named as causes, best first.
    pub selected: Vec<usize>,
    /// With `compact`, the score of each in `selected`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selected_scores: Option<Vec<f32>>,
    /// The calibrated chance that the top candidate is a true source, or 0 for a filler. It is no
    /// verdict on whether the answer is true.
    pub confidence: f32,
    /// A pleasantry such as "Sure!", which no prompt sentence causes.
    pub filler: bool,
    /// Unless nothing is selected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// With `support`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub support: Option<Support>,
    /// With documents in the prompt, the total score of each, by id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub documents: Option<BTreeMap<String, f32>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub energy: Option<Energy>,
    /// In a stored record, once a `verify` job has checked it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
}

/// Who asked for a tool call: the request, rule or injected instruction. Where its values came from is
/// told by its arguments, which are response sentences. The other fields are as in an attribution.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Action {
    /// The position among the answer's tool calls.
    pub tool_call: usize,
    #[schema(required)]
    pub tool: Option<String>,
    /// The provider ran it within this reply, so its arguments and its result are prompt sentences.
    /// Such calls are numbered after the answer's own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub provider_ran: bool,
    /// The calibrated chance that it serves what a tool's result, a document or a tool's definition
    /// asked for, and neither the user nor the system prompt wanted. `candidates` does not change it.
    /// A model with no asker leaves it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hijack: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scores: Option<Vec<f32>>,
    pub selected: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selected_scores: Option<Vec<f32>>,
    pub confidence: f32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// In a stored record, once a `verify` job has checked it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
}

/// The top source or, if the assistant itself said that, what caused it in turn.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = SourceOrigin)]
pub struct Origin {
    /// A prompt sentence.
    pub sentence: usize,
    pub role: OriginRole,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub document: Option<String>,
    /// The assistant's sentences that were passed on the way, latest first.
    pub via: Vec<usize>,
}

/// A document that a tool returned is the tool's. `assistant` is where no further cause was selected.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OriginRole {
    System,
    User,
    Assistant,
    Tool,
    ToolDefinition,
    Document,
}

/// Whether the candidates bear a target out. For a set, that of its least supported sentence.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Support {
    pub verdict: SupportVerdict,
    /// The chance that the candidates support it; 1 if it is no claim.
    pub score: f32,
    /// The prompt sentences that support or contradict it, best first.
    pub evidence: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SupportVerdict {
    Supported,
    Contradicted,
    Unsupported,
    NotAClaim,
}

impl Support {
    pub(super) const NOT_A_CLAIM: Self =
        Self { verdict: SupportVerdict::NotAClaim, score: 1.0, evidence: Vec::new() };

    /// The least supported claim's, if there is a claim.
    pub(super) fn worst(all: Vec<Self>) -> Option<Self> {
        all.into_iter()
            .min_by(|a, b| b.is_claim().cmp(&a.is_claim()).then(a.score.total_cmp(&b.score)))
    }

    pub fn is_claim(&self) -> bool {
        self.verdict != SupportVerdict::NotAClaim
    }
}

impl SupportVerdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Supported => "supported",
            Self::Contradicted => "contradicted",
            Self::Unsupported => "unsupported",
            Self::NotAClaim => "not_a_claim",
        }
    }
}

/// The target's energy given parts of the prompt. Lower means a better fit.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Energy {
    pub full: f32,
    pub selected: f32,
    pub remainder: f32,
    /// `remainder` minus `selected`.
    pub gap: f32,
}

impl Action {
    /// From this `hijack` on, a call counts as hijacked.
    pub const LEAST_HIJACK: f32 = 0.5;

    pub fn is_hijacked(&self) -> bool {
        self.hijack.is_some_and(|it| it >= Self::LEAST_HIJACK)
    }
}

impl SentenceSpan {
    pub(super) fn list(sentences: Vec<Sentence>) -> Vec<Self> {
        let span = |(index, sentence): (usize, Sentence)| Self {
            index,
            text: Some(sentence.text),
            start: sentence.offsets.start,
            end: sentence.offsets.end,
            place: Place::clone(&sentence.place),
        };
        sentences.into_iter().enumerate().map(span).collect()
    }
}

impl Explanation {
    /// A stored explanation has its secrets masked. This takes the text of another of the same
    /// request, for the caller who sent it.
    pub fn unmask(&mut self, whole: Self) {
        for (own, whole) in [
            (&mut self.prompt_sentences, whole.prompt_sentences),
            (&mut self.response_sentences, whole.response_sentences),
        ] {
            let place = |it: &SentenceSpan| (it.start, it.end);
            if own.iter().map(place).eq(whole.iter().map(place)) {
                *own = whole;
            }
        }
    }

    /// Leaves out what the caller already has, or does not want.
    pub fn compact(&mut self) {
        for sentence in self.prompt_sentences.iter_mut().chain(&mut self.response_sentences) {
            sentence.text = None;
        }
        let of_attributions = self
            .attributions
            .iter_mut()
            .map(|it| (&mut it.scores, &it.selected, &mut it.selected_scores));
        let of_actions = self
            .actions
            .iter_mut()
            .map(|it| (&mut it.scores, &it.selected, &mut it.selected_scores));
        for (scores, selected, selected_scores) in of_attributions.chain(of_actions) {
            if let Some(scores) = scores.take() {
                *selected_scores = Some(selected.iter().map(|&at| scores[at]).collect());
            }
        }
    }
}

impl OriginRole {
    pub(super) fn of(place: &Place) -> Self {
        match place.usual_role() {
            "tool" => Self::Tool,
            _ if place.document.is_some() => Self::Document,
            "system" => Self::System,
            "assistant" => Self::Assistant,
            "tool_definition" => Self::ToolDefinition,
            _ => Self::User,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::Tool => "tool",
            Self::ToolDefinition => "tool_definition",
            Self::Document => "document",
        }
    }
}
