//! A gzipped file stands for what is inside it.

use std::io::{self, Read};

use flate2::bufread::MultiGzDecoder;

use super::kind::Kind;
use crate::content::{self, Content, Stream};

const MAGIC: [u8; 2] = [0x1f, 0x8b];
/// An archive is unpacked to this many times its size, which stops a bomb and no real text.
const EXPANSION_MAX: u64 = 200;

pub(super) struct Gzip;

impl Kind for Gzip {
    fn unpack<'a>(&self, archive: &'a dyn Content) -> Option<Stream<'a>> {
        if content::start(archive) != Some(MAGIC) {
            return None;
        }
        let bytes_max = archive.size().saturating_mul(EXPANSION_MAX);
        let decoder = MultiGzDecoder::new(content::stream(archive));
        let sound_part = SoundPart(Some(decoder));
        Some(content::buffered(sound_part.take(bytes_max), bytes_max))
    }
}

/// Ends where the archive is cut short or damaged, since nothing after that can be had from it.
struct SoundPart<R>(Option<R>);

impl<R: Read> Read for SoundPart<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(decoder) = &mut self.0 else {
            return Ok(0);
        };
        match decoder.read(buffer) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => {
                self.0 = None;
                Ok(0)
            }
            result => result,
        }
    }
}
