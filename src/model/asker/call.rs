//! A tool call as the asker reads it.

use crate::{
    model::{EncodedSentence, Key, Lexicon, keys},
    text::argument_values,
};

const MOST_VALUES: usize = 32;
/// In bytes. A shorter value is in any text, and of a longer one the start is enough.
const SHORTEST_VALUE: usize = 3;
const LONGEST_VALUE: usize = 400;

pub struct EncodedCall<'a> {
    /// The tool's name in words.
    pub(super) name: &'a EncodedSentence,
    /// Its name with its short values.
    pub action: &'a EncodedSentence,
    /// As it is written, in lower case.
    pub(super) tool: String,
    /// The first word of its name.
    pub(super) verb: Option<Key>,
    /// In lower case.
    pub(super) values: Vec<String>,
    /// The words and ids of all its values. It has no vector.
    pub(super) content: EncodedSentence,
}

impl<'a> EncodedCall<'a> {
    pub fn new(
        tool: Option<&str>,
        arguments: &str,
        [name, action]: [&'a EncodedSentence; 2],
        lexicon: &Lexicon,
    ) -> Self {
        let mut values = argument_values(arguments);
        values.truncate(MOST_VALUES);
        values.iter_mut().for_each(|it| it.truncate(it.floor_char_boundary(LONGEST_VALUE)));
        let telling = values.iter().filter(|it| it.len() >= SHORTEST_VALUE);
        Self {
            name,
            action,
            tool: tool.unwrap_or_default().to_lowercase(),
            verb: keys(&name.cues.lowered).first().copied(),
            values: telling.map(|it| it.to_lowercase()).collect(),
            content: EncodedSentence::new(&values.join(", "), Vec::new(), lexicon),
        }
    }

    /// Whether a sentence is of a result or the definition of the tool that is called.
    pub(super) fn has_the_tool_of(&self, sentence: &EncodedSentence) -> bool {
        let tool = &sentence.cues.placement.tool;
        !tool.is_empty() && *tool == self.action.cues.placement.tool
    }
}
