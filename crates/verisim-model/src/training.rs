//! Fits a network to a dataset, then calibrates its uncertainty.

use std::collections::VecDeque;

use candle_core::{Device, Result, Tensor, Var};
use candle_nn::{AdamW, Optimizer, ParamsAdamW};
use fastrand::Rng;

use crate::dataset::{CALIBRATION_PERIOD, Example};
use crate::error::tensor_error;
use crate::graph::Graph;
use crate::net::{Net, Summary, layers};
use crate::scene::uncertainty;
use crate::{Dataset, Encoding, Learned, ModelError, Processor, Shape};

const FRESH_PER_STEP: usize = 96;
/// Each step also replays this many of the latest mistakes, because the last errors are rare cases.
const REPLAYED_PER_STEP: usize = 32;
const MISTAKES_KEPT: usize = 1024;
/// With fewer mistakes than this to judge by, calibration may only make a network less sure.
const MISTAKES_TO_SHARPEN: usize = 50;
const PEAK_RATE: f64 = 6e-3;
const WEIGHT_DECAY: f64 = 0.03;

/// A seeded training run. On one kind of CPU, the same run on the same dataset gives the same weights.
#[derive(Clone, Copy, Debug)]
pub struct Training {
    seed: u64,
    steps: u32,
    processor: Processor,
    summary: Summary,
}

impl Training {
    /// A run of `steps` gradient steps on the CPU.
    pub fn new(seed: u64, steps: u32) -> Self {
        Self {
            seed,
            steps,
            processor: Processor::Cpu,
            summary: Summary::Sum,
        }
    }

    /// Trains on another processor.
    #[must_use]
    pub fn on(self, processor: Processor) -> Self {
        Self { processor, ..self }
    }

    /// Lets the rows after a group's first only vote, on two questions, where they would add to its summary freely.
    ///
    /// That suits a world in which they decide nothing but majorities, and carries over to far larger groups.
    #[must_use]
    pub fn with_votes(self) -> Self {
        Self {
            summary: Summary::Votes,
            ..self
        }
    }

    /// Trains a new model. `progress` is told the loss after every step.
    pub fn run<W: Encoding>(
        self,
        dataset: &Dataset<W>,
        mut progress: impl FnMut(f32),
    ) -> std::result::Result<Learned<W>, ModelError> {
        if dataset.calibration.is_empty() {
            return Err(ModelError::TooFewTransitions {
                found: dataset.transitions(),
                wanted: CALIBRATION_PERIOD,
            });
        }
        let net = self.fit(
            W::SHAPE,
            self.processor.device()?,
            &dataset.training,
            &mut progress,
        );
        net.and_then(|net| calibrate(&net, &dataset.calibration))
            .map(Learned::new)
            .map_err(tensor_error)
    }

    fn fit(
        self,
        shape: Shape,
        device: Device,
        examples: &[Example],
        progress: &mut dyn FnMut(f32),
    ) -> Result<Net> {
        let mut rng = Rng::with_seed(self.seed);
        let variables = random_weights(shape, &device, &mut rng)?;
        let net = Net::new(
            shape,
            self.summary,
            device,
            variables
                .iter()
                .map(|matrix| matrix.as_tensor().clone())
                .collect(),
        );
        let settings = ParamsAdamW {
            beta2: 0.99,
            weight_decay: WEIGHT_DECAY,
            ..ParamsAdamW::default()
        };
        let mut optimizer = AdamW::new(variables, settings)?;
        let mut mistakes: VecDeque<&Example> = VecDeque::new();
        for step in 0..self.steps {
            let mut batch: Vec<_> = (0..FRESH_PER_STEP)
                .filter_map(|_| rng.choice(examples))
                .collect();
            batch.extend((0..REPLAYED_PER_STEP).filter_map(|_| rng.choice(&mistakes).copied()));
            let logits = net.logits(&merged(&batch))?;
            let loss = cross_entropy(&logits, &batch)?;
            // Before the update, which changes the weights in place.
            let (logits, reported) = (logits.to_vec1()?, loss.to_scalar()?);
            optimizer.set_learning_rate(self.rate(step));
            optimizer.backward_step(&loss)?;
            let fresh = with_logits(&batch, &logits).take(FRESH_PER_STEP);
            mistakes.extend(
                fresh
                    .filter(|(example, logits)| !example.is_solved_by(logits))
                    .map(|(example, _)| example),
            );
            mistakes.drain(..mistakes.len().saturating_sub(MISTAKES_KEPT));
            progress(reported);
        }
        net.cooled(1.0)
    }

    /// Rises over the first twentieth of the run, then falls to zero.
    fn rate(self, step: u32) -> f64 {
        let done = (f64::from(step) + 0.5) / f64::from(self.steps);
        PEAK_RATE * (done * 20.0).min(1.0) * (1.0 - done)
    }
}

/// Drawn here, since candle's generator for the CPU takes no seed.
fn random_weights(shape: Shape, device: &Device, rng: &mut Rng) -> Result<Vec<Var>> {
    let matrix = |(_, inputs, outputs): (&str, usize, usize)| {
        let bound = (3.0 / inputs as f32).sqrt();
        let values = (0..inputs * outputs)
            .map(|_| (rng.f32() * 2.0 - 1.0) * bound)
            .collect();
        Var::from_vec(values, (inputs, outputs), device)
    };
    layers(shape).into_iter().map(matrix).collect()
}

/// Written out, since candle's own takes the logarithm of a sigmoid, which overflows on a sure answer.
fn cross_entropy(logits: &Tensor, batch: &[&Example]) -> Result<Tensor> {
    let signs = batch
        .iter()
        .flat_map(|example| &example.labels)
        .map(|&label| if label { -1f32 } else { 1.0 });
    let errors = (logits * Tensor::from_iter(signs, logits.device())?)?;
    let softplus = (errors.relu()? + (errors.abs()?.neg()?.exp()? + 1.0)?.log()?)?;
    softplus.sum_all()? / batch.len() as f64
}

/// Picks the temperature under which the uncertainty best predicts the network's own mistakes.
fn calibrate(net: &Net, examples: &[Example]) -> Result<Net> {
    let temperatures: Vec<f32> = (-16..=16).map(|power| 1.1f32.powi(power)).collect();
    let (mut surprises, mut mistakes) = (vec![0f64; temperatures.len()], 0);
    for chunk in examples.chunks(FRESH_PER_STEP) {
        let batch: Vec<_> = chunk.iter().collect();
        for (example, logits) in with_logits(&batch, &net.logits(&merged(&batch))?.to_vec1()?) {
            let right = example.complete && example.is_solved_by(logits);
            mistakes += usize::from(!right);
            for (surprise, &temperature) in surprises.iter_mut().zip(&temperatures) {
                let doubt = f64::from(uncertainty(logits, temperature));
                *surprise -= if right { 1.0 - doubt } else { doubt }.max(1e-6).ln();
            }
        }
    }
    let allowed =
        |&(temperature, _): &(f32, f64)| temperature >= 1.0 || mistakes >= MISTAKES_TO_SHARPEN;
    let best = temperatures
        .into_iter()
        .zip(surprises)
        .filter(allowed)
        .min_by(|a, b| a.1.total_cmp(&b.1));
    net.cooled(best.map_or(1.0, |(temperature, _)| temperature))
}

fn merged(batch: &[&Example]) -> Graph {
    let mut graph = Graph::default();
    batch
        .iter()
        .for_each(|example| graph.append(&example.graph));
    graph
}

fn with_logits<'e, 'l>(
    batch: &[&'e Example],
    mut logits: &'l [f32],
) -> impl Iterator<Item = (&'e Example, &'l [f32])> {
    batch
        .iter()
        .map_while(move |&example| Some((example, logits.split_off(..example.labels.len())?)))
}
