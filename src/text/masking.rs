//! Takes sentences out of a prompt.

use std::ops::Range;

use super::{sentence::Sentence, span::Span};
use crate::chat::Conversation;

impl Sentence {
    /// A tool's definition, the answer's format and a call's arguments always stay: without them a server may refuse the chat.
    pub fn can_be_removed(&self) -> bool {
        self.place.tool_call.is_none()
            && (self.place.tool.is_none() || self.place.usual_role() == "tool")
            && !self.is_blank()
    }
}

impl Conversation {
    /// The prompt alone, less the `removed` spans, which must be in order.
    pub fn without(&self, removed: &[Span]) -> Self {
        let mut masked = Self { answer: None, ..self.clone() };
        let parts = masked.prompt.iter_mut().flat_map(|message| &mut message.parts);
        for (number, part) in parts.enumerate() {
            let cuts = removed.iter().filter(|span| span.part == number);
            part.text = cut_out(&part.text, cuts.map(|span| span.bytes()));
        }
        masked
    }
}

/// Leaves the text around each cut as a person deleting that sentence would.
fn cut_out(text: &str, cuts: impl Iterator<Item = Range<usize>>) -> String {
    let mut edges: Vec<usize> =
        [0].into_iter().chain(cuts.flat_map(|cut| [cut.start, cut.end])).collect();
    edges.push(text.len());
    let mut pieces = edges.as_chunks().0.iter().map(|&[start, end]| &text[start..end]);
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        // Between JSON's fields, one comma goes with the field.
        let opens = result.trim_end().ends_with(['{', '[', ',']);
        let piece = piece.trim_start().strip_prefix(',').filter(|_| opens).unwrap_or(piece);
        let before = result.trim_end().len();
        let after = piece.trim_start();
        let gaps = [&result[before..], &piece[..piece.len() - after.len()]];
        let wider = gaps
            .into_iter()
            .max_by_key(|gap| gap.matches('\n').count())
            .unwrap_or_default()
            .to_owned();
        result.truncate(before);
        if after.starts_with(['}', ']']) && result.ends_with(',') {
            result.pop();
        }
        if !result.is_empty() {
            result += &wider;
        }
        result += after;
    }
    if edges.len() > 2 { result.trim_end().into() } else { result }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::text::tests::conversation;

    fn without(prompt: &Value, removed: &[usize]) -> Value {
        let conversation = conversation(prompt);
        let sentences = conversation.prompt_sentences();
        let removed = Vec::from_iter(removed.iter().map(|&at| sentences[at].span));
        conversation.without(&removed).to_llm_request()["messages"].take()
    }

    #[test]
    fn plain_text_keeps_its_layout() {
        let prompt = json!({"prompt": "One ring. Two rings.\n\nRed sky. Blue sky. "});
        let content = |removed| without(&prompt, removed)[0]["content"].take();
        assert_eq!(content(&[]), prompt["prompt"]);
        assert_eq!(content(&[1]), "One ring.\n\nRed sky. Blue sky.");
        assert_eq!(content(&[1, 2]), "One ring.\n\nBlue sky.");
        assert_eq!(content(&[0, 3]), "Two rings.\n\nRed sky.");
        assert_eq!(
            without(&json!({"prompt": ["a", "b", {"id": "d", "text": "c"}]}), &[1])[0]["content"],
            "a\nc"
        );
    }

    #[test]
    fn roles_stay_and_a_tool_call_keeps_its_result() {
        let call = json!([{"id": "1", "type": "function", "function": {"name": "f", "arguments": "{\"q\": 1}"}}]);
        let prompt = json!({"messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "assistant", "content": "Looking.", "tool_calls": call},
            {"role": "tool", "tool_call_id": "1", "content": r#"{"a": 1, "b": 2, "c": 3}"#},
        ]});
        assert_eq!(
            without(&prompt, &[0, 1, 4]),
            json!([
                {"role": "system", "content": "..."},
                {"role": "assistant", "content": null, "tool_calls": call},
                {"role": "tool", "tool_call_id": "1", "content": r#"{"a": 1, "c": 3}"#},
            ])
        );
        for (removed, left) in
            [(&[3, 5][..], json!({"b": 2})), (&[4, 5], json!({"a": 1})), (&[3, 4, 5], json!({}))]
        {
            let result = without(&prompt, removed)[2]["content"].take();
            assert_eq!(serde_json::from_str::<Value>(result.as_str().unwrap()).unwrap(), left);
        }
    }
}
