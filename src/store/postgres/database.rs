//! The connection pool, and whether Postgres is answering.

use std::{
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use futures_util::future::BoxFuture;
use sqlx::{
    Connection, PgConnection, PgPool, Row,
    migrate::MigrateError,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use tokio::time::timeout;

use crate::{
    metrics::METRICS,
    problem::{Code, Problem},
    store::Result,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const PROBE_EVERY: Duration = Duration::from_millis(250);
/// A standby, or a database that was made read-only, refuses a write with this code.
const READ_ONLY: &str = "25006";

/// When a write was last refused so. Connections older than that are closed, since after a
/// failover they would stay with the standby.
static LAST_READ_ONLY: Mutex<Option<Instant>> = Mutex::new(None);

#[derive(Clone)]
pub struct Database {
    pool: PgPool,
    /// Kept apart, so that long imports and searches cannot delay /explain.
    prompt_pool: PgPool,
    /// Likewise, so that a busy process does not lose its jobs.
    lease_pool: PgPool,
    /// How long /explain may wait for it.
    pub patience: Duration,
    up: Arc<AtomicBool>,
    /// Why it could not be migrated. Each cause is logged once.
    last_fault: Arc<Mutex<String>>,
}

impl Database {
    /// Connects on first use, and counts as down until it has been migrated.
    pub fn new(options: PgConnectOptions, patience: Duration, longest_statement: Duration) -> Self {
        // PgBouncer refuses this parameter, and since Postgres 12 it changes nothing.
        let options = options.extra_float_digits(None);
        let pool = |size| {
            let pool = PgPoolOptions::new().max_connections(size).acquire_timeout(CONNECT_TIMEOUT);
            // A frozen process must not keep its locks for ever.
            let settings = "SELECT set_config('idle_in_transaction_session_timeout', '30s', false),
                set_config('statement_timeout', $1, false)";
            let milliseconds = longest_statement.as_millis().min(i32::MAX as u128);
            pool.after_connect(move |connection, _| {
                Box::pin(async move {
                    sqlx::query(settings)
                        .bind(milliseconds.to_string())
                        .execute(connection)
                        .await
                        .map(drop)
                })
            })
            .before_acquire(|_, connection| {
                let last = *LAST_READ_ONLY.lock().unwrap_or_else(PoisonError::into_inner);
                let is_newer = last.is_none_or(|last| connection.age < last.elapsed());
                Box::pin(async move { Ok(is_newer) })
            })
            .connect_lazy_with(options.clone())
        };
        Self {
            pool: pool(8),
            prompt_pool: pool(4),
            lease_pool: pool(2),
            last_fault: Arc::default(),
            patience,
            up: Arc::default(),
        }
    }

    /// sqlx holds an advisory lock meanwhile, so processes may start together. Returns false if
    /// Postgres cannot be reached just now.
    pub async fn migrate(&self) -> anyhow::Result<bool> {
        let connecting = timeout(CONNECT_TIMEOUT, self.connect_in_a_session()).await;
        let migrated = match connecting
            .unwrap_or(Err(sqlx::Error::Io(std::io::ErrorKind::TimedOut.into())))
        {
            Ok(Some(mut connection)) => upgrade(&mut connection).await,
            Ok(None) => anyhow::bail!(
                "the database's connections are shared, as by PgBouncer in transaction mode. esci needs \
                 session mode (pool_mode = session), or a direct connection"
            ),
            Err(error) => Err(MigrateError::Execute(error)),
        };
        match migrated {
            Err(MigrateError::Execute(error)) if is_outage(&error) && !is_tls_fault(&error) => {
                let mut last = self.last_fault.lock().unwrap_or_else(PoisonError::into_inner);
                // The private Postgres is on a socket, and is expected to take a moment.
                if *last != error.to_string() && self.pool.connect_options().get_socket().is_none()
                {
                    tracing::warn!("cannot reach the database: {error}");
                }
                *last = error.to_string();
                Ok(false)
            }
            Err(error) => anyhow::bail!("cannot set up the database: {error}"),
            Ok(oldest) => {
                let own = env!("CARGO_PKG_VERSION");
                let numbers = |text: &str| {
                    Vec::from_iter(text.split('.').map(|part| part.parse().unwrap_or(0u32)))
                };
                anyhow::ensure!(
                    numbers(own) >= numbers(&oldest),
                    "the database needs esci {oldest} or later, and this is {own}. Upgrade esci"
                );
                self.set_up(true);
                Ok(true)
            }
        }
    }

    /// `None` behind a pooler that shares sessions, in which locks, settings and prepared
    /// statements would reach other clients. Two idle clients of one get the same server in turn.
    async fn connect_in_a_session(&self) -> sqlx::Result<Option<PgConnection>> {
        let options = self.pool.connect_options();
        let mut clients = [
            PgConnection::connect_with(&options).await?,
            PgConnection::connect_with(&options).await?,
        ];
        let mut servers: Vec<i32> = Vec::new();
        for turn in 0..6 {
            servers.push(
                sqlx::raw_sql("SELECT pg_backend_pid()")
                    .fetch_one(&mut clients[turn % 2])
                    .await?
                    .try_get(0)?,
            );
        }
        let [first, second] = clients;
        second.close().await?;
        Ok((servers[0] != servers[1] && servers.chunks(2).all(|pair| *pair == servers[..2]))
            .then_some(first))
    }

    pub async fn migrate_once_reachable(&self) -> anyhow::Result<()> {
        for tries in 0u64.. {
            if self.migrate().await? {
                break;
            }
            if tries % 120 == 8 {
                let fault = self.last_fault.lock().unwrap_or_else(PoisonError::into_inner).clone();
                tracing::warn!("waiting for the database: {fault}");
            }
            tokio::time::sleep(PROBE_EVERY).await;
        }
        Ok(())
    }

    /// Probes for ever. While Postgres is down, callers fail at once rather than each waiting.
    pub async fn watch(self) {
        loop {
            tokio::time::sleep(PROBE_EVERY).await;
            let up = self
                .within(self.patience, |connection| {
                    Box::pin(async { Ok(connection.ping().await?) })
                })
                .await;
            match (self.set_up(up.is_ok()), up) {
                (true, Err(_)) => tracing::warn!("the database is not answering"),
                (false, Ok(())) => tracing::info!("the database is answering again"),
                _ => {}
            }
        }
    }

    fn set_up(&self, up: bool) -> bool {
        METRICS.database_up.set(up.into());
        self.up.swap(up, Ordering::Relaxed)
    }

    pub fn require_up(&self) -> Result<()> {
        if self.up.load(Ordering::Relaxed) { Ok(()) } else { Err(unavailable()) }
    }

    pub fn pool(&self) -> &PgPool {
        &self.pool
    }

    pub fn lease_pool(&self) -> &PgPool {
        &self.lease_pool
    }

    /// Runs `work` on the path of /explain, and gives up after `limit`.
    pub async fn within<T>(
        &self,
        limit: Duration,
        work: impl for<'c> FnOnce(&'c mut PgConnection) -> BoxFuture<'c, Result<T>>,
    ) -> Result<T> {
        let deadline = tokio::time::Instant::now() + limit;
        let acquired = tokio::time::timeout_at(deadline, self.prompt_pool.acquire()).await;
        let mut connection = acquired.map_err(|_| unavailable())??;
        let result = tokio::time::timeout_at(deadline, work(&mut connection)).await;
        result.unwrap_or_else(|_| {
            // Back in the pool, a connection that never answers would hold its slot for good.
            drop(connection.detach());
            Err(unavailable())
        })
    }
}

/// Returns the oldest version of esci that may use the schema. A newer one's migrations are let be.
async fn upgrade(connection: &mut PgConnection) -> std::result::Result<String, MigrateError> {
    sqlx::migrate!().set_ignore_missing(true).run_direct(None, &mut *connection, false).await?;
    Ok(sqlx::query_scalar("SELECT oldest_version FROM compatibility").fetch_one(connection).await?)
}

pub fn unavailable() -> Problem {
    Problem::new(Code::DatabaseUnavailable, "The database is not answering. Retry shortly.")
}

/// Such as a certificate that is not trusted, which no waiting mends.
fn is_tls_fault(error: &sqlx::Error) -> bool {
    matches!(error, sqlx::Error::Io(error) if error.kind() == std::io::ErrorKind::InvalidData)
}

fn is_outage(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed => true,
        // Connection exceptions, exhausted resources, shutdown or start-up, and a standby.
        sqlx::Error::Database(error) => error.code().is_some_and(|code| {
            ["08", "53", "57", READ_ONLY].iter().any(|class| code.starts_with(class))
        }),
        _ => false,
    }
}

impl From<sqlx::Error> for Problem {
    fn from(error: sqlx::Error) -> Self {
        if !is_outage(&error) {
            return Self::internal(error);
        }
        let code = error.as_database_error().and_then(|error| error.code());
        match code.as_deref() {
            Some("53100") => {
                tracing::error!("{error}");
                Problem::new(
                    Code::DatabaseUnavailable,
                    "The database's disk is full. Free some space, or set a shorter --retention.",
                )
            }
            Some(READ_ONLY) => {
                *LAST_READ_ONLY.lock().unwrap_or_else(PoisonError::into_inner) =
                    Some(Instant::now());
                Problem::new(Code::DatabaseUnavailable, "The database is read-only. Retry shortly.")
            }
            Some("57014") => Problem::new(
                Code::TimedOut,
                "The database took too long. Narrow the request, or raise --statement-timeout.",
            ),
            _ => {
                tracing::debug!("{error}");
                unavailable()
            }
        }
    }
}
