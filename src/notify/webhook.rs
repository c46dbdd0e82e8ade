//! A finding as a webhook, signed as Standard Webhooks specifies.

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{Client, RequestBuilder, Url, header::CONTENT_TYPE};
use serde_json::json;
use sha2::Sha256;

use super::courier::headline;
use crate::store::findings::outbox::Notice;

const SHORTEST_SECRET: usize = 24;

pub struct Webhook {
    url: Url,
    signer: Hmac<Sha256>,
}

impl Webhook {
    pub fn new(url: Url, secret: Option<String>) -> Result<Self> {
        let key = secret
            .and_then(|it| BASE64_STANDARD.decode(it.trim().trim_start_matches("whsec_")).ok());
        let key = key.filter(|it| it.len() >= SHORTEST_SECRET).with_context(|| {
            format!(
                "--webhook-url needs ESCI_WEBHOOK_SECRET, with {SHORTEST_SECRET} bytes or more in Base64, \
                 such as whsec_$(openssl rand -base64 32)"
            )
        })?;
        Ok(Self { url, signer: Hmac::new_from_slice(&key)? })
    }

    pub fn request(&self, client: &Client, notice: &Notice, link: &Url) -> RequestBuilder {
        let Notice { finding, kind, score, tool, .. } = notice;
        let body = json!({
            "type": "finding.created",
            "timestamp": notice.created_at,
            "data": {"id": finding, "kind": kind, "score": (f64::from(*score) * 1e4).round() / 1e4, "tool": tool, "link": link.as_str()},
            "text": format!("{} (score {score:.2}): {link}", headline(notice)),
        });
        let (id, body) = (format!("msg_{}", notice.id.simple()), body.to_string());
        let time = chrono::Utc::now().timestamp();
        let signature = self.signer.clone().chain_update(format!("{id}.{time}.{body}")).finalize();
        client
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", time)
            .header(
                "webhook-signature",
                format!("v1,{}", BASE64_STANDARD.encode(signature.into_bytes())),
            )
            .body(body)
    }
}
