//! The models that a request can name.

use std::{path::PathBuf, sync::Arc};

use anyhow::Result;

use crate::{
    model::{Bundle, Loader, Model},
    problem::{Code, Problem, abridge},
};

/// The active model comes first.
pub struct Catalog(Vec<Arc<Model>>);

impl Catalog {
    /// The bundles in `folders`, then the built-in model. Blocks until all are loaded and warm.
    pub fn load(loader: &Loader, folders: &[PathBuf]) -> Result<Self> {
        let bundles = folders.iter().map(|folder| Bundle::read(folder)).chain([Bundle::built_in()]);
        Ok(Self(bundles.map(|bundle| Ok(Arc::new(loader.load(&bundle?)?))).collect::<Result<_>>()?))
    }

    pub fn active(&self) -> Arc<Model> {
        self.0[0].clone()
    }

    /// `reference` is `name` or `name@version`.
    pub fn find(&self, reference: Option<&str>) -> Result<Arc<Model>, Problem> {
        let Some(reference) = reference else { return Ok(self.active()) };
        let found = self.0.iter().find(|model| match reference.split_once('@') {
            Some((name, version)) => model.name == name && model.version == version,
            None => model.name == reference,
        });
        found.cloned().ok_or_else(|| {
            let detail = format!(
                "`model`: there is no model {:?}. Leave it out to use the active one.",
                abridge(reference)
            );
            Problem::new(Code::ModelNotFound, detail)
        })
    }
}
