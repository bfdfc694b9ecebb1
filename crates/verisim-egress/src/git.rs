//! The parts of git's protocol that say what a client wants; see gitprotocol-pack(5).

use gix_packetline::PacketLineRef;
use gix_packetline::decode::{self, Stream};

use crate::RefUpdate;
use crate::client::Parsed;
use crate::fault::Fault;

pub(crate) const RECEIVE_PACK: &str = "git-receive-pack";
pub(crate) const UPLOAD_PACK: &str = "git-upload-pack";
/// Begins a packet that a client shows as an error: in answer to its request, and to its commands.
pub(crate) const ERROR: &str = "ERR ";
pub(crate) const ERROR_BAND: &str = "\x03";
const LENGTH_DIGITS: usize = 4;
/// SHA-1 and SHA-256.
const ID_DIGITS: [usize; 2] = [40, 64];
const MESSAGE_CHARS_MAX: usize = 4096;

/// The first packet of a `git://` connection.
pub(crate) enum Request {
    Fetch,
    /// To the repository at this path.
    Push(String),
    Other,
}

/// Whether `bytes` begin as such a packet does.
pub(crate) fn is_request(bytes: &[u8]) -> bool {
    match bytes.split_at_checked(LENGTH_DIGITS) {
        Some((length, rest)) => {
            length.iter().all(u8::is_ascii_hexdigit) && rest.starts_with(b"git-")
        }
        None => false,
    }
}

impl Request {
    pub(crate) fn parse(bytes: &[u8]) -> Parsed<Self> {
        let Some((packet, length)) = packet(bytes)? else {
            return Ok(None);
        };
        let text = String::from_utf8_lossy(packet.as_slice().unwrap_or_default());
        let command = text.split('\0').next().unwrap_or_default();
        let request = match command.split_once(' ') {
            // A server of another protocol could take a second line for a command.
            Some((UPLOAD_PACK, _)) if !text.contains(['\r', '\n']) => Self::Fetch,
            Some((RECEIVE_PACK, path)) => Self::Push(path.into()),
            _ => Self::Other,
        };
        Ok(Some((request, length)))
    }
}

/// The commands with which a push begins, or `None` if their end has not come yet.
pub(crate) fn updates(mut bytes: &[u8]) -> Result<Option<Vec<RefUpdate>>, Fault> {
    let mut updates = Vec::new();
    let mut certificate: Option<String> = None;
    loop {
        let Some((packet, length)) = packet(bytes)? else {
            return Ok(None);
        };
        bytes = &bytes[length..];
        let text = match packet {
            PacketLineRef::Flush => break,
            PacketLineRef::Data(data) => String::from_utf8_lossy(data),
            _ => return Err(unreadable()),
        };
        // Capabilities follow the NUL.
        let text = text.split('\0').next().unwrap_or_default();
        let line = text.strip_suffix('\n').unwrap_or(text);
        match &mut certificate {
            Some(_) if line == "push-cert-end" => {
                // A signed push has its commands among the certificate's lines.
                updates.extend(
                    certificate
                        .take()
                        .unwrap_or_default()
                        .split('\n')
                        .filter_map(update),
                );
            }
            Some(lines) => lines.push_str(text),
            None if line == "push-cert" => certificate = Some(String::new()),
            None if line.starts_with("shallow ") => {}
            None => updates.push(update(line).ok_or_else(unreadable)?),
        }
    }
    match certificate {
        Some(_) => Err(unreadable()),
        None => Ok(Some(updates)),
    }
}

/// A packet with this `prefix`, which git shows to its user.
pub(crate) fn error_packet(prefix: &str, message: &str) -> Vec<u8> {
    let message: String = message.chars().take(MESSAGE_CHARS_MAX).collect();
    let length = LENGTH_DIGITS + prefix.len() + message.len();
    format!("{length:04x}{prefix}{message}").into()
}

fn packet(bytes: &[u8]) -> Parsed<PacketLineRef<'_>> {
    match decode::streaming(bytes).map_err(|_| unreadable())? {
        Stream::Complete {
            line,
            bytes_consumed,
        } => Ok(Some((line, bytes_consumed))),
        Stream::Incomplete { .. } => Ok(None),
    }
}

fn update(line: &str) -> Option<RefUpdate> {
    let (old, rest) = line.split_once(' ')?;
    let (new, reference) = rest.split_once(' ')?;
    let is_id =
        |id: &str| ID_DIGITS.contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    if !is_id(old) || !is_id(new) {
        return None;
    }
    let unless_zero = |id: &str| {
        id.bytes()
            .any(|digit| digit != b'0')
            .then(|| id.to_ascii_lowercase())
    };
    Some(RefUpdate {
        reference: reference.into(),
        old: unless_zero(old),
        new: unless_zero(new),
    })
}

fn unreadable() -> Fault {
    Fault::malformed("it is not git's protocol")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packets(lines: &[&str]) -> Vec<u8> {
        let mut bytes: Vec<u8> = lines
            .iter()
            .flat_map(|line| error_packet("", line))
            .collect();
        bytes.extend(b"0000");
        bytes
    }

    #[test]
    fn a_deletion_is_found_in_a_plain_a_shallow_and_a_signed_push() {
        let (old, zero) = ("A".repeat(40), "0".repeat(40));
        let command = format!("{old} {zero} refs/heads/x");
        let (start, end) = command.split_at(9);
        let pushes = [
            packets(&[&format!("{command}\0 report-status")]),
            packets(&[&format!("shallow {old}"), &format!("{command}\n")]),
            packets(&[
                "push-cert\0 atomic",
                "nonce 1\n",
                "\n",
                start,
                end,
                "\n",
                "push-cert-end\n",
            ]),
        ];
        let wanted = RefUpdate {
            reference: "refs/heads/x".into(),
            old: Some("a".repeat(40)),
            new: None,
        };
        for push in pushes {
            assert_eq!(updates(&push).unwrap(), Some(vec![wanted.clone()]));
            for length in 0..push.len() {
                assert_eq!(updates(&push[..length]).unwrap(), None);
            }
        }
    }

    #[test]
    fn what_is_not_understood_is_refused() {
        let unended = packets(&["push-cert", "\n"]);
        for push in [
            &packets(&["a b c"]),
            &unended,
            &b"0001"[..],
            b"0003",
            b"0004",
            b"PACK",
            b"ffff",
        ] {
            assert!(updates(push).is_err(), "{}", push.escape_ascii());
        }
    }
}
