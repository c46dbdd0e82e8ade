//! What a job of any kind has to work with.

use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::reporter::Reporter;
use crate::{
    blocking,
    llm::{Ledger, Session, Upstream},
    model::{Bundle, Loader, Model},
    observer::Observer,
    problem::Code,
    store::{
        Database,
        jobs::{budget::Budget, lease::Lease},
        models::{activations, registry},
    },
};

pub struct Attempt<'a> {
    pub database: &'a Database,
    pub loader: &'a Arc<Loader>,
    pub upstream: Option<&'a Upstream>,
    pub reporter: Reporter,
}

impl Attempt<'_> {
    pub fn lease(&self) -> &Lease {
        &self.reporter.lease
    }

    pub fn session(&self, budget: Budget) -> Result<Session<'_>> {
        let upstream = self.upstream.context("this worker has no upstream")?;
        Ok(Session::new(upstream, Ledger::Job { lease: self.lease(), budget }, &self.reporter.stop))
    }

    /// Asks about each item, as many at once as the upstream allows, until the session is over.
    pub async fn for_each<T>(
        &self,
        stage: &str,
        session: &Session<'_>,
        items: Vec<T>,
        ask: impl AsyncFn(T) -> Result<()>,
    ) -> Result<()> {
        let total = items.len();
        let mut done = 0;
        let mut reporter = self.reporter.clone();
        let items = stream::iter(items).take_while(|_| std::future::ready(!session.is_over()));
        let mut asked = items
            .map(|item| session.sees_through(ask(item)))
            .buffer_unordered(session.upstream.options.upstream_concurrency.get() as usize);
        reporter.progress(stage, done, total);
        while let Some(is_done) = asked.try_next().await? {
            done += usize::from(is_done);
            reporter.progress(stage, done, total);
        }
        Ok(())
    }

    /// The model that the job names, or else the one active at its first attempt.
    pub async fn base(&self, from: Option<&str>) -> Result<Bundle> {
        let database = self.database;
        let current = match from {
            Some(wanted) => registry::resolve(database, wanted).await?,
            None => activations::active(database).await?,
        };
        let first = self.lease().pin_base(&current.to_string()).await?;
        let base = match registry::resolve(database, &first).await {
            // It was built into a binary that has since been replaced.
            Err(problem) if problem.code == Code::ModelNotFound => current,
            found => found?,
        };
        registry::bundle(database, &base).await
    }

    pub async fn load(&self, bundle: Bundle) -> Result<Arc<Model>> {
        let loader = self.loader.clone();
        blocking::in_background(move || loader.load(&bundle).map(Arc::new)).await
    }

    /// The model whose encoder compares replies. It is the same whichever is active.
    pub async fn comparer(&self) -> Result<Arc<Model>> {
        self.load(blocking::run(|| Bundle::built_in().cloned()).await?).await
    }

    pub async fn succeed(&self, result: serde_json::Value) -> Result<()> {
        self.reporter.renew().await?;
        Ok(self.lease().succeed(&result).await?)
    }
}
