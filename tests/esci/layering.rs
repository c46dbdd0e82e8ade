//! Imports point one way. Above all, nothing on the explain path can name an LLM client.

use std::{fs, path::Path};

use regex::Regex;

/// A module may use only those before it.
const LAYERS: &str = "problem size json warning progress observer random table blocking duration memo metrics \
    files secrets chat text data model explain guard train eval store notify import llm jobs serve cli";
/// What a module may not use although it comes earlier.
const BANNED: [(&str, &str); 6] = [
    ("store", "eval"),
    ("store", "train"),
    ("store", "data::logs"),
    ("model", "data"),
    ("explain", "data"),
    ("serve", "llm"),
];

fn source(path: &Path) -> String {
    let entries = path.read_dir().into_iter().flatten();
    let nested: String =
        entries.map(|entry| source(&entry.unwrap().path().with_extension(""))).collect();
    nested + &fs::read_to_string(path.with_extension("rs")).unwrap_or_default()
}

/// Looks at the start of each path from the crate's root, as rustfmt lays them out.
fn uses(source: &str, module: &str) -> bool {
    let module = module.replace("::", r"::(\{[^}]*)?");
    let flat = r"crate::(\{([^;{}\n]*(\{[^{}]*\})?, )*)?";
    let nested = r"(?m)^use crate::\{\n([^;]*\n)?    (\w+, )*";
    Regex::new(&format!(r"({flat}|{nested}){module}\b")).unwrap().is_match(source)
}

#[test]
fn no_module_uses_a_later_one() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let layers = Vec::from_iter(LAYERS.split_whitespace());
    let listed = layers.len() + ["lib", "main"].len();
    assert_eq!(root.read_dir().unwrap().count(), listed, "list every module");
    for (module, used) in [("explain", "model"), ("import", "data::logs"), ("jobs", "llm")] {
        assert!(uses(&source(&root.join(module)), used), "{module} is not seen to use {used}");
    }
    for (at, module) in layers.iter().enumerate() {
        let source = source(&root.join(module));
        let banned = BANNED.iter().filter(|(user, _)| user == module).map(|(_, banned)| banned);
        for other in layers[at + 1..].iter().chain(banned) {
            assert!(!uses(&source, other), "{module} uses {other}");
        }
        assert_eq!(source.contains("async_openai"), *module == "llm", "{module} and the client");
    }
}
