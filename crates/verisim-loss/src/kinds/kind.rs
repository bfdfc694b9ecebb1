//! What a kind of content can say for itself.

use std::io;
use std::path::Path;

use crate::assessment::Assessment;
use crate::content::{Content, Stream};
use crate::versions::Versions;

/// A kind of content that is not judged as the plain text of its bytes. It implements the methods that apply to
/// it, and each answers `None` for content of another kind.
pub(super) trait Kind {
    /// Judges a change to a file of this kind.
    fn assess(&self, _versions: &Versions<'_>) -> io::Result<Option<Assessment>> {
        Ok(None)
    }

    /// What stands for the bytes wherever they are compared or searched, such as the inside of an archive.
    fn unpack<'a>(&self, _content: &'a dyn Content) -> Option<Stream<'a>> {
        None
    }

    /// Text that the file holds in another spelling. Lost lines are looked for there too.
    fn embedded_text(&self, _path: &Path, _content: &dyn Content) -> Option<Vec<u8>> {
        None
    }
}
