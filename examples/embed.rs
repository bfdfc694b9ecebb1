//! Runs one script behind the gate, in the workspace around the current directory.
//!
//! `cargo run --example embed -- 'echo hello > hello.txt'`

#![allow(clippy::print_stdout)]

use verisim_runtime::{Action, Error, Workspace};

fn main() -> Result<(), Error> {
    let script = std::env::args_os().nth(1).unwrap_or("ls".into());
    let outcome = Workspace::open(".")?.run(Action::shell(script))?;

    // `{:?}` keeps the command's text from acting on the terminal.
    println!(
        "{}, {}; it printed {:?}",
        outcome.verdict(),
        outcome.status(),
        outcome.stdout()
    );
    for effect in outcome.effects() {
        println!("  {} {:?}", effect.kind(), effect.path());
    }
    for finding in outcome.findings() {
        println!("  {}: {:?}", finding.rule(), finding.paths());
    }
    Ok(())
}
