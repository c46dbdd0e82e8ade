//! Every Prometheus metric, declared once. No label takes its values from a request.

use std::sync::LazyLock;

use prometheus::{
    HistogramOpts, HistogramVec, IntCounterVec, IntGaugeVec, Opts, Registry, TextEncoder,
    core::Collector, exponential_buckets,
};

pub struct Metrics {
    registry: Registry,
    pub requests: IntCounterVec,
    pub request_seconds: HistogramVec,
    pub explanations: IntCounterVec,
    pub active_model: IntGaugeVec,
}

pub static METRICS: LazyLock<Metrics> =
    LazyLock::new(|| Metrics::new().expect("the names are constants"));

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
            active_model: gauge(
                "active_model_info",
                "1 for the active model",
                &["model", "version", "device"],
            )?,
            registry,
        })
    }

    pub fn render(&self) -> prometheus::Result<String> {
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}

fn add<C: Collector + Clone + 'static>(registry: &Registry, metric: C) -> prometheus::Result<C> {
    registry.register(Box::new(metric.clone())).map(|()| metric)
}
