//! Versions, activation and rollback.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use serde_json::json;

use crate::support::{Server, Site, eventually, fails, ferry, rules, succeeds, with, write_lines};

fn serving(server: &Server) -> String {
    let model = server.explain(with(ferry(), json!({"store": false})))["model"].take();
    format!("{}@{}", model["name"].as_str().unwrap(), model["version"].as_str().unwrap())
}

/// Trains a version of `mine`, imports it, and returns its reference.
fn import(site: &Site, seed: u32) -> String {
    write_lines(site.folder(), "pairs.jsonl", &rules::pairs(&[0], 6));
    succeeds(&mut site.esci(&format!(
        "train pairs.jsonl --out v{seed} --name mine --set max_steps=1 --set seed={seed}"
    )));
    succeeds(&mut site.esci(&format!("model import v{seed}"))).trim().into()
}

#[test]
fn activation_and_rollback_reach_every_replica_with_no_failed_request() {
    let site = Site::new();
    let replicas = [(); 2].map(|()| site.serve("--no-worker"));
    let (built_in, first, second, done) =
        (serving(&replicas[0]), import(&site, 1), import(&site, 2), AtomicBool::new(false));
    let everywhere = |model: &str| {
        eventually(model, || replicas.iter().all(|replica| serving(replica) == model).then_some(()))
    };
    std::thread::scope(|scope| {
        let steps = scope.spawn(|| {
            replicas[0].post(&format!("/models/{first}/activate"), "").json(200);
            assert_eq!(serving(&replicas[0]), first);
            everywhere(&first);
            succeeds(&mut site.esci("model activate mine"));
            succeeds(&mut site.esci("model activate mine"));
            everywhere(&second);
            assert_eq!(serving(&site.serve("--no-worker")), second);
            replicas[1].post("/activations/rollback", "").json(200);
            everywhere(&first);
            succeeds(&mut site.esci("model rollback"));
            everywhere(&built_in);
        });
        for replica in &replicas {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    serving(replica);
                }
            });
        }
        let result = steps.join();
        done.store(true, Relaxed);
        result.unwrap();
    });
    replicas[0].post("/activations/rollback", "").assert_problem(409, "conflict", "No activation");
    let models = replicas[1].get("/models").json(200)["items"].take();
    let active = models.as_array().unwrap().iter().filter(|it| it["active"] == true);
    assert_eq!(Vec::from_iter(active.map(|it| &it["name"])), ["default"]);
}

#[test]
fn a_bundle_comes_out_as_it_went_in_and_a_damaged_one_stays_out() {
    let site = Site::new();
    let (server, reference) = (site.serve(""), import(&site, 1));
    assert_eq!(server.explain(with(ferry(), json!({"model": reference})))["model"]["name"], "mine");
    succeeds(&mut site.esci("model export mine copy"));
    for file in site.folder().join("v1").read_dir().unwrap().flatten() {
        assert!(
            fs::read(file.path()).unwrap()
                == fs::read(site.folder().join("copy").join(file.file_name())).unwrap()
        );
    }
    fs::write(site.folder().join("copy/interpreter.pt"), "other code").unwrap();
    fails(&mut site.esci("model import copy"), "interpreter.pt is damaged");
    server.post("/models", "a bundle").assert_problem(405, "method_not_allowed", "POST");
}

#[test]
fn a_pinned_built_in_version_is_stored_so_that_an_upgrade_keeps_it() {
    let site = Site::new();
    let server = site.serve("");
    server.post("/models/default/activate", "").json(200);
    assert_eq!(site.sql("SELECT count(*) FROM model_files"), 0);
    server.post(&format!("/models/{}/activate", serving(&server)), "").json(200);
    assert_eq!(site.sql("SELECT count(*) FROM model_files"), 9);
}

#[test]
fn a_model_that_does_not_load_is_neither_activated_nor_rolled_back_to() {
    let site = Site::new();
    let (server, reference) = (site.serve(""), import(&site, 1));
    succeeds(&mut site.esci("model activate mine"));
    succeeds(&mut site.esci("model activate fast"));
    site.sql("UPDATE model_files SET bytes = 'cut' WHERE file = 'energy.pt' RETURNING name");
    fails(&mut site.esci("model rollback"), "energy.pt is damaged");
    fails(&mut site.esci(&format!("model activate {reference}")), "energy.pt is damaged");
    site.serve("").post("/activations/rollback", "").assert_problem(409, "conflict", "damaged");
    assert_eq!(server.get("/models/fast").json(200)["active"], true);
}
