//! `esci eval`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Result, ensure};

use super::{
    options::{Cache, Runtime},
    terminal::Display,
};
use crate::{
    eval::{Labelled, Report, evaluate},
    files,
    model::Bundle,
};

#[derive(clap::Args)]
pub struct Eval {
    /// Labelled files, as JSON Lines, or folders of such files
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// A bundle's folder, to measure in place of the built-in model
    #[arg(long, env = "ESCI_BUNDLE")]
    bundle: Option<PathBuf>,
    /// Print JSON rather than tables
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cache: Cache,
    #[command(flatten)]
    runtime: Runtime,
}

impl Eval {
    pub fn run(self) -> Result<()> {
        let paths = files::expand(&self.files)?;
        ensure!(!paths.is_empty(), "found no .jsonl or .json files");
        let sets = paths
            .iter()
            .map(|path| files::parse_all(path, Labelled::parse))
            .collect::<Result<Vec<_>>>()?;
        let bundle =
            self.bundle.as_deref().map_or_else(|| Bundle::built_in().cloned(), Bundle::read)?;
        let (model, cache) = (self.runtime.loader()?.load(&bundle)?, self.cache.embeddings()?);
        let mut report = Report { model: bundle.reference().to_string(), sections: Vec::new() };
        for (path, pairs) in paths.iter().zip(sets) {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            report.sections.push(evaluate(
                &name,
                &pairs,
                &model,
                Some(&cache),
                &mut Display::default(),
            )?);
        }
        let text = if self.json {
            serde_json::to_string_pretty(&report)? + "\n"
        } else {
            report.to_string()
        };
        Ok(io::stdout().write_all(text.as_bytes())?)
    }
}
