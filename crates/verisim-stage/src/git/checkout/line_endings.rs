//! When git writes CRLF for the LF of a blob.

use gix_object::bstr::ByteSlice;

use super::attributes::State;
use crate::git::config;
use crate::git::settings::Settings;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum LineEndings {
    #[default]
    AsStored,
    Crlf,
    /// Only if the blob looks like text, and has no carriage return yet.
    CrlfIfText,
}

impl LineEndings {
    /// From the attributes of these names. `crlf` is the older name of `text`.
    pub(super) fn of(text: &State, crlf: &State, eol: &State, settings: &Settings<'_>) -> Self {
        let is_understood = |state: &&State| match state {
            State::Set | State::Unset => true,
            State::Value(value) => value == "auto" || value == "input",
            State::Unspecified => false,
        };
        let text = [text, crlf]
            .into_iter()
            .find(is_understood)
            .unwrap_or(&State::Unspecified);
        if *text == State::Unset {
            return Self::AsStored;
        }
        let converted = match text.value() {
            Some("auto") => Self::CrlfIfText,
            _ => Self::Crlf,
        };
        match (eol.value(), text.value()) {
            (Some("crlf"), _) => return converted,
            (Some("lf"), _) | (_, Some("input")) => return Self::AsStored,
            _ => {}
        }

        let autocrlf = settings.value("core.autocrlf").unwrap_or_default();
        let core_eol = settings.value("core.eol").unwrap_or_default();
        match text {
            State::Unspecified if config::is_true(autocrlf) => Self::CrlfIfText,
            State::Unspecified => Self::AsStored,
            _ if config::is_true(autocrlf) => converted,
            _ if autocrlf.eq_ignore_ascii_case("input") => Self::AsStored,
            _ if core_eol.eq_ignore_ascii_case("crlf") => converted,
            _ => Self::AsStored,
        }
    }

    pub(super) fn apply(self, blob: Vec<u8>) -> Vec<u8> {
        match self {
            Self::AsStored => blob,
            Self::CrlfIfText if blob.contains(&b'\r') || looks_binary(&blob) => blob,
            Self::Crlf | Self::CrlfIfText => blob.replace("\r\n", "\n").replace("\n", "\r\n"),
        }
    }
}

/// `text` with LF for each CRLF, if it has any.
pub(super) fn without_returns(text: &[u8]) -> Option<Vec<u8>> {
    text.find("\r\n")?;
    Some(text.replace("\r\n", "\n"))
}

/// Git allows text one control character for every 128 others, no zero, and DOS's mark at the end.
fn looks_binary(blob: &[u8]) -> bool {
    let blob = blob.strip_suffix(b"\x1a").unwrap_or(blob);
    let mut printable = 0;
    let mut control = 0;
    for byte in blob {
        match byte {
            0 => return true,
            b'\n' => {}
            b'\x08' | b'\t' | b'\x0c' | b'\x1b' => printable += 1,
            _ if byte.is_ascii_control() => control += 1,
            _ => printable += 1,
        }
    }
    control > printable / 128
}
