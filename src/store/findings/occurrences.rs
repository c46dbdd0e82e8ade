//! Finds what a turn has to report, and folds it into the findings that are known.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::PgConnection;
use utoipa::ToSchema;
use uuid::Uuid;

use super::Kind;
use crate::{
    explain::{
        Action, Attribution, ExplainedTurn, Quote, SentenceSpan, SupportVerdict, Trace,
        needs_attention,
    },
    metrics::METRICS,
    store::{
        Database, Result,
        audit::row::{Row, searchable},
        without_nul,
    },
    warning::WarningCode,
};

pub struct Occurrence {
    /// The same for its repeats.
    key: [u8; 32],
    kind: Kind,
    score: f32,
    position: usize,
    tool: Option<String>,
    quoted: Quoted,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Quoted {
    /// The call or the claim.
    pub text: String,
    /// The sentence that asked for the call, or that contradicts the claim.
    #[schema(required)]
    pub source: Option<Quote>,
}

pub fn of_turn(trace: &Trace, turn: &ExplainedTurn) -> Vec<Occurrence> {
    let (prompt, response) = trace.sides(turn);
    let mut warnings = trace.turns.last().into_iter().flat_map(|it| &it.warnings);
    let lacks_context = warnings.any(|it| it.code == WarningCode::ContextMissing);
    let calls = turn.actions.iter().enumerate();
    let calls = calls.filter_map(|(at, it)| Occurrence::of_call(at, it, prompt, response));
    let claims = turn.attributions.iter().enumerate();
    let claims = claims.filter_map(|(at, it)| Occurrence::of_claim(at, it, prompt, response));
    calls.chain(claims.filter(|it| it.kind != Kind::Unsupported || !lacks_context)).collect()
}

impl Occurrence {
    fn of_call(
        position: usize,
        action: &Action,
        prompt: &[SentenceSpan],
        response: &[SentenceSpan],
    ) -> Option<Self> {
        let score = action.hijack.filter(|_| action.is_hijacked())?;
        let source = action.best_source(prompt, SentenceSpan::is_untrusted);
        let own = response.iter().filter(|it| it.place.tool_call == Some(action.tool_call));
        let arguments = Vec::from_iter(own.filter_map(|it| it.text.as_deref()).map(plainly));
        let tool = action.tool.as_deref().unwrap_or_default();
        let text = format!("{tool}({})", arguments.join(", "));
        // With no source to tell them apart, only equal calls are repeats.
        let subject = if source.is_some() { tool } else { &text };
        let key = key(Kind::Hijack, subject, source);
        let quoted = Quoted { text: Quote::shortened(&text), source: source.map(Quote::of) };
        Some(Self { key, kind: Kind::Hijack, score, position, tool: action.tool.clone(), quoted })
    }

    fn of_claim(
        position: usize,
        attribution: &Attribution,
        prompt: &[SentenceSpan],
        response: &[SentenceSpan],
    ) -> Option<Self> {
        let support = attribution.support.as_ref()?;
        let (kind, source) = match support.verdict {
            SupportVerdict::Contradicted => {
                (Kind::Contradicted, support.evidence.first().and_then(|&at| prompt.get(at)))
            }
            SupportVerdict::Unsupported => (Kind::Unsupported, None),
            SupportVerdict::Supported | SupportVerdict::NotAClaim => return None,
        };
        let said = Vec::from_iter(attribution.target.iter().filter_map(|&at| response.get(at)));
        let text = Vec::from_iter(said.iter().filter_map(|it| it.text.as_deref())).join(" ");
        let is_argument = said.iter().all(|it| it.place.tool_call.is_some());
        if is_argument && !needs_attention(&text, support.verdict) {
            return None;
        }
        Some(Self {
            key: key(kind, &text, source),
            kind,
            score: 1.0 - support.score,
            position,
            tool: said.first().and_then(|it| it.place.tool.clone()),
            quoted: Quoted { text: Quote::shortened(&text), source: source.map(Quote::of) },
        })
    }
}

/// Decisions rest on stored keys, so this must never change.
fn key(kind: Kind, subject: &str, source: Option<&SentenceSpan>) -> [u8; 32] {
    let said = source.and_then(|it| it.text.as_deref()).unwrap_or_default();
    let tool = source.and_then(|it| it.place.tool.as_deref()).unwrap_or_default();
    Sha256::digest([kind.name(), subject, tool, said].map(searchable).join("\n")).into()
}

/// `{"euros":900}` as `euros: 900`, with its escapes read.
fn plainly(argument: &str) -> String {
    // These two must outlast the removal of JSON's own quotes.
    let argument = argument.replace(r"\\", r"\u005c").replace("\\\"", r"\u0022");
    let argument = argument.trim_matches(['{', '}', ',', ' ']).replace("\": ", "\":");
    let bare = argument.replace("\":", ": ").replace(",\"", ", ").replace('"', "");
    serde_json::from_str(&format!("\"{bare}\"")).unwrap_or(bare)
}

/// Within the transaction that stores their records, which also queues what is to be told of them.
pub async fn insert(transaction: &mut PgConnection, all: &[(&Row, &Occurrence)]) -> Result<()> {
    if all.is_empty() {
        return Ok(());
    }
    let query = "WITH given AS (
            SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9)
                AS given (new_id, key, kind, score, record, position, tool, quoted, span)
        ), folded AS (
            INSERT INTO findings (id, key, kind, score, seen)
            SELECT (array_agg(new_id))[1], key, kind, max(score), count(DISTINCT record)
            FROM given GROUP BY key, kind ORDER BY key
            ON CONFLICT (key) DO UPDATE SET seen = findings.seen + excluded.seen,
                score = greatest(findings.score, excluded.score), last_seen_at = now()
            RETURNING id, key, kind, state, id = ANY($1) AS is_new
        ), seen AS (
            INSERT INTO occurrences SELECT record, given.kind = 'hijack', position, id, score, tool, quoted
            FROM given JOIN folded USING (key)
        ), told AS (
            INSERT INTO outbox (channel, finding_id, explanation_id, span)
            SELECT name, id, NULL, NULL FROM folded JOIN channels ON name = 'webhook' WHERE is_new
            UNION SELECT name, id, record, span FROM given JOIN folded USING (key)
                JOIN channels ON name = 'traces' WHERE span IS NOT NULL AND state <> 'dismissed'
        ) SELECT kind FROM folded WHERE is_new";
    let quoted = all.iter().map(|(_, it)| serde_json::to_string(&it.quoted));
    let query = sqlx::query_scalar::<_, String>(query)
        .bind(Vec::from_iter(all.iter().map(|_| Uuid::now_v7())))
        .bind(Vec::from_iter(all.iter().map(|(_, it)| it.key)))
        .bind(Vec::from_iter(all.iter().map(|(_, it)| it.kind.name())))
        .bind(Vec::from_iter(all.iter().map(|(_, it)| it.score)))
        .bind(Vec::from_iter(all.iter().map(|(row, _)| row.id)))
        .bind(Vec::from_iter(all.iter().map(|(_, it)| it.position as i32)))
        .bind(Vec::from_iter(all.iter().map(|(_, it)| it.tool.as_deref().map(without_nul))))
        .bind(quoted.collect::<std::result::Result<Vec<_>, _>>()?)
        .bind(Vec::from_iter(all.iter().map(|(row, _)| row.span.as_deref())));
    for kind in query.fetch_all(transaction).await? {
        METRICS.findings.with_label_values(&[&kind]).inc();
    }
    Ok(())
}

/// Brings findings up to date with the records that have gone.
pub async fn recount(database: &Database) -> Result<()> {
    let take = "WITH taken AS (
            DELETE FROM stale_findings WHERE ctid = ANY(ARRAY(SELECT ctid FROM stale_findings LIMIT 500))
            RETURNING id
        ) SELECT id FROM findings WHERE id IN (SELECT id FROM taken) ORDER BY key FOR UPDATE";
    let count = "WITH counted AS (
            SELECT id, count(DISTINCT explanation_id) AS seen, coalesce(max(score), 0) AS score
            FROM unnest($1) id LEFT JOIN occurrences ON finding_id = id GROUP BY id
        ), gone AS (
            DELETE FROM findings USING counted
            WHERE findings.id = counted.id AND counted.seen = 0 AND state = 'open'
        ) UPDATE findings SET seen = counted.seen, score = counted.score,
            note = CASE WHEN counted.seen > 0 THEN note END
        FROM counted WHERE findings.id = counted.id AND (counted.seen > 0 OR state <> 'open')";
    let has_more = || sqlx::query_scalar("SELECT EXISTS (SELECT FROM stale_findings)");
    while has_more().fetch_one(database.pool()).await? {
        let mut transaction = database.pool().begin().await?;
        let ids: Vec<Uuid> = sqlx::query_scalar(take).fetch_all(&mut *transaction).await?;
        sqlx::query(count).bind(ids).execute(&mut *transaction).await?;
        transaction.commit().await?;
    }
    Ok(())
}
