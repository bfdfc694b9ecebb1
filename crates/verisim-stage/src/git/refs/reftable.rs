//! Refs and reflogs in a stack of reftables, in which a later table overrides an earlier one.
//!
//! A table is a header, blocks of refs, indexes that are not needed here, compressed blocks of reflog entries, and a
//! footer. Git refuses a stack with a missing or damaged table, so such a stack holds nothing.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;

use flate2::bufread::ZlibDecoder;
use gix_hash::ObjectId;

use super::records::{LogEntry, Records, Value};
use crate::fields::Fields;
use crate::view::Outlook;

const TABLES_MAX: usize = 512;
/// No more than this is read or inflated of one table's refs, or of its reflogs.
const SECTION_BYTES_MAX: usize = 256 << 20;
const KEY_BYTES_MAX: usize = 8192;
/// A block starts with its type and three bytes of length.
const BLOCK_HEADER_BYTES: usize = 4;
/// After its copy of the header, the footer has five positions and a checksum.
const FOOTER_TAIL_BYTES: usize = 44;
/// The key of a reflog entry is the ref's name, a zero, and an update's number.
const LOG_KEY_TAIL_BYTES: usize = 9;

/// Keys with their values. `None` deletes the key from earlier tables.
type Updates<T> = Vec<(Vec<u8>, Option<T>)>;

/// Reads only as far as the name's place, since a table may have a million refs.
pub(super) fn find(view: Outlook<'_>, directory: &Path, name: &str) -> Option<Value> {
    for table in open_stack(view, directory)?.iter().rev() {
        for (key, value) in table.refs(Some(name.as_bytes()))? {
            if key == name.as_bytes() {
                return value;
            }
        }
    }
    None
}

pub(super) fn read_all(view: Outlook<'_>, directory: &Path) -> Option<Records> {
    let mut refs = BTreeMap::new();
    let mut log = BTreeMap::new();
    for table in open_stack(view, directory)? {
        refs.extend(table.refs(None)?);
        log.extend(table.log()?);
    }
    let mut records = Records::default();
    for (name, value) in refs {
        if let Some(value) = value {
            records
                .refs
                .insert(String::from_utf8_lossy(&name).into_owned(), value);
        }
    }
    records.log.extend(log.into_values().flatten());
    Some(records)
}

/// The oldest table first.
fn open_stack(view: Outlook<'_>, directory: &Path) -> Option<Vec<Table>> {
    let directory = directory.join("reftable");
    let list = String::from_utf8(view.read(&directory.join("tables.list"))?).ok()?;
    let mut tables = Vec::new();
    for name in list.lines().filter(|name| !name.is_empty()) {
        if name.contains('/') || tables.len() == TABLES_MAX {
            return None;
        }
        tables.push(Table::open(view.open(&directory.join(name))?)?);
    }
    Some(tables)
}

struct Table {
    file: File,
    header_bytes: usize,
    id_bytes: usize,
    /// Zero if blocks are not padded.
    block_bytes: usize,
    /// Zero if there are no reflog entries, or nothing else.
    log_position: usize,
    footer_position: usize,
}

impl Table {
    fn open(file: File) -> Option<Self> {
        let start = read_at(&file, 0, 28)?;
        let (header_bytes, id_bytes) = match (&start[..5], &start[24..]) {
            (b"REFT\x01", _) => (24, 20),
            (b"REFT\x02", b"sha1") => (28, 20),
            (b"REFT\x02", b"s256") => (28, 32),
            _ => return None,
        };
        let size = usize::try_from(file.metadata().ok()?.len()).ok()?;
        let footer_bytes = header_bytes + FOOTER_TAIL_BYTES;
        let footer_position = size.checked_sub(footer_bytes)?;
        let footer = read_at(&file, footer_position, footer_bytes)?;
        let (checked, checksum) = footer.split_last_chunk()?;
        if crc32fast::hash(checked) != u32::from_be_bytes(*checksum) {
            return None;
        }
        let mut positions = Fields::new(checked.strip_prefix(&start[..header_bytes])?);
        // Those of the refs' index, and of the blocks of objects and their index.
        positions.bytes(3 * 8)?;
        Some(Self {
            file,
            header_bytes,
            id_bytes,
            block_bytes: Fields::new(&start[5..]).size(3)?,
            log_position: positions.size(8)?,
            footer_position,
        })
    }

    /// The refs in the order of their names, up to the block in which `last` would be.
    fn refs(&self, last: Option<&[u8]>) -> Option<Updates<Value>> {
        let mut refs = Vec::new();
        // The first block counts the file's header as its own.
        let mut start = 0;
        let mut position = self.header_bytes;
        while position < self.footer_position {
            let header = read_at(&self.file, position, BLOCK_HEADER_BYTES)?;
            if header[0] != b'r' {
                break;
            }
            let end = start + Fields::new(&header[1..]).size(3)?;
            if end > SECTION_BYTES_MAX {
                return None;
            }
            let body = position + BLOCK_HEADER_BYTES;
            let block = read_at(&self.file, body, end.checked_sub(body)?)?;
            refs.extend(parse_block(&block, |fields, _, kind| {
                self.parse_ref(fields, kind)
            })?);
            if let (Some(last), Some((key, _))) = (last, refs.last())
                && key[..] >= *last
            {
                break;
            }
            let is_padded = read_at(&self.file, end, 1)? == [0];
            start = if is_padded {
                end.max(start + self.block_bytes)
            } else {
                end
            };
            position = start;
        }
        Some(refs)
    }

    fn log(&self) -> Option<Updates<LogEntry>> {
        let position = self.log_position.max(self.header_bytes);
        let length = self.footer_position.checked_sub(position)?;
        if length == 0 || read_at(&self.file, position, 1)? != b"g" {
            return Some(Vec::new());
        }
        let section = read_at(&self.file, position, length)?;
        let mut rest = &section[..];
        let mut entries = Vec::new();
        let mut bytes_left = SECTION_BYTES_MAX;
        while rest.starts_with(b"g") {
            let mut block = Vec::new();
            let mut decoder = ZlibDecoder::new(rest.get(BLOCK_HEADER_BYTES..)?);
            let mut limited = decoder.by_ref().take(bytes_left as u64 + 1);
            bytes_left = bytes_left.checked_sub(limited.read_to_end(&mut block).ok()?)?;
            rest = decoder.into_inner();
            entries.extend(parse_block(&block, |fields, key, kind| {
                self.parse_log_entry(fields, key, kind)
            })?);
        }
        Some(entries)
    }

    /// The outer `None` is damage, and the inner a deletion.
    fn parse_ref(&self, fields: &mut Fields<'_>, kind: usize) -> Option<Option<Value>> {
        let _update = varint(fields)?;
        match kind {
            0 => Some(None),
            1 => Some(self.id(fields)?.map(Value::Id)),
            2 => {
                let tag = self.id(fields)?;
                let _peeled = self.id(fields)?;
                Some(tag.map(Value::Id))
            }
            3 => {
                let target = String::from_utf8_lossy(string(fields)?).into_owned();
                Some(Some(Value::Symbolic(target)))
            }
            _ => None,
        }
    }

    /// The outer `None` is damage, and the inner a deletion.
    fn parse_log_entry(
        &self,
        fields: &mut Fields<'_>,
        key: &[u8],
        kind: usize,
    ) -> Option<Option<LogEntry>> {
        if kind == 0 {
            return Some(None);
        }
        let name = &key[..key.len().checked_sub(LOG_KEY_TAIL_BYTES)?];
        let old = self.id(fields)?;
        let new = self.id(fields)?;
        let _committer = string(fields)?;
        let _email = string(fields)?;
        let seconds = varint(fields)?.try_into().ok()?;
        let _zone = fields.bytes(2)?;
        let _message = string(fields)?;
        Some(Some(LogEntry {
            reference: String::from_utf8_lossy(name).into_owned(),
            old,
            new,
            seconds,
        }))
    }

    /// The inner `None` is the id of zeros.
    fn id(&self, fields: &mut Fields<'_>) -> Option<Option<ObjectId>> {
        let id = ObjectId::try_from(fields.bytes(self.id_bytes)?).ok()?;
        Some((!id.is_null()).then_some(id))
    }
}

/// A block is records, a table for binary search, and that table's length. A record's key shares its start with the
/// key before it.
fn parse_block<T>(
    block: &[u8],
    parse_value: impl Fn(&mut Fields<'_>, &[u8], usize) -> Option<Option<T>>,
) -> Option<Updates<T>> {
    let (rest, count) = block.split_last_chunk()?;
    let table_bytes = 3 * usize::from(u16::from_be_bytes(*count));
    let mut fields = Fields::new(&rest[..rest.len().checked_sub(table_bytes)?]);
    let mut records = Vec::new();
    let mut key = Vec::new();
    while !fields.is_empty() {
        key.truncate(varint(&mut fields)?);
        let length_and_kind = varint(&mut fields)?;
        key.extend(fields.bytes(length_and_kind >> 3)?);
        if key.len() > KEY_BYTES_MAX {
            return None;
        }
        let value = parse_value(&mut fields, &key, length_and_kind & 7)?;
        records.push((key.clone(), value));
    }
    Some(records)
}

/// Seven bits to a byte, the most significant first, with one added for each byte that another follows.
fn varint(fields: &mut Fields<'_>) -> Option<usize> {
    let mut byte = fields.byte()?;
    let mut value = usize::from(byte & 0x7f);
    while byte & 0x80 != 0 {
        byte = fields.byte()?;
        value = value.checked_add(1)?.checked_mul(0x80)? | usize::from(byte & 0x7f);
    }
    Some(value)
}

fn string<'a>(fields: &mut Fields<'a>) -> Option<&'a [u8]> {
    let length = varint(fields)?;
    fields.bytes(length)
}

fn read_at(file: &File, position: usize, length: usize) -> Option<Vec<u8>> {
    if length > SECTION_BYTES_MAX {
        return None;
    }
    let mut bytes = vec![0; length];
    file.read_exact_at(&mut bytes, position as u64).ok()?;
    Some(bytes)
}
