//! Where each of a claim's values comes from, if the evidence has it.

use super::{
    premise::Premise,
    sources::{Source, Voice},
};
use crate::text::values::{Amount, Stated, Value};

/// Among more numbers than this, almost any is the sum of two.
const MOST_OPERANDS: usize = 12;

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    InPremise,
    /// The premise has its digits with another unit or currency.
    InAnotherUnit,
    /// A sum, difference, product or share of the premise's numbers.
    Derived,
    Elsewhere,
    FromUser,
    /// Nothing gives it, and the premise has another of its kind.
    Replaced,
    Missing,
}

pub fn origins(claimed: &[Stated], premise: &Premise, sources: &[Source]) -> Vec<Origin> {
    let known =
        Vec::from_iter(premise.all.iter().flat_map(|it| &it.facts.values).map(|it| &it.value));
    let amounts = Vec::from_iter(known.iter().filter_map(|it| it.amount()));
    let currencies = Vec::from_iter(known.iter().filter_map(|it| currency(it)));
    let origin = |own: &Value| {
        let is_in =
            |source: &Source| source.facts.values.iter().any(|it| own.is_given_by(&it.value));
        let is_said_by = |is_user: bool| {
            let by_user = |it: &Source| matches!(it.voice, Voice::User | Voice::Question);
            sources.iter().any(|it| by_user(it) == is_user && is_in(it))
        };
        let is_unclaimed = |it: &Value| !claimed.iter().any(|own| own.value.is_given_by(it));
        let in_another_currency = currency(own).is_some_and(|own| {
            !currencies.is_empty() && !currencies.iter().any(|it| own.is_same_as(it))
        });
        match own.amount() {
            _ if premise.all.iter().any(|it| is_in(it)) => {
                if in_another_currency {
                    Origin::InAnotherUnit
                } else {
                    Origin::InPremise
                }
            }
            Some(own) if amounts.iter().any(|it| own.is_in_another_unit_than(it)) => {
                Origin::InAnotherUnit
            }
            _ if is_said_by(false) => Origin::Elsewhere,
            _ if is_said_by(true) => Origin::FromUser,
            Some(own) if is_derived(own, &amounts) => Origin::Derived,
            _ if known.iter().any(|it| own.is_of_one_kind_with(it) && is_unclaimed(it)) => {
                Origin::Replaced
            }
            _ => Origin::Missing,
        }
    };
    claimed.iter().map(|it| origin(&it.value)).collect()
}

fn currency(value: &Value) -> Option<Value> {
    match value {
        Value::Amount(amount) => amount.currency().map(Value::Currency),
        Value::Currency(_) => Some(value.clone()),
        _ => None,
    }
}

fn is_derived(own: &Amount, all: &[&Amount]) -> bool {
    let operands = &all[..all.len().min(MOST_OPERANDS)];
    let mut pairs =
        (0..operands.len()).flat_map(|first| (0..first).map(move |second| (first, second)));
    let alike = Vec::from_iter(all.iter().copied().filter(|it| it.has_unit() == own.has_unit()));
    pairs.any(|(a, b)| own.follows_from(operands[a], operands[b])) || own.totals(&alike)
}
