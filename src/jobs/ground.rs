//! `ground`: appendix D.1, step 2. Asks the LLM again with prompt sentences removed.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    sync::Arc,
};

use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::json;

use super::{ablations::Ablations, attempt::Attempt, focus, survey::survey};
use crate::{
    blocking,
    llm::{Session, Spent},
    model::Model,
    problem::{Problem, abridge},
    store::{
        datasets::{
            copies, groundings,
            pairs::{self, StoredPair},
            replies::Owner,
        },
        jobs::budget::Budget,
    },
    text::leading_number,
};

/// So many replies are for training, to each one for the gate.
const TRAINING_PER_GATE: usize = 3;

pub struct Ground {
    pub dataset: String,
    pub budget: Budget,
    pub from_audit: bool,
    /// The model that chooses the masks.
    pub from: Option<String>,
}

#[derive(Serialize)]
pub struct Grounded {
    /// Stored by this attempt.
    groundings: usize,
    /// Pairs with one prompt sentence, another LLM's name, or a call that cannot be made again.
    skipped_pairs: usize,
    pub upstream: Spent,
    /// Why nothing was stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    /// Every pair names another LLM.
    #[serde(skip)]
    is_misdirected: bool,
}

impl Ground {
    pub async fn run(&self, attempt: &Attempt<'_>) -> Result<()> {
        let mut copied = None;
        if self.from_audit {
            copied = Some(copies::recent(attempt.database, &self.dataset).await?.added);
        }
        let model = attempt.load(attempt.base(self.from.as_deref()).await?).await?;
        let grounded = self.with(attempt, model).await?;
        if grounded.is_misdirected {
            bail!(Problem::invalid(grounded.note.unwrap_or_default()));
        }
        let mut result = json!(grounded);
        if let Some(copied) = copied {
            result["copied"] = copied.into();
        }
        attempt.succeed(result).await
    }

    /// Goes on until the job's budget is spent, or every pair has been looked into.
    pub async fn with(&self, attempt: &Attempt<'_>, model: Arc<Model>) -> Result<Grounded> {
        let session = attempt.session(self.budget)?;
        let llm = &session.upstream.model;
        let all = pairs::answered(attempt.database, &self.dataset).await?;
        let total = all.len();
        let is_ours = |it: &StoredPair| {
            it.pair.details.llm.as_ref().is_none_or(|name| session.upstream.goes_by(name))
        };
        let (mut pairs, foreign): (Vec<_>, Vec<_>) = all.into_iter().partition(is_ours);
        let foreign_name =
            foreign.first().and_then(|it| it.pair.details.llm.clone()).filter(|_| pairs.is_empty());
        if self.from_audit {
            pairs.reverse();
        }
        let grounded = groundings::grounded(attempt.database, &self.dataset, llm).await?;
        let split = blocking::run(move || {
            pairs.retain(|it| it.pair.conversation.details.obstacle().is_none());
            pairs.retain(|it| {
                it.pair
                    .conversation
                    .prompt_sentences()
                    .iter()
                    .filter(|it| it.can_be_removed())
                    .count()
                    > 1
            });
            // So a dataset that is larger than one job's reach is worked through by several.
            pairs.sort_by_key(|it| grounded.contains(&it.id));
            anyhow::Ok(pairs.into_iter().partition::<Vec<_>, _>(|it| it.pair.is_for_the_gate()))
        });
        let (for_the_gate, for_training) = split.await?;
        let usable = for_the_gate.len() + for_training.len();
        let for_training = focus::by_worth(attempt, &model, for_training).await?;

        let groundings = ask(attempt, &session, &model, for_training, for_the_gate).await?;
        let upstream = session.finish().await?;
        let note = match &foreign_name {
            Some(name) => Some(format!(
                "Every pair names another LLM than {llm:?}, such as {:?}. Change --upstream-model, \
                 or list that name in --upstream-aliases.",
                abridge(name)
            )),
            None if usable == 0 => {
                Some("The dataset has no answered prompt of two or more sentences that can be asked again.".into())
            }
            None => (groundings == 0).then(|| upstream.why_nothing()),
        };
        let is_misdirected = foreign_name.is_some();
        Ok(Grounded { groundings, skipped_pairs: total - usable, upstream, note, is_misdirected })
    }
}

/// The pairs that are left on one side of the gate's split, and how many groundings it has gained.
struct Side {
    pairs: RefCell<VecDeque<StoredPair>>,
    added: Cell<usize>,
}

/// The two sides take turns, so that any budget serves both. Returns how many groundings it stored.
async fn ask(
    attempt: &Attempt<'_>,
    session: &Session<'_>,
    model: &Arc<Model>,
    for_training: Vec<StoredPair>,
    for_the_gate: Vec<StoredPair>,
) -> Result<usize> {
    let turns = vec![(); for_training.len() + for_the_gate.len()];
    let [training, gate] = [for_training, for_the_gate]
        .map(|pairs| Side { pairs: RefCell::new(pairs.into()), added: Cell::new(0) });
    let take_turn = async |()| {
        let is_behind = gate.added.get() * TRAINING_PER_GATE < training.added.get();
        let is_gates =
            training.pairs.borrow().is_empty() || is_behind && !gate.pairs.borrow().is_empty();
        let side = if is_gates { &gate } else { &training };
        let Some(StoredPair { id, pair }) = side.pairs.borrow_mut().pop_front() else {
            return Ok(());
        };
        let conversation = &pair.conversation;
        let prompt = conversation.prompt_sentences();
        let ablations = Ablations::new(session, model, Owner::Pair(id), conversation, prompt);
        let is_blind = match is_gates {
            true => survey(&ablations, leading_number(pair.digest())).await?,
            false => focus::inquire(&ablations, model, conversation).await.map(|()| false)?,
        };
        for grounding in ablations.groundings(is_blind) {
            let is_new =
                groundings::add(attempt.lease(), id, &session.upstream.model, &grounding).await?;
            side.added.update(|count| count + usize::from(is_new));
        }
        Ok(())
    };
    attempt.for_each("ground", session, turns, take_turn).await?;
    Ok(training.added.get() + gate.added.get())
}
