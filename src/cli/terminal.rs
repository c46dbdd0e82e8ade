//! Shows long work: a bar on a terminal, and an occasional line anywhere else.

use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use crate::{
    progress,
    train::{Observer, Point},
};

const LINE_EVERY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Display {
    bar: Option<(ProgressBar, Instant)>,
}

impl Observer for Display {
    fn progress(&mut self, stage: &str, done: usize, total: usize) {
        let (done, total) = (done as u64, total as u64);
        self.bar.take_if(|(bar, _)| bar.prefix() != stage);
        let (bar, reported) = self.bar.get_or_insert_with(|| {
            (progress::steps(stage, total).with_position(done), Instant::now())
        });
        bar.set_length(total);
        bar.set_position(done);
        if bar.is_hidden() && reported.elapsed() > LINE_EVERY {
            *reported = Instant::now();
            tracing::info!("{stage}: {done} of {total}");
        }
    }
}

impl Display {
    pub fn point(&self, point: &Point) {
        let show = |loss: Option<f64>| loss.map_or("none".into(), |loss| format!("{loss:.4}"));
        let (training, validation) = (show(point.training_loss), show(point.validation_loss));
        let log = || {
            tracing::info!(
                "{} step {}: training loss {training}, validation loss {validation}",
                point.stage.name(),
                point.step
            );
        };
        match &self.bar {
            Some((bar, _)) => bar.suspend(log),
            None => log(),
        }
    }
}
