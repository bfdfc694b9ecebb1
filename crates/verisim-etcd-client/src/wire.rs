//! etcd's messages as its gateway spells them: bytes in base64, numbers in strings, and zeros left out.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

/// More than the tags, lengths and numbers that protobuf puts around one comparison or operation.
const FRAMING_BYTES: usize = 28;

/// One key, or a range of keys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    start: Vec<u8>,
    /// As etcd has it: empty for one key, and a zero byte for no end.
    end: Vec<u8>,
}

/// A key as it is stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct KeyValue {
    /// Its name.
    #[serde(deserialize_with = "bytes")]
    pub key: Vec<u8>,
    /// Its value.
    #[serde(deserialize_with = "bytes")]
    pub value: Vec<u8>,
    /// The revision of its last write.
    #[serde(deserialize_with = "number")]
    pub mod_revision: i64,
    /// Its lease, or 0.
    #[serde(deserialize_with = "number")]
    pub lease: i64,
}

/// Some keys of a span, in order.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Page {
    header: Header,
    /// The keys.
    #[serde(default)]
    pub kvs: Vec<KeyValue>,
    #[serde(default)]
    pub(crate) more: bool,
}

/// What a member believes.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Status {
    header: Header,
    #[serde(default, deserialize_with = "number")]
    leader: u64,
}

/// A condition of a transaction.
#[derive(Clone, Debug)]
pub enum Compare {
    /// The key was last written at this revision; for 0, it does not exist.
    WrittenAt(Vec<u8>, i64),
    /// The key exists and has this value.
    Holds(Vec<u8>, Vec<u8>),
    /// No key that the span has now was written after this revision. Deletions go unseen.
    NoneWrittenAfter(Span, i64),
}

/// A step of a transaction.
#[derive(Clone, Debug)]
pub enum Operation {
    /// Writes a key and its value, under a lease unless that is 0.
    Put(Vec<u8>, Vec<u8>, i64),
    /// Removes keys.
    Delete(Span),
    /// Reads a key at a revision, and drops the answer.
    ReadAt(Vec<u8>, i64),
    /// A transaction within this one.
    Txn(Txn),
}

/// A transaction.
#[derive(Clone, Debug, Default)]
pub struct Txn {
    /// The conditions.
    pub compare: Vec<Compare>,
    /// What is done if all hold.
    pub success: Vec<Operation>,
    /// What is done otherwise.
    pub failure: Vec<Operation>,
}

/// How a transaction went.
#[derive(Clone, Copy, Debug, Deserialize)]
#[non_exhaustive]
pub struct TxnReply {
    header: Header,
    /// Whether its conditions held.
    #[serde(default)]
    pub succeeded: bool,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Header {
    #[serde(deserialize_with = "number")]
    pub(crate) cluster_id: u64,
    #[serde(deserialize_with = "number")]
    member_id: u64,
    #[serde(deserialize_with = "number")]
    revision: i64,
}

/// The answer to a transaction of reads.
#[derive(Deserialize)]
pub(crate) struct Reads {
    pub(crate) responses: Vec<Read>,
}

#[derive(Deserialize)]
pub(crate) struct Read {
    pub(crate) response_range: Page,
}

#[derive(Deserialize)]
pub(crate) struct Lease {
    /// Negative once it has expired.
    #[serde(default, rename = "TTL", deserialize_with = "number")]
    pub(crate) seconds_left: i64,
}

impl Span {
    /// One key.
    pub fn key(key: impl Into<Vec<u8>>) -> Self {
        Self {
            start: key.into(),
            end: Vec::new(),
        }
    }

    /// Every key that begins with `prefix`.
    pub fn prefix(prefix: impl Into<Vec<u8>>) -> Self {
        let start = prefix.into();
        let end = match start.iter().rposition(|&byte| byte < u8::MAX) {
            Some(last) => [&start[..last], &[start[last] + 1]].concat(),
            None => vec![0],
        };
        Self {
            start: if start.is_empty() { vec![0] } else { start },
            end,
        }
    }

    /// The key, or the first that the range could have.
    pub fn start(&self) -> &[u8] {
        &self.start
    }

    /// Whether it is one key and no range.
    pub fn is_key(&self) -> bool {
        self.end.is_empty()
    }

    /// Whether `key` lies in it.
    pub fn contains(&self, key: &[u8]) -> bool {
        match self.end.as_slice() {
            [] => key == self.start,
            [0] => key >= self.start(),
            end => key >= self.start() && key < end,
        }
    }

    pub(crate) fn after(&self, key: &[u8]) -> Self {
        Self {
            start: [key, &[0]].concat(),
            end: self.end.clone(),
        }
    }

    pub(crate) fn json(&self) -> Value {
        let mut json = json!({ "key": encode(&self.start) });
        if !self.is_key() {
            json["range_end"] = encode(&self.end).into();
        }
        json
    }

    fn bytes(&self) -> usize {
        self.start.len() + self.end.len()
    }
}

impl Page {
    /// The newest revision that the member had, whichever was asked for.
    pub fn revision(&self) -> i64 {
        self.header.revision
    }

    /// The id of the cluster that answered.
    pub fn cluster(&self) -> u64 {
        self.header.cluster_id
    }
}

impl Status {
    /// The member's id.
    pub fn member(self) -> u64 {
        self.header.member_id
    }

    /// The id of the member that it follows, if any.
    pub fn leader(self) -> Option<u64> {
        Some(self.leader).filter(|&id| id != 0)
    }
}

impl Compare {
    fn json(&self) -> Value {
        let (mut json, result, revision) = match self {
            Self::Holds(key, value) => {
                return json!({ "key": encode(key), "target": "VALUE", "result": "EQUAL", "value": encode(value) });
            }
            Self::WrittenAt(key, revision) => (json!({ "key": encode(key) }), "EQUAL", *revision),
            Self::NoneWrittenAfter(span, revision) => {
                (span.json(), "LESS", revision.saturating_add(1))
            }
        };
        json["target"] = "MOD".into();
        json["result"] = result.into();
        json["mod_revision"] = revision.to_string().into();
        json
    }

    /// At least its size in etcd's own encoding.
    pub fn bytes(&self) -> usize {
        match self {
            Self::WrittenAt(key, _) => FRAMING_BYTES + key.len(),
            Self::Holds(key, value) => FRAMING_BYTES + key.len() + value.len(),
            Self::NoneWrittenAfter(span, _) => FRAMING_BYTES + span.bytes(),
        }
    }
}

impl Operation {
    fn json(&self) -> Value {
        match self {
            Self::Put(key, value, lease) => json!({
                "request_put": { "key": encode(key), "value": encode(value), "lease": lease.to_string() }
            }),
            Self::Delete(span) => json!({ "request_delete_range": span.json() }),
            Self::ReadAt(key, revision) => json!({
                "request_range": { "key": encode(key), "revision": revision.to_string(), "count_only": true }
            }),
            Self::Txn(txn) => json!({ "request_txn": txn.json() }),
        }
    }

    /// At least its size in etcd's own encoding.
    pub fn bytes(&self) -> usize {
        FRAMING_BYTES
            + match self {
                Self::Put(key, value, _) => key.len() + value.len(),
                Self::Delete(span) => span.bytes(),
                Self::ReadAt(key, _) => key.len(),
                Self::Txn(txn) => txn.bytes(),
            }
    }
}

impl Txn {
    /// At least its size in etcd's own encoding.
    pub fn bytes(&self) -> usize {
        let operations = self
            .success
            .iter()
            .chain(&self.failure)
            .map(Operation::bytes);
        self.compare
            .iter()
            .map(Compare::bytes)
            .chain(operations)
            .sum()
    }

    pub(crate) fn json(&self) -> Value {
        let list = |operations: &[Operation]| operations.iter().map(Operation::json).collect();
        let parts: [(_, Value); 3] = [
            ("compare", self.compare.iter().map(Compare::json).collect()),
            ("success", list(&self.success)),
            ("failure", list(&self.failure)),
        ];
        parts.into_iter().collect()
    }
}

impl TxnReply {
    /// The cluster's revision afterwards.
    pub fn revision(self) -> i64 {
        self.header.revision
    }
}

fn encode(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

fn bytes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD
        .decode(String::deserialize(deserializer)?)
        .map_err(D::Error::custom)
}

fn number<'de, D: Deserializer<'de>, N: std::str::FromStr>(deserializer: D) -> Result<N, D::Error> {
    String::deserialize(deserializer)?
        .parse()
        .map_err(|_| D::Error::custom("a number is malformed"))
}

#[cfg(test)]
mod tests {
    use super::Span;

    #[test]
    fn a_prefix_spans_exactly_the_keys_that_begin_with_it() {
        let keys: [&[u8]; 9] = [
            b"\0",
            b"a",
            b"a/",
            b"a/x",
            b"a0",
            b"a\xff",
            b"a\xff\xff",
            b"b",
            b"\xff\x01",
        ];
        for prefix in keys.into_iter().chain([b"".as_slice(), b"\xff"]) {
            for key in keys {
                assert_eq!(
                    Span::prefix(prefix).contains(key),
                    key.starts_with(prefix),
                    "{prefix:?} {key:?}"
                );
            }
        }
    }
}
