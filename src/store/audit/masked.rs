//! Explanations as they are stored, with the secrets of their request masked.

use std::borrow::Cow;

use serde::{Serialize, de::DeserializeOwned};

use crate::{explain::Trace, secrets::Secrets, store::Result};

pub fn trace<'a>(whole: &'a Trace, secrets: Option<&Secrets>) -> Result<Cow<'a, Trace>> {
    let Some(secrets) = secrets else { return Ok(Cow::Borrowed(whole)) };
    let mut masked = whole.sentences.clone();
    secrets.mask_together(masked.iter_mut().filter_map(|it| it.text.as_mut()).collect());
    Ok(Cow::Owned(Trace {
        model: whole.model.clone(),
        sentences: every_string(&masked, secrets)?,
        turns: whole.turns.iter().map(|it| every_string(it, secrets)).collect::<Result<_>>()?,
    }))
}

/// A document's id may hold one too, as an address does.
fn every_string<T: Serialize + DeserializeOwned>(value: &T, secrets: &Secrets) -> Result<T> {
    let mut json = serde_json::to_value(value)?;
    secrets.mask_json(&mut json);
    Ok(serde_json::from_value(json)?)
}
