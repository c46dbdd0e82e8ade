use serde::{Deserialize, Serialize};
use sqlx::{Postgres, QueryBuilder};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use crate::{problem::Problem, store::Result};

const LARGEST: u32 = 500;

#[derive(Debug, Serialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass this as `cursor` for the next page. Null on the last.
    #[schema(required)]
    pub next: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// Items on a page. Default: 50.
    #[param(minimum = 1, maximum = 500)]
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub cursor: Option<Uuid>,
}

impl<T> Page<T> {
    pub fn whole(items: Vec<T>) -> Self {
        Self { items, next: None }
    }

    /// `items` is up to [`Paging::rows`] long; a full list shows that another page follows.
    pub fn cut<Cursor: ToString>(mut items: Vec<T>, rows: i64, id: impl Fn(&T) -> Cursor) -> Self {
        let more = items.len() as i64 == rows && items.pop().is_some();
        Self { next: items.last().filter(|_| more).map(|last| id(last).to_string()), items }
    }
}

impl Paging {
    /// Ends a query for records.
    pub fn apply(self, query: &mut QueryBuilder<Postgres>) -> Result<()> {
        if let Some(cursor) = self.cursor {
            query.push(" AND id < ").push_bind(cursor);
        }
        query.push(" ORDER BY id DESC LIMIT ").push_bind(self.rows()?);
        Ok(())
    }

    /// How many rows to fetch: one more than the page holds.
    pub fn rows(self) -> Result<i64> {
        match self.limit.unwrap_or(50) {
            limit @ 1..=LARGEST => Ok(i64::from(limit) + 1),
            _ => Err(Problem::invalid(format!("`limit` must be from 1 to {LARGEST}."))),
        }
    }
}
