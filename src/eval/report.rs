//! An evaluation's figures, as JSON or as a table.

use std::fmt;

use serde::Serialize;

use super::bootstrap::Estimate;

#[derive(Debug, Serialize)]
pub struct Report {
    /// `name@version`.
    pub model: String,
    pub sections: Vec<Section>,
}

#[derive(Debug, Serialize)]
pub struct Section {
    pub name: String,
    pub pairs: usize,
    pub targets: usize,
    pub figures: Vec<Figure>,
}

#[derive(Debug, Serialize)]
pub struct Figure {
    pub method: &'static str,
    pub measure: &'static str,
    pub value: Estimate,
    /// The first method's value minus this one's, paired.
    pub lead: Option<Estimate>,
}

impl Section {
    /// `values` is indexed [pair][target][method][measure].
    pub(super) fn new<const METHODS: usize, const MEASURES: usize>(
        name: &str,
        methods: [&'static str; METHODS],
        measures: [&'static str; MEASURES],
        values: &[Vec<[[f64; MEASURES]; METHODS]>],
    ) -> Self {
        let series = |method: usize, measure: usize| -> Vec<Vec<f64>> {
            values
                .iter()
                .map(|pair| pair.iter().map(|target| target[method][measure]).collect())
                .collect()
        };
        let figure = |method: usize, measure: usize| Figure {
            method: methods[method],
            measure: measures[measure],
            value: Estimate::of(&series(method, measure)),
            lead: (method > 0)
                .then(|| Estimate::of_difference(&series(0, measure), &series(method, measure))),
        };
        Self {
            name: name.into(),
            pairs: values.len(),
            targets: values.iter().map(Vec::len).sum(),
            figures: (0..METHODS * MEASURES)
                .map(|at| figure(at / MEASURES, at % MEASURES))
                .collect(),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}, with 95% intervals", self.model)?;
        for Section { name, pairs, targets, figures } in &self.sections {
            writeln!(out, "\n{name}: {pairs} pairs, {targets} targets")?;
            for (at, row) in figures.chunk_by(|a, b| a.method == b.method).enumerate() {
                if at == 0 {
                    let measures: String =
                        row.iter().map(|figure| format!("{:22}", figure.measure)).collect();
                    writeln!(
                        out,
                        "{:8}{measures}{}'s lead in {}",
                        "", row[0].method, row[0].measure
                    )?;
                }
                let values = row.iter().map(|figure| figure.value).chain(row[0].lead);
                let cells: String = values
                    .map(|Estimate { mean, low, high }| {
                        format!("{mean:.3} [{low:.3}, {high:.3}]  ")
                    })
                    .collect();
                writeln!(out, "{:8}{}", row[0].method, cells.trim_end())?;
            }
        }
        Ok(())
    }
}
