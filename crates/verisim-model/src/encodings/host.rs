//! A system call: a row for the call, and one for each descriptor, child and directory entry near it.
//!
//! Rows carry raw permission bits and equalities. Every check, and their order, is learned.

use verisim_world::Error;
use verisim_world::host::{
    Access, Action, Call, Descriptor, Edit, Ending, Errno, Fd, Host, INIT, Inode, Kind, MODE_BITS,
    Mode, Path, Pid, Process, ROOT, Reply, State, Uid,
};

use super::lookups::{Lookup, lookups};
use crate::{Encoding, Features, Scene, Shape};

const CALL_FEATURES: u32 = 11;
const MEMBER_FEATURES: u32 = 2;

/// A call's arguments, by their type.
#[derive(Default)]
struct Arguments<'a> {
    verb: usize,
    paths: [Option<&'a Path>; 2],
    /// The descriptor that the call uses, and the one that it sets.
    fds: [Option<Fd>; 2],
    pid: Option<Pid>,
    uid: Option<Uid>,
    mode: Option<Mode>,
    access: Option<Access>,
    byte: Option<u8>,
    link_text: Option<&'a Path>,
    truncate: bool,
}

/// A call by a process that exists.
struct Step<'a> {
    state: &'a State,
    pid: Pid,
    caller: &'a Process,
    given: Arguments<'a>,
    shared: Features,
}

impl Encoding for Host {
    type Reply = Reply;
    type Edit = Edit;

    const NAME: &'static str = "host-1";
    const SHAPE: Shape = Shape {
        features: 63,
        hidden: 80,
        heads: 32,
        rounds: 0,
    };

    fn encode(state: &State, action: &Action, scene: &mut Scene<Self>) -> Result<(), Error> {
        let (given, caller) = (Arguments::of(&action.call), state.process(action.pid));
        let shared = Features::default().one_of(given.verb, 17).flags([
            caller.is_some_and(|caller| caller.ending.is_none()),
            caller.is_some_and(|caller| caller.uid == 0),
            given.access.is_some_and(Access::reads),
            given.access.is_some_and(Access::writes),
            given.mode.is_some(),
            given.truncate,
        ]);
        let Some(caller) = caller else {
            scene.group(shared.flags([true]))?;
            scene.replies(fixed_replies());
            return Ok(());
        };
        let step = Step {
            state,
            pid: action.pid,
            caller,
            given,
            shared,
        };
        step.call_row(scene)?;
        step.member_rows(scene)?;
        step.lookup_rows(scene)
    }
}

impl Step<'_> {
    fn call_row(&self, scene: &mut Scene<Host>) -> Result<(), Error> {
        let (pid, target) = self.target();
        let used = self.given.fds[0]
            .and_then(|fd| self.caller.descriptors.get(&fd))
            .copied();
        let file = used.and_then(|open| self.state.inode(open.inode));
        scene.group(self.shared.flags([
            true,
            self.given.uid == Some(self.caller.uid),
            pid == INIT,
            target.is_some(),
            target.is_some_and(|target| target.ending.is_none()),
            target.is_some_and(|target| target.uid == self.caller.uid),
            target.is_some_and(|target| target.parent == self.pid),
            used.is_some(),
            used.is_some_and(|open| open.access.reads()),
            used.is_some_and(|open| open.access.writes()),
            file.is_some_and(Inode::is_directory),
        ]))?;
        scene.replies(fixed_replies().chain([
            Some(Reply::Forked(self.state.next_pid())),
            target.map(|target| Reply::Waited(target.ending)),
            file.map(|file| Reply::Data(file.content.clone())),
        ]));
        scene.edits([
            Some(Edit::Spawn {
                parent: self.pid,
                uid: self.caller.uid,
                cwd: self.caller.cwd,
            }),
            Some(Edit::End(
                pid,
                self.given.byte.map_or(Ending::Killed, Ending::Exited),
            )),
            Some(Edit::Reap(pid)),
            self.given
                .uid
                .filter(|&uid| uid != self.caller.uid)
                .map(|uid| Edit::SetUid(self.pid, uid)),
            used.zip(self.given.byte)
                .map(|(open, byte)| Edit::Append(open.inode, byte)),
            self.given.fds[0].map(|fd| Edit::SetDescriptor(self.pid, fd, None)),
            used.and_then(|open| self.install(open)),
        ]);
        Ok(())
    }

    /// The descriptors and children of the process that a call with no path or descriptor is about.
    fn member_rows(&self, scene: &mut Scene<Host>) -> Result<(), Error> {
        let (pid, Some(target)) = self.target() else {
            return Ok(());
        };
        if self.given.paths[0].is_some() || self.given.fds[0].is_some() {
            return Ok(());
        }
        let features = self.shared.skip(CALL_FEATURES);
        for (&fd, &open) in &target.descriptors {
            scene.silent_row(features.flags([true, false]))?;
            let inherited = Edit::SetDescriptor(self.state.next_pid(), fd, Some(open));
            scene.edits([Some(inherited), Some(Edit::SetDescriptor(pid, fd, None))]);
        }
        for (child, _) in self
            .state
            .processes()
            .filter(|(_, process)| process.parent == pid)
        {
            scene.silent_row(features.flags([false, true]))?;
            scene.edits([None, Some(Edit::Adopt(child))]);
        }
        Ok(())
    }

    fn lookup_rows(&self, scene: &mut Scene<Host>) -> Result<(), Error> {
        let paths = self.given.paths.map(|path| {
            path.map_or(Vec::new(), |path| {
                lookups(self.state, self.caller.cwd, path)
            })
        });
        for (index, lookups) in paths.iter().enumerate() {
            let other = &paths[1 - index];
            for lookup in lookups {
                scene.row(self.lookup_features(lookup, index, other))?;
                if lookup.is_last {
                    scene.edits(std::iter::repeat_n(None, 7).chain(self.edits_at(lookup, other)));
                }
            }
        }
        Ok(())
    }

    fn lookup_features(&self, lookup: &Lookup, index: usize, other_path: &[Lookup]) -> Features {
        let ((dir_number, dir), found) = (lookup.dir, lookup.found.map(|(_, inode)| inode));
        let number = lookup.found.map(|(number, _)| number);
        let other_end = other_path.iter().find(|other| other.is_last);
        let found_at_other_end = other_end.and_then(|end| end.found).map(|(found, _)| found);
        let searched_by_other = other_path
            .iter()
            .any(|other| !other.past_final_link && Some(other.dir.0) == number);
        let is = |test: &dyn Fn(&Inode) -> bool| found.is_some_and(test);
        (self
            .shared
            .skip(CALL_FEATURES + MEMBER_FEATURES)
            .one_of(index, 2))
        .flags([
            lookup.is_last,
            lookup.past_final_link,
            lookup.cut_short,
            lookup.name.is_none(),
        ])
        .flags([
            dir.owner == self.caller.uid,
            dir.parent.is_none() && dir_number != ROOT,
        ])
        .flags([0o200, 0o100, 0o002, 0o001].map(|bit| dir.mode & bit == 0))
        .flags([
            found.is_none(),
            is(&|inode| inode.kind == Kind::File),
            is(&Inode::is_directory),
        ])
        .flags([
            is(&|inode| inode.target().is_some()),
            is(&|inode| inode.owner == self.caller.uid),
        ])
        .flags(
            [0o400, 0o200, 0o100, 0o004, 0o002, 0o001]
                .map(|bit| is(&|inode| inode.mode & bit == 0)),
        )
        .flags([is(&|inode| !inode.entries.is_empty()), searched_by_other])
        .flags([other_end.is_some_and(|end| end.dir.0 == dir_number)])
        .flags([number.is_some() && found_at_other_end == number])
    }

    /// Every edit that can be spelled from the entry at the end of a path, and the arguments.
    fn edits_at(&self, lookup: &Lookup, other_path: &[Lookup]) -> [Option<Edit>; 8] {
        let ((dir, _), name, found) = (lookup.dir, lookup.name, lookup.found);
        let mode = self.given.mode.map(|mode| mode & MODE_BITS);
        let create = |kind, mode| {
            Some(Edit::Create {
                dir,
                name: name?,
                kind,
                owner: self.caller.uid,
                mode,
            })
        };
        let other = other_path
            .iter()
            .find(|other| other.is_last)
            .and_then(|end| end.found);
        let opened = found.map_or(self.state.next_inode(), |(number, _)| number);
        let kind = if self.given.access.is_some() {
            Kind::File
        } else {
            Kind::Directory
        };
        [
            mode.and_then(|mode| create(kind, mode)),
            self.given
                .link_text
                .and_then(|text| create(Kind::Symlink(Box::new(text.clone())), MODE_BITS)),
            name.map(|name| Edit::Unbind(dir, name)),
            name.zip(other)
                .map(|(name, (inode, _))| Edit::Bind(dir, name, inode)),
            found
                .filter(|(_, inode)| !inode.content.is_empty())
                .map(|(number, _)| Edit::Truncate(number)),
            found
                .zip(mode)
                .filter(|((_, inode), mode)| inode.mode != *mode)
                .map(|((number, _), mode)| Edit::SetMode(number, mode)),
            found
                .filter(|(number, _)| *number != self.caller.cwd)
                .map(|(number, _)| Edit::SetCwd(self.pid, number)),
            self.given.access.and_then(|access| {
                self.install(Descriptor {
                    inode: opened,
                    access,
                })
            }),
        ]
    }

    fn install(&self, open: Descriptor) -> Option<Edit> {
        let fd = self.given.fds[1].filter(|fd| self.caller.descriptors.get(fd) != Some(&open))?;
        Some(Edit::SetDescriptor(self.pid, fd, Some(open)))
    }

    /// The process that the call names, or else the caller.
    fn target(&self) -> (Pid, Option<&Process>) {
        let pid = self.given.pid.unwrap_or(self.pid);
        (pid, self.state.process(pid))
    }
}

impl<'a> Arguments<'a> {
    fn of(call: &'a Call) -> Self {
        let verb = |verb| Self {
            verb,
            ..Self::default()
        };
        let at = |index, path| Self {
            paths: [Some(path), None],
            ..verb(index)
        };
        let using = |index, fd| Self {
            fds: [Some(fd), None],
            ..verb(index)
        };
        match *call {
            Call::Fork => verb(0),
            Call::Exit(code) => Self {
                byte: Some(code),
                ..verb(1)
            },
            Call::Kill(pid) => Self {
                pid: Some(pid),
                ..verb(2)
            },
            Call::Wait(pid) => Self {
                pid: Some(pid),
                ..verb(3)
            },
            Call::Setuid(uid) => Self {
                uid: Some(uid),
                ..verb(4)
            },
            Call::Chdir(ref path) => at(5, path),
            Call::Open {
                ref path,
                fd,
                access,
                create,
                truncate,
            } => Self {
                fds: [None, Some(fd)],
                access: Some(access),
                mode: create,
                truncate,
                ..at(6, path)
            },
            Call::Read(fd) => using(7, fd),
            Call::Write(fd, byte) => Self {
                byte: Some(byte),
                ..using(8, fd)
            },
            Call::Dup { from, to } => Self {
                fds: [Some(from), Some(to)],
                ..verb(9)
            },
            Call::Close(fd) => using(10, fd),
            Call::Mkdir(ref path, mode) => Self {
                mode: Some(mode),
                ..at(11, path)
            },
            Call::Unlink(ref path) => at(12, path),
            Call::Rename { ref from, ref to } => Self {
                paths: [Some(from), Some(to)],
                ..verb(13)
            },
            Call::Link { ref from, ref to } => Self {
                paths: [Some(from), Some(to)],
                ..verb(14)
            },
            Call::Symlink {
                ref target,
                ref path,
            } => Self {
                link_text: Some(target),
                ..at(15, path)
            },
            Call::Chmod(ref path, mode) => Self {
                mode: Some(mode),
                ..at(16, path)
            },
        }
    }
}

fn fixed_replies() -> impl Iterator<Item = Option<Reply>> {
    std::iter::once(Reply::Done)
        .chain(Errno::ALL.map(Reply::Failed))
        .map(Some)
}
