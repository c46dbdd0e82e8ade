//! Which model is active. The last activation that has not been rolled back names it.

use serde_json::Value;
use sqlx::PgConnection;

use super::registry;
use crate::{
    model::{Bundle, Reference},
    problem::{Code, Problem},
    store::{Result, jobs::lease::Lease, postgres::database::Database},
};

pub async fn active(database: &Database) -> Result<Reference> {
    standing(&mut *database.pool().acquire().await?, 0).await
}

/// The model that [`roll_back`] would make active.
pub async fn previous(database: &Database) -> Result<Reference> {
    standing(&mut *database.pool().acquire().await?, 1).await
}

async fn standing(connection: &mut PgConnection, steps_back: i64) -> Result<Reference> {
    let query = "SELECT name, version FROM activations WHERE rolled_back_at IS NULL
        ORDER BY id DESC LIMIT 1 OFFSET $1";
    Ok(match sqlx::query_as(query).bind(steps_back).fetch_optional(connection).await? {
        Some((name, Some(version))) => Reference { name, version },
        Some((name, None)) => {
            Bundle::find_built_in(&name)?.ok_or_else(|| Reference::not_found(&name))?.reference()
        }
        None => Bundle::built_in()?.reference(),
    })
}

/// A built-in model's bare name follows the binary. Any other is pinned to its version now.
pub async fn activate(database: &Database, wanted: &str) -> Result<Reference> {
    let reference = registry::resolve(database, wanted).await?;
    let built_in = Bundle::find_built_in(wanted)?;
    let pinned = built_in.is_none() || wanted.contains('@');
    let mut transaction = database.pool().begin().await?;
    if pinned && let Some(built_in) = built_in {
        registry::insert(&mut transaction, built_in, None).await?; // A later binary will not hold it.
    }
    // Activating twice leaves one step to roll back.
    let query = "INSERT INTO activations (name, version) SELECT $1, $2 WHERE ($1, $2) IS DISTINCT FROM (
        SELECT (name, version) FROM activations WHERE rolled_back_at IS NULL ORDER BY id DESC LIMIT 1)";
    lock_activations(&mut transaction).await?;
    sqlx::query(query)
        .bind(&reference.name)
        .bind(pinned.then_some(&reference.version))
        .execute(&mut *transaction)
        .await?;
    transaction.commit().await?;
    Ok(reference)
}

/// Undoes the last activation that still stands, and returns the model that is then active.
pub async fn roll_back(database: &Database) -> Result<Reference> {
    let mut transaction = database.pool().begin().await?;
    lock_activations(&mut transaction).await?;
    let query = "UPDATE activations SET rolled_back_at = now()
        WHERE id = (SELECT max(id) FROM activations WHERE rolled_back_at IS NULL)";
    if sqlx::query(query).execute(&mut *transaction).await?.rows_affected() == 0 {
        return Err(Problem::new(Code::Conflict, "No activation is left to roll back."));
    }
    let active = standing(&mut transaction, 0).await?;
    transaction.commit().await?;
    Ok(active)
}

/// Registers a job's model and finishes the job, as one. With `beaten`, it also activates the
/// model, provided that the one it beat is still the active one.
pub async fn publish(
    lease: &Lease,
    bundle: &Bundle,
    beaten: Option<&Reference>,
    mut result: Value,
) -> Result<()> {
    let mut transaction = lease.database.pool().begin().await?;
    registry::insert(&mut transaction, bundle, Some(lease.job)).await?;
    lock_activations(&mut transaction).await?;
    let activated = beaten == Some(&standing(&mut transaction, 0).await?);
    if activated {
        let Reference { name, version } = bundle.reference();
        let query = sqlx::query("INSERT INTO activations (name, version) VALUES ($1, $2)");
        query.bind(name).bind(version).execute(&mut *transaction).await?;
    }
    result["activated"] = activated.into();
    lease.succeed_with(transaction, &result).await
}

async fn lock_activations(connection: &mut PgConnection) -> Result<()> {
    sqlx::query("LOCK activations IN EXCLUSIVE MODE").execute(connection).await?;
    Ok(())
}
