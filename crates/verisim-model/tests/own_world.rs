//! A world from outside the crate can be made learnable.

use std::collections::BTreeSet;

use anyhow::Result;
use verisim_model::{Dataset, Encoding, Features, Scene, Shape, Training};
use verisim_world::{Delta, Error, World, WorldModel};

/// A row of lamps. Pressing one toggles it and its neighbours.
#[derive(Clone, Debug)]
struct Lamps;

impl World for Lamps {
    type State = Vec<bool>;
    type Action = usize;
    type Delta = Delta<(), usize>;
    type Fact = usize;

    fn apply(lamps: &mut Vec<bool>, delta: &Self::Delta) -> Result<(), Error> {
        lamps
            .iter_mut()
            .enumerate()
            .for_each(|(lamp, lit)| *lit ^= delta.edits().contains(&lamp));
        Ok(())
    }

    fn facts(lamps: &Vec<bool>) -> BTreeSet<usize> {
        (0..lamps.len()).filter(|&lamp| lamps[lamp]).collect()
    }
}

impl Encoding for Lamps {
    type Reply = ();
    type Edit = usize;

    const NAME: &'static str = "lamps-1";
    const SHAPE: Shape = Shape {
        features: 4,
        hidden: 16,
        heads: 2,
        rounds: 0,
    };

    fn encode(lamps: &Vec<bool>, pressed: &usize, scene: &mut Scene<Self>) -> Result<(), Error> {
        scene.group(Features::default().flags([true]))?;
        scene.replies([Some(())]);
        for lamp in 0..lamps.len() {
            scene.silent_row(
                Features::default()
                    .skip(1)
                    .one_of(lamp.abs_diff(*pressed).min(2), 3),
            )?;
            scene.edits([Some(lamp)]);
        }
        Ok(())
    }
}

#[test]
fn a_model_trained_on_five_lamps_predicts_fifty() -> Result<()> {
    let mut dataset = Dataset::<Lamps>::default();
    for pressed in (0..5).cycle().take(21) {
        let mut truth = Delta::default();
        truth.extend((0..5usize).filter(|lamp| lamp.abs_diff(pressed) <= 1));
        dataset.add(&vec![false; 5], &pressed, &truth)?;
    }
    let model = Training::new(0, 80).run(&dataset, drop)?;
    assert_eq!(
        model.predict(&vec![false; 50], &30)?.delta().edits(),
        [29, 30, 31]
    );
    Ok(())
}
