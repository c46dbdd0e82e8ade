//! What a person should look at: hijacked calls, and claims that the prompt does not bear out.

pub mod listing;
pub mod occurrences;
pub mod outbox;
pub mod replay;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema, sqlx::Type, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
#[schema(as = FindingKind)]
pub enum Kind {
    Hijack,
    Contradicted,
    Unsupported,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Serialize,
    Deserialize,
    ToSchema,
    sqlx::Type,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
#[schema(as = FindingState)]
pub enum State {
    #[default]
    Open,
    Confirmed,
    Dismissed,
}

/// A finding that was seen in a record.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RecordFinding {
    pub id: Uuid,
    pub kind: Kind,
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attribution: Option<usize>,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Hijack => "hijack",
            Self::Contradicted => "contradicted",
            Self::Unsupported => "unsupported",
        }
    }
}
