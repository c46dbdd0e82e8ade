//! `esci explain`.

use std::{
    collections::BTreeSet,
    env,
    io::{self, IsTerminal},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use serde_json::json;

use super::{
    coloured::{Coloured, harmless},
    options::Runtime,
    terminal::print,
};
use crate::{
    chat::Fields,
    data::logs::{self, Found, Location},
    explain::{Allowance, ExplainRequest, Explanation, Limits, Prepared, Turns},
    problem::{Problem, abridge, from_fields},
    serve::{catalog::Catalog, traces::TraceReply},
};

const MOST_NOTES: usize = 20;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// One line for each pair, as POST /explain answers
    Json,
    /// Sentences, coloured unless NO_COLOR is set
    Text,
}

#[derive(clap::Args)]
pub struct Explain {
    /// Requests as POST /explain takes them, or logs in any format that datasets take; - is standard input
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// What to print [default: text on a terminal, json anywhere else]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// The model for pairs that name none: default, fast or deep
    #[arg(long)]
    model: Option<String>,
    /// Which of the assistant's turns to explain; with all, each pair gives what POST /explain/trace does
    #[arg(long, value_enum, default_value = "last")]
    turns: Turns,
    /// A bundle's folder, to use in place of the built-in model
    #[arg(long, env = "ESCI_BUNDLE")]
    bundle: Option<PathBuf>,
    #[command(flatten)]
    runtime: Runtime,
    #[command(flatten)]
    limits: Limits,
}

/// Says each thing once, on standard error.
#[derive(Default)]
struct Notes(BTreeSet<String>);

impl Notes {
    fn say(&mut self, place: &Location, note: String) {
        if self.0.len() < MOST_NOTES && self.0.insert(note.clone()) {
            eprintln!("{}", harmless(&format!("{place}: note: {note}")));
        }
    }
}

impl Explain {
    /// Answers each pair in order. In JSON, a bad one gets an error line.
    pub fn run(self) -> Result<()> {
        let sources = logs::sources(&self.files, false)?;
        let catalog = Catalog::load(self.runtime.loader()?, self.bundle.as_deref())?;
        catalog.find_blocking(self.model.as_deref())?;
        let text = self.format.map_or(io::stdout().is_terminal(), |format| format == Format::Text);
        let colour = env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let mut total = 0;
        let mut failed = 0;
        let mut notes = Notes::default();
        // These are the user's own files, whose images may be large.
        let limits =
            logs::Limits { unpacked_bytes: self.limits.max_upload_bytes, record_bytes: usize::MAX };
        logs::read(sources, limits, &mut |place, found| {
            let request = match found {
                Found::Pair(fields) => request(fields, &catalog, |note| notes.say(&place, note)),
                Found::Bad(problem) => Err(problem),
                Found::Note(note) => {
                    notes.say(&place, note);
                    return Ok(());
                }
            };
            total += 1;
            match request.and_then(|request| self.explain(request, &catalog, text)) {
                Ok(turns) if text => turns.iter().try_for_each(|explanation| {
                    let turn =
                        explanation.turn.map(|turn| format!(", turn {turn}")).unwrap_or_default();
                    print(Coloured { heading: format!("{place}{turn}"), explanation, colour })
                }),
                Ok(turns) if self.turns == Turns::All => {
                    print(serde_json::to_string(&TraceReply { trace_id: None, turns, next: None })?)
                }
                Ok(last) => last.iter().try_for_each(|it| print(serde_json::to_string(it)?)),
                Err(problem) => {
                    eprintln!("{}", harmless(&format!("{place}: {problem}")));
                    failed += 1;
                    if text { Ok(()) } else { print(json!({"error": problem})) }
                }
            }
        })?;
        ensure!(total > 0, "the input holds no requests");
        ensure!(failed == 0, "{failed} of {total} requests failed");
        Ok(())
    }

    fn explain(
        &self,
        request: ExplainRequest,
        catalog: &Catalog,
        in_full: bool,
    ) -> Result<Vec<Explanation>, Problem> {
        let model = catalog.find_blocking(request.model.as_deref().or(self.model.as_deref()))?;
        let (reading, options) = request.read(self.turns)?;
        let allowance = &mut Allowance::new(self.limits);
        let prepared = Prepared::new(&reading.conversation, options, model, allowance)?;
        let trace = prepared.with_warnings(reading.warnings).trace()?;
        let mut turns = match self.turns {
            Turns::Last => vec![trace.into_last()],
            Turns::All => {
                let repeat = in_full || request.repeat_prompt != Some(false);
                (0..trace.turns.len()).map(|at| trace.explanation(at, repeat)).collect()
            }
        };
        if request.compact == Some(true) && !in_full {
            turns.iter_mut().for_each(Explanation::compact);
        }
        Ok(turns)
    }
}

/// Logs carry fields of their own, so here an unknown one is remarked on and not refused.
fn request(
    mut fields: Fields,
    catalog: &Catalog,
    mut note: impl FnMut(String),
) -> Result<ExplainRequest, Problem> {
    fields.retain(|name, _| {
        if logs::is_foreign_field(name) {
            note(format!("`{}` is no field of a request, and is ignored.", abridge(name)));
        }
        logs::is_request_field(name)
    });
    let mut request: ExplainRequest = from_fields(&fields)?;
    // The reader takes any name but a built-in model's for the LLM's. It may be that of `--bundle`.
    if request.model.is_none()
        && request.llm.is_some()
        && catalog.find_local(request.llm.as_deref()).is_ok()
    {
        request.model = request.llm.take();
    }
    Ok(request)
}
