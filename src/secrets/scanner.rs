//! Finds secrets by gitleaks' rules, and a few of our own. Its engine is in Go, and for source
//! code. This one applies the rules to prose, and to JSON within strings.
//!
//! `rules/gitleaks.toml` is `config/gitleaks.toml` of github.com/gitleaks/gitleaks, unchanged.

use std::{
    collections::BTreeSet,
    ops::Range,
    sync::{LazyLock, OnceLock},
};

use aho_corasick::AhoCorasick;
use regex::bytes::{Captures, Regex, RegexBuilder};
use serde::Deserialize;

/// gitleaks wants a space or a quote after a secret. In prose, other punctuation follows one too.
const END_IN_CODE: &str = r#"(?:[\x60'"\s;]|\\[nr]|$)"#;
const END_IN_PROSE: &str = r#"(?:[\x60'"\s;,.:!?)\]}<>&|*\\\x80-\xff]|$)"#;
/// The start of a variable's name, which many rules begin with. It is slow to match, and only the
/// allowlists need it, so it is added to a match afterwards.
const NAME_START: &str = r"[\w.-]{0,50}?";
const LONGEST_NAME_START: usize = 50;

static SCANNER: LazyLock<Scanner> = LazyLock::new(Scanner::new);

#[derive(Deserialize)]
struct Config {
    rules: Vec<Rule>,
    #[serde(default)]
    allowlist: Allowlist,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rule {
    regex: Option<Pattern>,
    /// A rule for certain files does not apply.
    path: Option<String>,
    secret_group: Option<usize>,
    /// In bits for each byte, what a secret must have more than.
    #[serde(default)]
    entropy: f64,
    #[serde(default)]
    keywords: Vec<String>,
    #[serde(default)]
    allowlists: Vec<Allowlist>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Allowlist {
    regex_target: Option<String>,
    regexes: Vec<Pattern>,
    stopwords: Vec<String>,
}

/// Compiled on first use, since most never meet their keyword.
#[derive(Deserialize)]
#[serde(transparent)]
struct Pattern {
    source: String,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

struct Scanner {
    rules: Vec<Rule>,
    /// Such as `${PASSWORD}`.
    placeholders: Vec<Pattern>,
    keywords: AhoCorasick,
    /// The rule of each keyword.
    owners: Vec<usize>,
}

/// Byte ranges, which may overlap.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let Scanner { rules, placeholders, keywords, owners } = &*SCANNER;
    let triggered =
        BTreeSet::from_iter(keywords.find_overlapping_iter(text).map(|it| owners[it.pattern()]));
    if triggered.is_empty() {
        return Vec::new();
    }
    let text = without_escapes(text);
    let mut found = Vec::from_iter(triggered.into_iter().flat_map(|at| rules[at].find(&text)));
    found.retain(|secret| !placeholders.iter().any(|it| it.get().is_match(&text[secret.clone()])));
    found
}

/// Within JSON, a token may follow `\n` or `\"` directly. The offsets stay.
fn without_escapes(text: &str) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for (at, _) in text.match_indices('\\') {
        match bytes.get(at + 1) {
            Some(b'n' | b'r' | b't') => bytes[at..at + 2].copy_from_slice(b" \n"),
            Some(b'"') => bytes[at] = b' ',
            _ => {}
        }
    }
    bytes
}

impl Scanner {
    fn new() -> Self {
        let [gitleaks, own] =
            [include_str!("rules/gitleaks.toml"), include_str!("rules/conversations.toml")]
                .map(|text| toml::from_str::<Config>(text).expect("the rules are constants"));
        let mut rules = Vec::from_iter(gitleaks.rules.into_iter().chain(own.rules));
        rules.retain(|rule| rule.path.is_none());
        let (owners, keywords): (Vec<_>, Vec<_>) = (rules.iter().enumerate())
            .flat_map(|(at, rule)| rule.keywords.iter().map(move |keyword| (at, keyword)))
            .unzip();
        let keywords = AhoCorasick::builder().ascii_case_insensitive(true).build(keywords);
        let keywords = keywords.expect("the rules are constants");
        Self { rules, placeholders: gitleaks.allowlist.regexes, keywords, owners }
    }
}

impl Rule {
    fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        let matches = self.regex.iter().flat_map(|pattern| pattern.get().captures_iter(text));
        matches.filter_map(|found| self.secret(text, &found)).collect()
    }

    fn secret(&self, text: &[u8], found: &Captures) -> Option<Range<usize>> {
        let whole = found.get(0)?;
        let secret = match self.secret_group {
            Some(group) => found.get(group)?,
            None => found.iter().skip(1).flatten().find(|it| !it.is_empty()).unwrap_or(whole),
        };
        let before = text[..whole.start()].iter().rev().take(LONGEST_NAME_START);
        let name = before.take_while(|it| it.is_ascii_alphanumeric() || b"_.-".contains(it));
        let with_name = &text[whole.start() - name.count()..whole.end()];
        let is_allowed = |list: &Allowlist| list.allows(secret.as_bytes(), with_name);
        (entropy(secret.as_bytes()) > self.entropy && !self.allowlists.iter().any(is_allowed))
            .then(|| secret.range())
    }
}

impl Allowlist {
    fn allows(&self, secret: &[u8], whole_match: &[u8]) -> bool {
        let target = match self.regex_target.as_deref() {
            None | Some("secret") => secret,
            Some("match") => whole_match,
            // Those for a whole line are about build files.
            Some(_) => return false,
        };
        let lowered = String::from_utf8_lossy(secret).to_lowercase();
        self.regexes.iter().any(|pattern| pattern.get().is_match(target))
            || self.stopwords.iter().any(|word| lowered.contains(word))
    }
}

impl Pattern {
    fn get(&self) -> &Regex {
        self.compiled.get_or_init(|| {
            let source = self.source.replace(NAME_START, "").replace(END_IN_CODE, END_IN_PROSE);
            // As in Go, which the rules are written for, `\w` and `\b` know only ASCII.
            let mut builder = RegexBuilder::new(&with_braces_escaped(&source));
            builder.unicode(false).build().expect("a test compiles every rule")
        })
    }
}

/// Go takes a brace that opens no count for itself.
fn with_braces_escaped(source: &str) -> String {
    let mut escaped = String::new();
    for (at, letter) in source.char_indices() {
        let is_literal =
            letter == '{' && !source[at + 1..].starts_with(|it: char| it.is_ascii_digit());
        if is_literal && !escaped.ends_with('\\') {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    escaped
}

/// Shannon's, in bits for each byte.
fn entropy(bytes: &[u8]) -> f64 {
    let mut counts = [0u32; 256];
    bytes.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
    let shares = counts.iter().filter(|&&it| it > 0).map(|&it| f64::from(it) / bytes.len() as f64);
    shares.map(|share| -share * share.log2()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_compiles_and_has_a_keyword() {
        assert!(SCANNER.rules.len() > 200);
        for rule in &SCANNER.rules {
            assert!(!rule.keywords.is_empty());
            let allowed = rule.allowlists.iter().flat_map(|list| &list.regexes);
            for pattern in rule.regex.iter().chain(allowed).chain(&SCANNER.placeholders) {
                pattern.get();
            }
        }
    }
}
