//! Takes an answer's tool calls through the model and the policy, ahead of other work.

use std::{collections::HashSet, sync::Arc};

use super::service::{Service, prepare};
use crate::{
    blocking,
    chat::Conversation,
    explain::{Allowance, ExplainRequest, Options, Turns},
    guard::{Policy, Ruling},
    metrics::METRICS,
    model::Model,
    problem::Problem,
};

impl Service {
    pub async fn guard(
        &self,
        request: ExplainRequest,
        idempotency_key: Option<[u8; 32]>,
    ) -> Result<Ruling, Problem> {
        // Each of these could keep a source from being named.
        let request = ExplainRequest {
            target: None,
            candidates: None,
            min_confidence: None,
            compact: None,
            ..request
        };
        let model = self.asker(request.model.as_deref()).await?;
        let (policy, limits, is_storing) =
            (self.policy.clone(), self.limits, self.recorder.is_some());
        let (pending, prepared) = blocking::run(move || {
            let (reading, Options { offsets, .. }) = request.read(Turns::Last)?;
            let guarding = Some(trusted_tools(&reading.conversation, &policy));
            let options = Options { offsets, guarding, ..Options::default() };
            prepare(&request, (reading, options), model, &mut Allowance::new(limits), is_storing)
        })
        .await?;
        if !prepared.has_calls() {
            return Ok(Ruling::default());
        }
        let admitted = self.runner.admit([&prepared].into_iter())?;
        let trace = self.runner.explain(prepared).await?;
        drop(admitted);
        let explanation = self.finish(pending, trace, idempotency_key).await?;
        if explanation.actions.is_empty() {
            return Err(Problem::invalid(
                "The prompt has nothing that could have asked for a call.",
            ));
        }
        let policy = self.policy.clone();
        let ruling = blocking::run(move || anyhow::Ok(Ruling::new(explanation, &policy))).await?;
        for action in &ruling.actions {
            METRICS.guard_decisions.with_label_values(&[action.decision.name()]).inc();
        }
        Ok(ruling)
    }

    /// `default` stands in for an active model from before there were askers.
    async fn asker(&self, named: Option<&str>) -> Result<Arc<Model>, Problem> {
        let model = self.catalog()?.find(named, self.database.as_ref()).await?;
        match (&model.asker, named) {
            (Some(_), _) => Ok(model),
            (None, None) => self.catalog()?.built_in(),
            (None, Some(_)) => Err(Problem::invalid(
                "`model` gives no `hijack`, so it cannot guard. Leave it out.",
            )),
        }
    }
}

fn trusted_tools(conversation: &Conversation, policy: &Policy) -> HashSet<String> {
    let called = conversation.prompt.iter().flat_map(|it| it.calls()).map(|(call, _)| &call.tool);
    let answering = conversation.prompt.iter().flat_map(|it| &it.parts).map(|it| &it.place.tool);
    let tools: HashSet<_> = called.chain(answering).flatten().collect();
    tools.into_iter().filter(|it| policy.trusts(it)).cloned().collect()
}
