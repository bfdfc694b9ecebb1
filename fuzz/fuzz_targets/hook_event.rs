//! An event, and the edit, patch or command in it, is understood or refused.

#![no_main]
#![allow(dead_code)]

// The binary has no library, so its modules are built in.
#[path = "../../crates/verisim-cli/src/clients/edit.rs"]
mod edit;
#[path = "../../crates/verisim-cli/src/clients/event.rs"]
mod event;
#[path = "../../crates/verisim-cli/src/clients/patch.rs"]
mod patch;
#[path = "../../crates/verisim-cli/src/clients/permissions.rs"]
mod permissions;

mod commands {
    pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
}

const FILES: [&str; 3] = ["one\r\n two\n\nthree", "", r#"{"cells": [{"id": "a"}, 7]}"#];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(event) = event::Event::parse(bytes) else {
        return;
    };
    let command = event.text("command").unwrap_or_default();
    permissions::ruling(
        command,
        &[serde_json::json!({"permissions": {"deny": ["Bash(a*b c:*)", command]}})],
    );
    for file in FILES {
        let _ = edit::apply(&event, Some(file.into()));
        if let Ok(written) = patch::apply(command, &event.cwd, &mut |_| Ok(Some(file.into()))) {
            let named = patch::paths(command, &event.cwd).unwrap();
            assert!(written.iter().all(|(path, _)| named.contains(path)));
        }
    }
});
