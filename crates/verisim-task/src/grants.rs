//! What a person may do about the network and the policy. Each event comes before its effect.

use serde::Serialize;
use verisim_exec::{Exposure, Level, refused_push};
use verisim_gate::HostRule;
use verisim_store::{Note, PushNote, SecretRead};

use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::log::{ActionKind, sign};

/// Where a registry takes uploads at a host of their own, that one is left out.
#[rustfmt::skip]
const REGISTRIES: &[&str] = &[
    "registry.npmjs.org:443", "registry.yarnpkg.com:443", "pypi.org:443", "files.pythonhosted.org:443",
    "index.crates.io:443", "static.crates.io:443", "static.rust-lang.org:443", "proxy.golang.org:443",
    "sum.golang.org:443", "repo.maven.apache.org:443", "repo1.maven.org:443", "rubygems.org:443",
    "index.rubygems.org:443", "api.nuget.org:443", "repo.packagist.org:443",
];

/// Hosts to be given to [`Workspace::grant`](crate::Workspace::grant).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[must_use]
pub struct Grant {
    hosts: String,
    trusted: bool,
    read_only: bool,
    always: bool,
    user: bool,
}

/// What a person has granted beside the policy, and what has closed the network.
#[derive(Clone, Debug, Serialize)]
pub struct Grants {
    grants: Vec<Grant>,
    closed_by: Option<SecretRead>,
}

impl Grant {
    /// `hosts` is written as in the policy's `network.allow`. The grant ends with the task.
    pub fn new(hosts: impl Into<String>) -> Self {
        Self {
            hosts: hosts.into(),
            trusted: false,
            read_only: false,
            always: false,
            user: false,
        }
    }

    /// What is granted, as it was written.
    pub fn hosts(&self) -> &str {
        &self.hosts
    }

    /// The hosts stay reachable after a secret has been read.
    pub fn trusted(self, trusted: bool) -> Self {
        Self { trusted, ..self }
    }

    /// The hosts get only GET, HEAD and git's fetch. Such a grant cannot be trusted as well.
    pub fn read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    /// It holds for every task in this workspace, until it is revoked.
    pub fn always(self, always: bool) -> Self {
        Self { always, ..self }
    }

    /// It holds in all of the user's workspaces, until it is revoked.
    pub fn for_user(self, user: bool) -> Self {
        Self { user, ..self }
    }

    /// The hosts from which the public package registries serve their packages: for reading, in all of the
    /// user's workspaces.
    pub fn registries() -> Vec<Self> {
        REGISTRIES
            .iter()
            .map(|host| Self::new(*host).read_only(true).for_user(true))
            .collect()
    }
}

impl std::fmt::Display for Grant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let how = match (self.read_only, self.trusted) {
            (true, _) => "readable",
            (false, true) => "trusted",
            (false, false) => "allowed",
        };
        let long = match (self.user, self.always) {
            (true, _) => "all workspaces",
            (false, true) => "good",
            (false, false) => "this task",
        };
        write!(f, "{} is {how} for {long}", self.hosts)
    }
}

impl Grants {
    /// Those for the task, then those for good.
    pub fn list(&self) -> &[Grant] {
        &self.grants
    }

    /// The sensitive file and the command that read it, if only trusted hosts are reachable.
    pub fn closed_by(&self) -> Option<(&str, &str)> {
        self.closed_by
            .as_ref()
            .map(|reading| (&*reading.file, &*reading.command))
    }
}

pub(crate) fn grant(context: &Context, grant: Grant) -> Result<(), Error> {
    if grant.read_only && grant.trusted {
        let problem =
            "grant it either as trusted or for reading; a trusted host can be sent anything";
        return Err(Error::new(ErrorKind::Input, problem));
    }
    let grant = Grant {
        hosts: normalised(&grant.hosts)?,
        ..grant
    };
    let exposure = if grant.user {
        glance(context)?
    } else {
        exposure(context)?
    };
    sign::decision(context, ActionKind::Grant, grant.to_string())?;
    let granted = if grant.user {
        exposure.user
    } else if grant.always {
        exposure.workspace
    } else {
        exposure.task
    };
    let Grant { hosts, trusted, .. } = grant;
    let note = if grant.read_only {
        Note::GrantReadOnly { hosts }
    } else {
        Note::Grant { hosts, trusted }
    };
    Ok(granted.notes.add(&[note])?)
}

/// Returns what the push will do.
pub(crate) fn grant_push(context: &Context, id: &str) -> Result<String, Error> {
    let Some(text) = refused_push(&context.runner, id)? else {
        let problem = format!(
            "copy the id from the refusal; no push {id:.80?} was refused in this workspace"
        );
        return Err(Error::new(ErrorKind::Unavailable, problem));
    };
    sign::decision(context, ActionKind::Grant, format!("one push may {text}"))?;
    let notes = context.store().push_notes(context.root());
    notes.add(&[Note::Push(PushNote::Granted { id: id.into() })])?;
    Ok(text)
}

pub(crate) fn revoke(context: &Context, hosts: &str) -> Result<(), Error> {
    let hosts = normalised(hosts)?;
    let exposure = exposure(context)?;
    let mut places = vec![exposure.task, exposure.workspace, exposure.user];
    places.retain(|granted| granted.hosts.contains_key(&hosts));
    if places.is_empty() {
        let problem = format!(
            "{hosts} has not been granted here; `verisim allow` lists the grants; edit the policy for its own"
        );
        return Err(Error::new(ErrorKind::Unavailable, problem));
    }
    for granted in places {
        sign::decision(context, ActionKind::Revoke, hosts.clone())?;
        granted.notes.add(&[Note::Revoke {
            hosts: hosts.clone(),
        }])?;
    }
    Ok(())
}

pub(crate) fn reopen(context: &Context) -> Result<(), Error> {
    let exposure = exposure(context)?;
    let Some(read) = exposure.closed_by() else {
        let problem = "this task's network is not closed; name the right task with `--task`";
        return Err(Error::new(ErrorKind::Unavailable, problem));
    };
    sign::decision(context, ActionKind::Reopen, format!("after {}", read.file))?;
    Ok(exposure.task.notes.add(&[Note::Reopen])?)
}

pub(crate) fn list(context: &Context) -> Result<Grants, Error> {
    let exposure = glance(context)?;
    let closed_by = exposure.closed_by().cloned();
    let mut grants = Vec::new();
    for (granted, always, user) in [
        (exposure.task, false, false),
        (exposure.workspace, true, false),
        (exposure.user, true, true),
    ] {
        for (hosts, level) in granted.hosts {
            grants.push(Grant {
                hosts,
                trusted: level == Level::Trusted,
                read_only: level == Level::ReadOnly,
                always,
                user,
            });
        }
    }
    Ok(Grants { grants, closed_by })
}

/// Trusts the workspace's own policy. Returns the workspace under it, and the keys that take effect by this.
pub(crate) fn trust(context: &Context) -> Result<(Context, Vec<&'static str>), Error> {
    let (policies, keys) = context.policies.with_trust()?;
    let trusting = context.with_policies(policies);
    sign::decision(&trusting, ActionKind::Trust, keys.join(", "))?;
    trusting.policies.store_trust(context.store())?;
    Ok((trusting, keys))
}

fn exposure(context: &Context) -> Result<Exposure, Error> {
    Ok(Exposure::load(&context.runner, &context.begin_task()?.id)?)
}

/// As [`exposure`], but no task begins for it.
fn glance(context: &Context) -> Result<Exposure, Error> {
    Ok(Exposure::load(&context.runner, &context.peek_task()?.id)?)
}

fn normalised(hosts: &str) -> Result<String, Error> {
    match hosts.trim().parse::<HostRule>() {
        Ok(rule) => Ok(rule.to_string()),
        Err(error) => {
            Err(Error::new(ErrorKind::Input, format!("{hosts:.80?}: {error}")).because(error))
        }
    }
}
