use std::process::Command;

use reqwest::{
    Method,
    blocking::{Client, RequestBuilder},
    header::HeaderMap,
};
use serde_json::{Value, json};

use super::{Process, esci, eventually, json_lines, with};

pub struct Server {
    pub process: Process,
    pub url: String,
    client: Client,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Server {
    /// With no database.
    pub fn start(flags: &[&str]) -> Self {
        Self::launch(esci().args(["serve", "--no-database"]).args(flags)).when_ready()
    }

    pub fn when_ready(mut self) -> Self {
        self.process.wait_for("INFO ready");
        self
    }

    /// Returns once it listens, ready or not.
    pub fn launch(serve: &mut Command) -> Self {
        let mut process = Process::start(serve.args(["--port", "0"]));
        let client = Client::builder().timeout(None).no_proxy().build().unwrap();
        Self { url: process.wait_for("listening on "), process, client }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub fn get(&self, path: &str) -> Reply {
        self.request(Method::GET, path).into()
    }

    pub fn post(&self, path: &str, body: impl ToString) -> Reply {
        self.request(Method::POST, path).body(body.to_string()).into()
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.request(Method::DELETE, path).into()
    }

    pub fn post_with_key(&self, path: &str, key: &str, body: &Value) -> Reply {
        self.request(Method::POST, path).header("idempotency-key", key).json(body).into()
    }

    /// Adds to the dataset `shop`.
    #[track_caller]
    pub fn upload(&self, pairs: &[Value]) -> Value {
        self.post("/datasets/shop/pairs", json_lines(pairs)).json(200)
    }

    /// Queues a job on the dataset `shop`, and returns its path.
    #[track_caller]
    pub fn submit(&self, kind: &str, fields: Value) -> String {
        let job =
            self.post("/jobs", with(json!({"kind": kind, "dataset": "shop"}), fields)).json(202);
        format!("/jobs/{}", job["id"].as_str().unwrap())
    }

    #[track_caller]
    pub fn job_when(&self, path: &str, reached: impl Fn(&Value) -> bool) -> Value {
        eventually(path, || {
            let job = Some(self.get(path)).filter(|reply| reply.status != 503)?.json(200);
            assert!(reached(&job) || job["finished_at"].is_null(), "it ended otherwise: {job}");
            reached(&job).then_some(job)
        })
    }

    #[track_caller]
    pub fn job_in_state(&self, path: &str, state: &str) -> Value {
        self.job_when(path, |job| job["state"] == state)
    }

    /// Runs a job to success.
    #[track_caller]
    pub fn run(&self, kind: &str, fields: Value) -> Value {
        self.job_in_state(&self.submit(kind, fields), "succeeded")
    }

    /// The value on the line that starts with `series`, or 0.
    pub fn metric(&self, series: &str) -> f64 {
        let text = self.get("/metrics").text;
        let line = text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        line.map_or(0.0, |value| value.parse().unwrap())
    }

    #[track_caller]
    pub fn explain(&self, request: Value) -> Value {
        self.post("/explain", request).json(200)
    }
}

impl From<RequestBuilder> for Reply {
    fn from(request: RequestBuilder) -> Self {
        let reply = request.send().unwrap();
        Self {
            status: reply.status().as_u16(),
            headers: reply.headers().clone(),
            text: reply.text().unwrap(),
        }
    }
}

impl Reply {
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn assert_problem(&self, status: u16, code: &str, mentions: &str) {
        let problem = self.json(status);
        assert_eq!(self.headers["content-type"], "application/problem+json");
        assert_eq!((&problem["status"], &problem["code"]), (&status.into(), &code.into()));
        assert!(
            problem["detail"].as_str().unwrap().contains(mentions),
            "{problem} does not mention {mentions}"
        );
    }
}
