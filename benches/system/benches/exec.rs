//! A command that does nothing, through the library and beside bubblewrap; and the hooks.

#![allow(clippy::print_stdout)]

use std::hint::black_box;

use anyhow::Result;
use serde_json::json;
use verisim_benches::{Bench, Contender, alternate, binary, compare, running, take_turns, time_in};
use verisim_runtime::Workspace;

const TURNS: usize = 20;
const RUNS: usize = 25;
/// The locator clears this, so it gets the read-only tree.
const READS: &str = "true";
/// It knows nothing of this, which gets a whole stage.
const STAGED: &str = "eval true";

fn main() -> Result<()> {
    let bench = Bench::new(&binary()?, 100)?;
    library(&bench, "small heap")?;
    let heap = black_box(vec![1_u8; 2 << 30]);
    library(&bench, "2 GB heap")?;
    drop(heap);

    hooks(&bench)?;
    println!(
        "peak memory: {:.1} MB",
        bench.measure(&["exec", "-c", STAGED])?.1
    );
    Ok(())
}

fn library(bench: &Bench, host: &str) -> Result<()> {
    let workspace = bench.open(host)?;
    let run = |workspace: Workspace, script| -> Contender<'_> {
        Box::new(move || time_in(&workspace, script))
    };
    let contenders = [
        running(bench.bubblewrap(READS)),
        run(workspace.clone(), READS),
        run(workspace, STAGED),
    ];
    let names = [
        "bubblewrap",
        &format!("library, {host}"),
        &format!("library, {host}, staged"),
    ];
    println!("{}", compare(names, take_turns(contenders, TURNS, RUNS)?));
    Ok(())
}

/// The shell gives each its event, so the peer is that shell with a program that does nothing.
fn hooks(bench: &Bench) -> Result<()> {
    let calls = [
        ("Bash", json!({"command": "make test"})),
        ("Read", json!({"file_path": "0/0"})),
        ("Write", json!({"file_path": "new", "content": "a"})),
    ];
    let fed = |program: &str, event: &str| {
        bench.program(
            "sh",
            &["-c", r#"exec "$0" hook claude < "$1""#, program, event],
        )
    };
    let binary = bench
        .verisim(&[])
        .get_program()
        .to_string_lossy()
        .into_owned();
    for (tool, input) in calls {
        let event = json!({
            "session_id": "a", "cwd": bench.workspace(), "hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input,
        });
        std::fs::write(bench.workspace().join("../event"), event.to_string())?;
        let [(peer, _), (hook, _)] = alternate(
            [fed("/bin/true", "../event"), fed(&binary, "../event")],
            250,
        )?;
        println!(
            "hook for {tool}: median {hook:.2} ms, beside {peer:.2} ms for /bin/true ({:.1}x)",
            hook / peer
        );
    }
    Ok(())
}
