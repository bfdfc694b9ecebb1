//! Takes the fields of a binary format off the front of a slice. Each method gives `None` past the end.

pub(crate) struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    pub(crate) fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// An unsigned number of at most eight bytes, the most significant first.
    pub(crate) fn number(&mut self, width: usize) -> Option<u64> {
        let mut number = 0;
        for &byte in self.bytes(width)? {
            number = number << 8 | u64::from(byte);
        }
        Some(number)
    }

    /// The same, for a length or an offset.
    pub(crate) fn size(&mut self, width: usize) -> Option<usize> {
        self.number(width)?.try_into().ok()
    }
}
