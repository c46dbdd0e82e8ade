//! Work in the background: one file for each kind of job, and the worker that runs them.

mod ablations;
mod attempt;
mod collect;
mod eval;
mod explain;
mod focus;
mod gate;
mod ground;
mod inquiry;
mod likeness;
mod prune;
mod reporter;
mod schedule;
mod spec;
mod submission;
mod survey;
mod training;
mod verify;
mod worker;

pub use schedule::ScheduleSpec;
pub use spec::{JobKind, JobRequest};
pub use submission::submit;
pub use verify::Checked;
pub use worker::Worker;
