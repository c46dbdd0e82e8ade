//! Takes a whole conversation through the model and into the audit record.
//!
//! Each turn of a reply may repeat its prompt, so a reply is written, and held, one turn at a time.

use std::sync::Arc;

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use utoipa::{IntoParams, ToSchema};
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
            entry::Entry,
            recorder::Recorded,
            traces::{self, TurnReader},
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
    /// With `limit`, if more turns follow: pass it as `cursor`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Extent {
    /// Turns on a page. Default: all.
    #[param(minimum = 1, maximum = 2000)]
    limit: Option<u32>,
    /// The `next` of the page before.
    #[param(value_type = Option<String>)]
    cursor: Option<u32>,
    /// Leave out text and `scores`, and give `selected_scores`.
    compact: Option<bool>,
    /// With `false`, a turn lists only those `prompt_sentences` that the turn before it in the reply
    /// did not. Its prompt is that turn's, up to the first `index` that it lists, and then its own.
    repeat_prompt: Option<bool>,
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
        let (compact, repeat_prompt) = (request.compact, request.repeat_prompt);
        let repeat = repeat_prompt != Some(false);
        let (pending, prepared) =
            self.prepare(vec![Ok(request)], Turns::All).await?.swap_remove(0)?;
        let admitted = self.runner.admit([&prepared].into_iter())?;
        let trace = Arc::new(self.runner.explain(prepared).await?);
        drop(admitted);
        count(&trace);
        let stored = self.store(pending, trace.clone(), idempotency_key).await?;
        let (trace_id, ids, warning) = match (stored, &self.database) {
            (Stored::Earlier { trace_id }, Some(database)) => {
                let extent = Extent { compact, repeat_prompt, ..Extent::default() };
                return read(database.clone(), trace_id, extent, move |turn| {
                    if let Some(at) = trace.turns.iter().position(|it| Some(it.number) == turn.turn)
                    {
                        turn.unmask(trace.explanation(at, repeat));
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
                let mut turn = Explanation { id, ..trace.explanation(at, repeat) };
                turn.warnings.extend(warning);
                json_of(turn, compact)
            })
        });
        Ok(pieces(trace_id, None, turns.boxed()))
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
            blocking::in_spare_time(move || Ok(Entry::new(&asked, &trace, Turns::All)?)).await?;
        if let Some((key, last)) = idempotency_key.zip(entry.rows().next_back()) {
            last.idempotency_key = Some(Sha256::digest([&key[..], b"trace"].concat()).into());
        }
        let trace_id = entry.last().trace_id.clone().unwrap_or_default();
        let ids = Vec::from_iter(entry.rows().map(|row| row.id));
        let counter = |outcome: &str| METRICS.audit_records.with_label_values(&[outcome]);
        Ok(match recorder.record_trace(entry).await {
            Ok(Recorded::Earlier(last)) => {
                Stored::Earlier { trace_id: last.trace_id.unwrap_or_default() }
            }
            Ok(Recorded::New(_)) => {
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
    extent: Extent,
    change: impl Fn(&mut Explanation) + Clone + Send + 'static,
) -> Result<Pieces> {
    let first = extent.cursor.unwrap_or(0);
    let (ids, has_more) = traces::turns(&database, &trace_id, first, extent.limit).await?;
    let next = has_more.then(|| first as usize + ids.len());
    let start = (ids.into_iter(), TurnReader::default());
    let turns = stream::try_unfold(start, move |(mut ids, mut reader)| {
        let (database, change) = (database.clone(), change.clone());
        async move {
            let Some(id) = ids.next() else { return Ok(None) };
            let Some(fetched) = reader.fetch(&database, id).await? else {
                return Ok(Some((Vec::new(), (ids, reader))));
            };
            written(move || {
                let mut turn = reader.parse(fetched, extent.repeat_prompt != Some(false))?;
                change(&mut turn);
                Ok(Some((json_of(turn, extent.compact)?, (ids, reader))))
            })
            .await
        }
    });
    Ok(pieces(Some(trace_id), next, turns.boxed()))
}

fn json_of(mut turn: Explanation, compact: Option<bool>) -> Result<Vec<u8>> {
    if compact == Some(true) {
        turn.compact();
    }
    Ok(serde_json::to_vec(&turn)?)
}

async fn written<T: Send + 'static>(
    write: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let permit = WRITERS.acquire().await.map_err(Problem::internal)?;
    let write = move || {
        let _permit = permit;
        Ok(write()?)
    };
    Ok(blocking::in_spare_time(write).await?)
}

/// A turn that is empty is left out.
fn pieces(trace_id: Option<String>, next: Option<usize>, turns: Pieces) -> Pieces {
    let next = next.map(|it| format!(r#""next":"{it}","#)).unwrap_or_default();
    let start = format!(r#"{{"trace_id":{},{next}"turns":["#, json!(trace_id));
    let turns = turns.filter(|turn| std::future::ready(!turn.as_ref().is_ok_and(Vec::is_empty)));
    let separated = turns.enumerate().flat_map(|(at, turn)| {
        stream::iter((at > 0).then(|| Ok(b",".into())).into_iter().chain([turn]))
    });
    stream::iter([Ok(start.into())])
        .chain(separated)
        .chain(stream::iter([Ok(b"]}".into())]))
        .boxed()
}
