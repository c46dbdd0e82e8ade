//! Counts prompt sentences over records. Postgres would need a row for each record and sentence,
//! millions of them; here they are a few packed bytes each, counted as they stream in.

use std::collections::HashMap;

use futures_util::TryStreamExt;
use sqlx::{Row, postgres::PgRow};
use tokio::sync::mpsc;
use uuid::Uuid;

use crate::{
    blocking,
    store::{
        Result,
        audit::{
            facts::{self, SentenceKey, Source},
            filter::Filter,
        },
        postgres::database::Database,
    },
};

/// Bounds memory. Most sentences occur once, and it is those that are forgotten to make room.
const MOST_SENTENCES: usize = 200_000;
const ROWS_AT_ONCE: usize = 128;
/// A record's id, and the two arguments of [`facts::usages`].
pub(super) const USAGES: &str = "id, sentences, CASE WHEN sent_pieces IS NOT NULL THEN
    (SELECT string_agg(piece.sent, '') FROM conversations, unnest(sentence_pieces[:sent_pieces]) AS held (id),
        LATERAL (SELECT sent FROM pieces WHERE pieces.id = held.id LIMIT 1) piece
    WHERE conversations.id = conversation_id) END";

#[derive(Clone, Copy)]
pub struct Count {
    pub sent: u32,
    pub selected: u32,
    pub score: f64,
    /// A record to read its text from.
    pub record: Uuid,
}

#[derive(Default)]
pub struct Tally {
    /// Those with a target that is not a filler.
    pub records: u32,
    pub counts: HashMap<SentenceKey, Count>,
}

impl Tally {
    pub async fn of(database: &Database, filter: &Filter, source: Option<Source>) -> Result<Self> {
        let (sender, mut receiver) = mpsc::channel::<Vec<PgRow>>(4);
        let fetch = async move {
            let mut query = filter.select_once(USAGES);
            let rows = query.build().persistent(false).fetch(database.pool());
            let mut chunks = rows.try_chunks(ROWS_AT_ONCE);
            while let Some(rows) = chunks.try_next().await.map_err(|error| error.1)? {
                if sender.send(rows).await.is_err() {
                    break;
                }
            }
            Result::Ok(())
        };
        let count = blocking::run(move || {
            let mut tally = Self::default();
            for row in std::iter::from_fn(|| receiver.blocking_recv()).flatten() {
                let sent: Option<&[u8]> = row.try_get(2)?;
                tally.add(row.try_get(0)?, row.try_get(1)?, sent.unwrap_or_default(), source);
            }
            Ok(tally)
        });
        Ok(tokio::try_join!(fetch, count)?.1)
    }

    fn add(&mut self, record: Uuid, sentences: &[u8], sent: &[u8], source: Option<Source>) {
        self.records += u32::from(!sentences.is_empty() || !sent.is_empty());
        for usage in facts::usages(sentences, sent) {
            if source.is_none_or(|source| source as u8 == usage.source) {
                let new = Count { sent: 0, selected: 0, score: 0.0, record };
                let count = self.counts.entry(usage.key).or_insert(new);
                count.sent += 1;
                count.selected += u32::from(usage.selected);
                count.score += f64::from(usage.score);
            }
        }
        if self.counts.len() > MOST_SENTENCES {
            self.forget_the_rarest();
        }
    }

    fn forget_the_rarest(&mut self) {
        let mut sent: Vec<u32> = self.counts.values().map(|count| count.sent).collect();
        let floor = *sent.select_nth_unstable(MOST_SENTENCES / 4).1;
        // A new table is quicker to fill than one that deletions have left full of gaps.
        let mut kept = HashMap::with_capacity(self.counts.capacity());
        kept.extend(self.counts.drain().filter(|(_, count)| count.sent > floor));
        self.counts = kept;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_new_sentences_leaves_a_recurring_ones_count_exact() {
        let (mut tally, usage) =
            (Tally::default(), |key: u64| [&key.to_be_bytes()[..], &[0; 4]].concat());
        for record in 0..250 {
            let keys = (1..=1000).map(|at| record * 1000 + at).chain([0]);
            tally.add(Uuid::nil(), &Vec::from_iter(keys.flat_map(usage)), &[], None);
        }
        assert!(tally.counts.len() < MOST_SENTENCES);
        assert_eq!(tally.counts.values().map(|count| count.sent).max(), Some(250));
    }
}
