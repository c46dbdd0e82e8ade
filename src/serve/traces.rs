//! Takes a whole conversation through the model and into the audit record.
//!
//! Each turn of a reply repeats its prompt, so a reply is written, and held, one turn at a time.

use std::sync::Arc;

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use utoipa::ToSchema;
use uuid::Uuid;

use super::service::{NO_RECORD, Pending, Service, count, not_stored};
use crate::{
    blocking,
    explain::{ExplainRequest, Explanation, Trace, Turns},
    metrics::METRICS,
    problem::{Code, Problem},
    store::{
        Database, Result,
        audit::{
            records,
            traces::{self, TraceEntry},
        },
    },
};

/// So many turns are being written at once, however many replies are under way.
static WRITERS: Semaphore = Semaphore::const_new(2);

#[derive(Serialize, ToSchema)]
pub struct TraceReply {
    /// Null if the trace was not stored.
    #[schema(required)]
    pub trace_id: Option<String>,
    /// Each of the assistant's turns, in order.
    pub turns: Vec<Explanation>,
}

/// The JSON of a [`TraceReply`], in pieces.
pub type Pieces = BoxStream<'static, Result<Vec<u8>>>;

/// What became of a trace's records.
enum Stored {
    New {
        trace_id: String,
        ids: Vec<Uuid>,
    },
    /// The same request came before under this idempotency key.
    Earlier {
        trace_id: String,
    },
    Not {
        warning: Option<String>,
    },
}

impl Service {
    pub async fn explain_trace(
        &self,
        request: ExplainRequest,
        idempotency_key: Option<[u8; 32]>,
    ) -> Result<Pieces> {
        let (pending, prepared) =
            self.prepare(vec![Ok(request)], Turns::All).await?.swap_remove(0)?;
        let compact = pending.compact;
        let admitted = self.runner.admit([&prepared].into_iter())?;
        let trace = Arc::new(self.runner.explain(prepared).await?);
        drop(admitted);
        trace.turns.iter().for_each(|it| count(&trace.model.name, &it.attributions, &it.actions));
        let stored = self.store(pending, trace.clone(), idempotency_key).await?;
        let (trace_id, ids, warning) = match (stored, &self.database) {
            (Stored::Earlier { trace_id }, Some(database)) => {
                return read(database.clone(), trace_id, move |turn| {
                    if let Some(own) = trace.turns.iter().find(|it| Some(it.number) == turn.turn) {
                        turn.unmask(trace.explanation(own));
                    }
                    if compact {
                        turn.compact();
                    }
                })
                .await;
            }
            (Stored::New { trace_id, ids }, _) => (Some(trace_id), ids, None),
            (Stored::Not { warning }, _) => (None, Vec::new(), warning),
            (Stored::Earlier { .. }, None) => (None, Vec::new(), None),
        };
        let turns = stream::iter(0..trace.turns.len()).then(move |at| {
            let (trace, id) = (trace.clone(), ids.get(at).copied());
            let warning = warning.as_deref().map(not_stored);
            written(move || {
                let mut turn = Explanation { id, ..trace.explanation(&trace.turns[at]) };
                turn.warnings.extend(warning);
                if compact {
                    turn.compact();
                }
                Ok(Some(turn))
            })
        });
        Ok(pieces(trace_id, turns.boxed()))
    }

    async fn store(
        &self,
        pending: Pending,
        trace: Arc<Trace>,
        idempotency_key: Option<[u8; 32]>,
    ) -> Result<Stored> {
        let Some((recorder, asked)) = self.recorder.as_ref().zip(pending.asked) else {
            return Ok(Stored::Not { warning: pending.wants_record.then(|| NO_RECORD.into()) });
        };
        let mut entry =
            blocking::in_spare_time(move || Ok(TraceEntry::new(&asked, &trace)?)).await?;
        if let Some((key, last)) = idempotency_key.zip(entry.rows.last_mut()) {
            last.idempotency_key = Some(Sha256::digest([&key[..], b"trace"].concat()).into());
        }
        let own_id = entry.trace_id.clone();
        let ids = Vec::from_iter(entry.rows.iter().map(|row| row.id));
        let counter = |outcome: &str| METRICS.audit_records.with_label_values(&[outcome]);
        Ok(match recorder.record_trace(entry).await {
            Ok(trace_id) if trace_id != own_id => Stored::Earlier { trace_id },
            Ok(trace_id) => {
                counter("stored").inc_by(ids.len() as u64);
                Stored::New { trace_id, ids }
            }
            Err(problem) if problem.code == Code::Conflict => return Err(problem),
            Err(problem) => {
                counter("dropped").inc_by(ids.len() as u64);
                Stored::Not { warning: Some(problem.detail) }
            }
        })
    }
}

/// A stored trace, with each turn as `change` leaves it. One that is erased meanwhile is left out.
pub async fn read(
    database: Database,
    trace_id: String,
    change: impl Fn(&mut Explanation) + Clone + Send + 'static,
) -> Result<Pieces> {
    let ids = traces::turns(&database, &trace_id).await?;
    let turns = stream::iter(ids).then(move |id| {
        let (database, change) = (database.clone(), change.clone());
        async move {
            let stored = records::unparsed(database.pool(), &[id]).await?.pop();
            written(move || {
                let mut turn = stored.map(|it| it.parse()).transpose()?.map(|it| it.explanation);
                turn.iter_mut().for_each(change);
                Ok(turn)
            })
            .await
        }
    });
    Ok(pieces(Some(trace_id), turns.boxed()))
}

/// Empty if there is no such turn.
async fn written(
    turn: impl FnOnce() -> Result<Option<Explanation>> + Send + 'static,
) -> Result<Vec<u8>> {
    let permit = WRITERS.acquire().await.map_err(Problem::internal)?;
    let write = move || {
        let _permit = permit;
        Ok(turn()?.map(|turn| serde_json::to_vec(&turn)).transpose()?.unwrap_or_default())
    };
    Ok(blocking::in_spare_time(write).await?)
}

fn pieces(trace_id: Option<String>, turns: Pieces) -> Pieces {
    let start = format!(r#"{{"trace_id":{},"turns":["#, json!(trace_id));
    let turns = turns.filter(|turn| std::future::ready(!turn.as_ref().is_ok_and(Vec::is_empty)));
    let separated = turns.enumerate().flat_map(|(at, turn)| {
        stream::iter((at > 0).then(|| Ok(b",".into())).into_iter().chain([turn]))
    });
    stream::iter([Ok(start.into())])
        .chain(separated)
        .chain(stream::iter([Ok(b"]}".into())]))
        .boxed()
}
