//! `esci explain`, and how commands find their models.

use std::{fs, path::Path, process::Command};

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::{esci, fails, ferry, succeeds, write_lines};

fn explain(folder: &Path) -> Command {
    let mut command = esci();
    command.current_dir(folder).arg("explain").arg(write_lines(folder, "request.json", &[ferry()]));
    command
}

#[test]
fn explain_answers_line_for_line_and_names_a_bad_one() {
    let folder = tempdir().unwrap();
    let file =
        write_lines(folder.path(), "requests.jsonl", &[ferry(), json!({"prompt": "A."}), ferry()]);
    let output =
        esci().args(["explain", "-"]).stdin(fs::File::open(file).unwrap()).output().unwrap();
    let lines: Vec<Value> =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().flatten().collect();
    assert_eq!((lines.len(), output.status.code()), (3, Some(1)));
    assert_eq!(
        (&lines[1]["error"]["status"], &lines[2]["attributions"][1]["selected"]),
        (&json!(422), &json!([1]))
    );
    assert!(String::from_utf8_lossy(&output.stderr).contains("line 2: `response` is missing"));
}

#[test]
fn once_fetched_the_encoder_works_offline() {
    let folder = tempdir().unwrap();
    let online = succeeds(&mut explain(folder.path()));
    assert_eq!(succeeds(explain(folder.path()).env("HF_HUB_OFFLINE", "1")), online);
    fails(
        explain(folder.path()).env("HF_HUB_OFFLINE", "1").env("HF_HUB_CACHE", folder.path()),
        "--encoder-dir",
    );
}

#[test]
fn a_folder_with_another_encoders_files_is_refused() {
    let folder = tempdir().unwrap();
    let own = folder.path().join("all-MiniLM-L6-v2");
    fs::create_dir(&own).unwrap();
    let missing = "cannot use ./all-MiniLM-L6-v2/config.json";
    fails(explain(folder.path()).args(["--encoder-dir", "."]), missing);
    fs::write(own.join("config.json"), "{}").unwrap();
    fails(explain(folder.path()).args(["--encoder-dir", "."]), "checksum");
}

#[test]
fn a_damaged_or_newer_bundle_is_refused_with_the_reason() {
    let (folder, built_in) =
        (tempdir().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")).join("models/default"));
    let mut size = 0;
    for file in built_in.read_dir().unwrap().flatten() {
        size += fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    assert!(size <= 8_000_000, "the built-in bundle has {size} bytes");
    let mut command = explain(folder.path());
    let original = succeeds(&mut command);
    command.args(["--bundle", "."]);

    let manifest = fs::read_to_string(built_in.join("manifest.json")).unwrap();
    fs::write(
        folder.path().join("manifest.json"),
        format!("\u{feff}{}", manifest.replace('\n', "\r\n")),
    )
    .unwrap();
    assert_eq!(succeeds(&mut command), original);
    fs::write(folder.path().join("energy.pt"), "cut").unwrap();
    fails(&mut command, "energy.pt is damaged");
    fs::write(folder.path().join("manifest.json"), r#"{"format_version": 99}"#).unwrap();
    fails(&mut command, "Upgrade esci");
}

#[test]
fn a_device_that_is_not_there_is_refused() {
    let folder = tempdir().unwrap();
    fails(explain(folder.path()).args(["--device", "cuda:99"]), "was asked for");
    fails(explain(folder.path()).args(["--device", "tpu"]), "expected auto, cpu");
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    let script = succeeds(esci().args(["completions", "bash"]));
    assert!(script.contains("dataset") && script.contains("--upstream-model"));
}

#[test]
fn explain_reads_a_table_and_prints_sentences_that_a_terminal_will_not_obey() {
    let folder = tempdir().unwrap();
    let table =
        "Question;Answer\r\nTea costs 2 euros. Dogs \x1b[31m wait outside.;Tea is 2 euros.\r\n";
    fs::write(folder.path().join("log.csv"), table).unwrap();
    let mut command = esci();
    command.current_dir(folder.path()).args(["explain", "log.csv", "--format", "text"]);
    assert!(succeeds(command.env_remove("NO_COLOR")).contains("\x1b[36mTea is 2 euros."));
    let plain = succeeds(command.env("NO_COLOR", "1"));
    assert!(plain.contains("Tea is 2 euros.  <- 0 (") && !plain.contains('\x1b'), "{plain}");
}
