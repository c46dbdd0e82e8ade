//! The models that are part of the binary.

use std::sync::LazyLock;

use anyhow::{Result, anyhow};

use super::files::Bundle;
use crate::model::encoder::hub::EncoderSource;

macro_rules! embedded {
    ($name:literal $(, $further:literal)*) => {
        embedded!($name:
            "manifest.json", "lexicon.json", "encoder.pt", "energy.pt", "interpreter.pt", "asker.pt",
            "support.safetensors", "entailer-updates.safetensors" $(, $further)*)
    };
    ($name:literal: $($file:literal),*) => {
        Bundle::from_files([$((
            $file.into(),
            include_bytes!(concat!("../../../models/", $name, "/", $file)).into(),
        )),*].into())
    };
}

impl Bundle {
    /// `default` is the first.
    pub fn all_built_in() -> Result<Vec<&'static Self>> {
        static ALL: LazyLock<Result<Vec<Bundle>>> = LazyLock::new(|| {
            Ok(vec![
                embedded!("default", "encoder-updates.safetensors")?,
                embedded!("fast")?,
                embedded!("deep", "encoder-updates.safetensors")?,
            ])
        });
        let all = ALL.as_ref().map_err(|error| anyhow!("a built-in model: {error:#}"))?;
        Ok(all.iter().collect())
    }

    /// `default`.
    pub fn built_in() -> Result<&'static Self> {
        Ok(Self::all_built_in()?[0])
    }

    /// One whose encoder has the same weights, but for its updates.
    pub fn built_in_like(encoder: &EncoderSource) -> Result<Option<&'static Self>> {
        Ok(Self::all_built_in()?.into_iter().find(|it| {
            let own = &it.manifest.encoder;
            own.repository == encoder.repository && own.words_only == encoder.words_only
        }))
    }

    /// Itself if it has weights for support, or else the built-in model that lends it some.
    pub fn judge_of_support(&self) -> Result<&Self> {
        match self.manifest.support {
            Some(_) => Ok(self),
            None => Self::built_in_like(&self.manifest.encoder)?.map_or_else(Self::built_in, Ok),
        }
    }

    /// `wanted` is `name` or `name@version`.
    pub fn find_built_in(wanted: &str) -> Result<Option<&'static Self>> {
        Ok(Self::all_built_in()?.into_iter().find(|bundle| bundle.reference().answers_to(wanted)))
    }
}
