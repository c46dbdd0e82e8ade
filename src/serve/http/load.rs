//! Keeps the server's work bounded: a queue of fixed size, and time limits.

use std::{num::NonZeroU16, sync::Arc, time::Duration};

use axum::{
    body::{Body, Bytes},
    extract::{MatchedPath, Request, State},
    http::Method,
    middleware::Next,
    response::Response,
};
use futures_util::{Stream, StreamExt, stream};
use prometheus::IntGauge;
use tokio::{sync::Semaphore, time::timeout};

use super::{arriving::Arriving, guard, otlp};
use crate::{
    duration,
    metrics::METRICS,
    problem::{Code, Problem},
};

/// A request takes one more place in the queue for each this many bytes, up to half of them all.
const BYTES_PER_PLACE: usize = 16 << 10;
/// The last quarter of the queue is for requests that need at most this many.
const FEW_PLACES: usize = 4;
/// Bodies that are still arriving may hold as much as this many of the largest.
const ARRIVING_BODIES: usize = 16;
const ARRIVING_EXPORTS: usize = 2;
/// Places for exports to /v1/traces. Each may unpack to --max-otlp-bytes.
const EXPORT_PLACES: usize = 8;
const EXPORT_BYTES_PER_PLACE: usize = 8 << 20;
/// Their work grows with the data, and has a limit of its own or none.
const UNTIMED: [(Method, &str); 4] = [
    (Method::POST, UPLOAD),
    (Method::POST, "/datasets/{name}/fill"),
    (Method::DELETE, "/datasets/{name}"),
    (Method::DELETE, "/explanations"),
];
const UPLOAD: &str = "/datasets/{name}/pairs";

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Load")]
pub struct LoadOptions {
    /// Places in the queue for /explain, and in that for the guard; a request takes one, and one more for each 16 KiB
    #[arg(long, env = "ESCI_QUEUE", default_value = "128")]
    queue: NonZeroU16,
    /// How long a client may take to send a request, or stay silent
    #[arg(long, env = "ESCI_CLIENT_TIMEOUT", default_value = "30s", value_parser = duration::positive)]
    pub client_timeout: Duration,
    /// How long a request may take
    #[arg(long, env = "ESCI_REQUEST_TIMEOUT", default_value = "2m", value_parser = duration::positive)]
    pub request_timeout: Duration,
    /// How long requests under way may go on after SIGTERM
    #[arg(long, env = "ESCI_DRAIN_TIMEOUT", default_value = "1m", value_parser = duration::positive)]
    pub drain_timeout: Duration,
}

pub struct Load {
    options: LoadOptions,
    explain: Door,
    /// Each has its own, so that none takes the places of another.
    guard: Door,
    otlp: Door,
}

struct Door {
    arriving: Arriving,
    queue: Semaphore,
    places: usize,
    bytes_per_place: usize,
    max_bytes: usize,
    flag: &'static str,
    /// Of the places that are taken.
    gauge: Option<&'static IntGauge>,
}

/// Places in the queue, which are given back when this is dropped.
struct Places<'a>(&'a Door, usize);

impl Drop for Places<'_> {
    fn drop(&mut self) {
        self.0.queue.add_permits(self.1);
        self.0.gauge.inspect(|gauge| gauge.sub(self.1 as i64));
    }
}

impl Load {
    pub fn new(options: LoadOptions, max_body_bytes: usize, max_otlp_bytes: usize) -> Self {
        let places = options.queue.get().into();
        let door = |gauge| Door {
            arriving: Arriving::new(max_body_bytes.saturating_mul(ARRIVING_BODIES)),
            queue: Semaphore::new(places),
            places,
            bytes_per_place: BYTES_PER_PLACE,
            max_bytes: max_body_bytes,
            flag: "--max-body-bytes",
            gauge,
        };
        let otlp = Door {
            arriving: Arriving::new(max_otlp_bytes.saturating_mul(ARRIVING_EXPORTS)),
            queue: Semaphore::new(EXPORT_PLACES),
            places: EXPORT_PLACES,
            bytes_per_place: EXPORT_BYTES_PER_PLACE,
            max_bytes: max_otlp_bytes,
            flag: "--max-otlp-bytes",
            gauge: None,
        };
        Self { options, explain: door(Some(&METRICS.queue_places)), guard: door(None), otlp }
    }
}

impl Door {
    /// A refused body is still read, or its sender would get a reset and not the refusal.
    async fn read(&self, body: Body) -> Result<Vec<u8>, Problem> {
        let mut chunks = body.into_data_stream();
        let arrival = self.arriving.begin();
        let mut size = 0;
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|error| {
                Problem::new(Code::BadRequest, format!("Cannot read the body: {error}."))
            })?;
            size += chunk.len();
            if size > self.max_bytes {
                arrival.take();
            }
            arrival.add(&chunk);
            if size / 16 > self.max_bytes {
                break;
            }
        }
        if size > self.max_bytes {
            let Self { max_bytes, flag, .. } = self;
            let detail = format!(
                "The body is over the limit of {max_bytes} bytes. Send less, or raise {flag}."
            );
            return Err(Problem::new(Code::BodyTooLarge, detail));
        }
        arrival.take().ok_or_else(full)
    }

    /// Only a body that has arrived gets places, so slow senders hold none.
    fn admit(&self, bytes: usize) -> Result<Places<'_>, Problem> {
        let count = (bytes / self.bytes_per_place).min(self.places / 2) + 1;
        let is_small = count <= FEW_PLACES.min(self.places / 8).max(1);
        let kept_free = if is_small { 0 } else { self.places / 4 };
        if self.queue.available_permits() < count + kept_free {
            return Err(full());
        }
        self.queue.try_acquire_many(count as u32).map_err(|_| full())?.forget();
        self.gauge.inspect(|gauge| gauge.add(count as i64));
        Ok(Places(self, count))
    }
}

fn full() -> Problem {
    Problem::new(Code::Overloaded, "The queue is full. Retry after a pause, or add replicas.")
}

/// Every body but an upload reaches its handler whole, and within the limit.
pub async fn bound(
    State(load): State<Arc<Load>>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let (parts, body) = request.into_parts();
    let route = parts.extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str);
    let patience = load.options.client_timeout;
    let limit = load.options.request_timeout;
    let timed = !UNTIMED.contains(&(parts.method.clone(), route));
    let (door, is_queued) = match route {
        otlp::ROUTE => (&load.otlp, true),
        _ if guard::ROUTES.contains(&route) => (&load.guard, true),
        _ => (&load.explain, route == "/explain" || route.starts_with("/explain/")),
    };
    let (body, _places) = match route {
        UPLOAD => (Body::from_stream(impatient(body, patience)), None),
        _ => {
            let bytes = timeout(patience, door.read(body)).await.map_err(|_| slow_client())??;
            let places = is_queued.then(|| door.admit(bytes.len())).transpose()?;
            (bytes.into(), places)
        }
    };
    let response = next.run(Request::from_parts(parts, body));
    if !timed {
        return Ok(response.await);
    }
    let detail = "The request took too long. Send less, or raise --request-timeout.";
    timeout(limit, response).await.map_err(|_| Problem::new(Code::TimedOut, detail))
}

/// An upload may take any time, so long as it never pauses for longer than `patience`.
fn impatient(body: Body, patience: Duration) -> impl Stream<Item = Result<Bytes, axum::BoxError>> {
    stream::try_unfold(body.into_data_stream(), move |mut chunks| async move {
        let chunk = timeout(patience, chunks.next()).await.map_err(|_| slow_client())?;
        Ok(chunk.transpose()?.map(|chunk| (chunk, chunks)))
    })
}

fn slow_client() -> Problem {
    Problem::new(
        Code::SlowClient,
        "The body took too long to arrive. Send it faster, or raise --client-timeout.",
    )
}
