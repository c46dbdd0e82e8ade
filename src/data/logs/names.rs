//! What logs call the parts of a pair, as a table's columns or a JSON object's fields.

use serde_json::Value;

use crate::{
    chat::Fields,
    problem::{Problem, abridge},
};

/// Names are compared by their letters and digits, in lower case.
pub struct PairPart {
    name: &'static str,
    /// A name of an earlier rank wins. Two of one rank are ambiguous.
    ranks: &'static [&'static str],
}

pub const PROMPT: PairPart = PairPart {
    name: "prompt",
    ranks: &[
        "prompt promptsentences messages",
        "question questions input inputs prompts query userprompt usermessage userinput userquery \
         userquestion inputtext prompttext questiontext",
        "request requestbody body params modelinput inputbodyjson instruction conversation \
         conversations contents",
    ],
};
pub const RESPONSE: PairPart = PairPart {
    name: "response",
    ranks: &[
        "response responsesentences",
        "answer answers output outputs responses completion reply assistant assistantmessage \
         assistantresponse modelresponse modeloutput llmresponse llmoutput actualoutput outputtext \
         responsetext answertext chatgptanswers",
        "responsebody choices generation result",
    ],
};
/// Beside an `assistant`, this is what was said. Anywhere else it is who said it.
const SPEAKER: PairPart = PairPart { name: "prompt", ranks: &["user human"] };
pub const SYSTEM: PairPart = PairPart {
    name: "system",
    ranks: &["system", "systemprompt systemmessage systeminstructions", "instruction instructions"],
};
pub const CONTEXT: PairPart = PairPart {
    name: "documents",
    ranks: &[
        "documents",
        "retrievedcontext retrievedcontexts retrievalcontext sourcedocuments sourcenodes",
        "context contexts passages",
    ],
};
pub const HISTORY: PairPart = PairPart { name: "history", ranks: &["history chathistory"] };
pub const HUMAN: PairPart =
    PairPart { name: "human_responses", ranks: &["humanresponses", "humananswers"] };
pub const LLM: PairPart = PairPart {
    name: "llm",
    ranks: &[
        "llm",
        "model",
        "modelname",
        "providedmodelname",
        "modelid",
        "modelversion",
        "lsmodelname",
    ],
};
pub const METADATA: PairPart = PairPart { name: "metadata", ranks: &["metadata"] };
pub const TIME: PairPart = PairPart {
    name: "answered_at",
    ranks: &[
        "answeredat",
        "timestamp",
        "createdat",
        "created",
        "starttime",
        "datetime",
        "date",
        "time",
    ],
};

pub fn simplified(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl PairPart {
    /// The position in `names` of the one that stands for this part.
    pub fn find(&self, names: &[&str]) -> Result<Option<usize>, Problem> {
        let simple: Vec<String> = names.iter().map(|name| simplified(name)).collect();
        for rank in self.ranks {
            let mut found =
                (0..names.len()).filter(|&at| rank.split(' ').any(|known| known == simple[at]));
            match (found.next(), found.next()) {
                (None, _) => {}
                (only, None) => return Ok(only),
                (Some(first), Some(second)) => {
                    let first = abridge(names[first]);
                    let second = abridge(names[second]);
                    return Err(Problem::invalid(format!(
                        "Both `{first}` and `{second}` could be the {0}. Name only the right one \
                         `{0}`, or remove the other.",
                        self.name
                    )));
                }
            }
        }
        if self.ranks == PROMPT.ranks && simple.iter().any(|name| name == "assistant") {
            return SPEAKER.find(names);
        }
        Ok(None)
    }

    /// Removes this part, and returns it with the name it had.
    pub fn take(&self, fields: &mut Fields) -> Result<Option<(String, Value)>, Problem> {
        let names: Vec<&str> = fields.keys().map(String::as_str).collect();
        let name = self.find(&names)?.map(|at| names[at].to_owned());
        Ok(name.and_then(|name| fields.remove_entry(&name)))
    }

    /// As [`Self::take`], for a part that a pair can do without: of two that could be it, the first.
    pub fn take_any(&self, fields: &mut Fields) -> Option<(String, Value)> {
        let is_of = |rank: &str, name: &str| rank.split(' ').any(|known| known == simplified(name));
        let name =
            self.ranks.iter().find_map(|rank| fields.keys().find(|name| is_of(rank, name)))?;
        fields.remove_entry(&name.clone())
    }

    /// Ambiguity counts as presence, and is reported by whoever then takes the part.
    pub fn is_in(&self, fields: &Fields) -> bool {
        !matches!(self.find(&Vec::from_iter(fields.keys().map(String::as_str))), Ok(None))
    }
}
