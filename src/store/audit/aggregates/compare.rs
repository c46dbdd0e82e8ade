//! What moved between two sets of records, such as those of two prompt versions.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use sqlx::{FromRow, types::Json};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::{
    sentences::{self, SPARE},
    shift::{Parts, Shift, shifts},
    tally::USAGES,
};
use crate::{
    blocking,
    explain::OriginRole,
    problem::Problem,
    store::{
        Result,
        audit::{
            by_metadata,
            facts::{self, SentenceKey, Source, Usage},
            filter::Filter,
        },
        postgres::database::Database,
    },
    text::is_boilerplate,
};

const MOST_RECORDS: i64 = 5000;
const LISTED: usize = 25;
const ORIGINS: [OriginRole; 6] = [
    OriginRole::System,
    OriginRole::User,
    OriginRole::Assistant,
    OriginRole::Tool,
    OriginRole::ToolDefinition,
    OriginRole::Document,
];

#[derive(Clone, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Sides {
    /// `llm`, `model`, or `metadata[key]`.
    #[param(example = "metadata[prompt_version]")]
    by: String,
    /// Its value on the one side.
    a: String,
    /// Its value on the other.
    b: String,
}

#[derive(Serialize, ToSchema)]
pub struct Comparison {
    a: Side,
    b: Side,
    /// The recurring sentences whose influence rose the most; at most 25.
    gained: Vec<SentenceShift>,
    lost: Vec<SentenceShift>,
    /// Among the records that have verdicts, the share with an unsupported sentence. Null if a side has none.
    #[schema(required)]
    unsupported: Option<Shift>,
    /// The share of tool calls that have each origin. Empty if a side has no call.
    actions: Vec<OriginShift>,
}

#[derive(Serialize, ToSchema)]
pub struct Side {
    value: String,
    /// The newest that match; at most 5,000.
    records: usize,
    /// Records of one trace, or outside a trace of one prompt, count as one.
    conversations: usize,
}

#[derive(Serialize, ToSchema)]
pub struct SentenceShift {
    #[schema(value_type = String)]
    key: SentenceKey,
    text: String,
    source: Source,
    #[serde(flatten)]
    influence: Shift,
}

#[derive(Serialize, ToSchema)]
pub struct OriginShift {
    origin: OriginRole,
    #[serde(flatten)]
    share: Shift,
}

#[derive(FromRow)]
struct Row {
    id: Uuid,
    sentences: Vec<u8>,
    sent: Option<Vec<u8>>,
    conversation: String,
    is_weak: Option<bool>,
    actions: Option<Json<Vec<Call>>>,
}

#[derive(Deserialize)]
struct Call {
    origin: Option<OriginRole>,
}

/// One side's records, by conversation.
type Conversations = BTreeMap<String, Vec<Row>>;

impl Row {
    fn usages(&self) -> impl Iterator<Item = Usage> {
        facts::usages(&self.sentences, self.sent.as_deref().unwrap_or_default())
    }
}

impl Sides {
    fn filter(&self, shared: &Filter, value: &str) -> Result<Filter> {
        let mut filter = shared.clone();
        let key = self.by.strip_prefix("metadata[").and_then(|it| it.strip_suffix(']'));
        let replaced = match (self.by.as_str(), key) {
            ("llm", _) => filter.llm.replace(value.into()),
            ("model", _) => filter.model.replace(value.into()),
            (_, Some(key)) => {
                filter.metadata.get_or_insert_default().insert(key.into(), value.into())
            }
            _ => return Err(Problem::invalid("`by` must be `llm`, `model` or `metadata[key]`.")),
        };
        replaced.map_or(Ok(filter), |_| {
            Err(Problem::invalid("A filter fixes what `by` varies. Leave that filter out."))
        })
    }
}

pub async fn between(database: &Database, filter: &Filter, sides: Sides) -> Result<Comparison> {
    let a = fetch(database, &sides.filter(filter, &sides.a)?).await?;
    let b = fetch(database, &sides.filter(filter, &sides.b)?).await?;
    let (mut comparison, moved) = blocking::run(move || {
        let side = |value, all: &Conversations| Side {
            value,
            records: all.values().map(Vec::len).sum(),
            conversations: all.len(),
        };
        let both = [&a, &b];
        let unsupported = measure(both, 1, |row, into| {
            into.whole += f64::from(row.is_weak.is_some());
            into.parts.extend((row.is_weak == Some(true)).then_some((0, 1.0)));
        });
        let actions = measure(both, ORIGINS.len(), |row, into| {
            for call in row.actions.iter().flat_map(|it| &it.0) {
                into.whole += 1.0;
                into.parts.extend(
                    ORIGINS.iter().position(|it| Some(*it) == call.origin).map(|at| (at, 1.0)),
                );
            }
        });
        let actions = ORIGINS.into_iter().zip(actions).filter(|(_, it)| it.a + it.b > 0.0);
        let comparison = Comparison {
            a: side(sides.a, &a),
            b: side(sides.b, &b),
            gained: Vec::new(),
            lost: Vec::new(),
            unsupported: unsupported.first().copied(),
            actions: actions.map(|(origin, share)| OriginShift { origin, share }).collect(),
        };
        Result::Ok((comparison, influences(both)))
    })
    .await?;
    let mut texts =
        sentences::texts(database, moved.iter().map(|(key, record, _)| (*key, *record)).collect())
            .await?;
    for (key, _, influence) in moved {
        let list =
            if influence.change > 0.0 { &mut comparison.gained } else { &mut comparison.lost };
        let readable =
            texts.remove(&key).filter(|(text, _)| list.len() < LISTED && !is_boilerplate(text));
        list.extend(readable.map(|(text, source)| SentenceShift { key, text, source, influence }));
    }
    Ok(comparison)
}

async fn fetch(database: &Database, filter: &Filter) -> Result<Conversations> {
    let mut query = filter.without_metadata().select_once(&format!(
        "{USAGES} AS sent, coalesce(trace_id, encode(prompt_digest, 'hex')) AS conversation, actions,
        CASE WHEN verdicts IS NOT NULL THEN support < 0.5 END AS is_weak"
    ));
    by_metadata::narrow_page(database, filter, &mut query).await?;
    query.push(" ORDER BY id DESC LIMIT ").push_bind(MOST_RECORDS);
    let mut conversations = Conversations::new();
    for row in query.build_query_as::<Row>().persistent(false).fetch_all(database.pool()).await? {
        conversations.entry(row.conversation.clone()).or_default().push(row);
    }
    Ok(conversations)
}

fn measure(
    sides: [&Conversations; 2],
    shares: usize,
    count: impl Fn(&Row, &mut Parts),
) -> Vec<Shift> {
    let parts = |rows: &Vec<Row>| {
        let mut parts = Parts::default();
        rows.iter().for_each(|row| count(row, &mut parts));
        parts
    };
    shifts(sides.map(|side| side.values().map(parts).collect()), shares)
}

/// The recurring sentences that moved, the furthest first, each with a record that holds it.
fn influences(sides: [&Conversations; 2]) -> Vec<(SentenceKey, Uuid, Shift)> {
    struct Seen {
        record: Uuid,
        times: u32,
        change: f64,
    }
    let mut all = HashMap::new();
    for (side, sign) in sides.into_iter().zip([-1.0, 1.0]) {
        let records = side.values().map(Vec::len).sum::<usize>() as f64;
        for row in side.values().flatten() {
            for usage in row.usages().filter(|it| it.score > 0.0) {
                let seen =
                    all.entry(usage.key).or_insert(Seen { record: row.id, times: 0, change: 0.0 });
                seen.times += 1;
                seen.change += sign * f64::from(usage.score) / records;
            }
        }
    }
    let mut moved =
        Vec::from_iter(all.into_iter().filter(|(_, it)| it.times > 1 && it.change.abs() > 1e-4));
    moved.sort_by(|a, b| b.1.change.abs().total_cmp(&a.1.change.abs()).then(a.0.cmp(&b.0)));
    moved.truncate(2 * LISTED + SPARE);
    let numbers: HashMap<_, _> =
        moved.iter().enumerate().map(|(at, (key, _))| (*key, at)).collect();
    let shifts = measure(sides, moved.len(), |row, into| {
        into.whole += f64::from(row.usages().next().is_some());
        into.parts
            .extend(row.usages().filter_map(|it| Some((*numbers.get(&it.key)?, it.score.into()))));
    });
    moved.into_iter().zip(shifts).map(|((key, seen), shift)| (key, seen.record, shift)).collect()
}
