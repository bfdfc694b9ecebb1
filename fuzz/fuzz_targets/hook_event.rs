//! An event, and the edit, patch or command in it, is understood or refused.

#![no_main]

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use tempfile::TempDir;
use verisim_clients::{Hook, KnownClient, Program, Request, Writing};

const FILES: [&str; 3] = ["one\r\n two\n\nthree", "", r#"{"cells": [{"id": "a"}, 7]}"#];
const RULES: &str = r#"{"permissions": {"deny": ["Bash(a*b c:*)"], "allow": ["Bash(f*)"]}}"#;

/// It has rules, so that each script is held against them.
static WORKSPACE: LazyLock<TempDir> = LazyLock::new(|| {
    let workspace = tempfile::tempdir().unwrap();
    fs::create_dir(workspace.path().join(".claude")).unwrap();
    fs::write(workspace.path().join(".claude/settings.json"), RULES).unwrap();
    workspace
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for client in KnownClient::all() {
        let Ok(hook) = Hook::read(client, bytes) else {
            continue;
        };
        match hook.request() {
            Ok(Request::Shell(call)) => {
                let program = Program::new(Path::new("/bin/verisim"), &[]).unwrap();
                let _ = hook.rewrite(&call, &program, WORKSPACE.path(), hook.conversation());
            }
            Ok(Request::Write(writing)) => writes_only_what_it_names(&writing),
            _ => {}
        }
    }
});

fn writes_only_what_it_names(writing: &Writing<'_>) {
    let named = writing.paths();
    for text in FILES {
        let sources = writing.sources().into_iter();
        let sources = sources.map(|path| (path.to_path_buf(), text.to_string()));
        if let Ok(written) = writing.apply(sources.collect()) {
            assert!(written.keys().all(|path| named.contains(path)));
        }
    }
}
