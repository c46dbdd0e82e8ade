//! `esci eval`.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};

use super::{
    database::DatabaseOptions,
    options::{Cache, Runtime},
    signals::stop_signal,
    terminal::{Display, print, print_json},
};
use crate::{
    eval::{Case, Contender, EvalOptions, Evaluation, Report, find_bundle},
    files::{self, sha256, write_atomically},
    llm::{CommandLedger, Ledger, ReplyFile, Session, Upstream, UpstreamOptions},
};

#[derive(clap::Args)]
pub struct Eval {
    /// Files of pairs, labelled or not, as JSON Lines; or folders of such files
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// A built-in model, or a bundle's folder. Repeat it to compare the first with the others
    #[arg(long = "model", env = "ESCI_BUNDLE", default_value = "default")]
    models: Vec<PathBuf>,
    /// Print JSON rather than tables
    #[arg(long)]
    json: bool,
    /// Also write the report, with plots, to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The most upstream calls, retries included. Without it no LLM is asked; with 0, only cached
    /// replies are used
    #[arg(long)]
    max_calls: Option<u32>,
    /// The cache of the LLM's replies [default: one for each server, in the cache folder]
    #[arg(long, value_name = "FILE", requires = "max_calls")]
    replies: Option<PathBuf>,
    /// Write the requests that got no reply to this file, to be answered elsewhere
    #[arg(long, value_name = "FILE", requires = "max_calls")]
    unanswered: Option<PathBuf>,
    /// Count the daily budgets for this run alone, and not in the database with the workers
    #[arg(long, env = "ESCI_NO_DATABASE", value_parser = clap::builder::BoolishValueParser::new())]
    no_database: bool,
    #[command(flatten)]
    options: EvalOptions,
    #[command(flatten)]
    cache: Cache,
    #[command(flatten)]
    upstream: UpstreamOptions,
    #[command(flatten)]
    database: DatabaseOptions,
    #[command(flatten)]
    runtime: Runtime,
}

impl Eval {
    pub fn run(self) -> Result<()> {
        self.options.check(self.max_calls.is_some())?;
        let report = match self.max_calls {
            Some(max_calls) => self.with_llm(max_calls)?,
            None => self.evaluation()?.run(None, &mut Display::default())?,
        };
        // Each is tried whatever becomes of the other, since the report may have taken hours.
        let written = self.html.as_deref().map(|path| write_html(&report, path)).transpose();
        let printed =
            if self.json { print_json(&report) } else { print(report.to_string().trim_end()) };
        written.and(printed)
    }

    fn evaluation(&self) -> Result<Evaluation> {
        let paths = files::expand(&self.files)?;
        ensure!(!paths.is_empty(), "found no .jsonl or .json files");
        let set = |path: &PathBuf| {
            let twins = paths.iter().filter(|other| other.file_stem() == path.file_stem()).count();
            let name = path.file_stem().filter(|_| twins == 1).unwrap_or(path.as_os_str());
            Ok((name.to_string_lossy().into(), files::parse_all(path, Case::parse)?))
        };
        let sets = paths.iter().map(set).collect::<Result<_>>()?;
        let loader = self.runtime.loader()?;
        let contender = |wanted: &PathBuf| {
            let model = Arc::new(loader.load(&find_bundle(wanted)?)?);
            Ok(Contender { label: wanted.display().to_string(), model })
        };
        let models = self.models.iter().map(contender).collect::<Result<_>>()?;
        let options = self.options.clone();
        let cache = Some(self.cache.embeddings()?);
        Ok(Evaluation { sets, models, options, loader, cache })
    }

    fn with_llm(&self, max_calls: u32) -> Result<Report> {
        let upstream = Upstream::new(self.upstream.clone())?
            .context("--max-calls needs an LLM. Name it with --upstream-model")?;
        let server = sha256(self.upstream.upstream_url.as_bytes());
        let usual =
            self.cache.embeddings()?.with_file_name(format!("replies-{}.jsonl", &server[..16]));
        let path = self.replies.as_ref().unwrap_or(&usual);
        ensure!(self.unanswered.as_ref() != Some(path), "--unanswered must not be the reply cache");
        let evaluation = self.evaluation()?;
        let replies = Arc::new(ReplyFile::open(path)?);
        tracing::info!("the LLM's replies are kept in {}", path.display());

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let report = runtime.block_on(async {
            let stop = stop_signal()?;
            let connected = if max_calls > 0 && !self.no_database {
                self.database.clone().connect_if_any().await?
            } else {
                None
            };
            let database = connected.as_ref().map(|connected| connected.database.clone());
            let ledger = CommandLedger {
                replies: replies.clone(),
                max_calls,
                database,
                totals: <_>::default(),
            };
            let session = Session::new(&upstream, Ledger::Command(ledger), &stop);
            // Each reply is on disk as soon as it comes, so nothing is lost by stopping.
            let evaluated =
                stop.run_until_cancelled(session.evaluate(evaluation, Display::default()));
            evaluated.await.context("interrupted")?
        })?;
        if let Some(path) = &self.unanswered {
            write_atomically(path, replies.unanswered().as_bytes())?;
        }
        Ok(report)
    }
}

pub fn write_html(report: &Report, path: &Path) -> Result<()> {
    write_atomically(path, report.html().as_bytes())
}
