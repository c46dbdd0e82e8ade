//! The guard as LiteLLM's generic guardrail. LiteLLM sends a prompt before it calls the LLM, and the
//! answer afterwards with only the call's id.

use std::sync::Arc;

use moka::sync::Cache;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::service::Service;
use crate::{
    blocking,
    chat::Fields,
    data::{Metadata, metadata},
    explain::ExplainRequest,
    guard::Decision,
    problem::{Code, Problem},
    store::{
        Database,
        audit::asked,
        waiting_prompts::{self, KEPT_FOR},
    },
};

const MOST_BYTES: u64 = 128 << 20;

/// LiteLLM's other fields are ignored.
#[derive(Deserialize, ToSchema)]
pub struct GuardrailRequest {
    #[schema(inline)]
    input_type: Side,
    litellm_call_id: Option<String>,
    #[schema(value_type = Option<Vec<Object>>)]
    structured_messages: Option<Vec<Fields>>,
    #[schema(value_type = Option<Vec<Object>>)]
    tools: Option<Vec<Fields>>,
    #[schema(value_type = Option<Vec<Object>>)]
    tool_calls: Option<Vec<Fields>>,
    texts: Option<Vec<String>>,
    model: Option<String>,
    /// Its user, team and key alias become the record's `metadata`.
    #[serde(default)]
    #[schema(value_type = Object)]
    request_data: Fields,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Side {
    Request,
    Response,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "action", rename_all = "UPPERCASE")]
pub enum GuardrailReply {
    None,
    Blocked { blocked_reason: String },
}

/// The prompts that came to this replica, as requests to /guard with no answer.
pub struct Prompts(Cache<[u8; 32], Arc<str>>);

impl Default for Prompts {
    fn default() -> Self {
        let cache = Cache::builder().max_capacity(MOST_BYTES).time_to_live(KEPT_FOR);
        Self(cache.weigher(|_, json: &Arc<str>| json.len().try_into().unwrap_or(u32::MAX)).build())
    }
}

impl Service {
    pub async fn guardrail(
        &self,
        request: GuardrailRequest,
        sender: Option<[u8; 32]>,
    ) -> Result<GuardrailReply, Problem> {
        match request.input_type {
            Side::Request if request.structured_messages.is_some() => {
                self.keep_prompt(request.key(sender)?, request).await?;
                Ok(GuardrailReply::None)
            }
            Side::Response if request.tool_calls.as_ref().is_some_and(|it| !it.is_empty()) => {
                self.judge_answer(request.key(sender)?, request).await
            }
            _ => Ok(GuardrailReply::None),
        }
    }

    /// A server that keeps no audit record writes no prompt to the database.
    fn shared_prompts(&self) -> Option<&Database> {
        self.database.as_ref().filter(|_| self.recorder.is_some())
    }

    async fn keep_prompt(&self, key: [u8; 32], request: GuardrailRequest) -> Result<(), Problem> {
        let metadata = request.metadata();
        let GuardrailRequest { structured_messages, tools, model, .. } = request;
        let fields = json!({"messages": structured_messages, "tools": tools, "llm": model, "metadata": metadata});
        let json: Arc<str> = blocking::run(move || asked::prompt_alone(fields)).await?.into();
        let Some(database) = self.shared_prompts() else {
            self.prompts.0.insert(key, json);
            return Ok(());
        };
        // During an outage, the answer can still be judged if it comes to this replica.
        match waiting_prompts::add(database, key, &metadata, &json).await {
            Ok(()) => self.prompts.0.invalidate(&key),
            Err(_) => self.prompts.0.insert(key, json),
        }
        Ok(())
    }

    async fn judge_answer(
        &self,
        key: [u8; 32],
        request: GuardrailRequest,
    ) -> Result<GuardrailReply, Problem> {
        let prompt = match (self.prompts.0.get(&key), self.shared_prompts()) {
            (None, Some(database)) => waiting_prompts::find(database, key).await?.map(Arc::from),
            (local, _) => local,
        };
        let prompt: Arc<str> = prompt.ok_or_else(|| {
            let detail = "The prompt of this call has not come. Give the guardrail `mode: [pre_call, post_call]`.";
            Problem::new(Code::Conflict, detail)
        })?;
        let (request, once) = blocking::run(move || {
            let text = request.texts.unwrap_or_default().join("\n");
            let answer =
                json!({"role": "assistant", "content": text, "tool_calls": request.tool_calls});
            // A streamed answer may come several times, and is stored once.
            let once = Sha256::new()
                .chain_update(key)
                .chain_update(&*prompt)
                .chain_update(answer.to_string());
            let mut fields: Value = prompt.parse()?;
            fields["response"] = answer;
            Ok::<_, Problem>((ExplainRequest::deserialize(fields)?, once.finalize().into()))
        })
        .await?;
        let ruling = self.guard(request, Some(once)).await?;
        Ok(match ruling.decision {
            Decision::Block => GuardrailReply::Blocked { blocked_reason: ruling.reason().into() },
            Decision::Allow | Decision::Ask => GuardrailReply::None,
        })
    }
}

impl GuardrailRequest {
    /// LiteLLM's clients may choose their call ids, so each of its keys has ids of its own.
    fn key(&self, sender: Option<[u8; 32]>) -> Result<[u8; 32], Problem> {
        let id = self.litellm_call_id.as_ref();
        let id = id.ok_or_else(|| Problem::invalid("`litellm_call_id` is missing."))?;
        let owner = json!([sender, self.request_data.get("user_api_key_hash"), id]);
        Ok(Sha256::digest(owner.to_string()).into())
    }

    fn metadata(&self) -> Metadata {
        let given = |name: &str| self.request_data.get(&format!("user_api_key_{name}"))?.as_str();
        let labels = [
            ("user", given("end_user_id").or(given("user_id"))),
            ("team", given("team_id")),
            ("key_alias", given("alias")),
        ];
        let labels =
            labels.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into())));
        metadata::without_secrets(&labels.collect())
    }
}
