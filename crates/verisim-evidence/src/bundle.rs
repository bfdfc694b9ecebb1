//! Writing a bundle: one DSSE envelope a line, then the checkpoint.

use std::io::{self, BufWriter, Write};

use crate::{Checkpoint, Error, Log, envelope};

impl Log {
    /// Streams the whole log as JSON Lines, and returns the checkpoint that ends it.
    ///
    /// Others may append meanwhile. The events are copied as they are stored, not verified.
    pub fn export(&self, output: impl Write) -> Result<Checkpoint, Error> {
        let checkpoint = self.checkpoint()?;
        let mut output = BufWriter::with_capacity(64 << 10, output);
        self.store.scan_events(checkpoint.size(), |row| {
            envelope::write(&mut output, row.payload, row.signatures)
                .and_then(|()| output.write_all(b"\n"))
                .map_err(Error::Output)
        })?;
        write_last_line(&mut output, &checkpoint).map_err(Error::Output)?;
        Ok(checkpoint)
    }
}

fn write_last_line(output: &mut impl Write, checkpoint: &Checkpoint) -> io::Result<()> {
    writeln!(output, r#"{{"checkpoint":{}}}"#, ascii_json(checkpoint))?;
    output.flush()
}

/// The note as a JSON string. With its dash escaped, it survives tools that guess a file's encoding.
pub(crate) fn ascii_json(checkpoint: &Checkpoint) -> String {
    serde_json::Value::from(checkpoint.to_string())
        .to_string()
        .replace('\u{2014}', r"\u2014")
}
