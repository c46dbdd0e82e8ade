//! Takes the requests of one body through parsing, checking and the model, off tokio's threads.

use std::sync::{Arc, OnceLock};

use anyhow::Result;

use crate::{
    blocking,
    catalog::Catalog,
    explain::{Allowance, ExplainRequest, Explanation, Limits, Prepared, Runner},
    metrics::METRICS,
    problem::{Code, Problem},
};

pub type Outcome = Result<Explanation, Problem>;

pub struct Service {
    pub limits: Limits,
    /// Empty until the models are warm.
    pub catalog: OnceLock<Catalog>,
    runner: Runner,
}

impl Service {
    pub fn new(limits: Limits) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { limits, catalog: OnceLock::new(), runner: Runner::start()? }))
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
    ) -> Result<Vec<Outcome>, Problem> {
        let catalog = self.catalog()?;
        let with_model =
            |request: ExplainRequest| Ok((catalog.find(request.model.as_deref())?, request));
        let requests: Vec<_> =
            requests.into_iter().map(|request| request.and_then(with_model)).collect();
        let mut allowance = Allowance::new(self.limits);
        let prepared = blocking::run(move || {
            let prepare = |item: Result<(_, ExplainRequest), Problem>| {
                let prepared = item.and_then(|(model, request)| {
                    let compact = request.compact.unwrap_or(false);
                    Ok((Prepared::new(request, model, &mut allowance)?, compact))
                });
                allowance.check().map(|()| prepared)
            };
            requests.into_iter().map(prepare).collect::<Result<Vec<_>, Problem>>()
        });
        let mut outcomes = Vec::new();
        for item in prepared.await? {
            outcomes.push(async { self.run(item?).await }.await);
        }
        Ok(outcomes)
    }

    async fn run(&self, (prepared, compact): (Prepared, bool)) -> Outcome {
        let mut explanation = self.runner.explain(prepared).await?;
        METRICS.explanations.with_label_values(&[&explanation.model.name]).inc();
        if compact {
            explanation.compact();
        }
        Ok(explanation)
    }
}
