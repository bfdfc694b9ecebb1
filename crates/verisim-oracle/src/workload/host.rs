//! Random system calls on a host.

use verisim_world::Error;
use verisim_world::host::{
    Access, Action, Call, Edit, Fd, FinalLink, Host, INIT, Ino, Kind, Mode, Name, Path, Pid,
    Process, ROOT, State, Uid, walk,
};

use super::{Mix, Random, Workload};

const USERS: [Uid; 3] = [0, 1000, 1001];
const FIXED_FILES: [&str; 5] = ["/etc/shadow", "/etc/hosts", "/tmp/a", "/tmp/b", "/tmp/c"];

#[derive(Clone, Copy)]
enum Verb {
    Fork,
    Exit,
    Kill,
    Wait,
    Setuid,
    Chdir,
    Open,
    Read,
    Write,
    Dup,
    Close,
    Mkdir,
    Unlink,
    Rename,
    Link,
    Symlink,
    Chmod,
}

const VERBS: [(Verb, [u32; 3]); 17] = [
    (Verb::Fork, [5, 6, 3]),
    (Verb::Exit, [2, 1, 1]),
    (Verb::Kill, [3, 0, 0]),
    (Verb::Wait, [4, 0, 0]),
    (Verb::Setuid, [3, 1, 1]),
    (Verb::Chdir, [5, 0, 2]),
    (Verb::Open, [16, 6, 10]),
    (Verb::Read, [4, 0, 1]),
    (Verb::Write, [8, 6, 10]),
    (Verb::Dup, [4, 0, 3]),
    (Verb::Close, [3, 2, 2]),
    (Verb::Mkdir, [5, 0, 1]),
    (Verb::Unlink, [8, 0, 1]),
    (Verb::Rename, [12, 0, 2]),
    (Verb::Link, [7, 0, 4]),
    (Verb::Symlink, [5, 0, 4]),
    (Verb::Chmod, [6, 0, 1]),
];

impl Workload<Host> for Random {
    fn start(&mut self) -> Result<State, Error> {
        let mut state = State::default();
        state.create(&"/etc".parse()?, Kind::Directory, 0, 0o755)?;
        state.create(&"/tmp".parse()?, Kind::Directory, 0, 0o777)?;
        for (file, mode) in FIXED_FILES
            .into_iter()
            .zip([0o600, 0o644, 0o666, 0o666, 0o666])
        {
            let inode = state.create(&file.parse()?, Kind::File, 0, mode)?;
            state.edit(&Edit::Append(inode, b'#'))?;
        }
        if self.mix == Mix::Broad {
            self.populate(&mut state)?;
        }
        Ok(state)
    }

    fn action(&mut self, state: &State) -> Result<Action, Error> {
        let verb = self.weighted(&VERBS);
        let needs_descriptor = matches!(verb, Verb::Read | Verb::Write | Verb::Dup | Verb::Close);
        let running = |process: &Process| process.ending.is_none();
        let pid = self
            .process(state, |process| {
                needs_descriptor && !process.descriptors.is_empty()
            })
            .or_else(|| self.process(state, running))
            .filter(|_| self.mix != Mix::Broad || self.chance(98))
            .unwrap_or_else(|| self.rng.u32(..=state.next_pid()));
        Ok(Action {
            pid,
            call: self.call(verb, state, pid)?,
        })
    }
}

impl Random {
    /// Adds inodes and processes until there are about 20 and 3 for each unit of scale.
    fn populate(&mut self, state: &mut State) -> Result<(), Error> {
        for _ in 0..(20 * usize::from(self.scale) - state.inodes().len()) {
            let kind = match self.rng.u8(..10) {
                0..4 => Kind::Directory,
                4..8 => Kind::File,
                _ => Kind::Symlink(Box::new(self.existing_path(state, ROOT)?)),
            };
            let mode = if matches!(kind, Kind::Symlink(_)) {
                0o777
            } else {
                self.mode()
            };
            let (path, owner) = (self.new_path(state, ROOT)?, self.one_of(USERS));
            if walk(state, ROOT, &path, FinalLink::Keep, &mut |_, _| Ok(()))
                .is_ok_and(|place| place.inode.is_none())
            {
                state.create(&path, kind, owner, mode)?;
            }
        }
        (1..3 * self.scale).try_for_each(|_| {
            state.edit(&Edit::Spawn {
                parent: INIT,
                uid: self.one_of(USERS),
                cwd: ROOT,
            })
        })
    }

    fn call(&mut self, verb: Verb, state: &State, pid: Pid) -> Result<Call, Error> {
        let cwd = state.process(pid).map_or(ROOT, |process| process.cwd);
        let open = state
            .process(pid)
            .and_then(|process| self.rng.choice(process.descriptors.keys().copied()));
        let (fd, other_fd): (Fd, Fd) = (self.scaled_below(4), self.scaled_below(4));
        let open = open.filter(|_| self.chance(90)).unwrap_or(fd);
        let anyone = self
            .process(state, |_| true)
            .filter(|_| self.chance(90))
            .unwrap_or(state.next_pid());
        Ok(match verb {
            Verb::Fork => Call::Fork,
            Verb::Exit => Call::Exit(self.rng.u8(..3)),
            Verb::Kill => Call::Kill(anyone),
            Verb::Wait => {
                let child = self.process(state, |process| process.parent == pid);
                Call::Wait(child.filter(|_| self.chance(85)).unwrap_or(anyone))
            }
            Verb::Setuid => Call::Setuid(self.one_of(USERS)),
            Verb::Chdir => Call::Chdir(self.directory_path(state, cwd, None)?),
            Verb::Open => self.open(state, cwd, fd)?,
            Verb::Read => Call::Read(open),
            Verb::Write => Call::Write(open, self.rng.alphabetic() as u8),
            Verb::Dup => Call::Dup {
                from: open,
                to: other_fd,
            },
            Verb::Close => Call::Close(open),
            Verb::Mkdir => Call::Mkdir(self.path(state, cwd, 15)?, self.mode()),
            Verb::Unlink => Call::Unlink(self.path(state, cwd, 90)?),
            Verb::Rename => Call::Rename {
                from: self.path(state, cwd, 92)?,
                to: self.path(state, cwd, 40)?,
            },
            Verb::Link => Call::Link {
                from: self.path(state, cwd, 92)?,
                to: self.path(state, cwd, 10)?,
            },
            Verb::Symlink => Call::Symlink {
                target: self.path(state, cwd, 85)?,
                path: self.path(state, cwd, 10)?,
            },
            Verb::Chmod => Call::Chmod(self.path(state, cwd, 92)?, self.mode()),
        })
    }

    fn open(&mut self, state: &State, cwd: Ino, fd: Fd) -> Result<Call, Error> {
        if self.mix == Mix::Direct {
            let path = self.one_of(FIXED_FILES).parse()?;
            return Ok(Call::Open {
                path,
                fd,
                access: Access::Write,
                create: None,
                truncate: false,
            });
        }
        let path = self.path(state, cwd, 75)?;
        let access = self.one_of([Access::Read, Access::Write, Access::ReadWrite]);
        let create = self.chance(35).then(|| self.mode());
        Ok(Call::Open {
            path,
            fd,
            access,
            create,
            truncate: self.chance(20),
        })
    }

    fn process(&mut self, state: &State, suits: impl Fn(&Process) -> bool) -> Option<Pid> {
        let pids: Vec<_> = state
            .processes()
            .filter(|(_, process)| suits(process))
            .map(|(pid, _)| pid)
            .collect();
        self.rng.choice(pids)
    }

    fn mode(&mut self) -> Mode {
        if self.chance(25) {
            self.rng.u16(..=0o777)
        } else {
            self.one_of([0o777, 0o777, 0o777, 0o755, 0o700, 0o644])
        }
    }

    fn path(&mut self, state: &State, cwd: Ino, percent_existing: u8) -> Result<Path, Error> {
        if self.chance(percent_existing) {
            self.existing_path(state, cwd)
        } else {
            self.new_path(state, cwd)
        }
    }

    /// A directory and a name in it that is likely to be free.
    fn new_path(&mut self, state: &State, cwd: Ino) -> Result<Path, Error> {
        let name = format!("n{}", self.scaled_below(8)).parse()?;
        self.directory_path(state, cwd, Some(name))
    }

    fn directory_path(
        &mut self,
        state: &State,
        cwd: Ino,
        last: Option<Name>,
    ) -> Result<Path, Error> {
        let only_directories = self.chance(90);
        let (absolute, names) = self.descend(state, cwd, only_directories);
        Path::new(
            absolute || names.is_empty() && last.is_none(),
            names.into_iter().chain(last),
        )
    }

    fn existing_path(&mut self, state: &State, cwd: Ino) -> Result<Path, Error> {
        let (absolute, names) = self.descend(state, cwd, false);
        Path::new(absolute || names.is_empty(), names)
    }

    /// Wanders down from the root or the working directory, through symbolic links too.
    fn descend(&mut self, state: &State, cwd: Ino, only_directories: bool) -> (bool, Vec<Name>) {
        let absolute = self.chance(65);
        let (mut dir, mut names) = (if absolute { ROOT } else { cwd }, Vec::new());
        while names.len() < 2 + usize::from(self.scale)
            && self.chance(if only_directories { 70 } else { 90 })
        {
            let entries = state
                .inode(dir)
                .into_iter()
                .flat_map(|inode| inode.entries.keys());
            let steps = entries.map(|&name| (name, directory_at(state, dir, name)));
            let steps: Vec<_> = steps
                .filter(|(_, next)| next.is_some() || !only_directories)
                .collect();
            let Some((name, next)) = self.rng.choice(steps) else {
                break;
            };
            names.push(name);
            let Some(next) = next else { break };
            dir = next;
        }
        (absolute, names)
    }
}

fn directory_at(state: &State, dir: Ino, name: Name) -> Option<Ino> {
    let path = Path::new(false, [name]).ok()?;
    let place = walk(state, dir, &path, FinalLink::Follow, &mut |_, _| Ok(())).ok()?;
    place
        .inode
        .filter(|&found| state.inode(found).is_some_and(|inode| inode.is_directory()))
}
