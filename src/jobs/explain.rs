//! `explain`: fills the audit record from a dataset. Running it again explains only what is new.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{attempt::Attempt, reporter::Reporter};
use crate::{
    blocking,
    explain::{Allowance, Limits, Options, Prepared, Turns},
    model::Model,
    observer::{Interrupted, Observer},
    store::{
        audit::{asked::Asked, entry::Entry, explained},
        datasets::{
            pairs::{self, StoredPair},
            sets,
        },
    },
};

/// An interrupted attempt loses at most this much work.
const PAIRS_PER_COMMIT: usize = 16;

pub struct Explain {
    pub dataset: String,
    pub from: Option<String>,
    pub turns: Turns,
    pub support: bool,
}

impl Explain {
    pub async fn run(&self, attempt: &Attempt<'_>) -> Result<()> {
        let total = sets::fetch(attempt.database, &self.dataset).await?.pairs as usize;
        let model = attempt.load(attempt.base(self.from.as_deref()).await?).await?;
        let mut reporter = attempt.reporter.clone();
        let options = Options { turns: self.turns, support: self.support, ..Options::default() };
        let mut cursor = 0;
        let mut done = 0;
        let mut added = 0;
        let mut unjudged = 0;
        loop {
            let mut page = pairs::after(attempt.database, &self.dataset, cursor).await?;
            let Some(last) = page.last() else { break };
            cursor = last.id;
            page.retain(|stored| stored.pair.is_answered());
            let ids = Vec::from_iter(page.iter().map(|stored| stored.id));
            explained::adopt(attempt.lease(), &ids).await?;
            if self.support {
                unjudged += explained::unjudged(attempt.database, &ids, &model.reference).await?;
            }
            let known =
                explained::among(attempt.database, &ids, &model.reference, self.turns).await?;
            page.retain(|stored| !known.contains(&stored.id));
            done += known.len();
            for pairs in page.chunks(PAIRS_PER_COMMIT) {
                reporter.progress("explain", done, total.max(done));
                let made =
                    explain(pairs.to_vec(), options.clone(), model.clone(), reporter.clone())
                        .await?;
                added += explained::add(attempt.lease(), made).await?;
                done += pairs.len();
            }
            reporter.progress("explain", done, total.max(done));
        }
        let mut result =
            json!({"model": model.reference.to_string(), "pairs": done, "added": added});
        if unjudged > 0 {
            result["note"] = json!(format!(
                "{unjudged} pair(s) were explained earlier, and have no verdicts on support. A record \
                 never changes: to judge them, use another model, or import the log under another name."
            ));
        } else if added == 0 {
            result["note"] = json!(match done {
                0 => "The dataset has no answered pair. Run a collect job.",
                _ => "This model has already explained every pair.",
            });
        }
        attempt.succeed(result).await
    }
}

async fn explain(
    pairs: Vec<StoredPair>,
    options: Options,
    model: Arc<Model>,
    mut reporter: Reporter,
) -> Result<Vec<Entry>> {
    blocking::in_background(move || {
        let mut made = Vec::new();
        for StoredPair { id, pair } in pairs {
            ensure!(!reporter.wants_stop(), Interrupted);
            let allowance = &mut Allowance::new(Limits::NONE);

            let trace =
                Prepared::new(&pair.conversation, options.clone(), model.clone(), allowance)?
                    .trace()?;
            let mut entry = Entry::new(&Asked::by_pair(&pair)?, &trace, options.turns)?;
            for row in entry.rows() {
                row.pair = Some(id);
                row.answered_at = pair.details.answered_at;
            }
            made.push(entry);
        }
        Ok(made)
    })
    .await
}
