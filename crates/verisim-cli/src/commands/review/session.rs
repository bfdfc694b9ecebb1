//! What is on the screen, and what each key does to it.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use verisim_runtime::Workspace;

use super::item::{Decision, Item, Part};
use crate::args::Common;
use crate::error::Result;
use crate::open;

pub(super) struct Session<'a> {
    common: &'a Common,
    workspace: Workspace,
    pub(super) items: Vec<Item>,
    pub(super) selected: usize,
    /// Of the selected item.
    pub(super) details: String,
    /// The first row of the details that shows, and how many fit. The view keeps both right.
    pub(super) top_row: usize,
    pub(super) page_rows: usize,
    pub(super) mode: Mode,
    /// What came of the last decision.
    pub(super) message: String,
}

pub(super) enum Mode {
    Browsing,
    Confirming(Decision),
    Choosing { parts: Vec<Part>, selected: usize },
}

pub(super) enum Next {
    Key,
    /// One that is typed from now on.
    FreshKey,
    Quit,
}

impl<'a> Session<'a> {
    pub(super) fn open(common: &'a Common) -> Result<Self> {
        let mut session = Self {
            common,
            workspace: open::workspace(common)?,
            items: Vec::new(),
            selected: 0,
            details: String::new(),
            top_row: 0,
            page_rows: 1,
            mode: Mode::Browsing,
            message: String::new(),
        };
        session.reload()?;
        Ok(session)
    }

    pub(super) fn item(&self) -> Option<&Item> {
        self.items.get(self.selected)
    }

    pub(super) fn press(&mut self, key: KeyEvent) -> Result<Next> {
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return Ok(if key.code == KeyCode::Char('c') {
                Next::Quit
            } else {
                Next::Key
            });
        }
        self.message.clear();
        match std::mem::replace(&mut self.mode, Mode::Browsing) {
            Mode::Browsing => self.browse(key.code),
            Mode::Confirming(decision) if key.code == KeyCode::Char('y') => self.decide(&decision),
            Mode::Confirming(_) => Ok(Next::Key),
            Mode::Choosing { parts, selected } => self.choose(key.code, parts, selected),
        }
    }

    fn browse(&mut self, key: KeyCode) -> Result<Next> {
        match key {
            KeyCode::Char('q') | KeyCode::Esc => return Ok(Next::Quit),
            KeyCode::Down | KeyCode::Char('j') => self.select(self.selected + 1),
            KeyCode::Up | KeyCode::Char('k') => self.select(self.selected.saturating_sub(1)),
            KeyCode::PageDown | KeyCode::Char(' ') => self.top_row += self.page_rows,
            KeyCode::PageUp | KeyCode::Char('b') => {
                self.top_row = self.top_row.saturating_sub(self.page_rows)
            }
            KeyCode::Char('R') => self.reload()?,
            KeyCode::Char('p') => {
                let parts = self
                    .item()
                    .map(|item| item.parts(&self.workspace))
                    .unwrap_or_default();
                if !parts.is_empty() {
                    self.mode = Mode::Choosing { parts, selected: 0 };
                }
            }
            KeyCode::Char(letter) => match self.item().and_then(|item| item.decision_for(letter)) {
                Some(decision) if decision.question().is_some() => {
                    self.mode = Mode::Confirming(decision)
                }
                Some(decision) => return self.decide(&decision),
                None => {}
            },
            _ => {}
        }
        Ok(Next::Key)
    }

    fn choose(&mut self, key: KeyCode, mut parts: Vec<Part>, mut selected: usize) -> Result<Next> {
        match key {
            KeyCode::Char('q') | KeyCode::Esc => return Ok(Next::Key),
            KeyCode::Down | KeyCode::Char('j') => selected = (selected + 1).min(parts.len() - 1),
            KeyCode::Up | KeyCode::Char('k') => selected = selected.saturating_sub(1),
            KeyCode::Char(' ') => parts[selected].is_chosen ^= true,
            KeyCode::Enter => {
                parts.retain(|part| !part.is_chosen);
                let left_out: Vec<_> = parts.into_iter().map(|part| part.path.into()).collect();
                if left_out.is_empty() {
                    return self.decide(&Decision::Approve);
                }
                return self.decide(&Decision::ApproveWithout(left_out));
            }
            _ => {}
        }
        self.mode = Mode::Choosing { parts, selected };
        Ok(Next::Key)
    }

    fn decide(&mut self, decision: &Decision) -> Result<Next> {
        if let Some(item) = self.item() {
            let done = item.decide(decision, &self.workspace, self.common);
            self.message = done.unwrap_or_else(|error| format!("Not done: {error}"));
        }
        self.reload()?;
        Ok(Next::FreshKey)
    }

    fn reload(&mut self) -> Result<()> {
        self.items = Item::all(self.workspace.status()?);
        self.select(self.selected);
        Ok(())
    }

    fn select(&mut self, index: usize) {
        self.selected = index.min(self.items.len().saturating_sub(1));
        self.top_row = 0;
        self.details = match self.item() {
            Some(item) => item.details(&self.workspace),
            None => "Nothing needs you.".into(),
        };
    }
}
