//! Takes the requests of one body through checking, the model and the audit record.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures_util::future::join_all;
use sha2::{Digest, Sha256};

use super::{catalog::Catalog, litellm::Prompts, otlp::OtlpLimits};
use crate::{
    blocking,
    chat::Reading,
    explain::{
        Allowance, ExplainRequest, ExplainedTurn, Explanation, Limits, Options, Prepared, Runner,
        SupportVerdict, Trace, Turns,
    },
    guard::Policy,
    metrics::METRICS,
    model::Model,
    problem::{Code, Problem},
    store::{
        Database,
        audit::{
            asked::Asked,
            entry::Entry,
            recorder::{Recorded, Recorder},
        },
    },
    warning::{Warning, WarningCode},
};

pub(super) const NO_RECORD: &str = "This server keeps no audit record.";

pub type Explained = Result<Explanation, Problem>;

/// What is still needed of a request once the model has it.
pub(super) struct Pending {
    /// `None` if no record is to be kept.
    pub(super) asked: Option<Asked>,
    /// The caller asked for a record in so many words.
    pub(super) wants_record: bool,
    pub(super) compact: bool,
}

pub struct Service {
    pub limits: Limits,
    pub otlp: OtlpLimits,
    pub policy: Arc<Policy>,
    pub(super) prompts: Prompts,
    /// Empty until the models are warm.
    pub catalog: OnceLock<Catalog>,
    /// Set once the database, if there is one, has been migrated too.
    pub ready: OnceLock<()>,
    pub database: Option<Database>,
    /// `None` when the operator has turned storing off.
    pub(super) recorder: Option<Recorder>,
    pub(super) runner: Runner,
}

impl Service {
    pub fn new(
        limits: Limits,
        otlp: OtlpLimits,
        policy: Policy,
        database: Option<Database>,
        store: bool,
        request_timeout: Duration,
    ) -> anyhow::Result<Arc<Self>> {
        let recorder = database.clone().filter(|_| store).map(Recorder::start);

        Ok(Arc::new(Self {
            limits,
            otlp,
            policy: Arc::new(policy),
            prompts: Prompts::default(),
            catalog: OnceLock::new(),
            ready: OnceLock::new(),
            database,
            recorder,
            runner: Runner::start(request_timeout)?,
        }))
    }

    pub fn catalog(&self) -> Result<&Catalog, Problem> {
        (self.catalog.get()).ok_or_else(|| {
            Problem::new(
                Code::NotReady,
                "The model is still loading. Retry once /ready answers 200.",
            )
        })
    }

    /// One outcome for each request, in order. Fails as a whole only for what they share.
    pub async fn explain(
        &self,
        requests: Vec<Result<ExplainRequest, Problem>>,
        idempotency_key: Option<[u8; 32]>,
    ) -> Result<Vec<Explained>, Problem> {
        let explain = |item: Result<_, Problem>| async move {
            let (pending, prepared) = item?;
            Ok((pending, self.runner.explain(prepared).await?))
        };
        let prepared = self.prepare(requests, Turns::Last).await?;
        let admitted = self.runner.admit(prepared.iter().flatten().map(|(_, it)| it))?;
        let explained = join_all(prepared.into_iter().map(explain)).await;
        drop(admitted);
        // All at once, so that they share a commit.
        let finish = |(at, item): (usize, Result<_, Problem>)| async move {
            let key = idempotency_key
                .map(|key| Sha256::digest([&key[..], &(at as u64).to_le_bytes()].concat()).into());
            let (pending, trace) = item?;
            self.finish(pending, trace, key).await
        };
        Ok(join_all(explained.into_iter().enumerate().map(finish)).await)
    }

    pub(super) async fn prepare(
        &self,
        requests: Vec<Result<ExplainRequest, Problem>>,
        turns: Turns,
    ) -> Result<Vec<Result<(Pending, Prepared), Problem>>, Problem> {
        let catalog = self.catalog()?;
        let with_model = |request: Result<ExplainRequest, Problem>| async move {
            let request = request?;
            Ok((catalog.find(request.model.as_deref(), self.database.as_ref()).await?, request))
        };
        let requests = join_all(requests.into_iter().map(with_model)).await;
        let mut allowance = Allowance::new(self.limits);
        let is_storing = self.recorder.is_some();
        blocking::run(move || {
            let within_limits = |item: Result<(_, ExplainRequest), Problem>| {
                let prepared = item.and_then(|(model, request)| {
                    prepare(&request, request.read(turns)?, model, &mut allowance, is_storing)
                });
                allowance.check().map(|()| prepared)
            };
            requests.into_iter().map(within_limits).collect()
        })
        .await
    }

    pub(super) async fn finish(
        &self,
        pending: Pending,
        trace: Trace,
        key: Option<[u8; 32]>,
    ) -> Explained {
        count(&trace);
        let mut explanation = match self.recorder.as_ref().zip(pending.asked) {
            Some((recorder, asked)) => record(recorder, asked, trace, key).await?,
            None => trace.into_last(),
        };
        if self.recorder.is_none() && pending.wants_record {
            explanation.warnings.push(not_stored(NO_RECORD));
        }
        if pending.compact {
            explanation.compact();
        }
        Ok(explanation)
    }
}

pub(super) fn count(trace: &Trace) {
    trace.turns.iter().for_each(|turn| count_turn(&trace.model.name, turn));
}

fn count_turn(model: &str, ExplainedTurn { attributions, actions, .. }: &ExplainedTurn) {
    METRICS.explanations.with_label_values(&[model]).inc();
    for attribution in attributions.iter().filter(|it| !it.filler) {
        METRICS.confidence.observe(attribution.confidence.into());
    }
    let judged =
        attributions.iter().filter_map(|it| it.support.as_ref()).filter(|it| it.is_claim());
    let contradicted = judged.clone().find(|it| it.verdict == SupportVerdict::Contradicted);
    if let Some(worst) = contradicted.or(judged.min_by(|a, b| a.score.total_cmp(&b.score))) {
        METRICS.answers.with_label_values(&[worst.verdict.name()]).inc();
    }
    for action in actions {
        let origin = action.origin.as_ref().map_or("none", |origin| origin.role.name());
        METRICS.actions.with_label_values(&[origin]).inc();
    }
}

pub(super) fn prepare(
    request: &ExplainRequest,
    (reading, options): (Reading, Options),
    model: Arc<Model>,
    allowance: &mut Allowance,
    is_storing: bool,
) -> Result<(Pending, Prepared), Problem> {
    let prepared = Prepared::new(&reading.conversation, options, model, allowance)?;
    drop(reading.conversation);
    let asked = (is_storing && request.store != Some(false)).then(|| Asked::by_request(request));
    let pending = Pending {
        asked: asked.transpose()?,
        wants_record: request.store == Some(true),
        compact: request.compact == Some(true),
    };
    Ok((pending, prepared.with_warnings(reading.warnings)))
}

async fn record(
    recorder: &Recorder,
    asked: Asked,
    trace: Trace,
    key: Option<[u8; 32]>,
) -> Explained {
    let entry = blocking::run(move || {
        Entry::new(&asked, &trace, Turns::Last).map(|entry| (entry, trace.into_last()))
    });
    let (mut entry, mut explanation) = entry.await?;
    entry.rows().for_each(|row| row.idempotency_key = key);
    match recorder.record(entry).await {
        Ok(Recorded::New(id)) => {
            METRICS.audit_records.with_label_values(&["stored"]).inc();
            explanation.id = Some(id);
        }
        Ok(Recorded::Earlier(mut earlier)) => {
            earlier.explanation.unmask(explanation);
            return Ok(earlier.explanation);
        }
        Err(problem) if problem.code == Code::Conflict => return Err(problem),
        Err(problem) => {
            METRICS.audit_records.with_label_values(&["dropped"]).inc();
            explanation.warnings.push(not_stored(&problem.detail));
        }
    }
    Ok(explanation)
}

pub(super) fn not_stored(reason: &str) -> Warning {
    Warning::new(WarningCode::NotStored, format!("The explanation was not stored. {reason}"))
}
