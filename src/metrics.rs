//! Every Prometheus metric, declared once. No label takes its values from a request.

use std::sync::LazyLock;

use prometheus::{
    GaugeVec, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge,
    IntGaugeVec, Opts, Registry, TextEncoder, core::Collector, exponential_buckets,
};

pub struct Metrics {
    registry: Registry,
    pub requests: IntCounterVec,
    pub request_seconds: HistogramVec,
    pub explanations: IntCounterVec,
    stage_seconds: HistogramVec,
    pub batch_requests: Histogram,
    pub sentence_cache: IntCounterVec,
    pub abandoned: IntCounter,
    pub queue_places: IntGauge,
    pub arriving_bytes: IntGauge,
    pub confidence: Histogram,
    pub active_model: IntGaugeVec,
    pub database_up: IntGauge,
    pub audit_records: IntCounterVec,
    pub actions: IntCounterVec,
    pub answers: IntCounterVec,
    pub verifications: IntCounterVec,
    pub findings: IntCounterVec,
    pub guard_decisions: IntCounterVec,
    pub deliveries: IntCounterVec,
    pub outbox: IntGauge,
    pub spans: IntCounterVec,
    pub pending_spans: IntGauge,
    pub jobs: IntGaugeVec,
    pub queue_depth: IntGauge,
    pub job_attempts: IntCounterVec,
    pub upstream_calls: IntCounterVec,
    pub upstream_tokens: IntCounter,
    pub upstream_cache_hits: IntCounter,
    pub daily_budget_used: GaugeVec,
}

pub static METRICS: LazyLock<Metrics> =
    LazyLock::new(|| Metrics::new().expect("the names are constants").starting_at_zero());

impl Metrics {
    fn new() -> prometheus::Result<Self> {
        let registry = Registry::new_custom(Some("esci".into()), None)?;
        let counter =
            |name, help, labels| add(&registry, IntCounterVec::new(Opts::new(name, help), labels)?);
        let gauge =
            |name, help, labels| add(&registry, IntGaugeVec::new(Opts::new(name, help), labels)?);
        let seconds = |name, help, labels| {
            let options =
                HistogramOpts::new(name, help).buckets(exponential_buckets(0.001, 2.0, 17)?);
            add(&registry, HistogramVec::new(options, labels)?)
        };
        Ok(Self {
            requests: counter(
                "http_requests_total",
                "HTTP requests answered",
                &["route", "status"],
            )?,
            request_seconds: seconds(
                "http_request_duration_seconds",
                "Time to answer a request",
                &["route"],
            )?,
            explanations: counter("explanations_total", "Requests explained", &["model"])?,
            stage_seconds: seconds(
                "stage_duration_seconds",
                "Time in the queue, the encoder and the networks",
                &["stage"],
            )?,
            batch_requests: add(
                &registry,
                Histogram::with_opts(
                    HistogramOpts::new("batch_requests", "Requests that shared an encoder call")
                        .buckets(exponential_buckets(1.0, 2.0, 9)?),
                )?,
            )?,
            sentence_cache: counter(
                "sentence_cache_total",
                "Sentences looked for in the cache of encodings",
                &["outcome"],
            )?,
            abandoned: add(
                &registry,
                IntCounter::new("abandoned_total", "Requests dropped because the caller had gone")?,
            )?,
            queue_places: add(
                &registry,
                IntGauge::new("queue_places", "Places taken in the queue for /explain")?,
            )?,
            arriving_bytes: add(
                &registry,
                IntGauge::new("arriving_bytes", "Bytes held of bodies that are still arriving")?,
            )?,
            confidence: add(
                &registry,
                Histogram::with_opts(
                    HistogramOpts::new(
                        "confidence",
                        "Confidence of the targets that are not fillers",
                    )
                    .buckets((1..=10).map(|tenths| f64::from(tenths) / 10.0).collect()),
                )?,
            )?,
            daily_budget_used: add(
                &registry,
                GaugeVec::new(
                    Opts::new(
                        "daily_budget_used_ratio",
                        "The share of today's budget that is spent",
                    ),
                    &["unit"],
                )?,
            )?,
            active_model: gauge(
                "active_model_info",
                "1 for the active model",
                &["model", "version", "device"],
            )?,
            database_up: add(&registry, IntGauge::new("database_up", "1 while Postgres answers")?)?,
            audit_records: counter(
                "audit_records_total",
                "Explanations to be stored",
                &["outcome"],
            )?,
            actions: counter("actions_total", "Tool calls explained", &["origin"])?,
            answers: counter(
                "judged_answers_total",
                "Answers judged for support, by their worst sentence",
                &["verdict"],
            )?,
            verifications: counter(
                "verifications_total",
                "Targets checked against the LLM",
                &["verdict"],
            )?,
            findings: counter("findings_total", "New findings, without their repeats", &["kind"])?,
            guard_decisions: counter(
                "guard_decisions_total",
                "Tool calls that the guard judged",
                &["decision"],
            )?,
            deliveries: counter(
                "deliveries_total",
                "Attempts to tell of a finding",
                &["channel", "outcome"],
            )?,
            outbox: add(
                &registry,
                IntGauge::new("outbox", "Notices of findings that wait to be delivered")?,
            )?,
            spans: counter("spans_total", "Spans sent over OTLP", &["outcome"])?,
            pending_spans: add(
                &registry,
                IntGauge::new("pending_spans", "Spans waiting to be explained")?,
            )?,
            jobs: gauge("jobs", "Jobs in the database", &["kind", "state"])?,
            queue_depth: add(
                &registry,
                IntGauge::new("job_queue_depth", "Jobs waiting for a worker")?,
            )?,
            job_attempts: counter(
                "job_attempts_total",
                "Attempts that ended in this process",
                &["outcome"],
            )?,
            upstream_calls: counter(
                "upstream_calls_total",
                "Requests sent to the LLM",
                &["outcome"],
            )?,
            upstream_tokens: add(
                &registry,
                IntCounter::new("upstream_tokens_total", "Tokens that the LLM reported")?,
            )?,
            upstream_cache_hits: add(
                &registry,
                IntCounter::new("upstream_cache_hits_total", "Calls that the cache saved")?,
            )?,
            registry,
        })
    }

    /// `rate` cannot see the first rise of a series that did not exist before it.
    fn starting_at_zero(self) -> Self {
        for (counter, values) in [
            (&self.audit_records, "stored dropped"),
            (&self.actions, "system user assistant tool tool_definition document none"),
            (&self.answers, "supported contradicted unsupported"),
            (&self.findings, "hijack contradicted unsupported"),
            (&self.guard_decisions, "allow ask block"),
            (&self.verifications, "confirmed refuted inconclusive"),
        ] {
            values.split(' ').for_each(|value| counter.with_label_values(&[value]).reset());
        }
        self
    }

    pub fn stage(&self, name: &str) -> Histogram {
        self.stage_seconds.with_label_values(&[name])
    }

    pub fn render(&self) -> prometheus::Result<String> {
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}

fn add<C: Collector + Clone + 'static>(registry: &Registry, metric: C) -> prometheus::Result<C> {
    registry.register(Box::new(metric.clone())).map(|()| metric)
}
