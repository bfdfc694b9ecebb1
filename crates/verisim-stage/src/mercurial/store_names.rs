//! The names under which a store keeps each file's history. They are made to suit every file system.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use gix_object::bstr::ByteSlice;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

/// A longer name is shortened, and made unique by its hash.
const NAME_BYTES_MAX: usize = 120;
const SHORT_DIRECTORY_BYTES_MAX: usize = 8;
const SHORT_DIRECTORIES_BYTES_MAX: usize = 68;

/// The store's file for `name`, such as `data/README.i`, where the store has `fncache` and `dotencode`.
pub(super) fn encode(name: &[u8]) -> PathBuf {
    // No directory may be mistaken for a revlog.
    let name = name
        .replace(".hg/", ".hg.hg/")
        .replace(".i/", ".i.hg/")
        .replace(".d/", ".d.hg/");
    encode_listed(&name)
}

/// The same for a name as `fncache` lists it, which has its directories renamed already.
pub(super) fn encode_listed(name: &[u8]) -> PathBuf {
    let parts: Vec<Vec<u8>> = name.split_str("/").map(reversible_part).collect();
    let mut encoded = parts.join(&b'/');
    if encoded.len() > NAME_BYTES_MAX {
        encoded = shortened(name);
    }
    OsString::from_vec(encoded).into()
}

fn shortened(name: &[u8]) -> Vec<u8> {
    let lower_case = name.to_ascii_lowercase();
    let mut parts: Vec<Vec<u8>> = lower_case
        .split_str("/")
        .skip(1)
        .map(portable_part)
        .collect();
    let file_name = parts.pop().unwrap_or_default();

    let mut directories = Vec::new();
    for mut part in parts {
        part.truncate(SHORT_DIRECTORY_BYTES_MAX);
        if let Some(last @ (b'.' | b' ')) = part.last_mut() {
            *last = b'_';
        }
        if directories.len() + part.len() > SHORT_DIRECTORIES_BYTES_MAX {
            break;
        }
        directories.extend(part);
        directories.push(b'/');
    }

    let hash = hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, name));
    let extension = &file_name[file_name.rfind(".").unwrap_or(file_name.len())..];
    let used = b"dh/".len() + directories.len() + hash.len() + extension.len();
    let room = NAME_BYTES_MAX.saturating_sub(used).min(file_name.len());
    [
        b"dh/",
        &directories[..],
        &file_name[..room],
        hash.as_bytes(),
        extension,
    ]
    .concat()
}

fn reversible_part(part: &[u8]) -> Vec<u8> {
    let mut lower_case = Vec::new();
    for &byte in part {
        if byte.is_ascii_uppercase() || byte == b'_' {
            lower_case.push(b'_');
        }
        lower_case.push(byte.to_ascii_lowercase());
    }
    portable_part(&lower_case)
}

/// Escapes what Windows would refuse or change.
fn portable_part(part: &[u8]) -> Vec<u8> {
    let stem = part.split_str(".").next().unwrap_or_default();
    let is_device = matches!(
        stem,
        b"aux"
            | b"con"
            | b"prn"
            | b"nul"
            | [b'c', b'o', b'm', b'1'..=b'9']
            | [b'l', b'p', b't', b'1'..=b'9']
    );
    let mut portable = Vec::new();
    for (position, &byte) in part.iter().enumerate() {
        let is_at_edge = position == 0 || position + 1 == part.len();
        let is_refused = !(b' '..=b'}').contains(&byte) || b"\\:*?\"<>|".contains(&byte);
        if is_refused || (is_at_edge && b". ".contains(&byte)) || (is_device && position == 2) {
            portable.extend(format!("~{byte:02x}").bytes());
        } else {
            portable.push(byte);
        }
    }
    portable
}
