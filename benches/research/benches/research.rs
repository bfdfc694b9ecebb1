//! Regenerates every study into `target/research`: `cargo bench --bench research`.

#![expect(clippy::print_stderr, reason = "a command reports to its terminal")]

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use clap::{Parser, ValueEnum, value_parser};
use verisim_lab::Seed;
use verisim_research::{Effort, Results};

/// Measures the worlds, their models and their oracles. The defaults give the documented figures.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo bench --bench research --")]
struct Options {
    /// Run only these studies, into a folder of their own
    only: Option<Studies>,
    /// Draw other episodes, and train other checkpoints
    #[arg(long, default_value_t = Effort::FULL.seed.0)]
    seed: u32,
    /// Episodes of each simulated study; some take a fixed multiple
    #[arg(long, default_value_t = Effort::FULL.episodes as u16, value_parser = value_parser!(u16).range(1..=10_000))]
    episodes: u16,
    /// The same for the studies of the real oracles
    #[arg(long, default_value_t = Effort::FULL.real_episodes as u16, value_parser = value_parser!(u16).range(1..=10_000))]
    real_episodes: u16,
    /// The largest world in the table of accuracy, as a multiple of the size of training
    #[arg(long, default_value_t = Effort::FULL.scale, value_parser = value_parser!(u8).range(1..=12))]
    scale: u8,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Studies {
    Real,
    Simulated,
}

fn main() -> Result<()> {
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return run(Effort::SMOKE, None, "research-smoke");
    }
    let options = Options::parse();
    let mut effort = Effort::FULL;
    effort.seed = Seed(options.seed);
    effort.episodes = options.episodes.into();
    effort.real_episodes = options.real_episodes.into();
    effort.scale = options.scale;
    let name = match options.only {
        None => "research",
        Some(Studies::Real) => "research-real",
        Some(Studies::Simulated) => "research-simulated",
    };
    run(effort, options.only, name)
}

fn run(effort: Effort, only: Option<Studies>, name: &str) -> Result<()> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name(name);
    let start = Instant::now();
    let progress = |study: &str| eprintln!("{:>4} s  {study}", start.elapsed().as_secs());
    let mut results = Results::default();
    if only != Some(Studies::Real) {
        results = Results::measure(effort, &progress)?;
    }
    if only != Some(Studies::Simulated) {
        results = results.measure_real(effort, &progress)?;
    }
    results.write(&folder)?;
    eprintln!(
        "{:>4} s  wrote {}",
        start.elapsed().as_secs(),
        folder.join("index.html").display()
    );
    Ok(())
}
