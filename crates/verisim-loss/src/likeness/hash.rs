//! The hash by which lines and words are known. Ledgers store these hashes, so they must never change.

/// A hash of the bytes so far, by FNV-1a.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Hasher(u64);

impl Default for Hasher {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }
}

impl Hasher {
    pub(super) fn add(&mut self, byte: u8) {
        self.0 = (self.0 ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    }

    /// The state as it is, to be combined with others before it is mixed.
    pub(super) fn state(self) -> u64 {
        self.0
    }

    pub(super) fn finish(self) -> u64 {
        mix(self.0)
    }
}

/// Spreads the bits, since a sample selects by the highest or the lowest of them.
pub(super) fn mix(hash: u64) -> u64 {
    let hash = (hash ^ (hash >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    hash ^ (hash >> 29)
}

/// The half of a hash that is stored.
pub(crate) fn shortened(hash: u64) -> u32 {
    (hash >> 32) as u32
}

/// Every control character but the tab ends a line, which gives binary files lines too.
pub(super) fn ends_line(byte: u8) -> bool {
    byte.is_ascii_control() && byte != b'\t'
}

/// White space is no part of a line's hash.
pub(super) fn of_line(line: &[u8]) -> u64 {
    let mut hasher = Hasher::default();
    for &byte in line {
        if !byte.is_ascii_whitespace() {
            hasher.add(byte);
        }
    }
    hasher.finish()
}
