//! Regenerates every study into `target/research`: `cargo bench --bench research`.

#![expect(clippy::print_stderr, reason = "a command reports to its terminal")]

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use verisim_research::{Effort, Results};

fn main() -> Result<()> {
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    let benching = std::env::args().any(|argument| argument == "--bench");
    let (effort, name) =
        if benching { (Effort::FULL, "research") } else { (Effort::SMOKE, "research-smoke") };
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name(name);
    let start = Instant::now();
    Results::measure(effort, &|study| eprintln!("{:>4} s  {study}", start.elapsed().as_secs()))?
        .write(&folder)?;
    eprintln!("{:>4} s  wrote {}", start.elapsed().as_secs(), folder.join("index.html").display());
    Ok(())
}
