//! `verisim allow`

use clap::Args;
use verisim_runtime::{Grant, Grants};

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::terminal::{PLAIN, Screen, WARNING, print_json};
use crate::{exit, open};

/// Let commands reach a host; without one, list what has been granted
#[derive(Debug, Args)]
pub(crate) struct Allow {
    /// Such as example.com:443, *.example.org or 127.0.0.1:5432
    #[arg(value_name = "HOST[:PORT]", group = "what")]
    hosts: Vec<String>,
    /// Keep it reachable after a sensitive file has been read
    #[arg(long, requires = "hosts")]
    trusted: bool,
    /// Only for GET, HEAD and git's fetch
    #[arg(long, requires = "hosts", conflicts_with_all = ["trusted", "revoke"])]
    read_only: bool,
    /// Let the push that was refused under this id leave once
    #[arg(long, value_name = "ID", conflicts_with_all = ["what", "trusted", "read_only", "always", "user", "revoke"])]
    push: Option<String>,
    /// For every task in this workspace, not only this one
    #[arg(long, requires = "what")]
    always: bool,
    /// For all of your workspaces
    #[arg(long, requires = "what", conflicts_with = "always")]
    user: bool,
    /// The public package registries, for reading, in all of your workspaces unless --always is given
    #[arg(long, group = "what", conflicts_with = "trusted")]
    registries: bool,
    /// Take the grant back
    #[arg(long, requires = "what", conflicts_with_all = ["trusted", "always"])]
    revoke: bool,
}

impl Command for Allow {
    fn run(&self, context: &Context) -> Result<u8> {
        if let Some(id) = &self.push {
            return grant_push(context, id);
        }
        let workspace = if self.always || self.user || self.registries {
            open::workspace(&context.common)?
        } else {
            open::task(&context.common)?
        };
        let mut wanted = Vec::from_iter(self.hosts.iter().map(|host| {
            Grant::new(host)
                .read_only(self.read_only)
                .for_user(self.user)
        }));
        if self.registries {
            wanted.extend(
                Grant::registries()
                    .into_iter()
                    .map(|grant| grant.for_user(!self.always)),
            );
        }
        for grant in wanted {
            if self.revoke {
                workspace.revoke(grant.hosts())?;
            } else {
                workspace.grant(grant.trusted(self.trusted).always(self.always))?;
            }
        }

        let grants = workspace.grants()?;
        if context.common.json {
            print_json(&grants);
        } else {
            print_grants(&grants);
        }
        Ok(exit::SUCCESS)
    }
}

fn grant_push(context: &Context, id: &str) -> Result<u8> {
    let text = open::workspace(&context.common)?.grant_push(id)?;
    if context.common.json {
        print_json(&serde_json::json!({"push": id, "may": text}));
    } else {
        Screen::output().line(PLAIN, format!("Push again: one push may now {text}."));
    }
    Ok(exit::SUCCESS)
}

fn print_grants(grants: &Grants) {
    let mut screen = Screen::output();
    for grant in grants.list() {
        screen.line(PLAIN, grant);
    }
    if grants.list().is_empty() {
        screen.line(PLAIN, "Nothing is granted beyond the policy.");
    }
    if let Some((file, command)) = grants.closed_by() {
        screen.line(
            WARNING,
            format!("Only trusted hosts are reachable, since `{command}` read {file}."),
        );
    }
}
