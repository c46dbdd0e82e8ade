//! The request's side of an audit record.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    chat::{Conversation, Fields, drop_unread, read_fields},
    data::{Metadata, Pair, metadata},
    explain::ExplainRequest,
    secrets::Secrets,
    store::Result,
    text::PromptDigest,
};

/// What was asked, as a record keeps it: only what esci reads, with its secrets masked.
pub struct Asked {
    pub(in crate::store) request: String,
    pub(super) llm: Option<String>,
    pub(in crate::store) metadata: Metadata,
    /// For each of the assistant's turns.
    pub(super) prompt_digests: Vec<[u8; 32]>,
    /// Only some sentences could be named.
    pub(super) is_restricted: bool,
    /// If it held any, they must be masked in its explanation too.
    pub(in crate::store) secrets: Option<Secrets>,
}

impl Asked {
    pub fn by_request(request: &ExplainRequest) -> Result<Self> {
        let Value::Object(fields) = serde_json::to_value(request)? else {
            return Self::new(Fields::new());
        };
        Self::new(fields)
    }

    pub fn by_pair(pair: &Pair) -> Result<Self> {
        let mut fields = pair.conversation.to_fields();
        fields.insert("llm".into(), json!(pair.details.llm));
        fields.insert("metadata".into(), json!(pair.metadata));
        Self::new(fields)
    }

    /// `fields` are those of a request to /explain.
    pub(in crate::store) fn new(mut fields: Fields) -> Result<Self> {
        fields.retain(|_, value| !value.is_null());
        let mut reading = drop_unread(&mut fields)?;
        if let Some(llm) = reading.llm.take() {
            fields.entry("llm").or_insert(llm.into());
        }
        let given = fields.shift_remove("metadata").map(Metadata::deserialize).transpose()?;
        let mut metadata = given.unwrap_or_default();
        metadata::add_labels(&mut metadata, std::mem::take(&mut reading.labels));
        let metadata = metadata::without_secrets(&metadata);

        let mut body = Value::from(fields);
        let secrets = Secrets::take_from(&mut body);
        if let (Some(_), Some(masked)) = (&secrets, body.as_object()) {
            reading = read_fields(masked)?;
        }
        if !metadata.is_empty() {
            body["metadata"] = json!(metadata);
        }
        Ok(Self {
            request: body.to_string(),
            llm: body["llm"].as_str().map(String::from),
            metadata,
            prompt_digests: prompt_digests(&reading.conversation),
            is_restricted: !body["candidates"].is_null(),
            secrets,
        })
    }
}

/// The fields of a request that has yet to be answered, as a record would keep them.
pub fn prompt_alone(fields: Value) -> Result<String> {
    let mut fields = Fields::deserialize(fields)?;
    // Without an answer, what follows the assistant's last message would be passed over.
    fields.insert("response".into(), "…".into());
    Ok(Asked::new(fields)?.request)
}

fn prompt_digests(conversation: &Conversation) -> Vec<[u8; 32]> {
    let mut digest = PromptDigest::default();
    let mut digests = Vec::new();
    for message in conversation.messages() {
        if message.is_assistants() {
            digests.push(digest.so_far());
        }
        digest.add(message);
    }
    digests
}
