//! The private Postgres, and life when a database fails.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Server, Site, column, eventually, fails, ferry, succeeds};

fn stored_id(server: &Server) -> String {
    eventually("a stored explanation", || server.explain(ferry())["id"].as_str().map(String::from))
}

#[test]
fn it_is_adopted_after_a_kill_and_stopped_on_exit() {
    let site = Site::new();
    let mut killed = site.serve("");
    let (id, postmaster) = (stored_id(&killed), site.postmaster());
    killed.process.end(Signal::KILL);

    let mut server = site.serve("");
    server.get(&format!("/explanations/{id}")).json(200);
    assert_eq!(
        (site.postmaster(), site.sql("SELECT current_setting('listen_addresses')")),
        (postmaster, json!(""))
    );
    assert!(server.process.end(Signal::INT).success());
    assert_eq!(site.postmaster(), None);

    // With no server, a command runs it just for itself.
    assert!(succeeds(&mut site.esci("dataset fill shop")).starts_with("1 added"));
    assert_eq!(site.postmaster(), None);
}

#[test]
fn it_runs_in_a_deep_folder_where_user_namespaces_are_forbidden() {
    let site = Site::new();
    let refusal = site.folder().join("unshare");
    fs::write(&refusal, "#!/bin/sh\nexit 1\n").unwrap();
    fs::set_permissions(refusal, fs::Permissions::from_mode(0o755)).unwrap();
    let list = || {
        let mut command = site.esci("dataset list");
        command.arg("--data-dir").arg("a long, long name/".repeat(8));
        command
    };
    let path = format!("{}:{}", site.folder().display(), std::env::var("PATH").unwrap());
    succeeds(list().env("PATH", path));
    succeeds(&mut list());
    fails(list().args(["--postgres-bin", "."]), "cannot find Postgres's initdb");
}

#[test]
fn processes_that_start_together_share_one_database_and_outlive_its_keeper() {
    let site = Site::new();
    let mut servers = Vec::from(
        [(); 3].map(|()| Server::launch(&mut site.esci("serve"))).map(Server::when_ready),
    );
    let id = stored_id(&servers[0]);
    servers.drain(..2);
    let survivor = &servers[0];
    eventually("the record", || {
        (survivor.get(&format!("/explanations/{id}")).status == 200).then_some(())
    });
    assert_eq!(site.sql("SELECT count(*) = max(version) FROM _sqlx_migrations"), true);
}

#[test]
fn a_crash_of_postgres_loses_no_returned_id() {
    let site = Site::new();
    let (server, ids, done) = (site.serve(""), Mutex::new(Vec::new()), AtomicBool::new(false));
    let more = |count: usize| {
        let wanted = ids.lock().unwrap().len() + count;
        eventually("more ids", || (ids.lock().unwrap().len() >= wanted).then_some(()));
    };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    let reply = server.explain(ferry());
                    assert_eq!(
                        reply["id"].is_null(),
                        column(&reply["warnings"], "code") == json!(["not_stored"])
                    );
                    ids.lock().unwrap().extend(reply["id"].as_str().map(String::from));
                }
            });
        }
        more(30);
        let before = site.postmaster();
        site.signal_postgres(Signal::KILL);
        eventually("a new Postgres", || site.postmaster().filter(|&now| Some(now) != before));
        more(30);
        done.store(true, Relaxed);
    });
    for id in ids.into_inner().unwrap() {
        server.get(&format!("/explanations/{id}")).json(200);
    }
}

#[test]
fn explain_answers_while_the_database_hangs_and_storing_resumes_after() {
    let site = Site::new();
    let server = site.serve("--database-timeout 300ms");
    stored_id(&server);
    site.signal_postgres(Signal::STOP);
    let reply = server.explain(ferry());
    eventually("the outage to show", || {
        server.get("/metrics").text.contains("esci_database_up 0").then_some(())
    });
    let (ready, list, metrics) =
        (server.get("/ready"), server.get("/explanations"), server.get("/metrics").text);
    site.signal_postgres(Signal::CONT);

    assert_eq!(
        (&reply["id"], column(&reply["warnings"], "code")),
        (&json!(null), json!(["not_stored"]))
    );
    assert!(
        ready.status == 200 && metrics.contains(r#"esci_audit_records_total{outcome="dropped"}"#)
    );
    list.assert_problem(503, "database_unavailable", "Retry");
    stored_id(&server);
}

#[test]
fn a_server_waits_for_the_database_that_it_is_given_and_explains_meanwhile() {
    let site = Site::new();
    let mut server = Server::launch(site.esci("serve").env("DATABASE_URL", site.database_url()));
    eventually("the model", || (server.post("/explain", ferry()).status == 200).then_some(()));
    server.get("/ready").assert_problem(503, "not_ready", "database");

    let _keeper = site.worker("");
    server.process.wait_for("INFO ready");
    stored_id(&server);
    let stranger = site.database_url().replace("esci@", "stranger:hunter2@");
    fails(
        site.esci("serve --port 0").env("DATABASE_URL", stranger),
        "role \"stranger\" does not exist",
    );
}

#[test]
fn a_read_only_database_is_an_outage_for_writes_and_still_answers_reads() {
    let site = Site::new();
    let server = site.serve("");
    let id = stored_id(&server);
    site.execute("ALTER SYSTEM SET default_transaction_read_only = on");
    site.sql("SELECT pg_reload_conf()");
    let reply =
        eventually("it to hold", || Some(server.explain(ferry())).filter(|it| it["id"].is_null()));
    assert!(reply["warnings"][0]["message"].to_string().contains("read-only"), "{reply}");
    for reply in [
        server.post("/datasets/shop/pairs", ferry()),
        server.delete(&format!("/explanations/{id}")),
        crate::otlp::export(&server, [crate::otlp::call(0)]),
    ] {
        reply.assert_problem(503, "database_unavailable", "read-only");
    }
    server.get(&format!("/explanations/{id}")).json(200);
    site.execute("ALTER SYSTEM RESET default_transaction_read_only");
    site.sql("SELECT pg_reload_conf()");
    stored_id(&server);
}
