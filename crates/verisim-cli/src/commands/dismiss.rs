//! `verisim dismiss`

use std::path::PathBuf;

use clap::Args;

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::outcome::short_id;
use crate::render::terminal::{PLAIN, Screen, plural, print_json};
use crate::{exit, open};

/// A shorter word of hexadecimal digits, such as `db`, is more likely a file's name.
const ID_DIGITS_MIN: usize = 8;

/// Let kept versions go, for good
#[derive(Debug, Args)]
pub(crate) struct Dismiss {
    /// At least 8 digits of a change's id, for the versions that it displaced; or a path, for every stored version
    #[arg(value_name = "ID or PATH")]
    what: PathBuf,
}

impl Command for Dismiss {
    fn run(&self, context: &Context) -> Result<u8> {
        let workspace = open::workspace(&context.common)?;
        let is_id = |word: &&str| {
            word.len() >= ID_DIGITS_MIN && word.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        let dismissed = match self.what.to_str().filter(is_id) {
            Some(id) => workspace.dismiss(id)?,
            None => workspace.dismiss_path(&self.what)?,
        };
        if context.common.json {
            print_json(&dismissed);
        } else {
            let versions = plural(dismissed.versions, "kept version");
            Screen::output().line(PLAIN, format!("Removed {versions} for good."));
            for id in &dismissed.uncommitted {
                let id = short_id(id);
                Screen::errors().warning(format!(
                    "an uncommitted change has its own copy, until `verisim discard {id}`"
                ));
            }
        }
        Ok(exit::SUCCESS)
    }
}
