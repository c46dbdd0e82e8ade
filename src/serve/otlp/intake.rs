//! Commits an export's calls to an LLM, before it is acknowledged. It is read and committed a few
//! spans at a time, so that it is never all in memory.

use std::sync::Arc;

use axum::body::Bytes;
use sha2::{Digest, Sha256};

use super::{
    OtlpLimits,
    export::{Export, Spans},
    wire::Encoding,
};
use crate::{
    blocking,
    chat::Fields,
    data::{
        Pair,
        logs::{
            self,
            spans::{self, TracedSpan, labels::SERVICE},
        },
    },
    explain::{Allowance, Limits, Options, Prepared},
    metrics::METRICS,
    model::Model,
    problem::{Code, Problem, abridge},
    secrets::masked,
    serve::service::Service,
    store::audit::{
        links::Link,
        pending::{self, Arrivals, NewSpan},
    },
};

const BYTES_PER_COMMIT: usize = 2 << 20;
/// About what a span's link takes besides its labels.
const BYTES_PER_LINK: usize = 256;

/// An export that is being read.
pub(super) struct Intake {
    spans: Spans,
    sender: Option<[u8; 32]>,
    limits: Limits,
    /// It counts tokens, once it is loaded.
    model: Option<Arc<Model>>,
    /// Answers copy their prompt and spans their labels, so an export may grow, but only by this.
    room: usize,
    /// Spans that are no call to an LLM.
    ignored: u64,
    rejected: u64,
    first_fault: Option<String>,
    first_note: Option<String>,
}

impl Service {
    /// Returns the body of the reply.
    pub async fn receive_spans(
        &self,
        body: Bytes,
        encoding: Encoding,
        sender: Option<[u8; 32]>,
    ) -> Result<Vec<u8>, Problem> {
        let Some(database) = self.database.as_ref().filter(|_| self.recorder.is_some()) else {
            return Err(Problem::new(
                Code::Conflict,
                "This server keeps no audit record, so it takes no spans. Start it without --no-store and --no-database.",
            ));
        };
        database.require_up()?;
        let (limits, otlp) = (self.limits, self.otlp);
        let open = move || Intake::new(body, encoding, sender, limits, otlp);
        let mut intake = blocking::run(open).await?;
        intake.model = self.catalog().and_then(|catalog| catalog.find_local(None)).ok();
        let count =
            |outcome: &str, count| METRICS.spans.with_label_values(&[outcome]).inc_by(count);
        let mut is_admitted = false;
        loop {
            let next = blocking::run(move || intake.next().map(|arrivals| (intake, arrivals)));
            let arrivals;
            (intake, arrivals) = next.await?;
            let Some(arrivals) = arrivals else { break };
            let calls = arrivals.calls.len() as u64;
            if calls > 0 && !std::mem::replace(&mut is_admitted, true) {
                pending::require_room(database, sender, &arrivals.calls, otlp.max_pending_spans)
                    .await?;
            }
            let added = pending::add(database, sender, arrivals).await?;
            count("accepted", added.new);
            count("repeated", calls - added.new);
            let moved = added.moved.map(|(taken, own)| {
                format!("Another key has used the trace id {taken}, so these calls are stored under {own}.")
            });
            intake.first_note = moved.or(intake.first_note);
        }
        count("ignored", intake.ignored);
        count("rejected", intake.rejected);
        // Most senders show nobody a partial success.
        if let Some(fault) = &intake.first_fault {
            tracing::warn!(spans = intake.rejected, first = ?masked(fault), "rejected spans");
        }
        Ok(encoding.success(intake.rejected as i64, intake.first_fault.or(intake.first_note)))
    }
}

impl Intake {
    pub fn new(
        body: Bytes,
        encoding: Encoding,
        sender: Option<[u8; 32]>,
        limits: Limits,
        otlp: OtlpLimits,
    ) -> Result<Self, Problem> {
        Ok(Self {
            spans: Export::open(body, encoding, otlp)?.spans(limits.record_bytes()),
            sender,
            limits,
            model: None,
            room: otlp.max_otlp_bytes.saturating_mul(2),
            ignored: 0,
            rejected: 0,
            first_fault: None,
            first_note: None,
        })
    }

    /// Enough spans for one commit. `None` at the end.
    pub fn next(&mut self) -> Result<Option<Arrivals>, Problem> {
        let mut arrivals = Arrivals::default();
        let mut bytes = 0;
        while let Some((number, span)) =
            (bytes < BYTES_PER_COMMIT).then(|| self.spans.next()).flatten()
        {
            let id = span.as_ref().ok().and_then(|it| it.span_id.as_deref().map(abridge));
            let name = id.unwrap_or_else(|| format!("number {}", number + 1));
            let mut notes = Vec::new();
            match span.and_then(|span| self.add(span, &mut arrivals, &mut notes)) {
                Ok(added) => bytes += added,
                Err(problem) if problem.code == Code::BadRequest => return Err(problem),
                Err(problem) => {
                    self.rejected += 1;
                    self.first_fault
                        .get_or_insert_with(|| format!("Span {name}: {}", problem.detail));
                }
            }
            if let Some(note) = notes.first() {
                self.first_note.get_or_insert_with(|| format!("Span {name}: {note}"));
            }
        }
        Ok((!arrivals.links.is_empty()).then_some(arrivals))
    }

    /// Returns about how many bytes it added.
    fn add(
        &mut self,
        span: TracedSpan,
        arrivals: &mut Arrivals,
        notes: &mut Vec<String>,
    ) -> Result<usize, Problem> {
        let ids = span.trace_id.clone().zip(span.span_id.clone());
        let ids = ids.filter(|(trace, span)| is_id(trace, 32) && is_id(span, 16));
        let parent = span.parent_id.clone();
        let mut labels = span.labels.clone();
        // Each span names its own.
        labels.remove(SERVICE);
        let call = spans::call(span).transpose()?;
        self.ignored += u64::from(call.is_none());
        let Some((trace_id, span_id)) = ids else {
            let detail = "It needs a trace id of 16 bytes and a span id of 8, neither all zeros. In JSON they are hexadecimal.";
            return call.map_or(Ok(0), |_| Err(Problem::invalid(detail)));
        };
        if call.is_none() && parent.is_none() && labels.is_empty() {
            return Ok(0);
        }
        let sender = self.sender.map(Vec::from).unwrap_or_default();
        let key = |name: String| Sha256::digest([&sender, name.as_bytes()].concat()).into();
        let answer_key = |choice| key(format!("span {trace_id} {span_id} {choice}"));
        let answers = call.map(|call| self.answers(call, (&trace_id, &span_id), answer_key, notes));
        let answers = answers.transpose()?.unwrap_or_default();

        let labelled = labels.iter().map(|(name, value)| name.len() + value.len());
        let bytes =
            BYTES_PER_LINK + labelled.chain(answers.iter().map(NewSpan::bytes)).sum::<usize>();
        self.room = self.room.checked_sub(bytes).ok_or_else(|| {
            let detail =
                "The export's calls come to over twice --max-otlp-bytes. Send smaller batches.";
            Problem::new(Code::LimitExceeded, detail)
        })?;
        arrivals.links.push(Link {
            key: key(format!("link {trace_id} {span_id}")),
            parent: parent.map(|parent| key(format!("link {trace_id} {parent}"))),
            calls: (0..answers.len()).map(answer_key).collect(),
            trace_id: trace_id.clone(),
            labels,
        });
        arrivals.calls.extend(answers);
        Ok(bytes)
    }

    /// What would be refused later is refused now, while the sender can be told.
    fn answers(
        &self,
        call: Fields,
        ids: (&str, &str),
        key: impl Fn(usize) -> [u8; 32],
        notes: &mut Vec<String>,
    ) -> Result<Vec<NewSpan>, Problem> {
        let mut answers = Vec::new();
        let mut bytes = 0;
        for (choice, fields) in logs::pairs(call, notes)?.enumerate() {
            let (pair, warnings) = Pair::read(fields)?;
            pair.require_answer()?;
            notes.extend(warnings.into_iter().map(|warning| warning.message));
            self.check(&pair)?;
            let answer = NewSpan::new(key(choice), ids, pair)?;
            bytes += answer.bytes();
            self.limits.check_bytes(bytes)?;
            answers.push(answer);
        }
        Ok(answers)
    }

    fn check(&self, Pair { conversation, .. }: &Pair) -> Result<(), Problem> {
        let parts = conversation.messages().flat_map(|message| &message.parts);
        let bytes = parts.map(|part| part.text.len()).sum();
        self.limits.check_bytes(bytes)?;
        let answer = conversation.answer_sentences().len();
        self.limits.check_pair(conversation.prompt_sentences().len(), answer)?;
        // A token takes at least a byte, so most calls need no counting.
        let Some(model) = self.model.clone().filter(|_| bytes > self.limits.max_tokens) else {
            return Ok(());
        };
        Prepared::new(conversation, Options::default(), model, &mut Allowance::new(self.limits))
            .map(drop)
    }
}

fn is_id(id: &str, length: usize) -> bool {
    id.len() == length && id.bytes().all(|it| it.is_ascii_hexdigit()) && id.contains(|it| it != '0')
}
