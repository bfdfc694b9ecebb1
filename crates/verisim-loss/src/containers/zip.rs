//! The files in a zip archive.

use std::io::{self, Read};

use flate2::read::DeflateDecoder;
use lzma_rust2::LzmaReader;
use rawzip::{CompressionMethod, RECOMMENDED_BUFFER_SIZE, ReaderAt, ZipLocator};

use super::WINDOW_BYTES_MAX;
use super::budget::Budget;
use crate::content::Content;

/// What starting a decoder is taken to cost, so that a great many empty files are a bomb too.
const MEMBER_BYTES: u64 = 1024;

struct Source<'a>(&'a dyn Content);

impl ReaderAt for Source<'_> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.read_at(buffer, offset)
    }
}

pub(super) fn for_each_member(
    content: &dyn Content,
    bytes_max: u64,
    mut visit: impl FnMut(&[u8], &mut dyn Read) -> io::Result<()>,
) -> io::Result<()> {
    // Members may overlap, so what is read of the archive is bounded as well as what it gives.
    let budget = Budget::new(bytes_max);
    let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
    let archive = ZipLocator::new()
        .locate_in_reader(Source(content), &mut buffer, content.size())
        .map_err(|(_, error)| io::Error::other(error))?;

    let mut records = archive.entries(&mut buffer);
    while let Some(record) = records.next_entry().map_err(io::Error::other)? {
        if record.is_dir() {
            continue;
        }
        if record.flags().is_encrypted() {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let member = archive
            .get_entry(record.wayfinder())
            .map_err(io::Error::other)?;
        budget.spend(MEMBER_BYTES)?;
        budget.spend(record.compressed_size_hint().min(content.size()))?;
        let unpacked: Box<dyn Read> = match record.compression_method() {
            CompressionMethod::STORE => Box::new(member.reader()),
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(member.reader())),
            CompressionMethod::BZIP2 => Box::new(bzip2_rs::DecoderReader::new(member.reader())),
            CompressionMethod::LZMA => {
                let size = record.uncompressed_size_hint();
                // Its decoder sets up a window as large as the member claims to be.
                budget.spend(size.min(WINDOW_BYTES_MAX.into()) / 2)?;
                Box::new(lzma_reader(member.reader(), size)?)
            }
            _ => return Err(io::ErrorKind::Unsupported.into()),
        };
        visit(
            record.file_path().as_ref(),
            &mut member.verifying_reader(unpacked),
        )?;
    }
    Ok(())
}

/// The member starts with a version and a length of two bytes each, the properties, and the size of the window.
fn lzma_reader(packed: impl Read, size: u64) -> io::Result<impl Read> {
    let mut packed = io::BufReader::new(packed);
    let mut header = [0; 9];
    packed.read_exact(&mut header)?;
    let [_, _, _, _, properties, window @ ..] = header;
    let window = u32::from_le_bytes(window);
    if window > WINDOW_BYTES_MAX {
        return Err(io::ErrorKind::OutOfMemory.into());
    }
    LzmaReader::new_with_props(packed, size, properties, window, None)
}
