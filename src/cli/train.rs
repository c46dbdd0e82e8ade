//! `esci train` and `esci split`.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use tokio_util::sync::CancellationToken;

use super::{
    options::{Cache, Changes, Runtime},
    terminal::Display,
};
use crate::{
    data::Pair,
    files,
    model::{Bundle, Profile, check_name},
    observer::{Interrupted, Observer, Point, Supervisor},
    train::{PairTexts, Plan, Settings, Stage, Start, Trainer, tune_encoder},
};

#[derive(clap::Args)]
pub struct Train {
    /// Files of pairs, as JSON Lines, or folders of such files
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The folder to write the bundle to. The checkpoint is kept beside it, as OUT.checkpoint
    #[arg(long)]
    out: PathBuf,
    /// The model's name [default: the folder's]
    #[arg(long)]
    name: Option<String>,
    #[arg(long, value_enum, default_value_t, conflicts_with = "from")]
    profile: Profile,
    /// Start from this bundle's weights
    #[arg(long, value_name = "BUNDLE")]
    from: Option<PathBuf>,
    /// Run only this stage [default: both]
    #[arg(long, value_enum)]
    stage: Option<Stage>,
    /// Train only a new asker, on the pairs' `action_labels`
    #[arg(long, requires = "from", conflicts_with = "stage")]
    asker: bool,
    /// Tune only the encoder, on `labels` and `action_labels`. Train the interpreter and the asker again afterwards
    #[arg(long, requires = "from", conflicts_with_all = ["stage", "asker"])]
    encoder: bool,
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    cache: Cache,
    #[command(flatten)]
    runtime: Runtime,
}

#[derive(clap::Args)]
pub struct Split {
    /// Files of pairs, as JSON Lines, or folders of such files; - is standard input
    #[arg(required = true)]
    files: Vec<PathBuf>,
}

impl Train {
    pub fn run(self, stop: CancellationToken) -> Result<()> {
        let out = std::path::absolute(&self.out)?.components().collect::<PathBuf>();
        let vacant =
            fs::read_dir(&out).map_or(!out.exists(), |mut entries| entries.next().is_none());
        ensure!(vacant, "{} already exists. Remove it, or choose another --out", out.display());
        let plan = self.plan(&out)?;
        let pairs = read_pairs(&self.files, true)?;
        tracing::info!("read {} pairs", pairs.len());

        let mut run = Run {
            checkpoint: out.with_added_extension("checkpoint"),
            display: Display::default(),
            stop,
        };
        let loader = self.runtime.loader()?;
        let cache = self.cache.embeddings()?;
        let bundle = match plan.start {
            Start::From(start) if self.encoder => {
                let tools = (&*loader, Some(&*cache));
                tune_encoder(*start, &plan.name, &pairs, &plan.settings, tools, &mut run)?
            }
            _ => run.train(Trainer::new(plan, &loader)?, pairs, &cache)?,
        };
        bundle.write(&out)?;
        if run.checkpoint.exists() {
            fs::remove_file(&run.checkpoint)?;
        }
        drop(run);
        Ok(writeln!(io::stdout(), "Wrote {} to {}", bundle.reference(), out.display())?)
    }

    fn plan(&self, out: &Path) -> Result<Plan> {
        let name = self
            .name
            .clone()
            .unwrap_or_else(|| out.file_name().unwrap_or_default().to_string_lossy().into());
        check_name("--name, which defaults to the folder's,", &name)?;
        let start = match &self.from {
            Some(folder) => Start::From(Box::new(Bundle::read(folder)?)),
            None => Start::Untrained(self.profile),
        };
        let settings = Settings::of(start.profile()).with(&self.changes.by_name())?;
        let stages = match self.stage {
            Some(stage) => vec![stage],
            None if self.asker => Vec::new(),
            None => vec![Stage::Pretrain, Stage::Interpreter],
        };
        Ok(Plan { name, start, stages, new_asker: self.asker, settings, pairs_may_change: false })
    }
}

impl Split {
    pub fn run(self) -> Result<()> {
        let mut out = io::stdout().lock();
        read_pairs(&self.files, false)?
            .iter()
            .try_for_each(|pair| Ok(writeln!(out, "{}", serde_json::to_string(pair)?)?))
    }
}

fn advise(error: anyhow::Error) -> anyhow::Error {
    if error.is::<Interrupted>() {
        error.context("run the same command again to resume")
    } else {
        error
    }
}

fn read_pairs(paths: &[PathBuf], need_answers: bool) -> Result<Vec<PairTexts>> {
    let parse = |json: &str| {
        let pair = Pair::parse(json)?;
        if need_answers {
            pair.require_answer()?;
        }
        Ok(PairTexts::new(&pair, &[]))
    };
    let mut pairs = Vec::new();
    for path in files::expand(paths)? {
        pairs.extend(files::parse_all(&path, parse)?);
    }
    if pairs.is_empty() {
        bail!("found no pairs. Each line should be a JSON object with `prompt` and `response`");
    }
    Ok(pairs)
}

struct Run {
    checkpoint: PathBuf,
    display: Display,
    stop: CancellationToken,
}

impl Run {
    /// From its checkpoint, if it has one.
    fn train(
        &mut self,
        mut trainer: Trainer,
        pairs: Vec<PairTexts>,
        cache: &Path,
    ) -> Result<Bundle> {
        let corpus = trainer.prepare(pairs, Some(cache), self).map_err(advise)?;
        if self.checkpoint.exists() {
            let path = self.checkpoint.display();
            let resumed = trainer.resume(&fs::read(&self.checkpoint)?, &corpus);
            ensure!(
                resumed.with_context(|| format!(
                    "cannot resume from {path}; remove it to start again"
                ))?,
                "{path} is from a run with other pairs or settings. Restore them, or remove it to start again"
            );
        }
        trainer.train(&corpus, self).map_err(advise)?;

        trainer.bundle(&corpus)
    }
}

impl Observer for Run {
    fn progress(&mut self, stage: &str, done: usize, total: usize) {
        self.display.progress(stage, done, total);
    }

    fn wants_stop(&mut self) -> bool {
        self.stop.is_cancelled()
    }
}

impl Supervisor for Run {
    fn validated(&mut self, history: &[Point]) {
        history.last().into_iter().for_each(|point| self.display.point(point));
    }

    fn save(&mut self, checkpoint: Vec<u8>) -> Result<()> {
        files::write_atomically(&self.checkpoint, &checkpoint)
    }
}
