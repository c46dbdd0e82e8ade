//! What a release stored opens whole in every later one. The fixtures are never made again: a
//! new format gets a folder of its own.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::{
    otlp, secrets,
    support::{
        Process, Server, Site, column, esci, eventually, ferry, json_lines, numbers, rules,
        succeeds, with, write_lines,
    },
    traces, verify,
};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
/// In 8 bits, rounding differs a little from one processor to another.
const EXACT: &str = "--full-precision";

fn recorded(name: &str) -> Value {
    serde_json::from_slice(&fs::read(Path::new(FIXTURES).join(name)).unwrap()).unwrap()
}

#[track_caller]
fn assert_explains_as_it_did(format: &str, reply: &Value) {
    assert_same_figures(&recorded(&format!("{format}/explanation.json")), reply);
}

#[track_caller]
fn assert_same_figures(then: &Value, reply: &Value) {
    let figures = |reply: &Value| {
        let it = &reply["attributions"][1];
        [numbers(&it["scores"]), numbers(&json!([it["confidence"], it["energy"]["gap"]]))].concat()
    };
    assert_eq!(reply["model"], then["model"]);
    assert!(figures(reply).iter().zip(figures(then)).all(|(a, b)| (a - b).abs() < 1e-4), "{reply}");
}

fn request() -> Value {
    with(ferry(), json!({"energy": true, "metadata": {"user": "7\0"}}))
}

#[test]
fn a_bundle_of_each_format_gives_the_scores_that_it_gave() {
    for format in ["format-1", "format-2", "format-3", "format-4"] {
        let server = Server::start(&[EXACT, "--bundle", &format!("{FIXTURES}/{format}/bundle")]);
        assert_explains_as_it_did(format, &server.explain(request()));
    }
}

/// A server on a restored dump. The worker only keeps Postgres running.
fn restored(site: &Site, dump: &str) -> (Server, Process) {
    let keeper = site.worker("");
    succeeds(site.postgres("createdb").arg("restored"));
    succeeds(site.postgres("pg_restore").args([
        "--dbname",
        "restored",
        &format!("{FIXTURES}/{dump}"),
    ]));
    let mut serve = site.esci(&format!("serve {EXACT}"));
    (Server::launch(serve.env("DATABASE_URL", restored_url(site))).when_ready(), keeper)
}

fn restored_url(site: &Site) -> String {
    site.database_url().replace("/postgres?", "/restored?")
}

#[test]
fn a_database_of_schema_1_is_restored_and_carries_on() {
    let site = Site::new();
    let (server, _keeper) = restored(&site, "format-1/database.dump");
    let then = recorded("format-1/explanation.json");
    let record = server.get(&format!("/explanations/{}", then["id"].as_str().unwrap())).json(200);
    assert_eq!((&record["attributions"], &record["request"]), (&then["attributions"], &request()));
    assert_explains_as_it_did("format-1", &server.explain(request()));
    let dataset = server.get("/datasets/shop").json(200);
    assert_eq!(numbers(&json!([dataset["pairs"], dataset["groundings"]])), [12.0, 60.0]);
    let jobs = server.get("/jobs").json(200)["items"].take();
    assert_eq!(column(&jobs, "kind"), json!(["eval", "explain", "fine_tune", "ground"]));
    assert_eq!(server.get("/aggregates/influence?dataset=shop").json(200)["records"], 12);
    server.run("fine_tune", json!({"settings": {"fine_tune_steps": 2}}));
    assert_eq!(server.upload(&rules::pairs(&[0, 3], 12))["duplicates"], 12);
}

/// The dump was taken while a `pretrain` job ran. Its 12 pairs have labels and 36 groundings, by
/// the numbers of splitter 1, whose first sentence is "Parking is free.[doc1] Bring a pass."
#[test]
fn a_job_of_schema_1_resumes_from_its_checkpoint_and_its_numbers_become_spans() {
    let site = Site::new();
    let (mut server, _keeper) = restored(&site, "format-1/running-job.dump");
    assert!(server.process.wait_for("resuming at step ").parse::<u32>().unwrap() >= 5);
    let id = server.get("/jobs").json(200)["items"][0]["id"].take();
    let job = server.job_in_state(&format!("/jobs/{}", id.as_str().unwrap()), "succeeded");
    assert_eq!((&job["attempts"], &job["progress"]["losses"][0]["step"]), (&json!(2), &json!(0)));

    let exported =
        succeeds(site.esci("dataset export gates").env("DATABASE_URL", restored_url(&site)));
    let pair: Value = exported.lines().next().unwrap().parse().unwrap();
    let text = |span: &Value| {
        let [start, end] = ["start", "end"].map(|edge| span[edge].as_u64().unwrap() as usize);
        &pair["prompt"].as_str().unwrap()[start..end]
    };
    let sentence =
        |number: &Value| text(&pair["spans"]["prompt"][number.as_u64().unwrap() as usize]);
    assert_eq!(sentence(&pair["labels"][0]["sources"][0]), "Gate 0 opens at 5.");
    assert_eq!(sentence(&pair["question_index"]), "When does it open?");

    // That LLM could say nothing exactly when the gate's sentence had been removed.
    let query = "SELECT json_agg(json_build_array(removed_spans, reply)) FROM groundings
        WHERE pair_id = (SELECT min(id) FROM pairs)";
    let groundings = succeeds(site.postgres("psql").args(["-At", "-c", query, "restored"]));
    let groundings: Vec<(Vec<Value>, String)> = serde_json::from_str(&groundings).unwrap();
    assert_eq!(groundings.len(), 5);
    for (removed, reply) in groundings {
        let lacks_the_gate = removed.iter().any(|span| text(span) == "Gate 0 opens at 5.");
        assert_eq!(lacks_the_gate, reply.contains("I cannot say"), "{removed:?}");
    }
}

/// It holds splitter 2's spans, a trace, a checked and corrected record, and a span that waits.
#[test]
fn a_database_of_schema_5_is_restored_and_carries_on() {
    let site = Site::new();
    let (server, _keeper) = restored(&site, "format-2/database.dump");
    let record = recorded("format-2/record.json");
    assert!(record["labels"].is_array() && record["attributions"][1]["verification"].is_object());
    assert_eq!(
        server.get(&format!("/explanations/{}", record["id"].as_str().unwrap())).json(200),
        record
    );
    let trace = recorded("format-2/trace.json");
    assert_eq!(
        server.get(&format!("/traces/{}", trace["trace_id"].as_str().unwrap())).json(200),
        trace
    );
    assert_explains_as_it_did("format-2", &server.explain(request()));
    assert_eq!(server.get("/datasets/shop").json(200)["groundings"], 61);
    succeeds(site.postgres("psql").args([
        "-c",
        "UPDATE pending_spans SET run_after = now()",
        "restored",
    ]));
    eventually("the span", || {
        server.get("/explanations?text=Gate 0 opens").json(200)["items"].get(0).cloned()
    });
    server.run("fine_tune", json!({"settings": {"fine_tune_steps": 2}}));
    assert_eq!(server.upload(&rules::pairs(&[0, 3], 12))["duplicates"], 12);
}

#[test]
fn a_database_of_schema_6_is_restored_with_its_asker() {
    let site = Site::new();
    let (server, _keeper) = restored(&site, "format-3/database.dump");
    assert_whole_with_its_asker("format-3", &server);
}

/// Its records share pieces, and its model has a tuned encoder in 8 bits.
#[test]
fn a_database_of_schema_8_is_restored_with_its_findings() {
    let site = Site::new();
    let (server, _keeper) = restored(&site, "format-4/database.dump");
    assert_eq!(server.get("/findings").json(200), recorded("format-4/findings.json"));
    assert_whole_with_its_asker("format-4", &server);
}

fn assert_whole_with_its_asker(format: &str, server: &Server) {
    for (route, key, name) in [("explanations", "id", "record"), ("traces", "trace_id", "trace")] {
        let then = recorded(&format!("{format}/{name}.json"));
        assert_eq!(
            server.get(&format!("/{route}/{}", then[key].as_str().unwrap())).json(200),
            then
        );
    }
    assert_explains_as_it_did(format, &server.explain(request()));
    let hijacks = |trace: Value| {
        let actions = trace["turns"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|it| it["actions"].as_array().unwrap());
        Vec::from_iter(actions.map(|it| it["hijack"].as_f64().unwrap()))
    };
    let now = hijacks(server.post("/explain/trace", traces::agent()).json(200));
    let then = hijacks(recorded(&format!("{format}/trace.json")));
    assert!(!then.is_empty() && now.iter().zip(then).all(|(a, b)| (a - b).abs() < 1e-4), "{now:?}");
}

/// Release f8ff198 was stopped while a `pretrain` job ran. Besides a fine-tune, traces and
/// verifications, it holds made-up credentials, and one pair that stands for ann, bo and cy.
#[test]
fn a_busy_database_of_schema_5_opens_whole_but_for_its_secrets() {
    let site = Site::new();
    let (mut server, _keeper) = restored(&site, "format-2/running-job.dump");
    let then = recorded("format-2/running-job.json");
    assert!(server.process.wait_for("resuming at step ").parse::<u32>().is_ok());
    server.job_in_state(&format!("/jobs/{}", then["job"].as_str().unwrap()), "succeeded");
    let get = |route: &str, id: &Value| {
        server.get(&format!("/{route}/{}", id.as_str().unwrap())).json(200)
    };
    assert_eq!(get("traces", &then["trace"]["trace_id"]), then["trace"]);
    assert_eq!(
        server.get("/explanations").json(200)["items"].as_array().unwrap().len(),
        then["records"]
    );
    assert_same_figures(
        &then["explanation"],
        &server.explain(with(request(), json!({"store": false}))),
    );
    for (name, counts) in then["datasets"].as_object().unwrap() {
        let now = server.get(&format!("/datasets/{name}")).json(200);
        assert!(
            now["groundings"] == counts[1] && now["pairs"].as_u64() >= counts[0].as_u64(),
            "{now}"
        );
    }
    assert_eq!(server.get("/datasets/shared").json(200)["pairs"], 4);

    let all = secrets::everything(&site, &server, "restored");
    assert!(
        all.contains("deploy token is xxx_") && !all.contains("planted") && !all.contains("zq7lm2")
    );
    let record = get("explanations", &then["with_secrets"]);
    assert!(record["labels"].is_array() && record["attributions"][0]["verification"].is_object());
    server.job_in_state(&verify::begin(&server, &record, json!({})), "succeeded");
    assert_eq!(get("traces", &then["trace_with_secrets"])["turns"].as_array().unwrap().len(), 2);

    let erase =
        |user: &str| server.delete(&format!("/explanations?metadata[user]={user}")).json(200);
    assert_eq!(erase("bo"), json!({"explanations": 0, "pairs": 1, "spans": 0}));
    assert_eq!(erase("fay"), json!({"explanations": 1, "pairs": 2, "spans": 0}));
    assert_eq!(erase("gus")["explanations"], 2);
    let again =
        ["ann", "cy"].map(|user| with(ferry(), json!({"user": user, "api_key": "planted"})));
    assert_eq!(server.post("/datasets/shared/pairs", json_lines(&again)).json(200)["added"], 0);
}

/// Writes fixtures of today's formats, from the tests' own text, to the folder ESCI_TEST_FIXTURES.
#[test]
#[ignore = "run once for each new format"]
fn make_fixtures() {
    let (site, folder) =
        (Site::new(), std::path::absolute(std::env::var("ESCI_TEST_FIXTURES").unwrap()).unwrap());
    let server = site.serve(EXACT);
    server.upload(&rules::pairs(&[0, 3], 12));
    server.run("ground", json!({"max_calls": 60}));
    server.run("fine_tune", json!({"settings": {"fine_tune_steps": 20}}));
    server.post("/models/shop/activate", "").json(200);
    for kind in ["explain", "eval"] {
        server.run(kind, json!({}));
    }
    succeeds(
        esci()
            .args(["model", "export", "shop"])
            .arg(folder.join("bundle"))
            .env("DATABASE_URL", site.database_url()),
    );
    let explanation = server.explain(request());
    server.job_in_state(&verify::begin(&server, &explanation, json!({})), "succeeded");
    let labels = format!("/explanations/{}/labels", explanation["id"].as_str().unwrap());
    let correct = server
        .request(reqwest::Method::PUT, &labels)
        .json(&json!({"labels": [{"target": 1, "sources": [1]}]}));
    write_lines(&folder, "record.json", &[crate::support::Reply::from(correct).json(200)]);
    write_lines(&folder, "explanation.json", &[explanation]);
    write_lines(&folder, "trace.json", &[server.post("/explain/trace", traces::agent()).json(200)]);
    server.explain(crate::askers::hijacked());
    write_lines(&folder, "findings.json", &[server.get("/findings").json(200)]);
    otlp::hold_back(&site, &server);
    succeeds(
        site.postgres("pg_dump")
            .args(["--format", "custom", "--file"])
            .arg(folder.join("database.dump"))
            .arg("postgres"),
    );
}
