//! What a server does periodically while it has a database.

use std::time::Duration;

use super::{catalog::Catalog, service::Service};
use crate::{
    metrics::METRICS,
    notify::Courier,
    store::{
        self, Database,
        audit::{expiry, links, pending},
        findings::outbox,
        jobs::{budget, listing},
        scrub, waiting_prompts,
    },
};

const FOLLOW_EVERY: Duration = Duration::from_millis(500);
const COUNT_EVERY: Duration = Duration::from_secs(1);
const TIDY_EVERY: Duration = Duration::from_mins(1);
const LONGEST_BETWEEN_EXPIRIES: Duration = Duration::from_mins(1);
/// A chore that has hung is dropped and begun again.
const PATIENCE: Duration = Duration::from_mins(5);

/// A span gets only the time that /explain leaves.
const LONGEST_SPAN: Duration = Duration::from_mins(30);

/// Never returns.
pub async fn run(
    service: &Service,
    database: &Database,
    catalog: &Catalog,
    courier: &Courier,
    retention: Option<Duration>,
) {
    let expire = async {
        if let Some(retention) = retention {
            every(retention.min(LONGEST_BETWEEN_EXPIRIES), database, || {
                expiry::expire(database, retention)
            })
            .await;
        }
    };
    tokio::join!(
        every(FOLLOW_EVERY, database, || catalog.follow(database)),
        every(COUNT_EVERY, database, || count_jobs(database)),
        every(COUNT_EVERY, database, || count_spending(database)),
        every(COUNT_EVERY, database, || count_spans(database)),
        every(TIDY_EVERY, database, || scrub::all(database)),
        every(TIDY_EVERY, database, || links::expire(database)),
        every(TIDY_EVERY, database, || waiting_prompts::expire(database)),
        every(COUNT_EVERY, database, || expiry::sweep(database)),
        every(COUNT_EVERY, database, || count_notices(database)),
        every(TIDY_EVERY, database, || async {
            courier.open_channels(database).await?;
            outbox::expire(database).await
        }),
        courier.run(database),
        explain_spans(service, database),
        expire
    );
}

async fn every<F: Future<Output = store::Result<()>>>(
    period: Duration,
    database: &Database,
    chore: impl Fn() -> F,
) {
    loop {
        // A fault has been logged where it arose. Waiting longer keeps it from filling the log.
        let faulty = database.require_up().is_ok()
            && matches!(tokio::time::timeout(PATIENCE, chore()).await, Ok(Err(problem)) if problem.status != 503);
        tokio::time::sleep(if faulty { period * 20 } else { period }).await;
    }
}

async fn explain_spans(service: &Service, database: &Database) {
    while service.recorder.is_some() {
        let has_more = database.require_up().is_ok()
            && matches!(
                tokio::time::timeout(LONGEST_SPAN, service.explain_a_span(database)).await,
                Ok(Ok(true))
            );
        if !has_more {
            tokio::time::sleep(FOLLOW_EVERY).await;
        }
    }
}

async fn count_spans(database: &Database) -> store::Result<()> {
    pending::count(database).await.map(|count| METRICS.pending_spans.set(count))
}

async fn count_notices(database: &Database) -> store::Result<()> {
    outbox::count(database).await.map(|count| METRICS.outbox.set(count))
}

async fn count_jobs(database: &Database) -> store::Result<()> {
    let counts = listing::counts(database).await?;
    METRICS.queue_depth.set(
        counts.iter().filter(|(_, state, _)| state == "queued").map(|(.., count)| count).sum(),
    );
    METRICS.jobs.reset();
    counts.iter().for_each(|(kind, state, count)| {
        METRICS.jobs.with_label_values(&[kind, state]).set(*count)
    });
    Ok(())
}

async fn count_spending(database: &Database) -> store::Result<()> {
    let days = budget::spending(database).await?;
    let today = days.first().filter(|spent| spent.day == chrono::Utc::now().date_naive());
    let spent =
        today.map(|it| [(it.calls, it.max_calls), (it.tokens, it.max_tokens)]).unwrap_or_default();
    for (unit, (used, most)) in ["calls", "tokens"].into_iter().zip(spent) {
        METRICS.daily_budget_used.with_label_values(&[unit]).set(used as f64 / most.max(1) as f64);
    }
    Ok(())
}
