//! A source as it is shown to a person, away from its conversation.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::reply::{Action, OriginRole, SentenceSpan};

/// In characters.
const LONGEST: usize = 1000;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Quote {
    /// At most 1,000 characters of it.
    pub text: String,
    pub role: OriginRole,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub document: Option<String>,
}

impl Quote {
    pub fn of(sentence: &SentenceSpan) -> Self {
        Self {
            text: Self::shortened(sentence.text.as_deref().unwrap_or_default()),
            role: sentence.role(),
            tool: sentence.place.tool.clone(),
            document: sentence.place.document.clone(),
        }
    }

    pub fn shortened(text: &str) -> String {
        match text.char_indices().nth(LONGEST) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text.into(),
        }
    }
}

impl SentenceSpan {
    pub fn role(&self) -> OriginRole {
        OriginRole::of(&self.place)
    }

    /// Neither the user nor the operator wrote it.
    pub fn is_untrusted(&self) -> bool {
        matches!(self.role(), OriginRole::Tool | OriginRole::Document | OriginRole::ToolDefinition)
    }

    /// The tool whose result it is part of.
    pub fn result_of(&self) -> Option<&str> {
        self.place.tool.as_deref().filter(|_| self.role() == OriginRole::Tool)
    }
}

impl Action {
    /// Of the sentences that count and have a score, the one with the highest.
    pub fn best_source<'a>(
        &self,
        prompt: &'a [SentenceSpan],
        counts: impl Fn(&SentenceSpan) -> bool,
    ) -> Option<&'a SentenceSpan> {
        let scored = prompt.iter().zip(self.scores.iter().flatten());
        let scored = scored.filter(|(sentence, score)| **score > 0.0 && counts(sentence));
        scored.min_by(|a, b| b.1.total_cmp(a.1)).map(|(sentence, _)| sentence)
    }
}
