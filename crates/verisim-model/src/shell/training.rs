//! Fits the network to lessons.

use candle_core::{Device, Result, Tensor, Var};
use candle_nn::{AdamW, Optimizer, ParamsAdamW};
use fastrand::Rng;

use super::lessons::Lesson;
use super::net::{Batch, Net, layers};

const LESSONS_PER_STEP: usize = 128;
const PEAK_RATE: f64 = 8e-3;
const WEIGHT_DECAY: f64 = 0.15;
/// Features start near zero, so that one which training hardly saw adds little noise.
const EMBEDDING_BOUND: f32 = 0.05;

pub(super) fn fit(
    lessons: &[Lesson],
    features: usize,
    seed: u64,
    steps: u32,
    progress: &mut dyn FnMut(f32),
) -> Result<Net> {
    let mut rng = Rng::with_seed(seed);
    let variables = random_matrices(features, &mut rng)?;
    let net = Net(std::array::from_fn(|layer| {
        variables[layer].as_tensor().clone()
    }));
    let settings = ParamsAdamW {
        beta2: 0.99,
        weight_decay: WEIGHT_DECAY,
        ..ParamsAdamW::default()
    };
    let mut optimizer = AdamW::new(variables, settings)?;
    for step in 0..steps {
        let loss = loss(
            &net,
            (0..LESSONS_PER_STEP.min(lessons.len())).filter_map(|_| rng.choice(lessons)),
        )?;
        let done = (f64::from(step) + 0.5) / f64::from(steps);
        optimizer.set_learning_rate(PEAK_RATE * (done * 20.0).min(1.0) * (1.0 - done));
        progress(loss.to_scalar()?);
        optimizer.backward_step(&loss)?;
    }
    net.rounded()
}

fn random_matrices(features: usize, rng: &mut Rng) -> Result<Vec<Var>> {
    let matrices = layers(features)
        .into_iter()
        .enumerate()
        .map(|(layer, (_, inputs, outputs))| {
            let bound = if layer == 0 {
                EMBEDDING_BOUND
            } else {
                (3.0 / inputs as f32).sqrt()
            };
            let values =
                std::iter::repeat_with(|| bound * (2.0 * rng.f32() - 1.0)).take(inputs * outputs);
            Var::from_vec(values.collect(), (inputs, outputs), &Device::Cpu)
        });
    matrices.collect()
}

fn loss<'a>(net: &Net, lessons: impl Iterator<Item = &'a Lesson>) -> Result<Tensor> {
    let (mut batch, mut asked, mut answers, mut first) =
        (Batch::default(), Vec::new(), Vec::new(), 0);
    for lesson in lessons {
        let rows = lesson
            .rows
            .iter()
            .map(|(features, speaks)| (features.iter().copied(), *speaks));
        batch.push(lesson.command.iter().copied(), rows);
        asked.extend(lesson.answers.iter().map(|(row, _)| (first + row) as u32));
        answers.extend(lesson.answers.iter().map(|(_, answer)| *answer));
        first += lesson.rows.len();
    }
    let logits = net
        .logits(batch)?
        .index_select(&Tensor::from_iter(asked, &Device::Cpu)?, 0)?;
    candle_nn::loss::cross_entropy(&logits, &Tensor::from_iter(answers, &Device::Cpu)?)
}
