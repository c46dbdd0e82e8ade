//! How commands reach Postgres.

use std::{env, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail, ensure};

use crate::{
    blocking, duration,
    store::{Database, PrivatePostgres, scrub},
};

/// Another process may be starting or stopping the private Postgres just then.
const PRIVATE_START: Duration = Duration::from_secs(60);
const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Database")]
pub struct DatabaseOptions {
    /// A Postgres of your own [default: a private one in the data folder]
    #[arg(long, global = true, env = "DATABASE_URL", hide_env_values = true)]
    database_url: Option<String>,
    /// Where the private Postgres keeps its data [default: ~/.local/share/esci]
    #[arg(long, global = true, env = "ESCI_DATA_DIR")]
    data_dir: Option<PathBuf>,
    /// The folder of the private Postgres's programs [default: those esci was built with, or PATH]
    #[arg(long, global = true, env = "ESCI_POSTGRES_BIN")]
    postgres_bin: Option<PathBuf>,
    /// How long /explain waits for the database before answering without it
    #[arg(long, global = true, env = "ESCI_DATABASE_TIMEOUT", default_value = "1s", value_parser = duration::positive)]
    database_timeout: Duration,
    /// How long one statement may run, other than a migration, an erasure or a dataset's deletion
    #[arg(long, global = true, env = "ESCI_STATEMENT_TIMEOUT", default_value = "2m", value_parser = duration::positive)]
    statement_timeout: Duration,
}

/// Dropping it stops the private Postgres, if this process is the one keeping it.
pub struct Connected {
    pub database: Database,
    /// False if a Postgres of the operator's own could not be reached.
    pub migrated: bool,
    _private: Option<PrivatePostgres>,
}

impl DatabaseOptions {
    /// `None`, with a warning, on a machine that has no Postgres at all.
    pub async fn connect_if_any(self) -> Result<Option<Connected>> {
        let is_named = self.database_url.as_ref().is_some_and(|url| !url.is_empty());
        match self.connect().await {
            Ok(connected) if connected.migrated => Ok(Some(connected)),
            Ok(_) => bail!(
                "cannot reach the database that DATABASE_URL names. Mend that, or pass --no-database"
            ),
            Err(error) if is_named => Err(error),
            Err(error) => {
                tracing::warn!("the daily budgets count this run alone: {error:#}");
                Ok(None)
            }
        }
    }

    /// For a command that works on the database.
    pub async fn with(self, run: impl AsyncFnOnce(&Database) -> Result<()>) -> Result<()> {
        // Caught, so that a private Postgres started for this command is stopped too.
        let stop = super::signals::stop_signal()?;
        let connected = self.connect().await?;
        ensure!(connected.migrated, "cannot reach the database that DATABASE_URL names");
        let work = async {
            scrub::all(&connected.database).await?;
            run(&connected.database).await
        };
        stop.run_until_cancelled(work).await.context("interrupted")?
    }

    pub async fn connect(self) -> Result<Connected> {
        if let Some(url) = self.database_url.filter(|url| !url.is_empty()) {
            // The parser's own error might quote the password.
            let options = url.parse().ok().filter(|_| url.starts_with("postgres"));
            let options = options
                .context("DATABASE_URL must look like postgres://user:password@host/database")?;
            let database = Database::new(options, self.database_timeout, self.statement_timeout);
            return Ok(Connected { migrated: database.migrate().await?, database, _private: None });
        }
        let folder = self.data_dir.map_or_else(default_data_dir, Ok)?;
        let log = folder.join("postgres.log");
        let private =
            blocking::run(move || PrivatePostgres::open(&folder, self.postgres_bin.as_deref()))
                .await?;
        let database =
            Database::new(private.options(), self.database_timeout, self.statement_timeout);
        match tokio::time::timeout(PRIVATE_START, database.migrate_once_reachable()).await {
            Ok(result) => {
                result.map(|()| Connected { database, migrated: true, _private: Some(private) })
            }
            Err(_) => bail!("the private Postgres does not answer; see {}", log.display()),
        }
    }
}

impl Connected {
    /// Waits for the database if need be, and from then on keeps track of whether it answers.
    /// Returns once what earlier releases stored has been converted.
    pub async fn watch(&self) -> Result<()> {
        if !self.migrated {
            self.database.migrate_once_reachable().await?;
        }
        tokio::spawn(self.database.clone().watch());
        loop {
            match scrub::all(&self.database).await {
                Err(problem) if problem.status == 503 => tokio::time::sleep(RETRY_AFTER).await,
                result => return result.context("cannot convert what an earlier release stored"),
            }
        }
    }
}

fn default_data_dir() -> Result<PathBuf> {
    let named = env::var_os("XDG_DATA_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let home = named.or_else(|| env::home_dir().map(|home| home.join(".local/share")));
    Ok(home.context("there is no home folder. Pass --data-dir")?.join("esci"))
}

/// A subcommand that works on the database.
#[derive(clap::Args)]
pub struct Stored<C: clap::Subcommand> {
    #[command(subcommand)]
    command: C,
    #[command(flatten)]
    options: DatabaseOptions,
}

impl<C: clap::Subcommand> Stored<C> {
    pub async fn run(self, run: impl AsyncFnOnce(C, &Database) -> Result<()>) -> Result<()> {
        self.options.with(async |database| run(self.command, database).await).await
    }
}
