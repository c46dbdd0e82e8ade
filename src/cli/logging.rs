use std::io::{self, IsTerminal};

use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

impl Format {
    pub fn install(self) {
        let filter =
            EnvFilter::try_from_env("ESCI_LOG").unwrap_or_else(|_| "warn,esci=info".into());
        // With a full disk, the report of a failed write would fail too, and panic.
        let log = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(io::stderr)
            .log_internal_errors(false);
        match self {
            Self::Text => log.with_ansi(io::stderr().is_terminal()).with_target(false).init(),
            Self::Json => log.json().flatten_event(true).with_span_list(false).init(),
        }
    }

    /// Says why the process ends.
    pub fn last_words(self, error: &anyhow::Error) {
        match self {
            Self::Text => eprintln!("error: {error:#}"),
            Self::Json => tracing::error!("{error:#}"),
        }
    }
}
