//! API keys, and what each route asks of one.

use anyhow::{Result, bail, ensure};
use axum::http::{HeaderMap, Method, header::AUTHORIZATION};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::guard;
use crate::problem::{Code, Problem};

const SHORTEST: usize = 16;
/// The probes, and files that are the same on every server.
const PUBLIC: [&str; 5] = ["/health", "/ready", "/openapi.json", "/docs", "/"];
const PUBLIC_FOLDERS: [&str; 2] = ["/docs/", "/web/"];

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Explain,
    Read,
    Admin,
}

impl Scope {
    pub fn name(self) -> &'static str {
        match self {
            Self::Explain => "explain",
            Self::Read => "read",
            Self::Admin => "admin",
        }
    }

    /// A route that is added later is closed until it is listed as public.
    pub fn needed(method: &Method, route: &str) -> Option<Self> {
        if PUBLIC.contains(&route) || PUBLIC_FOLDERS.iter().any(|folder| route.starts_with(folder))
        {
            return None;
        }
        Some(match (method, route) {
            (
                _,
                "/explain" | "/explain/batch" | "/explain/trace" | "/explain/recognise"
                | "/v1/traces",
            ) => Self::Explain,
            _ if guard::ROUTES.contains(&route) => Self::Explain,
            (&Method::GET | &Method::HEAD, _) | (_, "/guard/replay") => Self::Read,
            _ => Self::Admin,
        })
    }
}

/// The SHA-256 of the key that a request was admitted with.
#[derive(Clone, Copy)]
pub struct Caller(pub [u8; 32]);

/// Each key's SHA-256, so that comparing takes the same time whatever the lengths.
#[derive(Default)]
pub struct Keys(Vec<([u8; 32], Vec<Scope>)>);

impl Keys {
    /// Adds entries of the form `KEY:scope+scope`. No error quotes one, since it may be a key.
    pub fn add(&mut self, text: &str) -> Result<()> {
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let entries =
            lines.flat_map(|line| line.split(',')).map(str::trim).filter(|it| !it.is_empty());
        let before = self.0.len();
        for (entry, number) in entries.zip(1..) {
            let Some((key, names)) = entry.rsplit_once(':') else {
                bail!(
                    "key {number} has no scopes. Write KEY:explain, KEY:explain+read or KEY:admin"
                );
            };
            let key = key.trim();
            ensure!(
                key.len() >= SHORTEST && key.bytes().all(|byte| byte.is_ascii_graphic()),
                "key {number} must be at least {SHORTEST} ASCII characters, with no spaces"
            );
            let scope = |name: &str| {
                let all = [Scope::Explain, Scope::Read, Scope::Admin];
                all.into_iter().find(|scope| scope.name().eq_ignore_ascii_case(name.trim()))
            };
            let Some(scopes) = names.split('+').map(scope).collect() else {
                bail!("key {number} has a scope other than explain, read and admin");
            };
            self.0.push((Sha256::digest(key).into(), scopes));
        }
        ensure!(self.0.len() > before, "it holds no key");
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn admit(&self, headers: &HeaderMap, needed: Scope) -> Result<Caller, Problem> {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let bearer = header(AUTHORIZATION.as_str()).and_then(|value| {
            value.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        });
        let refuse = |code, detail: &str| Err(Problem::new(code, detail));
        let Some(key) = bearer.map(|(_, key)| key).or_else(|| header("x-api-key")) else {
            return refuse(
                Code::Unauthorized,
                "This route needs a key. Send `Authorization: Bearer KEY`.",
            );
        };
        let given = Sha256::digest(key.trim());
        let matching = self.0.iter().filter(|(digest, _)| digest.ct_eq(&given).into());
        let scopes = Vec::from_iter(matching.flat_map(|(_, scopes)| scopes));
        if scopes.is_empty() {
            refuse(Code::Unauthorized, "This server knows no such key. Ask its operator for one.")
        } else if scopes.contains(&&needed) || scopes.contains(&&Scope::Admin) {
            Ok(Caller(given.into()))
        } else {
            refuse(
                Code::MissingScope,
                &format!("This route needs a key with the `{}` scope.", needed.name()),
            )
        }
    }
}
