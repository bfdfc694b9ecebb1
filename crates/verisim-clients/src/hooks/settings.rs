//! Reads and replaces a client's settings files, as people save them.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use encoding_rs::UTF_8;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use serde_json::Value;

use crate::error::{Error, Result};

const BYTES_MAX: u64 = 4 << 20;

/// The text of a settings file. One that is missing is empty.
pub(super) struct Document<'a> {
    file: &'a Path,
    /// What decoding has dropped from the start: a byte order mark, or nothing.
    mark: Vec<u8>,
    text: String,
}

/// The content of a file: TOML if its name says so, and otherwise JSON.
pub(super) fn read(file: &Path) -> Result<Value> {
    let document = Document::open(file)?;
    if file.extension() == Some("toml".as_ref()) {
        return document.toml();
    }
    Ok(document.json()?.to_serde_value().unwrap_or_default())
}

impl<'a> Document<'a> {
    pub(super) fn open(file: &'a Path) -> Result<Self> {
        let unreadable = |error: io::Error| {
            let message = format!("{file:?} cannot be read: {error}; save it as UTF-8 JSON");
            Error::new(message).caused_by(error)
        };
        let bytes = read_bytes(file).map_err(unreadable)?;
        let (text, encoding, is_malformed) = UTF_8.decode(&bytes);
        // A client would not find hooks in a file of another encoding, even though we could.
        if is_malformed || encoding != UTF_8 {
            return Err(unreadable(io::Error::other(
                "stream did not contain valid UTF-8",
            )));
        }
        Ok(Self {
            file,
            mark: bytes[..bytes.len() - text.len()].to_vec(),
            text: text.into_owned(),
        })
    }

    /// A tree that keeps comments and layout.
    pub(super) fn json(&self) -> Result<CstRootNode> {
        let options = ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            ..ParseOptions::default()
        };
        CstRootNode::parse(&self.text, &options).map_err(|error| {
            Error::new(format!("{:?} is not JSON: {error}; mend it", self.file)).caused_by(error)
        })
    }

    fn toml(&self) -> Result<Value> {
        toml::from_str(&self.text).map_err(|error| {
            let message = format!("{:?} is not TOML: {}; mend it", self.file, error.message());
            Error::new(message).caused_by(error)
        })
    }

    /// The whole file as it would be with this text.
    pub(super) fn with_text(&self, text: &str) -> String {
        format!("{}{text}", String::from_utf8_lossy(&self.mark))
    }

    /// The whole file, or `None` if there is none.
    pub(super) fn content(&self) -> Option<String> {
        self.file.exists().then(|| self.with_text(&self.text))
    }
}

/// Gives the file this content, whole or not at all, or with `None` removes it.
pub(super) fn write(file: &Path, content: Option<&str>) -> Result<()> {
    let real = follow_link(file);
    let result = match content {
        Some(content) => replace(&real, content.as_bytes()),
        None => fs::remove_file(real),
    };
    result.map_err(|error| {
        let message = format!("cannot write {file:?}: {error}; check its permissions");
        Error::new(message).caused_by(error)
    })
}

/// The directories that [`write`] would make for `file`, the deepest first.
pub(super) fn missing_directories(file: &Path) -> Vec<PathBuf> {
    let real = follow_link(file);
    let missing = real.ancestors().skip(1).take_while(|above| !above.exists());
    missing.map(Path::to_path_buf).collect()
}

fn read_bytes(file: &Path) -> io::Result<Vec<u8>> {
    let metadata = match fs::metadata(file) {
        Ok(metadata) => metadata,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Vec::new());
        }
        Err(error) => return Err(error),
    };
    if !metadata.is_file() || metadata.len() > BYTES_MAX {
        return Err(io::Error::other("it is not a file of at most 4 MiB"));
    }
    fs::read(file)
}

/// Settings are often links into a repository of dot-files, where the file may not exist yet.
fn follow_link(file: &Path) -> PathBuf {
    if let Ok(real) = file.canonicalize() {
        return real;
    }
    match file.read_link() {
        Ok(target) => file.with_file_name("").join(target),
        Err(_) => file.to_path_buf(),
    }
}

fn replace(file: &Path, content: &[u8]) -> io::Result<()> {
    if let Some(directory) = file.parent() {
        fs::create_dir_all(directory)?;
    }
    let draft = file.with_extension(format!("verisim-{}", std::process::id()));
    let result = write_and_rename(&draft, file, content);
    if result.is_err() {
        let _ = fs::remove_file(&draft);
    }
    result
}

fn write_and_rename(draft: &Path, file: &Path, content: &[u8]) -> io::Result<()> {
    // Settings may hold keys.
    let mut output = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(draft)?;
    output.write_all(content)?;
    if let Ok(old) = file.metadata() {
        output.set_permissions(old.permissions())?;
    }
    output.sync_all()?;
    fs::rename(draft, file)
}
