//! DSSE: what is signed, and the JSON envelope that carries it.

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";

/// A payload in DSSE's pre-authentication encoding, so that signing and storing share one buffer.
pub(crate) struct Message {
    bytes: Vec<u8>,
    payload_start: usize,
}

impl Message {
    /// The payload is the concatenation of `parts`.
    pub(crate) fn new(parts: &[&[u8]]) -> Self {
        let length: usize = parts.iter().map(|part| part.len()).sum();
        let prefix = format!("DSSEv1 {} {PAYLOAD_TYPE} {length} ", PAYLOAD_TYPE.len());
        let mut bytes = Vec::with_capacity(prefix.len() + length);
        bytes.extend_from_slice(prefix.as_bytes());
        parts.iter().for_each(|part| bytes.extend_from_slice(part));
        Self { bytes, payload_start: prefix.len() }
    }

    pub(crate) fn signed_bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn payload(&self) -> &[u8] {
        &self.bytes[self.payload_start..]
    }
}
