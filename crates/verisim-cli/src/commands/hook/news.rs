//! What the user reads in the client when the agent stops: what waits, and what was lost, each with its next command.
//!
//! Commands and paths are an agent's text. They go through a [`Screen`], so that none can begin a line of its own.

use verisim_runtime::{Decision, Loss, Record};

use super::call::Call;
use crate::error::Result;
use crate::render::outcome::short_id;
use crate::render::terminal::{PLAIN, Screen, plural};

const LISTED_MAX: usize = 3;
const TEXT_CHARS_MAX: usize = 60;

/// It is empty if there is nothing to tell. A hold is told at each stop until it is decided, and a loss once.
pub(super) fn for_user(call: &Call<'_>) -> String {
    let news = gather(call);
    Screen::capture(|screen| match news {
        Ok((held, losses)) => {
            draw_held(screen, &held);
            draw_losses(screen, &losses);
        }
        Err(error) => screen.line(
            PLAIN,
            format!("Verisim cannot tell what waits for you: {error}"),
        ),
    })
}

fn gather(call: &Call<'_>) -> Result<(Vec<Record>, Vec<Loss>)> {
    let workspace = call.workspace()?;
    Ok((workspace.waiting()?, workspace.take_untold_losses()?))
}

fn draw_held(screen: &mut Screen<'_>, held: &[Record]) {
    let id = match held {
        [] => return,
        [only] => short_id(only.id()),
        _ => "ID",
    };
    screen.line(
        PLAIN,
        format!("Verisim holds {} for you:", plural(held.len(), "change")),
    );
    for record in held.iter().take(LISTED_MAX) {
        screen.line(
            PLAIN,
            format!(
                "  {}  {}",
                short_id(record.id()),
                shortened(&crate::render::history::describe(record))
            ),
        );
        let objections = record
            .findings()
            .iter()
            .filter(|finding| finding.severity() != Decision::Safe);
        for finding in objections {
            screen.line(
                PLAIN,
                format!("    {}: {}", finding.rule(), listed(finding.paths())),
            );
        }
    }
    draw_rest(screen, held.len());
    screen.line(
        PLAIN,
        format!(
            "Look with `verisim show {id}`, then `verisim approve {id}` or `verisim discard {id}`."
        ),
    );
}

fn draw_losses(screen: &mut Screen<'_>, losses: &[Loss]) {
    let changes: Vec<&[Loss]> = losses.chunk_by(|a, b| a.id == b.id).collect();
    let id = match changes.as_slice() {
        [] => return,
        [only] => short_id(&only[0].id),
        _ => "ID",
    };
    screen.line(
        PLAIN,
        "Verisim has kept work of yours that the agent removed:",
    );
    for change in changes.iter().take(LISTED_MAX) {
        let paths: Vec<String> = change.iter().map(|loss| loss.path.clone()).collect();
        screen.line(
            PLAIN,
            format!("  {}  {}", short_id(&change[0].id), listed(&paths)),
        );
    }
    draw_rest(screen, changes.len());
    screen.line(
        PLAIN,
        format!("If that was not meant, run `verisim restore PATH --from {id}`."),
    );
}

fn draw_rest(screen: &mut Screen<'_>, count: usize) {
    if count > LISTED_MAX {
        screen.line(
            PLAIN,
            format!("  and {} more, in `verisim status`", count - LISTED_MAX),
        );
    }
}

fn listed(paths: &[String]) -> String {
    let first: Vec<String> = paths
        .iter()
        .take(LISTED_MAX)
        .map(|path| shortened(path))
        .collect();
    match paths.len() - first.len() {
        0 => first.join(", "),
        rest => format!("{} and {rest} more", first.join(", ")),
    }
}

/// A long text loses its middle, since a path is known by its end and a command by its start.
fn shortened(text: &str) -> String {
    let letters: Vec<char> = text.chars().collect();
    if letters.len() <= TEXT_CHARS_MAX {
        return text.into();
    }
    let start = String::from_iter(&letters[..TEXT_CHARS_MAX / 2]);
    let end = String::from_iter(&letters[letters.len() - TEXT_CHARS_MAX / 2..]);
    format!("{start}…{end}")
}
