//! From a request to its attributions. Nothing here can reach an LLM.

mod backlog;
mod choice;
mod limits;
mod origin;
mod prepared;
mod quote;
mod reply;
mod request;
mod rounding;
mod runner;
mod scoring;
mod support;
mod trace;
mod verification;

pub use limits::{Allowance, Limits};
pub use prepared::Prepared;
pub use quote::Quote;
pub use reply::{
    Action, Attribution, Explanation, ModelVersion, Origin, OriginRole, SentenceSpan, Support,
    SupportVerdict,
};
pub use request::{Candidates, ExplainRequest, Options, Target, Turns};
pub use runner::Runner;
pub use support::{Facts, needs_attention};
pub use trace::{ExplainedTurn, Trace};
pub use verification::{Evidence, Verification, VerificationVerdict};
