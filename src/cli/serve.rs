//! `esci serve`.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use clap::builder::BoolishValueParser;
use futures_util::future::OptionFuture;
use tokio_util::sync::CancellationToken;

use super::{
    database::{Connected, DatabaseOptions},
    listening::Listening,
    options::Runtime,
    worker::WorkerOptions,
};
use crate::{
    blocking, duration,
    explain::Limits,
    guard::Policy,
    jobs::Worker,
    notify::{Courier, NotifyOptions},
    serve::{
        catalog::Catalog,
        http::{self, AccessOptions, LoadOptions},
        otlp::OtlpLimits,
        service::Service,
        upkeep,
    },
};

#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    listening: Listening,
    /// The port to listen on; 0 picks a free one
    #[arg(long, env = "ESCI_PORT", default_value_t = 8080)]
    port: u16,
    /// A bundle's folder, to serve as the active model whatever the registry says
    #[arg(long, env = "ESCI_BUNDLE")]
    bundle: Option<PathBuf>,
    /// Serve /explain alone: no audit record, jobs or registry
    #[arg(long, env = "ESCI_NO_DATABASE", value_parser = BoolishValueParser::new())]
    no_database: bool,
    /// Leave jobs to other processes
    #[arg(long, env = "ESCI_NO_WORKER", value_parser = BoolishValueParser::new())]
    no_worker: bool,
    /// Keep no audit record
    #[arg(long, env = "ESCI_NO_STORE", value_parser = BoolishValueParser::new())]
    no_store: bool,
    /// How long audit records are kept: a period such as 30d, or forever
    #[arg(long, env = "ESCI_RETENTION", default_value = "forever", value_parser = retention)]
    retention: Retention,
    /// A TOML file that says from which chance of a hijack the guard asks and blocks [default: it asks from 0.5]
    #[arg(long, env = "ESCI_GUARD_POLICY")]
    guard_policy: Option<PathBuf>,
    #[command(flatten)]
    notify: NotifyOptions,
    #[command(flatten)]
    access: AccessOptions,
    #[command(flatten)]
    load: LoadOptions,
    #[command(flatten)]
    database: DatabaseOptions,
    #[command(flatten)]
    worker: WorkerOptions,
    #[command(flatten)]
    runtime: Runtime,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    otlp: OtlpLimits,
}

#[derive(Clone, Copy)]
struct Retention(Option<Duration>);

fn retention(text: &str) -> Result<Retention, String> {
    (text != "forever").then(|| duration::positive(text)).transpose().map(Retention)
}

impl Serve {
    pub async fn run(self, stop: CancellationToken) -> Result<()> {
        let access = self.access.for_address(self.listening.host)?;
        let policy = self.guard_policy.as_deref().map(Policy::read).transpose()?;
        let loader = self.runtime.loader()?;
        let listener = self.listening.on(self.port, "listening").await?;
        let courier = Courier::new(self.notify, listener.local_addr()?)?;
        self.listening.serve_metrics().await?;
        let connected = OptionFuture::from((!self.no_database).then(|| self.database.connect()))
            .await
            .transpose()?;
        let database = connected.as_ref().map(|connected| connected.database.clone());
        let worker = database
            .clone()
            .filter(|_| !self.no_worker)
            .map(|database| self.worker.worker(database, loader.clone()))
            .transpose()?;
        let service = Service::new(
            self.limits,
            self.otlp,
            policy.unwrap_or_default(),
            database,
            !self.no_store,
            self.load.request_timeout,
        )?;

        let router = http::router(service.clone(), access, self.load);
        let server = http::serve(
            listener,
            router,
            self.load.client_timeout,
            self.load.drain_timeout,
            stop.clone(),
        );
        let server = tokio::spawn(server);
        let background = async {
            let catalog = blocking::run(move || Catalog::load(loader, self.bundle.as_deref()));
            let started = stop.run_until_cancelled(async {
                start(&service, catalog.await?, &courier, connected.as_ref(), worker.as_ref()).await
            });
            if let (Some(catalog), Some(database)) = (started.await.transpose()?, &service.database)
            {
                let upkeep = stop.run_until_cancelled(upkeep::run(
                    &service,
                    database,
                    catalog,
                    &courier,
                    self.retention.0,
                ));
                tokio::join!(
                    upkeep,
                    OptionFuture::from(worker.as_ref().map(|worker| worker.run(&stop)))
                );
            }
            Ok(())
        };
        tokio::try_join!(async { Ok(server.await?) }, background).map(drop)
    }
}

/// Makes the service ready. If the database is out of reach, /explain answers meanwhile.
async fn start<'a>(
    service: &'a Service,
    catalog: Catalog,
    courier: &Courier,
    connected: Option<&Connected>,
    worker: Option<&Worker>,
) -> Result<&'a Catalog> {
    // What fails has been logged, and upkeep goes on trying it.
    let follow = async |catalog: &Catalog, connected: &Connected| {
        drop(courier.open_channels(&connected.database).await);
        drop(catalog.follow(&connected.database).await)
    };
    if let Some(connected) = connected.filter(|connected| connected.migrated) {
        follow(&catalog, connected).await;
    }
    let catalog = service.catalog.get_or_init(|| catalog);
    if let Some(connected) = connected {
        connected.watch().await?;
        follow(catalog, connected).await;
    }
    OptionFuture::from(worker.map(Worker::announce)).await;
    service.ready.get_or_init(|| ());
    tracing::info!("ready");
    Ok(catalog)
}
