use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A code keeps its meaning; new ones may be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum WarningCode {
    ContentSkipped,
    MessagesSkipped,
    PromptTruncated,
    ResponseTruncated,
    NotStored,
    EmptyTurn,
    OriginNotFollowed,
    SupportLimited,
    ContextMissing,
    AnswerFiltered,
}

/// Says that some of the request was not handled in full.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Warning {
    pub code: WarningCode,
    pub message: String,
}

impl Warning {
    pub fn new(code: WarningCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}
