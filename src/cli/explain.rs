//! `esci explain`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::options::Runtime;
use crate::{
    catalog::Catalog,
    explain::{Allowance, ExplainRequest, Explanation, Limits, Prepared},
    files,
    problem::{Problem, parse_object},
};

#[derive(clap::Args)]
pub struct Explain {
    /// A request as POST /explain takes it, or JSON Lines of them; - is standard input
    file: PathBuf,
    /// A bundle's folder, to use in place of the built-in model
    #[arg(long, env = "ESCI_BUNDLE")]
    bundle: Option<PathBuf>,
    #[command(flatten)]
    runtime: Runtime,
    #[command(flatten)]
    limits: Limits,
}

impl Explain {
    /// Prints one line for each request, in order. A bad request gets an error line.
    pub fn run(self) -> Result<()> {
        let records = files::records(files::open(&self.file)?);
        let catalog = Catalog::load(self.runtime.loader()?, self.bundle.as_deref())?;
        let (mut out, mut total, mut failed) = (io::stdout().lock(), 0, 0);
        for record in records {
            let record = record.with_context(|| format!("cannot read {}", self.file.display()))?;
            let line = match self.explain(&record.json, &catalog) {
                Ok(explanation) => serde_json::to_string(&explanation)?,
                Err(problem) => {
                    eprintln!("{}, line {}: {problem}", self.file.display(), record.line);
                    failed += 1;
                    json!({"error": problem}).to_string()
                }
            };
            writeln!(out, "{line}")?;
            total += 1;
        }
        ensure!(total > 0, "{} holds no requests", self.file.display());
        ensure!(failed == 0, "{failed} of {total} requests failed");
        Ok(())
    }

    fn explain(&self, json: &str, catalog: &Catalog) -> Result<Explanation, Problem> {
        let request: ExplainRequest = parse_object(json.as_bytes())?;
        let (model, compact) =
            (catalog.find_local(request.model.as_deref())?, request.compact.unwrap_or(false));
        let mut explanation =
            Prepared::new(request, model, &mut Allowance::new(self.limits))?.explain()?;
        if compact {
            explanation.compact();
        }
        Ok(explanation)
    }
}
