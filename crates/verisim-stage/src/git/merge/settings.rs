//! Carries settings that wait for approval over to a repository's settings that have changed since.

use std::path::Path;

use super::put;
use crate::entry::Side;
use crate::error::{Context, Error};
use crate::git::config::{self, Setting};
use crate::staged::Staged;
use crate::tree::Tree;
use crate::unlocked::Unlocked;
use crate::view::Outlook;

impl Staged {
    /// For a change that gives the file at `path` nothing but settings that need a person: adds these to the file as it
    /// is now. Returns whether it has, which it does only if the person `was_shown` each, by its name.
    ///
    /// # Errors
    /// If the stored change cannot be written.
    pub fn carry_over_git_settings(
        &mut self,
        path: &Path,
        was_shown: impl Fn(&str) -> bool,
    ) -> Result<bool, Error> {
        let real = Tree::real().doing("open", Path::new("/"))?;
        // Before the file is read, so that the commit notices a later write.
        let before = Unlocked::to_read(&real).read(path).doing("read", path)?;
        let Some(text) = self.with_new_settings(path, was_shown) else {
            return Ok(false);
        };
        put(self, &real, path, before, &text).doing("merge", path)?;
        Ok(true)
    }

    fn with_new_settings(&self, path: &Path, was_shown: impl Fn(&str) -> bool) -> Option<Vec<u8>> {
        let mut text = Outlook::REAL.read(path)?;
        let present = config::parse(&text)?;
        let mut new = config::parse(&Outlook::new(self, Side::After).read(path)?)?;
        new.retain(|setting| config::is_risky(setting) && !present.contains(setting));
        let is_set_since = |name: &str| present.iter().any(|(known, _)| known == name);
        if new.is_empty()
            || new
                .iter()
                .any(|(name, _)| !was_shown(name) || is_set_since(name))
        {
            return None;
        }
        for setting in &new {
            text.extend(as_section(setting)?.bytes());
        }
        (config::parse(&text)? == [present, new].concat()).then_some(text)
    }
}

fn as_section((name, value): &Setting) -> Option<String> {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    let (place, key) = name.rsplit_once('.')?;
    let heading = match place.split_once('.') {
        Some((section, subsection)) => format!("{section} {}", quoted(subsection)),
        None => place.into(),
    };
    Some(format!("[{heading}]\n\t{key} = {}\n", quoted(value)))
}
