//! Whether a file of a common binary format is whole.
//!
//! Only the frame is checked: lengths, checksums and end marks. A text tool or a cut breaks those, and checking them
//! takes one pass and no memory, where decoding the picture could take any amount of both.

use memchr::memmem;

/// A PDF file's last bytes say where its index is.
const PDF_TRAILER_BYTES: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Png,
    Jpeg,
    Gif,
    Bmp,
    /// WebP, WAV and AVI.
    Riff,
    /// MP4, QuickTime, HEIF and AVIF.
    MediaBoxes,
    Pdf,
    Parquet,
}

impl Format {
    pub(super) fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x89, b'P', b'N', b'G', ..] => Some(Self::Png),
            [0xff, 0xd8, 0xff, ..] => Some(Self::Jpeg),
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some(Self::Gif),
            [
                b'R',
                b'I',
                b'F',
                b'F',
                _,
                _,
                _,
                _,
                b'W' | b'A',
                b'E' | b'A' | b'V',
                ..,
            ] => Some(Self::Riff),
            [b'B', b'M', _, _, _, _, 0, 0, 0, 0, ..] => Some(Self::Bmp),
            [0, _, _, _, b'f', b't', b'y', b'p', ..] => Some(Self::MediaBoxes),
            [b'%', b'P', b'D', b'F', b'-', ..] => Some(Self::Pdf),
            [b'P', b'A', b'R', b'1', 0x15, ..] => Some(Self::Parquet),
            _ => None,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Png => "PNG image",
            Self::Jpeg => "JPEG image",
            Self::Gif => "GIF image",
            Self::Bmp => "BMP image",
            Self::Riff | Self::MediaBoxes => "media file",
            Self::Pdf => "PDF document",
            Self::Parquet => "Parquet file",
        }
    }

    pub(super) fn is_sound(self, file: &[u8]) -> bool {
        let checked = match self {
            Self::Png => check_png(file),
            Self::Jpeg => check_jpeg(file),
            Self::Gif => check_gif(file),
            Self::Bmp => check_bmp(file),
            Self::Riff => check_riff(file),
            Self::MediaBoxes => check_boxes(file),
            Self::Pdf => check_pdf(file),
            Self::Parquet => check_parquet(file),
        };
        checked.is_some()
    }
}

fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

fn require(holds: bool) -> Option<()> {
    holds.then_some(())
}

/// Chunks of a length, a type, data and a checksum.
fn check_png(file: &[u8]) -> Option<()> {
    let mut rest = file.strip_prefix(b"\x89PNG\r\n\x1a\n")?;
    loop {
        let length = u32::from_be_bytes(take(&mut rest)?) as usize;
        let chunk = rest.split_off(..length.checked_add(4)?)?;
        require(crc32fast::hash(chunk) == u32::from_be_bytes(take(&mut rest)?))?;
        if chunk.starts_with(b"IEND") {
            return Some(());
        }
    }
}

/// Segments of a marker and a length, up to the first scan. The end marker is somewhere after that.
fn check_jpeg(file: &[u8]) -> Option<()> {
    const START_OF_SCAN: u8 = 0xda;
    let mut rest = file.get(2..)?;
    loop {
        while rest.starts_with(&[0xff, 0xff]) {
            rest = &rest[1..];
        }
        let [0xff, marker] = take(&mut rest)? else {
            return None;
        };
        let length = usize::from(u16::from_be_bytes(take(&mut rest)?));
        rest = rest.get(length.checked_sub(2)?..)?;
        if marker == START_OF_SCAN {
            return require(memmem::rfind(rest, &[0xff, 0xd9]).is_some());
        }
    }
}

/// Images and extensions, each a chain of short blocks, up to a trailer.
fn check_gif(file: &[u8]) -> Option<()> {
    let palette_bytes = |flags: u8| {
        if flags & 0x80 == 0 {
            0
        } else {
            6 << (flags & 7)
        }
    };
    let mut rest = file.get(13 + palette_bytes(*file.get(10)?)..)?;
    loop {
        match take(&mut rest)? {
            [b';'] => return Some(()),
            [b'!'] => rest = rest.get(1..)?,
            [b','] => rest = rest.get(10 + palette_bytes(*rest.get(8)?)..)?,
            _ => return None,
        }
        while let [length @ 1..=255] = take(&mut rest)? {
            rest = rest.get(usize::from(length)..)?;
        }
    }
}

/// The header has the length of the file.
fn check_bmp(file: &[u8]) -> Option<()> {
    let length = u32::from_le_bytes(take(&mut file.get(2..)?)?);
    require(file.len() == length as usize)
}

/// The header has the length of all that follows, but for a byte of padding.
fn check_riff(file: &[u8]) -> Option<()> {
    let mut rest = file.get(4..)?;
    let length = u32::from_le_bytes(take(&mut rest)?);
    // What was written to a pipe could not be given its length.
    require(rest.len().abs_diff(length as usize) <= 1 || length == u32::MAX)
}

/// Boxes, each with its length, up to the last byte.
fn check_boxes(mut rest: &[u8]) -> Option<()> {
    while !rest.is_empty() {
        let mut header = rest;
        let length = match u32::from_be_bytes(take(&mut header)?) {
            0 => return Some(()),
            1 => u64::from_be_bytes(take(&mut header.get(4..)?)?),
            length => length.into(),
        };
        require(length >= 8)?;
        rest = rest.get(usize::try_from(length).ok()?..)?;
    }
    Some(())
}

/// The trailer has the offset of the index, which is a table or an object.
fn check_pdf(file: &[u8]) -> Option<()> {
    let trailer = &file[file.len().saturating_sub(PDF_TRAILER_BYTES)..];
    let keyword_at = memmem::rfind(trailer, b"startxref")?;
    let mut fields = str::from_utf8(&trailer[keyword_at..])
        .ok()?
        .split_ascii_whitespace();
    let offset: usize = fields.nth(1)?.parse().ok()?;

    let index = file.get(offset..)?.trim_ascii_start();
    let mut fields = index
        .split(u8::is_ascii_whitespace)
        .filter(|field| !field.is_empty());
    let is_object = fields.nth(2).is_some_and(|field| field.starts_with(b"obj"));
    require(offset == 0 || index.starts_with(b"xref") || is_object)
}

/// The footer ends with its length and the magic.
fn check_parquet(file: &[u8]) -> Option<()> {
    let (rest, length) = file.strip_suffix(b"PAR1")?.split_last_chunk()?;
    require((u32::from_le_bytes(*length) as usize) < rest.len())
}
