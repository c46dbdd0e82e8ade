//! Why a call gave no reply, and whether to try again.
//!
//! An error's body can quote the prompt or the key, so only its short codes are ever kept.

use std::{sync::LazyLock, time::Duration};

use regex::RegexSet;
use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;

const FIRST_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The same request may work later.
    Passing,
    /// A content filter turned the prompt away.
    Filtered,
    /// The prompt does not fit the model's context.
    TooLong,
    /// The server answered, but had read only part of the prompt.
    PromptCut,
    /// For a cause that is not recognised, which may be this request's or every request's.
    Rejected,
    /// No request will work until the operator changes something.
    Fatal,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Failure {
    pub kind: Kind,
    reason: String,
    retry_after: Option<Duration>,
    /// What the call cost, where that is known.
    pub tokens: Option<u32>,
}

/// What servers say in a 4xx reply's codes or message, the most particular first.
const CAUSES: [(&str, Kind, &str); 7] = [
    ("insufficient_quota|credit balance", Kind::Fatal, "Check the account's quota"),
    (
        "context.(length|size|window|limit)|maximum (prompt|input) length|(prompt|input) is too long|input token count|too many tokens",
        Kind::TooLong,
        "The prompt is too long for the model",
    ),
    ("content.(filter|policy)|moderation|invalid_prompt", Kind::Filtered, ""),
    (
        r"^temperature$|temperature\W.{0,40}(deprecated|support|allowed|must)|unsupported.{0,20}temperature",
        Kind::Fatal,
        "Pass --upstream-omit-temperature",
    ),
    (
        "max_(completion_|output_)?tokens",
        Kind::Fatal,
        "Check --upstream-token-field and --upstream-reply-tokens",
    ),
    (
        "api.key (is )?(not valid|invalid|expired)|(invalid|incorrect).api.key",
        Kind::Fatal,
        "Check OPENAI_API_KEY",
    ),
    ("model_not_found|(invalid|unknown|not a valid).model", Kind::Fatal, "Check --upstream-model"),
];

static CAUSE_PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new(CAUSES.map(|(pattern, ..)| format!("(?im){pattern}")))
        .expect("they are constants")
});

impl Failure {
    pub fn new(kind: Kind, reason: impl Into<String>) -> Self {
        Self { kind, reason: reason.into(), retry_after: None, tokens: None }
    }

    pub fn passing(reason: &str) -> Self {
        Self::new(Kind::Passing, reason)
    }

    pub fn fatal(reason: String) -> Self {
        Self::new(Kind::Fatal, reason)
    }

    pub fn of_transport(error: reqwest::Error) -> Self {
        match () {
            () if error.is_connect() => Self {
                tokens: Some(0),
                ..Self::passing("cannot connect to the LLM. Check OPENAI_BASE_URL")
            },
            () if error.is_timeout() => {
                Self::passing("the LLM did not answer within --upstream-timeout")
            }
            () => Self::passing("the connection to the LLM broke"),
        }
    }

    pub fn of_status(status: StatusCode, headers: &HeaderMap, body: &[u8], key: &str) -> Self {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        // Gemini wraps its error in an array, and vLLM in nothing.
        let error = [&body["error"], &body[0]["error"]]
            .into_iter()
            .find(|it| !it.is_null())
            .unwrap_or(&body);
        let plain = |code: &&str| {
            code.len() <= 40
                && code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
                && (key.len() < 4 || !code.contains(key))
        };
        let codes: Vec<&str> = ["code", "type", "param"]
            .iter()
            .filter_map(|field| error[field].as_str())
            .filter(plain)
            .collect();
        let message = error["message"].as_str().or(error.as_str()).unwrap_or_default();
        let said = format!("{}\n{message}", codes.join("\n"));
        let cause = CAUSE_PATTERNS.matches(&said).iter().next().map(|at| CAUSES[at]);
        let (kind, remedy) = match (status.as_u16(), cause) {
            (429, _) if codes.contains(&"insufficient_quota") => {
                (Kind::Fatal, "Check the account's quota")
            }
            (400 | 403 | 422, Some((_, kind, remedy))) => (kind, remedy),
            (413, _) => (Kind::TooLong, "The prompt is too long for the server"),
            (401..=403, _) => (Kind::Fatal, "Check OPENAI_API_KEY"),
            (300..=399 | 404 | 405, _) => {
                (Kind::Fatal, "Check OPENAI_BASE_URL and --upstream-model")
            }
            (408 | 409 | 425 | 429 | 500.., _) => (Kind::Passing, "Try again later"),
            _ => (Kind::Rejected, "Its own log may say why"),
        };
        let codes =
            if codes.is_empty() { String::new() } else { format!(" ({})", codes.join(", ")) };
        let reason = format!("the LLM answered {status}{codes}. {remedy}");
        Self {
            kind,
            reason,
            retry_after: retry_after(headers),
            tokens: (!status.is_server_error()).then_some(0),
        }
    }

    /// The wait before retry number `retry`, counted from 0.
    pub fn pause(&self, retry: u32, longest: Duration) -> Duration {
        let backoff = FIRST_PAUSE.mul_f64(f64::from(1 << retry) * rand::random_range(0.75..1.25));
        self.retry_after.unwrap_or(backoff).min(longest)
    }
}

/// In seconds, or as a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get("retry-after")?.to_str().ok()?.trim();
    match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds.min(1e9)).ok(),
        Err(_) => (chrono::DateTime::parse_from_rfc2822(text).ok()?.to_utc() - chrono::Utc::now())
            .to_std()
            .ok(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn failure(status: u16, retry_after: &'static str, error: Value) -> Failure {
        let headers =
            HeaderMap::from_iter([("retry-after".parse().unwrap(), retry_after.parse().unwrap())]);
        Failure::of_status(
            StatusCode::from_u16(status).unwrap(),
            &headers,
            json!({"error": error}).to_string().as_bytes(),
            "secret",
        )
    }

    #[test]
    fn each_servers_errors_are_sorted_by_what_to_do_next() {
        for (status, error, kind) in [
            (429, json!({"code": "rate_limit_exceeded"}), Kind::Passing),
            (429, json!({"code": "insufficient_quota"}), Kind::Fatal),
            (503, json!({"code": 503, "type": "unavailable_error"}), Kind::Passing),
            (400, json!({"code": 400}), Kind::Rejected),
            (400, json!({"code": "content_filter"}), Kind::Filtered),
            (400, json!({"param": "max_tokens"}), Kind::Fatal),
            (401, json!("no"), Kind::Fatal),
            (403, json!({"message": "Key limit exceeded"}), Kind::Fatal),
            (400, json!({"code": "context_length_exceeded", "param": "messages"}), Kind::TooLong),
            (400, json!({"type": "exceed_context_size_error"}), Kind::TooLong),
            (400, json!({"message": "prompt is too long: 201000 tokens"}), Kind::TooLong),
            (400, json!({"code": "unsupported_value", "param": "temperature"}), Kind::Fatal),
            (400, json!({"message": "Bad input: 'What temperature is it?'"}), Kind::Rejected),
        ] {
            assert_eq!(failure(status, "", error.clone()).kind, kind, "{status} {error}");
        }
    }

    #[test]
    fn retry_after_is_obeyed_up_to_the_cap() {
        let pause = |header| failure(429, header, json!({})).pause(0, Duration::from_secs(30));
        assert_eq!(
            ["2", "1e300", "Fri, 01 Jan 2100 00:00:00 GMT"].map(pause),
            [2, 30, 30].map(Duration::from_secs)
        );
        assert!(
            ["-1", "soon"].map(pause).iter().all(|pause| pause.as_millis().abs_diff(500) <= 125)
        );
    }

    #[test]
    fn nothing_that_the_server_quotes_is_kept() {
        let error = json!({"message": "my prompt", "code": "bad_secret", "type": "my prompt", "param": "model"});
        assert_eq!(
            failure(401, "", error).to_string(),
            "the LLM answered 401 Unauthorized (model). Check OPENAI_API_KEY"
        );
    }
}
