//! What operators and dashboards see.

use std::net::TcpListener;

use reqwest::Method;
use rustix::process::Signal;
use serde_json::Value;

use crate::support::{Reply, Server, esci, ferry};

#[test]
fn the_served_specification_is_the_committed_one() {
    let committed: Value =
        serde_json::from_str(include_str!("../../openapi/openapi.json")).unwrap();
    assert!(Server::start(&[]).get("/openapi.json").json(200) == committed, "run `make openapi`");
}

#[test]
fn the_specifications_browser_needs_no_other_host() {
    let server = Server::start(&[]);
    let page = server.get("/docs").text;
    assert!(page.contains("swagger-ui-bundle.js") && !page.contains("://"), "{page}");
    assert_eq!(server.get("/docs/swagger-ui-bundle.js").status, 200);
    assert!(server.get("/docs/swagger-initializer.js").text.contains(r#""validatorUrl": "none""#));
}

#[test]
fn it_is_live_but_not_ready_while_the_encoder_downloads() {
    let (silent_hub, cache) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
    let hub = format!("http://{}", silent_hub.local_addr().unwrap());
    let mut server = Server::launch(
        esci()
            .args(["serve", "--no-database"])
            .env("HF_ENDPOINT", hub)
            .env("HF_HUB_CACHE", cache.path())
            .env_remove("HF_HUB_OFFLINE"),
    );
    server.get("/health").json(200);
    server.get("/ready").assert_problem(503, "not_ready", "loading");
    server.post("/explain", ferry()).assert_problem(503, "not_ready", "loading");
    assert!(server.process.end(Signal::TERM).success());
}

#[test]
fn requests_are_counted_and_logged_by_id_but_without_their_text() {
    let mut server = Server::start(&[]);
    server.get("/ready").json(200);
    assert_eq!(server.get("/some/where").headers["x-request-id"].len(), 36);
    let reply = Reply::from(
        server.request(Method::POST, "/explain").header("x-request-id", "trip-7").json(&ferry()),
    );
    assert_eq!(reply.headers["x-request-id"], "trip-7");
    assert!(server.process.wait_for("trip-7").contains("status=200"));
    assert!(!server.process.log().contains("ferry"));

    let metrics = server.get("/metrics").text;
    for line in [
        r#"esci_http_requests_total{route="/explain",status="200"} 1"#,
        r#"esci_http_requests_total{route="unmatched",status="404"} 1"#,
        r#"esci_explanations_total{model="default"} 1"#,
        "esci_active_model_info{",
    ] {
        assert!(metrics.contains(line), "{line} is not in {metrics}");
    }
}

#[test]
fn json_logs_carry_the_callers_trace() {
    let mut process = crate::support::Process::start(
        esci().args(["serve", "--no-database", "--port=0"]).env("ESCI_LOG_FORMAT", "json"),
    );
    let url = process.wait_for("listening on ").split('"').next().unwrap().to_owned();
    let trace = "0af7651916cd43dd8448eb211c80319c";
    for (id, parent) in [("valid", "b7ad6b7169203331"), ("invalid", "0000000000000000")] {
        let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
        let request = client.get(format!("{url}/jobs")).header("x-request-id", id);
        request.header("traceparent", format!("00-{trace}-{parent}-01")).send().unwrap();
    }
    process.wait_for("invalid");
    let lines = Vec::from_iter(process.log().lines().map(|line| line.parse::<Value>().unwrap()));
    let traced =
        |id| &lines.iter().find(|line| line["span"]["id"] == id).unwrap()["span"]["trace_id"];
    assert!(traced("valid") == trace && traced("invalid").is_null());
}
