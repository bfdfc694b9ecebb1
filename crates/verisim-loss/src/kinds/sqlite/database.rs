//! The pages of a database, from its main file and its write-ahead log.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, BufRead, Cursor, Read};

use super::record::number;
use crate::content::{self, Content, Stream};

/// A larger database is not compared. Tables are far quicker to read than lines, so this is more than for other files.
pub(crate) const DATABASE_BYTES_MAX: u64 = 1 << 30;
pub(super) const HEADER_BYTES: usize = 100;
const MAGIC: &[u8] = b"SQLite format 3\0";
const PAGE_SIZE_AT: usize = 16;
const JOURNAL_MODE_AT: usize = 18;
const RESERVED_BYTES_AT: usize = 20;
const CHANGE_COUNTER_AT: usize = 24;

const LOG_HEADER_BYTES: usize = 32;
const FRAME_HEADER_BYTES: usize = 24;

/// Whether `content` starts as an SQLite database does.
pub fn is_database(content: &dyn Content) -> bool {
    Header::read(content).is_some()
}

/// Whether a rollback journal is only kept for the next transaction, which its zeroed header shows.
pub fn is_spent_journal(journal: &dyn Content) -> bool {
    content::start(journal) == Some([0; 8])
}

/// An SQLite database, with the transactions that its write-ahead log has committed.
pub struct Database<'a> {
    main: &'a dyn Content,
    header: Header,
    page_count: u32,
    log: Option<Log<'a>>,
}

struct Header {
    page_bytes: usize,
    /// What an extension keeps at the end of each page.
    reserved_bytes: u8,
    journal_mode: u8,
    change_counter: u32,
}

/// A write-ahead log that has committed something.
struct Log<'a> {
    content: &'a dyn Content,
    /// Where the newest version of each page lies.
    offsets: HashMap<u32, u64>,
    /// The size of the database after the last transaction.
    page_count: u32,
}

impl<'a> Database<'a> {
    /// `None` if `main` is no database.
    pub fn open(main: &'a dyn Content) -> Option<Self> {
        let header = Header::read(main)?;
        let main_pages = u32::try_from(main.size() / header.page_bytes as u64).ok()?;
        let log = match main.write_ahead_log() {
            Some(log) => Log::read(log, header.page_bytes),
            None => None,
        };
        Some(Self {
            main,
            header,
            page_count: log.as_ref().map_or(main_pages, |log| log.page_count),
            log,
        })
    }

    /// Whether its log holds a part of it.
    pub fn has_log(&self) -> bool {
        self.log.is_some()
    }

    /// Whether the two would be the same file with their logs folded in.
    pub fn has_same_pages(&self, other: &Self) -> bool {
        if self.page_count != other.page_count {
            return false;
        }
        (1..=self.page_count).all(|number| match self.page(number) {
            Some(page) => Some(page) == other.page(number),
            None => false,
        })
    }

    /// Shows `visit` the file as it would be with its log folded in. Returns whether all of it could be read.
    pub fn for_each_page(&self, mut visit: impl FnMut(&[u8])) -> bool {
        (1..=self.page_count).all(|number| self.page(number).map(|page| visit(&page)).is_some())
    }

    /// With a log, SQLite does not count them all, so a count says nothing against another journal mode's.
    pub(super) fn has_more_transactions_than(&self, other: &Self) -> bool {
        self.header.journal_mode == other.header.journal_mode
            && self.header.change_counter > other.header.change_counter
    }

    pub(super) fn page_bytes(&self) -> usize {
        self.header.page_bytes
    }

    pub(super) fn is_too_large(&self) -> bool {
        u64::from(self.page_count) * self.page_bytes() as u64 > DATABASE_BYTES_MAX
    }

    pub(super) fn usable_bytes(&self) -> usize {
        self.page_bytes() - usize::from(self.header.reserved_bytes)
    }

    /// A text tool that adds or removes bytes leaves a part of a page.
    pub(super) fn has_whole_pages(&self) -> bool {
        self.main.size().is_multiple_of(self.page_bytes() as u64)
    }

    /// Pages are numbered from 1.
    pub(super) fn page(&self, number: u32) -> Option<Vec<u8>> {
        let mut page = vec![0; self.page_bytes()];
        if let Some(log) = &self.log
            && let Some(offset) = log.offsets.get(&number)
        {
            content::read_exact_at(log.content, &mut page, *offset).ok()?;
        } else {
            let offset = u64::from(number.checked_sub(1)?) * self.page_bytes() as u64;
            content::read_exact_at(self.main, &mut page, offset).ok()?;
        }
        Some(page)
    }

    /// The main file as it would be with the log folded in, up to the first page that is missing.
    pub(crate) fn into_pages(self) -> Stream<'a> {
        let page_bytes = self.page_bytes() as u64;
        let pages = Pages {
            database: self,
            next: 1,
            page: Cursor::default(),
        };
        content::buffered(pages, page_bytes)
    }
}

impl fmt::Debug for Database<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Database")
            .field("page_count", &self.page_count)
            .finish_non_exhaustive()
    }
}

impl Header {
    fn read(main: &dyn Content) -> Option<Self> {
        let bytes: [u8; HEADER_BYTES] = content::start(main)?;
        if !bytes.starts_with(MAGIC) {
            return None;
        }
        let page_bytes = match number(&bytes, PAGE_SIZE_AT, 2)? {
            1 => 1 << 16,
            size @ 512.. => size as usize,
            _ => return None,
        };
        Some(Self {
            page_bytes,
            reserved_bytes: bytes[RESERVED_BYTES_AT],
            journal_mode: bytes[JOURNAL_MODE_AT],
            change_counter: number(&bytes, CHANGE_COUNTER_AT, 4)?,
        })
    }
}

impl<'a> Log<'a> {
    /// A log is a header and then frames, each a header and a page. `None` if it has committed nothing.
    fn read(content: &'a dyn Content, page_bytes: usize) -> Option<Self> {
        let header: [u8; LOG_HEADER_BYTES] = content::start(content)?;
        let salt = &header[16..24];

        let mut log = Self {
            content,
            offsets: HashMap::new(),
            page_count: 0,
        };
        let mut uncommitted = Vec::new();
        let mut frame = [0; FRAME_HEADER_BYTES];
        let mut offset = LOG_HEADER_BYTES as u64;
        while content::read_exact_at(content, &mut frame, offset).is_ok() {
            // Frames with another salt are left over from before the log was last restarted.
            if frame[8..16] != *salt {
                break;
            }
            offset += FRAME_HEADER_BYTES as u64;
            uncommitted.push((number(&frame, 0, 4)?, offset));
            offset += page_bytes as u64;

            // Only the last frame of a transaction gives the database's size.
            let page_count = number(&frame, 4, 4)?;
            if page_count > 0 {
                log.offsets.extend(uncommitted.drain(..));
                log.page_count = page_count;
            }
        }
        if log.offsets.is_empty() {
            return None;
        }
        Some(log)
    }
}

struct Pages<'a> {
    database: Database<'a>,
    next: u32,
    page: Cursor<Vec<u8>>,
}

impl Read for Pages<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.page.fill_buf()?.is_empty() && self.next <= self.database.page_count {
            let Some(page) = self.database.page(self.next) else {
                return Ok(0);
            };
            self.page = Cursor::new(page);
            self.next = self.next.saturating_add(1);
        }
        self.page.read(buffer)
    }
}
