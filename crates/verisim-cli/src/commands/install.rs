//! `verisim install`

use std::env;
use std::io::{self, IsTerminal, Write};
use std::path::{self, Path, PathBuf};

use clap::Args;
use serde::Serialize;
use verisim_runtime::clients::{HooksFile, KnownClient, Program, Prompts, hook_problems};
use verisim_runtime::{ErrorKind, Grant, Workspace};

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
    /// Have the client run commands without asking, since the gate judges them; your own rules still deny and ask
    #[arg(long)]
    no_prompts: bool,
    /// Let commands fetch from the public package registries, in all your workspaces
    #[arg(long)]
    registries: bool,
    /// Take both of these offers without being asked
    #[arg(long, short)]
    yes: bool,
    /// Take the hooks out again, and leave the settings as they were
    #[arg(long, alias = "uninstall", conflicts_with_all = ["no_prompts", "registries", "yes"])]
    remove: bool,
}

/// What was done, as `--json` has it.
#[derive(Default, Serialize)]
struct Report {
    file: String,
    installed: bool,
    changed: bool,
    /// The hook has answered an event.
    fires: bool,
    no_prompts: bool,
    registries: bool,
    warnings: Vec<String>,
}

impl Command for Install {
    fn run(&self, context: &Context) -> Result<u8> {
        let common = &context.common;
        let root = self.workspace_root(common)?;
        let file = match &root {
            Some(root) if self.project => HooksFile::of_workspace(self.client, root),
            _ => HooksFile::of_user(self.client)?,
        };
        let file = match open::builder(common).installs_directory() {
            Ok(directory) => file.with_receipt_in(&directory),
            // Unusable state refuses every tool, and must not keep the user from getting out.
            Err(_) if self.remove => file,
            Err(error) => return Err(error.into()),
        };

        let mut report = if self.remove {
            Report {
                changed: file.remove_hooks()?,
                registries: open::workspace(common)
                    .is_ok_and(|workspace| has_registries(&workspace)),
                ..Report::default()
            }
        } else {
            self.install(&file, root.as_deref(), common)?
        };
        report.file = file.path().to_string_lossy().into();

        if common.json {
            print_json(&report);
        } else {
            self.print(&report);
        }
        if report.installed && !report.fires {
            return Ok(exit::CHECK_FAILED);
        }
        Ok(exit::SUCCESS)
    }
}

impl Install {
    fn install(&self, file: &HooksFile, root: Option<&Path>, common: &Common) -> Result<Report> {
        let mut program = Program::new(&own_path()?, &common.policies)?;
        let no_prompts = match self.client.prompts() {
            Prompts::Optional => self.wants_no_prompts(file, common),
            Prompts::Never => true,
            Prompts::Always => false,
        };
        if no_prompts && self.client.prompts() == Prompts::Optional {
            program = program.without_prompts();
        }
        let changed = file.add_hooks(&program)?;

        let trial = file.try_hook(&program);
        let mut warnings = Vec::from_iter(trial.as_ref().err().map(ToString::to_string));
        match hook_problems(self.client, root) {
            Ok(problems) => warnings.extend(problems.unwrap_or_default()),
            Err(error) => warnings.push(error.to_string()),
        }
        let registries = match self.offer_registries(common) {
            Ok(are_granted) => are_granted,
            Err(error) => {
                warnings.push(format!("{error}; then run `verisim allow --registries`"));
                false
            }
        };
        Ok(Report {
            registries,
            installed: true,
            changed,
            fires: trial.is_ok(),
            no_prompts,
            warnings,
            ..Report::default()
        })
    }

    fn wants_no_prompts(&self, file: &HooksFile, common: &Common) -> bool {
        if self.no_prompts || self.yes || file.skips_prompts() {
            return true;
        }
        let question = format!(
            "Let {} run commands without asking, since the gate judges them? Your own rules still deny and ask.",
            self.client.title()
        );
        agrees(&question, common)
    }

    /// Returns whether they are granted afterwards.
    fn offer_registries(&self, common: &Common) -> Result<bool> {
        const QUESTION: &str = "Let commands reach the public package registries, such as npm's and PyPI, in all your workspaces?";
        let workspace = open::workspace(common);
        if workspace.as_ref().is_ok_and(has_registries) {
            return Ok(true);
        }
        if !self.registries && !self.yes && !agrees(QUESTION, common) {
            return Ok(false);
        }
        let workspace = workspace?;
        for grant in Grant::registries() {
            workspace.grant(grant)?;
        }
        Ok(true)
    }

    fn print(&self, report: &Report) {
        let done = match (report.installed, report.changed) {
            (true, true) => "added the hooks to",
            (true, false) => "the hooks are already in",
            (false, true) => "took the hooks out of",
            (false, false) => "there are no hooks of Verisim's in",
        };
        let mut screen = Screen::output();
        screen
            .put(GOOD, done)
            .line(PLAIN, format!(" {}", report.file));
        if !report.installed {
            if report.registries {
                screen.line(PLAIN, "the package registries stay granted; `verisim allow --registries --revoke` ends that");
            }
            return;
        }
        if report.fires {
            screen.line(PLAIN, "the hook answers a trial call");
        }
        let title = self.client.title();
        let prompts = match self.client.prompts() {
            _ if report.no_prompts => {
                format!("{title} does not ask about a command that the gate will judge")
            }
            Prompts::Optional => format!(
                "{title} still asks before each command; `--no-prompts` leaves that to the gate"
            ),
            _ => format!(
                "{title} still asks before each command; only its own approval settings can change that"
            ),
        };
        screen.line(PLAIN, prompts);
        let registries = if report.registries {
            "commands can reach the package registries, which `verisim allow` lists"
        } else {
            "the package registries are not granted; `--registries` grants them"
        };
        screen.line(PLAIN, registries);
        if let Some(caveat) = self.client.caveat() {
            screen.put(WARNING, "note: ").line(PLAIN, caveat);
        }
        for problem in &report.warnings {
            screen.put(WARNING, "still to do: ").line(PLAIN, problem);
        }
    }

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

fn has_registries(workspace: &Workspace) -> bool {
    let Ok(grants) = workspace.grants() else {
        return false;
    };
    // The list has a grant for the user as one for good, and it may have been trusted since.
    let is_granted = |wanted: Grant| {
        let wanted = wanted.always(true);
        grants.list().contains(&wanted) || grants.list().contains(&wanted.trusted(true))
    };
    Grant::registries().into_iter().all(is_granted)
}

/// Asks a person at a terminal. Anywhere else, and at the end of input, the answer is no.
fn agrees(question: &str, common: &Common) -> bool {
    if common.json || !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return false;
    }
    let _ = write!(io::stderr(), "{question} [y/N] ");
    let mut answer = String::new();
    let _ = io::stdin().read_line(&mut answer);
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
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
