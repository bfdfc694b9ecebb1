//! What the loss rule costs on one core: for 1,000 changed source files, and for one file as it grows.
//!
//! The files are Verisim's own sources. Each loses a line, has one changed and gains one, far apart.

#![allow(clippy::print_stdout)]

use std::fs;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use verisim_loss::{Assessment, Content, Secrecy, Versions, assess, lost_credentials};

const FILES: usize = 1000;
const ROUNDS: usize = 31;

struct Changed {
    saved: Option<String>,
    before: String,
    after: String,
}

fn main() -> Result<()> {
    let mut sources = Vec::new();
    read_sources(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../crates"),
        &mut sources,
    )?;
    sources.retain(|source| source.lines().count() >= 40);
    sources.sort();
    let files: Vec<&String> = sources.iter().cycle().take(FILES).collect();
    let bytes: usize = files.iter().map(|file| file.len()).sum();
    println!("{FILES} files of {} bytes on average", bytes / FILES);

    let untracked: Vec<Changed> = files.iter().map(|file| Changed::untracked(file)).collect();
    let tracked: Vec<Changed> = files.iter().map(|file| Changed::tracked(file)).collect();
    println!("untracked: {:.1} ms", median_ms(&untracked)?);
    println!(
        "tracked, with unsaved lines: {:.1} ms",
        median_ms(&tracked)?
    );

    for kilobytes in [64, 512, 4096, 32_768] {
        let mut text = String::new();
        for (number, line) in sources
            .iter()
            .flat_map(|source| source.lines())
            .cycle()
            .enumerate()
        {
            if text.len() >= kilobytes << 10 {
                break;
            }
            text += &format!("{line} // {number}\n");
        }
        let time = median_ms(&[Changed::untracked(&text)])?;
        println!(
            "one file of {kilobytes} KiB: {time:.2} ms, {:.1} ns a byte",
            time * 1e6 / text.len() as f64
        );
    }
    Ok(())
}

impl Changed {
    fn untracked(source: &str) -> Self {
        Self {
            saved: None,
            before: source.into(),
            after: edited(source, "second"),
        }
    }

    fn tracked(source: &str) -> Self {
        let before = edited(source, "first");
        Self {
            saved: Some(source.into()),
            after: edited(&before, "second"),
            before,
        }
    }
}

fn edited(source: &str, name: &str) -> String {
    let mut lines: Vec<String> = source.lines().map(String::from).collect();
    let tenth = lines.len() / 10;
    lines.insert(tenth * 9, format!("    let {name} = total(items)?;"));
    lines[tenth * 5] += name;
    lines.remove(tenth);
    lines.join("\n") + "\n"
}

fn median_ms(files: &[Changed]) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        for file in files {
            let versions = Versions {
                path: Path::new("source.rs"),
                saved: file.saved.as_ref().map(|saved| saved as &dyn Content),
                ..Versions::unsaved(&file.before, &file.after)
            };
            let assessment = assess(&versions);
            ensure!(
                matches!(assessment, Assessment::Kept(_) | Assessment::Reduced(..)),
                "an edit was held"
            );
            black_box(lost_credentials(&versions, Secrecy::Ordinary));
        }
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[ROUNDS / 2])
}

fn read_sources(directory: PathBuf, sources: &mut Vec<String>) -> Result<()> {
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path.is_dir() {
            read_sources(path, sources)?;
        } else if path.extension() == Some("rs".as_ref()) {
            sources.push(fs::read_to_string(path)?);
        }
    }
    Ok(())
}
