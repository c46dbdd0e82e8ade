//! Reads a trace back, turn by turn.

use std::iter::zip;

use uuid::Uuid;

use super::{
    pieces,
    stored::{Stored, Texts},
};
use crate::{
    explain::{Explanation, SentenceSpan},
    problem::{Code, Problem, abridge},
    store::{Result, postgres::database::Database, without_nul},
};

/// A sender may put any number of calls under one trace id.
const MOST_RECORDS: u32 = 2000;

/// Its records from the `first`, in the order in which they were answered, and whether more follow.
pub async fn turns(
    database: &Database,
    trace_id: &str,
    first: u32,
    limit: Option<u32>,
) -> Result<(Vec<Uuid>, bool)> {
    let most = limit.unwrap_or(MOST_RECORDS);
    if !(1..=MOST_RECORDS).contains(&most) {
        return Err(Problem::invalid(format!("`limit` must be from 1 to {MOST_RECORDS}.")));
    }
    // Several jobs may have explained one pair's turns, in any order.
    let query = "SELECT id FROM explanations WHERE trace_id = $1
        ORDER BY min(answered_at) OVER (PARTITION BY coalesce(pair_id::text, id::text)), turn, id
        LIMIT $2 OFFSET $3";
    let ids = sqlx::query_scalar(query).bind(normalised(trace_id)).bind(i64::from(most) + 1);
    let mut ids: Vec<Uuid> = ids.bind(i64::from(first)).fetch_all(database.pool()).await?;
    let has_more = ids.len() > most as usize;
    if has_more && limit.is_none() {
        let detail =
            format!("The trace is over {MOST_RECORDS} turns. Read it in pages, with `limit`.");
        return Err(Problem::new(Code::LimitExceeded, detail));
    }
    ids.truncate(most as usize);
    if ids.is_empty() && first == 0 { Err(not_found(trace_id)) } else { Ok((ids, has_more)) }
}

/// Keeps the sentences of one turn for the next, which mostly has the same.
#[derive(Default)]
pub struct TurnReader {
    /// Each piece with its message, and where its sentences end.
    pieces: Vec<((i64, i32), usize)>,
    sentences: Vec<SentenceSpan>,
    prompt_pieces: usize,
}

/// A turn that has yet to be parsed.
pub struct Fetched {
    row: Stored,
    /// So many of its pieces are those of the turn before. `texts` has the rest.
    known: usize,
    texts: Texts,
}

impl TurnReader {
    /// `None` if it has been erased.
    pub async fn fetch(&self, database: &Database, id: Uuid) -> Result<Option<Fetched>> {
        let mut connection = database.pool().acquire().await?;
        let Some(row) = Stored::fetch(&mut connection, &[id]).await?.pop() else { return Ok(None) };
        let own = zip(&row.sentence_pieces, &row.messages).map(|(id, message)| (*id, *message));
        let known = zip(own, &self.pieces).take_while(|(own, (known, _))| own == known).count();
        let new = &row.sentence_pieces[known..];
        let texts = pieces::fetch(&mut connection, new).await?;
        let is_whole = new.iter().all(|id| texts.contains_key(id));
        Ok(is_whole.then_some(Fetched { row, known, texts }))
    }

    /// Unless it is to `repeat` them, it leaves out the prompt sentences that the turn before began with.
    pub fn parse(&mut self, fetched: Fetched, repeat: bool) -> Result<Explanation> {
        let Fetched { mut row, known, texts } = fetched;
        self.pieces.truncate(known);
        self.sentences.truncate(self.end_of(known));
        for at in known..row.sentence_pieces.len() {
            self.sentences.extend(row.sentences(at, self.sentences.len(), &texts)?);
            self.pieces.push(((row.sentence_pieces[at], row.messages[at]), self.sentences.len()));
        }
        let prompt_pieces = row.prompt_pieces.unwrap_or_default() as usize;
        let before = std::mem::replace(&mut self.prompt_pieces, prompt_pieces);
        let left_out = match known.min(prompt_pieces) {
            _ if repeat => 0,
            shared if shared >= before => before,
            // What it lists must show where its prompt ends.
            shared => shared.min(prompt_pieces.saturating_sub(1)),
        };
        row.explanation(self.sentences[self.end_of(left_out)..].to_vec())
    }

    fn end_of(&self, pieces: usize) -> usize {
        self.pieces[..pieces].last().map_or(0, |(_, end)| *end)
    }
}

/// OpenTelemetry's ids are hexadecimal, which tools print in either case.
pub(super) fn normalised(trace_id: &str) -> String {
    without_nul(&trace_id.trim_start_matches("0x").to_lowercase())
}

pub(super) fn not_found(trace_id: &str) -> Problem {
    let detail = format!(
        "There is no trace {:?}. It may be waiting its turn, or have expired or been erased.",
        abridge(trace_id)
    );
    Problem::new(Code::NotFound, detail)
}
