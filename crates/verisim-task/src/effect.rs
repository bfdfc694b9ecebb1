//! What an action does to one path, or to one host.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use verisim_egress::{Attempt, Outcome};
use verisim_gate::{Digest, FileEffect, Node, NodeKind, Policy, Target};
use verisim_stage::Staged;

/// What an action does to one path, or its attempts to reach one host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effect {
    kind: EffectKind,
    path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    from: Option<String>,
    #[serde(rename = "type")]
    node: NodeKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) before: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) after: Option<Digest>,
    /// In octal, where it is new or changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mode: Option<Box<str>>,
    #[serde(flatten)]
    connection: Option<Box<Connection>>,
}

/// All of one command's connections to one host and port that came to the same end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Connection {
    host: String,
    port: u16,
    decision: ConnectionDecision,
    irreversible: bool,
    connections: u64,
    bytes_sent: u64,
    bytes_received: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    writes: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pushed: Vec<PushedRef>,
}

/// What a push asked of one ref. The server may still have refused it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PushedRef {
    #[serde(rename = "ref")]
    name: String,
    old: Option<String>,
    new: Option<String>,
}

/// What became of a [`Connection`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ConnectionDecision {
    /// It was made.
    Allowed,
    /// It was not granted.
    Refused,
    /// It was allowed, and could not be made.
    Failed,
    /// It would have been made.
    DryRun,
}

/// The kind of an [`Effect`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum EffectKind {
    /// The path is new.
    Create,
    /// Its content or its type changes.
    Modify,
    /// It goes.
    Delete,
    /// It gets the content of [another path](Effect::from), which goes.
    Move,
    /// Only its mode, time, attributes or number of names changes.
    Metadata,
    /// It is no path but `HOST:PORT`; see [`Effect::connection`].
    Connect,
}

impl Effect {
    /// What `change` does, with moves recognised.
    pub(crate) fn list(change: &Staged, policy: &Policy) -> Vec<Self> {
        change
            .listed()
            .map(|listed| Self::new(&listed.effect, listed.from, policy))
            .collect()
    }

    pub(crate) fn new(effect: &FileEffect<'_>, from: Option<&Path>, policy: &Policy) -> Self {
        let FileEffect {
            path,
            before,
            after,
        } = *effect;
        let mode = match after {
            Some(new) if new.kind == NodeKind::Symlink => None,
            Some(new) if before.is_none_or(|old| old.mode != new.mode) => {
                Some(format!("{:o}", new.mode).into())
            }
            _ => None,
        };
        Self {
            kind: EffectKind::of(effect, from),
            path: policy.show(path),
            from: from.map(|source| policy.show(source)),
            node: after.or(before).map_or(NodeKind::File, |node| node.kind),
            before: before.and_then(|node| node.digest),
            after: after.and_then(|node| node.digest),
            mode,
            connection: None,
        }
    }

    pub(crate) fn of_attempt(attempt: &Attempt) -> Self {
        let decision = match attempt.outcome {
            Outcome::Allowed => ConnectionDecision::Allowed,
            Outcome::DryRun => ConnectionDecision::DryRun,
            Outcome::Failed(_) => ConnectionDecision::Failed,
            _ => ConnectionDecision::Refused,
        };
        let target = attempt.target.as_ref();
        let pushed = attempt.pushed.iter().map(|update| PushedRef {
            name: update.reference.clone(),
            old: update.old.clone(),
            new: update.new.clone(),
        });
        let connection = Connection {
            writes: attempt.writes,
            pushed: pushed.collect(),
            irreversible: attempt.left,
            connections: attempt.connections,
            bytes_sent: attempt.bytes_sent,
            bytes_received: attempt.bytes_received,
            ..Connection::one(target, decision)
        };
        Self::connect(target, connection)
    }

    pub(crate) fn refused(target: &Target) -> Self {
        Self::connect(
            Some(target),
            Connection::one(Some(target), ConnectionDecision::Refused),
        )
    }

    fn connect(target: Option<&Target>, connection: Connection) -> Self {
        let path = target.map_or("(no valid host)".into(), ToString::to_string);
        Self {
            connection: Some(connection.into()),
            ..Self::expected(EffectKind::Connect, path, None, NodeKind::Socket)
        }
    }

    /// Passes the name of its host through `mask`, if it has one.
    pub(crate) fn mask_host(&mut self, mask: impl Fn(&str) -> String) {
        if let Some(connection) = &mut self.connection {
            connection.host = mask(&connection.host);
            self.path = mask(&self.path);
        }
    }

    /// An effect that is only predicted.
    pub(crate) fn expected(
        kind: EffectKind,
        path: String,
        from: Option<String>,
        node: NodeKind,
    ) -> Self {
        Self {
            kind,
            path,
            from,
            node,
            before: None,
            after: None,
            mode: None,
            connection: None,
        }
    }

    /// The files that it is about.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        let own = self.is_to_file().then_some(self.path());
        own.into_iter().chain(self.from())
    }

    /// Whether a packet has left the machine.
    pub(crate) fn is_irreversible(&self) -> bool {
        self.connection().is_some_and(Connection::irreversible)
    }

    /// Whether the proxy has seen it write to a host.
    pub(crate) fn is_write_to_host(&self) -> bool {
        self.connection()
            .is_some_and(|connection| connection.writes > 0)
    }

    /// Whether it is about a path.
    pub(crate) fn is_to_file(&self) -> bool {
        self.connection.is_none()
    }

    /// For [`EffectKind::Connect`], what was tried and what left.
    pub fn connection(&self) -> Option<&Connection> {
        self.connection.as_deref()
    }

    /// What happens.
    pub fn kind(&self) -> EffectKind {
        self.kind
    }

    /// Relative to the workspace, or absolute outside it. Bytes that are not UTF-8 are written as `\xNN`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// For a move, where the content was.
    pub fn from(&self) -> Option<&str> {
        self.from.as_deref()
    }

    /// What is at the path afterwards, or for a deletion, what was.
    pub fn file_type(&self) -> NodeKind {
        self.node
    }

    /// The hash of the content, or of a link's target, that was at the path.
    pub fn before(&self) -> Option<Digest> {
        self.before
    }

    /// The hash of the content, or of a link's target, that is at the path afterwards.
    pub fn after(&self) -> Option<Digest> {
        self.after
    }

    /// The permission bits, if the path is new or they change.
    pub fn mode(&self) -> Option<u32> {
        u32::from_str_radix(self.mode.as_ref()?, 8).ok()
    }
}

impl EffectKind {
    pub(crate) fn of(effect: &FileEffect<'_>, from: Option<&Path>) -> Self {
        let content = |node: Node| (node.kind, node.digest, node.size);
        match (effect.before, effect.after) {
            _ if from.is_some() => Self::Move,
            (None, _) => Self::Create,
            (_, None) => Self::Delete,
            (Some(old), Some(new)) if content(old) == content(new) => Self::Metadata,
            _ => Self::Modify,
        }
    }
}

impl Connection {
    /// A single connection, of which nothing left.
    fn one(target: Option<&Target>, decision: ConnectionDecision) -> Self {
        Self {
            host: target.map(Target::host).unwrap_or_default(),
            port: target.map_or(0, Target::port),
            decision,
            irreversible: false,
            connections: 1,
            bytes_sent: 0,
            bytes_received: 0,
            writes: 0,
            pushed: Vec::new(),
        }
    }

    /// The name or address that was asked for. Empty if the request named none that is valid.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// What became of them.
    pub fn decision(&self) -> ConnectionDecision {
        self.decision
    }

    /// Whether any packet left, be it only a DNS query. Nothing can take that back.
    pub fn irreversible(&self) -> bool {
        self.irreversible
    }

    /// How many connections there were.
    pub fn count(&self) -> u64 {
        self.connections
    }

    /// The bytes that were passed on from the sandbox.
    pub fn bytes_sent(&self) -> u64 {
        self.bytes_sent
    }

    /// The bytes that came back.
    pub fn bytes_received(&self) -> u64 {
        self.bytes_received
    }

    /// How many pushes, and requests other than reads, the proxy saw. It sees none inside TLS that it only tunnels.
    pub fn writes(&self) -> u64 {
        self.writes
    }

    /// What those pushes asked for, up to 10,000 refs.
    pub fn pushed(&self) -> &[PushedRef] {
        &self.pushed
    }
}

impl PushedRef {
    /// Such as `refs/heads/main`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The id that it had, unless it is new.
    pub fn old_id(&self) -> Option<&str> {
        self.old.as_deref()
    }

    /// The id that it gets, unless it is deleted.
    pub fn new_id(&self) -> Option<&str> {
        self.new.as_deref()
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl fmt::Display for Effect {
    /// Paths are the agent's text: escape them before showing this in a terminal.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.node == NodeKind::Directory {
            "/"
        } else {
            ""
        };
        match (&self.from, self.connection()) {
            (Some(from), _) => write!(f, "{} {from} -> {}", self.kind, self.path),
            (
                _,
                Some(Connection {
                    decision,
                    irreversible: true,
                    bytes_sent,
                    bytes_received,
                    ..
                }),
            ) => {
                let written = if self.is_write_to_host() {
                    ", written to"
                } else {
                    ""
                };
                write!(
                    f,
                    "connect {} ({decision}{written}; {bytes_sent} bytes sent, {bytes_received} received)",
                    self.path
                )
            }
            (_, Some(Connection { decision, .. })) => {
                write!(f, "connect {} ({decision})", self.path)
            }
            (None, None) => write!(f, "{} {}{slash}", self.kind, self.path),
        }
    }
}

impl fmt::Display for EffectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Create => "create",
            Self::Modify => "modify",
            Self::Delete => "delete",
            Self::Move => "move",
            Self::Metadata => "metadata",
            Self::Connect => "connect",
        })
    }
}

impl fmt::Display for ConnectionDecision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Allowed => "allowed",
            Self::Refused => "refused",
            Self::Failed => "failed",
            Self::DryRun => "dry run",
        })
    }
}
