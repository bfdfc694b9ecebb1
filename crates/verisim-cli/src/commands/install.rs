//! `verisim install`

use std::env;
use std::path::{self, Path, PathBuf};

use clap::Args;
use serde_json::json;
use verisim_runtime::ErrorKind;
use verisim_runtime::clients::{HooksFile, KnownClient, Program, hook_problems};

use crate::args::{self, Common};
use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::terminal::{GOOD, PLAIN, Screen, WARNING, print_json};
use crate::{exit, open};

/// Put the gate in front of an agent client, by adding hooks to its settings
#[derive(Debug, Args)]
pub(crate) struct Install {
    #[arg(value_parser = args::client())]
    client: KnownClient,
    /// Only for this workspace, not for all of the user's
    #[arg(long)]
    project: bool,
    /// Take the hooks out again
    #[arg(long, alias = "uninstall")]
    remove: bool,
}

impl Command for Install {
    fn run(&self, context: &Context) -> Result<u8> {
        let common = &context.common;
        let root = self.workspace_root(common)?;
        let file = match &root {
            Some(root) if self.project => HooksFile::of_workspace(self.client, root),
            _ => HooksFile::of_user(self.client)?,
        };

        let has_changed = if self.remove {
            file.remove_hooks()?
        } else {
            file.add_hooks(&Program::new(&own_path()?, &common.policies)?)?
        };
        let problems = if self.remove {
            Vec::new()
        } else {
            hook_problems(self.client, root.as_deref())?.unwrap_or_default()
        };

        if common.json {
            print_json(&json!({
                "file": file.path().to_string_lossy(),
                "installed": !self.remove,
                "changed": has_changed,
                "warnings": problems,
            }));
            return Ok(exit::SUCCESS);
        }
        let done = match (self.remove, has_changed) {
            (false, true) => "added the hooks to",
            (false, false) => "the hooks are already in",
            (true, true) => "took the hooks out of",
            (true, false) => "there are no hooks of Verisim's in",
        };
        let mut screen = Screen::output();
        screen
            .put(GOOD, done)
            .line(PLAIN, format!(" {}", file.path().display()));
        for problem in problems {
            screen.put(WARNING, "still to do: ").line(PLAIN, problem);
        }
        Ok(exit::SUCCESS)
    }
}

impl Install {
    /// The user's own hooks can be installed from anywhere, so there may be none.
    fn workspace_root(&self, common: &Common) -> Result<Option<PathBuf>> {
        let error = match open::builder(common).open() {
            Ok(workspace) => return Ok(Some(workspace.root().to_path_buf())),
            Err(error) => error,
        };
        // A hook with a policy that cannot be used would refuse every tool.
        let adds_policy = !common.policies.is_empty() && !self.remove;
        if self.project || (adds_policy && error.kind() == ErrorKind::Policy) {
            return Err(error.into());
        }
        Ok(None)
    }
}

/// This program by the path that the user called, since a link outlasts the version that it leads to.
fn own_path() -> Result<PathBuf> {
    let real = env::current_exe()?;
    match called_path(&real) {
        // In a project, an agent could replace the link.
        Some(link) if is_outside_projects(&link) => Ok(link),
        _ => Ok(real),
    }
}

fn called_path(real: &Path) -> Option<PathBuf> {
    let called = PathBuf::from(env::args_os().next()?);
    let candidates = if called.iter().count() == 1 {
        let search_path = env::var_os("PATH").unwrap_or_default();
        env::split_paths(&search_path)
            .map(|directory| directory.join(&called))
            .collect()
    } else {
        vec![called]
    };
    candidates.into_iter().find(|path| {
        path.ends_with("verisim") && path.canonicalize().is_ok_and(|target| target == real)
    })
}

fn is_outside_projects(link: &Path) -> bool {
    let Some(directory) = real_parent(link) else {
        return false;
    };
    let is_project = |top: &Path| top.join(".git").exists() || top.join(".verisim").exists();
    !directory.ancestors().any(is_project)
}

fn real_parent(link: &Path) -> Option<PathBuf> {
    let link = path::absolute(link).ok()?;
    link.parent()?.canonicalize().ok()
}
