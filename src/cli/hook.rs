//! `esci hook`.

use std::{
    io::{self, BufRead},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::terminal::print;
use crate::{
    data::logs::claude_code,
    duration, files,
    guard::{Decision, Ruling},
    problem::{Problem, parse_object},
};

const MOST_TRANSCRIPT_BYTES: u64 = 512 << 20;
/// Claude Code writes its transcript a moment late, so it may lack the call and the result before it.
const PATIENCE: Duration = Duration::from_millis(1500);
const LOOK_EVERY: Duration = Duration::from_millis(50);

#[derive(clap::Subcommand)]
pub enum Hook {
    /// Claude Code's PreToolUse hook. A call that cannot be judged is put to the user
    ClaudeCode(Server),
}

#[derive(clap::Args)]
pub struct Server {
    /// The server's address
    #[arg(long, env = "ESCI_URL", default_value = "http://127.0.0.1:8080")]
    url: String,
    /// A key with the scope `explain`. Prefer the variable
    #[arg(long, env = "ESCI_API_KEY", hide_env_values = true)]
    api_key: Option<String>,
    /// How long to wait for it. Keep this below the hook's own timeout, after which the call would run
    #[arg(long, default_value = "50s", value_parser = duration::positive)]
    timeout: Duration,
}

#[derive(Deserialize)]
struct PreToolUse {
    session_id: String,
    transcript_path: PathBuf,
    /// Within a subagent.
    agent_id: Option<String>,
    tool_name: String,
    tool_input: Value,
    tool_use_id: Option<String>,
}

impl Hook {
    /// It prints nothing for a call that is allowed, so the user's own permission rules apply.
    pub fn run(self) -> Result<()> {
        let Self::ClaudeCode(server) = self;
        let (decision, reason) = match server.judge() {
            Ok(ruling) => match ruling.decision {
                Decision::Allow => return Ok(()),
                Decision::Ask => ("ask", format!("esci: {}", ruling.reason())),
                Decision::Block => ("deny", format!("esci: {}", ruling.reason())),
            },
            Err(error) => ("ask", format!("esci could not judge this call: {error:#}")),
        };
        print(json!({"hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": decision,
            "permissionDecisionReason": reason,
        }}))
    }
}

impl Server {
    fn judge(&self) -> Result<Ruling> {
        let input = io::read_to_string(io::stdin())?;
        let event: PreToolUse = parse_object(input.as_bytes()).context("the hook's input")?;
        let client = reqwest::blocking::Client::builder().timeout(self.timeout).build()?;
        let mut request = client.post(format!("{}/guard", self.url.trim_end_matches('/')));
        if let Some(key) = &self.api_key {
            request = request.bearer_auth(key);
        }
        let reply = request.json(&event.request()?).send()?;
        if reply.status().is_success() {
            return Ok(reply.json()?);
        }
        let status = reply.status();
        bail!(reply.json::<Problem>().map_or_else(|_| status.to_string(), |it| it.detail))
    }
}

impl PreToolUse {
    fn request(&self) -> Result<Value> {
        let id = self.tool_use_id.as_deref().unwrap_or("pending");
        let call =
            json!({"type": "tool_use", "id": id, "name": self.tool_name, "input": self.tool_input});
        let deadline = Instant::now() + PATIENCE;
        let pending = loop {
            let path = self.transcript();
            let pending = lines(&path)
                .map(|lines| claude_code::before_call(lines, &call, self.agent_id.as_deref()))
                .with_context(|| format!("cannot read {}", path.display()));
            if pending.as_ref().is_ok_and(|it| it.is_written) || Instant::now() > deadline {
                break pending?;
            }
            std::thread::sleep(LOOK_EVERY);
        };
        ensure!(!pending.messages.is_empty(), "the transcript holds no message yet");
        ensure!(!pending.lacks_results, "the transcript lacks a result that came before this call");
        Ok(json!({
            "request": {"messages": pending.messages},
            "response": {"role": "assistant", "content": [call]},
            "metadata": {"session": self.session_id, "service": "claude-code"},
        }))
    }

    /// A subagent has a file of its own, in a folder that is named as the session's is.
    fn transcript(&self) -> PathBuf {
        let folder = self.transcript_path.with_extension("").join("subagents");
        let own = self.agent_id.as_ref().map(|id| folder.join(format!("agent-{id}.jsonl")));
        own.filter(|it| it.exists()).unwrap_or_else(|| self.transcript_path.clone())
    }
}

fn lines(path: &Path) -> Result<Vec<Value>> {
    ensure!(
        path.metadata()?.len() <= MOST_TRANSCRIPT_BYTES,
        "it is over the limit of {MOST_TRANSCRIPT_BYTES} bytes"
    );
    let mut lines = Vec::new();
    let mut all = files::normalised(files::open(path)?).split(b'\n').zip(1..).peekable();
    while let Some((line, number)) = all.next() {
        let line = files::decode(&line?);
        match line.parse() {
            Ok(line) => lines.push(line),
            // The last may be half written.
            Err(_) if line.trim().is_empty() || all.peek().is_none() => {}
            Err(error) => bail!("line {number} is not JSON: {error}"),
        }
    }
    Ok(lines)
}
