//! Who exists in a keeper's user namespace.

use std::process::{Command, Stdio};
use std::{fs, io};

use super::find;

const USERS_MAX: u32 = 65_536;

/// The users that an oracle wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::real) enum Users {
    Root,
    AsManyAsAllowed,
}

impl Users {
    /// Makes the caller root in the namespace of process `pid`, and gives the number of users there.
    pub(super) fn map(self, pid: u32) -> io::Result<u32> {
        let write = |file: &str, text: &str| fs::write(format!("/proc/{pid}/{file}"), text);
        let (uid, gid) = (
            rustix::process::geteuid().as_raw(),
            rustix::process::getegid().as_raw(),
        );
        if self == Self::AsManyAsAllowed {
            let everybody = format!("0 0 {USERS_MAX}");
            if (uid, gid) == (0, 0) && write("uid_map", &everybody).is_ok() {
                return write("gid_map", &everybody).map(|()| USERS_MAX);
            }
            if let Some(users) = borrow(pid, uid, gid) {
                return Ok(users);
            }
        }
        write("setgroups", "deny")?;
        write("uid_map", &format!("0 {uid} 1"))?;
        write("gid_map", &format!("0 {gid} 1")).map(|()| 1)
    }
}

/// Maps the subordinate ids that the administrator has lent to this user; see subuid(5).
fn borrow(pid: u32, uid: u32, gid: u32) -> Option<u32> {
    let name = Command::new(find("id", "coreutils").ok()?)
        .arg("-un")
        .output()
        .ok()?
        .stdout;
    let owners = [
        String::from_utf8_lossy(&name).trim().to_owned(),
        uid.to_string(),
    ];
    let unlocked = |file| first_range(&fs::read_to_string(file).ok()?, &owners);
    let (uids, gids) = (unlocked("/etc/subuid")?, unlocked("/etc/subgid")?);
    let count = uids.1.min(gids.1).min(USERS_MAX - 1);
    for (program, own, first) in [("newuidmap", uid, uids.0), ("newgidmap", gid, gids.0)] {
        let mut command = Command::new(find(program, "uidmap").ok()?);
        command.args([pid, 0, own, 1, 1, first, count].map(|number| number.to_string()));
        command
            .stderr(Stdio::null())
            .status()
            .ok()?
            .success()
            .then_some(())?;
    }
    Some(1 + count)
}

fn first_range(table: &str, owners: &[String]) -> Option<(u32, u32)> {
    table.lines().find_map(|line| {
        let (owner, range) = line.split_once(':')?;
        let (first, count) = range
            .split_once(':')
            .filter(|_| owners.iter().any(|known| known == owner))?;
        Some((first.parse().ok()?, count.trim().parse().ok()?))
    })
}
