//! The in-toto statement: the bytes that are signed, hashed and stored.

use std::borrow::Cow;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::draft::too_large;
use crate::envelope::Message;
use crate::lineage::Transition;
use crate::tree::Hash;
use crate::{Draft, EVENT_BYTES_MAX, Error, PublicKey};

const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "urn:verisim:event:v1";

/// The start of the year 10000, which RFC 3339 cannot write.
const UNIX_SECONDS_END: u64 = 253_402_300_800;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Statement<'a> {
    #[serde(rename = "_type")]
    statement_type: &'a str,
    #[serde(borrow)]
    pub(crate) subject: Vec<Subject<'a>>,
    predicate_type: &'a str,
    #[serde(borrow)]
    pub(crate) predicate: Predicate<'a>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Subject<'a> {
    #[serde(borrow)]
    pub(crate) name: Cow<'a, str>,
    pub(crate) digest: Digest,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Digest {
    pub(crate) sha256: Hex,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Predicate<'a> {
    pub(crate) log: &'a str,
    pub(crate) index: u64,
    pub(crate) time: &'a str,
    pub(crate) previous: Hex,
    pub(crate) key: Hex,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) next_key: Option<Hex>,
    #[serde(borrow)]
    pub(crate) kind: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) change: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) scope: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub(crate) paths: Cow<'a, [String]>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub(crate) state: Option<Transition<'a>>,
    /// The caller's own JSON. [`encode`] splices it in, which spares parsing it again.
    #[serde(borrow, skip_serializing)]
    pub(crate) data: &'a RawValue,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Hex(#[serde(with = "hex")] pub(crate) [u8; 32]);

impl From<Hex> for PublicKey {
    fn from(Hex(bytes): Hex) -> Self {
        Self::from_bytes(bytes)
    }
}

/// Where an event stands in its log.
pub(crate) struct Position<'a> {
    pub(crate) origin: &'a str,
    pub(crate) index: u64,
    pub(crate) previous: Hash,
    pub(crate) key: PublicKey,
    pub(crate) next_key: Option<PublicKey>,
    pub(crate) state: Option<Transition<'a>>,
}

impl<'a> Statement<'a> {
    pub(crate) fn parse(payload: &'a [u8]) -> Result<Self, String> {
        let text = str::from_utf8(payload).map_err(|cause| cause.to_string())?;
        let statement: Self = serde_json::from_str(text).map_err(|cause| cause.to_string())?;
        if (statement.statement_type, statement.predicate_type) != (STATEMENT_TYPE, PREDICATE_TYPE)
        {
            return Err(format!(
                "it is not an in-toto statement of the type {PREDICATE_TYPE}"
            ));
        }
        statement.predicate.time()?;
        Ok(statement)
    }
}

impl Predicate<'_> {
    pub(crate) fn time(&self) -> Result<SystemTime, String> {
        humantime::parse_rfc3339(self.time).map_err(|cause| cause.to_string())
    }
}

pub(crate) fn encode(draft: &Draft, position: &Position<'_>) -> Result<Message, Error> {
    let data = draft.predicate.as_ref().map_err(Error::unrecordable)?;
    let time = rfc3339(draft.time.unwrap_or_else(SystemTime::now))?;
    let statement = Statement {
        statement_type: STATEMENT_TYPE,
        subject: subjects(draft, position),
        predicate_type: PREDICATE_TYPE,
        predicate: Predicate {
            log: position.origin,
            index: position.index,
            time: &time,
            previous: Hex(position.previous),
            key: Hex(*position.key.as_bytes()),
            next_key: position.next_key.map(|key| Hex(*key.as_bytes())),
            kind: Cow::Borrowed(&draft.kind),
            change: draft.change.as_deref().map(Cow::Borrowed),
            scope: draft.scope.as_deref().map(Cow::Borrowed),
            paths: Cow::Borrowed(&draft.paths),
            state: position.state.clone(),
            data: RawValue::NULL,
        },
    };
    let closed = serde_json::to_vec(&statement).map_err(Error::unrecordable)?;
    let (open, closing_braces) = closed.split_at(closed.len() - 2);
    let parts = [open, br#","data":"#, data, closing_braces];
    if parts.iter().map(|part| part.len()).sum::<usize>() > EVENT_BYTES_MAX {
        return Err(Error::unrecordable(too_large()));
    }
    Ok(Message::new(&parts))
}

/// In-toto wants a subject, so an event that names none is about the history that it extends.
fn subjects<'a>(draft: &'a Draft, position: &Position<'_>) -> Vec<Subject<'a>> {
    let subject = |name, hash| Subject {
        name: Cow::Borrowed(name),
        digest: Digest { sha256: Hex(hash) },
    };
    if draft.subjects.is_empty() {
        return vec![subject("previous-event", position.previous)];
    }
    draft
        .subjects
        .iter()
        .map(|(name, hash)| subject(name, *hash))
        .collect()
}

fn rfc3339(time: SystemTime) -> Result<String, Error> {
    match time.duration_since(UNIX_EPOCH) {
        Ok(age) if age.as_secs() < UNIX_SECONDS_END => {
            Ok(humantime::format_rfc3339_micros(time).to_string())
        }
        _ => Err(Error::unrecordable(
            "its time is not between the years 1970 and 9999; set the clock",
        )),
    }
}
