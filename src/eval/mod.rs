//! Measures models beside their rivals. Knows nothing of Postgres or HTTP.

mod adapter;
mod bootstrap;
mod calibration;
mod case;
mod corpus;
mod diagnostics;
mod dirichlet;
mod energies;
mod faithfulness;
mod html;
mod labelled;
mod lime;
mod llm;
mod methods;
mod options;
mod oracle;
mod plausibility;
mod plot;
mod ranking;
mod report;
mod run;
mod tally;
mod terminal;
mod trial;
mod unrelated;

pub use adapter::{Contender, find_bundle};
pub use case::Case;
pub use llm::{Ask, Llm};
pub use options::EvalOptions;
pub use report::Report;
pub use run::Evaluation;
