//! How far several models differ, which needs no labels.

use crate::eval::{
    case::Case,
    corpus::Corpus,
    report::sections::{ReportRow, Section},
    stats::{
        ranking::{Scored, top},
        tally::Tally,
    },
};

const COLUMNS: [&str; 2] = ["same top source", "mean confidence"];

#[derive(Default)]
pub struct Agreement(Tally);

impl Agreement {
    /// `scores` are the models' alone. Fillers are left out.
    pub fn add(&mut self, pair: usize, case: &Case, scores: &[Vec<Scored>]) {
        for target in case.substantive() {
            let firsts = top(&scores[0][target].scores);
            for (model, scored) in scores.iter().map(|it| &it[target]).enumerate() {
                self.0.add(model, 0, (pair, target), u8::from(top(&scored.scores) == firsts));
                self.0.add(model, 1, (pair, target), scored.confidence);
            }
        }
    }

    pub fn section(&self, corpus: &Corpus, models: &[String]) -> Option<Section> {
        let pairs = 0..corpus.cases.len();
        let targets = Some(self.0.count(0, 0, &pairs)).filter(|&count| count > 0)?;
        let note = format!(
            "How often each model names the same top source as {}, and how sure it is. Only \
             labels can say which is right.",
            models[0]
        );
        let mut section = Section::new("Agreement", note, &COLUMNS).count("targets", targets);
        for (model, label) in models.iter().enumerate() {
            let figures = [0, 1].map(|column| self.0.mean(model, column, &pairs, &corpus.draws));
            section.rows.push(ReportRow::new(label, &figures));
        }
        Some(section)
    }
}
