//! Receives OpenTelemetry's traces, and explains the calls to an LLM in them.

mod backlog;
mod census;
mod export;
mod intake;
mod wire;

pub use wire::Encoding;

#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct OtlpLimits {
    /// Bytes in an export to /v1/traces, as it is sent and once it is unpacked
    #[arg(long, env = "ESCI_MAX_OTLP_BYTES", default_value_t = 64 << 20)]
    pub max_otlp_bytes: usize,
    /// Spans in an export
    #[arg(long, env = "ESCI_MAX_OTLP_SPANS", default_value_t = 10_000)]
    pub max_otlp_spans: usize,
    /// Spans of one service and key that may wait to be explained before it is told to retry later
    #[arg(long, env = "ESCI_MAX_PENDING_SPANS", default_value_t = 100_000)]
    pub max_pending_spans: usize,
}

#[cfg(test)]
mod fuzz;
