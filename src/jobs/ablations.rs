//! Puts one prompt to the LLM with sentences removed, and keeps the replies for all its targets.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    sync::Arc,
};

use anyhow::Result;

use super::{
    inquiry::{Halt, Probe},
    likeness::Said,
};
use crate::{
    chat::Conversation,
    data::{Grounding, Reply},
    explain::{Evidence, Explanation},
    llm::{Question, Session},
    model::Model,
    store::{audit::checks::Subject, datasets::replies::Owner},
    text::{Sentence, Span},
};

/// The sentences that are removed, and which repeat it is.
type Asked = (Vec<usize>, u32);

pub struct Ablations<'a> {
    session: &'a Session<'a>,
    /// Its encoder compares replies.
    model: &'a Arc<Model>,
    owner: Owner,
    conversation: &'a Conversation,
    prompt: Vec<Sentence>,
    replies: RefCell<BTreeMap<Asked, Rc<(Reply, Said)>>>,
    rewords: Cell<bool>,
}

/// What is looked for in the replies.
pub struct Target<'a> {
    ablations: &'a Ablations<'a>,
    answer: &'a Said,
    sentences: &'a [usize],
    call: Option<usize>,
    asked: Vec<Asked>,
    pub evidence: Vec<Evidence>,
    /// The selected sentences that can be removed, and then the others that can, best first.
    pub ranked: Vec<usize>,
    pub removable_selected: usize,
    /// Some of the selected sentences cannot be removed.
    pub is_partly_fixed: bool,
}

impl<'a> Ablations<'a> {
    pub fn new(
        session: &'a Session<'a>,
        model: &'a Arc<Model>,
        owner: Owner,
        conversation: &'a Conversation,
        prompt: Vec<Sentence>,
    ) -> Self {
        Self {
            session,
            model,
            owner,
            conversation,
            prompt,
            replies: RefCell::default(),
            rewords: Cell::new(false),
        }
    }

    /// The sentences that can be left out.
    pub fn removable(&self) -> Vec<usize> {
        (0..self.prompt.len()).filter(|&at| self.prompt[at].can_be_removed()).collect()
    }

    fn spans(&self, removed: &[usize]) -> Vec<Span> {
        removed.iter().map(|&at| self.prompt[at].span).collect()
    }

    /// `None` if there is no reply to be had.
    pub async fn ask(&self, removed: &[usize], repeat: u32) -> Result<Option<Rc<(Reply, Said)>>> {
        let asked = (removed.to_vec(), repeat);
        if let Some(known) = self.replies.borrow().get(&asked) {
            return Ok(Some(known.clone()));
        }
        let masked = self.conversation.without(&self.spans(removed));
        let question = Question { repeat, ..Question::new(&self.session.upstream.model, &masked) };
        let Some(reply) = self.session.ask(self.owner, &question).await? else { return Ok(None) };
        let said = Said::of_reply(self.model, &reply).await?;
        let mut replies = self.replies.borrow_mut();
        let first = replies.get(&(removed.to_vec(), 0));
        self.rewords.update(|before| {
            before || first.is_some_and(|it| it.0.transcript() != reply.transcript())
        });
        Ok(Some(replies.entry(asked).or_insert(Rc::new((reply, said))).clone()))
    }

    /// The first reply to each question.
    pub fn groundings(&self, is_blind: bool) -> Vec<Grounding> {
        let replies = self.replies.borrow();
        let first = replies.iter().filter(|((_, repeat), _)| *repeat == 0);
        first
            .map(|((removed, _), it)| Grounding {
                removed: self.spans(removed),
                reply: it.0.clone(),
                is_blind,
            })
            .collect()
    }

    /// `answer` is the one that `explanation` explains, and `subject` is one that it has.
    pub fn target(
        &'a self,
        answer: &'a Said,
        explanation: &'a Explanation,
        subject: Subject,
    ) -> Target<'a> {
        let (sentences, call, scores, selected) = match subject {
            Subject::Attribution(at) => {
                let it = &explanation.attributions[at];
                (&it.target[..], None, &it.scores, &it.selected)
            }
            Subject::Action(at) => {
                let it = &explanation.actions[at];
                (&[][..], Some(it.tool_call), &it.scores, &it.selected)
            }
        };
        let score =
            |at: usize| scores.iter().find_map(|it| it.get(at)).copied().unwrap_or_default();
        let mut ranked = self.removable();
        ranked.sort_by(|&a, &b| score(b).total_cmp(&score(a)));
        ranked.sort_by_cached_key(|at| !selected.contains(at));
        let removable_selected =
            selected.iter().filter(|&&at| self.prompt[at].can_be_removed()).count();
        Target {
            ablations: self,
            answer,
            sentences,
            call,
            asked: Vec::new(),
            evidence: Vec::new(),
            ranked,
            removable_selected,
            is_partly_fixed: removable_selected < selected.len(),
        }
    }
}

impl Target<'_> {
    /// `None` if the reply was cut before the target's place in the answer.
    fn is_in(&self, reply: &Said) -> Option<bool> {
        let all = self.sentences.iter().filter_map(|&at| self.answer.statements.get(at));
        let is_all_filler = all.clone().all(|it| it.is_filler);
        let is_there = all.filter(|it| is_all_filler || !it.is_filler).all(|it| reply.states(it))
            && self.call.and_then(|at| self.answer.calls.get(at)).is_none_or(|it| reply.makes(it));
        let has_passed = self.sentences.last().is_some_and(|&last| reply.statements.len() > last);
        (is_there || !reply.is_cut || has_passed).then_some(is_there)
    }
}

impl Probe for Target<'_> {
    async fn comes_back(&mut self, removed: &[usize], repeat: u32) -> Result<bool, Halt> {
        let reply = self.ablations.ask(removed, repeat).await?.ok_or(Halt::NoReply)?;
        let came_back = self.is_in(&reply.1);
        let asked = (removed.to_vec(), repeat);
        if !self.asked.contains(&asked) {
            self.asked.push(asked);
            self.evidence.push(Evidence {
                removed: removed.into(),
                reply: reply.0.transcript(),
                came_back,
            });
        }
        came_back.ok_or(Halt::Cut)
    }

    fn rewords(&self) -> bool {
        self.ablations.rewords.get()
    }
}
