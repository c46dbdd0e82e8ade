//! Streams logs into a dataset. Doing it again adds nothing twice.

use anyhow::anyhow;
use serde::Serialize;
use tokio::sync::mpsc;
use utoipa::ToSchema;

use crate::{
    chat::Fields,
    data::{
        Labels, Numbering, Pair,
        logs::{self, Found, Location, Source},
    },
    explain::Limits,
    model::check_name,
    problem::{Problem, abridge, from_fields},
    store::{
        Database, Result,
        datasets::{copies::Copied, new_pair::NewPair, pairs},
    },
};

const PAIRS_PER_COMMIT: usize = 200;
const BYTES_PER_COMMIT: usize = 2 << 20;
const LISTED_NOTES: usize = 40;
const LISTED_REJECTIONS: usize = 1000;

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Imported {
    pub added: usize,
    pub duplicates: usize,
    /// The first 1,000 lines that were left out.
    pub rejected: Vec<Remark>,
    pub rejected_count: usize,
    /// What was passed over in lines that were otherwise read, each at its first line.
    pub notes: Vec<Remark>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Remark {
    /// An upload has none.
    #[serde(skip)]
    pub file: Option<std::sync::Arc<str>>,
    pub line: usize,
    pub detail: String,
}

impl Remark {
    fn new(Location { file, line }: Location, detail: String) -> Self {
        Self { file, line, detail }
    }
}

enum Line {
    Pair(Result<NewPair>),
    Note(String),
}

impl From<Copied> for Imported {
    fn from(Copied { added, duplicates }: Copied) -> Self {
        Self { added, duplicates, ..Self::default() }
    }
}

impl Imported {
    /// Says what stays, since an error alone would suggest that nothing does.
    fn interrupted_by(&self, error: anyhow::Error) -> anyhow::Error {
        let kept = format!(
            "The {} pairs before that point are in the dataset, and sending them again adds nothing twice",
            self.added + self.duplicates
        );
        match error.downcast::<Problem>() {
            Ok(problem) if self.added + self.duplicates == 0 => problem.into(),
            Ok(problem) => {
                Problem { detail: format!("{} {kept}.", problem.detail), ..problem }.into()
            }
            Err(error) if self.added + self.duplicates == 0 => error,
            Err(error) => error.context(kept),
        }
    }

    fn note(&mut self, place: Location, note: String) {
        if self.notes.len() < LISTED_NOTES && self.notes.iter().all(|said| said.detail != note) {
            self.notes.push(Remark::new(place, note));
        }
    }

    fn reject(&mut self, place: Location, problem: Problem) {
        self.rejected_count += 1;
        if self.rejected.len() < LISTED_REJECTIONS {
            self.rejected.push(Remark::new(place, problem.detail));
        }
    }
}

/// Streams the logs, so that memory stays bounded. If reading fails, the pairs before it stay.
pub async fn from_logs(
    database: &Database,
    dataset: &str,
    sources: impl IntoIterator<Item = anyhow::Result<Source>> + Send + 'static,
    allow_prompts: bool,
    limits: Limits,
) -> anyhow::Result<Imported> {
    check_name("The dataset's name", dataset)?;
    let (sender, mut receiver) = mpsc::channel(1);
    let parsing = tokio::task::spawn_blocking(move || {
        let send = |lines| sender.blocking_send(lines).map_err(|_| anyhow!("the import has ended"));
        let of_logs = logs::Limits {
            unpacked_bytes: limits.max_upload_bytes,
            record_bytes: limits.record_bytes(),
        };
        let mut lines = Vec::new();
        let mut bytes = 0;
        let read = logs::read(sources, of_logs, &mut |place, found| {
            let mut notes = Vec::new();
            let line = match found {
                Found::Pair(fields) => Line::Pair(parse(fields, allow_prompts, limits, &mut notes)),
                Found::Bad(problem) => Line::Pair(Err(problem)),
                Found::Note(note) => Line::Note(note),
            };
            if let Line::Pair(Ok(pair)) = &line {
                bytes += pair.body.len();
            }
            let notes = notes.into_iter().take(LISTED_NOTES).map(Line::Note);
            lines.extend(notes.chain([line]).map(|line| (place.clone(), line)));
            if lines.len() >= PAIRS_PER_COMMIT || bytes >= BYTES_PER_COMMIT {
                bytes = 0;
                send(std::mem::take(&mut lines))?;
            }
            Ok(())
        });
        send(lines).and(read)
    });
    let mut imported = Imported::default();
    while let Some(lines) = receiver.recv().await {
        store(database, dataset, lines.into_iter(), &mut imported).await?;
    }
    parsing.await?.map_err(|error| imported.interrupted_by(error))?;
    if imported.added + imported.duplicates + imported.rejected_count == 0 {
        let note = imported
            .notes
            .first()
            .map_or("Give a log of prompts and responses.", |note| &note.detail);
        anyhow::bail!(Problem::invalid(format!("There are no pairs in it. {note}")));
    }
    Ok(imported)
}

async fn store(
    database: &Database,
    dataset: &str,
    lines: impl Iterator<Item = (Location, Line)>,
    imported: &mut Imported,
) -> Result<()> {
    let mut batch = Vec::new();
    for (place, line) in lines {
        match line {
            Line::Pair(Ok(pair)) => batch.push(pair),
            Line::Pair(Err(problem)) => imported.reject(place, problem),
            Line::Note(note) => imported.note(place, note),
        }
    }
    // Adding creates the dataset, which a file with no good line must not.
    if batch.is_empty() {
        return Ok(());
    }
    let added = pairs::add(database, dataset, &batch).await?;
    imported.added += added;
    imported.duplicates += batch.len() - added;
    Ok(())
}

fn parse(
    mut fields: Fields,
    allow_prompts: bool,
    limits: Limits,
    notes: &mut Vec<String>,
) -> Result<NewPair> {
    limits.check_bytes(serde_json::to_string(&fields)?.len())?;
    // A log may use these names for something else.
    for name in [
        "labels",
        "action_labels",
        "question_index",
        "drop",
        "only",
        "without",
        "shares",
        "uncaused",
    ] {
        let field = Fields::from_iter(fields.get(name).map(|value| (name.into(), value.clone())));
        if from_fields::<Labels>(&field).is_err() {
            fields.remove(name);
            notes.push(format!("`{name}` is not in the form that pair files use, and is ignored."));
        }
    }
    let is_structure = |value: &serde_json::Value| {
        value[0].is_object()
            || value[0].is_string()
            || value.as_object().is_some_and(|it| !it.is_empty())
    };
    let unread = fields.iter().filter(|(name, value)| {
        is_structure(value)
            && !logs::is_request_field(name)
            && !Pair::FIELDS.contains(&name.as_str())
    });
    notes.extend(
        unread
            .map(|(name, _)| format!("`{}` is no part of a pair, and is ignored.", abridge(name))),
    );
    let (pair, warnings) = Pair::read(fields)?;
    notes.extend(warnings.into_iter().map(|warning| warning.message));
    if !pair.is_answered() && !allow_prompts {
        return Err(Problem::invalid(
            "`response` is missing. To add prompts for a collect job to answer, set `allow_prompts`.",
        ));
    }
    let Numbering { prompt, response } = pair.numbering();
    limits.check_pair(prompt.len(), response.len())?;
    NewPair::new(pair)
}
