//! Diagnoses the machine by doing for real what a command needs.

use serde::Serialize;
use verisim_sandbox::{Host, LimitMechanism};

use crate::error::Lift;
use crate::store::Database;
use crate::{Builder, Error, Workspace};

/// One finding of [`Builder::diagnose`].
#[derive(Clone, Debug, Serialize)]
pub struct Diagnosis {
    name: &'static str,
    passed: bool,
    message: String,
}

impl Diagnosis {
    /// A check of your own, to show beside Verisim's.
    pub fn new(name: &'static str, result: Result<String, impl std::fmt::Display>) -> Self {
        Self {
            name,
            passed: result.is_ok(),
            message: result.unwrap_or_else(|error| error.to_string()),
        }
    }

    /// What was checked.
    pub fn name(&self) -> &str {
        self.name
    }

    /// Whether commands can run as far as this goes.
    pub fn passed(&self) -> bool {
        self.passed
    }

    /// What holds, or the cause and the fix.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl Builder {
    /// Checks the policy, the state and the kernel, by running a command that changes and records nothing.
    pub fn diagnose(self) -> Vec<Diagnosis> {
        let host = Host::probe().lift();
        let limits = host
            .as_ref()
            .ok()
            .map(|host| Diagnosis::new("limits", Ok::<_, Error>(describe_limits(host))));
        let mut checks = vec![Diagnosis::new(
            "landlock",
            host.map(|host| describe_landlock(&host)),
        )];
        checks.extend(limits);
        match self.open() {
            Err(error) => checks.push(Diagnosis::new("workspace", Err(error))),
            Ok(workspace) => checks.extend([
                Diagnosis::new(
                    "workspace",
                    workspace
                        .policies
                        .check_workspace()
                        .map(|()| format!("{:?}", workspace.root())),
                ),
                Diagnosis::new("policy", Ok::<_, Error>(describe_policy(&workspace))),
                Diagnosis::new("state", check_state(&workspace)),
                Diagnosis::new("sandbox", workspace.try_sandbox()),
            ]),
        }
        checks
    }
}

fn describe_landlock(host: &Host) -> String {
    let sockets = match host.landlock_guards_sockets() {
        true => "host sockets are closed",
        false => {
            "host sockets that exist when a command starts are hidden; from ABI 9 all are closed"
        }
    };
    format!("ABI {} enforced; {sockets}", host.landlock_abi())
}

fn describe_limits(host: &Host) -> String {
    let each = if host.memory_mechanism() == LimitMechanism::Rlimit {
        " (for each process)"
    } else {
        ""
    };
    format!(
        "memory by {}{each}, processes by {}",
        host.memory_mechanism(),
        host.process_mechanism()
    )
}

fn describe_policy(workspace: &Workspace) -> String {
    let files = workspace
        .policies
        .files()
        .map(|path| format!(" and {path:?}"));
    let remarks = workspace
        .policies
        .remarks()
        .into_iter()
        .map(|remark| format!(". {}", remark.message().trim_end_matches('.')));
    ["the defaults".into()]
        .into_iter()
        .chain(files)
        .chain(remarks)
        .collect()
}

fn check_state(workspace: &Workspace) -> Result<String, Error> {
    workspace.recover()?;
    Database::open(&workspace.state)?;
    let events = workspace.with_log(|log| log.size())?;
    Ok(format!(
        "{:?}, with {events} signed events",
        workspace.state.root()
    ))
}
