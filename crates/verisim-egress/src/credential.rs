//! A secret that the proxy holds, so that commands need only its placeholder.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use memchr::memmem;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// Masking a shorter value would spoil ordinary text.
const VALUE_BYTES_MIN: usize = 8;
const VALUE_BYTES_MAX: usize = 16 << 10;
const BASIC: &[u8] = b"Basic ";
const RESERVED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// The value of one variable, for the hosts that it is bound to.
#[derive(Clone)]
pub struct Credential {
    pub(crate) variable: String,
    value: String,
    pub(crate) needs_tls: bool,
}

impl Credential {
    /// What [`Credential::new`] asks of a value.
    pub const REQUIREMENT: &str = "one line of 8 bytes to 16 KiB";

    /// It is sent only over TLS. `None` if `value` does not meet the [requirement](Credential::REQUIREMENT).
    pub fn new(variable: &str, value: &str) -> Option<Self> {
        let has_room = (VALUE_BYTES_MIN..=VALUE_BYTES_MAX).contains(&value.len());
        if !has_room || value.contains(char::is_control) {
            return None;
        }
        Some(Self {
            variable: variable.into(),
            value: value.into(),
            needs_tls: true,
        })
    }

    /// Lets it go over plain HTTP too.
    #[must_use]
    pub fn without_tls(self) -> Self {
        Self {
            needs_tls: false,
            ..self
        }
    }

    /// What commands see in `variable`. It is no secret, and none is a part of another.
    pub fn placeholder(variable: &str) -> String {
        format!("{}{variable}-here", verisim_secret::PLACEHOLDER_START)
    }

    /// A header's value with the secret in it, if it has the placeholder: as it is, or in a Basic login.
    pub(crate) fn put_into(&self, header: &[u8]) -> Option<Vec<u8>> {
        if let Some(replaced) = self.replace(header) {
            return Some(replaced);
        }
        let (scheme, encoded) = header.split_at_checked(BASIC.len())?;
        if !scheme.eq_ignore_ascii_case(BASIC) {
            return None;
        }
        let login = BASE64_STANDARD.decode(encoded.trim_ascii()).ok()?;
        let encoded = BASE64_STANDARD.encode(self.replace(&login)?);
        Some([BASIC, encoded.as_bytes()].concat())
    }

    /// The ways in which a server may repeat the value.
    pub(crate) fn spellings(&self) -> Vec<Vec<u8>> {
        let in_json = self.value.replace('\\', r"\\").replace('"', "\\\"");
        let mut spellings = vec![
            self.value.clone(),
            utf8_percent_encode(&self.value, RESERVED_IN_URLS).to_string(),
            in_json.replace('/', r"\/"),
            in_json,
        ];
        // In Base64 its letters depend on how many bytes come before it. Those at its edges depend on its neighbours.
        for shift in 0..3 {
            let shifted = [&[0; 2][..shift], self.value.as_bytes()].concat();
            let own_letters = (shift * 8).div_ceil(6)..shifted.len() * 8 / 6;
            for engine in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
                spellings.push(engine.encode(&shifted)[own_letters.clone()].into());
            }
        }
        spellings.into_iter().map(String::into_bytes).collect()
    }

    /// Only the first, so that a head cannot be made to grow without bound.
    fn replace(&self, text: &[u8]) -> Option<Vec<u8>> {
        let placeholder = Self::placeholder(&self.variable);
        let start = memmem::find(text, placeholder.as_bytes())?;
        let rest = &text[start + placeholder.len()..];
        Some([&text[..start], self.value.as_bytes(), rest].concat())
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential")
            .field("variable", &self.variable)
            .finish_non_exhaustive()
    }
}
