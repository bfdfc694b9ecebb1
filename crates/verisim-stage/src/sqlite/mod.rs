//! Reads an SQLite database on either side of a change, page by page. SQLite itself would take locks, write
//! beside the file, and interpret a schema that the agent may have written.

mod live;
mod tables;
mod values;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, Cursor, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub(crate) use self::live::was_outrun_since;
pub(crate) use self::tables::Tables;
use crate::{Outlook, Side, Staged};

pub(crate) const LOG: &str = "-wal";
pub(crate) const SHARED_MEMORY: &str = "-shm";
pub(crate) const JOURNAL: &str = "-journal";
const MAGIC: &[u8] = b"SQLite format 3\0";
const HEADER_BYTES: usize = 100;
const LOG_HEADER_BYTES: usize = 32;
const FRAME_HEADER_BYTES: usize = 24;

pub(crate) struct Database {
    file: File,
    header: [u8; HEADER_BYTES],
    page_bytes: usize,
    page_count: u32,
    /// The write-ahead log, and where in it the newest version of each page lies.
    log: Option<(File, HashMap<u32, u64>)>,
}

impl Database {
    /// The main file alone.
    pub(crate) fn open(view: Outlook<'_>, path: &Path) -> Option<Self> {
        let (file, mut header) = (view.open(path)?, [0; HEADER_BYTES]);
        file.read_exact_at(&mut header, 0)
            .ok()
            .filter(|()| header.starts_with(MAGIC))?;
        let page_bytes = match number(&header, 16, 2)? {
            1 => 1 << 16,
            size @ 512.. => size as usize,
            _ => return None,
        };
        let page_count = u32::try_from(file.metadata().ok()?.len() / page_bytes as u64).ok()?;
        Some(Self {
            file,
            header,
            page_bytes,
            page_count,
            log: None,
        })
    }

    /// With the transactions that its write-ahead log has committed.
    pub(crate) fn open_with_log(view: Outlook<'_>, path: &Path) -> Option<Self> {
        let (mut database, mut header) = (Self::open(view, path)?, [0; LOG_HEADER_BYTES]);
        let log = view
            .open(&beside(path, LOG))
            .filter(|log| log.read_exact_at(&mut header, 0).is_ok());
        let Some(log) = log else {
            return Some(database);
        };
        let (mut committed, mut pending, mut frame) =
            (HashMap::new(), Vec::new(), [0; FRAME_HEADER_BYTES]);
        for at in (LOG_HEADER_BYTES as u64..).step_by(FRAME_HEADER_BYTES + database.page_bytes) {
            // Frames with another salt are left over from before the log was last restarted.
            if log.read_exact_at(&mut frame, at).is_err() || frame[8..16] != header[16..24] {
                break;
            }
            pending.push((number(&frame, 0, 4)?, at + FRAME_HEADER_BYTES as u64));
            if let page_count @ 1.. = number(&frame, 4, 4)? {
                committed.extend(pending.drain(..));
                database.page_count = page_count;
            }
        }
        Some(Self {
            log: Some((log, committed)),
            ..database
        })
    }

    /// Before and after `change`, each with its log.
    pub(crate) fn on_both_sides(change: &Staged, path: &Path) -> Option<[Self; 2]> {
        let open = |side| Self::open_with_log(Outlook::new(change, side), path);
        Some([open(Side::Before)?, open(Side::After)?])
    }

    /// With a log, SQLite does not count them all, so a count says nothing against another journal mode's.
    pub(crate) fn has_more_transactions_than(&self, other: &Self) -> bool {
        self.header[18] == other.header[18]
            && number(&self.header, 24, 4) > number(&other.header, 24, 4)
    }

    pub(crate) fn has_log(&self) -> bool {
        self.logged_bytes() > 0
    }

    pub(crate) fn bytes(&self) -> u64 {
        u64::from(self.page_count) * self.page_bytes as u64
    }

    pub(crate) fn logged_bytes(&self) -> u64 {
        self.log.as_ref().map_or(0, |(_, frames)| {
            frames.len() as u64 * self.page_bytes as u64
        })
    }

    /// The main file as it would be with the log folded in.
    pub(crate) fn into_content(self) -> impl Read {
        Content {
            database: self,
            next: 1,
            page: Cursor::default(),
        }
    }

    pub(crate) fn has_same_pages(&self, other: &Self) -> bool {
        self.page_count == other.page_count
            && (1..=self.page_count).all(|at| {
                self.page(at)
                    .is_some_and(|page| Some(page) == other.page(at))
            })
    }

    /// Pages are numbered from 1.
    fn page(&self, at: u32) -> Option<Vec<u8>> {
        let logged = self
            .log
            .as_ref()
            .and_then(|(log, frames)| Some((log, *frames.get(&at)?)));
        let (file, offset) = logged.unwrap_or((
            &self.file,
            u64::from(at.checked_sub(1)?) * self.page_bytes as u64,
        ));
        let mut page = vec![0; self.page_bytes];
        file.read_exact_at(&mut page, offset).ok().map(|()| page)
    }
}

struct Content {
    database: Database,
    next: u32,
    page: Cursor<Vec<u8>>,
}

impl Read for Content {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.page.fill_buf()?.is_empty() && self.next <= self.database.page_count {
            self.page = Cursor::new(self.database.page(self.next).unwrap_or_default());
            self.next = self.next.saturating_add(1);
        }
        self.page.read(buffer)
    }
}

/// The database to which `path` would belong, if its name has this `ending`.
pub(crate) fn owner_of(path: &Path, ending: &str) -> Option<PathBuf> {
    path.to_str()?.strip_suffix(ending).map(PathBuf::from)
}

pub(crate) fn beside(database: &Path, ending: &str) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// Big-endian, of up to four bytes.
fn number(bytes: &[u8], at: usize, length: usize) -> Option<u32> {
    Some(
        bytes
            .get(at..)?
            .get(..length)?
            .iter()
            .fold(0, |number, byte| number << 8 | u32::from(*byte)),
    )
}
