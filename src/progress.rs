//! Progress bars, on standard error. They draw only on a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub fn steps(name: &str, total: u64) -> ProgressBar {
    bar(name, total, "{prefix:>12} [{bar:30}] {pos}/{len}, {eta} left {msg}")
}

pub fn bytes(name: &str, total: u64) -> ProgressBar {
    bar(name, total, "{prefix} [{bar:30}] {bytes}/{total_bytes}, {eta} left")
}

fn bar(name: &str, total: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are constants");
    ProgressBar::new(total)
        .with_style(style.progress_chars("=> "))
        .with_prefix(name.to_owned())
        .with_finish(ProgressFinish::AndClear)
}
