//! One file for each thing that `--measure` names, and what they need.

pub mod agreement;
pub mod diagnostics;
pub mod energies;
pub mod faithfulness;
pub mod labelled;
pub mod marked;
pub mod plausibility;
pub mod trial;
pub mod unrelated;
