//! `esci guard`.

use std::path::PathBuf;

use anyhow::Result;

use super::{
    coloured::harmless,
    terminal::{print, print_json},
};
use crate::{
    guard::Policy,
    store::{
        Database,
        audit::filter::Filter,
        findings::replay::{self, Outcome, ToolReplay},
    },
    table,
};

#[derive(clap::Subcommand)]
pub enum Guard {
    /// Say what a policy would have asked about or blocked in the stored records, by tool
    Replay {
        /// The policy's TOML file [default: it asks from 0.5]
        #[arg(long)]
        policy: Option<PathBuf>,
        /// Only in this dataset's records
        #[arg(long)]
        dataset: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

impl Guard {
    pub async fn run(self, database: &Database) -> Result<()> {
        let Self::Replay { policy, dataset, json } = self;
        let policy = policy.as_deref().map(Policy::read).transpose()?.unwrap_or_default();
        let replay =
            replay::replay(database, &Filter { dataset, ..Filter::default() }, &policy).await?;
        if json {
            return print_json(&replay);
        }
        let heading = ["TOOL", "ALLOWED", "ASKED ABOUT", "BLOCKED"].map(String::from).into();
        let row = |it: &ToolReplay| {
            vec![
                harmless(it.tool.as_deref().unwrap_or("-")),
                cell(&it.allow),
                cell(&it.ask),
                cell(&it.block),
            ]
        };
        print(table::aligned([heading].into_iter().chain(replay.items.iter().map(row)).collect()))?;
        let unjudged: u64 = replay.items.iter().map(|it| it.unjudged).sum();
        if unjudged > 0 {
            eprintln!(
                "{unjudged} call(s) are left out: the model that explained them gives no `hijack`."
            );
        }
        Ok(())
    }
}

fn cell(Outcome { calls, confirmed, dismissed }: &Outcome) -> String {
    match confirmed + dismissed {
        0 => calls.to_string(),
        _ => format!("{calls} ({confirmed} confirmed, {dismissed} dismissed)"),
    }
}
