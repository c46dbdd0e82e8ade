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
/// A sentence was added or removed if one side sends it at least this often, and the other at most.
const MOSTLY_SENT: f64 = 0.5;
const HARDLY_SENT: f64 = 0.05;
const LEAST_CHANGE: f64 = 1e-4;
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
    /// The sentences that most prompts on side `b` have and hardly any on side `a`, and the reverse.
    /// The most influential first; at most 25 of each.
    added: Vec<SentenceShift>,
    removed: Vec<SentenceShift>,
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

struct Moved {
    key: SentenceKey,
    /// One that holds it.
    record: Uuid,
    /// 0 or 1, if only that side sends it.
    only_side: Option<usize>,
    influence: Shift,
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
            added: Vec::new(),
            removed: Vec::new(),
            gained: Vec::new(),
            lost: Vec::new(),
            unsupported: unsupported.first().copied(),
            actions: actions.map(|(origin, share)| OriginShift { origin, share }).collect(),
        };
        Result::Ok((comparison, influences(both)))
    })
    .await?;
    let mut texts =
        sentences::texts(database, moved.iter().map(|it| (it.key, it.record)).collect()).await?;
    for Moved { key, only_side, influence, .. } in moved {
        let Some((text, source)) = texts.remove(&key) else { continue };
        let Comparison { added, removed, gained, lost, .. } = &mut comparison;
        let changed = only_side.map(|side| if side == 0 { removed } else { added });
        let has_moved = influence.change.abs() > LEAST_CHANGE && !is_boilerplate(&text);
        let moved = has_moved.then_some(if influence.change > 0.0 { gained } else { lost });
        for list in changed.into_iter().chain(moved).filter(|it| it.len() < LISTED) {
            list.push(SentenceShift { key, text: text.clone(), source, influence });
        }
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

/// The recurring sentences that were added, removed or moved, the furthest first.
fn influences(sides: [&Conversations; 2]) -> Vec<Moved> {
    struct Seen {
        record: Uuid,
        times: u32,
        /// The share of each side's records that hold it.
        sent: [f64; 2],
        change: f64,
    }
    let mut all = HashMap::new();
    for (number, (side, sign)) in sides.into_iter().zip([-1.0, 1.0]).enumerate() {
        let records = side.values().map(Vec::len).sum::<usize>() as f64;
        for row in side.values().flatten() {
            for usage in row.usages() {
                let new = Seen { record: row.id, times: 0, sent: [0.0; 2], change: 0.0 };
                let seen = all.entry(usage.key).or_insert(new);
                seen.times += 1;
                seen.sent[number] += 1.0 / records;
                seen.change += sign * f64::from(usage.score) / records;
            }
        }
    }
    let has_both = sides.iter().all(|it| !it.is_empty());
    let only_side = |it: &Seen| {
        (0..2).find(|&at| has_both && it.sent[at] >= MOSTLY_SENT && it.sent[1 - at] <= HARDLY_SENT)
    };
    all.retain(|_, it| it.times > 1 && (it.change.abs() > LEAST_CHANGE || only_side(it).is_some()));
    let mut moved = Vec::from_iter(all);
    moved.sort_by(|a, b| b.1.change.abs().total_cmp(&a.1.change.abs()).then(a.0.cmp(&b.0)));
    let mut room = [2 * LISTED + SPARE, LISTED, LISTED];
    moved.retain(|(_, it)| {
        let room = &mut room[only_side(it).map_or(0, |side| side + 1)];
        std::mem::replace(room, room.saturating_sub(1)) > 0
    });
    let numbers: HashMap<_, _> =
        moved.iter().enumerate().map(|(at, (key, _))| (*key, at)).collect();
    let shifts = measure(sides, moved.len(), |row, into| {
        into.whole += f64::from(row.usages().next().is_some());
        into.parts
            .extend(row.usages().filter_map(|it| Some((*numbers.get(&it.key)?, it.score.into()))));
    });
    let of = |((key, seen), influence): ((_, Seen), _)| Moved {
        key,
        record: seen.record,
        only_side: only_side(&seen),
        influence,
    };
    moved.into_iter().zip(shifts).map(of).collect()
}
