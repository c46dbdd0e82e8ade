//! Erasing leaves no copy behind, by whatever way the text got there.

use serde_json::{Value, json};

use crate::support::{Server, Site, eventually, ferry, with};

const TEXT: &str = "pier 4";

fn of_user(user: &str) -> Value {
    with(ferry(), json!({"metadata": {"user": user}}))
}

fn ids(server: &Server) -> Vec<String> {
    let page = server.get("/explanations").json(200);
    page["items"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap().into()).collect()
}

#[track_caller]
fn assert_gone(site: &Site, server: &Server) {
    assert_eq!((site.tables_holding(TEXT), ids(server)), (json!([]), vec![]));
}

#[test]
fn a_record_takes_those_made_of_its_copies_though_the_dataset_is_gone() {
    let site = Site::new();
    let server = site.serve("");
    let id = server.explain(ferry())["id"].as_str().unwrap().to_owned();
    server.post("/datasets/shop/fill", "{}").json(200);
    server.run("explain", json!({"from": "fast"}));
    server.delete("/datasets/shop").json(200);
    assert_eq!(ids(&server).len(), 2);
    server.delete(&format!("/explanations/{id}")).json(200);
    assert_gone(&site, &server);
}

#[test]
fn two_users_with_one_exchange_are_each_erased_though_the_dataset_is_gone() {
    let site = Site::new();
    let server = site.serve("");
    server.upload(&["8", "9"].map(of_user));
    server.run("explain", json!({}));
    server.delete("/datasets/shop").json(200);
    for (user, left) in [(9, 1), (8, 0)] {
        server.delete(&format!("/explanations?metadata[user]={user}")).json(200);
        assert_eq!(ids(&server).len(), left);
    }
    assert_gone(&site, &server);
}

#[test]
fn a_jobs_expired_record_still_erases_its_pair() {
    let site = Site::new();
    let server = site.serve("");
    server.upload(&[ferry()]);
    server.run("explain", json!({}));
    let id = ids(&server).remove(0);
    let _expiring = site.serve("--retention 1s");
    eventually("expiry", || ids(&server).is_empty().then_some(()));
    assert_ne!(site.tables_holding(TEXT), json!([]));
    server.delete(&format!("/explanations/{id}")).json(200);
    assert_gone(&site, &server);
}

#[test]
fn a_logs_ids_find_their_pairs_however_they_are_written() {
    let site = Site::new();
    let server = site.serve("");
    for (fields, filter) in [
        (json!({"user": {"id": "30"}}), "metadata[user_id]=30"),
        (json!({"customer": 31}), "metadata[customer]=31"),
        (json!({"USER_ID": "32"}), "metadata[user_id]=32"),
        (json!({"user_id": "33"}), "metadata[USER_ID]=33"),
    ] {
        assert_eq!(server.upload(&[with(ferry(), fields)])["added"], 1);
        server.delete(&format!("/explanations?{filter}")).json(200);
        assert_eq!(site.tables_holding(TEXT), json!([]), "{filter}");
    }
    let long = server.upload(&[with(ferry(), json!({"session": "x".repeat(5000)}))]);
    assert!(long["notes"].to_string().contains("session"), "{long}");
}

#[test]
fn postgres_keeps_no_statistics_of_users_text() {
    let site = Site::new();
    let server = site.serve("");
    let pairs = Vec::from_iter(
        (0..5).map(|at| with(of_user("Zebedee"), json!({"response": format!("Zebedee {at}.")}))),
    );
    server.upload(&pairs);
    pairs.into_iter().for_each(|pair| drop(server.explain(pair)));
    server.run("ground", json!({"max_calls": 10}));
    site.execute("ANALYZE");
    let holding = "SELECT coalesce(array_agg(tablename || '.' || attname), '{}') FROM pg_stats s WHERE s::text ~* 'zebedee|pier 4'";
    assert_eq!(site.sql(holding), json!([]));
    assert_ne!(site.sql("SELECT count(*) FROM pg_stats WHERE tablename = 'pairs'"), 0);
}
