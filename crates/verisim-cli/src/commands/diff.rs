//! `verisim diff`

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use clap::Args;
use verisim_runtime::{NodeKind, printable};

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::arrangement::{Arrangement, Detail};
use crate::render::diff;
use crate::render::terminal::{Screen, WARNING, plural, print_json};
use crate::{exit, open};

/// Show the net change of the workspace, or with --task of that task, in git's format
#[derive(Debug, Args)]
pub(crate) struct Diff {
    /// Only since this mark, or since just before this change
    #[arg(value_name = "ID or MARK")]
    since: Option<String>,
    /// Generated directories too
    #[arg(long)]
    all: bool,
}

impl Command for Diff {
    fn run(&self, context: &Context) -> Result<u8> {
        let workspace = open::workspace(&context.common)?;
        let net = workspace.diff(self.since.as_deref())?;
        if context.common.json {
            print_json(&net);
            return Ok(exit::SUCCESS);
        }
        let detail = if self.all {
            Detail::All
        } else {
            Detail::Summed
        };
        let losses = net.losses().iter().map(Path::new).collect();
        let arrangement = Arrangement::of(&workspace, net.effects(), &losses, detail);
        let patches: Vec<(usize, Option<String>)> = arrangement
            .shown()
            .map(|index| (index, net.patch(index)))
            .collect();

        let mut notes = Vec::new();
        if !net.is_complete() {
            notes.push("Changes past `retention.days` have been pruned, and are left out.".into());
        }
        for (index, _) in patches.iter().filter(|(_, patch)| patch.is_none()) {
            notes.push(format!("Not in the patch: {}", net.effects()[*index]));
        }
        for (directory, count) in &arrangement.counted {
            notes.push(format!(
                "{directory}/: {}, which --all lists",
                plural(*count, "effect")
            ));
        }
        if io::stdout().is_terminal() {
            print_for_person(&net, &notes, &patches);
            return Ok(exit::SUCCESS);
        }
        match print_patch(&notes, &patches) {
            // A reader that has gone away is no error.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(format!("the patch is cut short: {error}; write it elsewhere").into())
            }
            _ => Ok(exit::SUCCESS),
        }
    }
}

/// Git passes over the comments before a patch.
fn print_patch(notes: &[String], patches: &[(usize, Option<String>)]) -> io::Result<()> {
    let mut output = io::BufWriter::new(io::stdout().lock());
    for note in notes {
        writeln!(output, "# {}", printable(note))?;
    }
    for patch in patches.iter().flat_map(|(_, patch)| patch) {
        output.write_all(patch.as_bytes())?;
    }
    output.flush()
}

fn print_for_person(
    net: &verisim_runtime::Diff,
    notes: &[String],
    patches: &[(usize, Option<String>)],
) {
    let mut screen = Screen::paged();
    for note in notes {
        screen.line(WARNING, format!("# {note}"));
    }
    for (index, patch) in patches {
        match patch
            .as_deref()
            .filter(|patch| !patch.contains("\nGIT binary patch\n"))
        {
            Some(patch) => {
                for line in patch.split_terminator('\n') {
                    screen.line(diff::style_of(line), line);
                }
            }
            None if net.effects()[*index].file_type() == NodeKind::Directory => {}
            None => {
                if let Some(comparison) = net.compare(*index) {
                    diff::print(&mut screen, &comparison, usize::MAX, "");
                }
            }
        }
    }
}
