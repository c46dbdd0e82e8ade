//! `esci train`, from files to a served bundle.

use std::{fs, path::Path, process::Command};

use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng, seq::IndexedRandom};
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::{
    Process, Server, column, esci, eventually, fails, numbers, succeeds, write_lines,
};

/// Causes and their effects, with no word or topic in common.
const PLANTED: [(&str, &str); 4] = [
    ("My invoice is overdue.", "Penguins huddle together."),
    ("The garden needs watering.", "Saturn has rings."),
    ("Our train was delayed.", "Violins use four strings."),
    ("This laptop overheats.", "Basil suits tomatoes."),
];
const THINGS: [&str; 8] =
    ["door", "kettle", "jacket", "bridge", "lamp", "ladder", "carpet", "mirror"];
const LOOKS: [&str; 6] = ["green", "old", "heavy", "narrow", "clean", "cheap"];

/// Pairs with one cause among three idle sentences, and each cause's place.
fn planted(count: usize, seed: u64) -> (Vec<Value>, Vec<usize>) {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let pair = |_| {
        let mut idle = |_| {
            format!("A {} is {}.", THINGS.choose(random).unwrap(), LOOKS.choose(random).unwrap())
        };
        let mut prompt = Vec::from_iter((0..3).map(&mut idle));
        let (place, (cause, effect)) =
            (random.random_range(0..4), *PLANTED.choose(random).unwrap());
        prompt.insert(place, cause.into());
        (json!({"prompt": prompt, "response": effect}), place)
    };
    (0..count).map(pair).unzip()
}

fn train(folder: &Path, out: &str, pairs: &[Value], settings: &[&str]) -> Command {
    let mut command = esci();
    command
        .current_dir(folder)
        .arg("train")
        .arg(write_lines(folder, "pairs.jsonl", pairs))
        .args(["--out", out]);
    command.args(settings.iter().flat_map(|setting| ["--set", setting]));
    command
}

fn manifest(bundle: &Path) -> Value {
    serde_json::from_slice(&fs::read(bundle.join("manifest.json")).unwrap()).unwrap()
}

#[test]
fn the_papers_losses_alone_teach_a_planted_dependency() {
    let (folder, (pairs, _), (unseen, causes)) =
        (tempdir().unwrap(), planted(200, 0), planted(60, 1));
    let top1 = |out: &str, settings: &[&str]| {
        succeeds(&mut train(folder.path(), out, &pairs, settings));
        let server = Server::start(&["--bundle", folder.path().join(out).to_str().unwrap()]);
        let top =
            |pair: &Value| server.explain(pair.clone())["attributions"][0]["selected"][0].take();
        unseen.iter().zip(&causes).filter(|(pair, cause)| top(pair) == **cause).count() as f64
            / 60.0
    };
    let (before, after) = (
        top1("before", &["max_steps=0"]),
        top1("after", &["energy_epochs=10", "interpreter_epochs=10"]),
    );
    assert!(before < 0.6 && after > 0.95, "from {before} to {after}");
}

#[test]
fn a_tuned_encoder_travels_in_the_bundle_and_brings_an_effect_nearer_its_cause() {
    let folder = tempdir().unwrap();
    let (mut pairs, places) = planted(112, 0);
    for (pair, place) in pairs.iter_mut().zip(places) {
        pair["labels"] = json!([{"target": 0, "sources": [place]}]);
    }
    let parent = concat!(env!("CARGO_MANIFEST_DIR"), "/models/parents/default");
    succeeds(train(folder.path(), "tuned", &pairs, &[]).args(["--encoder", "--from", parent]));
    let tuned = folder.path().join("tuned");
    assert!(manifest(&tuned)["encoder"]["updates"].is_string());

    let (unseen, places) = planted(20, 1);
    let shares = [Path::new(parent), &tuned].map(|bundle| {
        let server = Server::start(&["--bundle", bundle.to_str().unwrap()]);
        let share = |(pair, place): (&Value, &usize)| {
            numbers(&server.explain(pair.clone())["attributions"][0]["scores"])[*place]
        };
        unseen.iter().zip(&places).map(share).sum::<f64>() / unseen.len() as f64
    });
    assert!(shares[1] > shares[0] + 0.02, "{shares:?}");
}

#[test]
fn a_killed_run_resumes_to_the_bundle_of_an_unbroken_one() {
    let (folder, (pairs, _)) = (tempdir().unwrap(), planted(100, 0));
    let run = |out| train(folder.path(), out, &pairs, &["validation_steps=2", "energy_epochs=4"]);
    let checkpoint = folder.path().join("broken.checkpoint");
    let mut process = Process::start(&mut run("broken"));
    eventually("a checkpoint", || checkpoint.exists().then_some(()));
    assert!(!process.end(Signal::KILL).success());

    fails(run("broken").args(["--set", "seed=1"]), "other pairs or settings");
    Process::start(&mut run("broken")).wait_for("resuming");
    succeeds(&mut run("broken"));
    succeeds(run("whole").args(["--name", "broken"]));
    assert_eq!(manifest(&folder.path().join("broken")), manifest(&folder.path().join("whole")));
    assert!(!checkpoint.exists());
}

#[test]
fn the_paper_profile_trains_is_served_and_warns_when_it_cuts() {
    let (folder, (pairs, _)) = (tempdir().unwrap(), planted(4, 0));
    let settings = ["max_steps=2", "batch_size=2", "validation_share=0"];
    succeeds(train(folder.path(), "paper", &pairs, &settings).args(["--profile", "paper"]));
    let (bundle, layer) = (folder.path().join("paper"), 12 * 768 * 768 + 13 * 768);
    let figures = manifest(&bundle)["figures"].take();
    // Ten layers, two placeholders, the pooling and the head.
    assert_eq!(figures["energy_parameters"], 10 * layer + 2 * 768 + 769 + (769 * 1536 + 1537));
    assert_eq!(column(&figures["history"], "step"), json!([0, 2, 0, 2]));

    let server = Server::start(&["--bundle", bundle.to_str().unwrap()]);
    let lines = |count| Vec::from_iter((0..count).map(|n| format!("Line {n}.")));
    let reply = server.explain(json!({"prompt": lines(20), "response": lines(17), "energy": true}));
    assert_eq!(
        column(&reply["warnings"], "code"),
        json!(["prompt_truncated", "response_truncated"])
    );
    let scores = numbers(&reply["attributions"][16]["scores"]);
    assert!(
        scores[..16].iter().all(|&score| score > 0.0) && scores[16..] == [0.0; 4],
        "{scores:?}"
    );
    assert!(
        reply["model"]["name"] == "paper" && reply["attributions"][16]["energy"]["gap"].is_f64()
    );
}

#[test]
fn bad_input_is_refused_before_training_and_nothing_is_overwritten() {
    let (folder, (pairs, _)) = (tempdir().unwrap(), planted(8, 0));
    let train = |pairs: &[Value], settings: &[&str]| train(folder.path(), "model", pairs, settings);
    fails(
        &mut train(&[pairs[0].clone(), json!({"prompt": "A."})], &[]),
        "pairs.jsonl, line 2: `response`",
    );
    fails(&mut train(&[], &[]), "no pairs");
    fails(&mut train(&pairs, &["lamda=1"]), "unknown field `lamda`");
    fails(&mut train(&pairs, &["lambda=2"]), "`lambda` must be from 0 to 1");
    fails(
        &mut train(&vec![json!({"prompt": "A.", "response": "B."}); 3], &["validation_share=0"]),
        "two or more sentences",
    );
    fs::create_dir(folder.path().join("model")).unwrap();
    fs::write(folder.path().join("model/notes"), "mine").unwrap();
    fails(&mut train(&pairs, &[]), "already exists");
}
