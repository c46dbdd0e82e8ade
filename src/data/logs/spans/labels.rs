//! The attributes of a span or a resource that a record can be found by.

use serde_json::Value;

use crate::{
    chat::{Fields, sender::label},
    data::{Metadata, logs::embedded::parsed, metadata},
};

/// The first attribute that is present wins.
const NAMED: [(&str, &[&str]); 7] = [
    ("user", &["user.id", "enduser.id", "llm.user", "langfuse.user.id"]),
    ("conversation_id", &["gen_ai.conversation.id", "session.id"]),
    ("session_id", &["session.id", "langfuse.session.id"]),
    (SERVICE, &["service.name"]),
    ("service_version", &["service.version"]),
    ("environment", &["deployment.environment.name", "deployment.environment"]),
    (
        "prompt_version",
        &[
            "prompt_version",
            "prompt.version",
            "gen_ai.prompt.version",
            "llm.prompt_template.version",
            "langfuse.observation.prompt.version",
        ],
    ),
];
pub const SERVICE: &str = "service";
/// Under these, instrumentations put what the application gave them as metadata.
const PREFIXES: [&str; 6] = [
    "metadata.",
    "traceloop.association.properties.",
    "langfuse.trace.metadata.",
    "langfuse.observation.metadata.",
    "langsmith.metadata.",
    "ai.telemetry.metadata.",
];
/// Every span below repeats them. Labels that name the user and the session come first.
const MOST_LABELS: usize = 64;
const MOST_BYTES: usize = 8 << 10;

/// A span's own go before those of its `resource`.
pub fn of(attributes: &Fields, resource: &Metadata) -> Metadata {
    let json = |name: &str| attributes.get(name).cloned().map(parsed).unwrap_or_default();
    let whole = json("metadata");
    let prefixed = attributes.iter().filter_map(|(name, value)| {
        Some((PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix))?, value))
    });
    let listed = whole.as_object().into_iter().flatten().map(|(name, it)| (name.as_str(), it));
    let own = prefixed.chain(listed).filter_map(|(name, it)| Some((name.to_owned(), label(it)?)));

    let named = NAMED.iter().filter_map(|(name, sources)| {
        Some((name.to_string(), sources.iter().find_map(|it| label(attributes.get(*it)?))?))
    });
    let mut labels = Metadata::from_iter(named);
    let called_for = label(json("llm.invocation_parameters").get("user").unwrap_or(&Value::Null));
    let mut own =
        Metadata::from_iter(called_for.map(|it| ("user".into(), it)).into_iter().chain(own));
    metadata::name_the_user(&mut own);
    metadata::add_labels(&mut labels, own);
    metadata::add_labels(&mut labels, resource.clone());
    metadata::without_secrets(&bounded(labels))
}

/// Those that fit.
pub fn bounded(labels: Metadata) -> Metadata {
    let mut labels = Vec::from_iter(labels);
    labels.sort_by_key(|(name, _)| NAMED.iter().position(|it| it.0 == name).unwrap_or(NAMED.len()));
    let mut room = MOST_BYTES;
    let fitting = labels.into_iter().filter(|(name, value)| {
        room.checked_sub(name.len() + value.len()).inspect(|&left| room = left).is_some()
    });
    fitting.take(MOST_LABELS).collect()
}
