use crate::problem::{Code, Problem};

#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// Bytes in a request's body
    #[arg(long, env = "ESCI_MAX_BODY_BYTES", default_value_t = 4 << 20)]
    pub max_body_bytes: usize,
    /// Bytes in an upload of pairs
    #[arg(long, env = "ESCI_MAX_UPLOAD_BYTES", default_value_t = 1 << 30)]
    pub max_upload_bytes: usize,
    /// Sentences in a prompt
    #[arg(long, env = "ESCI_MAX_PROMPT_SENTENCES", default_value_t = 65_536)]
    pub max_prompt_sentences: usize,
    /// Sentences in a response
    #[arg(long, env = "ESCI_MAX_RESPONSE_SENTENCES", default_value_t = 512)]
    pub max_response_sentences: usize,
    /// Requests in a batch
    #[arg(long, env = "ESCI_MAX_BATCH_REQUESTS", default_value_t = 64)]
    pub max_batch_requests: usize,
    /// Tokens in a whole body
    #[arg(long, env = "ESCI_MAX_TOKENS", default_value_t = 500_000)]
    pub max_tokens: usize,
    /// Prompt sentences times the response sentences to explain, in a whole body
    #[arg(long, env = "ESCI_MAX_SCORES", default_value_t = 8_000_000)]
    pub max_scores: usize,
    /// Assistant turns in a trace
    #[arg(long, env = "ESCI_MAX_TURNS", default_value_t = 2000)]
    pub max_turns: usize,
    /// Prompt sentences times the response sentences to explain, over all turns of a trace
    #[arg(long, env = "ESCI_MAX_TRACE_SCORES", default_value_t = 64_000_000)]
    pub max_trace_scores: usize,
    /// Bytes in the prompt sentences of all turns of a trace, unless it has `"repeat_prompt": false`
    #[arg(long, env = "ESCI_MAX_TRACE_BYTES", default_value_t = 256 << 20)]
    pub max_trace_bytes: usize,
}

impl Limits {
    /// For text that was checked when it was stored.
    pub const NONE: Self = Self {
        max_body_bytes: usize::MAX,
        max_upload_bytes: usize::MAX,
        max_prompt_sentences: usize::MAX,
        max_response_sentences: usize::MAX,
        max_batch_requests: usize::MAX,
        max_tokens: usize::MAX,
        max_scores: usize::MAX,
        max_turns: usize::MAX,
        max_trace_scores: usize::MAX,
        max_trace_bytes: usize::MAX,
    };

    pub fn check_sentences(&self, prompt: usize, response: usize) -> Result<(), Problem> {
        check(
            "The prompt",
            prompt,
            self.max_prompt_sentences,
            "sentences",
            "max-prompt-sentences",
        )?;
        check(
            "The response",
            response,
            self.max_response_sentences,
            "sentences",
            "max-response-sentences",
        )
    }

    /// As /explain would judge a pair of so many sentences.
    pub fn check_pair(&self, prompt: usize, response: usize) -> Result<(), Problem> {
        self.check_sentences(prompt, response)?;
        check(
            "The pair",
            prompt * response,
            self.max_scores,
            "prompt sentences times targets",
            "max-scores",
        )
    }

    pub(super) fn check_turns(&self, turns: usize) -> Result<(), Problem> {
        check("The trace", turns, self.max_turns, "turns", "max-turns")
    }

    pub(super) fn check_trace(&self, scores: usize, bytes: usize) -> Result<(), Problem> {
        check(
            "The trace",
            scores,
            self.max_trace_scores,
            "prompt sentences times targets",
            "max-trace-scores",
        )?;
        check(
            "The trace",
            bytes,
            self.max_trace_bytes,
            "bytes in all its turns' prompts, which `repeat_prompt` can leave out",
            "max-trace-bytes",
        )
    }

    pub fn check_bytes(&self, bytes: usize) -> Result<(), Problem> {
        check("The pair", bytes, self.max_body_bytes, "bytes", "max-body-bytes")
    }

    /// A log's record, or a span, may say more than its pair does.
    pub fn record_bytes(&self) -> usize {
        self.max_body_bytes.saturating_mul(2)
    }

    pub fn check_upload(&self, bytes: usize) -> Result<(), Problem> {
        check("The upload", bytes, self.max_upload_bytes, "bytes", "max-upload-bytes")
    }

    pub fn check_batch(&self, requests: usize) -> Result<(), Problem> {
        check("The batch", requests, self.max_batch_requests, "requests", "max-batch-requests")
    }
}

/// What one body has used of the limits that its requests share.
pub struct Allowance {
    pub(super) limits: Limits,
    tokens: usize,
    scores: usize,
}

impl Allowance {
    pub fn new(limits: Limits) -> Self {
        Self { limits, tokens: 0, scores: 0 }
    }

    pub(super) fn tokens_left(&self) -> usize {
        self.limits.max_tokens.saturating_sub(self.tokens)
    }

    pub(super) fn spend(&mut self, tokens: usize, scores: usize) -> Result<(), Problem> {
        self.tokens += tokens;
        self.scores += scores;
        self.check()
    }

    pub fn check(&self) -> Result<(), Problem> {
        check("The body", self.tokens, self.limits.max_tokens, "tokens", "max-tokens")?;
        check(
            "The body",
            self.scores,
            self.limits.max_scores,
            "prompt sentences times targets",
            "max-scores",
        )
    }
}

fn check(subject: &str, count: usize, limit: usize, unit: &str, flag: &str) -> Result<(), Problem> {
    if count <= limit {
        return Ok(());
    }
    let detail =
        format!("{subject} is over the limit of {limit} {unit}. Send less, or raise --{flag}.");
    Err(Problem::new(Code::LimitExceeded, detail))
}
