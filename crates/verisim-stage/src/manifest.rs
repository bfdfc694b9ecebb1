//! Stored lists: JSON Lines, of which the first gives the format's version.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::error::Context;

const FORMAT_VERSION: u32 = 1;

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
    let write = || -> std::io::Result<()> {
        let mut file = BufWriter::new(File::create(&temporary)?);
        serde_json::to_writer(
            &mut file,
            &Header {
                version: FORMAT_VERSION,
                count: items.len(),
                rest: header,
            },
        )?;
        for item in items {
            file.write_all(b"\n")?;
            serde_json::to_writer(&mut file, &item)?;
        }
        file.flush()?;
        std::fs::rename(&temporary, path)
    };
    write().doing("write", path)
}

pub(crate) fn read<H: DeserializeOwned, T: DeserializeOwned>(
    path: &Path,
) -> Result<(H, Vec<T>), Error> {
    let invalid = |reason: String| Error::Format {
        path: path.into(),
        reason,
    };
    let mut lines = BufReader::new(File::open(path).doing("open", path)?).lines();
    let first = lines
        .next()
        .transpose()
        .doing("read", path)?
        .unwrap_or_default();
    let Header {
        version,
        count,
        rest,
    } = serde_json::from_str::<Header<serde_json::Value>>(&first)
        .map_err(|error| invalid(error.to_string()))?;
    if version != FORMAT_VERSION {
        return Err(invalid(format!("its format has version {version}")));
    }
    let parse = |line: std::io::Result<String>| {
        serde_json::from_str(&line.doing("read", path)?).map_err(|error| invalid(error.to_string()))
    };
    let items: Vec<T> = lines.map(parse).collect::<Result<_, _>>()?;
    if items.len() != count {
        return Err(invalid("it is incomplete".into()));
    }
    Ok((
        serde_json::from_value(rest).map_err(|error| invalid(error.to_string()))?,
        items,
    ))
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
