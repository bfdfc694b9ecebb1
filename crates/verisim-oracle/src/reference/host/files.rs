//! Calls that act on descriptors and on what files hold.

use verisim_world::host::{
    Access, Delta, Descriptor, Edit, Errno, Fd, FinalLink, Kind, MODE_BITS, Mode, Path, Reply,
};

use super::{Caller, Outcome, READ, WRITE, done_unless, refuse_if};

impl Caller<'_> {
    pub(super) fn open(
        &self,
        path: &Path,
        fd: Fd,
        access: Access,
        create: Option<Mode>,
        truncate: bool,
    ) -> Outcome {
        let place = self.walk(path, FinalLink::Follow)?;
        let Some(number) = place.inode else {
            let created = self.create(place, Kind::File, create.ok_or(Errno::ENOENT)?)?;
            return Ok(self.install(
                created,
                fd,
                Descriptor {
                    inode: self.state.next_inode(),
                    access,
                },
            ));
        };
        let inode = self.inode(number)?;
        let writes = access.writes() || truncate;
        refuse_if(
            inode.is_directory() && (writes || create.is_some()),
            Errno::EISDIR,
        )?;
        self.require(
            inode,
            if access.reads() { READ } else { 0 } | if writes { WRITE } else { 0 },
        )?;
        let truncated = done_unless(
            !truncate || inode.content.is_empty(),
            Edit::Truncate(number),
        )?;
        Ok(self.install(
            truncated,
            fd,
            Descriptor {
                inode: number,
                access,
            },
        ))
    }

    pub(super) fn read(&self, fd: Fd) -> Outcome {
        let open = self.descriptor(fd)?;
        refuse_if(!open.access.reads(), Errno::EBADF)?;
        let inode = self.inode(open.inode)?;
        refuse_if(inode.is_directory(), Errno::EISDIR)?;
        Ok(Delta::new(Reply::Data(inode.content.clone())))
    }

    pub(super) fn write(&self, fd: Fd, byte: u8) -> Outcome {
        let open = self.descriptor(fd)?;
        refuse_if(!open.access.writes(), Errno::EBADF)?;
        Ok(Delta::default().with(Edit::Append(open.inode, byte)))
    }

    pub(super) fn dup(&self, from: Fd, to: Fd) -> Outcome {
        Ok(self.install(Delta::default(), to, self.descriptor(from)?))
    }

    pub(super) fn close(&self, fd: Fd) -> Outcome {
        self.descriptor(fd)?;
        Ok(Delta::default().with(Edit::SetDescriptor(self.pid, fd, None)))
    }

    pub(super) fn chmod(&self, path: &Path, mode: Mode) -> Outcome {
        let (number, inode) = self.find(path, FinalLink::Follow)?;
        refuse_if(!self.owns(inode), Errno::EPERM)?;
        done_unless(
            inode.mode == mode & MODE_BITS,
            Edit::SetMode(number, mode & MODE_BITS),
        )
    }

    fn descriptor(&self, fd: Fd) -> Result<Descriptor, Errno> {
        self.process
            .descriptors
            .get(&fd)
            .copied()
            .ok_or(Errno::EBADF)
    }

    fn install(&self, mut delta: Delta, fd: Fd, open: Descriptor) -> Delta {
        if self.descriptor(fd) != Ok(open) {
            delta.push(Edit::SetDescriptor(self.pid, fd, Some(open)));
        }
        delta
    }
}
