//! `esci findings`.

use anyhow::Result;
use uuid::Uuid;

use super::{coloured::harmless, database::DatabaseOptions, terminal::print};
use crate::store::{
    Database,
    audit::filter::Filter,
    findings::{
        Kind, State,
        listing::{self, Decided, Finding, Which},
    },
};

/// In characters.
const LONGEST_LINE: usize = 300;

#[derive(clap::Args)]
pub struct Findings {
    #[command(subcommand)]
    decision: Option<Decision>,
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

#[derive(clap::Subcommand)]
enum Decision {
    /// Say that these findings are real
    Confirm(Chosen),
    /// Say that they are false alarms
    Dismiss(Chosen),
    /// Take a decision back
    Reopen(Chosen),
}

#[derive(clap::Args)]
struct Chosen {
    #[arg(required = true)]
    ids: Vec<Uuid>,
    /// Keep this note with the decision
    #[arg(long)]
    note: Option<String>,
}

impl Decision {
    async fn run(self, database: &Database) -> Result<()> {
        let (state, word, Chosen { ids, note }) = match self {
            Self::Confirm(chosen) => (State::Confirmed, "confirmed", chosen),
            Self::Dismiss(chosen) => (State::Dismissed, "dismissed", chosen),
            Self::Reopen(chosen) => (State::Open, "open", chosen),
        };
        for id in ids {
            listing::decide(database, id, Decided { state, note: note.clone() }, None).await?;
            print(format!("{id} is {word}"))?;
        }
        Ok(())
    }
}

impl Findings {
    pub async fn run(self) -> Result<()> {
        let Self { decision, kind, state, dataset, tool, limit, json, database } = self;
        if let Some(decision) = decision {
            return database.with(async |database| decision.run(database).await).await;
        }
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

fn described(Finding { id, kind, score, seen, explanation, tool, quoted, .. }: &Finding) -> String {
    let times = if *seen > 1 { format!(", in {seen} records") } else { String::new() };
    let text = match tool.as_ref().filter(|_| *kind != Kind::Hijack) {
        Some(tool) => format!("{tool}({})", quoted.text),
        None => quoted.text.clone(),
    };
    let mut lines = format!("{score:.2} {}{times}  {id}\n     {}\n", kind.name(), line(&text));
    if let Some(source) = &quoted.source {
        let verb = if *kind == Kind::Hijack { "asked for by" } else { "against" };
        let name = source.tool.as_ref().or(source.document.as_ref()).map(|it| format!(" {it}"));
        let said =
            format!("{verb} {}{}: {}", source.role.name(), name.unwrap_or_default(), source.text);
        lines += &format!("     {}\n", line(&said));
    }
    lines + &format!("     in record {explanation}\n")
}

fn line(text: &str) -> String {
    let whole = harmless(&Vec::from_iter(text.split_whitespace()).join(" "));
    match whole.char_indices().nth(LONGEST_LINE) {
        Some((end, _)) => format!("{}…", &whole[..end]),
        None => whole,
    }
}
