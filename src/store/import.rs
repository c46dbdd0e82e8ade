//! Fills a dataset, from a file or from the audit record. Doing either again adds nothing twice.

use std::io::{self, Read};

use serde::Serialize;
use sqlx::PgConnection;
use tokio::sync::mpsc;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{
    Database, Result,
    audit::Filter,
    datasets::{self, NewPair},
};
use crate::{
    blocking,
    explain::Limits,
    files,
    model::check_name,
    problem::{Code, Problem},
    text::Offsets,
    train::{Logged, Pair},
};

const PAIRS_PER_COMMIT: usize = 200;
const LISTED_REJECTIONS: usize = 1000;

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Imported {
    pub added: usize,
    pub duplicates: usize,
    /// The first 1,000 lines that were left out.
    pub rejected: Vec<Rejected>,
    pub rejected_count: usize,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Rejected {
    pub line: usize,
    pub detail: String,
}

impl Imported {
    fn count(&mut self, new: bool) {
        *(if new { &mut self.added } else { &mut self.duplicates }) += 1;
    }

    fn reject(&mut self, line: usize, problem: Problem) {
        self.rejected_count += 1;
        if self.rejected.len() < LISTED_REJECTIONS {
            self.rejected.push(Rejected { line, detail: problem.detail });
        }
    }
}

/// Streams `reader`, so that memory stays bounded. If reading fails, the pairs before it stay.
pub async fn from_reader(
    database: &Database,
    dataset: &str,
    reader: impl Read + Send + 'static,
    allow_prompts: bool,
    limits: Limits,
) -> Result<Imported> {
    check_name("The dataset's name", dataset)?;
    let (sender, mut receiver) = mpsc::channel(PAIRS_PER_COMMIT);
    let parsing = tokio::task::spawn_blocking(move || {
        for record in files::records(reader) {
            let record = record.map_err(unreadable)?;
            if sender
                .blocking_send((record.line, parse(&record.json, allow_prompts, limits)))
                .is_err()
            {
                break;
            }
        }
        Ok(())
    });
    let (mut imported, mut lines) = (Imported::default(), Vec::new());
    while receiver.recv_many(&mut lines, PAIRS_PER_COMMIT).await > 0 {
        let mut transaction = database.pool().begin().await?;
        for (at, (line, pair)) in lines.drain(..).enumerate() {
            if at == 0 {
                claim(&mut transaction, dataset).await?;
            }
            match pair {
                Ok(pair) => imported.count(pair.insert(&mut transaction, dataset, None).await?),
                Err(problem) => imported.reject(line, problem),
            }
        }
        transaction.commit().await?;
    }
    parsing.await.map_err(Problem::internal)?.and_then(|()| match imported {
        Imported { added: 0, duplicates: 0, rejected_count: 0, .. } => Err(Problem::invalid(
            "There are no pairs in it. Send JSON Lines with `prompt` and `response`.",
        )),
        imported => Ok(imported),
    })
}

/// Creates the dataset, and takes turns with other imports: two that added the same pairs in
/// another order would deadlock.
async fn claim(connection: &mut PgConnection, dataset: &str) -> Result<()> {
    datasets::create(connection, dataset).await?;
    sqlx::query("SELECT FROM datasets WHERE name = $1 FOR NO KEY UPDATE")
        .bind(dataset)
        .execute(connection)
        .await?;
    Ok(())
}

fn unreadable(error: io::Error) -> Problem {
    error.downcast().unwrap_or_else(|error| {
        Problem::new(Code::BadRequest, format!("Cannot read the pairs: {error}."))
    })
}

fn parse(json: &str, allow_prompts: bool, limits: Limits) -> Result<NewPair> {
    limits.check_bytes(json.len())?;
    let pair = Logged::parse(json)?;
    if pair.response.is_none() && !allow_prompts {
        return Err(Problem::invalid(
            "`response` is missing. To add prompts for a collect job to answer, set `allow_prompts`.",
        ));
    }
    if !pair.drop.is_empty() {
        Pair::new(&pair, Vec::new())?; // Checks the table's shape.
    }
    let response = pair.response.as_ref().map_or(0, |response| response.sentences().len());
    limits.check_sentences(pair.prompt.sentences(Offsets::Bytes).len(), response)?;
    NewPair::new(&pair)
}

pub async fn from_audit(database: &Database, dataset: &str, filter: &Filter) -> Result<Imported> {
    let (mut imported, mut cursor) = (Imported::default(), Uuid::nil());
    loop {
        let mut transaction = database.pool().begin().await?;
        claim(&mut transaction, dataset).await?;
        let mut query = filter.select("id, request");
        // The lock makes an erasure of these records wait, and then find their copies.
        query
            .push(" AND id > ")
            .push_bind(cursor)
            .push(format!(" ORDER BY id LIMIT {PAIRS_PER_COMMIT} FOR KEY SHARE"));
        let records: Vec<(Uuid, String)> =
            query.build_query_as().fetch_all(&mut *transaction).await?;
        let convert =
            |(id, request): (Uuid, String)| Ok((id, NewPair::new(&Logged::parse(&request)?)?));
        let pairs =
            blocking::run(move || records.into_iter().map(convert).collect::<Result<Vec<_>>>())
                .await?;
        for (id, pair) in &pairs {
            imported.count(pair.insert(&mut transaction, dataset, Some(*id)).await?);
            cursor = *id;
        }
        transaction.commit().await?;
        if pairs.is_empty() {
            return Ok(imported);
        }
    }
}
