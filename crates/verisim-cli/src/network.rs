//! `verisim allow` and `reopen`.

use clap::Args;
use verisim_runtime::{Grant, Workspace};

use crate::commands::Result;
use crate::terminal::{PLAIN, Screen, WARNING, print_json};

#[derive(Debug, Args)]
pub(crate) struct Allow {
    /// Such as example.com:443, *.example.org or 127.0.0.1:5432
    #[arg(value_name = "HOST[:PORT]")]
    hosts: Vec<String>,
    /// Keep it reachable after a sensitive file has been read
    #[arg(long, requires = "hosts")]
    trusted: bool,
    /// For every task in this workspace, not only this one
    #[arg(long, requires = "hosts")]
    pub(crate) always: bool,
    /// Take the grant back
    #[arg(long, requires = "hosts", conflicts_with_all = ["trusted", "always"])]
    revoke: bool,
}

pub(crate) fn allow(workspace: &Workspace, arguments: &Allow, json: bool) -> Result<u8> {
    for hosts in &arguments.hosts {
        match arguments.revoke {
            true => workspace.revoke(hosts)?,
            false => workspace.grant(
                Grant::new(hosts)
                    .trusted(arguments.trusted)
                    .always(arguments.always),
            )?,
        }
    }
    list(workspace, json)
}

pub(crate) fn reopen(workspace: &Workspace, json: bool) -> Result<u8> {
    workspace.reopen()?;
    match json {
        true => print_json(&workspace.grants()?),
        false => Screen::output().line(
            PLAIN,
            "The allowed hosts are reachable again, until the task next reads a secret.",
        ),
    }
    Ok(0)
}

fn list(workspace: &Workspace, json: bool) -> Result<u8> {
    let (grants, mut screen) = (workspace.grants()?, Screen::output());
    if json {
        print_json(&grants);
        return Ok(0);
    }
    grants
        .list()
        .iter()
        .for_each(|grant| screen.line(PLAIN, grant));
    if grants.list().is_empty() {
        screen.line(PLAIN, "Nothing is granted beyond the policy.");
    }
    if let Some((file, command)) = grants.closed_by() {
        screen.line(
            WARNING,
            format!("Only trusted hosts are reachable, since `{command}` read {file}."),
        );
    }
    Ok(0)
}
