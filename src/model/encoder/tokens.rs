//! From text to a tokenizer's ids.

use anyhow::{Result, anyhow};
use tokenizers::{Model, ModelWrapper, Tokenizer};

use super::embed::Tokens;

/// Long text is tokenised in pieces of about this many bytes, so that a limit stops it early.
const PIECE_BYTES: usize = 8192;

/// Gives up soon after `enough` tokens, so a longer result may be incomplete.
pub fn of(mut text: &str, tokenizer: &Tokenizer, enough: usize) -> Result<Tokens> {
    let mut tokens = Vec::new();
    while !text.is_empty() && tokens.len() <= enough {
        let mut end = text.floor_char_boundary(PIECE_BYTES);
        if end < text.len() {
            // No token spans a space, so a cut there changes nothing.
            end = text[..end].rfind([' ', '\n']).map_or(end, |space| space + 1);
        }
        add(&text[..end], tokenizer, &mut tokens)?;
        text = &text[end..];
    }
    Ok(tokens)
}

/// Most words are a token as they stand, and looking one up takes a small part of the time that
/// normalising it would. The tokenizer gets what lies between those.
fn add(text: &str, tokenizer: &Tokenizer, tokens: &mut Tokens) -> Result<()> {
    let encode = |text: &str, tokens: &mut Tokens| {
        if !text.is_empty() {
            tokens.extend(tokenizer.encode_fast(text, false).map_err(|it| anyhow!(it))?.get_ids());
        }
        Ok(())
    };
    let ModelWrapper::WordPiece(vocabulary) = tokenizer.get_model() else {
        return encode(text, tokens);
    };
    let (mut done, mut start) = (0, 0);
    for spaced in text.split_inclusive(' ') {
        let word = spaced.trim_end_matches(' ');
        let is_plain = word.bytes().all(|it| it.is_ascii_lowercase());
        if let Some(id) = is_plain.then(|| vocabulary.token_to_id(word)).flatten() {
            encode(&text[done..start], tokens)?;
            tokens.push(id);
            done = start + spaced.len();
        }
        start += spaced.len();
    }
    encode(&text[done..], tokens)
}
