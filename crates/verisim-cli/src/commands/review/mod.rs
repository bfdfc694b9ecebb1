//! `verisim review`: what `status` lists on one side, its diff on the other, and a key for each decision.

mod item;
mod session;
mod view;

use std::io::{self, IsTerminal};
use std::time::Duration;

use clap::Args;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyEventKind};

use self::session::{Next, Session};
use crate::command::{Command, Context};
use crate::error::Result;
use crate::exit;

/// Go through what needs you in the terminal, and approve, discard, restore or grant
#[derive(Debug, Args)]
pub(crate) struct Review;

impl Command for Review {
    fn run(&self, context: &Context) -> Result<u8> {
        if context.common.json || !io::stdin().is_terminal() || !io::stdout().is_terminal() {
            return Err(
                "`review` needs a terminal; in a script use `verisim status --json`".into(),
            );
        }
        let mut session = Session::open(&context.common)?;
        let result = interact(&mut ratatui::try_init()?, &mut session);
        ratatui::restore();
        result.map(|()| exit::SUCCESS)
    }
}

fn interact(terminal: &mut DefaultTerminal, session: &mut Session<'_>) -> Result<()> {
    loop {
        terminal.draw(|frame| view::draw(frame, session))?;
        let key = match event::read()? {
            Event::Key(key) if key.kind == KeyEventKind::Press => key,
            _ => continue,
        };
        match session.press(key)? {
            Next::Quit => return Ok(()),
            Next::Key => {}
            // What was typed meanwhile was not meant for the item that has moved up.
            Next::FreshKey => {
                while event::poll(Duration::ZERO)? {
                    event::read()?;
                }
            }
        }
    }
}
