//! Retrains a shipped model: `cargo run --release --example train -- WORLD [SEED [FILE]]`.

#![expect(clippy::print_stdout, reason = "a command reports to its terminal")]

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use verisim_lab::{Accuracy, BuiltIn, Seed};
use verisim_model::Processor;
use verisim_research::{Subject, dataset};
use verisim_world::distributed::Distributed;
use verisim_world::host::Host;
use verisim_world::network::Network;

const USAGE: &str = "usage: train host|network|distributed [SEED [FILE]]";
const SHIPPED_WEIGHTS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../crates/verisim-model/weights"
);
const EPISODES: u64 = 8_000;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let world = arguments.next().context(USAGE)?;
    let seed = arguments
        .next()
        .map_or(Ok(0), |seed| seed.parse())
        .context("SEED must be a whole number")?;
    let file = arguments
        .next()
        .unwrap_or_else(|| format!("{SHIPPED_WEIGHTS}/{world}.safetensors"))
        .into();
    match world.as_str() {
        Host::KEY => train::<Host>(seed, file),
        Network::KEY => train::<Network>(seed, file),
        Distributed::KEY => train::<Distributed>(seed, file),
        _ => bail!("there is no world `{world}`; {USAGE}"),
    }
}

fn train<W: Subject>(seed: u64, file: PathBuf) -> Result<()> {
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} steps, {eta} left, {msg}")?;
    let bar = ProgressBar::new(W::TRAINING_STEPS.into()).with_style(style);
    bar.set_message("asking the oracle");
    let dataset = dataset::<W>(seed, EPISODES)?;
    let processor = if cfg!(feature = "cuda") {
        Processor::Cuda(0)
    } else {
        Processor::Cpu
    };
    let model = W::training(seed).on(processor).run(&dataset, |loss| {
        bar.set_message(format!("loss {loss:.4}"));
        bar.inc(1);
    })?;
    bar.finish_and_clear();
    std::fs::write(&file, model.to_bytes()?)
        .with_context(|| format!("cannot write {}", file.display()))?;
    println!(
        "{} weights from {} transitions in {:.0?}",
        model.parameters(),
        dataset.transitions(),
        bar.elapsed()
    );
    for scale in [1, 2, 8] {
        let accuracy = Accuracy::measure(&model, scale, 100, Seed(0))?;
        println!("{scale} times the size: {accuracy}");
    }
    Ok(())
}
