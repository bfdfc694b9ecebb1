//! Reads the output of runners that have no report of their own, with both streams merged.
//!
//! Each reader passes over lines that are not its runner's, so one listing may hold several runs.

use super::{Report, cargo, go, tap, unittest};

pub(super) fn read(output: &str, report: &mut Report) -> Result<(), String> {
    let output = uncoloured(output);
    let name_bytes_before = report.name_bytes;
    cargo::read(&output, report)?;
    go::read(&output, report)?;
    unittest::read(&output, report)?;
    // Any test may print `ok 1`, so TAP is the last resort.
    if report.name_bytes == name_bytes_before {
        tap::read(&output, report)?;
    }
    if report.name_bytes == name_bytes_before {
        return Err("it names no test of `cargo test`, `go test -v`, `unittest -v` or TAP".into());
    }
    Ok(())
}

fn uncoloured(output: &str) -> String {
    let mut parts = output.split("\x1b[");
    let mut plain = String::from(parts.next().unwrap_or_default());
    for part in parts {
        let after_codes = part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        plain.push_str(after_codes.strip_prefix('m').unwrap_or(part));
    }
    plain
}
