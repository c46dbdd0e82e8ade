//! The models that this process has loaded, kept in step with the registry.

use std::{
    collections::VecDeque,
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::sync::watch;

use crate::{
    blocking,
    metrics::METRICS,
    model::{Bundle, Loader, Model, Reference, device_name},
    problem::{Code, Problem},
    store::{
        Database,
        models::{activations, registry},
    },
};

/// How many of the registry's models stay loaded, besides the active one.
const KEPT: usize = 8;

pub struct Catalog {
    loader: Arc<Loader>,
    /// The operator's bundle, if any, with `default` and `fast`. The rest are loaded on first use.
    local: Vec<Arc<Model>>,
    follows_the_registry: bool,
    active: watch::Sender<Arc<Model>>,
    /// The most recently used comes first.
    recent: Mutex<VecDeque<Arc<Model>>>,
    /// Held while loading, so that a burst of requests loads a model once.
    loading: tokio::sync::Mutex<()>,
    /// Held while following the registry, so that an older answer never overwrites a newer one.
    following: tokio::sync::Mutex<()>,
}

impl Catalog {
    /// Blocks until the models are warm. A `bundle` is active whatever the registry says.
    pub fn load(loader: Arc<Loader>, bundle: Option<&Path>) -> anyhow::Result<Self> {
        let bundle = bundle.map(Bundle::read).transpose()?;
        let bundles =
            bundle.iter().chain([Bundle::built_in()?]).chain(Bundle::find_built_in("fast")?);
        let local = bundles
            .map(|bundle| loader.load(bundle).map(Arc::new))
            .collect::<anyhow::Result<Vec<_>>>()?;
        publish(&local[0]);
        let active = watch::Sender::new(local[0].clone());

        let follows_the_registry = bundle.is_none();
        Ok(Self {
            loader,
            local,
            follows_the_registry,
            active,
            recent: Mutex::default(),
            loading: <_>::default(),
            following: <_>::default(),
        })
    }

    /// `wanted` is `name` or `name@version`; `None` is the active model.
    pub fn find_local(&self, wanted: Option<&str>) -> Result<Arc<Model>, Problem> {
        let Some(wanted) = wanted else { return Ok(self.active.borrow().clone()) };
        let found = self.local.iter().find(|model| model.reference.answers_to(wanted));
        found.cloned().ok_or_else(|| Reference::not_found(wanted))
    }

    /// `default`, even if the operator's bundle has that name too.
    pub fn built_in(&self) -> Result<Arc<Model>, Problem> {
        self.find_local(Some(&Bundle::built_in()?.reference().to_string()))
    }

    /// For a command, which has no database and may block while a model loads.
    pub fn find_blocking(&self, wanted: Option<&str>) -> Result<Arc<Model>, Problem> {
        let (Err(unknown), Some(wanted)) = (self.find_local(wanted), wanted) else {
            return self.find_local(wanted);
        };
        if let Some(model) = self.loaded(wanted) {
            return Ok(model);
        }
        let bundle = Bundle::find_built_in(wanted)?.ok_or(unknown)?;
        let model =
            Arc::new(self.loader.load(bundle).map_err(|error| bundle.reference().unusable(error))?);
        self.recent().push_front(model.clone());
        Ok(model)
    }

    pub async fn find(
        &self,
        wanted: Option<&str>,
        database: Option<&Database>,
    ) -> Result<Arc<Model>, Problem> {
        let (Err(unknown), Some(wanted)) = (self.find_local(wanted), wanted) else {
            return self.find_local(wanted);
        };
        if let Some(built_in) = Bundle::find_built_in(wanted)? {
            return self.fetch(None, &built_in.reference()).await;
        }
        let database = database.ok_or(unknown)?;
        let loaded = self.loaded(wanted);
        if let Some(model) = loaded.clone().filter(|_| wanted.contains('@')) {
            return Ok(model);
        }
        let newest = async {
            database.require_up()?;
            let newest = registry::resolve_within(database.patience, database, wanted).await?;
            self.fetch(Some(database), &newest).await
        };
        match (newest.await, loaded) {
            // During an outage, a name means the version that it last meant here.
            (Err(problem), Some(model)) if problem.code == Code::DatabaseUnavailable => Ok(model),
            (result, _) => result,
        }
    }

    /// Loads the registry's active model, and only then switches to it.
    pub async fn follow(&self, database: &Database) -> Result<(), Problem> {
        let _turn = self.following.lock().await;
        let wanted = activations::active(database).await?;
        if self.follows_the_registry && wanted != self.active.borrow().reference {
            let model = self.fetch(Some(database), &wanted).await?;
            publish(&model);
            self.active.send_replace(model);
        }
        Ok(())
    }

    async fn fetch(
        &self,
        database: Option<&Database>,
        reference: &Reference,
    ) -> Result<Arc<Model>, Problem> {
        let exact = reference.to_string();
        if let Some(model) = self.loaded(&exact) {
            return Ok(model);
        }
        let _turn = self.loading.lock().await;
        if let Some(model) = self.loaded(&exact) {
            return Ok(model);
        }
        let bundle = match database {
            Some(database) => registry::bundle(database, reference).await?,
            None => {
                Bundle::find_built_in(&exact)?.ok_or_else(|| Reference::not_found(&exact))?.clone()
            }
        };
        let loader = self.loader.clone();
        let load = move || loader.load(&bundle).map_err(|error| bundle.reference().unusable(error));
        let model = Arc::new(blocking::run(load).await?);
        let mut recent = self.recent();
        recent.push_front(model.clone());
        recent.truncate(KEPT);
        Ok(model)
    }

    fn loaded(&self, wanted: &str) -> Option<Arc<Model>> {
        let mut recent = self.recent();
        if let Some(at) = recent.iter().position(|model| model.reference.answers_to(wanted)) {
            recent.make_contiguous()[..=at].rotate_right(1);
        }
        let active = self.active.borrow();
        recent
            .iter()
            .chain(&self.local)
            .chain([&*active])
            .find(|model| model.reference.answers_to(wanted))
            .cloned()
    }

    fn recent(&self) -> MutexGuard<'_, VecDeque<Arc<Model>>> {
        self.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn publish(active: &Model) {
    let Reference { name, version } = &active.reference;
    tracing::info!("the active model is {}", active.reference);
    METRICS.active_model.reset();
    METRICS
        .active_model
        .with_label_values(&[name, version, &device_name(active.networks.device)])
        .set(1);
}
