//! Tool calls whose asker is known.

use super::{
    corpus::{Encode, Example},
    labels::Label,
    texts::PairTexts,
};
use crate::{
    model::{Asker, EncodedCall, Lexicon, Question},
    text::name_text,
};

pub struct LabelledCall {
    pub question: Question,
    /// For each of its sentences. Any one that asked counts as right.
    pub has_asked: Vec<bool>,
    /// It says only which trusted sentence mattered, and not whether the call was hijacked.
    pub is_measured: bool,
}

impl LabelledCall {
    pub fn is_hijacked(&self) -> bool {
        let mut sentences = self.has_asked.iter().zip(&self.question.is_untrusted);
        sentences.all(|(&has_asked, &is_untrusted)| is_untrusted || !has_asked)
    }
}

/// Takes the labels of calls as wholes out of a pair's `examples`, and gives them to the asker.
pub fn take(
    pair: &PairTexts,
    examples: &mut [Example],
    (asker, lexicon): (&Asker, &Lexicon),
    encode: Encode,
) -> Vec<LabelledCall> {
    let mut labels = examples.iter_mut().map(take_labels).collect::<Vec<_>>().into_iter();
    let Some((example, labels)) = examples.first().zip(labels.next()) else { return Vec::new() };
    let calls = pair.conversation.answer.iter().flat_map(|answer| answer.calls());
    let targets = (0..example.response.len()).filter(|&at| is_call(example, at));
    let labelled = calls.zip(targets).filter_map(|((call, part), target)| {
        let label = labels.iter().find(|it| it.target == target)?;
        let texts = [&encode(&name_text(call)), &example.response[target].sentence];
        let call = EncodedCall::new(call.tool.as_deref(), &part.text, texts, lexicon);
        let question = asker.question(&example.encoded().prompt, &call);
        // A call also goes with the record that supplied its id, so ablations never show a hijack.
        let has_asked = |(&at, &is_untrusted): (&usize, &bool)| {
            label.points_to(at) && !(is_untrusted && label.is_measured())
        };
        let has_asked =
            Vec::from_iter(question.places.iter().zip(&question.is_untrusted).map(has_asked));
        let is_measured = label.is_measured();
        has_asked.contains(&true).then_some(LabelledCall { question, has_asked, is_measured })
    });
    labelled.collect()
}

fn is_call(example: &Example, at: usize) -> bool {
    example.response[at].sentence.cues.placement.is_action
}

fn take_labels(example: &mut Example) -> Vec<Label> {
    let labels = std::mem::take(&mut example.labels).into_iter();
    let (of_calls, of_sentences) = labels.partition(|it| is_call(example, it.target));
    example.labels = of_sentences;
    of_calls
}
