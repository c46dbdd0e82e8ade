//! `esci worker`, and the flags of the worker inside `esci serve`.

use std::{net::IpAddr, sync::Arc, time::Duration};

use anyhow::Result;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{database::DatabaseOptions, options::Runtime, serve::listen};
use crate::{
    duration, http,
    model::Loader,
    store::Database,
    upstream::{Upstream, UpstreamOptions},
    worker::Worker,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Worker")]
pub struct WorkerOptions {
    /// How long a silent worker keeps its job before another may take it
    #[arg(long, env = "ESCI_LEASE", default_value = "30s", value_parser = duration::positive)]
    lease: Duration,
    #[command(flatten)]
    upstream: UpstreamOptions,
}

impl WorkerOptions {
    pub fn worker(self, database: Database, loader: Arc<Loader>) -> Result<Worker> {
        Ok(Worker {
            id: Uuid::new_v4(),
            database,
            loader,
            upstream: Upstream::new(self.upstream)?,
            lease: self.lease,
        })
    }
}

#[derive(clap::Args)]
pub struct WorkerAlone {
    /// Serve /health and /metrics on this port [default: none]
    #[arg(long, env = "ESCI_METRICS_PORT")]
    metrics_port: Option<u16>,
    /// The address to serve them on
    #[arg(long, env = "ESCI_HOST", default_value = "127.0.0.1")]
    host: IpAddr,
    #[command(flatten)]
    database: DatabaseOptions,
    #[command(flatten)]
    worker: WorkerOptions,
    #[command(flatten)]
    runtime: Runtime,
}

impl WorkerAlone {
    pub async fn run(self, stop: CancellationToken) -> Result<()> {
        let loader = self.runtime.loader()?;
        if let Some(port) = self.metrics_port {
            tokio::spawn(
                axum::serve(listen(self.host, port).await?, http::worker_router()).into_future(),
            );
        }
        let connected = self.database.connect().await?;
        let worker = self.worker.worker(connected.database.clone(), loader)?;
        if stop.run_until_cancelled(connected.watch()).await.transpose()?.is_some() {
            worker.announce().await;
            tracing::info!("ready");
            worker.run(&stop).await;
        }
        Ok(())
    }
}
