//! DSSE: what is signed, and the JSON envelope that carries it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};

use base64::alphabet::{STANDARD, URL_SAFE};
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::{BASE64_STANDARD, Engine};
use base64::write::EncoderWriter;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::key::Signature;
use crate::statement::Statement;
use crate::{EVENT_BYTES_MAX, Problem, PublicKey};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";

/// The largest statement in base64, with room for signatures and a proof.
pub(crate) const JSON_BYTES_MAX: usize = EVENT_BYTES_MAX / 3 * 4 + (1 << 20);

/// Bounds the work that one envelope can ask for.
const SIGNATURES_MAX: usize = 16;

const ANY_PADDING: GeneralPurposeConfig =
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);

/// DSSE allows either alphabet.
const DECODERS: [GeneralPurpose; 2] = [
    GeneralPurpose::new(&STANDARD, ANY_PADDING),
    GeneralPurpose::new(&URL_SAFE, ANY_PADDING),
];

/// A payload in DSSE's pre-authentication encoding, so that signing and storing share one buffer.
pub(crate) struct Message {
    bytes: Vec<u8>,
    payload_start: usize,
}

impl Message {
    /// The payload is the concatenation of `parts`.
    pub(crate) fn new(parts: &[&[u8]]) -> Self {
        let mut message = Self::awaiting(parts.iter().map(|part| part.len()).sum());
        parts
            .iter()
            .for_each(|part| message.bytes.extend_from_slice(part));
        message
    }

    fn from_base64(payload: &str) -> Result<Self, Problem> {
        let mut message = Self::awaiting(payload.trim_end_matches('=').len() * 3 / 4);
        decode_onto(&mut message.bytes, payload)?;
        Ok(message)
    }

    fn awaiting(length: usize) -> Self {
        let prefix = format!("DSSEv1 {} {PAYLOAD_TYPE} {length} ", PAYLOAD_TYPE.len());
        // The base64 decoder asks for up to three bytes more than it writes.
        let mut bytes = Vec::with_capacity(prefix.len() + length + 3);
        bytes.extend_from_slice(prefix.as_bytes());
        Self {
            bytes,
            payload_start: prefix.len(),
        }
    }

    pub(crate) fn signed_bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn payload(&self) -> &[u8] {
        &self.bytes[self.payload_start..]
    }
}

/// A message and the Ed25519 signatures that came with it, end to end.
pub(crate) struct Signed {
    pub(crate) message: Message,
    pub(crate) signatures: Vec<u8>,
    /// The `keyid` of each, where they come from an envelope. Release 0.1.0 wrote none.
    pub(crate) key_ids: Vec<Option<String>>,
}

impl Signed {
    /// Checks that the keys which the statement names have signed it. They are not yet trusted.
    pub(crate) fn verify(&self) -> Result<Statement<'_>, Problem> {
        let statement = Statement::parse(self.message.payload()).map_err(Problem::malformed)?;
        let signers = [Some(statement.predicate.key), statement.predicate.next_key];
        let all_signed = signers
            .into_iter()
            .flatten()
            .all(|key| self.is_signed_by(key.into()));
        if all_signed {
            Ok(statement)
        } else {
            Err(Problem::BadSignature)
        }
    }

    fn is_signed_by(&self, key: PublicKey) -> bool {
        let signatures = self.signatures.chunks(size_of::<Signature>());
        signatures
            .take(SIGNATURES_MAX)
            .enumerate()
            .any(|(position, signature)| {
                // DSSE takes an id for a hint. Holding it to the key leaves no byte of an envelope unchecked.
                let id = self.key_ids.get(position).and_then(Option::as_deref);
                id.is_none_or(|id| id.is_empty() || id == key.to_string())
                    && key.verifies(self.message.signed_bytes(), signature)
            })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Envelope<'a> {
    #[serde(borrow)]
    payload_type: Cow<'a, str>,
    #[serde(borrow)]
    payload: Cow<'a, str>,
    #[serde(borrow)]
    signatures: Vec<EnvelopeSignature<'a>>,
}

#[derive(Deserialize)]
struct EnvelopeSignature<'a> {
    #[serde(borrow)]
    sig: Cow<'a, str>,
    keyid: Option<String>,
    /// Ours have none.
    #[serde(flatten)]
    other_fields: BTreeMap<String, IgnoredAny>,
}

impl Envelope<'_> {
    pub(crate) fn decode(&self) -> Result<Signed, Problem> {
        if self.payload_type != PAYLOAD_TYPE {
            return Err(Problem::malformed(format!(
                "its payload type is not {PAYLOAD_TYPE}"
            )));
        }
        if self.signatures.len() > SIGNATURES_MAX {
            return Err(Problem::malformed(format!(
                "it has more than {SIGNATURES_MAX} signatures"
            )));
        }
        let (mut signatures, mut key_ids) = (Vec::new(), Vec::new());
        for signature in &self.signatures {
            let mut bytes = Vec::new();
            decode_onto(&mut bytes, &signature.sig)?;
            // Others may have countersigned, with any algorithm.
            if let Ok(bytes) = Signature::try_from(bytes)
                && signature.other_fields.is_empty()
            {
                signatures.extend(bytes);
                key_ids.push(signature.keyid.clone());
            }
        }
        Ok(Signed {
            message: Message::from_base64(&self.payload)?,
            signatures,
            key_ids,
        })
    }
}

/// Each `keyid` is the fingerprint of the key that the statement names for that signature.
pub(crate) fn write(output: &mut impl Write, payload: &[u8], signatures: &[u8]) -> io::Result<()> {
    write!(output, r#"{{"payloadType":"{PAYLOAD_TYPE}","payload":""#)?;
    let mut encoder = EncoderWriter::new(output, &BASE64_STANDARD);
    encoder.write_all(payload)?;
    let output = encoder.finish()?;
    output.write_all(br#"","signatures":["#)?;
    // A damaged event is copied as it is, for the verifier to name.
    let keys = Statement::parse(payload).map_or([None; 2], |statement| {
        [Some(statement.predicate.key), statement.predicate.next_key]
    });
    for (position, signature) in signatures.chunks(size_of::<Signature>()).enumerate() {
        let comma = if position == 0 { "" } else { "," };
        let key = keys.get(position).copied().flatten().map(PublicKey::from);
        let id = key.map(|key| key.to_string()).unwrap_or_default();
        write!(
            output,
            r#"{comma}{{"keyid":"{id}","sig":"{}"}}"#,
            BASE64_STANDARD.encode(signature)
        )?;
    }
    output.write_all(b"]}")
}

fn decode_onto(bytes: &mut Vec<u8>, text: &str) -> Result<(), Problem> {
    let length = bytes.len();
    let decoded = DECODERS.iter().any(|decoder| {
        bytes.truncate(length);
        decoder.decode_vec(text, bytes).is_ok()
    });
    if decoded {
        Ok(())
    } else {
        Err(Problem::malformed("its base64 is damaged"))
    }
}
