//! What git does to one file on the way in and on the way out.

use std::path::Path;

use gix_hash::ObjectId;

use super::attributes::{Attributes, State};
use super::crypt::Key;
use super::encoding::Encoding;
use super::line_endings::{self, LineEndings};
use super::{ident, lfs};
use crate::git::objects::OBJECT_BYTES_MAX;
use crate::git::settings::Settings;
use crate::git::snapshot::Snapshot;
use crate::view::Outlook;

/// A larger file is restorable only if git or Git LFS has it as it is.
pub(crate) const CONVERTED_BYTES_MAX: u64 = OBJECT_BYTES_MAX;

/// The steps on the way in, in their order.
#[derive(Default)]
pub(crate) struct Conversion {
    filter: Filter,
    encoding: Option<Encoding>,
    line_endings: LineEndings,
    has_ident: bool,
}

#[derive(Default, PartialEq, Eq)]
enum Filter {
    /// There is none on the way out, though there may be one on the way in.
    #[default]
    None,
    Lfs,
    /// With the name of its key.
    Crypt(String),
    /// Another program, or an encoding that is not known here.
    Opaque,
}

impl Conversion {
    /// For the file at `path` within the work tree.
    pub(crate) fn of(path: &Path, attributes: &Attributes, settings: &Settings<'_>) -> Self {
        let names = [
            "filter",
            "working-tree-encoding",
            "text",
            "crlf",
            "eol",
            "ident",
        ];
        let [filter, encoding, text, crlf, eol, ident] = attributes.of(path, names);
        let mut conversion = Self {
            filter: filter
                .value()
                .map_or(Filter::None, |name| Filter::named(name, settings)),
            encoding: None,
            line_endings: LineEndings::of(&text, &crlf, &eol, settings),
            has_ident: ident == State::Set,
        };
        if let Some(name) = encoding.value().filter(|name| !name.is_empty()) {
            conversion.encoding = Encoding::named(name);
            if conversion.encoding.is_none() {
                conversion.filter = Filter::Opaque;
            }
        }
        // This takes the attributes from a commit instead.
        if settings.value("attr.tree").is_some() {
            conversion.filter = Filter::Opaque;
        }
        conversion
    }

    /// Whether git may be given something that tells nothing of the content.
    pub(crate) fn is_encrypted(&self) -> bool {
        matches!(self.filter, Filter::Crypt(_) | Filter::Opaque)
    }

    pub(crate) fn is_lfs(&self) -> bool {
        self.filter == Filter::Lfs
    }

    /// Whether there is no telling what git writes for a blob.
    pub(crate) fn is_opaque(&self) -> bool {
        self.filter == Filter::Opaque
    }

    /// Whether files are written as their blobs are.
    pub(crate) fn is_plain(&self) -> bool {
        self.filter == Filter::None
            && self.encoding.is_none()
            && self.line_endings == LineEndings::AsStored
            && !self.has_ident
    }

    /// The blobs that git may have made of `file`, other than its own bytes or a pointer of Git LFS. Whether it took
    /// out carriage returns depends on the index of that day, so both are given.
    pub(crate) fn possible_blobs(
        &self,
        file: &[u8],
        view: Outlook<'_>,
        git: &Snapshot<'_>,
    ) -> Vec<Vec<u8>> {
        if let Filter::Crypt(name) = &self.filter {
            let key = Key::read(view, &git.location, name);
            return Vec::from_iter(key.map(|key| key.encrypt(file)));
        }
        let decoded = self.encoding.and_then(|encoding| encoding.decode(file));
        let mut blobs = Vec::from_iter(line_endings::without_returns(
            decoded.as_deref().unwrap_or(file),
        ));
        if self.has_ident || decoded.is_some() {
            blobs.push(decoded.unwrap_or_else(|| file.into()));
        }
        if self.has_ident {
            for blob in &mut blobs {
                *blob = ident::collapse(blob);
            }
        }
        blobs
    }

    /// The file that git would write for `blob`. `None` if that cannot be established.
    pub(crate) fn check_out(
        &self,
        blob: ObjectId,
        view: Outlook<'_>,
        git: &Snapshot<'_>,
    ) -> Option<Vec<u8>> {
        let mut bytes = git.blob(blob)?;
        if self.is_lfs()
            && let Some(object) = lfs::Object::named_by(&bytes)
        {
            return object.read(view, git, CONVERTED_BYTES_MAX);
        }
        if self.has_ident {
            bytes = ident::expand(&bytes, blob);
        }
        bytes = self.line_endings.apply(bytes);
        if let Some(encoding) = self.encoding {
            bytes = encoding.encode(&bytes)?;
        }
        match &self.filter {
            Filter::None | Filter::Lfs => Some(bytes),
            Filter::Crypt(name) => Key::read(view, &git.location, name)?.decrypt(&bytes),
            Filter::Opaque => None,
        }
    }
}

impl Filter {
    fn named(name: &str, settings: &Settings<'_>) -> Self {
        // These two are known by what they store, which is checked, whatever command is set for them.
        if name == "lfs" {
            return Self::Lfs;
        }
        if name == "git-crypt" {
            return Self::Crypt("default".into());
        }
        if let Some(key) = name.strip_prefix("git-crypt-") {
            return Self::Crypt(key.into());
        }
        let command = |step| {
            settings
                .value(&format!("filter.{name}.{step}"))
                .unwrap_or_default()
        };
        match (command("smudge"), command("process")) {
            ("" | "cat", "") => Self::None,
            _ => Self::Opaque,
        }
    }
}
