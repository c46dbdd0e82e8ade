//! What asking the LLM showed of an explanation. A `verify` job adds it to the stored record.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Verification {
    pub verdict: VerificationVerdict,
    /// The prompt sentences whose joint removal made the target go. Empty if none were found.
    pub sources: Vec<usize>,
    /// How many replies it rests on, cached ones included.
    pub calls: usize,
    /// Why it is inconclusive, or why the search stopped early.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The LLM that was asked.
    pub llm: String,
    pub evidence: Vec<Evidence>,
    /// It is of format 1, which took some different tool calls for the same.
    #[serde(skip)]
    pub confuses_calls: bool,
}

/// `confirmed`: the target comes back with the whole prompt, and not without the selected
/// sentences. `refuted`: it comes back without them too.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum VerificationVerdict {
    Confirmed,
    Refuted,
    Inconclusive,
}

/// One question to the LLM, and its reply.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Evidence {
    /// The question was the prompt without these sentences.
    pub removed: Vec<usize>,
    /// Its text, and a line for each tool call.
    pub reply: String,
    /// Null if the reply was cut too early to tell.
    #[schema(required)]
    pub came_back: Option<bool>,
}

impl VerificationVerdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Confirmed => "confirmed",
            Self::Refuted => "refuted",
            Self::Inconclusive => "inconclusive",
        }
    }
}
