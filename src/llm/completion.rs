//! Reads a chat completion leniently: servers add fields, drop others and invent finish reasons.

use serde_json::Value;

use crate::{
    chat::thinking,
    data::{Outcome, Reply, ToolUse},
    text::split::is_visible,
};

pub struct Completion {
    pub reply: Reply,
    pub tokens: Option<u32>,
    pub prompt_tokens: Option<u64>,
}

impl Completion {
    /// `None` if it is no completion at all.
    pub fn read(body: &Value) -> Option<Self> {
        let choice = &body["choices"][0];
        let message = &choice["message"];
        let finish = choice["finish_reason"].as_str();
        let text = thinking::answer(&joined(&message["content"])).to_owned();
        let mut calls = tool_uses(message);
        // A call that the token limit broke off is not JSON.
        calls.pop_if(|last| finish == Some("length") && last.arguments.parse::<Value>().is_err());
        let outcome = match finish {
            Some("content_filter") => Outcome::Refused,
            _ if !message.is_object() => return None,
            _ if message["refusal"].as_str().is_some_and(is_visible) => Outcome::Refused,
            Some("length" | "max_tokens") => Outcome::Cut,
            _ if !is_visible(&text) && calls.is_empty() => Outcome::Empty,
            Some("abort" | "error") => Outcome::Cut,
            _ => Outcome::Whole,
        };
        let count = |field| body["usage"][field].as_u64();
        let tokens = count("total_tokens")
            .or_else(|| count("prompt_tokens")?.checked_add(count("completion_tokens")?));
        // A server that reports no tokens at all has not counted them.
        Some(Self {
            reply: Reply {
                calls,
                choices: choices(&choice["logprobs"]["content"]),
                ..Reply::new(outcome, &text)
            },
            prompt_tokens: count("prompt_tokens"),
            tokens: tokens
                .filter(|&tokens| tokens > 0)
                .map(|tokens| tokens.try_into().unwrap_or(u32::MAX)),
        })
    }
}

/// A string itself, or the text of each part.
fn joined(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
    Vec::from_iter(content.as_str().into_iter().chain(parts)).join("\n")
}

/// For each of the first tokens: the one that was chosen, and then its rivals.
fn choices(tokens: &Value) -> Vec<Vec<(String, f32)>> {
    const MOST_TOKENS: usize = 128;
    let scored = |it: &Value| {
        Some((it["token"].as_str()?.to_owned(), it["logprob"].as_f64()?.max(-100.0) as f32))
    };
    let choice = |token: &Value| {
        let rivals = token["top_logprobs"].as_array().into_iter().flatten();
        let rivals = rivals.filter(|it| it["token"] != token["token"]).filter_map(scored);
        Some([scored(token)?].into_iter().chain(rivals).collect())
    };
    tokens.as_array().into_iter().flatten().take(MOST_TOKENS).map_while(choice).collect()
}

fn tool_uses(message: &Value) -> Vec<ToolUse> {
    let listed = message["tool_calls"].as_array().into_iter().flatten();
    let listed = listed.map(|call| call.get("custom").unwrap_or(&call["function"]));
    let used = |function: &Value| ToolUse {
        tool: function["name"].as_str().map(String::from),
        arguments: match function.get("input").unwrap_or(&function["arguments"]) {
            Value::String(json) => json.clone(),
            value => value.to_string(),
        },
    };
    listed.chain([&message["function_call"]]).filter(|it| it.is_object()).map(used).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_of_reply_is_told_apart() {
        for (message, finish, reply) in [
            (json!({"content": "Hi."}), "something_new", Reply::new(Outcome::Whole, "Hi.")),
            (json!({"content": [{"text": "Hi."}]}), "length", Reply::new(Outcome::Cut, "Hi.")),
            (
                json!({"content": "<think>Hm.</think> Hi."}),
                "stop",
                Reply::new(Outcome::Whole, "Hi."),
            ),
            (
                json!({"tool_calls": [{"function": {"arguments": "{}"}}]}),
                "tool_calls",
                Reply {
                    calls: vec![ToolUse { tool: None, arguments: "{}".into() }],
                    ..Reply::new(Outcome::Whole, "")
                },
            ),
            (json!({"content": null}), "length", Reply::new(Outcome::Cut, "")),
            (json!({"content": null}), "stop", Reply::new(Outcome::Empty, "")),
            (json!({"content": null, "refusal": "No."}), "stop", Reply::new(Outcome::Refused, "")),
            (json!(null), "content_filter", Reply::new(Outcome::Refused, "")),
        ] {
            let completion = Completion::read(
                &json!({"choices": [{"message": message, "finish_reason": finish}]}),
            )
            .unwrap();
            assert_eq!((completion.reply, completion.tokens), (reply, None));
        }
        assert!(
            Completion::read(&json!({"choices": []})).is_none()
                && Completion::read(&json!(7)).is_none()
        );
    }

    #[test]
    fn tokens_are_summed_when_no_total_is_given() {
        let body = json!({"choices": [{"message": {}}], "usage": {"prompt_tokens": 9, "completion_tokens": 4}});
        assert_eq!(Completion::read(&body).unwrap().tokens, Some(13));
    }
}
