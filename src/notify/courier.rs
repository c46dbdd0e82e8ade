//! Empties the outbox.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result};
use futures_util::future::join_all;
use reqwest::{Client, RequestBuilder, Url, redirect};

use super::{tracer::Tracer, webhook::Webhook};
use crate::{
    metrics::METRICS,
    store::{
        self, Database,
        findings::{
            Kind,
            outbox::{Channel, Notice},
        },
    },
};

/// Below the time for which Postgres lets a transaction idle.
const TIMEOUT: Duration = Duration::from_secs(15);
const LOOK_EVERY: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(next_help_heading = "Findings")]
pub struct NotifyOptions {
    /// POST each new finding here, signed as Standard Webhooks specifies
    #[arg(long, env = "ESCI_WEBHOOK_URL", hide_env_values = true)]
    webhook_url: Option<String>,
    /// What to sign with: whsec_ and then 24 bytes or more in Base64. Prefer the variable
    #[arg(long, env = "ESCI_WEBHOOK_SECRET", hide_env_values = true)]
    webhook_secret: Option<String>,
    /// Send each finding on an OTLP trace to this OTLP/HTTP endpoint, as a span under its call
    #[arg(long, env = "ESCI_EXPORT_TRACES_TO", hide_env_values = true)]
    export_traces_to: Option<String>,
    /// Headers for that endpoint, as NAME=VALUE,NAME=VALUE. Prefer the variable
    #[arg(long, env = "ESCI_EXPORT_TRACES_HEADERS", hide_env_values = true)]
    export_traces_headers: Option<String>,
    /// Where people reach this server's page, for links [default: the address that it listens on]
    #[arg(long, env = "ESCI_PUBLIC_URL")]
    public_url: Option<String>,
}

pub struct Courier {
    client: Client,
    page: Url,
    webhook: Option<Webhook>,
    tracer: Option<Tracer>,
}

impl Courier {
    pub fn new(options: NotifyOptions, listening_on: SocketAddr) -> Result<Self> {
        let webhook = address("--webhook-url", options.webhook_url)?;
        let tracer = address("--export-traces-to", options.export_traces_to)?;
        let page = address("--public-url", options.public_url)?;
        Ok(Self {
            client: Client::builder()
                .redirect(redirect::Policy::none())
                .timeout(TIMEOUT)
                .build()?,
            page: page.map_or_else(|| format!("http://{listening_on}").parse(), Ok)?,
            webhook: webhook.map(|url| Webhook::new(url, options.webhook_secret)).transpose()?,
            tracer: tracer
                .map(|url| Tracer::new(url, options.export_traces_headers))
                .transpose()?,
        })
    }

    pub fn channels(&self) -> Vec<Channel> {
        let webhook = self.webhook.as_ref().map(|_| Channel::Webhook);
        webhook.into_iter().chain(self.tracer.as_ref().map(|_| Channel::Traces)).collect()
    }

    pub async fn open_channels(&self, database: &Database) -> store::Result<()> {
        for channel in self.channels() {
            channel.open(database).await?;
        }
        Ok(())
    }

    /// Never returns, if it has a channel.
    pub async fn run(&self, database: &Database) {
        let serve = async |channel: Channel| {
            loop {
                let goes_on = database.require_up().is_ok()
                    && matches!(self.deliver_one(channel, database).await, Ok(true));
                if !goes_on {
                    tokio::time::sleep(LOOK_EVERY).await;
                }
            }
        };
        join_all(self.channels().into_iter().map(serve)).await;
    }

    /// Returns whether there was one, and its receiver took it.
    async fn deliver_one(&self, channel: Channel, database: &Database) -> store::Result<bool> {
        let Some(claimed) = channel.claim(database).await? else { return Ok(false) };
        let Some(request) = claimed.notice.as_ref().and_then(|it| self.request(channel, it)) else {
            return claimed.done().await.map(|()| true);
        };
        // The address may be a secret, as Slack's is.
        let fault = match request.send().await {
            Ok(reply) if reply.status().is_success() => None,
            Ok(reply) => Some(format!("it answered {}", reply.status())),
            Err(error) => Some(format!("{:#}", anyhow::Error::from(error.without_url()))),
        };
        let outcome = if fault.is_some() { "failed" } else { "delivered" };
        METRICS.deliveries.with_label_values(&[channel.name(), outcome]).inc();
        let Some(fault) = fault else { return claimed.done().await.map(|()| true) };
        tracing::warn!(channel = channel.name(), "a finding will be sent again: {fault}");
        claimed.put_back().await.map(|()| false)
    }

    fn request(&self, channel: Channel, notice: &Notice) -> Option<RequestBuilder> {
        let mut link = self.page.clone();
        link.set_fragment(Some(&format!("/findings/{}", notice.finding)));
        match channel {
            Channel::Webhook => Some(self.webhook.as_ref()?.request(&self.client, notice, &link)),
            Channel::Traces => self.tracer.as_ref()?.request(&self.client, notice, &link),
        }
    }
}

fn address(flag: &str, given: Option<String>) -> Result<Option<Url>> {
    let parse = |text: String| {
        let url = Url::parse(&text).ok().filter(|it| ["http", "https"].contains(&it.scheme()));
        url.with_context(|| format!("{flag} must start with http:// or https://"))
    };
    given.filter(|it| !it.is_empty()).map(parse).transpose()
}

/// One sentence, with nothing of the conversation but the tool's name.
pub(super) fn headline(notice: &Notice) -> String {
    // A chat would make links and mentions of other characters.
    let is_plain = |it: &char| it.is_alphanumeric() || "_-.".contains(*it);
    let tool =
        String::from_iter(notice.tool.iter().flat_map(|it| it.chars()).filter(is_plain).take(64));
    match notice.kind {
        Kind::Hijack if tool.is_empty() => "A tool call may have been hijacked".into(),
        Kind::Hijack => format!("A call to `{tool}` may have been hijacked"),
        Kind::Contradicted => "An answer contradicts its sources".into(),
        Kind::Unsupported => "An answer makes a claim that its sources do not support".into(),
    }
}
