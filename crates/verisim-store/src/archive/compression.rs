//! Compresses one version of a file, alone or as its difference from another.

use std::io::{self, Read, Write};

/// No larger file is archived, since both versions must be in memory.
pub(crate) const CONTENT_BYTES_MAX: u64 = 128 << 20;
const LEVEL: i32 = 3;
/// A window this wide spans both versions.
const WINDOW_LOG_MAX: u32 = 28;
const WINDOW_LOG_MIN: u32 = 10;

pub(super) fn compress(content: &[u8], base: Option<&[u8]>) -> io::Result<Vec<u8>> {
    let Some(base) = base else {
        return zstd::bulk::compress(content, LEVEL);
    };
    let span = (base.len() + content.len()).next_power_of_two().ilog2();
    let mut encoder = zstd::Encoder::with_ref_prefix(Vec::new(), LEVEL, base)?;
    encoder.set_pledged_src_size(Some(content.len() as u64))?;
    encoder.window_log(span.clamp(WINDOW_LOG_MIN, WINDOW_LOG_MAX))?;
    encoder.long_distance_matching(true)?;
    encoder.write_all(content)?;
    encoder.finish()
}

/// Stops after `size` bytes, whatever damaged `data` says.
pub(super) fn decompress(data: &[u8], base: Option<&[u8]>, size: u64) -> io::Result<Vec<u8>> {
    let mut decoder = zstd::Decoder::with_ref_prefix(data, base.unwrap_or_default())?;
    decoder.window_log_max(WINDOW_LOG_MAX)?;
    let mut content = Vec::with_capacity(size.min(CONTENT_BYTES_MAX) as usize);
    decoder.take(size).read_to_end(&mut content)?;
    Ok(content)
}
