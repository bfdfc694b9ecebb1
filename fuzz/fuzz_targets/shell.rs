//! Any script is analysed or refused, and none that the locator clears has an effect by its own account.

#![no_main]

use std::sync::Arc;

use verisim_shell::{Grammar, MemoryTree, State, Step};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(step) = Step::parse(text) else { return };
    let programs = [
        "bash", "cat", "find", "grep", "head", "ls", "rm", "sed", "sort",
    ];
    let tree = programs.iter().fold(MemoryTree::new(), |tree, name| {
        tree.program(format!("/usr/bin/{name}"))
    });
    let tree = tree
        .file("/w/a")
        .file("/w/d/b")
        .file("/w/-o")
        .link("/w/l", "d")
        .link("/w/loop", "loop");
    let analysis = Grammar::new().analyze(
        &State::new(Arc::new(tree), "/w", [("PATH", "/usr/bin")]),
        &step,
    );
    assert!(!analysis.is_cleared() || analysis.guess().effects().is_empty());
});
