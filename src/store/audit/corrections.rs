//! The true sources of a record's answer, as people give them.

use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use utoipa::ToSchema;
use uuid::Uuid;

use super::records::{self, Record};
use crate::{
    explain::Explanation,
    problem::{Code, Problem},
    store::{Result, postgres::database::Database},
};

/// The true sources of a response sentence or of a tool call, as a person gave them.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Correction {
    /// A response sentence. Give this or `action`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<usize>,
    /// Prompt sentences.
    pub sources: Vec<usize>,
}

/// A change to the label of one response sentence or tool call.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LabelChange {
    /// A response sentence. Give this or `action`.
    target: Option<usize>,
    action: Option<usize>,
    /// Prompt sentences. None takes the label away.
    sources: Vec<usize>,
    /// The sources that you last saw it with. If it has others by now, nothing is changed.
    was: Option<Vec<usize>>,
}

/// Replaces all of a record's labels.
pub async fn replace(database: &Database, id: Uuid, labels: Vec<Correction>) -> Result<Record> {
    let record = records::fetch(database, id).await?;
    check(&labels, &record.explanation, false)?;
    update(database, id, record, |_| Ok(labels)).await
}

/// Leaves the labels of other targets as they are, whoever gave them.
pub async fn change(database: &Database, id: Uuid, changes: Vec<LabelChange>) -> Result<Record> {
    let record = records::fetch(database, id).await?;
    let split = |LabelChange { target, action, sources, was }| {
        (Correction { target, action, sources }, was)
    };
    let (changes, seen): (Vec<_>, Vec<_>) = changes.into_iter().map(split).unzip();
    check(&changes, &record.explanation, true)?;
    update(database, id, record, |mut labels| {
        for (at, (change, was)) in changes.into_iter().zip(seen).enumerate() {
            let present = labels.extract_if(.., |it| it.is_about_the_same(&change)).last();
            let present = present.map(|it| it.sources).unwrap_or_default();
            if was.is_some_and(|was| was != present) && present != change.sources {
                let detail = format!(
                    "Someone else has since changed the label of `labels[{at}]`. Read the record again."
                );
                return Err(Problem::new(Code::Conflict, detail));
            }
            labels.extend(Some(change).filter(|it| !it.sources.is_empty()));
        }
        Ok(labels)
    })
    .await
}

async fn update(
    database: &Database,
    id: Uuid,
    record: Record,
    change: impl FnOnce(Vec<Correction>) -> Result<Vec<Correction>>,
) -> Result<Record> {
    let mut transaction = database.pool().begin().await?;
    // The row is locked from here on, so changes take turns.
    let lock =
        "INSERT INTO corrections SELECT id, '[]' FROM explanations WHERE id = $1 FOR KEY SHARE
        ON CONFLICT (explanation_id) DO UPDATE SET labels = corrections.labels RETURNING labels";
    let present = sqlx::query_scalar(lock).bind(id).fetch_optional(&mut *transaction).await?;
    let Json(present) = present.ok_or_else(|| records::not_found(id))?;
    let labels = change(present)?;
    let query = sqlx::query("UPDATE corrections SET labels = $2 WHERE explanation_id = $1");
    query.bind(id).bind(Json(&labels)).execute(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(Record { labels, ..record })
}

fn check(labels: &[Correction], explanation: &Explanation, may_be_empty: bool) -> Result<()> {
    for (at, label) in labels.iter().enumerate() {
        let is_repeated = labels[..at].iter().any(|it| it.is_about_the_same(label));
        let repeated = is_repeated.then(|| "the target has been given before".into());
        if let Some(fault) = label.fault(explanation, may_be_empty).or(repeated) {
            return Err(Problem::invalid(format!("In `labels[{at}]`, {fault}.")));
        }
    }
    Ok(())
}

impl Correction {
    fn is_about_the_same(&self, other: &Self) -> bool {
        (self.target, self.action) == (other.target, other.action)
    }

    fn fault(&self, explanation: &Explanation, may_be_empty: bool) -> Option<String> {
        let prompt = &explanation.prompt_sentences;
        let sentences = explanation.response_sentences.len();
        let calls = explanation.actions.len();
        let has_text = |&at: &usize| {
            prompt
                .get(at)
                .and_then(|it| it.text.as_deref())
                .is_some_and(crate::text::split::is_visible)
        };
        Some(match (self.target, self.action) {
            (Some(_), Some(_)) | (None, None) => "give either `target` or `action`".into(),
            (Some(target), _) if target >= sentences => {
                format!("`target` must be below {sentences}")
            }
            (_, Some(action)) if action >= calls => format!("`action` must be below {calls}"),
            _ if !(usize::from(!may_be_empty)..=prompt.len()).contains(&self.sources.len())
                || !self.sources.iter().all(has_text) =>
            {
                format!(
                    "`sources` must name prompt sentences that have text, each below {}",
                    prompt.len()
                )
            }
            _ => return None,
        })
    }
}
