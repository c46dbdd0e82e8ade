//! Takes every measure of one pair before the next, so that a budget ends with whole pairs.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Result, ensure};

use super::{
    baselines::{methods::Methods, oracle},
    case::Case,
    contender::Contender,
    corpus::Corpus,
    embedder::Embedder,
    llm::Llm,
    measures::{
        agreement::Agreement, diagnostics::Diagnostics, energies::EnergyModel,
        faithfulness::Faithfulness, labelled::Labelled, marked::Marked, plausibility::Plausibility,
        unrelated::Unrelated,
    },
    options::{EvalOptions, Judge, Measure},
    report::sections::{Report, Section},
};
use crate::{
    model::Loader,
    observer::{Interrupted, Observer},
    problem::Problem,
};

/// One grounding job's default budget.
const TRAINING_CALLS: u32 = 1000;

pub struct Evaluation {
    /// Each set's name and pairs.
    pub sets: Vec<(String, Vec<Case>)>,
    /// The first is compared with every other method.
    pub models: Vec<Contender>,
    pub options: EvalOptions,
    pub loader: Arc<Loader>,
    /// The folder that keeps embeddings between runs.
    pub cache: Option<PathBuf>,
}

/// The measures that were asked for, part way through the pairs.
struct Run<'a> {
    corpus: Corpus,
    methods: Methods,
    llm: Option<&'a mut dyn Llm>,
    oracles: Vec<String>,
    labelled: Option<Labelled>,
    marked: Option<Marked>,
    agreement: Option<Agreement>,
    unrelated: Option<Unrelated>,
    faithfulness: Option<Faithfulness>,
    plausibility: Option<Plausibility>,
    diagnostics: Option<Diagnostics>,
}

impl Evaluation {
    /// Blocks for as long as the models and the LLM take.
    pub fn run(self, llm: Option<&mut dyn Llm>, observer: &mut dyn Observer) -> Result<Report> {
        let training_calls = self.options.training_calls.unwrap_or(TRAINING_CALLS);
        let mut run = self.start(llm, observer)?;
        for pair in run.corpus.all() {
            ensure!(!observer.wants_stop(), Interrupted);
            observer.progress("evaluate", pair, run.corpus.cases.len());
            run.measure(pair)?;
        }
        let sections = run.sections(training_calls);
        let nothing = "There is nothing to measure. `labels` needs pairs with `labels` or `drop`, \
                       `agreement` needs two models, and `unrelated` needs two different prompts in a set.";
        ensure!(!sections.is_empty(), Problem::invalid(nothing));
        let models = &run.methods.models;
        let sets = &run.corpus.sets;
        let sets = Vec::from_iter(sets.iter().map(|set| set.name.as_str()));
        let references = Vec::from_iter(models.iter().map(Contender::reference));
        Ok(Report {
            title: format!("Evaluation of {} on {}", references.join(", "), sets.join(", ")),
            note: "Intervals are 95%, from resampling whole pairs. Differences are paired.".into(),
            models: models.iter().map(|model| model.label.clone()).zip(references).collect(),
            sections,
            upstream: None,
        })
    }

    fn start<'a>(
        self,
        llm: Option<&'a mut dyn Llm>,
        observer: &mut dyn Observer,
    ) -> Result<Run<'a>> {
        let options = &self.options;
        let cache = self.cache.as_deref();
        let has_llm = llm.is_some();
        options.check(has_llm)?;
        let wants = |measure| options.wants(measure, has_llm);
        let corpus = Corpus::new(self.sets, options)?;
        let oracles = match &llm {
            Some(llm) if options.oracles.is_empty() => vec![llm.name().into()],
            _ => options.oracles.clone(),
        };
        let judge = || Embedder::load(options.judge.unwrap_or(Judge::Mpnet), &self.loader, cache);
        let judge = wants(Measure::Faithfulness).then(judge).transpose()?;
        let mut embedder = Embedder::load(Judge::MiniLm, &self.loader, cache)?;
        embedder.add(corpus.cases.iter().flat_map(Case::texts), observer)?;
        let energy = |model| EnergyModel::new(model, &corpus.cases, cache, observer);
        let energies =
            wants(Measure::Energy).then(|| self.models.iter().map(energy).collect::<Result<_>>());
        Ok(Run {
            labelled: wants(Measure::Labels).then(|| Labelled::new(self.models.len())),
            marked: wants(Measure::Labels).then(Marked::default),
            agreement: (wants(Measure::Agreement) && self.models.len() > 1)
                .then(Agreement::default),
            unrelated: wants(Measure::Unrelated).then(Unrelated::default),
            faithfulness: judge.map(|judge| Faithfulness::new(judge, oracles.len(), options.top_k)),
            plausibility: wants(Measure::Plausibility).then(|| Plausibility::new(oracles.len())),
            diagnostics: energies.transpose()?.map(Diagnostics::new),
            methods: Methods { models: self.models, embedder },
            corpus,
            llm,
            oracles,
        })
    }
}

impl Run<'_> {
    fn measure(&mut self, pair: usize) -> Result<()> {
        let case = &self.corpus.cases[pair];
        let methods = &self.methods;
        let candidates = case.candidates();
        let causes = case.causes();
        if let Some(marked) = &mut self.marked {
            marked.add(pair, case, methods)?;
        }
        let labelled = self.labelled.as_mut().filter(|_| Labelled::can_measure(case));
        let unrelated = (self.unrelated.as_mut().filter(|_| !candidates.is_empty()))
            .and_then(|unrelated| Some((unrelated, Unrelated::stranger(&self.corpus, pair)?)));
        let agreement = self.agreement.as_mut().filter(|_| !candidates.is_empty());
        let mut own = None;
        if labelled.is_some() || agreement.is_some() || unrelated.is_some() {
            let own = own.insert(methods.score(case, case, &candidates)?);
            if let Some(labelled) = labelled {
                labelled.add(pair, case, own);
            }
            if let Some(agreement) = agreement {
                agreement.add(pair, case, &own[..methods.models.len()]);
            }
            if let Some((unrelated, other)) = unrelated {
                unrelated.add(pair, case, own, &methods.score(other, case, &other.candidates())?);
            }
        }
        if let Some(llm) = &mut self.llm
            && (self.faithfulness.is_some() || self.plausibility.is_some())
            && causes.len() > 1
        {
            let own = own.filter(|_| causes == candidates);
            let scores = own.map_or_else(|| methods.score(case, case, &causes), Ok)?;
            let opinions = oracle::scores(*llm, &self.oracles, case)?;
            if let Some(faithfulness) = &mut self.faithfulness {
                faithfulness.add(pair, case, (&scores, &opinions), *llm)?;
            }
            if let Some(plausibility) = &mut self.plausibility {
                plausibility.add(pair, case, &scores, &opinions);
            }
        }
        if let Some(diagnostics) = &mut self.diagnostics {
            let asking = (self.llm.as_mut().zip(self.oracles.first()))
                .map(|(llm, oracle)| (&mut **llm as &mut dyn Llm, oracle.as_str()));
            diagnostics.add(pair, case, &methods.embedder, asking)?;
        }
        Ok(())
    }

    fn sections(&self, training_calls: u32) -> Vec<Section> {
        let corpus = &self.corpus;
        let labels = self.methods.labels();
        let models = &labels[..self.methods.models.len()];
        let oracles = &self.oracles;
        let mut sections = Vec::new();
        sections.extend(
            self.marked
                .iter()
                .flat_map(|it| it.sections(corpus, &labels, self.methods.models.len())),
        );
        sections.extend(self.labelled.iter().flat_map(|it| it.sections(corpus, &labels)));
        sections.extend(self.agreement.iter().flat_map(|it| it.section(corpus, models)));
        sections.extend(self.unrelated.iter().flat_map(|it| it.section(corpus, &labels)));
        if let Some((faithfulness, llm)) = self.faithfulness.as_ref().zip(self.llm.as_ref()) {
            sections.extend(faithfulness.sections(
                corpus,
                (&labels, oracles),
                llm.name(),
                training_calls,
            ));
        }
        sections
            .extend(self.plausibility.iter().flat_map(|it| it.sections(corpus, &labels, oracles)));
        let oracle = oracles.first().map(String::as_str);
        sections.extend(self.diagnostics.iter().map(|it| it.section(corpus, models, oracle)));
        sections
    }
}
