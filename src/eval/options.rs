//! What to measure. The command and the job share these.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::problem::Problem;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// Top-1 against labelled sources beside BM25, cosine and chance; and calibration, over ten bins
    Labels,
    /// The AUROC of confidence between true pairs, and answers that are given another prompt
    Unrelated,
    /// The paper's 4.3: what the LLM answers with and without the selected sentences. Selecting
    /// more is rewarded, so compare methods at one --top-k
    Faithfulness,
    /// The paper's 4.2: agreement with LLMs that are asked for scores
    Plausibility,
    /// The paper's appendix E: the energy model's diagnostics
    Energy,
    /// How often several models name the same source
    Agreement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
pub enum Judge {
    #[serde(rename = "all-mpnet-base-v2")]
    #[value(name = "all-mpnet-base-v2")]
    Mpnet,
    #[serde(rename = "all-MiniLM-L6-v2")]
    #[value(name = "all-MiniLM-L6-v2")]
    MiniLm,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct EvalOptions {
    /// What to measure. Default: all that need no LLM; with a limit on calls, faithfulness too;
    /// and with an oracle, plausibility
    #[arg(long = "measure", value_enum, value_delimiter = ',', value_name = "MEASURE")]
    pub measures: Vec<Measure>,
    /// Models at the upstream to ask for scores. Default: the upstream model itself
    #[arg(long = "oracle", value_name = "MODEL")]
    pub oracles: Vec<String>,
    /// The encoder that compares replies with the answer. Default: all-mpnet-base-v2
    #[arg(long, value_enum)]
    pub judge: Option<Judge>,
    /// For faithfulness: every method selects exactly this many sentences
    #[arg(long)]
    pub top_k: Option<usize>,
    /// The LLM calls that teaching the model took, for the break-even point. Default: 1,000
    #[arg(long)]
    #[schema(format = Int64, maximum = 4_294_967_295u32)]
    pub training_calls: Option<u32>,
    /// Measure a fixed sample of this many pairs from each set. Default: all; for a job, 1,000
    #[arg(long)]
    pub max_pairs: Option<usize>,
    /// Leave out prompts of fewer sentences
    #[arg(long)]
    pub min_sentences: Option<usize>,
    /// Measure only the fifth of prompts that no job trains on
    #[arg(long)]
    pub held_out: bool,
}

impl EvalOptions {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// `has_llm`: a limit on calls was given, without which no LLM is asked.
    pub fn check(&self, has_llm: bool) -> Result<(), Problem> {
        let asks = [Measure::Faithfulness, Measure::Plausibility]
            .iter()
            .any(|measure| self.measures.contains(measure));
        let fault = match () {
            () if !has_llm && (asks || !self.oracles.is_empty()) => {
                "Faithfulness, plausibility and oracles ask an LLM. Give `max_calls` (--max-calls); \
                 with 0, only cached replies are used."
            }
            () if self.oracles.iter().any(|name| name.trim().is_empty() || name.contains('\0')) => {
                "Each of `oracles` must be a model's name."
            }
            () if self.top_k == Some(0) => "`top_k` must be at least 1.",
            () if self.max_pairs == Some(0) => "`max_pairs` must be at least 1.",
            () => return Ok(()),
        };
        Err(Problem::invalid(fault))
    }

    pub fn wants(&self, measure: Measure, has_llm: bool) -> bool {
        match measure {
            _ if !self.measures.is_empty() => self.measures.contains(&measure),
            Measure::Faithfulness => has_llm,
            Measure::Plausibility => !self.oracles.is_empty(),
            _ => true,
        }
    }
}
