//! Getting pairs in and out.

use serde_json::{Value, json};

use crate::support::{Site, column, fails, ferry, json_lines, rules, succeeds, with, write_lines};

#[test]
fn an_upload_counts_duplicates_and_names_each_bad_line() {
    let site = Site::new();
    let server = site.serve("--max-upload-bytes 2000 --max-prompt-sentences 3");
    let chat = json!({"messages": [{"role": "user", "content": ferry()["prompt"]}, {"role": "assistant", "content": ferry()["response"]}]});
    let lines = [
        with(ferry(), json!({"human_responses": ["Late.\0"]})),
        chat,
        json!({"prompt": "Anyone there?"}),
        json!({"prompt": ["a", "b", "c", "d"], "response": "e"}),
        with(ferry(), json!({"response": "Never."})),
    ];
    let imported = server
        .post("/datasets/shop/pairs", format!("\u{feff}{}\r\nnot json", json_lines(&lines)))
        .json(200);
    assert_eq!((&imported["added"], &imported["duplicates"]), (&json!(2), &json!(1)));
    assert_eq!(column(&imported["rejected"], "line"), json!([3, 4, 7]));
    assert!(imported["rejected"][0]["detail"].as_str().unwrap().contains("allow_prompts"));

    assert_eq!(
        server.post("/datasets/shop/pairs?allow_prompts=true", &lines[2]).json(200)["added"],
        1
    );
    let dataset = server.get("/datasets/shop").json(200);
    assert_eq!((&dataset["pairs"], &dataset["prompts"]), (&json!(2), &json!(1)));
    server.post("/datasets/shop/pairs", "\n").assert_problem(422, "invalid_request", "no pairs");
    server.post("/datasets/a%00b/pairs", ferry()).assert_problem(422, "invalid_request", "name");
    server.post("/datasets/shop/pairs", json_lines(&vec![ferry(); 20])).assert_problem(
        413,
        "limit_exceeded",
        "--max-upload-bytes",
    );
    server.delete("/datasets/shop").json(200);
    server.get("/datasets/shop").assert_problem(404, "not_found", "shop");
}

#[test]
fn commands_import_run_a_job_and_export_through_a_running_servers_database() {
    let site = Site::new();
    let (_server, pairs) = (site.serve(""), rules::pairs(&[0], 3));
    write_lines(site.folder(), "log.jsonl", &[&pairs[..], &[json!({})]].concat());
    fails(
        &mut site.esci("dataset import shop log.jsonl"),
        "log.jsonl, line 4: `prompt` is missing",
    );
    assert_eq!(
        succeeds(&mut site.esci("dataset export shop"))
            .lines()
            .map(|line| line.parse().unwrap())
            .collect::<Vec<Value>>(),
        pairs
    );

    let result: Value =
        succeeds(&mut site.esci("job start ground shop --max-calls 7")).parse().unwrap();
    assert_eq!(
        (&result["groundings"], &result["upstream"]["stopped_by"]),
        (&json!(7), &json!("max_calls"))
    );
    assert_eq!(
        succeeds(&mut site.esci("dataset list")),
        "NAME  PAIRS  PROMPTS  GROUNDINGS\nshop  3      0        7\n"
    );
    assert!(succeeds(&mut site.esci("job list")).contains("ground  shop     succeeded"));
    fails(&mut site.esci("job start fine_tune shop --set rate=1"), "unknown field `rate`");
}
