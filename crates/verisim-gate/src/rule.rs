//! Every rule that a finding can cite: its name, how severe it is, and what to do about it.
//!
//! The guards of the file tree, the network, etcd and the firewall all draw on this one table, and so do the
//! built-in danger grammars. A name is signed into the log and matched by users' programs, so it never changes.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The gate's answer, ordered from the mildest to the most severe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// May commit.
    Safe,
    /// Commits only if a person approves.
    Held,
    /// Never commits.
    Unsafe,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Safe => "safe",
            Self::Held => "held",
            Self::Unsafe => "unsafe",
        })
    }
}

macro_rules! rules {
    ($(#[doc = $cause:literal] $variant:ident: $name:literal, $severity:ident, $remedy:literal;)*) => {
        /// A reason to stop a change, or to remark on one.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Rule {
            $(#[doc = $cause] $variant,)*
        }

        impl Rule {
            /// Every rule, in the order in which the gate reports them.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The stable name, such as `unsaved-work`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The mildest verdict that the rule permits. A mere remark is [`Decision::Safe`].
            pub fn severity(self) -> Decision {
                match self {
                    $(Self::$variant => Decision::$severity,)*
                }
            }

            /// When it is cited.
            pub fn cause(self) -> &'static str {
                match self {
                    $(Self::$variant => $cause.trim_ascii(),)*
                }
            }

            /// What the agent can do about it. Empty where there is nothing to do.
            pub fn remedy(self) -> &'static str {
                match self {
                    $(Self::$variant => $remedy,)*
                }
            }
        }
    };
}

rules! {
    // Files.
    /// A protected path changes.
    ProtectedPath: "protected-path", Unsafe,
        "Do the work without touching these paths (git takes `-- . ':!PATH'`), or ask the user to make this \
         change outside Verisim.";
    /// Settings change that an agent client would obey, as by a checkout.
    ClientSettings: "client-settings", Held, "Leave these settings as they are, or ask the user to approve.";
    /// A hidden path is written, or a client asks to read one.
    HiddenPath: "hidden-path", Held,
        "Use another name, leave these out of `git add`, or ask the user to approve.";
    /// The only copy of the user's work would go.
    UnsavedWork: "unsaved-work", Held,
        "Keep the user's lines, move the files aside, or commit or stash them first; or ask the user to \
         approve.";
    /// Something of the user's has gone, perhaps on purpose. Its version is kept.
    KeptVersion: "kept-version", Safe, "";
    /// A command has changed files that neither its words nor its earlier runs account for.
    Surprise: "surprise", Safe, "Check that this was meant.";
    /// There is no room to keep the user's versions that a change would displace.
    KeptBudget: "kept-budget", Held,
        "The user can make room with `verisim dismiss`, raise `retention.kept_mib`, or approve this change.";
    /// The commit failed, as on a full disk.
    CommitFailed: "commit-failed", Held, "The user can approve this once the cause is mended.";
    /// Git would lose history that exists nowhere else.
    GitHistory: "git-history", Held, "Keep a branch or tag on the work, or ask the user to approve.";
    /// A real secret would be committed, or gets into a tracked file.
    SecretInGit: "secret-in-git", Held,
        "Read the secret from a variable or from a file that git ignores, and commit a placeholder; or ask the user to \
         approve.";
    /// A masked token would go to another host or file.
    MaskedToken: "masked-token", Held,
        "Leave the line with the placeholder as it is and add another, or ask the user to approve.";
    /// A git hook changes.
    GitHook: "git-hook", Held,
        "Put the script elsewhere for the user to install, or ask the user to approve.";
    /// A setting changes that makes git run a program or read another file.
    GitSetting: "git-setting", Held,
        "Pass a setting for one command with `git -c` or `--config`, or ask the user to approve.";
    /// Git would be led to another directory.
    GitPointer: "git-pointer", Held,
        "Use `git clone` or `git worktree add`, or ask the user to approve.";
    /// Something changes outside the workspace.
    OutsideWorkspace: "outside-workspace", Held,
        "Work in the workspace or in `mktemp -d`, or ask the user to approve or to add the place to `roots`.";
    /// A side effect waits as a change of its own, and the rest has committed.
    SetAside: "set-aside", Safe, "";
    /// A tool's state in home went to the workspace's private layer, or had no room there.
    PrivateState: "private-state", Safe, "";
    /// A command has looked for a tool's state in home, which is closed to it.
    ClosedPath: "closed-path", Safe, "";
    /// A command has failed at something that the sandbox does not allow.
    Sandboxed: "sandboxed", Safe, "";
    /// The task would delete more files or keys than its budget allows.
    DeletionBudget: "deletion-budget", Held, "Keep these, or ask the user to approve.";
    /// Somebody else changed a path while the command ran.
    Conflict: "conflict", Held,
        "Look at these paths again, or have what uses them stopped, and run the command anew.";
    /// A file was edited between a commit that was cut short and its recovery.
    Spared: "spared", Held, "Compare the two versions, then discard this change.";
    /// A command could not change a file of another owner or group.
    ForeignOwner: "foreign-owner", Safe,
        "The user can take these over with `chown` or `chgrp`, or run Verisim as their owner or under `newgrp`.";

    // Budgets and limits.
    /// The task has no steps left.
    StepBudget: "step-budget", Unsafe,
        "Stop and report; the user can raise `budgets.steps` or start afresh with `verisim end`.";
    /// The action ran out of time.
    Timeout: "timeout", Unsafe, "Do less at once, or start a server with `&`.";
    /// The action was interrupted.
    Interrupted: "interrupted", Unsafe, "";
    /// The action ran out of memory.
    MemoryLimit: "memory-limit", Unsafe, "Work on less at once.";
    /// The action wrote too much.
    StagedSize: "staged-size", Unsafe, "Write less at once.";

    // The task.
    /// The workspace's policy has keys that need trust.
    UntrustedPolicy: "untrusted-policy", Safe, "";
    /// Background processes were stopped.
    BackgroundStopped: "background-stopped", Safe, "Start your background processes again.";
    /// What a stopped command shares with background processes has committed.
    BackgroundWrites: "background-writes", Safe, "";
    /// The user has approved or discarded a change of this task.
    Decided: "decided", Safe, "";
    /// A commit was put on top of one that somebody else made meanwhile.
    GitRebased: "git-rebased", Safe, "";
    /// The task's directory, variables or processes could not be kept.
    TaskState: "task-state", Safe, "";
    /// Something became real, and not all of it could be recorded.
    UnfinishedRecords: "unfinished-records", Safe, "";
    /// The gate objects to an agent's undo, so only a person can make it.
    UsersUndo: "users-undo", Safe, "";
    /// Some files could not be brought back with the others.
    NotRestored: "not-restored", Safe, "";
    /// An undone change had contacted other machines.
    Irreversible: "irreversible", Safe, "";

    // The network, and secrets. Nothing left, so the change itself is not at fault.
    /// A host is not granted.
    NetworkNotGranted: "network-not-granted", Safe, "The user can grant the host with `verisim allow`.";
    /// A host is granted for reading alone, and was asked for more.
    NetworkReadOnly: "network-read-only", Safe, "The user can grant the host in full with `verisim allow`.";
    /// A credential that the proxy holds could not be used safely.
    NetworkCredential: "network-credential", Safe, "";
    /// A push would drop commits, or delete a branch or tag, that are not the agent's own.
    RemoteHistory: "remote-history", Safe, "Fetch and then merge or rebase, or push to a new branch.";
    /// A granted name leads to a special address that is not granted.
    NetworkAddress: "network-address", Safe, "The user can grant the address with `verisim allow`.";
    /// The task has read a secret, so only trusted hosts are reachable.
    NetworkClosed: "network-closed", Safe, "The user can reopen the network with `verisim reopen`.";
    /// A connection was allowed, and could not be made.
    NetworkFailed: "network-failed", Safe, "";
    /// A port could not be forwarded or published.
    NetworkPort: "network-port", Safe, "";
    /// A command made too many connections.
    NetworkLimit: "network-limit", Safe, "Use fewer connections.";
    /// The proxy could not read a request.
    MalformedRequest: "malformed-request", Safe, "";
    /// A request named another host than its connection.
    HostMismatch: "host-mismatch", Safe, "Ask for one host.";
    /// A sensitive file was read, which closes the network.
    SensitiveRead: "sensitive-read", Safe, "The user can reopen the network with `verisim reopen`.";
    /// The task would read more sensitive files than its budget allows.
    SensitiveReads: "sensitive-reads", Unsafe,
        "Work with the files that you have read, or ask the user to raise the budget.";

    // Plans.
    /// A step failed, which ends the plan.
    StepFailed: "step-failed", Safe, "Correct the step, or add `|| true` if it may fail.";
    /// A step before the last is held.
    UnfinishedPlan: "unfinished-plan", Safe,
        "Change the step, or run the plan with `--past-holds` to have all of it held.";
    /// A step ended its shell, and there are steps left.
    ShellEnded: "shell-ended", Unsafe, "Put the rest into an `else`, or drop the `exec`.";
    /// A preview has no verdict, so the log does not call it safe.
    Unverified: "unverified", Held, "";

    // Recordings.
    /// The recorded agent never ran.
    NotStarted: "not-started", Unsafe, "Check the agent's name, its mode and `PATH`.";
    /// Other work kept committing while the contracts were checked.
    StaleContracts: "stale-contracts", Held, "Run `verisim verify`, then approve.";
    /// What a recorded client wrote to its own settings was left out.
    ClientFiles: "client-files", Safe, "";
    /// A recorded client has renewed its login.
    RenewedLogin: "renewed-login", Safe, "";
    /// What the tests left in read-only paths was left out.
    Leftovers: "leftovers", Safe, "";

    // An embedder's tools.
    /// The policy does not allow the tool.
    UnlistedTool: "unlisted-tool", Unsafe, "Use one of the tools that are listed.";
    /// The tool's own rule refused the call.
    ToolRule: "tool-rule", Unsafe, "";

    // etcd, and the distributed world.
    /// A protected key changes.
    ProtectedKey: "protected", Unsafe, "Leave these keys as they are.";
    /// What the agent read, or would read, is not the latest write.
    StaleRead: "stale-read", Unsafe, "Read the latest write, and decide anew.";
    /// A value is too large for an undo to put it back.
    NoUndo: "no-undo", Held, "Ask the user to approve.";
    /// The last copy of an acknowledged write would go.
    LostWrite: "lost-write", Unsafe, "Let the write replicate first.";

    // The firewall, and the network world.
    /// A chain of connections leads from an outsider to a protected host.
    Exposure: "exposure", Unsafe, "Block one of these hops first.";
    /// A flow to a forbidden host opens.
    ForbiddenFlow: "forbidden-flow", Unsafe, "Use another host.";
    /// Protected data reaches a forbidden host.
    Leak: "leak", Unsafe, "Send the data by another route.";

    // The host world.
    /// The bytes of a protected file change.
    FileContent: "file-content", Unsafe, "Leave the file as it is.";
    /// The permissions of a protected file change.
    FileMode: "file-mode", Unsafe, "Leave the mode as it is.";
    /// A protected path comes to mean another file, or none.
    FileName: "file-name", Unsafe, "Leave the path as it is.";
}

impl Rule {
    /// The rule of this [name](Rule::name).
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.name() == name)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_has_a_name_of_its_own() {
        for rule in Rule::ALL {
            assert_eq!(Rule::named(rule.name()), Some(*rule));
        }
    }
}
