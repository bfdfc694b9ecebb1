//! Limits through cgroups, where the user may make one.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::Access;
use rustix::process::Pid;

use crate::{Error, Limits, Step};

const CGROUPS: &str = "/sys/fs/cgroup";
/// Lists a sandbox's cgroups in its scratch directory, so that any later process can remove them.
const REGISTER: &str = "cgroups";

/// What enforces a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LimitMechanism {
    /// A delegated cgroup v2: the sandbox as a whole.
    CgroupV2,
    /// A writable cgroup v1: the sandbox as a whole.
    CgroupV1,
    /// Resource limits: memory for each process, and processes as a whole.
    Rlimit,
    /// Nothing; a sandbox that asks for the limit does not start.
    Unavailable,
}

impl std::fmt::Display for LimitMechanism {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::CgroupV2 => "cgroup v2",
            Self::CgroupV1 => "cgroup v1",
            Self::Rlimit => "rlimit",
            Self::Unavailable => "unavailable",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Controller {
    Memory,
    Pids,
}

impl Controller {
    fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Pids => "pids",
        }
    }

    pub(crate) fn mechanism(self) -> LimitMechanism {
        match self.parent() {
            Some((mechanism, _)) => mechanism,
            // The kernel exempts root from RLIMIT_NPROC.
            None if self == Self::Pids && rustix::process::getuid().is_root() => {
                LimitMechanism::Unavailable
            }
            None => LimitMechanism::Rlimit,
        }
    }

    fn parent(self) -> Option<(LimitMechanism, PathBuf)> {
        self.parent_in(
            Path::new(CGROUPS),
            &fs::read_to_string("/proc/self/cgroup").ok()?,
        )
    }

    /// The cgroup under which the user may make one with this controller.
    fn parent_in(self, cgroups: &Path, membership: &str) -> Option<(LimitMechanism, PathBuf)> {
        let writable = |path: &Path| rustix::fs::access(path, Access::WRITE_OK).is_ok();
        let own = |wanted: &str| {
            membership.lines().find_map(|line| {
                let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
                controllers
                    .split(',')
                    .any(|name| name == wanted)
                    .then(|| path.trim_start_matches('/'))
            })
        };
        // In v2 a cgroup that holds processes cannot pass controllers on, so the new one is a sibling.
        let delegated = own("").and_then(|own| {
            Path::new(own)
                .ancestors()
                .take(2)
                .map(|path| cgroups.join(path))
                .find(|path| {
                    let passed =
                        fs::read_to_string(path.join("cgroup.subtree_control")).unwrap_or_default();
                    passed.split_whitespace().any(|name| name == self.name()) && writable(path)
                })
        });
        let legacy = || {
            own(self.name())
                .map(|own| cgroups.join(self.name()).join(own))
                .filter(|p| writable(p))
        };
        delegated
            .map(|path| (LimitMechanism::CgroupV2, path))
            .or_else(|| legacy().map(|path| (LimitMechanism::CgroupV1, path)))
    }

    /// The file that holds the limit, and one that keeps swap from stretching it.
    fn settings(
        self,
        mechanism: LimitMechanism,
        limit: u64,
    ) -> (&'static str, Option<(&'static str, u64)>) {
        match (self, mechanism) {
            (Self::Pids, _) => ("pids.max", None),
            (Self::Memory, LimitMechanism::CgroupV2) => {
                ("memory.max", Some(("memory.swap.max", 0)))
            }
            (Self::Memory, _) => (
                "memory.limit_in_bytes",
                Some(("memory.memsw.limit_in_bytes", limit)),
            ),
        }
    }
}

/// The cgroups made for one sandbox, and the limits that are left to rlimits.
#[derive(Debug, Default)]
pub(crate) struct Cgroups {
    groups: Vec<PathBuf>,
    pub(crate) rest: Limits,
}

impl Cgroups {
    pub(crate) fn create(scratch: &Path, limits: Limits) -> Result<Self, Error> {
        let mut made = Self::default();
        // Init is a process too, and is not the command's.
        let processes = limits.processes.map(|count| count.saturating_add(1));
        made.rest.memory_bytes = made.limit(scratch, Controller::Memory, limits.memory_bytes)?;
        made.rest.processes = made.limit(scratch, Controller::Pids, processes)?;
        if made.rest.processes.is_some()
            && Controller::Pids.mechanism() == LimitMechanism::Unavailable
        {
            return Err(Error::Unenforceable);
        }
        Ok(made)
    }

    /// Returns the limit if no cgroup can hold it.
    fn limit(
        &mut self,
        scratch: &Path,
        of: Controller,
        limit: Option<u64>,
    ) -> Result<Option<u64>, Error> {
        let Some((value, (mechanism, parent))) =
            limit.and_then(|value| Some((value, of.parent()?)))
        else {
            return Ok(limit);
        };
        let name = scratch.file_name().unwrap_or_default().to_string_lossy();
        let group = parent.join(format!("verisim-{name}"));
        let (file, swap) = of.settings(mechanism, value);
        self.register(scratch, &group)
            .and_then(|()| fs::write(group.join(file), value.to_string()))
            .map_err(|error| Step::Limits.failed(error))?;
        if let Some((file, value)) = swap {
            // The file is missing where swap is not accounted.
            let _ = fs::write(group.join(file), value.to_string());
        }
        Ok(None)
    }

    fn register(&mut self, scratch: &Path, group: &Path) -> io::Result<()> {
        if !self.groups.iter().any(|known| known == group) {
            self.groups.push(group.into());
            let lines: Vec<_> = self
                .groups
                .iter()
                .map(|path| path.to_string_lossy())
                .collect();
            fs::write(scratch.join(REGISTER), lines.join("\n"))?;
            fs::create_dir_all(group)?;
        }
        Ok(())
    }

    pub(crate) fn admit(&self, pid: Pid) -> Result<(), Error> {
        let admit = |group: &PathBuf| {
            fs::write(group.join("cgroup.procs"), pid.as_raw_nonzero().to_string())
        };
        self.groups
            .iter()
            .try_for_each(admit)
            .map_err(|error| Step::Limits.failed(error))
    }
}

fn registered(scratch: &Path) -> Vec<PathBuf> {
    fs::read_to_string(scratch.join(REGISTER))
        .unwrap_or_default()
        .lines()
        .map(PathBuf::from)
        .collect()
}

/// How many processes the kernel has killed for exceeding the sandbox's memory limit.
pub(crate) fn memory_kills(scratch: &Path) -> u64 {
    let count = |file: PathBuf| {
        let text = fs::read_to_string(file).ok()?;
        text.lines()
            .find_map(|line| line.strip_prefix("oom_kill ")?.parse::<u64>().ok())
    };
    let files = |group: PathBuf| {
        [
            group.join("memory.events"),
            group.join("memory.oom_control"),
        ]
    };
    registered(scratch)
        .into_iter()
        .flat_map(files)
        .filter_map(count)
        .sum()
}

/// Removes what a finished sandbox left outside `scratch`. Call it before deleting that directory.
pub fn release(scratch: &Path) {
    for group in registered(scratch) {
        // A cgroup stays busy for a moment after its last process has gone.
        for _ in 0..200 {
            match fs::remove_dir(&group) {
                Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {
                    std::thread::sleep(Duration::from_millis(5));
                }
                _ => break,
            }
        }
    }
}

pub(crate) fn is_used(scratch: &Path) -> bool {
    scratch.join(REGISTER).exists()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delegated_v2_parent_is_chosen_only_for_the_controllers_it_passes_on() {
        let root = tempfile::tempdir().unwrap();
        let slice = root.path().join("app.slice");
        fs::create_dir_all(slice.join("term.scope")).unwrap();
        fs::write(slice.join("cgroup.subtree_control"), "cpu memory\n").unwrap();
        let membership = "0::/app.slice/term.scope\n";

        let memory = Controller::Memory.parent_in(root.path(), membership);
        assert_eq!(memory, Some((LimitMechanism::CgroupV2, slice)));
        assert_eq!(Controller::Pids.parent_in(root.path(), membership), None);
    }
}
