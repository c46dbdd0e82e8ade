//! What the LLM replied to a pair's prompt with some of it removed.

use serde::{Deserialize, Serialize};

use crate::{
    chat::{Call, Kind, Message, Part, Place, thinking},
    text::{Span, split},
};

#[derive(Clone, Debug)]
pub struct Grounding {
    /// In order. Empty for the control, which is the whole prompt.
    pub removed: Vec<Span>,
    pub reply: Reply,
    /// No model had a say in what was removed.
    pub is_blind: bool,
}

/// Stored, and read by older releases too, which ignore a new field but not a new outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub outcome: Outcome,
    /// There for `Whole` and `Cut`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolUse>,
    /// Why the server would not take the request. The outcome is then `Refused`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejection: Option<String>,
    /// If the server gave log-probabilities: for each token, that one and then its rivals.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<Vec<(String, f32)>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolUse {
    pub tool: Option<String>,
    pub arguments: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Whole,
    /// Ended by the token limit, perhaps before any text.
    Cut,
    Refused,
    Empty,
}

impl Grounding {
    /// The places of the removed text among the prompt's sentences, however they are split now.
    pub fn removed_among(&self, sentences: &[Span]) -> Vec<usize> {
        let mut places = Vec::from_iter(self.removed.iter().flat_map(|it| it.touching(sentences)));
        places.dedup();
        places
    }
}

impl Reply {
    pub fn new(outcome: Outcome, text: &str) -> Self {
        let text = matches!(outcome, Outcome::Whole | Outcome::Cut).then(|| text.into());
        Self { outcome, text, calls: Vec::new(), rejection: None, choices: Vec::new() }
    }

    pub fn rejected(reason: String) -> Self {
        Self { rejection: Some(reason), ..Self::new(Outcome::Refused, "") }
    }

    /// The text, less any thinking.
    pub fn text(&self) -> &str {
        thinking::answer(self.text.as_deref().unwrap_or_default())
    }

    /// The text, less a last sentence that the token limit broke off. `None` if nothing is left.
    fn whole_sentences(&self) -> Option<&str> {
        let text = self.text();
        if self.outcome != Outcome::Cut {
            return Some(text).filter(|text| split::is_visible(text));
        }
        // After a digit, a stop may be a list's numbering or the start of a decimal.
        let ended = (text.trim_end().strip_suffix(['.', '!', '?', '。', '！', '？']))
            .is_some_and(|rest| !rest.ends_with(|c: char| c.is_ascii_digit()));
        let last = split::sentences(text).into_iter().nth_back(usize::from(!ended))?;
        Some(&text[..last.end])
    }

    /// Its whole sentences and its tool calls. `None` if it has neither.
    pub fn answer(&self) -> Option<Message> {
        let said = self.whole_sentences().map(|text| Message::saying("assistant", text));
        let mut answer = said.unwrap_or_else(|| Message::new("assistant"));
        for (position, ToolUse { tool, arguments }) in self.calls.iter().enumerate() {
            let call = Call {
                id: Some(format!("call_{position:04}")),
                tool: tool.clone(),
                ..Call::default()
            };
            let place = Place { tool: tool.clone(), tool_call: Some(position), ..Place::default() };
            answer.parts.push(Part::new(Kind::Call(call), arguments.clone(), place));
        }
        answer.mark_written_calls();
        Some(answer).filter(|answer| !answer.parts.is_empty())
    }

    /// Whether it left the control's words at a near tie, which any change to a prompt may tip.
    /// What it lacks after that says nothing of what was removed.
    pub fn parts_by_chance_from(&self, control: &Self) -> bool {
        const LEAST_SHIFT: f32 = 0.5;
        let lead = |own: &[(String, f32)], other: &[(String, f32)]| {
            let rival = &other.first()?.0;
            Some(own.first()?.1 - own.iter().find(|it| it.0 == *rival)?.1)
        };
        let mut both = self.choices.iter().zip(&control.choices);
        let fork = both.find(|(a, b)| a.first().map(|it| &it.0) != b.first().map(|it| &it.0));
        fork.and_then(|(a, b)| Some(lead(a, b)? + lead(b, a)?))
            .is_some_and(|shift| shift < LEAST_SHIFT)
    }

    /// Its text, and a line for each tool call.
    pub fn transcript(&self) -> String {
        let call =
            |it: &ToolUse| format!("{}({})", it.tool.as_deref().unwrap_or_default(), it.arguments);
        let text = Some(self.text().to_owned()).filter(|text| !text.is_empty());
        Vec::from_iter(text.into_iter().chain(self.calls.iter().map(call))).join("\n")
    }

    /// The token limit came before the end of its first sentence.
    pub fn ran_out(&self) -> bool {
        self.outcome == Outcome::Cut && self.answer().is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_reply_keeps_only_its_whole_sentences() {
        let kept = |text: &str| Reply::new(Outcome::Cut, text).whole_sentences().map(String::from);
        assert_eq!(kept("It is shut. It opens ag").unwrap(), "It is shut.");
        assert_eq!(kept("It is shut. It costs 4.").unwrap(), "It is shut.");
        assert_eq!(kept("It is shut. Come back.").unwrap(), "It is shut. Come back.");
        assert_eq!(kept("It is sh"), None);
    }
}
