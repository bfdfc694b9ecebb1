//! Reads init's log of the files that commands open.
//!
//! Several processes may read one log, in turns. It begins with two offsets that they share: where the entries begin that
//! still matter, and where those begin that nobody has counted.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::FallocateFlags;
use verisim_sandbox::NOTED_NAME;
use verisim_store::Doing;

use crate::error::Error;
use crate::stage::Stage;

const FILE: &str = "reads";
const OFFSET_BYTES: u64 = 8;
const HEADER_BYTES: u64 = 2 * OFFSET_BYTES;

pub(super) struct ReadLog {
    path: PathBuf,
    /// `None` until some command has begun it.
    file: Option<File>,
    position: u64,
    /// For each new name on the stage, the real path that it came from.
    sources: HashMap<PathBuf, PathBuf>,
}

/// A file that was opened.
pub(super) struct Opened {
    /// Where the real tree has it, if it does.
    pub(super) path: PathBuf,
    /// The opener's arguments as lines, if the file may be one of git's objects.
    pub(super) program: String,
}

impl ReadLog {
    pub(super) fn of(stage: &Stage) -> Self {
        Self {
            path: stage.directory.join(FILE),
            file: None,
            position: HEADER_BYTES,
            sources: HashMap::new(),
        }
    }

    /// Has init note what this process's further commands on `stage` open. The caller has the turn.
    pub(super) fn begin(stage: &Stage) -> Result<(), Error> {
        let path = stage.directory.join(FILE);
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(&path)
            .doing("open", &path)?;
        if file.metadata().doing("read", &path)?.len() == 0 {
            file.write_all(&[0; HEADER_BYTES as usize])
                .doing("write", &path)?;
        }
        Ok(stage.live_sandbox()?.note_reads(file.as_fd())?)
    }

    /// What has been opened since anybody last asked.
    pub(super) fn take(&mut self) -> io::Result<Vec<Opened>> {
        if self.file.is_none() {
            match File::options().read(true).write(true).open(&self.path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
                opened => self.file = Some(opened?),
            }
        }
        let Some(mut file) = self.file.as_ref() else {
            return Ok(Vec::new());
        };
        let length = file.metadata()?.len();
        if length <= self.position {
            return Ok(Vec::new());
        }
        let (start, counted) = (offset(file, 0)?, offset(file, OFFSET_BYTES)?);
        if start > self.position {
            self.position = start;
            self.sources.clear();
        }
        file.seek(SeekFrom::Start(self.position))?;
        let mut entries = BufReader::new(file.take(length - self.position));
        let mut opened = Vec::new();
        while let Some([first, second]) = next_entry(&mut entries)? {
            let path = as_path(first.get(1..).unwrap_or_default());
            let source = source_of(&self.sources, path);
            if first.first() == Some(&NOTED_NAME) {
                self.sources
                    .insert(as_path(&second).into(), source.unwrap_or(path.into()));
            } else if self.position >= counted {
                // The move may have failed, so it may be either.
                for path in source.into_iter().chain([path.into()]) {
                    let program = String::from_utf8_lossy(&second).into();
                    opened.push(Opened { path, program });
                }
            }
            self.position += (first.len() + second.len() + 2) as u64;
        }
        file.write_all_at(&self.position.max(counted).to_ne_bytes(), OFFSET_BYTES)?;
        Ok(opened)
    }

    /// Lets go of what has been taken, now that the stage equals the real tree.
    pub(super) fn forget(&mut self) -> io::Result<()> {
        let Some(file) = &self.file else {
            return Ok(());
        };
        file.write_all_at(&self.position.to_ne_bytes(), 0)?;
        // Without this the log only takes more room.
        let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        let _ = rustix::fs::fallocate(file, flags, HEADER_BYTES, self.position - HEADER_BYTES);
        Ok(())
    }
}

fn offset(file: &File, at: u64) -> io::Result<u64> {
    let mut bytes = [0; OFFSET_BYTES as usize];
    file.read_exact_at(&mut bytes, at)?;
    Ok(u64::from_ne_bytes(bytes))
}

/// `None` at the end, and before an entry that is still being written.
fn next_entry(log: &mut impl BufRead) -> io::Result<Option<[Vec<u8>; 2]>> {
    let mut fields = [Vec::new(), Vec::new()];
    for field in &mut fields {
        log.read_until(0, field)?;
        if field.pop() != Some(0) {
            return Ok(None);
        }
    }
    Ok(Some(fields))
}

fn source_of(sources: &HashMap<PathBuf, PathBuf>, path: &Path) -> Option<PathBuf> {
    let (moved, source) = path
        .ancestors()
        .find_map(|above| sources.get_key_value(above))?;
    Some(
        source
            .join(path.strip_prefix(moved).ok()?)
            .components()
            .collect(),
    )
}

fn as_path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}
