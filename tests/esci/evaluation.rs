//! `esci eval` and the `eval` job.
