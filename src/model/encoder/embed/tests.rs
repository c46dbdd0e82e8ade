use std::collections::HashMap;

use rand::seq::IndexedRandom;

use super::*;
use crate::model::{loader::Loader, networks::profile::Profile};

#[derive(serde::Deserialize)]
struct Reference {
    sentences: Vec<String>,
    vectors: HashMap<String, Vec<Vec<f32>>>,
}

fn encoder(profile: Profile) -> std::sync::Arc<Encoder> {
    Loader::new(Device::Cpu, None).encoder(&profile.encoder()).unwrap()
}

fn largest_difference(a: &[f32], b: &[f32]) -> f32 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap()
}

#[test]
fn the_encoders_match_sentence_transformers() {
    let reference: Reference =
        serde_json::from_str(include_str!("../../../../tests/fixtures/reference_vectors.json"))
            .unwrap();
    let english =
        EncoderSource { other_languages: false, eight_bits: false, ..Profile::Default.encoder() };
    for source in [english, Profile::Paper.encoder(), languages::source()] {
        let encoder = Loader::new(Device::Cpu, None).encoder(&source).unwrap();
        let tokens: Vec<_> = reference
            .sentences
            .iter()
            .map(|text| encoder.tokenize(text, usize::MAX).unwrap())
            .collect();
        let ours = encoder.embed(&Vec::from_iter(tokens.iter().map(Vec::as_slice))).unwrap();
        let name = &encoder.source.repository;
        let difference = largest_difference(&ours.concat(), &reference.vectors[name].concat());
        println!("{name}: {difference:e}");
        assert!(difference < 1e-4, "{name} is off by {difference}");
    }
}

#[test]
fn eight_bits_stay_close_and_owe_nothing_to_the_rest_of_a_batch() {
    let reference: Reference =
        serde_json::from_str(include_str!("../../../../tests/fixtures/reference_vectors.json"))
            .unwrap();
    let source = EncoderSource { other_languages: false, ..Profile::Default.encoder() };
    let encoder = Loader::new(Device::Cpu, None).encoder(&source).unwrap();
    let tokens = reference.sentences.iter().map(|it| encoder.tokenize(it, usize::MAX).unwrap());
    let tokens = Vec::from_iter(tokens);
    let together = encoder.embed(&Vec::from_iter(tokens.iter().map(Vec::as_slice))).unwrap();
    for ((own, tokens), exact) in
        together.iter().zip(&tokens).zip(&reference.vectors[&source.repository])
    {
        assert!(largest_difference(own, &encoder.embed(&[tokens]).unwrap()[0]) < 1e-6);
        let cosine: f32 = own.iter().zip(exact).map(|(a, b)| a * b).sum();
        assert!(cosine > 0.98, "{cosine}");
    }
}

#[test]
fn a_short_foreign_sentence_is_told_from_english_with_an_odd_word() {
    let encoder = encoder(Profile::Default);
    for (text, is_foreign) in [
        ("Das Frühstück ist im Preis enthalten.", true),
        ("Der Zug ist im Bahnhof angekommen.", true),
        ("Die Gebühr beträgt 14 Euro.", true),
        ("Le musée ouvre à dix heures.", true),
        ("Zoë brought the tzatziki.", false),
        ("pip install numpy", false),
        ("Dogs wait outside.", false),
    ] {
        assert_eq!(languages::is_foreign(text, &encoder.tokenizer), is_foreign, "{text}");
    }
}

#[test]
fn the_end_of_a_unit_longer_than_the_window_is_read() {
    let encoder = encoder(Profile::Default);
    let tokens = |text: String| encoder.tokenize(&text, usize::MAX).unwrap();
    let (ferry, pear) = (tokens("ferry ".repeat(254)), tokens("pear ".repeat(254)));
    let sums = encoder.token_sums(&[(0, &ferry), (1, &pear)]).unwrap();
    let mut expected: Vec<f32> = sums[0].iter().zip(&sums[1]).map(|(a, b)| a + b).collect();
    normalise(&mut expected);
    assert!(
        largest_difference(&encoder.embed(&[&[ferry, pear].concat()]).unwrap()[0], &expected)
            < 1e-5
    );
}

#[test]
fn looking_words_up_gives_the_tokenizers_own_ids() {
    let encoder = encoder(Profile::Default);
    let bits =
        "the|ferry|The|unbelievably|zoë|\u{301}|\u{0}|\u{200b}|'s|.|##s|[SEP]|12|日本| | | |\n|\t";
    let bits = Vec::from_iter(bits.split('|'));
    let random = &mut crate::random::random(0, "words", 0);
    for _ in 0..500 {
        let text = String::from_iter((0..12).map(|_| *bits.choose(random).unwrap()));
        let whole = encoder.tokenizer.encode_fast(text.as_str(), false).unwrap();
        let own = tokens::of(&text, &encoder.tokenizer, usize::MAX).unwrap();
        assert_eq!(own, whole.get_ids(), "{text:?}");
    }
}

#[test]
fn tokenising_in_pieces_changes_nothing_and_can_stop_early() {
    let (encoder, text) =
        (encoder(Profile::Default), "Unbelievably, Zoë's ferry sank. ".repeat(2000));
    let whole = encoder.tokenizer.encode_fast(text.as_str(), false).unwrap();
    assert_eq!(encoder.tokenize(&text, usize::MAX).unwrap(), whole.get_ids());
    assert!((11..whole.len() / 4).contains(&encoder.tokenize(&text, 10).unwrap().len()));
}
