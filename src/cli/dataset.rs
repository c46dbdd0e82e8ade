//! `esci dataset`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};

use super::terminal::{print, print_table};
use crate::{
    explain::Limits,
    files, progress,
    store::{Database, audit::Filter, datasets, import},
};

#[derive(clap::Subcommand)]
pub enum Dataset {
    /// Add the pairs in files, creating the dataset if need be
    Import {
        name: String,
        /// JSON Lines, or folders of such files; - is standard input
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// Accept prompts that have no response, for a collect job to answer
        #[arg(long)]
        allow_prompts: bool,
        #[command(flatten)]
        limits: Limits,
    },
    /// Add pairs from the audit record
    Fill {
        name: String,
        /// Only records made at or after this time (RFC 3339)
        #[arg(long)]
        since: Option<DateTime<Utc>>,
        /// Only records that name this LLM
        #[arg(long)]
        llm: Option<String>,
    },
    /// List the datasets
    List,
    /// Print a dataset's pairs as JSON Lines
    Export { name: String },
    /// Delete a dataset, with its groundings, cached replies and schedules
    Delete { name: String },
}

impl Dataset {
    pub async fn run(self, database: &Database) -> Result<()> {
        match self {
            Self::Import { name, files, allow_prompts, limits } => {
                import_files(database, &name, &files, allow_prompts, limits).await
            }
            Self::Fill { name, since, llm } => {
                let imported = import::from_audit(
                    database,
                    &name,
                    &Filter { since, llm, ..Filter::default() },
                )
                .await?;
                print(format!("{} added, {} duplicates", imported.added, imported.duplicates))
            }
            Self::List => print_table(
                &datasets::list(database, None).await?,
                &["/name", "/pairs", "/prompts", "/groundings"],
            ),
            Self::Export { name } => (datasets::pairs(database, &name).await?.iter())
                .try_for_each(|(_, pair)| print(serde_json::to_string(pair)?)),
            Self::Delete { name } => print(format!(
                "Deleted {name}, with {} pairs",
                datasets::delete(database, &name).await?.pairs
            )),
        }
    }
}

async fn import_files(
    database: &Database,
    name: &str,
    paths: &[PathBuf],
    allow_prompts: bool,
    limits: Limits,
) -> Result<()> {
    let (paths, mut rejected) = (files::expand(paths)?, 0);
    ensure!(!paths.is_empty(), "found no .jsonl or .json files");
    for path in paths {
        let (shown, size) =
            (path.display().to_string(), path.metadata().map_or(0, |file| file.len()));
        let reader = progress::bytes(&shown, size).wrap_read(files::open(&path)?);
        let imported = import::from_reader(database, name, reader, allow_prompts, limits)
            .await
            .context(shown.clone())?;
        for import::Rejected { line, detail } in &imported.rejected {
            eprintln!("{shown}, line {line}: {detail}");
        }
        print(format!(
            "{shown}: {} added, {} duplicates, {} rejected",
            imported.added, imported.duplicates, imported.rejected_count
        ))?;
        rejected += imported.rejected_count;
    }
    ensure!(rejected == 0, "{rejected} line(s) were rejected; the others are stored");
    Ok(())
}
