//! Who may call. With keys, a key decides. Without them the server trusts its network, and only
//! keeps out web pages from elsewhere, which a browser on that network would let in.

use std::{io::Read, net::IpAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use axum::{
    extract::{Request, State},
    http::{
        HeaderName, HeaderValue, Method,
        header::{AUTHORIZATION, CONTENT_DISPOSITION, CONTENT_TYPE, HOST, ORIGIN, RETRY_AFTER},
        uri::Authority,
    },
    middleware::Next,
    response::Response,
};
use clap::builder::BoolishValueParser;
use tower_http::cors::CorsLayer;

use super::keys::{Caller, Keys, Scope};
use crate::{
    files,
    problem::{Code, Problem},
};

#[derive(clap::Args)]
#[command(next_help_heading = "Access")]
pub struct AccessOptions {
    /// Keys with their scopes, as KEY:explain+read,KEY:admin. A flag shows in the process list, so
    /// prefer the variable or a file
    #[arg(long, env = "ESCI_API_KEYS", hide_env_values = true)]
    api_keys: Option<String>,
    /// A file of such keys, one to a line
    #[arg(long, env = "ESCI_API_KEYS_FILE")]
    api_keys_file: Option<PathBuf>,
    /// Listen beyond loopback with no keys, so that anyone who can connect may read and spend
    #[arg(long, env = "ESCI_ALLOW_NO_KEYS", value_parser = BoolishValueParser::new())]
    allow_no_keys: bool,
    /// With no keys: the names, besides localhost, by which callers reach this server
    #[arg(long, env = "ESCI_ALLOWED_HOSTS", value_delimiter = ',')]
    allowed_hosts: Vec<String>,
    /// The origins of dashboards that call from a browser, such as https://audit.example.com
    #[arg(long, env = "ESCI_CORS_ORIGINS", value_delimiter = ',')]
    cors_origins: Vec<String>,
}

pub struct Access {
    keys: Keys,
    on_loopback: bool,
    hosts: Vec<String>,
    origins: Vec<HeaderValue>,
}

impl AccessOptions {
    pub fn for_address(&self, address: IpAddr) -> Result<Access> {
        let mut keys = Keys::default();
        let on_loopback = address.to_canonical().is_loopback();
        if let Some(text) = &self.api_keys {
            keys.add(text).context("cannot use --api-keys")?;
        }
        if let Some(path) = &self.api_keys_file {
            let mut add = || {
                let mut bytes = Vec::new();
                files::normalised(files::open(path)?).read_to_end(&mut bytes)?;
                keys.add(&files::decode(&bytes))
            };
            add().with_context(|| format!("cannot use the keys in {}", path.display()))?;
        }
        ensure!(
            on_loopback || !keys.is_empty() || self.allow_no_keys,
            "{address} is open to other machines, and there are no keys. Set ESCI_API_KEYS, or pass --allow-no-keys"
        );
        let tidy = |texts: &[String]| {
            Vec::from_iter(
                texts.iter().map(|text| text.trim().to_lowercase()).filter(|text| !text.is_empty()),
            )
        };
        let origins = tidy(&self.cors_origins)
            .into_iter()
            .map(|text| origin(&text))
            .collect::<Result<_>>()?;
        Ok(Access { keys, on_loopback, hosts: tidy(&self.allowed_hosts), origins })
    }
}

/// As a browser would send it.
fn origin(text: &str) -> Result<HeaderValue> {
    let url = reqwest::Url::parse(text).ok();
    let url = url.filter(|url| url.origin().is_tuple() && url.path() == "/" && !text.contains('*'));
    let url = url.with_context(|| {
        format!("--cors-origins has {text:?}, which is not like https://audit.example.com")
    })?;
    Ok(url.origin().ascii_serialization().parse()?)
}

impl Access {
    pub(super) fn cors(&self) -> Option<CorsLayer> {
        let [api_key, once, id, trace, state] =
            ["x-api-key", "idempotency-key", "x-request-id", "traceparent", "tracestate"]
                .map(HeaderName::from_static);
        let layer = CorsLayer::new()
            .allow_origin(self.origins.clone())
            .allow_methods([Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE])
            .allow_headers([AUTHORIZATION, CONTENT_TYPE, api_key, once, id.clone(), trace, state])
            .expose_headers([RETRY_AFTER, CONTENT_DISPOSITION, id])
            .max_age(Duration::from_mins(10));
        (!self.origins.is_empty()).then_some(layer)
    }

    fn admit(&self, request: &Request) -> Result<Option<Caller>, Problem> {
        let path = request.uri().path();
        let headers = request.headers();
        if !self.keys.is_empty() {
            return Scope::needed(request.method(), path)
                .map(|scope| self.keys.admit(headers, scope))
                .transpose();
        }
        let host =
            headers.get(HOST).map(|host| String::from_utf8_lossy(host.as_bytes()).to_lowercase());
        let is_own = |origin: &HeaderValue| {
            let authority =
                origin.to_str().ok().and_then(|origin| Some(origin.split_once("://")?.1));
            self.origins.contains(origin) || (authority.is_some() && authority == host.as_deref())
        };
        let fault = if ["/health", "/ready"].contains(&path) {
            return Ok(None);
        } else if !host.as_deref().is_none_or(|host| self.goes_by(host)) {
            "This server has no keys, and does not go by the name in `Host`. Add it to --allowed-hosts."
        } else if !headers.get(ORIGIN).is_none_or(is_own) {
            "This server has no keys, and does not know the page in `Origin`. Add it to --cors-origins."
        } else {
            return Ok(None);
        };
        Err(Problem::new(Code::ForeignOrigin, fault))
    }

    /// A page can point a name of its own at this server, but not an address.
    fn goes_by(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host();
        let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
        name == "localhost"
            || address
                .is_ok_and(|address| address.to_canonical().is_loopback() || !self.on_loopback)
            || self.hosts.iter().any(|allowed| allowed == name || allowed == host)
    }
}

pub async fn guard(
    State(access): State<Arc<Access>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    if let Some(caller) = access.admit(&request)? {
        request.extensions_mut().insert(caller);
    }
    Ok(next.run(request).await)
}
