use tch::Device;

use super::*;
use crate::{model::Profile, train::settings::Settings};

/// Stops the run after so many steps.
#[derive(Default)]
struct Watcher {
    steps_left: Option<usize>,
    checkpoint: Vec<u8>,
    embedded: bool,
}

impl Observer for Watcher {
    fn progress(&mut self, stage: &str, _: usize, _: usize) {
        self.embedded |= stage == "embed";
        self.steps_left = self.steps_left.map(|left| left - usize::from(stage != "embed"));
    }

    fn wants_stop(&mut self) -> bool {
        self.steps_left == Some(0)
    }
}

impl Supervisor for Watcher {
    fn validated(&mut self, _: &[Point]) {}

    fn save(&mut self, checkpoint: Vec<u8>) -> Result<()> {
        self.checkpoint = checkpoint;
        Ok(())
    }
}

fn pairs() -> Vec<PairTexts> {
    let pair = |n| PairTexts {
        prompt: vec![
            format!("Bin {n} holds bolts."),
            "The yard is shut.".into(),
            format!("Open bin {n}."),
        ],
        response: vec![format!("Bin {n} has bolts.")],
        labels: crate::data::Labels { drop: vec![vec![5.0, 0.0, 2.0]], ..Default::default() },
        ..PairTexts::default()
    };
    (0..24).map(pair).collect()
}

/// Five steps of each stage.
fn trainer(loader: &Loader, seed: u64) -> Trainer {
    let defaults = Settings::of(Profile::Default);
    let settings = Settings {
        seed,
        batch_size: 4,
        max_steps: Some(5),
        validation_steps: 2,
        validation_share: 0.3,
        warmup_steps: 2,
        ..defaults
    };
    let stages = vec![Stage::Pretrain, Stage::Interpreter];
    Trainer::new(
        Plan {
            new_asker: false,
            name: "test".into(),
            start: Start::Untrained(Profile::Default),
            stages,
            settings,
            pairs_may_change: false,
        },
        loader,
    )
    .unwrap()
}

#[test]
fn a_run_stopped_at_any_step_and_resumed_equals_an_unbroken_one() {
    let loader = Loader::new(Device::Cpu, None);
    let run = |seed, checkpoint: Option<&[u8]>, steps_left| {
        let (mut trainer, mut watcher) =
            (trainer(&loader, seed), Watcher { steps_left, ..Watcher::default() });
        let corpus = trainer.prepare(pairs(), None, &mut watcher).unwrap();
        if let Some(checkpoint) = checkpoint {
            assert!(trainer.resume(checkpoint, &corpus).unwrap());
        }
        match trainer.train(&corpus, &mut watcher) {
            Ok(()) => Ok(trainer.bundle(&corpus).unwrap().manifest.checksums),
            Err(error) if error.is::<Interrupted>() => Err(watcher.checkpoint),
            Err(error) => panic!("{error:#}"),
        }
    };
    let unbroken = run(0, None, None).unwrap();
    assert_ne!(run(1, None, None).unwrap(), unbroken);
    for steps in [1, 4, 5, 8, 10] {
        let checkpoint = run(0, None, Some(steps)).unwrap_err();
        assert_eq!(run(0, Some(&checkpoint), None).unwrap(), unbroken, "stopped after {steps}");
    }
}

#[test]
fn a_checkpoint_of_other_settings_or_pairs_is_not_resumed() {
    let loader = Loader::new(Device::Cpu, None);
    let (mut first, mut watcher) =
        (trainer(&loader, 0), Watcher { steps_left: Some(1), ..Watcher::default() });
    let corpus = first.prepare(pairs(), None, &mut watcher).unwrap();
    let fewer = first.prepare(pairs()[1..].into(), None, &mut watcher).unwrap();
    first.train(&corpus, &mut watcher).unwrap_err();
    assert!(!trainer(&loader, 1).resume(&watcher.checkpoint, &corpus).unwrap());
    assert!(!trainer(&loader, 0).resume(&watcher.checkpoint, &fewer).unwrap());
    assert!(trainer(&loader, 0).resume(&watcher.checkpoint[..1000], &corpus).is_err());
}

#[test]
fn embeddings_are_computed_once_unless_the_cache_is_damaged() {
    let (loader, cache) = (Loader::new(Device::Cpu, None), tempfile::tempdir().unwrap());
    let embeds = || {
        let mut watcher = Watcher::default();
        trainer(&loader, 0).prepare(pairs(), Some(cache.path()), &mut watcher).unwrap();
        watcher.embedded
    };
    assert_eq!([embeds(), embeds()], [true, false]);
    let file = cache.path().read_dir().unwrap().next().unwrap().unwrap().path();
    let mut bytes = std::fs::read(&file).unwrap();
    bytes[100] ^= 1;
    bytes.extend(b"half a record");
    std::fs::write(file, bytes).unwrap();
    assert_eq!([embeds(), embeds()], [true, false]);
}
