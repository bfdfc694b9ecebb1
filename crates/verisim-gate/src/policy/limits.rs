//! The numbers of a policy.

use std::time::Duration;

const STAGED_MIB: u64 = 32 * 1024;
const PRIVATE_MIB: u64 = 4096;
const IDLE_SECONDS: u64 = 3600;
const RETAINED_MIB: u64 = 2048;
const RETAINED_DAYS: u64 = 14;
const KEPT_MIB: u64 = 10 * 1024;
const KEPT_DAYS: u64 = 90;

/// Budgets of a task, limits of a command, and how long changes can be undone. `None` is unbounded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    pub(super) steps: Option<u64>,
    pub(super) deleted_files: Option<u64>,
    pub(super) sensitive_reads: Option<u64>,
    pub(super) seconds: Option<u64>,
    pub(super) memory_mib: Option<u64>,
    pub(super) processes: Option<u64>,
    pub(super) staged_mib: Option<u64>,
    pub(super) private_mib: Option<u64>,
    pub(super) idle_seconds: Option<u64>,
    pub(super) retained_mib: Option<u64>,
    pub(super) retained_days: Option<u64>,
    pub(super) kept_mib: Option<u64>,
    pub(super) kept_days: Option<u64>,
}

impl Limits {
    /// Actions that a task may take.
    pub fn steps(&self) -> Option<u64> {
        self.steps
    }

    /// The user's files that a task may delete.
    pub fn deleted_files(&self) -> Option<u64> {
        self.deleted_files
    }

    /// Distinct sensitive files that a task may read.
    pub fn sensitive_reads(&self) -> Option<u64> {
        self.sensitive_reads
    }

    /// How long one command may run.
    pub fn time(&self) -> Option<Duration> {
        self.seconds.map(Duration::from_secs)
    }

    /// Memory of a sandbox.
    pub fn memory_bytes(&self) -> Option<u64> {
        self.memory_mib.map(bytes)
    }

    /// Processes and threads of a sandbox.
    pub fn processes(&self) -> Option<u64> {
        self.processes
    }

    /// Disk space that one command's change may take.
    pub fn staged_bytes(&self) -> u64 {
        bytes(self.staged_mib.unwrap_or(STAGED_MIB))
    }

    /// How long after the last command background processes stop and the default ledger expires.
    pub fn idle(&self) -> Duration {
        Duration::from_secs(self.idle_seconds.unwrap_or(IDLE_SECONDS))
    }

    /// Disk space for undoing a workspace's changes.
    pub fn retained_bytes(&self) -> u64 {
        bytes(self.retained_mib.unwrap_or(RETAINED_MIB))
    }

    /// How long a change can be undone.
    pub fn retained_time(&self) -> Duration {
        days(self.retained_days.unwrap_or(RETAINED_DAYS))
    }

    /// Disk space for the user's versions in a workspace.
    pub fn kept_bytes(&self) -> u64 {
        bytes(self.kept_mib.unwrap_or(KEPT_MIB))
    }

    /// How long a version of the user's is kept at least.
    pub fn kept_time(&self) -> Duration {
        days(self.kept_days.unwrap_or(KEPT_DAYS))
    }

    /// The disk space that the workspace's private layer over home may take.
    pub fn private_bytes(&self) -> u64 {
        bytes(self.private_mib.unwrap_or(PRIVATE_MIB))
    }

    pub(super) fn tighten(&mut self, file: &Self) {
        let lower = |current: &mut Option<u64>, wanted: Option<u64>| {
            *current = current.iter().copied().chain(wanted).min()
        };
        lower(&mut self.steps, file.steps);
        lower(&mut self.deleted_files, file.deleted_files);
        lower(&mut self.sensitive_reads, file.sensitive_reads);
        lower(&mut self.seconds, file.seconds);
        lower(&mut self.memory_mib, file.memory_mib);
        lower(&mut self.processes, file.processes);
        lower(
            &mut self.staged_mib,
            file.staged_mib.filter(|mib| *mib <= STAGED_MIB),
        );
    }

    /// A shorter idle time resets budgets sooner and shorter retention loses undo, so both need trust.
    pub(super) fn loosen(&mut self, file: &Self) {
        self.staged_mib = self.staged_mib.or(file.staged_mib);
        self.private_mib = file.private_mib.or(self.private_mib);
        self.idle_seconds = file.idle_seconds.or(self.idle_seconds);
        self.retained_mib = file.retained_mib.or(self.retained_mib);
        self.retained_days = file.retained_days.or(self.retained_days);
        self.kept_mib = file.kept_mib.or(self.kept_mib);
        self.kept_days = file.kept_days.or(self.kept_days);
    }

    /// The keys that take effect only in a trusted file.
    pub(super) fn loosening_keys(&self) -> [(&'static str, bool); 4] {
        [
            (
                "limits.staged_mib",
                self.staged_mib.is_some_and(|mib| mib > STAGED_MIB),
            ),
            ("limits.private_mib", self.private_mib.is_some()),
            ("limits.idle_seconds", self.idle_seconds.is_some()),
            (
                "retention",
                [
                    self.retained_mib,
                    self.retained_days,
                    self.kept_mib,
                    self.kept_days,
                ] != [None; 4],
            ),
        ]
    }
}

fn bytes(mib: u64) -> u64 {
    mib.saturating_mul(1 << 20)
}

fn days(count: u64) -> Duration {
    Duration::from_secs(count.saturating_mul(24 * 3600))
}
