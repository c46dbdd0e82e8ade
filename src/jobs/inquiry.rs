//! Finds what a target depends on, in few questions, from an LLM that may not repeat itself.

/// One question is put at most this many times.
const MOST_REPEATS: u32 = 16;
/// A search first tries the best-scored few, since the cause is usually among them.
const FIRST_GUESSES: usize = 3;
/// A cause may be stated this many times, and still be found.
const MOST_SOURCES: usize = 4;

/// Why there is no answer.
#[derive(Debug)]
pub enum Halt {
    NoReply,
    Cut,
    Unsettled,
    NotReproduced,
    Failed(anyhow::Error),
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
}

impl Halt {
    /// Only a failure is an error of the job's.
    pub fn reason(self) -> anyhow::Result<&'static str> {
        Ok(match self {
            Self::NoReply => "The calls ran out, or the LLM gave no reply.",
            Self::Cut => "A reply was cut too early to tell. Raise --upstream-reply-tokens.",
            Self::Unsettled => "The LLM's replies to one prompt disagree too often.",
            Self::NotReproduced => "The whole prompt does not bring it back.",
            Self::Failed(error) => return Err(error),
        })
    }
}

/// The LLM, as it bears on one target.
pub trait Probe {
    /// `removed` is in ascending order. The same question and `repeat` must cost nothing again.
    async fn comes_back(&mut self, removed: &[usize], repeat: u32) -> Result<bool, Halt>;
    /// Whether two replies to one question have differed at all.
    fn rewords(&self) -> bool;
}

#[derive(Clone, Copy)]
enum Stake {
    /// A mistake here shows later, or only leads to `inconclusive`.
    Step,
    Verdict,
}

pub struct Inquiry<P> {
    pub probe: P,
    /// Otherwise each question is put once, as for training, where a few wrong labels do no harm.
    is_careful: bool,
    /// The target has both come back and gone, for one question.
    wavers: bool,
}

impl<P: Probe> Inquiry<P> {
    pub fn careful(probe: P) -> Self {
        Self { probe, is_careful: true, wavers: false }
    }

    pub fn hasty(probe: P) -> Self {
        Self { probe, is_careful: false, wavers: false }
    }

    /// By how many replies one outcome must lead the other.
    fn margin(&self, stake: Stake) -> i32 {
        match stake {
            _ if !self.is_careful => 1,
            Stake::Step if self.wavers => 3,
            Stake::Step => 1 + i32::from(self.probe.rewords()),
            Stake::Verdict => 3 + i32::from(self.wavers),
        }
    }

    async fn stays(&mut self, removed: &[usize], stake: Stake) -> Result<bool, Halt> {
        let mut removed = removed.to_vec();
        removed.sort_unstable();
        let mut lead = 0i32;
        for repeat in 0..MOST_REPEATS {
            lead += if self.probe.comes_back(&removed, repeat).await? { 1 } else { -1 };
            self.wavers |= lead.unsigned_abs() <= repeat;
            if lead.abs() >= self.margin(stake) {
                return Ok(lead > 0);
            }
        }
        Err(Halt::Unsettled)
    }

    /// Whether the target stays without `selected`, given that it does with the whole prompt.
    pub async fn survives(&mut self, selected: &[usize]) -> Result<bool, Halt> {
        loop {
            let margin = self.margin(Stake::Step);
            // The answer itself was one reply to the whole prompt, so it takes more to overrule.
            if !self.stays(&[], Stake::Step).await? && !self.stays(&[], Stake::Verdict).await? {
                return Err(Halt::NotReproduced);
            }
            let stays = self.stays(selected, Stake::Verdict).await?;
            if margin == self.margin(Stake::Step) {
                return Ok(stays);
            }
        }
    }

    /// Sentences that make the target go when all are removed, in ascending order. `ranked` starts
    /// with the `cleared` ones that it is known to survive without.
    pub async fn search(&mut self, ranked: &[usize], cleared: usize) -> Result<Vec<usize>, Halt> {
        loop {
            let margin = self.margin(Stake::Step);
            let sources = self.search_once(ranked, cleared).await?;
            if margin == self.margin(Stake::Step) {
                return Ok(sources);
            }
        }
    }

    async fn search_once(
        &mut self,
        mut ranked: &[usize],
        mut cleared: usize,
    ) -> Result<Vec<usize>, Halt> {
        let mut sources = Vec::new();
        while sources.len() < MOST_SOURCES && cleared < ranked.len() {
            let Some(last) = self.last_needed(&sources, ranked, cleared).await? else { break };
            sources.push(ranked[last]);
            if !self.stays(&sources, Stake::Verdict).await? {
                sources.sort_unstable();
                return Ok(sources);
            }
            // It is stated again among those that were removed with it.
            ranked = &ranked[..last];
            cleared = 0;
        }
        Ok(Vec::new())
    }

    /// By halving: where the shortest start of `ranked` ends that, with `known`, makes the target go.
    async fn last_needed(
        &mut self,
        known: &[usize],
        ranked: &[usize],
        cleared: usize,
    ) -> Result<Option<usize>, Halt> {
        let mut too_few = cleared;
        let mut enough = ranked.len();
        let mut step = FIRST_GUESSES;
        while enough - too_few > 1 {
            let count =
                too_few + std::mem::replace(&mut step, usize::MAX).min((enough - too_few) / 2);
            match self.stays(&[known, &ranked[..count]].concat(), Stake::Step).await? {
                true => too_few = count,
                false => enough = count,
            }
        }
        let stays = self.stays(&[known, &ranked[..enough]].concat(), Stake::Step).await?;
        Ok((!stays).then_some(enough - 1))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use futures_util::FutureExt;
    use rand::RngExt;

    use super::*;
    use crate::random::{Random, random};

    /// It says the target while any of its causes is there, and then flips some of its answers.
    struct StandIn {
        causes: Vec<usize>,
        flips: f64,
        random: Random,
        said: HashMap<(Vec<usize>, u32), bool>,
    }

    impl Probe for StandIn {
        async fn comes_back(&mut self, removed: &[usize], repeat: u32) -> Result<bool, Halt> {
            let truth = self.causes.iter().any(|it| !removed.contains(it));
            let said = truth != self.random.random_bool(self.flips);
            Ok(*self.said.entry((removed.into(), repeat)).or_insert(said))
        }

        fn rewords(&self) -> bool {
            false
        }
    }

    fn inquiry(causes: &[usize], flips: f64, seed: u64) -> Inquiry<StandIn> {
        Inquiry::careful(StandIn {
            causes: causes.into(),
            flips,
            random: random(seed, "flips", 0),
            said: HashMap::new(),
        })
    }

    #[test]
    fn wherever_the_cause_ranks_among_sixty_it_is_found_in_sixteen_calls() {
        let ranked = Vec::from_iter(0..60);
        for cause in 1..60 {
            let mut inquiry = inquiry(&[cause], 0.0, 0);
            assert!(inquiry.survives(&[0]).now_or_never().unwrap().unwrap());
            assert_eq!(inquiry.search(&ranked, 1).now_or_never().unwrap().unwrap(), [cause]);
            assert!(inquiry.probe.said.len() <= 16, "{cause}: {}", inquiry.probe.said.len());
        }
    }

    #[test]
    fn a_cause_that_is_stated_three_times_is_found_each_time() {
        let found = inquiry(&[0, 17, 59], 0.0, 0).search(&Vec::from_iter(0..60), 1).now_or_never();
        assert_eq!(found.unwrap().unwrap(), [0, 17, 59]);
    }

    #[test]
    fn when_a_fifth_of_the_answers_flip_few_verdicts_are_wrong_and_most_are_given() {
        let mut given = 0;
        let mut wrong = 0;
        for seed in 0..2000 {
            let cause = seed as usize % 2;
            if let Ok(survives) =
                inquiry(&[cause], 0.2, seed).survives(&[0]).now_or_never().unwrap()
            {
                given += 1;
                wrong += usize::from(survives != (cause == 1));
            }
        }
        println!("{wrong} wrong of {given}");
        assert!(given > 1700 && wrong * 40 < given, "{wrong} wrong of {given}");
    }
}
