use std::process::Command;

use reqwest::{
    Method,
    blocking::{Client, RequestBuilder},
    header::HeaderMap,
};
use serde_json::Value;

use super::{Process, esci};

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
    pub fn start(flags: &[&str]) -> Self {
        let mut server = Self::launch(esci().arg("serve").args(flags));
        server.process.wait_for("INFO ready");
        server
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
