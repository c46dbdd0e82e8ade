//! One job's or command's questions: cached, paid for from its budget, and retried.

use std::{
    cell::Cell,
    collections::HashMap,
    sync::{
        Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::{
    client::{Call, Question, Upstream},
    failure::{Failure, Kind},
    health::Health,
    ledger::Ledger,
};
use crate::{
    data::{Outcome, Reply},
    metrics::METRICS,
    observer::Interrupted,
    problem::Problem,
    store::{
        datasets::replies::{Cached, Owner},
        jobs::budget::{Budget, Limit},
    },
};

const RETRIES: u32 = 3;

tokio::task_local! {
    /// Whether a question of the work that [`Session::sees_through`] watches went unasked.
    static IS_CUT_SHORT: Cell<bool>;
}

pub struct Session<'a> {
    pub upstream: &'a Upstream,
    ledger: Ledger<'a>,
    stop: &'a CancellationToken,
    /// Once it is set, no more calls are sent. Those in flight still finish and are stored.
    limit: OnceLock<Limit>,
    health: Mutex<Health>,
    /// By request. A second asker waits for the first one's reply to be cached.
    turns: Mutex<HashMap<[u8; 32], Weak<tokio::sync::Mutex<()>>>>,
    /// The most tokens by which a reply has passed its limit. Later calls reserve that too.
    overrun: AtomicU64,
    /// Under a limit on tokens the first call goes alone, to show whether the server keeps to limits.
    first_call: tokio::sync::Mutex<bool>,
}

/// Calls and tokens are those of all the job's attempts; the rest is this attempt's.
#[derive(Debug, Serialize)]
pub struct Spent {
    pub calls: i64,
    pub tokens: i64,
    /// Questions that were given up on, and why the first call failed.
    pub unanswered: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_failure: Option<String>,
    /// Replies that reached the token limit before a whole sentence.
    pub out_of_tokens: usize,
    pub stopped_by: Option<Limit>,
}

impl Spent {
    /// For a job that had prompts to ask about, and stored nothing.
    pub fn why_nothing(&self) -> String {
        match (self.stopped_by, &self.first_failure) {
            (Some(limit), _) => {
                format!("The limit {} left no room for a call.", serde_json::json!(limit))
            }
            (None, Some(failure)) => format!("No prompt that is left got a reply: {failure}."),
            (None, None) => "The LLM has already been asked all that there is to ask. If some of \
                its replies were empty, raise --upstream-reply-tokens."
                .into(),
        }
    }
}

impl<'a> Session<'a> {
    pub fn new(upstream: &'a Upstream, ledger: Ledger<'a>, stop: &'a CancellationToken) -> Self {
        let counts_tokens =
            matches!(&ledger, Ledger::Job { budget, .. } if budget.tokens < u64::MAX);
        Self {
            upstream,
            ledger,
            stop,
            limit: OnceLock::new(),
            health: Mutex::default(),
            turns: Mutex::default(),
            overrun: AtomicU64::new(0),
            first_call: counts_tokens.into(),
        }
    }

    fn turn_for(&self, call: &Call) -> Arc<tokio::sync::Mutex<()>> {
        let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(&call.digest).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(call.digest, Arc::downgrade(&turn));
        turn
    }

    fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_over(&self) -> bool {
        self.limit.get().is_some() || self.is_broken()
    }

    /// [`Self::finish`] will give an error.
    pub(super) fn is_broken(&self) -> bool {
        self.health().broken.is_some() || self.stop.is_cancelled()
    }

    /// Does the work. False if the session was over before it had asked all that it wanted.
    pub async fn sees_through(&self, work: impl Future<Output = Result<()>>) -> Result<bool> {
        let watched = async { work.await.map(|()| !IS_CUT_SHORT.with(Cell::get)) };
        IS_CUT_SHORT.scope(Cell::new(false), watched).await
    }

    /// `None` if there is no reply to be had.
    pub async fn ask(&self, owner: Owner, question: &Question<'_>) -> Result<Option<Reply>> {
        let call = self.upstream.prepare(question);
        let _turn = self.turn_for(&call).lock_owned().await;
        if self.health().given_up.contains(&call.digest) {
            return Ok(None);
        }
        for retry in 0..=RETRIES {
            let failure = match self.ledger.cached(owner, &call).await? {
                Cached::Erased => return Ok(None),
                Cached::Hit(reply) => {
                    METRICS.upstream_cache_hits.inc();
                    return Ok(Some(reply).filter(|reply| reply.rejection.is_none()));
                }
                Cached::Miss => match self.pay_and_call(owner, &call).await? {
                    Some(Err(failure)) => failure,
                    Some(Ok(reply)) => return Ok(Some(reply)),
                    None => {
                        let _unwatched = IS_CUT_SHORT.try_with(|it| it.set(true));
                        return Ok(None);
                    }
                },
            };
            self.health().first_failure.get_or_insert_with(|| failure.clone());
            if failure.kind == Kind::TooLong {
                self.ledger.cache(owner, &call, &Reply::rejected(failure.to_string())).await?;
            }
            if failure.kind != Kind::Passing || retry == RETRIES {
                tracing::warn!("{failure}");
                self.health().give_up(owner, &call, failure);
                break;
            }
            let pause = failure.pause(retry, self.upstream.options.upstream_longest_pause);
            self.stop.run_until_cancelled(tokio::time::sleep(pause)).await;
        }
        Ok(None)
    }

    /// `None` if the session is over.
    async fn pay_and_call(
        &self,
        owner: Owner,
        call: &Call,
    ) -> Result<Option<Result<Reply, Failure>>> {
        let mut first = Some(self.first_call.lock().await).filter(|is_first| **is_first);
        if self.is_over() || self.stop.run_until_cancelled(self.upstream.turn()).await.is_none() {
            return Ok(None);
        }
        let options = &self.upstream.options;
        let daily = Budget { calls: options.daily_calls, tokens: options.daily_tokens };
        let reservation = match self
            .ledger
            .reserve(daily, call.most_tokens + self.overrun.load(Relaxed))
            .await?
        {
            Ok(reservation) => reservation,
            Err(limit) => {
                self.limit.get_or_init(|| limit);
                return Ok(None);
            }
        };
        let Some(called) = self.stop.run_until_cancelled(self.upstream.call(call)).await else {
            return Ok(None);
        };
        let tokens = called.as_ref().map_or_else(|failure| failure.tokens, |it| it.tokens);
        self.overrun
            .fetch_max(u64::from(tokens.unwrap_or(0)).saturating_sub(call.most_tokens), Relaxed);
        if let Some(is_first) = first.as_deref_mut() {
            *is_first = called.is_err();
        }
        let result = match called {
            Ok(completion) => Ok(completion.reply),
            Err(failure) if failure.kind == Kind::Filtered => Ok(Reply::new(Outcome::Refused, "")),
            Err(failure) => Err(failure),
        };
        let outcome = match result.as_ref().map(|reply| reply.outcome) {
            Ok(Outcome::Whole) => "answered",
            Ok(Outcome::Cut) => "cut",
            Ok(Outcome::Refused) => "refused",
            Ok(Outcome::Empty) => "empty",
            Err(_) => "failed",
        };
        METRICS.upstream_calls.with_label_values(&[outcome]).inc();
        METRICS.upstream_tokens.inc_by(tokens.unwrap_or(0).into());
        if let Ok(reply) = &result {
            self.ledger.cache(owner, call, reply).await?;
            self.health().note_reply(reply);
            self.cache_rejections().await?;
        }
        self.ledger.settle(reservation, tokens, result.is_ok()).await?;
        Ok(Some(result))
    }

    async fn cache_rejections(&self) -> Result<()> {
        let rejections = self.health().take_rejections();
        for (owner, call, failure) in rejections {
            self.ledger.cache(owner, &call, &Reply::rejected(failure.to_string())).await?;
        }
        Ok(())
    }

    /// Reaching a limit is success, unless all that was spent bought no reply.
    pub async fn finish(self) -> Result<Spent> {
        ensure!(!self.stop.is_cancelled(), Interrupted);
        self.cache_rejections().await?;
        let all = self.ledger.totals().await?;
        let mut health = self.health.into_inner().unwrap_or_else(PoisonError::into_inner);
        health.judge_the_token_limit();
        let first_failure = health.first_failure.as_ref().map(Failure::to_string);
        match health.broken {
            Some(failure) if failure.kind == Kind::Fatal => {
                bail!(Problem::invalid(format!("Stopped: {failure}.")))
            }
            Some(failure) => bail!(failure),
            None if all.calls > 0 && all.answered == 0 => {
                let cause = first_failure.or(all.error).unwrap_or_default();
                bail!(Problem::invalid(format!(
                    "None of {} calls was answered: {cause}.",
                    all.calls
                )))
            }
            None => Ok(Spent {
                calls: all.calls,
                tokens: all.tokens,
                unanswered: health.given_up.len(),
                first_failure,
                out_of_tokens: health.ran_out,
                stopped_by: self.limit.into_inner(),
            }),
        }
    }
}
