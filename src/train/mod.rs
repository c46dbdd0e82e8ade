//! Trains the energy model and the interpreter. Knows nothing of Postgres or HTTP.

mod ablation;
mod anchor;
mod blur;
mod calibrate;
mod checkpoint;
mod comparison;
mod corpus;
mod embeddings;
mod gumbel;
mod known;
mod labels;
mod logged;
mod losses;
mod objective;
mod observer;
mod optimizer;
mod pair;
mod plan;
mod samplers;
mod schedule;
mod settings;
mod trainer;

#[cfg(test)]
mod testing;

pub use ablation::Agreement;
pub use checkpoint::Point;
pub use comparison::compare;
pub use corpus::Corpus;
pub use embeddings::Embeddings;
pub use known::{Citation, Known, Table};
pub use labels::LEAST_DROP;
pub use logged::Logged;
pub use objective::Stage;
pub use observer::{Interrupted, Observer, Supervisor};
pub use pair::{Grounded, Pair};
pub use plan::{Plan, Start};
pub use schedule::{Random, random};
pub use settings::Settings;
pub use trainer::Trainer;
