//! The interpreter's features by name, in the order that featuriser 3 works them out. A bundle lists
//! those that it takes, so the meaning of a name never changes: another meaning gets another name.

use super::featuriser::Featuriser;
use crate::{model::reader::LEVELS, problem::NeedsNewerRelease};

const OF_TWO_SENTENCES: &str = "cosine corpus_bm25 word_recall word_precision new_word_recall \
    bigram_recall new_bigram_recall new_words_shared cause_length cause_is_question effect_length \
    earliness novelty";
const AMONG_THE_PROMPT: &str = "prompt_bm25 sole_words sole_new_words sole_new_bigrams position \
    is_first is_last share_of_prompt cosine_to_answer cosine_to_request words_of_request \
    sole_words_of_request is_request";
const OF_EXACT_MATCHES: &str = "ids first_ids sole_ids near_ids trigram_recall trigram_precision \
    sole_trigrams unique_trigrams quoted opens_with_quoted holds_effect first_words words_of_tool \
    is_of_same_tool";
const OF_NEIGHBOURS: &str = "next_cosine next_word_recall near_word_recall next_ids near_by_ids";
const OF_THE_CAUSE: &str = "is_system is_user is_assistant is_result is_definition is_document \
    is_earlier_argument is_of_last_user_message recency opens_message ends_message share_of_message \
    has_quotes";
const OF_THE_EFFECT: &str =
    "is_action is_argument ends_answer place_in_answer share_of_answer has_ids missing_ids";
const FORMS: &str = "bullet number heading emphasis brackets quotation colon stop exclamation \
    lower_start capitals digits marks foreignness";

pub fn all(featuriser: Featuriser) -> Vec<String> {
    let listed = |names: &'static str| names.split(' ').map(String::from);
    let forms = |side: &'static str| listed(FORMS).map(move |it| format!("{side}_{it}"));
    let groups =
        [OF_TWO_SENTENCES, AMONG_THE_PROMPT, OF_EXACT_MATCHES, OF_NEIGHBOURS, OF_THE_CAUSE];
    let mut names = Vec::from_iter(groups.into_iter().flat_map(listed).chain(forms("cause")));
    names.extend(listed(OF_THE_EFFECT).chain(forms("effect")).chain(listed("same_values")));
    if featuriser.reads() {
        names.extend(listed("was_read").chain((0..LEVELS).map(|at| format!("attention_{at}"))));
    }
    names
}

/// Where the featuriser puts each of these.
pub fn places(wanted: &[String], featuriser: Featuriser) -> Result<Vec<i64>, NeedsNewerRelease> {
    let known = all(featuriser);
    let place = |name: &String| {
        let place = known.iter().position(|it| it == name).map(|at| at as i64);
        place.ok_or_else(|| NeedsNewerRelease(format!("this esci lacks the feature {name:?}")))
    };
    wanted.iter().map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_feature_has_a_name_of_its_own_and_an_unknown_name_is_refused() {
        for featuriser in [Featuriser::V3, Featuriser::V3Read] {
            let in_order = Vec::from_iter(0..featuriser.interpreter_width() as i64);
            assert_eq!(places(&all(featuriser), featuriser).unwrap(), in_order);
        }
        assert!(places(&["was_read".into()], Featuriser::V3).is_err());
    }
}
