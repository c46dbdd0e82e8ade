//! The commands.

mod coloured;
mod database;
mod dataset;
mod eval;
mod explain;
mod findings;
mod guard;
mod hook;
mod inputs;
mod job;
mod listening;
mod logging;
mod model;
mod options;
mod schedule;
mod serve;
mod signals;
mod terminal;
mod train;
mod worker;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::Result;
use clap::{CommandFactory, Parser};
use database::Stored;
use signals::stop_signal;

/// Says which sentences of a prompt caused which sentences of an LLM's answer.
#[derive(Parser)]
#[command(name = "esci", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// How the log on standard error is written; ESCI_LOG sets its level
    #[arg(
        long,
        global = true,
        env = "ESCI_LOG_FORMAT",
        value_enum,
        default_value = "text",
        help_heading = "Logging"
    )]
    log_format: logging::Format,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Serve the API, and run a worker
    Serve(Box<serve::Serve>),
    /// Run a worker alone
    Worker(worker::WorkerAlone),
    /// Explain the requests or logs in files, with no server
    Explain(explain::Explain),
    /// List the hijacked calls and doubtful claims in the audit record, or decide them
    Findings(findings::Findings),
    /// Try a policy for the guard
    Guard(Stored<guard::Guard>),
    /// Ask a server's guard from within an agent
    #[command(subcommand)]
    Hook(hook::Hook),
    /// Train a model on files of pairs
    Train(train::Train),
    /// Measure models against labels or a live LLM, beside the baselines
    Eval(Box<eval::Eval>),
    /// Manage datasets of pairs
    Dataset(Stored<dataset::Dataset>),
    /// Start, follow and cancel jobs
    Job(Stored<job::Job>),
    /// Manage periodic grounding and fine-tuning
    Schedule(Stored<schedule::Schedule>),
    /// Manage the model registry
    Model(Stored<model::Model>),
    /// Print pairs as training reads them, split into sentences
    Split(train::Split),
    /// Print what support is judged from, to rebuild the built-in models
    #[command(hide = true)]
    Inputs(inputs::Inputs),
    /// Print the OpenAPI specification
    Openapi,
    /// Print a script that completes esci's arguments in a shell
    Completions { shell: clap_complete::Shell },
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    crate::model::torch::memory::bound_kernel_caches();
    let Arguments { command, log_format } = Arguments::parse();
    log_format.install();
    match run(command) {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever reads our output, such as `head`, has seen enough.
        Err(error) if error.downcast_ref().is_some_and(is_broken_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            log_format.last_words(&error);
            ExitCode::FAILURE
        }
    }
}

fn is_broken_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

fn run(command: Command) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = match command {
        Command::Serve(serve) => runtime.block_on(async { serve.run(stop_signal()?).await }),
        Command::Worker(worker) => runtime.block_on(async { worker.run(stop_signal()?).await }),
        Command::Dataset(command) => runtime.block_on(command.run(dataset::Dataset::run)),
        Command::Job(command) => runtime.block_on(command.run(job::Job::run)),
        Command::Schedule(command) => runtime.block_on(command.run(schedule::Schedule::run)),
        Command::Model(command) => runtime.block_on(command.run(model::Model::run)),
        Command::Findings(findings) => runtime.block_on(findings.run()),
        Command::Guard(command) => runtime.block_on(command.run(guard::Guard::run)),
        Command::Hook(hook) => hook.run(),
        Command::Explain(explain) => explain.run(),
        Command::Train(train) => train.run(runtime.block_on(async { stop_signal() })?),
        Command::Eval(eval) => eval.run(),
        Command::Inputs(inputs) => inputs.run(),
        Command::Split(split) => split.run(),
        Command::Openapi => terminal::print_json(&crate::serve::http::specification()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "esci", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
    };
    // A download in progress is not worth waiting for.
    runtime.shutdown_background();
    result
}
