//! Reads what is inside an archive or a compressed file, within a budget that stops a bomb.
//!
//! A file that is too large gives [`io::ErrorKind::FileTooLarge`], and one that needs a password or a rare method
//! gives [`io::ErrorKind::Unsupported`]. Any other error means that it is broken.

mod budget;
mod zip;

use std::io::{self, Read};

use self::budget::Budget;
use crate::content::{self, COMPARED_BYTES_MAX, Content};

/// A container is unpacked to this many times its size, which stops a bomb and hardly any real file.
const EXPANSION_MAX: u64 = 100;
/// So much is unpacked from a container of any size.
const UNPACKED_BYTES_MIN: u64 = 16 << 20;
/// The memory that a decoder may ask for. It is enough for `xz -9` and `zstd --long`.
const WINDOW_BYTES_MAX: u32 = 128 << 20;

const TAR_BLOCK_BYTES: usize = 512;
const TAR_MAGIC_AT: usize = 257;

/// Is given the name and the content of each file in a container. A compressed file has one, with no name.
pub(crate) type Visit<'a> = &'a mut dyn FnMut(&[u8], &mut dyn Read) -> io::Result<()>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Gzip,
    Xz,
    Lzma,
    Bzip2,
    Zstd,
    Zip,
    Tar,
}

/// Whether `content` starts as an archive or a compressed file does.
pub fn is_container(content: &dyn Content) -> bool {
    Format::of(content).is_some()
}

impl Format {
    pub(crate) fn of(content: &dyn Content) -> Option<Self> {
        Self::starting_with(&content::head(content, TAR_BLOCK_BYTES).ok()?)
    }

    pub(crate) fn starting_with(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            // It has no magic, but xz writes these properties, and leaves the length open.
            [
                0x5d,
                0,
                0,
                _,
                _,
                0xff,
                0xff,
                0xff,
                0xff,
                0xff,
                0xff,
                0xff,
                0xff,
                ..,
            ] => Some(Self::Lzma),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, 0x41 | 0x72, ..] => Some(Self::Bzip2),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Some(Self::Zip),
            _ if is_tar(head) => Some(Self::Tar),
            _ => None,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip file",
            Self::Xz => "xz file",
            Self::Lzma => "lzma file",
            Self::Bzip2 => "bzip2 file",
            Self::Zstd => "zstd file",
            Self::Zip => "zip archive",
            Self::Tar => "tar archive",
        }
    }
}

/// How much is unpacked from `container`, unless more is known to be in it.
pub(crate) fn unpacked_bytes_max(container: &dyn Content) -> u64 {
    let expanded = container.size().saturating_mul(EXPANSION_MAX);
    expanded.clamp(UNPACKED_BYTES_MIN, COMPARED_BYTES_MAX)
}

/// Whether `error` leaves open whether the container is sound.
pub(crate) fn is_inconclusive(error: &io::Error) -> bool {
    use io::ErrorKind::{FileTooLarge, OutOfMemory, Unsupported};
    matches!(error.kind(), FileTooLarge | OutOfMemory | Unsupported)
}

/// Visits each file in `content`, or `content` itself if it is no container. Containers within it stay closed,
/// but for a compressed tar archive. Every member is read to its end, so that its checksum is checked.
pub(crate) fn for_each_member(
    content: &dyn Content,
    bytes_max: u64,
    visit: Visit<'_>,
) -> io::Result<()> {
    let budget = Budget::new(bytes_max);
    let mut visit_whole = |name: &[u8], member: &mut dyn Read| {
        let mut member = budget.limit(member);
        visit(name, &mut member)?;
        drain(&mut member)
    };
    let packed = content::stream(content);
    let mut unpacked: Box<dyn Read> = match Format::of(content) {
        Some(Format::Zip) => return zip::for_each_member(content, bytes_max, &mut visit_whole),
        Some(Format::Gzip) => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
        Some(Format::Xz) => Box::new(lzma_rust2::XzReader::new_mem_limit(
            packed,
            true,
            WINDOW_BYTES_MAX >> 10,
        )),
        Some(Format::Lzma) => Box::new(lzma_rust2::LzmaReader::new_mem_limit(
            packed,
            WINDOW_BYTES_MAX >> 10,
            None,
        )?),
        Some(Format::Bzip2) => Box::new(bzip2_rs::DecoderReader::new(packed)),
        Some(Format::Zstd) => {
            let mut decoder = zstd::Decoder::with_buffer(packed)?;
            decoder.window_log_max(WINDOW_BYTES_MAX.ilog2())?;
            Box::new(decoder)
        }
        Some(Format::Tar) | None => packed,
    };

    let mut head = Vec::new();
    unpacked
        .by_ref()
        .take(TAR_BLOCK_BYTES as u64)
        .read_to_end(&mut head)?;
    let mut whole = head.as_slice().chain(unpacked);
    if !is_tar(&head) {
        return visit_whole(b"", &mut whole);
    }
    // Headers and padding are in no member, so they have a budget of their own.
    let with_headers = Budget::new(bytes_max.saturating_mul(2));
    for_each_in_tar(with_headers.limit(&mut whole), &mut visit_whole)
}

fn for_each_in_tar(stream: impl Read, visit: Visit<'_>) -> io::Result<()> {
    let mut archive = tar::Archive::new(stream);
    for entry in archive.entries()? {
        let entry = entry?;
        let kind = entry.header().entry_type();
        if !kind.is_file() && !kind.is_gnu_sparse() {
            continue;
        }
        let name = entry.path_bytes().into_owned();
        let size = entry.size();
        let mut member = entry.take(size);
        visit(&name, &mut member)?;
        if member.limit() > 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    drain(&mut archive.into_inner())
}

/// The magic of POSIX, or that of GNU.
fn is_tar(head: &[u8]) -> bool {
    let magic = head.get(TAR_MAGIC_AT..).unwrap_or_default();
    magic.starts_with(b"ustar\0") || magic.starts_with(b"ustar  \0")
}

fn drain(stream: &mut impl Read) -> io::Result<()> {
    io::copy(stream, &mut io::sink())?;
    Ok(())
}
