//! `esci serve` and `esci openapi`.

use std::{
    io::{self, Write},
    net::IpAddr,
    path::PathBuf,
};

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::options::Runtime;
use crate::{blocking, catalog::Catalog, explain::Limits, http, service::Service};

#[derive(clap::Args)]
pub struct Serve {
    /// The address to listen on
    #[arg(long, env = "ESCI_HOST", default_value = "127.0.0.1")]
    host: IpAddr,
    /// The port to listen on; 0 picks a free one
    #[arg(long, env = "ESCI_PORT", default_value_t = 8080)]
    port: u16,
    /// A bundle's folder, to serve as the active model
    #[arg(long, env = "ESCI_BUNDLE")]
    bundle: Option<PathBuf>,
    #[command(flatten)]
    runtime: Runtime,
    #[command(flatten)]
    limits: Limits,
}

impl Serve {
    pub async fn run(self, stop: CancellationToken) -> Result<()> {
        let (loader, service) = (self.runtime.loader()?, Service::new(self.limits)?);
        let listener = TcpListener::bind((self.host, self.port)).await.with_context(|| {
            format!("cannot listen on {}:{}. Choose another --port", self.host, self.port)
        })?;
        tracing::info!("listening on http://{}", listener.local_addr()?);
        let server = axum::serve(listener, http::router(service.clone()))
            .with_graceful_shutdown(stop.clone().cancelled_owned());
        let start = async {
            let catalog =
                blocking::run(move || Catalog::load(&loader, self.bundle.as_slice())).await?;
            service.catalog.get_or_init(|| catalog);
            tracing::info!("ready");
            anyhow::Ok(())
        };
        tokio::try_join!(async { Ok(server.await?) }, async {
            stop.run_until_cancelled(start).await.unwrap_or(Ok(()))
        })?;
        Ok(())
    }
}

pub fn print_specification() -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", http::specification().to_pretty_json()?)?)
}
