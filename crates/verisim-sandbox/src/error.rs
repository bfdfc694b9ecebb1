//! Why a sandbox could not start or run, and what to do about it.

use std::io;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

/// Why nothing ran, or why its result cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The kernel refused one step of the confinement.
    #[error("cannot {}{}: {source}; {}", step.task(), at(path.as_deref()), step.remedy(source))]
    #[allow(missing_docs)]
    Setup {
        step: Step,
        path: Option<PathBuf>,
        source: io::Error,
    },
    /// A directory to stage has another file system mounted inside it.
    #[error(
        "cannot stage {root:?}, because {mount:?} is mounted inside it and the kernel refuses to layer \
         over that; unmount it, or mount it elsewhere and link to it"
    )]
    #[allow(missing_docs)]
    MountBelow { root: PathBuf, mount: PathBuf },
    /// An argument, variable or path cannot be passed to the kernel.
    #[error("an argument, variable or path contains a NUL byte; remove it")]
    NulByte,
    /// A limit that was asked for cannot be enforced here.
    #[error(
        "cannot limit the processes of root without a writable `pids` cgroup; run as an ordinary user, \
         or remove `limits.processes`"
    )]
    Unenforceable,
    /// Init is gone, and with it every process of the sandbox.
    #[error("the sandbox was killed from outside; run the command again")]
    Gone,
    /// Talking to the sandbox failed.
    #[error("cannot operate the sandbox: {0}; `verisim doctor` checks this machine")]
    Io(#[from] io::Error),
}

impl From<Errno> for Error {
    fn from(errno: Errno) -> Self {
        match errno {
            Errno::PIPE | Errno::CONNRESET => Self::Gone,
            _ => Self::Io(errno.into()),
        }
    }
}

impl From<std::ffi::NulError> for Error {
    fn from(_: std::ffi::NulError) -> Self {
        Self::NulByte
    }
}

fn at(path: Option<&Path>) -> String {
    path.map(|path| format!(" {path:?}")).unwrap_or_default()
}

/// One step of building a sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Step {
    Namespaces,
    Network,
    Scratch,
    Overlay,
    ReadOnlyRoot,
    Devices,
    Proc,
    Attach,
    Hide,
    Socket,
    Limits,
    Landlock,
    Privileges,
    Seccomp,
    Spawn,
}

const NESTED: &str = "Verisim cannot run inside another sandbox, its own included";
const LISTENER: &str = "another program's seccomp listener is in the way, and background processes and allowed hosts need ours; \
                        under WSL, take `networkingMode=mirrored` out of .wslconfig";

impl Step {
    pub(crate) const ALL: [Self; 15] = [
        Self::Namespaces,
        Self::Network,
        Self::Scratch,
        Self::Overlay,
        Self::ReadOnlyRoot,
        Self::Devices,
        Self::Proc,
        Self::Attach,
        Self::Hide,
        Self::Socket,
        Self::Limits,
        Self::Landlock,
        Self::Privileges,
        Self::Seccomp,
        Self::Spawn,
    ];

    pub(crate) fn failed(self, source: impl Into<io::Error>) -> Error {
        Error::Setup {
            step: self,
            path: None,
            source: source.into(),
        }
    }

    fn task(self) -> &'static str {
        match self {
            Self::Namespaces => "create user, mount, pid and IPC namespaces",
            Self::Network => "create a private network",
            Self::Scratch => "prepare the stage for",
            Self::Overlay => "create a copy-on-write layer over",
            Self::ReadOnlyRoot => "make the root file system read-only",
            Self::Devices => "build a private /dev",
            Self::Proc => "mount a fresh /proc",
            Self::Attach => "attach the layer at",
            Self::Hide => "hide",
            Self::Socket => "grant the socket",
            Self::Limits => "apply the resource limits",
            Self::Landlock => "enforce Landlock",
            Self::Privileges => "drop privileges",
            Self::Seccomp => "install the seccomp filter",
            Self::Spawn => "start the command",
        }
    }

    fn remedy(self, source: &io::Error) -> String {
        self.remedy_on(Errno::from_io_error(source), &|path| {
            std::fs::read_to_string(path).ok()
        })
    }

    /// `read` gives the text of a file in /proc.
    fn remedy_on(self, errno: Option<Errno>, read: &dyn Fn(&str) -> Option<String>) -> String {
        let sysctl = |name: &str| {
            read(&format!("/proc/sys/{name}"))?
                .trim()
                .parse::<u64>()
                .ok()
        };
        let refused = matches!(errno, Some(Errno::PERM | Errno::ACCESS));
        let needs_namespace = matches!(self, Self::Namespaces | Self::Network | Self::ReadOnlyRoot);
        if needs_namespace
            && refused
            && docker_flags(read).is_empty()
            && sysctl("kernel/apparmor_restrict_unprivileged_userns") == Some(1)
        {
            return apparmor_remedy();
        }
        match self {
            Self::Namespaces if sysctl("kernel/unprivileged_userns_clone") == Some(0) => {
                "allow them with `sudo sysctl kernel.unprivileged_userns_clone=1`".into()
            }
            Self::Namespaces | Self::Network if errno == Some(Errno::NOSPC) => {
                "raise the limit that was reached, as in `sudo sysctl user.max_user_namespaces=15000 \
                 user.max_net_namespaces=15000`"
                    .into()
            }
            Self::Namespaces | Self::Network | Self::ReadOnlyRoot | Self::Devices | Self::Proc => {
                nested_remedy(read)
            }
            Self::Scratch => "free some disk space, or set VERISIM_HOME to another file system".into(),
            Self::Overlay if errno == Some(Errno::NODEV) => "load it with `sudo modprobe overlay`".into(),
            Self::Overlay if errno == Some(Errno::NOTSUP) => {
                "before Linux 6.6 the state must lie on a disk with extended attributes; set VERISIM_HOME to a \
                 directory on ext4, XFS or Btrfs, which in a container is a volume"
                    .into()
            }
            Self::Overlay => "it must be on a local file system, and `dmesg` has the kernel's reason".into(),
            Self::Attach | Self::Hide | Self::Socket => {
                "check that you may enter every directory above it".into()
            }
            Self::Limits | Self::Spawn => "raise `limits` in the policy, or stop background processes".into(),
            Self::Landlock => "use Linux 6.1 or later, with `landlock` in the `lsm=` boot parameter".into(),
            Self::Seccomp if errno == Some(Errno::BUSY) => LISTENER.into(),
            Self::Privileges | Self::Seccomp => format!("use Linux 6.1 or later. {}", nested_remedy(read)),
        }
    }
}

fn nested_remedy(read: &dyn Fn(&str) -> Option<String>) -> String {
    let flags = docker_flags(read);
    if flags.is_empty() {
        return NESTED.into();
    }
    format!(
        "{NESTED}; if this is a container, start it with `{}`",
        flags.join(" ")
    )
}

/// One for each of Docker's default restrictions that holds for this process. No capability is needed.
fn docker_flags(read: &dyn Fn(&str) -> Option<String>) -> Vec<&'static str> {
    let has = |file: &str, words: &str| {
        read(&format!("/proc/self/{file}")).is_some_and(|text| text.contains(words))
    };
    let mut flags = Vec::new();
    // Its filter refuses new namespaces, its profile refuses mounts, and the kernel gives no new /proc beside a masked one.
    if has("status", "Seccomp:\t2") {
        flags.push("--security-opt seccomp=unconfined");
    }
    if has("attr/current", "-default") {
        flags.push("--security-opt apparmor=unconfined");
    }
    let mounts = read("/proc/self/mountinfo").unwrap_or_default();
    if mounts
        .lines()
        .any(|mount| mount.contains(" /proc/") && !mount.contains("binfmt_misc"))
    {
        flags.push("--security-opt systempaths=unconfined");
    }
    flags
}

fn apparmor_remedy() -> String {
    let program = std::env::current_exe().unwrap_or_else(|_| "/usr/local/bin/verisim".into());
    format!(
        "AppArmor restricts user namespaces here, as on Ubuntu 24.04. Run this once:

sudo tee /etc/apparmor.d/verisim <<'END'
abi <abi/4.0>,
profile verisim {program:?} flags=(unconfined) {{
  userns,
}}
END
sudo apparmor_parser -r /etc/apparmor.d/verisim"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remedy(step: Step, files: &[(&str, &str)]) -> String {
        let read = |path: &str| {
            let file = files.iter().find(|(name, _)| path.ends_with(name));
            file.map(|(_, text)| text.to_string())
        };
        step.remedy_on(Some(Errno::PERM), &read)
    }

    #[test]
    fn a_refusal_under_apparmor_gives_the_commands() {
        let remedy = remedy(
            Step::Network,
            &[("apparmor_restrict_unprivileged_userns", "1\n")],
        );
        assert!(
            remedy.contains("userns,\n}\nEND\nsudo apparmor_parser"),
            "{remedy}"
        );
    }

    #[test]
    fn a_refusal_in_a_container_gives_only_the_flags_that_it_lacks() {
        let files = [
            ("status", "Seccomp:\t2\n"),
            ("attr/current", "unconfined\n"),
            ("mountinfo", "1 2 0:3 /sys /proc/sys ro\n"),
        ];
        let both = "`--security-opt seccomp=unconfined --security-opt systempaths=unconfined`";
        assert!(remedy(Step::Namespaces, &files).ends_with(both));
        assert!(
            remedy(Step::Proc, &files[1..]).ends_with("`--security-opt systempaths=unconfined`")
        );
    }
}
