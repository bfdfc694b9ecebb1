//! Stored lists: JSON Lines, of which the first gives the format's version.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Error};

/// Version 1 named no workspace, and did not say which displaced files are the user's.
const FORMAT_VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Header<T> {
    version: u32,
    /// Exposes a file that was cut short.
    count: usize,
    #[serde(flatten)]
    rest: T,
}

/// Replaces `path` atomically.
pub(crate) fn write<T: Serialize>(
    path: &Path,
    header: &impl Serialize,
    items: impl ExactSizeIterator<Item = T>,
) -> Result<(), Error> {
    let temporary = path.with_extension("part");
    let write = || -> io::Result<()> {
        let mut file = BufWriter::new(File::create(&temporary)?);
        encode(&mut file, header, items)?;
        file.flush()?;
        std::fs::rename(&temporary, path)
    };
    write().doing("write", path)
}

/// Replaces `path` so that a power loss leaves the old text or the new.
pub(crate) fn replace(path: &Path, text: &[u8]) -> Result<(), Error> {
    let temporary = path.with_extension("part");
    let write = || -> io::Result<()> {
        let mut file = File::create(&temporary)?;
        file.write_all(text)?;
        file.sync_data()?;
        std::fs::rename(&temporary, path)
    };
    write().doing("write", path)
}

pub(crate) fn encode<T: Serialize>(
    mut output: impl Write,
    header: &impl Serialize,
    items: impl ExactSizeIterator<Item = T>,
) -> io::Result<()> {
    let header = Header {
        version: FORMAT_VERSION,
        count: items.len(),
        rest: header,
    };
    serde_json::to_writer(&mut output, &header)?;
    for item in items {
        output.write_all(b"\n")?;
        serde_json::to_writer(&mut output, &item)?;
    }
    Ok(())
}

pub(crate) fn read<H: DeserializeOwned, T: DeserializeOwned>(
    path: &Path,
) -> Result<(H, Vec<T>), Error> {
    let file = File::open(path).doing("open", path)?;
    decode(BufReader::new(file), path)
}

/// `path` is for messages.
pub(crate) fn decode<H: DeserializeOwned, T: DeserializeOwned>(
    input: impl BufRead,
    path: &Path,
) -> Result<(H, Vec<T>), Error> {
    let mut lines = input.lines();
    let first = match lines.next() {
        Some(line) => line.doing("read", path)?,
        None => String::new(),
    };
    // The version is checked first, since another may have other fields.
    let header: Header<serde_json::Value> =
        serde_json::from_str(&first).map_err(|error| invalid(path, error))?;
    if !(1..=FORMAT_VERSION).contains(&header.version) {
        return Err(invalid(
            path,
            format!("its format has version {}", header.version),
        ));
    }

    let mut items = Vec::new();
    for line in lines {
        let line = line.doing("read", path)?;
        items.push(serde_json::from_str(&line).map_err(|error| invalid(path, error))?);
    }
    if items.len() != header.count {
        return Err(invalid(path, "it is incomplete"));
    }
    let rest = serde_json::from_value(header.rest).map_err(|error| invalid(path, error))?;
    Ok((rest, items))
}

fn invalid(path: &Path, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::Format {
        path: path.into(),
        source: cause.into(),
    }
}

/// A path that serialises whether or not it is UTF-8.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredPath(#[serde(with = "path")] pub(crate) std::path::PathBuf);

/// A path as a string, or as a list of bytes where it is not UTF-8.
pub(crate) mod path {
    use std::ffi::OsString;
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Spelling {
        Text(String),
        Bytes(Vec<u8>),
    }

    pub(crate) fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        match path.to_str() {
            Some(text) => text.serialize(serializer),
            None => path.as_os_str().as_bytes().serialize(serializer),
        }
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<PathBuf, D::Error> {
        Ok(match Spelling::deserialize(deserializer)? {
            Spelling::Text(text) => text.into(),
            Spelling::Bytes(bytes) => OsString::from_vec(bytes).into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error;

    #[test]
    fn a_manifest_that_does_not_parse_keeps_the_parsers_error_as_its_source() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "{\"version\": 1, \"count\": 1}\n[").unwrap();

        let error = super::read::<serde_json::Value, u32>(file.path()).unwrap_err();

        assert!(error.source().unwrap().is::<serde_json::Error>());
    }
}
