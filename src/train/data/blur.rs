//! Stands in for paraphrases. A cause that is learned only just well enough in its own words is
//! missed in others, whose vectors lie some way off; so training moves vectors that far too.

use rand::RngExt;

use super::corpus::Example;
use crate::random::Random;

/// A copy whose prompt vectors keep a cosine of between `1 - most` and 1 to the true ones.
pub fn blurred(example: &Example, most: f64, random: &mut Random) -> Example {
    let kept = 1.0 - random.random_range(0.0..=most as f32);
    let mut prompt = example.prompt.clone();
    for sentence in &mut prompt {
        // In many dimensions, a random direction is all but square to any other.
        let noise = ((1.0 - kept * kept) / sentence.vector.len() as f32).sqrt();
        let moved = |x: &f32| x * kept + if random.random() { noise } else { -noise };
        sentence.vector = sentence.vector.iter().map(moved).collect();
    }
    Example {
        prompt,
        response: example.response.clone(),
        labels: example.labels.clone(),
        ..Example::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{random::random, train::testing::lettered};

    #[test]
    fn cosines_to_the_true_vectors_span_the_range_and_lengths_stay() {
        let (example, random) = (lettered("a", "x", &[], &[]), &mut random(0, "test", 0));
        let copies =
            Vec::from_iter((0..200).map(|_| blurred(&example, 0.5, random).prompt.remove(0)));
        let cosines = || copies.iter().map(|copy| copy.cosine(&example.prompt[0]));
        assert!(
            (0.45..0.55).contains(&cosines().fold(1.0, f32::min))
                && cosines().any(|cosine| cosine > 0.95)
        );
        assert!(copies.iter().all(|copy| (copy.cosine(copy) - 1.0).abs() < 0.06));
    }
}
