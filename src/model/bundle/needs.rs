//! The weights that a model uses besides its encoder's and those in its own files.

use std::collections::BTreeMap;

use crate::{
    files::sha256,
    model::{
        Reader,
        encoder::{hub::EncoderSource, languages},
        features::featuriser::Featuriser,
    },
    problem::NeedsNewerRelease,
};

/// By their job: a hub model's repository and revision, or a built-in file's SHA-256.
pub type Needs = BTreeMap<String, String>;

pub fn of(encoder: &EncoderSource, featuriser: Featuriser) -> Needs {
    let mut needs = Needs::new();
    if encoder.other_languages {
        needs.insert("other_languages".into(), languages::source().reference());
        needs.insert("bridge".into(), sha256(languages::BRIDGE));
    }
    if featuriser.reads() {
        needs.insert("reader".into(), Reader::source().reference());
    }
    needs
}

/// Fails unless this esci would use the very weights that are `named`.
pub fn check(named: &Needs, own: &Needs) -> Result<(), NeedsNewerRelease> {
    match named.iter().find(|(job, weights)| own.get(*job) != Some(weights)) {
        Some((job, weights)) => {
            Err(NeedsNewerRelease(format!("this esci lacks its {job}, {weights}")))
        }
        None => Ok(()),
    }
}
