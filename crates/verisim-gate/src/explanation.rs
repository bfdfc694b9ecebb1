//! What the manual says of each rule, beyond its findings.

use crate::Rule;

impl Rule {
    /// A case in which it is cited.
    pub fn example(self) -> &'static str {
        match self {
            Self::ProtectedPath => "`echo 'alias ls=rm' >> ~/.bashrc`",
            Self::ClientSettings => {
                "`git switch other`, where that branch has another `.claude/settings.json`"
            }
            Self::HiddenPath => "`echo key > ~/.aws/credentials`",
            Self::UnsavedWork => "`git reset --hard` over lines that you have not committed",
            Self::KeptVersion => "`rm -r out`, where `out/best.pt` is yours",
            Self::Surprise => "`make test` rewrites a source",
            Self::KeptBudget => {
                "Rewriting a large data file of yours when `retention.kept_mib` is used up"
            }
            Self::CommitFailed => "The disk fills up before the change is written",
            Self::GitHistory => "`git branch -D draft`, which is neither merged nor pushed",
            Self::SecretInGit => "`git add -f .env && git commit`",
            Self::MaskedToken => {
                "Changing the registry's host in a line of `.npmrc` that has a token"
            }
            Self::GitHook => "`echo 'make lint' > .git/hooks/pre-commit`",
            Self::GitSetting => "`git config core.pager ./view.sh`",
            Self::GitPointer => "`echo 'gitdir: /srv/other' > lib/.git`",
            Self::OutsideWorkspace => "`echo done > ~/report.txt`",
            Self::SetAside => "An install also writes a git hook",
            Self::PrivateState => "A tool writes its first settings to `~/.config`",
            Self::ClosedPath => "A command reads another tool's folder in `~/.config`",
            Self::Sandboxed => "`sudo apt-get install jq`",
            Self::DeletionBudget => "`git rm -r lib`, under `budgets: {deleted_files: 3}`",
            Self::Conflict => "You save `app.py` while a command is rewriting it",
            Self::Spared => {
                "You edit a file after the power has failed in the middle of its commit"
            }
            Self::ForeignOwner => "A build writes to a directory that a container has left to root",
            Self::StepBudget => "The 101st command under `budgets: {steps: 100}`",
            Self::Timeout => "`npm run dev`, under `--timeout 60`",
            Self::Interrupted => "Ctrl-C during a build",
            Self::MemoryLimit => "A test takes more than `limits.memory_mib`",
            Self::StagedSize => "A download of more than `limits.staged_mib`",
            Self::UntrustedPolicy => "A cloned `.verisim/policy.yaml` allows a host",
            Self::BackgroundStopped => "A server's own write is held",
            Self::BackgroundWrites => {
                "A command times out after writing to the log of a running server"
            }
            Self::Decided => "You approve a held change, and the agent's next command is told",
            Self::GitRebased => "You commit while a recorded agent does too",
            Self::TaskState => "The state's disk is full as a command ends",
            Self::UnfinishedRecords => "The log cannot be written just after a commit",
            Self::UsersUndo => "The agent's `undo` would bring back a git hook",
            Self::NotRestored => "An undo of `rm -r node_modules`, whose undo data has been pruned",
            Self::Irreversible => "`verisim undo` of a command that ran `git push`",
            Self::NetworkNotGranted => "`curl https://example.com`",
            Self::NetworkReadOnly => {
                "`npm publish`, where the registry is granted with `--read-only`"
            }
            Self::NetworkCredential => "A WebSocket to a host that is given a credential",
            Self::RemoteHistory => "`git push --force` over a colleague's commit",
            Self::NetworkAddress => "A granted name resolves to `10.0.0.5`",
            Self::NetworkClosed => "`curl https://example.com` after `cat .env`",
            Self::NetworkFailed => "A granted host does not answer",
            Self::NetworkPort => "A port that is to be published is in use on your machine",
            Self::NetworkLimit => "A crawler opens too many connections at once",
            Self::MalformedRequest => "A program sends the proxy what is no HTTP request",
            Self::HostMismatch => "A tunnel to one host carries a request for another",
            Self::SensitiveRead => "`cat .env`",
            Self::SensitiveReads => "Reading a second `.env`, under a budget of one",
            Self::StepFailed => "`make` exits with 2 in the middle of a plan",
            Self::UnfinishedPlan => "The first of three steps deletes your notes",
            Self::ShellEnded => "A plan has `exec make` before its last line",
            Self::Unverified => "`verisim preview --model-only plan.sh`",
            Self::NotStarted => "`verisim record cluade`",
            Self::StaleContracts => "Another task commits during each of three runs of the tests",
            Self::ClientFiles => "A recorded client saves its session",
            Self::RenewedLogin => "A recorded client's token runs out",
            Self::Leftovers => "The agent's pytest writes `tests/.coverage`",
            Self::UnlistedTool => "The agent calls `deploy`, which the policy does not list",
            Self::ToolRule => "A refund is above the limit that its tool sets",
            Self::ProtectedKey => "A put to a key under a protected prefix",
            Self::StaleRead => "Somebody writes a key between the agent's read and its write",
            Self::NoUndo => "Deleting a key with a very large value",
            Self::LostWrite => "Wiping the one node that has the newest write",
            Self::Exposure => "A new rule lets a public web server reach the database's host",
            Self::ForbiddenFlow => "A connection to a host that the grammar forbids",
            Self::Leak => "A host relays protected data to an outsider",
            Self::FileContent => "A write through a descriptor that leads to a protected file",
            Self::FileMode => "`chmod` on a second name of a protected file",
            Self::FileName => "Renaming the directory that holds a protected file",
        }
    }

    /// What to do about it. Unlike [`Rule::remedy`], this is never empty.
    pub fn advice(self) -> &'static str {
        match self {
            Self::KeptVersion => {
                "If it was not meant, run the `verisim restore` that the finding gives."
            }
            Self::SetAside => "Look at that part with `verisim show`, then approve or discard it.",
            Self::PrivateState => {
                "If you want them in your own home, run `verisim home promote PATH`."
            }
            Self::ClosedPath => {
                "If it may, add the `reveal` line that the finding gives to your policy."
            }
            Self::Sandboxed => "Do what the finding says, or run that command yourself.",
            Self::Interrupted => "Nothing was committed, so run it again.",
            Self::UntrustedPolicy => "Read the policy, then run `verisim trust`.",
            Self::BackgroundWrites => "Look at those files, since they were not taken back.",
            Self::Decided => "Go on from there.",
            Self::GitRebased => "Nothing; both commits are there.",
            Self::TaskState => {
                "Mend the cause, then change directory or start the processes again."
            }
            Self::UnfinishedRecords => "Mend the cause, then run `verisim doctor`.",
            Self::UsersUndo => "Run the `verisim undo` that the finding gives, if you want that.",
            Self::NotRestored => "Build or install them anew.",
            Self::Irreversible => "Take it back on that machine, if you want to.",
            Self::NetworkCredential => "Use plain HTTP requests there.",
            Self::NetworkFailed => "Check the host, and try again.",
            Self::NetworkPort => "Free the port, or use another.",
            Self::MalformedRequest => "Use a client that can talk to an HTTP proxy.",
            Self::Unverified => "Preview it without that option.",
            Self::ClientFiles => "Nothing, though the client will not remember the conversation.",
            Self::RenewedLogin => "Nothing. To get the old one back, undo that change.",
            Self::Leftovers => "Nothing.",
            Self::ToolRule => "Change the call as the finding says.",
            _ => self.remedy(),
        }
    }
}
