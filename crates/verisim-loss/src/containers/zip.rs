//! The files in a zip archive.

use std::io::{self, Read};

use flate2::read::DeflateDecoder;
use rawzip::{CompressionMethod, RECOMMENDED_BUFFER_SIZE, ReaderAt, ZipLocator};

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
            _ => return Err(io::ErrorKind::Unsupported.into()),
        };
        visit(
            record.file_path().as_ref(),
            &mut member.verifying_reader(unpacked),
        )?;
    }
    Ok(())
}
