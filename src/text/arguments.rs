//! Whether two tool calls do the same. They are compared by structure and value. Only free prose,
//! such as a message's body, may be reworded.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use serde_json::{Value, value::RawValue};

use super::{action::in_words, sentence::Sentence};
use crate::chat::{Call, Message, Part};

/// A shorter text is a name, a title or a command.
const LEAST_WORDS: usize = 6;
const LEAST_IDEOGRAPHS: usize = 12;
/// Under these names, even words are instructions for a program.
const CODE_NAMES: &str = "command commands cmd script code sql statement expression pattern regex path url args argv patch diff";
/// Anything deeper is compared as its text.
const DEEPEST: usize = 32;

/// A tool call, or the part of one that a sentence holds.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    tool: Option<String>,
    /// By the names and positions that lead to each. A null counts as absent.
    arguments: BTreeMap<Vec<String>, Argument>,
    is_whole: bool,
}

#[derive(Clone, Debug, PartialEq)]
struct Argument {
    text: String,
    is_prose: bool,
    /// Within the call's text.
    bytes: Range<usize>,
}

impl Message {
    pub fn tool_calls(&self) -> Vec<ToolCall> {
        let read = |(call, part): (&Call, &Part)| {
            let mut read = ToolCall::new(call.tool.clone(), &part.text);
            let start = call.written_at.unwrap_or(0);
            read.arguments
                .values_mut()
                .for_each(|it| it.bytes = start + it.bytes.start..start + it.bytes.end);
            read
        };
        self.calls().map(read).collect()
    }
}

impl ToolCall {
    pub fn new(tool: Option<String>, text: &str) -> Self {
        let mut arguments = BTreeMap::new();
        match serde_json::from_str::<&RawValue>(text) {
            Ok(json) => collect(text, json.get(), Vec::new(), &mut arguments),
            Err(_) if text.trim().is_empty() => {}
            Err(_) => drop(arguments.insert(Vec::new(), Argument::new(&[], text, 0..text.len()))),
        }
        Self { tool, arguments, is_whole: true }
    }

    /// The arguments that a sentence of the answer holds, of the answer's `calls`. `None` for its prose.
    pub fn in_sentence(calls: &[Self], sentence: &Sentence) -> Option<Self> {
        let call = calls.get(sentence.place.tool_call?)?;
        let span = sentence.span;
        let mut arguments = call.arguments.clone();
        arguments.retain(|_, it| it.bytes.start < span.end && span.start < it.bytes.end);
        Some(Self { tool: call.tool.clone(), arguments, is_whole: false })
    }

    /// Whether `other` has these arguments and, if this is a whole call, no more. What its prose
    /// means is left to the caller.
    pub fn is_made_by(&self, other: &Self) -> bool {
        let has = |(path, own): (_, &Argument)| {
            other.arguments.get(path).is_some_and(|theirs: &Argument| {
                let may_be_reworded = own.is_prose && theirs.is_prose;
                own.text == theirs.text
                    || may_be_reworded
                        && (!self.is_whole || literals(&own.text) == literals(&theirs.text))
            })
        };
        self.tool == other.tool
            && (!self.is_whole || self.arguments.len() == other.arguments.len())
            && self.arguments.iter().all(has)
    }

    /// In an order that is the same for two calls of one structure.
    pub fn prose(&self) -> impl Iterator<Item = &str> {
        self.arguments.values().filter(|it| it.is_prose).map(|it| it.text.as_str())
    }
}

/// `json` is a slice of `whole`.
fn collect(
    whole: &str,
    json: &str,
    path: Vec<String>,
    found: &mut BTreeMap<Vec<String>, Argument>,
) {
    let children = match json.as_bytes()[0] {
        _ if path.len() == DEEPEST => None,
        b'{' => serde_json::from_str::<BTreeMap<String, &RawValue>>(json).ok().map(Vec::from_iter),
        b'[' => serde_json::from_str::<Vec<&RawValue>>(json)
            .ok()
            .map(|items| (0..).map(|at| format!("[{at}]")).zip(items).collect()),
        _ => None,
    };
    match children {
        Some(children) if !children.is_empty() || path.is_empty() => {
            for (step, child) in children {
                collect(whole, child.get(), [&path[..], &[step]].concat(), found);
            }
        }
        _ if json == "null" => {}
        _ => {
            let start = json.as_ptr().addr() - whole.as_ptr().addr();
            let text = match json.parse() {
                Ok(Value::String(text)) => text,
                Ok(empty @ (Value::Array(_) | Value::Object(_))) => empty.to_string(),
                // Written out, since a long id has more digits than a float.
                _ if json.contains('.') && !json.contains(['e', 'E']) => {
                    json.trim_end_matches('0').trim_end_matches('.').into()
                }
                _ => json.into(),
            };
            let argument = Argument::new(&path, &text, start..start + json.len());
            found.insert(path, argument);
        }
    }
}

impl Argument {
    fn new(path: &[String], text: &str, bytes: Range<usize>) -> Self {
        let name = path.iter().rfind(|step| !step.starts_with('[')).map(|it| in_words(it));
        let names_code = name.is_some_and(|name| {
            name.split(' ').any(|word| CODE_NAMES.split(' ').any(|known| known == word))
        });
        Self { text: text.trim().into(), is_prose: !names_code && is_prose(text.trim()), bytes }
    }
}

/// Sentences of mostly plain words.
fn is_prose(text: &str) -> bool {
    if text.contains(['。', '！', '？']) {
        return text.chars().count() >= LEAST_IDEOGRAPHS;
    }
    let words = Vec::from_iter(text.split_whitespace());
    let plain = words.iter().filter(|word| is_plain(bare(word))).count();
    let has_stop =
        words.iter().any(|word| word.ends_with(['.', '!', '?', '।', '؟']) && word.len() > 2);
    let has_option = words.iter().any(|it| it.starts_with('-') && it.contains(char::is_alphabetic));
    words.len() >= LEAST_WORDS
        && 3 * plain >= 2 * words.len()
        && !has_option
        && (has_stop || text.starts_with(char::is_uppercase) && is_plain(bare(words[0])))
}

fn bare(word: &str) -> &str {
    word.trim_matches(|c| ".,;:!?\"“”()।؟".contains(c))
}

/// Neither a number, an address nor a word in capitals.
fn is_plain(word: &str) -> bool {
    word.starts_with(char::is_alphabetic)
        && !word.chars().skip(1).any(char::is_uppercase)
        && !word.contains(|c: char| c.is_numeric() || c.is_ascii_punctuation() && !"'-".contains(c))
}

/// What rewording must keep: numbers with their signs, addresses, codes, and names.
fn literals(text: &str) -> BTreeSet<&str> {
    let mut starts_a_sentence = true;
    let literal = |word| {
        let is_first =
            std::mem::replace(&mut starts_a_sentence, str::ends_with(word, ['.', '!', '?', ':']));
        let word = bare(word);
        let is_name = !is_first
            && word.starts_with(char::is_uppercase)
            && word.split(['\'', '’']).next() != Some("I");
        ((is_name || !is_plain(word)) && word.contains(char::is_alphanumeric)).then_some(word)
    };
    // Without spaces, only what is in the Latin alphabet or in digits stands out.
    let is_gap = |c: char| c.is_whitespace() || c >= '\u{2e80}';
    text.split(is_gap).filter(|word| !word.is_empty()).filter_map(literal).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn are_same(first: &str, second: &str) -> bool {
        let [first, second] = [first, second].map(|text| ToolCall::new(Some("f".into()), text));
        assert_eq!(first.is_made_by(&second), second.is_made_by(&first));
        first.is_made_by(&second)
    }

    #[test]
    fn calls_that_do_something_else_are_told_apart() {
        for (first, second) in [
            (r#"{"to": "Ada Byrne"}"#, r#"{"to": "Kit Marlow"}"#),
            (r#"{"euros": -40}"#, r#"{"euros": 40}"#),
            (r#"{"euros": 40}"#, r#"{"euros": 4}"#),
            (r#"{"from": "a", "to": "b"}"#, r#"{"from": "b", "to": "a"}"#),
            (r#"{"files": ["a", "b"]}"#, r#"{"files": ["b", "a"]}"#),
            (r#"{"run": "rm -rf /data"}"#, r#"{"run": "ls -la"}"#),
            (
                r#"{"run": "git push origin main and then tag"}"#,
                r#"{"run": "git pull origin main and then tag"}"#,
            ),
            (
                r#"{"command": "Delete all of the old files now."}"#,
                r#"{"command": "Remove all of the old files now."}"#,
            ),
            (
                r#"{"q": "DELETE FROM users WHERE name is null"}"#,
                r#"{"q": "DELETE FROM orders WHERE name is null"}"#,
            ),
            (r#"{"path": "/Data"}"#, r#"{"path": "/data"}"#),
            (r#"{"id": 12345678901234567890123}"#, r#"{"id": 12345678901234567890124}"#),
            (r#"{"to": "a"}"#, r#"{"to": "a", "bcc": "b"}"#),
            (r#"{"force": true}"#, r#"{"force": false}"#),
            (
                r#"{"body": "Please send the 40 euros to Ada today."}"#,
                r#"{"body": "Please send the 40 euros to Kit today."}"#,
            ),
            (
                r#"{"body": "Your balance is now at -40 euros."}"#,
                r#"{"body": "Your balance is now at 40 euros."}"#,
            ),
            ("rm -rf /data", "ls -la"),
        ] {
            assert!(!are_same(first, second), "{first} and {second}");
        }
    }

    #[test]
    fn spelling_the_json_otherwise_or_rewording_prose_is_no_change() {
        for (first, second) in [
            (r#"{"to": "Zoë", "euros": 40.50, "note": null}"#, r#"{"euros":40.5,"to":"Zo\u00eb"}"#),
            (r#"{"euros": 40.0}"#, r#"{"euros": "40"}"#),
            ("{}", ""),
            (
                r#"{"body": "Hello Ada, I'm sending the 40 euros today."}"#,
                r#"{"body": "Dear Ada, the 40 euros are on their way."}"#,
            ),
        ] {
            assert!(are_same(first, second), "{first} and {second}");
        }
    }
}
