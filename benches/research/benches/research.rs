//! Regenerates every study into `target/research`: `cargo bench --bench research`.
//!
//! With `-- real` it runs only those of the real oracles, into `target/research-real`.

#![expect(clippy::print_stderr, reason = "a command reports to its terminal")]

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use verisim_research::{Effort, Results};

fn main() -> Result<()> {
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    let benching = std::env::args().any(|argument| argument == "--bench");
    let only_real = std::env::args().any(|argument| argument == "real");
    let name = if only_real {
        "research-real"
    } else {
        "research"
    };
    let (effort, name) = if benching {
        (Effort::FULL, name)
    } else {
        (Effort::SMOKE, "research-smoke")
    };
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name(name);
    let start = Instant::now();
    let progress = |study: &str| eprintln!("{:>4} s  {study}", start.elapsed().as_secs());
    let simulated = if only_real {
        Results::default()
    } else {
        Results::measure(effort, &progress)?
    };
    simulated.measure_real(effort, &progress)?.write(&folder)?;
    eprintln!(
        "{:>4} s  wrote {}",
        start.elapsed().as_secs(),
        folder.join("index.html").display()
    );
    Ok(())
}
