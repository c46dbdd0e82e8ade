//! `esci dataset`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};

use super::{
    coloured::harmless,
    terminal::{print, print_table},
};
use crate::{
    data::logs,
    explain::Limits,
    import,
    store::{
        Database,
        audit::filter::Filter,
        datasets::{copies, pairs, sets},
    },
};

#[derive(clap::Subcommand)]
pub enum Dataset {
    /// Add the pairs in files, creating the dataset if need be
    Import {
        name: String,
        /// Logs, or folders of them; - is standard input. Tables, providers' logs, agents' sessions
        /// and tracers' exports are told apart by their content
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
        /// Only records answered at or after this time (RFC 3339)
        #[arg(long)]
        since: Option<DateTime<Utc>>,
        /// Only records that name this LLM
        #[arg(long)]
        llm: Option<String>,
        /// Only records that an audit of this dataset made
        #[arg(long)]
        dataset: Option<String>,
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
            Self::Fill { name, since, llm, dataset } => {
                let imported = copies::matching(
                    database,
                    &name,
                    &Filter { since, llm, dataset, ..Filter::default() },
                )
                .await?;
                print(format!("{} added, {} duplicates", imported.added, imported.duplicates))
            }
            Self::List => print_table(
                &sets::list(database, None).await?,
                &["/name", "/pairs", "/prompts", "/groundings"],
            ),
            Self::Export { name } => (pairs::all(database, &name).await?.iter())
                .try_for_each(|stored| print(serde_json::to_string(&stored.pair)?)),
            Self::Delete { name } => print(format!(
                "Deleted {name}, with {} pairs",
                sets::delete(database, &name).await?.pairs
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
    let sources = logs::sources(paths, true)?;
    let imported = import::from_logs(database, name, sources, allow_prompts, limits).await?;
    for (kind, remarks) in [("note: ", &imported.notes), ("", &imported.rejected)] {
        for import::Remark { file, line, detail } in remarks {
            let file = file.as_deref().unwrap_or_default();
            eprintln!("{}", harmless(&format!("{file}, line {line}: {kind}{detail}")));
        }
    }
    let import::Imported { added, duplicates, rejected_count: rejected, .. } = imported;
    print(format!("{name}: {added} added, {duplicates} duplicates, {rejected} rejected"))?;
    ensure!(rejected == 0, "{rejected} line(s) were rejected; the others are stored");
    Ok(())
}
