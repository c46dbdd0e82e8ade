//! Prompts whose answers a proxy has yet to send, perhaps to another replica.

use std::time::Duration;

use super::{Database, Result, metadata_json};
use crate::data::Metadata;

/// Hardly any answer takes this long.
pub const KEPT_FOR: Duration = Duration::from_mins(30);

/// `request` is JSON, with its secrets masked.
pub async fn add(
    database: &Database,
    key: [u8; 32],
    metadata: &Metadata,
    request: &str,
) -> Result<()> {
    let query = "INSERT INTO waiting_prompts VALUES ($1, $2, $3, now() + make_interval(secs => $4))
        ON CONFLICT (key) DO UPDATE SET (metadata, request, expires_at) = ($2, $3, excluded.expires_at)";
    let query = sqlx::query(query).bind(key).bind(metadata_json(metadata)).bind(request.to_owned());
    let query = query.bind(KEPT_FOR.as_secs_f64());
    database.require_up()?;
    let run =
        database.within(database.patience, |it| Box::pin(async { Ok(query.execute(it).await?) }));
    run.await.map(drop)
}

/// It stays, since a streamed answer is sent several times.
pub async fn find(database: &Database, key: [u8; 32]) -> Result<Option<String>> {
    let query = sqlx::query_scalar("SELECT request FROM waiting_prompts WHERE key = $1").bind(key);
    database.require_up()?;
    database
        .within(database.patience, |it| Box::pin(async { Ok(query.fetch_optional(it).await?) }))
        .await
}

pub async fn expire(database: &Database) -> Result<()> {
    let query = "DELETE FROM waiting_prompts WHERE expires_at < now()";
    sqlx::query(query).execute(database.pool()).await?;
    Ok(())
}
