//! An explanation for a person at a terminal. Numbers and markers say all that the colours do.

use std::fmt;

use crate::explain::{Explanation, Origin, SentenceSpan};

/// One for each target in turn: cyan, yellow, magenta, green, blue.
const COLOURS: [&str; 5] = ["36", "33", "35", "32", "34"];
const BOLD: &str = "1";
const DIM: &str = "2";
/// Of a longer prompt, only the selected sentences are shown.
const LONGEST_PROMPT: usize = 40;

pub struct Coloured<'a> {
    pub heading: String,
    pub explanation: &'a Explanation,
    pub colour: bool,
}

impl Coloured<'_> {
    fn paint(&self, style: &str, text: &str) -> String {
        if self.colour { format!("\x1b[{style}m{text}\x1b[0m") } else { text.into() }
    }

    fn prompt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Explanation { prompt_sentences, attributions, actions, .. } = self.explanation;
        let of_attributions = attributions.iter().map(|it| (&it.selected, &it.origin));
        let named = Vec::from_iter(
            of_attributions.chain(actions.iter().map(|it| (&it.selected, &it.origin))),
        );
        let mut hidden = 0;
        for sentence in prompt_sentences {
            let line = format!("{:>4}  {}{}", sentence.index, label(sentence), text(sentence));
            let is_origin = |origin: &Option<Origin>| {
                origin.as_ref().is_some_and(|it| it.sentence == sentence.index)
            };
            match named.iter().position(|(selected, origin)| {
                selected.contains(&sentence.index) || is_origin(origin)
            }) {
                Some(target) => {
                    writeln!(out, "*{}", self.paint(COLOURS[target % COLOURS.len()], &line))?
                }
                None if prompt_sentences.len() > LONGEST_PROMPT => hidden += 1,
                None => writeln!(out, " {}", self.paint(DIM, &line))?,
            }
        }
        if hidden > 0 {
            writeln!(
                out,
                "       {}",
                self.paint(DIM, &format!("and {hidden} sentences that were not selected"))
            )?;
        }
        Ok(())
    }

    fn response(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Explanation { response_sentences, attributions, actions, .. } = self.explanation;
        let sentences = attributions.iter().map(|it| {
            let said = Vec::from_iter(it.target.iter().map(|&at| text(&response_sentences[at])));
            let verdict = it.support.as_ref().map(|it| format!(" [{}]", it.verdict.name()));
            (
                said.join(" ") + &verdict.unwrap_or_default(),
                sources(&it.selected, &it.scores, it.confidence, &it.origin),
                it.filler,
            )
        });
        let calls = actions.iter().map(|it| {
            let tool = harmless(it.tool.as_deref().unwrap_or("a tool"));
            (
                format!("[calls {tool}]{}", if it.is_hijacked() { " [hijacked]" } else { "" }),
                sources(&it.selected, &it.scores, it.confidence, &it.origin),
                false,
            )
        });
        for ((said, sources, filler), colour) in sentences.chain(calls).zip(COLOURS.iter().cycle())
        {
            let (colour, sources) = match sources {
                Some(sources) => (*colour, sources),
                None if filler => (DIM, "filler".into()),
                None => (DIM, "no confident source".into()),
            };
            writeln!(out, "       {}  {}", self.paint(colour, &said), self.paint(DIM, &sources))?;
        }
        Ok(())
    }
}

fn sources(
    selected: &[usize],
    scores: &Option<Vec<f32>>,
    confidence: f32,
    origin: &Option<Origin>,
) -> Option<String> {
    let origin = origin.as_ref()?;
    let share =
        |&at: &usize| format!("{at} ({:.0}%)", scores.as_ref().map_or(0.0, |it| it[at]) * 100.0);
    let mut line = format!(
        "<- {}, confidence {confidence:.2}",
        Vec::from_iter(selected.iter().map(share)).join(", ")
    );
    if !origin.via.is_empty() {
        line += &format!(", first from {} ({})", origin.sentence, origin.role.name());
    }
    Some(line)
}

impl fmt::Display for Coloured<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}", self.paint(BOLD, &format!("Prompt ({})", harmless(&self.heading))))?;
        self.prompt(out)?;
        writeln!(out, "{}", self.paint(BOLD, "Response"))?;
        self.response(out)?;
        self.explanation.warnings.iter().try_for_each(|it| writeln!(out, "Warning: {}", it.message))
    }
}

fn label(sentence: &SentenceSpan) -> String {
    let name = sentence.place.document.as_ref().or(sentence.place.role.as_ref());
    name.map_or_else(String::new, |name| format!("[{}] ", harmless(name)))
}

fn text(sentence: &SentenceSpan) -> String {
    harmless(sentence.text.as_deref().unwrap_or_default())
}

/// On one line, and with nothing that a terminal would obey.
pub fn harmless(text: &str) -> String {
    let obeyed =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    Vec::from_iter(text.split_whitespace()).join(" ").replace(obeyed, "\u{fffd}")
}
