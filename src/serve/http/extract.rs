//! What handlers take from a request besides its body.

use std::sync::Arc;

use axum::{
    extract::{FromRequestParts, Query},
    http::request::Parts,
};
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use utoipa::{
    IntoParams,
    openapi::{
        ObjectBuilder, Required, Type,
        path::{Parameter, ParameterBuilder, ParameterIn},
    },
};

use super::keys::Caller;
use crate::{
    data::{Metadata, metadata::check_filter},
    problem::{Code, Problem, abridge},
    serve::service::Service,
    store::{Database, audit::filter::Filter},
};

/// The database, if it is there and answering.
pub struct Db(pub Database);

impl FromRequestParts<Arc<Service>> for Db {
    type Rejection = Problem;

    async fn from_request_parts(_: &mut Parts, service: &Arc<Service>) -> Result<Self, Problem> {
        let absent = || {
            Problem::new(
                Code::NoDatabase,
                "This route needs a database. Start esci without --no-database.",
            )
        };
        let database = service.database.clone().ok_or_else(absent)?;
        database.require_up()?;
        // Until then, what an earlier release stored may still hold secrets.
        let starting = "The server is still starting. Retry once /ready answers 200.";
        service.ready.get().ok_or_else(|| Problem::new(Code::NotReady, starting))?;
        Ok(Self(database))
    }
}

/// The SHA-256 of the header and the caller's API key, so that callers cannot meet each other's.
pub struct IdempotencyKey(pub Option<[u8; 32]>);

impl<S: Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let key = parts.headers.get("idempotency-key").filter(|key| !key.is_empty());
        let caller = parts.extensions.get::<Caller>().map_or(&[][..], |it| &it.0);
        Ok(Self(key.map(|key| Sha256::digest([caller, key.as_bytes()].concat()).into())))
    }
}

/// A digest of the caller's API key, to store. `None` on a server with no keys.
pub struct Sender(pub Option<[u8; 32]>);

impl<S: Sync> FromRequestParts<S> for Sender {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Ok(Self(parts.extensions.get::<Caller>().map(|it| Sha256::digest(it.0).into())))
    }
}

/// The start of the SHA-256 of the caller's API key, by which an operator can tell it from the others.
pub struct KeyName(pub Option<String>);

impl<S: Sync> FromRequestParts<S> for KeyName {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Ok(Self(parts.extensions.get::<Caller>().map(|it| hex::encode(&it.0[..4]))))
    }
}

impl IntoParams for IdempotencyKey {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let header =
            ParameterBuilder::new().name("Idempotency-Key").parameter_in(ParameterIn::Header);
        let header = header
            .required(Required::False)
            .schema(Some(ObjectBuilder::new().schema_type(Type::String)));
        vec![header.description(Some("A retry with the same key gets the first result.")).build()]
    }
}

/// The query string, taken apart by several readers. [`Self::finish`] refuses what none took.
/// serde_qs would read it as one type only.
pub struct Parameters(Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Parameters {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Query::try_from_uri(&parts.uri)
            .map(|Query(all)| Self(all))
            .map_err(|error| Problem::new(Code::BadRequest, error.body_text()))
    }
}

impl Parameters {
    /// Those that `T` documents.
    pub fn take<T: DeserializeOwned + IntoParams>(&mut self) -> Result<T, Problem> {
        let names: Vec<String> =
            T::into_params(|| None).into_iter().map(|parameter| parameter.name).collect();
        let taken: Vec<_> = self.0.extract_if(.., |(name, _)| names.contains(name)).collect();
        let query = serde_urlencoded::to_string(taken).map_err(Problem::internal)?;
        let deserializer =
            serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
        serde_path_to_error::deserialize(deserializer).map_err(|error| {
            Problem::invalid(format!(
                "`{}`: {}.",
                error.path(),
                abridge(&error.inner().to_string())
            ))
        })
    }

    pub fn take_filter(&mut self) -> Result<Filter, Problem> {
        let metadata = Some(self.take_metadata()?).filter(|metadata| !metadata.is_empty());
        Ok(Filter { metadata, ..self.take()? })
    }

    /// Those of the form `metadata[key]`.
    pub fn take_metadata(&mut self) -> Result<Metadata, Problem> {
        let key = |name: &str| name.strip_prefix("metadata[")?.strip_suffix(']').map(String::from);
        let mut metadata = Metadata::new();
        for (name, value) in self.0.extract_if(.., |(name, _)| key(name).is_some()) {
            if metadata.insert(key(&name).unwrap_or_default(), value).is_some() {
                return Err(Problem::invalid(format!(
                    "`{}` is given twice. Give it once.",
                    abridge(&name)
                )));
            }
        }
        check_filter(&metadata).map(|()| metadata)
    }

    pub fn finish(self) -> Result<(), Problem> {
        match self.0.first() {
            Some((name, _)) => Err(Problem::invalid(format!(
                "Unknown parameter `{}`. /docs lists them.",
                abridge(name)
            ))),
            None => Ok(()),
        }
    }
}

/// A record's or job's id from the path. Anything else there names nothing.
pub fn parse_id(text: &str) -> Result<uuid::Uuid, Problem> {
    text.parse()
        .map_err(|_| Problem::new(Code::NotFound, format!("{:?} is not an id.", abridge(text))))
}
