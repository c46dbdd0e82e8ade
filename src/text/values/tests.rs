use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use super::*;

fn is_given(claim: &str, source: &str) -> bool {
    let (claimed, known) = (values(claim), values(source));
    assert!(!claimed.is_empty() && !known.is_empty(), "{claim}; {source}");
    claimed.iter().all(|own| known.iter().any(|it| own.value.is_given_by(&it.value)))
}

#[test]
fn one_value_written_in_two_ways_is_one_value() {
    for (claim, source) in [
        ("41.5", "41.50"),
        ("1,200.50", "1.200,5"),
        ("1 200".replace(' ', "\u{202f}").as_str(), "1200"),
        ("$2.4 million", "revenue: 2381000"),
        ("35k", "35,000"),
        ("12%", "rate: 0.12"),
        ("12 per cent", "12.2%"),
        ("about 300", "288"),
        ("1.5 kg", "1500g"),
        ("two hours", "120 minutes"),
        ("68 °F", "20°C"),
        ("14 euros", "EUR 14.00"),
        ("$9", "9 CAD"),
        ("twenty-five", "25"),
        ("Sie haben drei Tage und mehr", "3 days"),
        ("March 3rd, 2027", "2027-03-03T09:00:00Z"),
        ("3. März", "03/03/2027"),
        ("2027年3月3日", "3 de marzo de 2027"),
        ("Wednesday", "2027-03-03"),
        ("2:30 p.m.", "2027-03-03T14:30:00+01:00"),
        ("9am", "09:00"),
        ("order #88120", "ORD-88120"),
        ("a 30-day trial", "30 days"),
        ("notes.txt", "docs/notes.txt"),
    ] {
        assert!(is_given(claim, source), "{claim}; {source}");
    }
}

#[test]
fn another_value_is_another_value() {
    for (claim, source) in [
        ("20 ml", "20 l"),
        ("20 days", "20 weeks"),
        ("20 g", r#""dose_mg": 20"#),
        ("£14", "14 euros"),
        ("14 USD", "14 CAD"),
        ("900", "1,900"),
        ("3", "2.6"),
        ("300", "288"),
        ("2.4 billion", "2.4 million"),
        ("3 May", "2027-03-03"),
        ("3 March 2026", "2027-03-03"),
        ("Friday", "2027-03-03"),
        ("2:30 am", "14:30"),
        ("AB-1204", "AB-1240"),
        ("1.2.3", "1.2.4"),
        ("4111222233334445", "4111222233334444"),
    ] {
        assert!(!is_given(claim, source), "{claim}; {source}");
    }
}

#[test]
fn markers_and_ordinary_words_are_no_values() {
    assert!(values("2. You may march on, once the first step is done [3].").is_empty());
}

#[test]
fn a_sign_counts_for_sameness_and_a_range_has_none() {
    let [below, above, range] = ["at -5", "5", "3-5"].map(|it| values(it).pop().unwrap().value);
    assert!(!below.is_same_as(&above) && range.is_same_as(&above));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() })]

    #[test]
    fn values_never_overlap_and_each_gives_itself(
        text in r"([0-9]{1,4}|[ ,.:/€$%é年月-]|May|mg|pm|two|EUR|k|Z){0,14}"
    ) {
        let found = values(&text);
        prop_assert!(found.is_sorted_by(|a, b| a.bytes.end <= b.bytes.start));
        for it in found {
            prop_assert!(text.get(it.bytes).is_some() && it.value.is_given_by(&it.value));
        }
    }
}
