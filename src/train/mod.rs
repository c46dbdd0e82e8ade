//! Trains the energy model and the interpreter. Knows nothing of Postgres or HTTP.

mod data;
mod loss;
mod run;
mod settings;

#[cfg(test)]
mod testing;

pub use data::corpus::Corpus;
pub use data::embeddings::Embeddings;
pub use data::labels::LEAST_DROP;
pub use data::texts::PairTexts;
pub use loss::ablation::Agreement;
pub use loss::objective::Stage;
pub use run::comparison::{Comparison, compare};
pub use run::encoder::tune_encoder;
pub use run::plan::{Plan, Start};
pub use run::trainer::Trainer;
pub use settings::Settings;
