//! What is known of a call to an LLM besides what was said in it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::warning::{Warning, WarningCode};

/// esci reads these from a provider's bodies, and writes them here when it exports a conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CallDetails {
    /// Sent when the LLM is asked again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_effort: Option<Effort>,
    /// Likewise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parallel_tool_calls: Option<bool>,
    /// The LLM saw something that the bodies do not hold.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub context_missing: bool,
    /// It had tools that its provider defines or runs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub provider_tools: bool,
    /// A filter wrote the answer in its place.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub filtered: bool,
    /// Some of what it saw, such as an image, was not read.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub content_skipped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl CallDetails {
    /// Why the call cannot be made again as it was made, if it cannot.
    pub fn obstacle(&self) -> Option<&'static str> {
        let obstacles = [
            (self.filtered, "A filter wrote this answer, and not the LLM."),
            (
                self.context_missing,
                "The LLM saw something that the record does not hold, so it cannot be asked the same again.",
            ),
            (
                self.provider_tools,
                "The call had tools that its provider defines or runs, which a chat completion cannot offer.",
            ),
        ];
        obstacles.into_iter().find(|(stands, _)| *stands).map(|(_, reason)| reason)
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let all = [
            (
                self.content_skipped,
                WarningCode::ContentSkipped,
                "Parts that esci does not read, such as images, were skipped.",
            ),
            (
                self.context_missing,
                WarningCode::ContextMissing,
                "The LLM saw something that is not here, such as an earlier response or a search's pages. A true source may be missing.",
            ),
            (
                self.filtered,
                WarningCode::AnswerFiltered,
                "A filter stopped the LLM and wrote this answer, so no cause is named for it.",
            ),
        ];
        all.into_iter()
            .filter(|it| it.0)
            .map(|(_, code, message)| Warning::new(code, message))
            .collect()
    }
}
