//! How models are named.

use std::fmt;

use crate::problem::{Code, NeedsNewerRelease, Problem, abridge};

/// Kept for the models that are part of the binary.
pub const BUILT_IN_NAMES: [&str; 3] = ["default", "fast", "deep"];

/// One version of a model. It prints as `name@version`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub name: String,
    pub version: String,
}

impl Reference {
    /// `wanted` is `name` or `name@version`.
    pub fn answers_to(&self, wanted: &str) -> bool {
        wanted == self.name || wanted.split_once('@') == Some((&self.name, &self.version))
    }

    /// A [`Problem`] for the caller. If the model is only too new, that stays its cause.
    pub fn unusable(&self, cause: anyhow::Error) -> anyhow::Error {
        tracing::error!("cannot load {self}: {cause:#}");
        let detail = format!(
            "{self} cannot be used: {}. Choose another model.",
            abridge(&format!("{cause:#}"))
        );
        let problem = Problem::new(Code::Conflict, detail);
        if cause.is::<NeedsNewerRelease>() { cause.context(problem) } else { problem.into() }
    }

    pub fn not_found(wanted: &str) -> Problem {
        Problem::new(
            Code::ModelNotFound,
            format!(
                "There is no model {:?}. GET /models lists them. To name the LLM that answered, use `llm`.",
                abridge(wanted)
            ),
        )
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}@{}", self.name, self.version)
    }
}

/// A name goes into URLs, metric labels and `name@version`.
pub fn check_name(subject: &str, name: &str) -> Result<(), Problem> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    if name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(allowed)
    {
        return Ok(());
    }
    Err(Problem::invalid(format!(
        "{subject} must be 1 to 64 letters, digits, dots, hyphens and underscores, and start with a letter or digit."
    )))
}
