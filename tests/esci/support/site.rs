//! One installation: a data folder with its own real Postgres, and an LLM to go with it.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;

use super::{Llm, Process, Server, esci, llm::KEY, rules};

pub struct Site {
    pub llm: Llm,
    folder: TempDir,
}

impl Site {
    pub fn new() -> Self {
        Self::with(Llm::answering(rules::answer))
    }

    pub fn with(llm: Llm) -> Self {
        Self { llm, folder: tempfile::tempdir().unwrap() }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// `arguments` are separated by spaces.
    pub fn esci(&self, arguments: &str) -> Command {
        let mut command = esci();
        command
            .args(arguments.split_whitespace())
            .current_dir(self.folder())
            .env("ESCI_DATA_DIR", "data");
        command.envs([
            ("OPENAI_BASE_URL", self.llm.url.as_str()),
            ("OPENAI_API_KEY", KEY),
            ("NO_PROXY", "127.0.0.1"),
        ]);
        // A busy test machine must not pass for a database that is down.
        command.envs([("ESCI_UPSTREAM_MODEL", "stand-in"), ("ESCI_DATABASE_TIMEOUT", "2m")]);
        command
    }

    pub fn serve(&self, flags: &str) -> Server {
        Server::launch(&mut self.esci(&format!("serve {flags}"))).when_ready()
    }

    pub fn worker(&self, flags: &str) -> Process {
        let mut worker = Process::start(&mut self.esci(&format!("worker {flags}")));
        worker.wait_for("INFO ready");
        worker
    }

    pub fn cluster(&self) -> PathBuf {
        self.folder().join("data/postgres")
    }

    /// `psql` or the like, on this site's Postgres.
    pub fn postgres(&self, program: &str) -> Command {
        let folder = Path::new(option_env!("ESCI_POSTGRES_BIN").unwrap_or_default());
        let mut command = Command::new(folder.join(program));
        command.args(["--username", "esci", "--port", "5432", "--host"]).arg(self.cluster());
        command
    }

    pub fn database_url(&self) -> String {
        format!("postgres://esci@localhost:5432/postgres?host={}", self.cluster().display())
    }

    /// The one value that `query` selects.
    pub fn sql(&self, query: &str) -> Value {
        let run = async {
            let mut connection = PgConnection::connect(&self.database_url()).await?;
            let query =
                format!("WITH result(value) AS ({query}) SELECT to_jsonb(value) FROM result");
            sqlx::query_scalar::<_, Option<Value>>(AssertSqlSafe(query))
                .fetch_one(&mut connection)
                .await
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(run).unwrap().unwrap_or_default()
    }

    pub fn execute(&self, statement: &'static str) {
        let run = async {
            sqlx::raw_sql(statement)
                .execute(&mut PgConnection::connect(&self.database_url()).await?)
                .await
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(run).unwrap();
    }

    /// The tables that hold `text` anywhere.
    pub fn tables_holding(&self, text: &str) -> Value {
        self.sql(&format!(
            "SELECT coalesce(array_agg(tablename::text ORDER BY tablename), '{{}}') FROM pg_tables WHERE schemaname = 'public'
             AND strpos(query_to_xml(format('SELECT * FROM %I', tablename), false, false, '')::text, '{text}') > 0"
        ))
    }

    /// The id of this site's Postgres, while it runs.
    pub fn postmaster(&self) -> Option<i32> {
        fs::read_to_string(self.cluster().join("postmaster.pid")).ok()?.lines().next()?.parse().ok()
    }

    /// Signals this site's Postgres and each of its children.
    pub fn signal_postgres(&self, signal: Signal) {
        let parent = self.postmaster().unwrap();
        let is_child = |pid: &i32| {
            fs::read_to_string(format!("/proc/{pid}/status"))
                .is_ok_and(|status| status.contains(&format!("\nPPid:\t{parent}\n")))
        };
        let pids = Path::new("/proc")
            .read_dir()
            .unwrap()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        for pid in [parent].into_iter().chain(Vec::from_iter(pids.filter(is_child))) {
            let _ = kill_process(Pid::from_raw(pid).unwrap(), signal);
        }
    }
}
