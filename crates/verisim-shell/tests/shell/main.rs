//! The parser, the world and the locator. The tests against the real sandbox are in `verisim-runtime`.

#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests")]

mod against_bash;
mod clearing;
mod flat_view;
mod here_documents;
mod limits;
mod questions;
mod syntax;
mod world;

use std::sync::Arc;

use verisim_shell::{FileType, Grammar, MemoryTree, Node, State, Step};

const PROGRAMS: &str = "awk cat cut date diff find git grep head ls nl rg sed sort tail tr uniq wc";

/// A project in `/work`, whose `.env` and `vault/key` are sensitive under [`grammar`].
fn tree() -> MemoryTree {
    let files = "README.md .env src/app.py src/util.py vault/key odd/-i odd/a /home/.ssh/id";
    let tree = PROGRAMS.split(' ').fold(MemoryTree::new(), |tree, name| {
        tree.program(format!("/usr/bin/{name}"))
    });
    let tree = files.split(' ').fold(tree, |tree, name| {
        tree.file(std::path::Path::new("/work").join(name))
    });
    tree.link("/work/alias", ".env")
        .link("/work/run/.env", "../README.md")
        .link("/work/deep", "/work/src/inner")
        .link("/work/src/inner/key", "../../vault/key")
        .node("/work/run/pipe", Node::new(FileType::Special))
        .node("/work/run/twin", Node::new(FileType::File).with_links(2))
}

fn state_with(tree: MemoryTree, variables: &[(&str, &str)]) -> State {
    let usual = [
        ("PATH", "/home/bin:/usr/bin"),
        ("HOME", "/home"),
        ("LANG", "en_US.UTF-8"),
    ];
    State::new(
        Arc::new(tree),
        "/work",
        usual.iter().chain(variables).copied(),
    )
}

fn state() -> State {
    state_with(tree(), &[])
}

fn grammar() -> Grammar {
    Grammar::new()
        .protected(|path| path.starts_with("/work/README.md"))
        .hidden(|path| path.starts_with("/home/.ssh"))
        .sensitive(|path| path.ends_with(".env") || path.starts_with("/work/vault"))
        .writable(|path| path.starts_with("/work") || path.starts_with("/home"))
}

#[track_caller]
fn step(text: &str) -> Step {
    Step::parse(text).unwrap_or_else(|error| panic!("{text:?}: {error}"))
}
