//! Explains the spans that wait, with what time /explain leaves.

use crate::{
    blocking,
    data::Pair,
    explain::{Allowance, Options, Prepared, Turns},
    metrics::METRICS,
    problem::{Code, Problem},
    secrets::masked,
    serve::service::{Service, count},
    store::{
        Database, Result,
        audit::{
            asked::Asked,
            entry::Entry,
            pending::{self, PendingSpan},
        },
    },
};

/// By then a span has been tried for hours, and may be what brings its server down.
const MOST_ATTEMPTS: i32 = 10;

impl Service {
    /// Explains one span, and says whether there was one.
    pub async fn explain_a_span(&self, database: &Database) -> Result<bool> {
        let Some(span) = pending::claim(database).await? else { return Ok(false) };
        let id = span.id;
        let trace_id = span.trace_id.clone();
        let record = match self.record_of(span).await {
            Ok(record) => Some(record),
            Err(problem) if problem.status >= 500 => return Err(problem),
            Err(problem) => {
                tracing::warn!(trace_id, cause = ?masked(&problem.detail), "gave up on a span");
                METRICS.spans.with_label_values(&["failed"]).inc();
                None
            }
        };
        if pending::finish(database, id, record).await? {
            METRICS.spans.with_label_values(&["explained"]).inc();
            METRICS.audit_records.with_label_values(&["stored"]).inc();
        }
        Ok(true)
    }

    async fn record_of(&self, span: PendingSpan) -> Result<Entry> {
        if span.attempts > MOST_ATTEMPTS {
            return Err(Problem::new(
                Code::LimitExceeded,
                format!("It was tried {MOST_ATTEMPTS} times."),
            ));
        }
        let model = self.catalog()?.find_local(None)?;
        let mut allowance = Allowance::new(self.limits);
        let (pair, prepared) = blocking::run(move || {
            let pair = Pair::parse_stored(&span.pair)?;
            Prepared::new(&pair.conversation, Options::default(), model, &mut allowance)
                .map(|it| (pair, it))
        })
        .await?;
        let trace = self.runner.explain_in_background(prepared).await?;
        blocking::run(move || {
            count(&trace);
            let mut entry = Entry::new(&Asked::by_pair(&pair)?, &trace, Turns::Last)?;
            for (row, turn) in entry.rows().zip(&trace.turns) {
                row.answered_at = pair.details.answered_at;
                row.idempotency_key = Some(span.key);
                row.trace_id = Some(span.trace_id.clone());
                row.sender = span.sender;
                row.span.clone_from(&span.span);
                row.turn = Some(turn.number as i32);
            }
            Ok(entry)
        })
        .await
    }
}
