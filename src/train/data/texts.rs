//! A pair as training reads it: the text of its sentences, without blank units.

use serde::Serialize;

use super::context::Context;
use crate::{
    chat::{Conversation, Message, Text},
    data::{Citation, Grounding, Labels, Numbering, Outcome, Pair},
    text::{
        Offsets, Sentence, Span, ToolCall, action_text, leading_number, name_text, sentences,
        text_digest,
    },
};

/// Without groundings, it serialises to a line that reads back as the same sentences. A
/// checkpoint's fingerprint covers that JSON, so the fields keep their order.
#[derive(Clone, Debug, Default, Serialize)]
pub struct PairTexts {
    pub prompt: Vec<String>,
    pub response: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub human_responses: Vec<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_responses: Vec<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sampled_responses: Vec<Vec<String>>,
    /// Of the tools that the answer calls, in words.
    #[serde(skip)]
    pub names: Vec<String>,
    #[serde(flatten)]
    pub labels: Labels,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groundings: Vec<ReplyTexts>,
    /// For each sentence of the response, the call or the part of one that it stands for.
    #[serde(skip)]
    pub tools: Vec<Option<ToolCall>>,
    /// For the features that need more than the text.
    #[serde(skip)]
    pub conversation: Conversation,
    #[serde(skip)]
    pub context: Context,
}

/// The whole sentences that the LLM replied when some prompt sentences were removed.
#[derive(Clone, Debug, Serialize)]
pub struct ReplyTexts {
    /// In ascending order.
    pub removed: Vec<usize>,
    pub reply: Vec<String>,
    /// As [`PairTexts::tools`].
    #[serde(skip)]
    pub tools: Vec<Option<ToolCall>>,
    /// The reply went on beyond these sentences.
    pub cut: bool,
    /// It left the control at a near tie.
    #[serde(skip)]
    pub by_chance: bool,
    #[serde(skip)]
    pub answer: Message,
    /// Known only for a control, which is an answer to the whole prompt.
    #[serde(skip)]
    pub context: Context,
}

impl ReplyTexts {
    /// Refusals and empty replies are not trained on.
    fn new(grounding: &Grounding, prompt: &[Span], control: Option<&Grounding>) -> Option<Self> {
        let answer = grounding.reply.answer()?;
        let (reply, tools) = with_actions(&answer).into_iter().unzip();
        Some(Self {
            removed: grounding.removed_among(prompt),
            reply,
            tools,
            cut: grounding.reply.outcome == Outcome::Cut,
            by_chance: control.is_some_and(|it| grounding.reply.parts_by_chance_from(&it.reply)),
            answer,
            context: Context::default(),
        })
    }
}

impl PairTexts {
    /// A prompt that has no answer yet gets one of no sentences.
    pub fn new(pair: &Pair, groundings: &[Grounding]) -> Self {
        let prompt = pair.conversation.prompt_sentences();
        let response = pair.conversation.answer_sentences();
        let with_blanks = Numbering::new(&prompt, &response);
        let prompt = visible(prompt);
        let response = visible(response);
        let numbering = Numbering::new(&prompt, &response);
        let alternatives = |answers: &[Text]| {
            let split = |text: &Text| sentences(&[text.message("assistant")], Offsets::Bytes);
            let all = answers.iter().map(|text| texts(visible(split(text))));
            all.filter(|sentences| !sentences.is_empty()).collect()
        };
        let control = groundings.iter().find(|it| it.removed.is_empty());
        let reply = |grounding| ReplyTexts::new(grounding, &numbering.prompt, control);
        // Calls follow the sentences, where anything can show why they were made.
        let mut labels = pair.labels.renumbered(&with_blanks, &numbering);
        let has_actions = !groundings.is_empty() || !labels.action_labels.is_empty();
        for Citation { target, sources } in std::mem::take(&mut labels.action_labels) {
            labels
                .citations
                .get_or_insert_default()
                .push(Citation { target: response.len() + target, sources });
        }
        let (response, tools) = match &pair.conversation.answer {
            Some(answer) if has_actions => with_actions(answer).into_iter().unzip(),
            _ => (texts(response), Vec::new()),
        };
        let calls = pair.conversation.answer.iter().flat_map(Message::calls);
        Self {
            names: calls.map(|(call, _)| name_text(call)).collect(),
            conversation: pair.conversation.clone(),
            context: Context::default(),
            prompt: texts(prompt),
            response,
            tools,
            human_responses: alternatives(&pair.details.human_responses),
            other_responses: alternatives(&pair.details.other_responses),
            sampled_responses: alternatives(&pair.details.sampled_responses),
            labels,
            groundings: groundings.iter().filter_map(reply).collect(),
        }
    }

    fn prompt_hash(&self) -> u64 {
        hash(self.prompt.iter().map(String::as_str))
    }

    /// Equal for pairs that are too alike to stand on two sides of a split, or to be negatives.
    pub fn family(&self) -> u64 {
        let group = self.labels.group.as_ref().map(ToString::to_string);
        group.map_or_else(|| self.prompt_hash(), |group| hash([group.as_str()].into_iter()))
    }

    /// The validation split takes the lowest hashes, and the gate the highest.
    pub fn is_held_out(&self, share: f64) -> bool {
        (self.family() as f64) < share * u64::MAX as f64
    }

    pub fn sentences(&self) -> impl Iterator<Item = &str> {
        let alternatives =
            self.human_responses.iter().chain(&self.other_responses).chain(&self.sampled_responses);
        let replies = self.groundings.iter().map(|grounded| &grounded.reply);
        [&self.prompt, &self.response, &self.names]
            .into_iter()
            .chain(alternatives)
            .chain(replies)
            .flatten()
            .map(String::as_str)
    }
}

fn hash<'a>(texts: impl Iterator<Item = &'a str>) -> u64 {
    leading_number(text_digest(texts))
}

fn visible(mut sentences: Vec<Sentence>) -> Vec<Sentence> {
    sentences.retain(|sentence| !sentence.is_blank());
    sentences
}

fn texts(sentences: Vec<Sentence>) -> Vec<String> {
    sentences.into_iter().map(|sentence| sentence.as_read().into()).collect()
}

/// An answer's sentences and then its calls as wholes, each with its call.
fn with_actions(answer: &Message) -> Vec<(String, Option<ToolCall>)> {
    let said = visible(sentences(std::slice::from_ref(answer), Offsets::Bytes));
    let calls = answer.tool_calls();
    let said = said.iter().map(|it| (it.text.clone(), ToolCall::in_sentence(&calls, it)));
    let actions = answer.calls().map(|(call, part)| action_text(call, &part.text));
    let actions = actions.zip(calls.iter().cloned().map(Some));
    said.chain(actions).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(json: &str) -> PairTexts {
        PairTexts::new(&Pair::parse(json).unwrap(), &[])
    }

    #[test]
    fn a_prompt_has_one_hash_in_every_form() {
        let hash = |json| parse(json).prompt_hash();
        let plain = hash(r#"{"prompt": "Fire it.\nWait.", "response": "Done."}"#);
        assert_eq!(plain, hash(r#"{"prompt": ["Fire it. Wait."], "response": "No."}"#));
        assert_eq!(
            plain,
            hash(
                r#"{"messages": [{"role": "user", "content": "Fire it. Wait."}], "response": "A"}"#
            )
        );
        assert_ne!(plain, hash(r#"{"prompt": "Fire it.", "response": "Done."}"#));
    }

    #[test]
    fn blank_units_leave_with_their_drops() {
        let json =
            r#"{"prompt": ["a", " ", "b"], "response": ["", "c"], "drop": [[1,2,3], [4,5,6]]}"#;
        assert_eq!(parse(json).labels.drop, [[4.0, 6.0]]);
    }

    #[test]
    fn labels_follow_their_sentences_and_a_group_is_one_family() {
        let pair = |prompt| {
            let known =
                r#""question_index": 2, "labels": [{"target": 1, "sources": [1]}], "group": 7"#;
            parse(&format!(
                r#"{{"prompt": ["", "{prompt}", "b"], "response": [" ", "c"], {known}}}"#
            ))
        };
        let known = serde_json::json!({"question_index": 1, "labels": [{"target": 0, "sources": [0]}], "group": 7});
        assert_eq!(serde_json::json!(pair("a").labels), known);
        assert_eq!(pair("a").family(), pair("z").family());
    }
}
