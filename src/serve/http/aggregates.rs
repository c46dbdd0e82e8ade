use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::{
    body::reply,
    extract::{Db, Parameters},
    sheet::{Format, Sheet},
};
use crate::{
    blocking,
    store::{
        Page, Paging, Result,
        audit::{
            aggregates::{
                actions::{self, Actions},
                compare::{self, Comparison, Sides},
                sentences::{self, Disuse, Recurring, Which},
                unsupported::{self, Threshold, Unsupported},
                volume::{self, Grouping, VolumePoint},
            },
            filter::Filter,
        },
    },
};

const SENTENCE_COLUMNS: &[&str] =
    &["text", "source", "influence", "mean_score", "sent", "selected", "key", "example", "verdict"];

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Download {
    /// Gives the `items` as a file of this format, in place of JSON.
    #[param(inline)]
    format: Option<Format>,
}

impl Download {
    fn of(&self, mut which: Which) -> Which {
        which.is_download = self.format.is_some();
        which
    }

    async fn or_reply<T: Serialize + Send + 'static, Row: Serialize + 'static>(
        self,
        name: &'static str,
        columns: &'static [&'static str],
        whole: T,
        rows: fn(&T) -> &[Row],
    ) -> Result<Response> {
        let Some(format) = self.format else { return reply(whole).await };
        let sheet = Sheet { name, columns, format };
        let rows = blocking::run(move || sheet.rows(rows(&whole))).await?;
        Ok(sheet.download([sheet.header(), rows].concat()))
    }
}

/// Rank the recurring prompt sentences by influence
#[utoipa::path(get, path = "/aggregates/influence", tag = "aggregates", params(Filter, Which, Download), responses(
    (status = 200, description = "The most influential first", content(
        (Recurring = "application/json"), (String = "application/x-ndjson"), (String = "text/csv"),
    )),
))]
pub async fn rank_influence(Db(database): Db, mut query: Parameters) -> Result<Response> {
    let (filter, which, download): (_, _, Download) =
        (query.take_filter()?, query.take()?, query.take()?);
    query.finish()?;
    let ranked = sentences::influential(&database, &filter, download.of(which)).await?;
    download.or_reply("influence", SENTENCE_COLUMNS, ranked, |it| &it.items).await
}

/// Find the prompt sentences that are sent often and almost never selected
///
/// That is a guess at what can be pruned: a prohibition matters without causing any sentence. Go by
/// `verdict`, which a `prune` job measures.
#[utoipa::path(get, path = "/aggregates/unused", tag = "aggregates", params(Filter, Which, Disuse, Download), responses(
    (status = 200, description = "The least influential first", content(
        (Recurring = "application/json"), (String = "application/x-ndjson"), (String = "text/csv"),
    )),
))]
pub async fn find_unused(Db(database): Db, mut query: Parameters) -> Result<Response> {
    let filter = query.take_filter()?;
    let which = query.take()?;
    let disuse = query.take()?;
    let download: Download = query.take()?;
    query.finish()?;
    let ranked = sentences::unused(&database, &filter, download.of(which), disuse).await?;
    download.or_reply("unused", SENTENCE_COLUMNS, ranked, |it| &it.items).await
}

/// Find the claims that the prompt does not bear out
///
/// A download has all of them, unless it is given a `limit`.
#[utoipa::path(get, path = "/aggregates/unsupported", tag = "aggregates", params(Filter, Threshold, Paging, Download), responses(
    (status = 200, description = "The counts, and the sentences of one page of records", content(
        (Unsupported = "application/json"), (String = "application/x-ndjson"), (String = "text/csv"),
    )),
))]
pub async fn find_unsupported(Db(database): Db, mut query: Parameters) -> Result<Response> {
    let filter = query.take_filter()?;
    let threshold = query.take()?;
    let paging: Paging = query.take()?;
    let download: Download = query.take()?;
    query.finish()?;
    let columns = &["text", "support", "answered_at", "record", "target"];
    if let Some(format) = download.format.filter(|_| paging.limit.is_none()) {
        let page = move |cursor: Option<String>| {
            let (database, filter) = (database.clone(), filter.clone());
            let cursor = cursor.and_then(|it| it.parse().ok()).or(paging.cursor);
            async move {
                let paging = Paging { limit: Some(500), cursor };
                let found = unsupported::list(&database, &filter, threshold, paging).await?;
                Ok(Page { items: found.items, next: found.next })
            }
        };
        return Sheet { name: "unsupported", columns, format }.download_pages(page).await;
    }
    let found = unsupported::list(&database, &filter, threshold, paging).await?;
    download.or_reply("unsupported", columns, found, |it| &it.items).await
}

/// Count records and average their confidence over time, by model
#[utoipa::path(get, path = "/aggregates/volume", tag = "aggregates", params(Filter, Grouping, Download), responses(
    (status = 200, description = "Oldest first", content(
        (Page<VolumePoint> = "application/json"), (String = "application/x-ndjson"), (String = "text/csv"),
    )),
))]
pub async fn count_volume(Db(database): Db, mut query: Parameters) -> Result<Response> {
    let (filter, grouping, download): (_, _, Download) =
        (query.take_filter()?, query.take()?, query.take()?);
    query.finish()?;
    let points = Page::whole(volume::list(&database, &filter, grouping).await?);
    download
        .or_reply("volume", &["start", "model", "records", "confidence"], points, |it| &it.items)
        .await
}

/// Count tool calls by tool and origin
#[utoipa::path(get, path = "/aggregates/actions", tag = "aggregates", params(Filter, Download), responses(
    (status = 200, description = "The commonest first", content(
        (Actions = "application/json"), (String = "application/x-ndjson"), (String = "text/csv"),
    )),
))]
pub async fn count_actions(Db(database): Db, mut query: Parameters) -> Result<Response> {
    let filter = query.take_filter()?;
    let download: Download = query.take()?;
    query.finish()?;
    let counts = actions::count(&database, &filter).await?;
    download
        .or_reply("actions", &["tool", "origin", "calls", "records", "hijacked"], counts, |it| {
            &it.items
        })
        .await
}

/// Compare two prompt versions, two LLMs or two explaining models
#[utoipa::path(get, path = "/aggregates/compare", tag = "aggregates", params(Filter, Sides), responses(
    (status = 200, description = "What moved from `a` to `b`", body = Comparison),
))]
pub async fn compare_records(Db(database): Db, mut query: Parameters) -> Result<Response> {
    let filter = query.take_filter()?;
    let sides = query.take()?;
    query.finish()?;
    reply(compare::between(&database, &filter, sides).await?).await
}
