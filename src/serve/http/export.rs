use axum::{body::Body, response::Response};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use utoipa::IntoParams;
use uuid::Uuid;

use super::{
    extract::{Db, Parameters},
    sheet::{Format, Sheet},
};
use crate::{
    explain::{Origin, SentenceSpan},
    store::{
        Database, Paging, Result,
        audit::{
            filter::Filter,
            records::{self, Record},
        },
    },
};

const COLUMNS: &[&str] = &[
    "id",
    "answered_at",
    "dataset",
    "model",
    "llm",
    "metadata",
    "target",
    "response",
    "confidence",
    "filler",
    "selected",
    "sources",
    "trace_id",
    "turn",
    "tool",
    "origin",
    "hijack",
];
const IDS_AT_ONCE: u32 = 200;
const RECORDS_AT_ONCE: usize = 4;
/// In characters.
const LONGEST_REPEATED: usize = 2000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Export {
    /// Default: `jsonl`.
    #[param(inline)]
    pub format: Option<Format>,
}

/// Download every matching record, newest first
///
/// `jsonl` has a line for each record. `csv` has a row for each target and each tool call.
#[utoipa::path(get, path = "/explanations/export", tag = "audit", params(Filter, Export), responses(
    (status = 200, description = "A stream, which breaks off if the database fails", content(
        (String = "application/x-ndjson"), (String = "text/csv"),
    )),
))]
pub async fn export_explanations(Db(database): Db, mut query: Parameters) -> Result<Response> {
    let filter = query.take_filter()?;
    let Export { format } = query.take()?;
    query.finish()?;
    let sheet =
        Sheet { name: "explanations", columns: COLUMNS, format: format.unwrap_or_default() };
    // Listed now, so that the likeliest failure still gets its status.
    let (ids, next) = page(&database, &filter, None).await?;
    let rows = stream::try_unfold((ids, next), move |(mut ids, mut next)| {
        let database = database.clone();
        let filter = filter.clone();
        async move {
            if ids.is_empty() && next.is_some() {
                (ids, next) = page(&database, &filter, next).await?;
            }
            let some = Vec::from_iter(ids.drain(..ids.len().min(RECORDS_AT_ONCE)));
            if some.is_empty() {
                return Result::Ok(None);
            }
            Ok(Some((written(&database, &some, sheet).await?, (ids, next))))
        }
    });
    Ok(sheet.download(Body::from_stream(stream::iter([Ok(sheet.header())]).chain(rows))))
}

/// A slow reader holds no connection between pages.
async fn page(
    database: &Database,
    filter: &Filter,
    cursor: Option<Uuid>,
) -> Result<(Vec<Uuid>, Option<Uuid>)> {
    let page = records::list(database, filter, Paging { limit: Some(IDS_AT_ONCE), cursor }).await?;
    let ids = Vec::from_iter(page.items.iter().map(|item| item.id));
    let next = page.next.and(ids.last().copied());
    Ok((ids, next))
}

async fn written(database: &Database, ids: &[Uuid], sheet: Sheet) -> Result<Vec<u8>> {
    static WRITERS: Semaphore = Semaphore::const_new(2);
    let _turn = WRITERS.acquire().await;
    let write = move |record: Record| match sheet.format {
        Format::Jsonl => [sheet.rows(&[record])],
        Format::Csv => [sheet.rows(&targets(&record))],
    };
    let written: Result<Vec<_>> = records::read(database, ids, write).await?.into_iter().collect();
    Ok(written?.concat())
}

/// The pieces, a line each, as far as they fit a cell that many rows may repeat.
fn bounded<'a>(pieces: impl IntoIterator<Item = &'a str>) -> String {
    let mut letters =
        pieces.into_iter().flat_map(|piece| ['\n'].into_iter().chain(piece.chars())).skip(1);
    let kept = String::from_iter(letters.by_ref().take(LONGEST_REPEATED));
    if letters.next().is_some() { kept + "… [cut: export as jsonl for the rest]" } else { kept }
}

fn targets(record: &Record) -> Vec<Value> {
    let text = |sentences: &[SentenceSpan], indices: &[usize]| {
        Vec::from_iter(indices.iter().filter_map(|&at| sentences.get(at)?.text.as_deref()))
            .join("\n")
    };
    let Record { explanation, answered_at, dataset, trace_id, llm, metadata, .. } = record;
    let model = format!("{}@{}", explanation.model.name, explanation.model.version);
    let metadata = bounded([json!(metadata).to_string().as_str()]);
    let llm = bounded(llm.as_deref());
    let row = |selected: &[usize], confidence: f32, origin: &Option<Origin>| {
        json!({
            "id": explanation.id, "answered_at": answered_at, "dataset": dataset, "model": model,
            "llm": llm, "metadata": metadata, "trace_id": trace_id, "turn": explanation.turn,
            "confidence": confidence, "origin": origin.as_ref().map(|it| it.role), "filler": false,
            "selected": selected[..selected.len().min(LONGEST_REPEATED / 5)], "sources": bounded(selected.iter().filter_map(|&at| explanation.prompt_sentences.get(at)?.text.as_deref())),
        })
    };
    let of_targets = explanation.attributions.iter().map(|it| {
        let mut row = row(&it.selected, it.confidence, &it.origin);
        row["filler"] = json!(it.filler);
        row["target"] = json!(it.target);
        row["response"] = json!(text(&explanation.response_sentences, &it.target));
        row
    });
    let of_actions = explanation.actions.iter().map(|it| {
        let mut row = row(&it.selected, it.confidence, &it.origin);
        row["target"] = json!([]);
        row["tool"] = json!(it.tool);
        row["hijack"] = json!(it.hijack);
        row
    });
    of_targets.chain(of_actions).collect()
}
