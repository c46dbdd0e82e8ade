//! Immutable model versions.

use std::time::Duration;

use sqlx::{PgConnection, types::Json};
use uuid::Uuid;

use crate::{
    blocking,
    model::{Bundle, Reference},
    problem::Problem,
    store::{Result, postgres::database::Database, without_nul},
};

/// `wanted` is `name@version`, or `name` for its newest version.
pub async fn resolve(database: &Database, wanted: &str) -> Result<Reference> {
    resolve_within(Duration::from_secs(30), database, wanted).await
}

pub async fn resolve_within(
    limit: Duration,
    database: &Database,
    wanted: &str,
) -> Result<Reference> {
    if let Some(built_in) = Bundle::find_built_in(wanted)? {
        return Ok(built_in.reference());
    }
    let text = without_nul(wanted);
    let lookup = database.within(limit, |connection| {
        let query = "SELECT name, version FROM models WHERE $1 IN (name, name || '@' || version)
            ORDER BY created_at DESC LIMIT 1";
        Box::pin(
            async move { Ok(sqlx::query_as(query).bind(text).fetch_optional(connection).await?) },
        )
    });
    let found = lookup.await?.map(|(name, version)| Reference { name, version });
    found.ok_or_else(|| Reference::not_found(wanted))
}

pub async fn bundle(database: &Database, reference: &Reference) -> anyhow::Result<Bundle> {
    if let Some(built_in) = Bundle::find_built_in(&reference.to_string())? {
        return Ok(built_in.clone());
    }
    let query =
        sqlx::query_as("SELECT file, bytes FROM model_files WHERE name = $1 AND version = $2");
    let files: Vec<(String, Vec<u8>)> = query
        .bind(&reference.name)
        .bind(&reference.version)
        .fetch_all(database.pool())
        .await
        .map_err(Problem::from)?;
    let reference = reference.clone();
    blocking::run(move || {
        Bundle::from_files(files.into_iter().collect()).map_err(|error| reference.unusable(error))
    })
    .await
}

pub async fn import(database: &Database, bundle: &Bundle) -> Result<()> {
    let mut transaction = database.pool().begin().await?;
    insert(&mut transaction, bundle, None).await?;
    Ok(transaction.commit().await?)
}

/// Does nothing if the version is already there.
pub async fn insert(
    connection: &mut PgConnection,
    bundle: &Bundle,
    job: Option<Uuid>,
) -> Result<()> {
    let Reference { name, version } = bundle.reference();
    let query = "INSERT INTO models (name, version, job_id, manifest) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
    let query =
        sqlx::query(query).bind(&name).bind(&version).bind(job).bind(Json(&bundle.manifest));
    if query.execute(&mut *connection).await?.rows_affected() > 0 {
        for (file, bytes) in bundle.files() {
            let query = sqlx::query("INSERT INTO model_files VALUES ($1, $2, $3, $4)")
                .bind(&name)
                .bind(&version);
            query.bind(file).bind(bytes).execute(&mut *connection).await?;
        }
    }
    Ok(())
}
