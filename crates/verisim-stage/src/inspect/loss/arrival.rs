//! Where the new content of a file comes from, when the loss rule asks.

use verisim_loss::Arrival;

use super::copies::Copies;
use super::restore::checked_out_version;
use super::spares;
use crate::entry::Side;
use crate::inspect::changed_file::ChangedFile;
use crate::inspect::inputs::Inputs;

pub(super) struct NewContent<'a, 'i, 'f> {
    pub(super) inputs: &'a Inputs<'i>,
    pub(super) file: &'a ChangedFile<'f>,
    pub(super) copies: &'a Copies<'a>,
}

impl Arrival for NewContent<'_, '_, '_> {
    fn is_checked_out(&self) -> bool {
        checked_out_version(self.inputs, self.file).is_some()
    }

    fn is_moved(&self) -> bool {
        let entry = self.file.entry;
        let Some(digest) = entry
            .digest(Side::After)
            .filter(|_| self.copies.is_moved_in(entry))
        else {
            return false;
        };
        // A draft that the task has written and now moves into place is its way of editing.
        let marks = self.inputs.provenance.written(digest);
        marks.is_empty() || marks.iter().any(|mark| mark.origin.is_some())
    }

    fn is_copied(&self) -> bool {
        let twins = spares::twins(self.inputs, self.file.entry, Side::After);
        twins
            .iter()
            .any(|(path, digest)| self.inputs.provenance.mark_at(path, *digest).is_none())
    }
}
