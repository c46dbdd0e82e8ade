//! The queue's promises, each against real workers.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Llm, Server, Site, column, eventually, llm, rules};

/// A lease that only `expire_leases` ends, however slow the machine.
const STEADY: &str = "--lease 1h";

/// For a worker that has been killed or frozen.
fn expire_leases(site: &Site) {
    let busy = "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'UPDATE jobs SET lease%'";
    eventually("its last renewal to land", || (site.sql(busy) == 0).then_some(()));
    site.sql("UPDATE jobs SET lease_until = now() - interval '1 second' WHERE state = 'running' RETURNING id");
}

/// An API with no worker, and some pairs.
fn api(site: &Site, pairs: usize) -> Server {
    let server = site.serve("--no-worker");
    server.upload(&rules::pairs(&[0, 1], pairs));
    server
}

fn states(job: &Value) -> String {
    Vec::from_iter(
        job["history"].as_array().unwrap().iter().map(|event| event["state"].as_str().unwrap()),
    )
    .join(" ")
}

fn wait_for_a_checkpoint(site: &Site) {
    eventually("a checkpoint", || {
        (site.sql("SELECT count(*) FROM checkpoints") != 0).then_some(())
    });
}

#[test]
fn a_worker_killed_mid_training_is_resumed_by_another_to_the_same_model() {
    let site = Site::new();
    let (server, mut first) = (api(&site, 30), site.worker(STEADY));
    let fields = json!({"settings": {"energy_epochs": 25, "validation_steps": 5}});
    let path = server.submit("pretrain", fields.clone());
    wait_for_a_checkpoint(&site);
    first.end(Signal::KILL);
    expire_leases(&site);

    let mut second = site.worker(STEADY);
    assert!(second.wait_for("resuming at step ").parse::<u32>().unwrap() >= 5);
    let job = server.job_in_state(&path, "succeeded");
    assert_eq!(states(&job), "queued running queued running succeeded");
    assert_eq!(job["result"]["model"], server.run("pretrain", fields)["result"]["model"]);
    assert_eq!(site.sql("SELECT count(*) FROM checkpoints"), 0);

    let taught = server.run(
        "train_interpreter",
        json!({"from": "shop", "name": "taught", "settings": {"max_steps": 2}}),
    );
    let model = server.get("/models/taught").json(200);
    assert_eq!((&model["parent"], &model["job"]), (&job["result"]["model"], &taught["id"]));
}

#[test]
fn a_worker_that_lost_its_lease_cannot_write() {
    // The first call is held until its worker has been frozen and replaced.
    let (release, held) = std::sync::mpsc::channel::<()>();
    let held = std::sync::Mutex::new(held);
    let site = Site::with(Llm::start(move |_, number| {
        let stale =
            number == 0 && tokio::task::block_in_place(|| held.lock().unwrap().recv()).is_ok();
        Some(llm::completion(if stale { "A stale reply." } else { "A fresh reply." }, "stop"))
    }));
    let (server, mut frozen) = (api(&site, 1), site.worker(STEADY));
    let path = server.submit("ground", json!({}));
    eventually("the first call", || (site.llm.calls() == 1).then_some(()));
    frozen.signal(Signal::STOP);
    expire_leases(&site);
    let _other = site.worker(STEADY);
    let job = server.job_in_state(&path, "succeeded");

    release.send(()).unwrap();
    frozen.signal(Signal::CONT);
    frozen.wait_for("the attempt ended");
    assert_eq!(server.get(&path).json(200), job);
    assert_eq!(site.tables_holding("A stale reply"), json!([]));
}

#[test]
fn two_workers_never_run_one_job() {
    let site = Site::new();
    let (server, workers) = (api(&site, 1), [(); 3].map(|()| site.worker(STEADY)));
    let paths = Vec::from_iter((0..40).map(|_| server.submit("collect", json!({}))));
    for path in &paths {
        assert_eq!(states(&server.job_in_state(path, "succeeded")), "queued running succeeded");
        let started = format!("{} kind=Collect}}: started", &path["/jobs/".len()..]);
        assert_eq!(
            workers.iter().map(|worker| worker.log().matches(&started).count()).sum::<usize>(),
            1
        );
    }
    let line = r#"esci_jobs{kind="collect",state="succeeded"} 40"#;
    eventually("the metric", || server.get("/metrics").text.contains(line).then_some(()));
}

#[test]
fn a_job_that_keeps_killing_its_worker_fails_within_its_budget() {
    let site = Site::with(Llm::start(|_, _| None));
    let server = api(&site, 1);
    let path = server.submit("ground", json!({}));
    for attempt in 1..=4 {
        let mut worker = site.worker(STEADY);
        eventually("its call", || (site.llm.calls() >= attempt).then_some(()));
        worker.end(Signal::KILL);
        expire_leases(&site);
    }
    let _rescuer = site.worker(STEADY);
    let job = server.job_in_state(&path, "failed");
    assert_eq!((&job["attempts"], &job["calls"]), (&json!(4), &json!(site.llm.calls())));
    assert!(job["error"].as_str().unwrap().contains("lease"));
}

#[test]
fn a_stopping_worker_hands_its_job_back_and_cancelling_stops_it_for_good() {
    let site = Site::new();
    let (server, mut worker) = (api(&site, 20), site.worker(STEADY));
    let endless = json!({"settings": {"energy_epochs": 100_000, "validation_steps": 1_000_000}});
    let (path, queued) =
        (server.submit("pretrain", endless.clone()), server.submit("pretrain", endless));
    assert_eq!(server.post(&format!("{queued}/cancel"), "").json(200)["state"], "cancelled");
    server.job_when(&path, |job| job["progress"]["stage"] == "pretrain");
    assert!(worker.end(Signal::TERM).success());
    let job = server.get(&path).json(200);
    assert_eq!((&job["state"], &job["attempts"]), (&json!("queued"), &json!(0)));

    let mut worker = site.worker(STEADY);
    worker.wait_for("resuming at step");
    server.post(&format!("{path}/cancel"), "").json(200);
    server.job_in_state(&path, "cancelled");
    assert_eq!(site.sql("SELECT count(*) FROM models"), 0);
}

#[test]
fn a_live_worker_renews_its_lease_and_a_cancellation_outlives_it() {
    let site = Site::with(Llm::start(|_, _| None));
    let (server, mut worker) = (api(&site, 1), site.worker(STEADY));
    let path = server.submit("ground", json!({}));
    server.job_in_state(&path, "running");
    let lease = || site.sql("SELECT lease_until FROM jobs");
    let first = lease();
    eventually("a renewal", || (lease() != first).then_some(()));
    worker.end(Signal::KILL);
    server.post(&format!("{path}/cancel"), "").json(200);
    expire_leases(&site);
    let _rescuer = site.worker(STEADY);
    assert_eq!(states(&server.job_in_state(&path, "cancelled")), "queued running cancelled");
}

#[test]
fn a_schedule_starts_once_for_each_due_time_however_many_workers_there_are() {
    let site = Site::new();
    let (server, _workers) = (api(&site, 60), [(); 3].map(|()| site.worker(STEADY)));
    let settings = json!({"fine_tune_steps": 60});
    let schedule = json!({"name": "daily", "dataset": "shop", "every": "24h", "max_calls": 300, "settings": settings});
    server.post("/schedules", &schedule).json(201);
    server.post("/schedules", &schedule).assert_problem(409, "conflict", "daily");
    let finished = |count: usize| {
        eventually("the run", || {
            let jobs = server.get("/jobs").json(200)["items"].take();
            (jobs.as_array().unwrap().len() >= count && !jobs[0]["finished_at"].is_null())
                .then_some(jobs)
        })
    };
    let jobs = finished(2);
    assert_eq!(column(&jobs, "kind"), json!(["fine_tune", "ground"]));
    assert_eq!(jobs[0]["result"]["activated"], true, "{}", jobs[0]);

    // Three missed times make one run.
    site.sql("UPDATE schedules SET next_at = now() - interval '60 hours' RETURNING name");
    assert_eq!(column(&finished(4), "state"), json!(vec!["succeeded"; 4]));
    assert_eq!(
        site.sql("SELECT round(extract(epoch FROM next_at - now()) / 3600) FROM schedules"),
        12
    );
    server.delete("/schedules/daily").json(200);
    assert_eq!(server.get("/schedules").json(200)["items"], json!([]));
}

#[test]
fn a_job_that_cannot_work_is_refused_or_fails_at_once() {
    let site = Site::new();
    let server = Server::launch(site.esci("serve").env_remove("ESCI_UPSTREAM_MODEL")).when_ready();
    server.upload(&rules::pairs(&[0], 5));
    let job = |fields: Value| {
        crate::support::with(json!({"kind": "fine_tune", "dataset": "shop"}), fields)
    };
    for (fields, status, code, mentions) in [
        (json!({"kind": "ground"}), 409, "no_upstream", "--upstream-model"),
        (json!({"dataset": "shoe"}), 404, "not_found", "shoe"),
        (json!({"from": "absent"}), 404, "model_not_found", "absent"),
        (json!({"name": "default"}), 422, "invalid_request", "built-in"),
        (json!({"kind": "pretrain", "activate": true}), 422, "invalid_request", "`activate`"),
        (json!({"base_url": "http://127.0.0.1:1"}), 422, "invalid_request", "`base_url`"),
        (json!({"settings": {"batch_size": 0}}), 422, "invalid_request", "`batch_size`"),
    ] {
        server.post("/jobs", job(fields)).assert_problem(status, code, mentions);
    }
    let [first, retry] = [(); 2]
        .map(|()| server.post_with_key("/jobs", "once", &job(json!({}))).json(202)["id"].take());
    assert_eq!(first, retry);
    server.post_with_key("/jobs", "once", &job(json!({"name": "other"}))).assert_problem(
        409,
        "conflict",
        "Idempotency-Key",
    );

    let path = format!("/jobs/{}", first.as_str().unwrap());
    let failed = server.job_in_state(&path, "failed");
    assert!(
        failed["attempts"] == 1 && failed["error"].as_str().unwrap().contains("ground job"),
        "{failed}"
    );
    server.post(&format!("{path}/cancel"), "").assert_problem(409, "conflict", "finished");
    assert_eq!(site.llm.calls(), 0);
}
