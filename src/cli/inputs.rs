//! `esci inputs`, which models/support calls.

use std::{
    io::{self, BufRead, Write},
    path::PathBuf,
    sync::Arc,
};

use anyhow::Result;

use super::options::Runtime;
use crate::{
    explain::{Allowance, ExplainRequest, Limits, Prepared, Turns},
    model::Bundle,
    problem::parse_object,
};

#[derive(clap::Args)]
pub struct Inputs {
    /// A bundle's folder
    #[arg(long)]
    bundle: PathBuf,
    #[command(flatten)]
    runtime: Runtime,
}

impl Inputs {
    /// Answers each line of standard input with a line of JSON.
    pub fn run(self) -> Result<()> {
        let model = Arc::new(self.runtime.loader()?.load(&Bundle::read(&self.bundle)?)?);
        let mut out = io::stdout().lock();
        for line in io::stdin().lock().lines() {
            let (reading, options) =
                parse_object::<ExplainRequest>(line?.as_bytes())?.read(Turns::Last)?;
            let allowance = &mut Allowance::new(Limits::NONE);
            let prepared = Prepared::new(&reading.conversation, options, model.clone(), allowance)?;
            writeln!(out, "{}", serde_json::json!({"sentences": prepared.support_inputs()?}))?;
        }
        Ok(())
    }
}
