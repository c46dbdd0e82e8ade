//! A section's plot, as inline SVG. The table beside it has the same figures as text.
//!
//! plotters fixes its colours, and a report follows the reader's light or dark theme.

use maud::{Markup, html};

use super::sections::{Line, Plot, ReportRow, Section, number};
use crate::eval::stats::bootstrap::Cell;

const WIDTH: f64 = 720.0;
/// Where labels end and marks begin.
const LEFT: f64 = 220.0;
const ROW: f64 = 24.0;
/// The colours in report.css.
const SERIES: usize = 4;

pub fn draw(section: &Section) -> Markup {
    let rows = Vec::from_iter(section.rows.iter().filter(|row| !row.difference));
    let (height, marks) = match &section.plot {
        Plot::Intervals { column } => {
            intervals(&rows, *column, section.columns.get(*column).map_or("", String::as_str))
        }
        Plot::Matrix => matrix(&rows, &section.columns),
        Plot::Lines { x, y, lines } => curves(x, y, lines),
    };
    html! {
        svg viewBox={ "0 0 " (WIDTH) " " (height) } role="img" aria-label={ "Plot: " (section.title) } {
            (marks)
        }
    }
}

/// Places values between two coordinates. It spans them and 0, and ends on round numbers.
struct Axis {
    ticks: Vec<f64>,
    ends: [f64; 2],
}

impl Axis {
    fn new(values: impl Iterator<Item = f64>, ends: [f64; 2]) -> Self {
        let (low, high) = values.fold((0.0, 1e-3), |(low, high), x| (x.min(low), x.max(high)));
        let rough = (high - low) / 5.0;
        let unit = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0].map(|n| n * unit).into_iter().find(|&step| step >= rough);
        let step = step.unwrap_or(10.0 * unit);
        let steps = (low / step).floor() as i32..=(high / step).ceil() as i32;
        Self { ticks: steps.map(|at| f64::from(at) * step).collect(), ends }
    }

    fn place(&self, value: f64) -> f64 {
        let low = self.ticks[0];
        let high = self.ticks[self.ticks.len() - 1];
        (self.ends[0] + (value - low) / (high - low) * (self.ends[1] - self.ends[0])).round()
    }
}

fn tick(value: f64) -> String {
    format!("{value:.4}").trim_end_matches('0').trim_end_matches('.').into()
}

/// Keeps the end, which tells paths and versions apart.
fn short(label: &str, most: usize) -> String {
    match label.chars().count().saturating_sub(most) {
        0 => label.into(),
        over => ['…'].into_iter().chain(label.chars().skip(over + 1)).collect(),
    }
}

fn middle(row: usize) -> f64 {
    (row as f64 + 0.5) * ROW
}

fn vertical_grid(axis: &Axis, bottom: f64, name: &str) -> Markup {
    html! {
        @for &value in &axis.ticks {
            @let x = axis.place(value);
            line.grid x1=(x) x2=(x) y1="0" y2=(bottom) {}
            text x=(x) y=(bottom + 12.0) text-anchor="middle" { (tick(value)) }
        }
        text x=((axis.ends[0] + axis.ends[1]) / 2.0) y=(bottom + 32.0) text-anchor="middle" { (name) }
    }
}

fn intervals(rows: &[&ReportRow], column: usize, name: &str) -> (f64, Markup) {
    let cell = |row: &ReportRow| -> Option<Cell> { *row.cells.get(column)? };
    let values = rows.iter().filter_map(|row| cell(row)).flat_map(|it| [it.low, it.value, it.high]);
    let axis = Axis::new(values, [LEFT, WIDTH - 30.0]);
    let bottom = rows.len() as f64 * ROW;
    let marks = html! {
        (vertical_grid(&axis, bottom, name))
        @for (at, row) in rows.iter().enumerate() {
            @let y = middle(at);
            text x=(LEFT - 12.0) y=(y) text-anchor="end" { (short(&row.label, 32)) }
            @if let Some(cell) = cell(row) {
                line.stroke x1=(axis.place(cell.low)) x2=(axis.place(cell.high)) y1=(y) y2=(y) {}
                circle cx=(axis.place(cell.value)) cy=(y) r="4" {}
            }
        }
    };
    (bottom + 44.0, marks)
}

fn matrix(rows: &[&ReportRow], columns: &[String]) -> (f64, Markup) {
    let width = ((WIDTH - LEFT) / columns.len().max(1) as f64).min(160.0).floor();
    let centre = |column: usize| LEFT + (column as f64 + 0.5) * width;
    let marks = html! {
        @for (at, column) in columns.iter().enumerate() {
            text x=(centre(at)) y=(middle(0)) text-anchor="middle" { (short(column, width as usize / 7)) }
        }
        @for (at, row) in rows.iter().enumerate() {
            @let y = middle(at + 1);
            text x=(LEFT - 12.0) y=(y) text-anchor="end" { (short(&row.label, 32)) }
            @for (column, cell) in row.cells.iter().enumerate() {
                @if let Some(cell) = cell {
                    rect x=(centre(column) - width / 2.0) y=(y - ROW / 2.0) width=(width - 2.0)
                        height=(ROW - 2.0) fill-opacity=(number(cell.value.clamp(0.0, 1.0) / 2.0)) {}
                    text x=(centre(column)) y=(y) text-anchor="middle" { (number(cell.value)) }
                }
            }
        }
    };
    ((rows.len() + 1) as f64 * ROW, marks)
}

fn curves(x_name: &str, y_name: &str, lines: &[Line]) -> (f64, Markup) {
    let left = 80.0;
    let right = 460.0;
    let bottom = 260.0;
    let along =
        |side: usize| lines.iter().flat_map(|line| &line.points).map(move |point| point[side]);
    let x = Axis::new(along(0), [left, right]);
    let y = Axis::new(along(1), [bottom, 10.0]);
    let path = |line: &Line| -> String {
        line.points
            .iter()
            .map(|point| format!("{},{} ", x.place(point[0]), y.place(point[1])))
            .collect()
    };
    let marks = html! {
        (vertical_grid(&x, bottom, x_name))
        @for &value in &y.ticks {
            line.grid x1=(left) x2=(right) y1=(y.place(value)) y2=(y.place(value)) {}
            text x=(left - 8.0) y=(y.place(value)) text-anchor="end" { (tick(value)) }
        }
        text transform="translate(12 135) rotate(-90)" text-anchor="middle" { (y_name) }
        @for (at, line) in lines.iter().enumerate() {
            g class={ "series-" (at % SERIES) } {
                polyline.stroke points=(path(line)) {}
                @for point in &line.points {
                    circle cx=(x.place(point[0])) cy=(y.place(point[1])) r="3" {}
                }
                line.stroke x1=(right + 20.0) x2=(right + 48.0) y1=(middle(at)) y2=(middle(at)) {}
                text x=(right + 56.0) y=(middle(at)) { (short(&line.label, 30)) }
            }
        }
    };
    ((bottom + 44.0).max(lines.len() as f64 * ROW), marks)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_spans_its_values_and_zero_in_round_steps() {
        let axis = Axis::new([-0.15, 0.62].into_iter(), [100.0, 600.0]);
        let ticks = Vec::from_iter(axis.ticks.iter().map(|&value| tick(value)));
        assert_eq!(ticks, ["-0.2", "0", "0.2", "0.4", "0.6", "0.8"]);
        assert_eq!(axis.place(0.3), 350.0);
        assert_eq!(Axis::new([0.0].into_iter(), [100.0, 600.0]).place(0.0), 100.0);
    }
}
