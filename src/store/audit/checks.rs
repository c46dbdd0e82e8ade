//! What asking the LLM found out about a record.

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use uuid::Uuid;

use super::records;
use crate::{
    explain::{Explanation, Verification},
    store::Result,
};

/// One of a record's attributions or actions, by its position.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Attribution(usize),
    Action(usize),
}

#[derive(Deserialize)]
pub(super) struct StoredVerification {
    is_action: bool,
    position: usize,
    result: String,
    format: i16,
}

impl StoredVerification {
    pub(super) fn add_to(self, explanation: &mut Explanation) -> Result<()> {
        let place = match self.is_action {
            true => explanation.actions.get_mut(self.position).map(|it| &mut it.verification),
            false => explanation.attributions.get_mut(self.position).map(|it| &mut it.verification),
        };
        if let Some(place) = place {
            let confuses_calls = self.format == 1;
            *place = Some(Verification { confuses_calls, ..serde_json::from_str(&self.result)? });
        }
        Ok(())
    }
}

/// Replaces an earlier one. Fails if the record has been erased.
pub async fn add_verification(
    connection: &mut PgConnection,
    record: Uuid,
    subject: Subject,
    verification: &Verification,
) -> Result<()> {
    let query = "INSERT INTO verifications SELECT id, $2, $3, $4, 2 FROM explanations WHERE id = $1 FOR KEY SHARE
        ON CONFLICT (explanation_id, is_action, position) DO UPDATE SET result = $4, format = 2 RETURNING true";
    let (Subject::Attribution(position) | Subject::Action(position)) = subject;
    let query = sqlx::query(query)
        .bind(record)
        .bind(matches!(subject, Subject::Action(_)))
        .bind(position as i32);
    let stored =
        query.bind(serde_json::to_string(verification)?).fetch_optional(connection).await?;
    stored.map(drop).ok_or_else(|| records::not_found(record))
}
