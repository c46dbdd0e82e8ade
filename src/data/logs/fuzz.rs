//! Feeds mangled text to the splitter, and mangled logs to the importers. A panic or a hang fails.
//! ESCI_TEST_FUZZ_SECONDS turns the quick seeded run into a long one with a new seed.

use std::{
    io::Cursor,
    sync::mpsc::{RecvTimeoutError, channel},
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng, seq::IndexedRandom};

use super::{
    found::{Found, Source},
    reader::read,
    tests::formats,
};
use crate::{data::pair::Pair, text::split};

const QUICK_CASES: usize = 10_000;
const HANG: Duration = Duration::from_secs(60);

const TEXTS: &[&str] = &[
    "Dr. Ito met J. R. at 4 p.m. (e.g. \"late.\") It cost $3.50... Why?! [1] :) 他走了。ул. Мира? نعم؟ 🙂",
    "# Plan\n\n1. Stir.\n2) Wait\n   - long\n> a quote\n\n| a | b |\n|---|---|\n```rust\nlet x = 1;\n```\n$$a.b$$ \\[x\\] <p>Hi.</p>",
    "this is a line that was wrapped by a mail program at a fixed\r\nwidth, and goes on. steps: 1) one 2) two (a) three",
    r#"{"a": [1, {"b": "c. D\"e"}], "f": {"g": null, "h": [[], {}]}}"#,
    r#"[{'a': (1, 'b'), 'c': "d's", 'e': None}, {'f': [date(1, 2)]}]"#,
    "- a: 1\n  b: 'c\n\n    d. E'\n  f:\n  - g\n  - h: \"i\\n j\"\nk: |\n  l\n",
    "<div><p>A.[b] C.¹</p><br><script>d. E</script></div> in-\nspect",
];

const LOGS: &[&str] = &[
    "Title\r\n\r\nQuestion;Answer;Context;Timestamp\r\n\"a;\"\"b\"\"\nc\";d;[\"e\"];2025-03-01 10:00\r\nf;g;;1740787200\r\n",
    "prompt\tresponse\tmetadata\n\"a\tb\t{\"c\": 1}\n",
    r#"[{"prompt": ["a", {"id": "d", "text": "b"}], "response": "c", "system": "e"}, {"data": [{"input": "a", "output": 1}]}]"#,
    r#"{"question": "a", "human_answers": ["b"], "chatgpt_answers": ["c", "d"]}"#,
    "{\"messages\": [{\"role\": \"user\", \"content\": [{\"type\": \"text\", \"text\": \"a\"}]}]}\n{\"created\": 1e9, \"choices\": [{\"message\": {\"role\": \"assistant\", \"tool_calls\": [{\"function\": {\"name\": \"f\", \"arguments\": \"{}\"}}]}}]}",
    "{\"custom_id\": \"1\", \"body\": {\"messages\": [{\"role\": \"user\", \"content\": \"a\"}]}}\n{\"custom_id\": \"1\", \"response\": {\"status_code\": 200, \"body\": {\"choices\": [{\"message\": {\"content\": \"b\"}}]}}}",
    r#"{"attributes": {"gen_ai.input.messages": [{"role": "user", "parts": [{"type": "text", "content": "a"}]}], "gen_ai.output.messages": [{"role": "assistant", "parts": [{"type": "tool_call", "name": "f", "arguments": {}}]}]}}"#,
    r#"{"resourceSpans": [{"scopeSpans": [{"spans": [{"startTimeUnixNano": "1", "attributes": [{"key": "gen_ai.input.messages", "value": {"stringValue": "[{\"role\": \"user\", \"parts\": []}]"}}]}]}]}]}"#,
];
const VALUES: [&str; 10] = [
    "null",
    "[]",
    "{}",
    "\"\"",
    "-1e300",
    "18446744073709551615",
    "true",
    "[[null]]",
    "[{}]",
    "\"[1]\"",
];

fn mangled(seeds: &[Vec<u8>], random: &mut ChaCha8Rng) -> Vec<u8> {
    let mut bytes = seeds.choose(random).unwrap().clone();
    for _ in 0..random.random_range(1..6) {
        let donor = seeds.choose(random).unwrap();
        let piece = &donor[random.random_range(0..donor.len())..];
        let piece = &piece[..piece.len().min(random.random_range(1..24))];
        let start = random.random_range(0..=bytes.len());
        let quotes = Vec::from_iter((start..bytes.len()).filter(|&at| bytes[at] == b'"').take(2));
        let (end, new) = match (random.random_range(0..40), quotes.as_slice()) {
            (0, _) => (start, piece.repeat(random.random_range(1..600))),
            (1..6, _) => (start, vec![random.random()]),
            (6..9, _) => (start, random.random::<char>().to_string().into()),
            // A value of another type keeps JSON whole, and so reaches what lies behind the parser.
            (9..24, &[open, close]) => {
                bytes.splice(open..=close, VALUES.choose(random).unwrap().bytes());
                continue;
            }
            (24..30, _) => (bytes.len().min(start + piece.len()), Vec::new()),
            _ => (start, piece.into()),
        };
        bytes.splice(start..end, new);
    }
    bytes
}

fn fuzz(seeds: &[Vec<u8>], run: fn(Vec<u8>)) {
    let long = std::env::var("ESCI_TEST_FUZZ_SECONDS")
        .ok()
        .map(|text| Duration::from_secs(text.parse().unwrap()));
    let random = &mut ChaCha8Rng::seed_from_u64(long.map_or(0, |_| rand::random()));
    let ((inputs, queue), (finished, results)) = (channel::<Vec<Vec<u8>>>(), channel());
    std::thread::spawn(move || {
        queue.into_iter().flatten().for_each(|input| {
            run(input);
            finished.send(()).unwrap();
        })
    });
    let (started, mut cases) = (Instant::now(), 0);
    while long.map_or(cases < QUICK_CASES, |long| started.elapsed() < long) {
        let batch = Vec::from_iter((0..200).map(|_| mangled(seeds, random)));
        inputs.send(batch.clone()).unwrap();
        for input in batch {
            if let Err(error) = results.recv_timeout(HANG) {
                let fault = if error == RecvTimeoutError::Timeout { "hung" } else { "panicked" };
                panic!("it {fault} on \"{}\"", input.escape_ascii());
            }
            cases += 1;
        }
    }
    println!("{cases} cases");
}

#[test]
fn the_splitter_survives() {
    fuzz(&Vec::from_iter(TEXTS.iter().map(|text| text.as_bytes().into())), |bytes| {
        let text = String::from_utf8_lossy(&bytes);
        for ranges in [split::sentences(&text), split::Splitter::NEWEST.result(&text)] {
            assert!(ranges.is_sorted_by(|a, b| a.end <= b.start));
            assert!(ranges.into_iter().all(|range| text.get(range).is_some()));
        }
    });
}

#[test]
fn the_importers_survive() {
    let bodies = crate::chat::tests::bodies().map(|body| body.to_string());
    let texts = LOGS.iter().map(|log| log.to_string()).chain(formats::files()).chain(bodies);
    let seeds = Vec::from_iter(texts.map(String::into_bytes).chain([formats::WORKBOOK.into()]));
    fuzz(&seeds, |bytes| {
        let source = Source { name: None, reader: Box::new(Cursor::new(bytes)) };
        let _ = read(
            [Ok(source)],
            super::Limits { unpacked_bytes: usize::MAX, record_bytes: 1 << 20 },
            &mut |place, found| {
                assert!(place.line > 0);
                if let Found::Pair(fields) = found
                    && let Ok((pair, _)) = Pair::read(fields)
                {
                    let stored = Pair::parse_stored(&serde_json::to_string(&pair)?).unwrap();
                    assert_eq!(stored.numbering(), pair.numbering());
                }
                Ok(())
            },
        );
    });
}
