//! A full queue, clients that stall or leave, and stopping.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Server, eventually, ferry};

fn connect(server: &Server, start: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    stream.write_all(start.as_bytes()).unwrap();
    stream
}

/// A request with the last `withheld` bytes of its body still to come.
fn begin(server: &Server, body: &str, withheld: usize) -> TcpStream {
    let head = format!(
        "POST /explain HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: {}",
        body.len()
    );
    connect(server, &format!("{head}\r\n\r\n{}", &body[..body.len() - withheld]))
}

fn rest(mut stream: TcpStream) -> String {
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

fn wait_for_places(server: &Server, count: f64) {
    eventually("the queue", || (server.metric("esci_queue_places") == count).then_some(()));
}

fn wait_for_bytes(server: &Server, least: usize) {
    eventually("the body", || (server.metric("esci_arriving_bytes") >= least as f64).then_some(()));
}

/// It keeps the encoder busy for many seconds.
fn heavy() -> String {
    let line = |at| format!("Crate {at} holds {}.", "old rope and tar, ".repeat(8));
    json!({"prompt": Vec::from_iter((0..4000).map(line)), "response": "Rope."}).to_string()
}

#[test]
fn a_full_queue_answers_429_and_the_work_of_a_caller_who_left_is_dropped() {
    let server = Server::start(&["--queue", "2"]);
    let caller = begin(&server, &heavy(), 0);
    wait_for_places(&server, 2.0);
    let refused = server.post("/explain", ferry());
    refused.assert_problem(429, "overloaded", "Retry");
    assert_eq!(refused.headers["retry-after"], "1");

    eventually("the encoder", || (server.metric("esci_batch_requests_count") == 1.0).then_some(()));
    drop(caller);
    wait_for_places(&server, 0.0);
    eventually("the work to end", || (server.metric("esci_abandoned_total") == 1.0).then_some(()));
    server.explain(ferry());
}

#[test]
fn a_small_request_overtakes_a_huge_one() {
    let server = Server::start(&[]);
    let _caller = begin(&server, &heavy(), 0);
    eventually("the encoder", || (server.metric("esci_batch_requests_count") == 1.0).then_some(()));
    server.explain(ferry());
    // The model's own thread counts this, so the huge request cannot have ended unseen.
    assert_eq!(server.metric(r#"esci_stage_duration_seconds_count{stage="encoder"}"#), 1.0);
}

#[test]
fn a_stalled_client_and_an_overlong_request_are_cut_off() {
    let server = Server::start(&["--client-timeout", "2s", "--request-timeout", "1s"]);
    let silent = connect(&server, "POST /explain HTTP/1.1\r\nhost:");
    let (stalled, overlong) =
        (begin(&server, &ferry().to_string(), 1), begin(&server, &heavy(), 0));
    assert!(!rest(silent).contains("200 OK"));
    assert!(rest(stalled).contains(r#""status":408,"code":"slow_client""#));
    assert!(rest(overlong).contains(r#""status":503,"code":"timed_out""#));
}

#[test]
fn sigterm_lets_a_request_under_way_finish() {
    let mut server = Server::start(&["--client-timeout", "10m"]);
    let mut caller = begin(&server, &format!("{:20000}", ferry().to_string()), 1);
    wait_for_bytes(&server, 19_999);
    server.process.signal(Signal::TERM);
    let address = server.url.trim_start_matches("http://").to_owned();
    eventually("the port to close", || TcpStream::connect(&address).err());
    caller.write_all(b" ").unwrap();
    assert!(rest(caller).starts_with("HTTP/1.1 200"));
    assert!(server.process.wait().success());
}

#[test]
fn large_requests_leave_room_for_ordinary_ones() {
    let server = Server::start(&[]);
    let padded = |body: String, bytes: usize| body.clone() + &" ".repeat(bytes - body.len());
    let _first = begin(&server, &padded(heavy(), 2_000_000), 0);
    wait_for_places(&server, 65.0);
    let _second = begin(&server, &padded(json!({"prompt": Vec::from_iter((0..900).map(|at| format!("Box {at} holds old rope and tar."))), "response": "Rope."}).to_string(), 500_000), 0);
    wait_for_places(&server, 96.0);
    server.post("/explain", padded(ferry().to_string(), 20_000)).json(200);
    server.post("/explain", padded(ferry().to_string(), 2_000_000)).assert_problem(
        429,
        "overloaded",
        "queue",
    );
}

#[test]
fn no_number_of_stalled_senders_keeps_out_one_that_is_sending() {
    let server = Server::start(&["--client-timeout", "10m", "--max-body-bytes", "1100000"]);
    let large = format!("{}{}", ferry(), " ".repeat(1_050_000));
    let mut first = begin(&server, &large, 1);
    wait_for_bytes(&server, 1_050_000);
    let _others = Vec::from_iter((0..20).map(|_| begin(&server, &large, 1)));
    wait_for_bytes(&server, 16 * 1_050_000);
    for body in [format!("{:20000}", ferry().to_string()), large] {
        server.post("/explain", body).json(200);
    }
    assert!(server.metric("esci_arriving_bytes") <= 16.0 * 1_100_000.0);
    first.write_all(b" ").unwrap();
    assert!(rest(first).starts_with("HTTP/1.1 429"), "the longest silent made room");
}

#[test]
fn work_that_would_not_end_in_time_is_refused_at_once() {
    let server = Server::start(&["--request-timeout", "40s", "--queue", "1024"]);
    let _first = begin(&server, &heavy(), 0);
    eventually("the encoder", || (server.metric("esci_batch_requests_count") == 1.0).then_some(()));
    server.post("/explain", heavy()).assert_problem(429, "overloaded", "Too much work");
    server.explain(ferry());
}
