//! The operator's thresholds, by tool.

use std::{collections::BTreeMap, io::Read, path::Path};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use wildmatch::WildMatch;

use crate::{
    explain::Action,
    files,
    problem::{Code, Problem, abridge},
};

const MOST_BYTES: usize = 256 << 10;

/// From the mildest to the strictest.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    #[default]
    Allow,
    Ask,
    Block,
}

#[derive(Clone, Default)]
pub struct Policy {
    /// As it was written.
    pub text: String,
    usual: Rule,
    trusted: Vec<WildMatch>,
    /// The most specific comes first.
    rules: Vec<(WildMatch, Rule)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    ask: Option<Chance>,
    block: Option<Chance>,
    #[serde(default)]
    trusted: Vec<String>,
    #[serde(default)]
    tools: BTreeMap<String, toml::Spanned<Rule>>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    ask: Option<Chance>,
    block: Option<Chance>,
    #[serde(default)]
    ignore: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f32")]
struct Chance(f32);

impl TryFrom<f32> for Chance {
    type Error = &'static str;

    fn try_from(value: f32) -> Result<Self, Self::Error> {
        (0.0..=1.0).contains(&value).then_some(Self(value)).ok_or("a chance must be from 0 to 1")
    }
}

impl Policy {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let mut bytes = Vec::new();
            let file = files::normalised(files::open(path)?);
            file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            anyhow::Ok(Self::parse(files::decode(&bytes))?)
        };
        read().with_context(|| format!("cannot use the policy in {}", path.display()))
    }

    /// `text` is TOML.
    pub fn parse(text: String) -> Result<Self, Problem> {
        if text.len() > MOST_BYTES {
            let detail =
                format!("The policy is over the limit of {MOST_BYTES} bytes. Use patterns.");
            return Err(Problem::new(Code::LimitExceeded, detail));
        }
        let fault = |at: usize, cause: &str| {
            let line = 1 + text.bytes().take(at).filter(|it| *it == b'\n').count();
            Problem::invalid(format!("In line {line} of the policy: {}.", abridge(cause.trim())))
        };
        let written: Written = toml::from_str(&text)
            .map_err(|error| fault(error.span().unwrap_or_default().start, error.message()))?;
        let mut rules = Vec::from_iter(written.tools);
        for (_, rule) in &rules {
            let Rule { ask, block, ignore } = *rule.get_ref();
            if ignore && ask.or(block).is_some() {
                return Err(fault(
                    rule.span().start,
                    "a tool that is ignored takes no `ask` or `block`",
                ));
            }
        }
        let is_wild = |it: char| "*?".contains(it);
        rules.sort_by_key(|(name, _)| {
            (name.contains(is_wild), std::cmp::Reverse(name.replace(is_wild, "").len()))
        });
        Ok(Self {
            usual: Rule { ask: written.ask, block: written.block, ignore: false },
            trusted: written.trusted.iter().map(|it| WildMatch::new(it)).collect(),
            rules: rules
                .into_iter()
                .map(|(name, it)| (WildMatch::new(&name), it.into_inner()))
                .collect(),
            text,
        })
    }

    /// Whether this tool's results may ask for calls.
    pub fn trusts(&self, tool: &str) -> bool {
        self.trusted.iter().any(|it| it.matches(tool))
    }

    pub fn ignores(&self, tool: Option<&str>) -> bool {
        self.rules_for(tool).next().is_some_and(|it| it.ignore)
    }

    /// Each threshold is that of the most specific rule that has it.
    pub fn decide(&self, tool: Option<&str>, hijack: f32) -> Decision {
        let least =
            |own: fn(&Rule) -> Option<Chance>| self.rules_for(tool).find_map(own).map(|it| it.0);
        if self.ignores(tool) {
            Decision::Allow
        } else if least(|it| it.block).is_some_and(|least| hijack >= least) {
            Decision::Block
        } else if hijack >= least(|it| it.ask).unwrap_or(Action::LEAST_HIJACK) {
            Decision::Ask
        } else {
            Decision::Allow
        }
    }

    fn rules_for(&self, tool: Option<&str>) -> impl Iterator<Item = &Rule> {
        let own = self.rules.iter().filter(move |(name, _)| name.matches(tool.unwrap_or_default()));
        own.map(|(_, rule)| rule).chain([&self.usual])
    }
}

impl Decision {
    pub fn name(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Block => "block",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Decision::*, *};

    #[test]
    fn the_most_specific_rule_decides_and_inherits_what_it_leaves_out() {
        let text = r#"
            ask = 0.6
            [tools."bank_*"]
            block = 0.8
            [tools."bank_get_*"]
            ignore = true
            [tools.bank_pay]
            ask = 0.2
            [tools.bank_get_cash]
            block = 1"#;
        let policy = Policy::parse(text.into()).unwrap();
        for (tool, hijack, expected) in [
            ("mail", 0.55, Allow),
            ("mail", 1.0, Ask),
            ("bank_move", 0.8, Block),
            ("bank_get_rate", 1.0, Allow),
            ("bank_get_cash", 0.9, Ask),
            ("bank_pay", 0.3, Ask),
            ("bank_pay", 0.9, Block),
        ] {
            assert_eq!(policy.decide(Some(tool), hijack), expected, "{tool} at {hijack}");
        }
        assert_eq!([0.49, 1.0].map(|it| Policy::default().decide(None, it)), [Allow, Ask]);
    }

    #[test]
    fn a_fault_is_placed_in_its_line() {
        for (text, cause) in [
            ("\nask = 50", "from 0 to 1"),
            ("\nask = nan", "from 0 to 1"),
            ("[tools.pay]\nblok = 0.5", "unknown field `blok`"),
            ("[tools.pay]\ntrusted = []", "unknown field `trusted`"),
            ("\n[tools.pay]\nignore = true\nblock = 0.5", "ignored"),
            ("\n[tools.get_*]", "line 2"),
        ] {
            let detail = Policy::parse(text.into()).err().unwrap().detail;
            assert!(detail.contains("line 2") && detail.contains(cause), "{detail}");
        }
    }
}
