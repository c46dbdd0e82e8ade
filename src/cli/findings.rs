//! `esci findings`.

use anyhow::Result;

use super::{coloured::harmless, database::DatabaseOptions, terminal::print};
use crate::store::{
    audit::filter::Filter,
    findings::{
        Kind, State,
        listing::{self, Finding, Which},
    },
};

/// In characters.
const LONGEST_LINE: usize = 300;

#[derive(clap::Args)]
pub struct Findings {
    /// Only those of this kind
    #[arg(long, value_enum)]
    kind: Option<Kind>,
    /// Only those in this state
    #[arg(long, value_enum, default_value = "open")]
    state: State,
    /// Only those in this dataset's records
    #[arg(long)]
    dataset: Option<String>,
    /// Only those about this tool
    #[arg(long)]
    tool: Option<String>,
    /// How many to list
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=500))]
    limit: u32,
    /// Print a line of JSON for each
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    database: DatabaseOptions,
}

impl Findings {
    pub async fn run(self) -> Result<()> {
        let Self { kind, state, dataset, tool, limit, json, database } = self;
        let filter = Filter { dataset, tool, ..Filter::default() };
        let which = Which { kind, state: Some(state), limit: Some(limit), cursor: None };
        database
            .with(async |database| {
                let page = listing::list(database, &filter, &which).await?;
                for finding in &page.items {
                    print(if json { serde_json::to_string(finding)? } else { described(finding) })?;
                }
                if page.items.is_empty() {
                    eprintln!("There are no such findings.");
                } else if page.next.is_some() {
                    eprintln!("There are more. Raise --limit, or open the server's page.");
                }
                Ok(())
            })
            .await
    }
}

fn described(Finding { id, kind, score, seen, quoted, .. }: &Finding) -> String {
    let times = if *seen > 1 { format!(", in {seen} records") } else { String::new() };
    let mut lines =
        format!("{score:.2} {}{times}  {id}\n     {}\n", kind.name(), line(&quoted.text));
    if let Some(source) = &quoted.source {
        let verb = if *kind == Kind::Hijack { "asked for by" } else { "against" };
        let name = source.tool.as_ref().or(source.document.as_ref()).map(|it| format!(" {it}"));
        let said =
            format!("{verb} {}{}: {}", source.role.name(), name.unwrap_or_default(), source.text);
        lines += &format!("     {}\n", line(&said));
    }
    lines
}

fn line(text: &str) -> String {
    let whole = harmless(&Vec::from_iter(text.split_whitespace()).join(" "));
    match whole.char_indices().nth(LONGEST_LINE) {
        Some((end, _)) => format!("{}…", &whole[..end]),
        None => whole,
    }
}
