//! Direct evidence that a prompt sentence caused an answer sentence.
//!
//! All features stay within about -1 to 1, however long the prompt is.

use std::collections::HashMap;

use super::{
    lexicon::{Key, idf},
    sentence::{EncodedSentence, ResponseSentence, Term, Terms, dot},
};
use crate::model::encoder::embed::normalise;

pub const LOCAL: usize = 13;
/// The interpreter also gets features that compare a sentence with the rest of its prompt.
pub const ALL: usize = 26;

const TYPICAL_LENGTH: f32 = 20.0;

/// Features of the two sentences alone. The energy model gets only these. Shares of words and
/// bigrams are weighed by rarity, and a new one is one that the response had not used before.
pub struct Local {
    pub cosine: f32,
    bm25: f32,
    /// The share of the response sentence's words that the prompt sentence holds.
    pub word_recall: f32,
    word_precision: f32,
    new_word_recall: f32,
    pub bigram_recall: f32,
    new_bigram_recall: f32,
    new_words_shared: f32,
    cause_length: f32,
    cause_is_question: f32,
    pub effect_length: f32,
    /// 1 for the response's first sentence, 1/2 for its second.
    pub earliness: f32,
    /// The share of the response sentence's words that are new.
    novelty: f32,
}

impl Local {
    pub fn of(cause: &EncodedSentence, answer: &ResponseSentence) -> Self {
        let effect = &answer.sentence;
        let words = Overlap::of(&effect.words, &cause.words, |_| 1.0);
        let bigrams = Overlap::of(&effect.bigrams, &cause.bigrams, |_| 1.0);
        let unsaid: f32 =
            effect.words.terms.iter().filter(|term| term.new).map(|term| term.rarity).sum();
        Self {
            cosine: cause.cosine(effect),
            bm25: bm25(cause, effect, TYPICAL_LENGTH, |term| term.rarity) / effect.words.mass,
            word_recall: words.all,
            word_precision: words.all * effect.words.mass / cause.words.mass,
            new_word_recall: words.new,
            bigram_recall: bigrams.all,
            new_bigram_recall: bigrams.new,
            new_words_shared: size(words.new * effect.words.mass * 4.0),
            cause_length: size(cause.length),
            cause_is_question: f32::from(cause.question),
            effect_length: size(effect.length),
            earliness: 1.0 / (1 + answer.position) as f32,
            novelty: unsaid / effect.words.mass,
        }
    }

    /// As the networks take them.
    pub fn in_order(self) -> [f32; LOCAL] {
        [
            self.cosine,
            self.bm25,
            self.word_recall,
            self.word_precision,
            self.new_word_recall,
            self.bigram_recall,
            self.new_bigram_recall,
            self.new_words_shared,
            self.cause_length,
            self.cause_is_question,
            self.effect_length,
            self.earliness,
            self.novelty,
        ]
    }
}

/// How nearly `sentence` says what `answer` says, up to 1. A vector alone would miss a changed
/// name or number, and words alone a paraphrase.
pub fn resemblance(sentence: &EncodedSentence, answer: &ResponseSentence) -> f32 {
    let cosine = sentence.cosine(&answer.sentence);
    let words = &answer.sentence.words;
    if words.terms.is_empty() {
        cosine
    } else {
        (cosine + Overlap::of(words, &sentence.words, |_| 1.0).all) / 2.0
    }
}

/// What the features of one prompt's sentences have in common.
pub struct PromptContext<'a> {
    pub prompt: &'a [&'a EncodedSentence],
    /// How many of the prompt's sentences hold each word and bigram.
    holders: HashMap<Key, f32>,
    mean_length: f32,
    /// Each sentence's cosine to the response as a whole.
    pub subject: Vec<f32>,
    /// The sentence taken for the request: the last question, or else the last sentence.
    pub request: usize,
    /// How each sentence bears on the request. Of several that hold an answer's words, this
    /// tells which was asked about.
    relevance: Vec<[f32; 4]>,
}

impl<'a> PromptContext<'a> {
    pub fn new(prompt: &'a [&'a EncodedSentence], response: &[&ResponseSentence]) -> Self {
        let mut holders = HashMap::<Key, f32>::new();
        for term in prompt
            .iter()
            .flat_map(|sentence| sentence.words.terms.iter().chain(&*sentence.bigrams.terms))
        {
            *holders.entry(term.key).or_default() += 1.0;
        }
        let mut whole =
            vec![0.0; response.first().map_or(0, |answer| answer.sentence.vector.len())];
        for answer in response {
            whole.iter_mut().zip(&*answer.sentence.vector).for_each(|(total, x)| *total += x);
        }
        normalise(&mut whole);
        let total_length: f32 = prompt.iter().map(|sentence| sentence.length).sum();
        let request = prompt.iter().rposition(|sentence| sentence.question);
        let request = request.unwrap_or(prompt.len().saturating_sub(1));
        let relevance = |(at, cause): (usize, &&EncodedSentence)| {
            if at == request {
                return [0.0, 0.0, 0.0, 1.0];
            }
            let asked = prompt[request];
            let share = |term: &Term| 1.0 / (holders[&term.key] - 1.0);
            let all = Overlap::of(&asked.words, &cause.words, |_| 1.0).all;
            [cause.cosine(asked), all, Overlap::of(&asked.words, &cause.words, share).all, 0.0]
        };
        Self {
            prompt,
            request,
            relevance: prompt.iter().enumerate().map(relevance).collect(),
            holders,
            mean_length: (total_length / prompt.len() as f32).max(1.0),
            subject: prompt.iter().map(|sentence| dot(&sentence.vector, &whole)).collect(),
        }
    }

    /// BM25 with the prompt's sentences as the collection.
    pub fn bm25(&self, cause: &EncodedSentence, effect: &EncodedSentence) -> f32 {
        bm25(cause, effect, self.mean_length, |term| {
            idf(self.holders[&term.key], self.prompt.len() as f32)
        })
    }

    /// One row for each prompt sentence.
    pub fn features(&self, answer: &ResponseSentence) -> Vec<[f32; ALL]> {
        const BM25: usize = LOCAL;
        let effect = &answer.sentence;
        let last = self.prompt.len().saturating_sub(1);
        let row = |(at, cause): (usize, &&EncodedSentence)| {
            // A term that several sentences hold is divided among them.
            let share = |term: &Term| 1.0 / self.holders[&term.key];
            let words = Overlap::of(&effect.words, &cause.words, share);
            let bigrams = Overlap::of(&effect.bigrams, &cause.bigrams, share);
            let local = Local::of(cause, answer).in_order();
            let relative = [
                self.bm25(cause, effect),
                words.all,
                words.new,
                bigrams.new,
                at as f32 / last.max(1) as f32,
                f32::from(at == 0),
                f32::from(at == last),
                1.0 / (last + 1) as f32,
                self.subject[at],
            ];
            let mut values = local.into_iter().chain(relative).chain(self.relevance[at]);
            std::array::from_fn(|_| values.next().unwrap_or_default())
        };
        let mut rows: Vec<[f32; ALL]> = self.prompt.iter().enumerate().map(row).collect();
        // The 1 keeps a lone shared "the" from looking like a perfect match.
        let best = rows.iter().map(|row| row[BM25]).fold(0.0, f32::max) + 1.0;
        rows.iter_mut().for_each(|row| row[BM25] /= best);
        rows
    }
}

/// The share of an answer sentence's terms, by rarity, that a prompt sentence holds.
struct Overlap {
    all: f32,
    /// Counting only the terms that the answer had not used before.
    new: f32,
}

impl Overlap {
    fn of(effect: &Terms, cause: &Terms, weight: impl Fn(&Term) -> f32) -> Self {
        let mut overlap = Self { all: 0.0, new: 0.0 };
        effect.shared(cause, |term, _| {
            let share = term.rarity * weight(term) / effect.mass;
            overlap.all += share;
            overlap.new += share * f32::from(term.new);
        });
        overlap
    }
}

fn bm25(
    cause: &EncodedSentence,
    effect: &EncodedSentence,
    mean_length: f32,
    idf: impl Fn(&Term) -> f32,
) -> f32 {
    const K1: f32 = 1.2;
    const B: f32 = 0.75;
    let saturation = K1 * (1.0 - B + B * cause.length / mean_length);
    let mut score = 0.0;
    cause.words.shared(&effect.words, |held, _| {
        score += idf(held) * held.count * (K1 + 1.0) / (held.count + saturation);
    });
    score
}

fn size(count: f32) -> f32 {
    (count.ln_1p() / 5.0).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Lexicon;

    /// With an empty lexicon every word has rarity 1, so shares are plain fractions.
    fn encoded(text: &str, vector: [f32; 2]) -> EncodedSentence {
        EncodedSentence::new(text, vector.into(), &Lexicon::default())
    }

    #[test]
    fn features_match_values_worked_out_on_paper() {
        let prompt = [encoded("red kiln hot", [1.0, 0.0]), encoded("red pot?", [0.0, 1.0])];
        let prompt: Vec<_> = prompt.iter().collect();
        let response = ResponseSentence::sequence([
            encoded("hot", [1.0, 0.0]),
            encoded("red kiln hot glaze", [0.6, 0.8]),
        ]);
        let rows =
            PromptContext::new(&prompt, &[&response[0], &response[1]]).features(&response[1]);

        // Sentence 0 holds red (in both sentences), kiln and hot; "hot" was said before.
        let bm25 = (1.2f32.ln() + 2.0 * 2f32.ln()) * 2.2 / (1.0 + 1.2 * (0.25 + 0.75 * 3.0 / 2.5));
        let expected = [
            (0, 0.6),
            (2, 3.0 / 4.0),
            (3, 1.0),
            (4, 2.0 / 4.0),
            (5, 2.0 / 3.0),
            (9, 0.0),
            (11, 0.5),
            (12, 3.0 / 4.0),
            (13, bm25 / (bm25 + 1.0)),
            (14, 2.5 / 4.0),
            (15, 1.5 / 4.0),
            (21, 2.0 / 5f32.sqrt()),
            (23, 1.0 / 2.0),
            (24, 1.0 / 2.0),
            (25, 0.0),
        ];
        for (at, value) in expected {
            assert!((rows[0][at] - value).abs() < 1e-5, "feature {at} is {}", rows[0][at]);
        }
        assert_eq!((rows[1][9], rows[1][19], rows[1][25]), (1.0, 1.0, 1.0));
    }

    #[test]
    fn sentences_without_words_have_finite_features() {
        let (cause, response) =
            (encoded("…", [1.0, 0.0]), ResponseSentence::sequence([encoded("🍋", [0.0, 1.0])]));
        let rows = PromptContext::new(&[&cause], &[&response[0]]).features(&response[0]);
        assert!(rows[0].iter().all(|value| value.is_finite()), "{rows:?}");
    }
}
