//! `verisim trust`

use clap::Args;
use serde_json::json;

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::terminal::{PLAIN, Screen, print_json};
use crate::{exit, open};

/// Let this workspace's policy, as it is now, loosen the defaults
#[derive(Debug, Args)]
pub(crate) struct Trust;

impl Command for Trust {
    fn run(&self, context: &Context) -> Result<u8> {
        let keys = open::workspace(&context.common)?.trust()?;
        if context.common.json {
            print_json(&json!({"trusted": true, "keys": keys}));
            return Ok(exit::SUCCESS);
        }
        let effect = if keys.is_empty() {
            "It loosens nothing.".to_string()
        } else {
            format!("Now in force: {}.", keys.join(", "))
        };
        Screen::output().line(
            PLAIN,
            format!("Trusted .verisim/policy.yaml until it next changes. {effect}"),
        );
        Ok(exit::SUCCESS)
    }
}
