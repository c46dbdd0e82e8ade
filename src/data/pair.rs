//! A conversation with all that a log or a file says of it.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    labels::Labels,
    metadata::{self, Metadata},
    renumber::Numbering,
};
use crate::{
    chat::{Conversation, Fields, Kind, Message, Part, Reading, Text, read_fields},
    problem::{Problem, from_fields, parse_object},
    secrets::Secrets,
    size,
    text::{Offsets, Span, leading_number, split::Splitter},
    warning::Warning,
};

/// No job trains on this share of prompts. They are kept to judge what the jobs make.
const GATE_SHARE: f64 = 0.2;

/// It serialises to a line that [`Pair::parse`] reads back as the same pair.
#[derive(Clone, Debug, Default)]
pub struct Pair {
    pub conversation: Conversation,
    pub details: Details,
    /// Numbered by today's splitter. They are written with the spans that the numbers stand for.
    pub labels: Labels,
    pub metadata: Metadata,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Details {
    /// Which LLM wrote the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub llm: Option<String>,
    /// When it did so, if the log says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered_at: Option<DateTime<Utc>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub human_responses: Vec<Text>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_responses: Vec<Text>,
    /// Another model's answers at temperature 1.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sampled_responses: Vec<Text>,
}

/// The rest of a line.
#[derive(Deserialize)]
struct Line {
    spans: Option<Numbering>,
    #[serde(default)]
    metadata: Fields,
}

impl Pair {
    /// Those of a line that a request to /explain does not have.
    pub const FIELDS: [&str; 14] = [
        "answered_at",
        "human_responses",
        "other_responses",
        "sampled_responses",
        "drop",
        "question_index",
        "group",
        "labels",
        "action_labels",
        "only",
        "without",
        "shares",
        "uncaused",
        "spans",
    ];

    pub fn parse(json: &str) -> Result<Self, Problem> {
        Ok(Self::read(parse_object(json.as_bytes())?)?.0)
    }

    /// A pair as release 0.1.0 stored it. Its labels number splitter 1's sentences, and those that
    /// `collect` kept from another answer, and so do not fit, are left out.
    pub fn parse_format_1(json: &str) -> Result<Self, Problem> {
        let mut fields: Fields = parse_object(json.as_bytes())?;
        fields.retain(|_, value| !value.is_null());
        let conversation = read_fields(&fields)?.conversation;
        let split = |side: &[Message]| Splitter::V1.sentences(side, Offsets::Bytes);
        let then =
            Numbering::new(&split(&conversation.prompt), &split(conversation.answer.as_slice()));
        let mut labels: Labels = from_fields(&fields)?;
        if labels.check(&vec![true; then.prompt.len()], then.response.len()).is_err() {
            labels = labels.of_the_prompt();
        }
        let details = from_fields(&fields)?;
        let metadata =
            fields.get("metadata").map(Metadata::deserialize).transpose()?.unwrap_or_default();
        let mut pair = Self { conversation, details, labels: Labels::default(), metadata };
        pair.labels = labels.renumbered(&then, &pair.numbering());
        Ok(pair)
    }

    /// What is stored opens even if it has nothing to explain, as an answer that is all thinking has.
    pub fn parse_stored(json: &str) -> Result<Self, Problem> {
        Ok(Self::read_any(parse_object(json.as_bytes())?)?.0)
    }

    /// Also returns warnings of what was passed over.
    pub fn read(fields: Fields) -> Result<(Self, Vec<Warning>), Problem> {
        let (pair, warnings) = Self::read_any(fields)?;
        size::check_metadata(&pair.metadata)?;
        pair.conversation.require_text().map(|()| (pair, warnings))
    }

    fn read_any(mut fields: Fields) -> Result<(Self, Vec<Warning>), Problem> {
        fields.retain(|_, value| !value.is_null());
        let line: Line = from_fields(&fields)?;
        let Reading { conversation, llm, warnings, labels } = read_fields(&fields)?;
        let as_text = |value: Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let mut pair = Self {
            conversation,
            details: from_fields(&fields)?,
            labels: from_fields(&fields)?,
            metadata: line.metadata.into_iter().map(|(key, it)| (key, as_text(it))).collect(),
        };
        pair.details.llm = pair.details.llm.or(llm);
        metadata::add_labels(&mut pair.metadata, labels);
        if pair.labels.numbers_sentences() {
            pair.number_labels(line.spans)?;
        }
        Ok((pair, warnings))
    }

    /// Labels that come with no spans are taken to number the sentences as esci splits them now.
    fn number_labels(&mut self, given: Option<Numbering>) -> Result<(), Problem> {
        let today = self.numbering();
        match given.filter(|given| *given != today) {
            Some(given) => {
                let in_order = |spans: &[Span]| {
                    spans.iter().all(|span| span.start <= span.end && span.end < usize::MAX)
                        && spans.is_sorted_by(|a, b| (a.part, a.end) <= (b.part, b.start))
                };
                if !in_order(&given.prompt) || !in_order(&given.response) {
                    return Err(Problem::invalid("`spans` must be in order, and not overlap."));
                }
                self.labels.check(&vec![true; given.prompt.len()], given.response.len())?;
                self.labels = self.labels.renumbered(&given, &today);
                Ok(())
            }
            None => {
                let prompt = self.conversation.prompt_sentences();
                let has_text = Vec::from_iter(prompt.iter().map(|sentence| !sentence.is_blank()));
                self.labels.check(&has_text, today.response.len())
            }
        }
    }

    pub fn numbering(&self) -> Numbering {
        let conversation = &self.conversation;
        Numbering::new(&conversation.prompt_sentences(), &conversation.answer_sentences())
    }

    pub fn is_answered(&self) -> bool {
        self.conversation.answer.as_ref().is_some_and(Message::says_anything)
    }

    pub fn require_answer(&self) -> Result<(), Problem> {
        if self.is_answered() { Ok(()) } else { Err(Problem::invalid("`response` is missing.")) }
    }

    /// Whether jobs keep it out of training. That goes by the prompt alone, so no dataset can leak it.
    pub fn is_for_the_gate(&self) -> bool {
        leading_number(self.conversation.prompt_digest()) as f64
            >= (1.0 - GATE_SHARE) * u64::MAX as f64
    }

    /// As it is stored. Also returns the secrets that were masked in its text, if any.
    pub fn without_secrets(mut self) -> Result<(Self, Option<Secrets>), Problem> {
        let metadata = metadata::without_secrets(&std::mem::take(&mut self.metadata));
        let mut json = serde_json::to_value(&self)?;
        let secrets = Secrets::take_from(&mut json);
        if let (Some(_), Value::Object(fields)) = (&secrets, json) {
            self = Self::read_any(fields)?.0;
        }
        Ok((Self { metadata, ..self }, secrets))
    }

    /// Equal for duplicates: the same exchange, with the same metadata and at the same time. It is
    /// stored, so a change to it needs an upgrade of the stored pairs.
    pub fn identity(&self) -> [u8; 32] {
        if !self.has_owner() {
            return self.digest();
        }
        // Postgres keeps a time to the microsecond.
        let time = self.details.answered_at.map(|time| time.timestamp_micros());
        let owner = json!([metadata::canonical(&self.metadata), time]);
        Sha256::digest([&self.digest(), owner.to_string().as_bytes()].concat()).into()
    }

    /// Whether anything tells it from another with the same exchange.
    pub fn has_owner(&self) -> bool {
        !self.metadata.is_empty() || self.details.answered_at.is_some()
    }

    /// Equal for the same prompt with the same answer, whoever had them.
    pub fn digest(&self) -> [u8; 32] {
        let part = |part: &Part| match &part.kind {
            Kind::Prose => json!(["prose", part.text]),
            Kind::Unit => json!(["unit", part.text]),
            Kind::Document => json!(["document", part.place.document, part.text]),
            Kind::Call(call) => json!(["call", call.tool, part.text]),
        };
        let message =
            |it: &Message| json!([it.role, it.name, Value::from_iter(it.parts.iter().map(part))]);
        let prompt = Value::from_iter(
            self.conversation.prompt.iter().filter(|it| !it.describes_the_format()).map(message),
        );
        let answer = self.conversation.answer.iter().flat_map(|answer| &answer.parts);
        Sha256::digest(json!([prompt, Value::from_iter(answer.map(part))]).to_string()).into()
    }

    /// Adds what a duplicate knows. Its labels replace those of the same kind.
    pub fn absorb(&mut self, duplicate: Self) {
        let Details { llm, answered_at, human_responses, other_responses, sampled_responses } =
            duplicate.details;
        let own = &mut self.details;
        own.llm = llm.or(own.llm.take());
        own.answered_at = own.answered_at.or(answered_at);
        for (known, offered) in [
            (&mut own.human_responses, human_responses),
            (&mut own.other_responses, other_responses),
            (&mut own.sampled_responses, sampled_responses),
        ] {
            let new = Vec::from_iter(offered.into_iter().filter(|text| !known.contains(text)));
            known.extend(new);
        }
        self.labels = std::mem::take(&mut self.labels).updated(duplicate.labels);
    }
}

impl Serialize for Pair {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Written<'a> {
            #[serde(flatten)]
            conversation: Fields,
            #[serde(flatten)]
            details: &'a Details,
            #[serde(flatten)]
            labels: &'a Labels,
            #[serde(skip_serializing_if = "Option::is_none")]
            spans: Option<Numbering>,
            #[serde(skip_serializing_if = "Metadata::is_empty")]
            metadata: &'a Metadata,
        }
        let Self { conversation, details, labels, metadata } = self;
        // Units are never split, so their numbers need no spans.
        let messages = conversation.messages();
        let is_split = messages.flat_map(|it| &it.parts).any(|it| !matches!(it.kind, Kind::Unit));
        let spans = (is_split && labels.numbers_sentences()).then(|| self.numbering());
        Written { conversation: conversation.to_fields(), details, labels, spans, metadata }
            .serialize(serializer)
    }
}

#[cfg(test)]
mod tests;
