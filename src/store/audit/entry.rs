//! The records of one conversation, ready to be written.

use std::collections::HashSet;

use sqlx::PgConnection;
use uuid::Uuid;

use super::{
    asked::Asked,
    deflated::deflate,
    masked,
    piece::{self, Piece},
    pieces,
    row::Row,
};
use crate::{
    explain::{Trace, Turns},
    store::{
        Result,
        findings::occurrences::{self, Occurrence},
    },
};

pub struct Entry {
    pub(in crate::store) conversation: Uuid,
    /// Never empty.
    pub turns: Vec<Turn>,
    request: Vec<Piece>,
    sentences: Vec<Piece>,
    /// For each of those, its message's number, or -1.
    messages: Vec<i32>,
}

pub struct Turn {
    pub row: Row,
    /// Deflated, which leaves next to nothing of a long list's zeros.
    result: Vec<u8>,
    prompt_pieces: i32,
    pieces: i32,
    findings: Vec<Occurrence>,
}

impl Entry {
    /// With all its `turns`, they get a trace id.
    pub fn new(asked: &Asked, trace: &Trace, turns: Turns) -> Result<Self> {
        let trace = &*masked::trace(trace, asked.secrets.as_ref())?;
        let edges = trace.turns.iter().flat_map(|it| [it.sentences.start, it.sentences.end]);
        let runs = piece::runs(&trace.sentences, &Vec::from_iter(edges));
        let pieces_before = |index: usize| runs.partition_point(|it| it.start < index) as i32;
        let said = runs.iter().map(|it| &trace.sentences[it.clone()]);
        let mut entry = Self {
            conversation: Uuid::now_v7(),
            turns: Vec::new(),
            request: Piece::of_request(&asked.request),
            messages: said
                .clone()
                .map(|it| it[0].place.message.map_or(-1, |at| at as i32))
                .collect(),
            sentences: said.map(Piece::of_sentences).collect::<Result<_>>()?,
        };
        for turn in &trace.turns {
            let prompt_pieces = pieces_before(turn.sentences.start);
            let mut row = Row::new(asked, trace, turn, prompt_pieces);
            if turns == Turns::All {
                row.trace_id = Some(entry.conversation.simple().to_string());
                row.turn = Some(turn.number as i32);
                row.turns_after = trace.turns.len().saturating_sub(turn.number + 1) as i32;
                row.prompt_digest =
                    asked.prompt_digests.get(turn.number).copied().unwrap_or_default();
            }
            entry.turns.push(Turn {
                row,
                result: deflate(&serde_json::to_string(turn)?)?,
                prompt_pieces,
                pieces: pieces_before(turn.sentences.end),
                findings: occurrences::of_turn(trace, turn),
            });
        }
        Ok(entry)
    }

    pub fn last(&self) -> &Row {
        &self.turns[self.turns.len() - 1].row
    }

    pub fn rows(&mut self) -> impl DoubleEndedIterator<Item = &mut Row> {
        self.turns.iter_mut().map(|it| &mut it.row)
    }

    pub fn request(&self) -> String {
        self.request.iter().map(|it| it.json.as_str()).collect()
    }

    pub fn bytes(&self) -> usize {
        self.pieces().map(|it| it.json.len()).sum()
    }

    fn pieces(&self) -> impl Iterator<Item = &Piece> {
        self.request.iter().chain(&self.sentences)
    }
}

/// Within a transaction, in a few statements whatever their number. Returns the records that were
/// new: not a repeat of an idempotency key, even an erased one, nor of a pair's turn under one model.
pub async fn insert(transaction: &mut PgConnection, entries: &[Entry]) -> Result<HashSet<Uuid>> {
    let new = insert_rows(transaction, entries).await?;
    insert_text(transaction, entries, &new).await?;
    let turns = entries.iter().flat_map(|it| &it.turns).filter(|it| new.contains(&it.row.id));
    let found = turns.flat_map(|turn| turn.findings.iter().map(|it| (&turn.row, it)));
    occurrences::insert(transaction, &Vec::from_iter(found)).await?;
    Ok(new)
}

async fn insert_rows(connection: &mut PgConnection, entries: &[Entry]) -> Result<HashSet<Uuid>> {
    let query = "INSERT INTO explanations (id, answered_at, model_name, model_version, llm, pair_id, dataset,
            metadata, confidence, mean_confidence, support, sentences, prompt_digest, idempotency_key, excerpt,
            trace_id, turn, turns_after, conversation_id, sent_pieces, actions, origins, verdicts,
            sender, claims, pair_digest, format)
        SELECT id, coalesce(answered_at, now()), model_name, model_version, llm, pair_id,
            (SELECT dataset FROM pairs WHERE pairs.id = pair_id),
            metadata, confidence, mean_confidence, support, sentences, prompt_digest, idempotency_key, excerpt,
            trace_id, turn, turns_after, conversation_id, sent_pieces, actions,
            string_to_array(origins, ','), string_to_array(verdicts, ','),
            sender, claims::bigint[], (SELECT digest FROM pairs WHERE pairs.id = pair_id), 3
        FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14,
                $15, $16, $17, $18, $19, $20, $21, $22, $23, $24)
            AS entry (id, answered_at, model_name, model_version, llm, pair_id, metadata, confidence,
                mean_confidence, support, sentences, prompt_digest, idempotency_key, excerpt,
                trace_id, turn, turns_after, conversation_id, sent_pieces, actions, origins, verdicts, sender, claims)
        WHERE NOT EXISTS (SELECT FROM erased_keys WHERE key = idempotency_key)
        ON CONFLICT DO NOTHING RETURNING id";
    fn column<'a, T>(entries: &'a [Entry], value: impl Fn(&'a Row) -> T) -> Vec<T> {
        entries.iter().flat_map(|it| &it.turns).map(|it| value(&it.row)).collect()
    }
    let conversations = entries.iter().flat_map(|it| vec![it.conversation; it.turns.len()]);
    let query = sqlx::query_scalar::<_, Uuid>(query)
        .bind(column(entries, |it| it.id))
        .bind(column(entries, |it| it.answered_at))
        .bind(column(entries, |it| it.model_name.as_str()))
        .bind(column(entries, |it| it.model_version.as_str()))
        .bind(column(entries, |it| it.llm.as_deref()))
        .bind(column(entries, |it| it.pair))
        .bind(column(entries, |it| &it.metadata))
        .bind(column(entries, |it| it.confidence))
        .bind(column(entries, |it| it.mean_confidence))
        .bind(column(entries, |it| it.support))
        .bind(column(entries, |it| it.sentences.as_slice()))
        .bind(column(entries, |it| it.prompt_digest))
        .bind(column(entries, |it| it.idempotency_key))
        .bind(column(entries, |it| it.excerpt.as_str()))
        .bind(column(entries, |it| it.trace_id.as_deref()))
        .bind(column(entries, |it| it.turn))
        .bind(column(entries, |it| it.turns_after))
        .bind(Vec::from_iter(conversations))
        .bind(column(entries, |it| it.sent_pieces))
        .bind(column(entries, |it| it.actions.as_ref()))
        .bind(column(entries, |it| it.origins.as_str()))
        .bind(column(entries, |it| it.verdicts.as_deref()))
        .bind(column(entries, |it| it.sender))
        .bind(column(entries, |it| it.claims.as_deref()));
    Ok(query.fetch_all(connection).await?.into_iter().collect())
}

/// For these `records`, whose rows exist. It takes the place of what an earlier release stored.
pub(in crate::store) async fn insert_text(
    transaction: &mut PgConnection,
    entries: &[Entry],
    records: &HashSet<Uuid>,
) -> Result<()> {
    let is_wanted = |turn: &Turn| records.contains(&turn.row.id);
    let entries = Vec::from_iter(entries.iter().filter(|it| it.turns.iter().any(is_wanted)));
    if entries.is_empty() {
        return Ok(());
    }
    let all = Vec::from_iter(entries.iter().flat_map(|it| it.pieces()));
    let ids = pieces::store(transaction, &all).await?;
    // Postgres has no list of lists of unlike lengths, so each goes as its text.
    let listed = |numbers: Vec<String>| format!("{{{}}}", numbers.join(","));
    let list =
        |pieces: &[Piece]| listed(pieces.iter().map(|it| ids[&it.digest].to_string()).collect());
    let turns = Vec::from_iter(entries.iter().flat_map(|it| &it.turns).filter(|it| is_wanted(it)));
    let query = "WITH conversation AS (
            INSERT INTO conversations (id, request_pieces, sentence_pieces, messages)
            SELECT id, request::bigint[], sentences::bigint[], messages::integer[]
            FROM unnest($1, $2, $3, $4) AS new (id, request, sentences, messages)
            ON CONFLICT (id) DO UPDATE SET request = NULL, sentences = NULL, search_text = NULL, sent = NULL,
                (request_pieces, sentence_pieces, messages) =
                    (excluded.request_pieces, excluded.sentence_pieces, excluded.messages)
        ) INSERT INTO turns (id, result, prompt_pieces, pieces) SELECT * FROM unnest($5, $6, $7, $8)
        ON CONFLICT (id) DO UPDATE SET (result, search_end, prompt_pieces, pieces) =
            (excluded.result, NULL, excluded.prompt_pieces, excluded.pieces)";
    let messages =
        entries.iter().map(|it| listed(it.messages.iter().map(i32::to_string).collect()));
    let query = sqlx::query(query)
        .bind(Vec::from_iter(entries.iter().map(|it| it.conversation)))
        .bind(Vec::from_iter(entries.iter().map(|it| list(&it.request))))
        .bind(Vec::from_iter(entries.iter().map(|it| list(&it.sentences))))
        .bind(Vec::from_iter(messages))
        .bind(Vec::from_iter(turns.iter().map(|it| it.row.id)))
        .bind(Vec::from_iter(turns.iter().map(|it| it.result.as_slice())))
        .bind(Vec::from_iter(turns.iter().map(|it| it.prompt_pieces)))
        .bind(Vec::from_iter(turns.iter().map(|it| it.pieces)));
    query.execute(transaction).await?;
    Ok(())
}
