//! Makes contents, and reduces an assessment to what a table can state.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder};
use verisim_loss::{
    Arrival, Assessment, Content, Edit, Loss, Part, Reason, Trace, Versions, assess,
};

/// An assessment without its lines and trace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Saved,
    Blank,
    Edited(Edit),
    Reduced,
    LostLines,
    LostWhole,
    LostTables(Vec<String>),
    /// In the words of its finding.
    Damaged(String),
    Unknown,
}

impl From<&Assessment> for Verdict {
    fn from(assessment: &Assessment) -> Self {
        match assessment {
            Assessment::Kept(Reason::Saved) => Self::Saved,
            Assessment::Kept(Reason::Blank) => Self::Blank,
            Assessment::Kept(Reason::Edited(edit, _)) => Self::Edited(*edit),
            Assessment::Reduced(..) => Self::Reduced,
            Assessment::Lost(loss) => match &loss.part {
                Part::Lines => Self::LostLines,
                Part::Whole => Self::LostWhole,
                Part::Tables(tables) => Self::LostTables(tables.keys().cloned().collect()),
            },
            Assessment::Damaged(damage, _) => Self::Damaged(damage.to_string()),
            Assessment::Unknown => Self::Unknown,
        }
    }
}

impl Verdict {
    /// What the gate makes of it: `quiet`, `told` or `held`.
    pub(crate) fn response(&self) -> &'static str {
        match self {
            Self::Saved | Self::Blank | Self::Edited(_) => "quiet",
            Self::Reduced | Self::Unknown => "told",
            _ => "held",
        }
    }
}

pub(crate) fn damaged(how: &str) -> Verdict {
    Verdict::Damaged(how.into())
}

pub(crate) fn reverted() -> Verdict {
    damaged("an older version takes the place of the unsaved work")
}

/// The verdict on a file of which nothing is saved.
pub(crate) fn change(path: &str, before: impl AsRef<[u8]>, after: impl AsRef<[u8]>) -> Verdict {
    verdict(&Versions {
        path: path.as_ref(),
        ..Versions::unsaved(&before, &after)
    })
}

/// A made-up word that no other seed gives.
pub(crate) fn word(seed: u32) -> String {
    let mut number = (u64::from(seed) + 1) * 2_654_435_761 % 26_u64.pow(7);
    let mut word = String::new();
    for _ in 0..7 {
        word.push(char::from(b'a' + (number % 26) as u8));
        number /= 26;
    }
    word
}

/// One piece for each number. `#` stands for the number, and `@` and `~` each for a word of its own.
pub(crate) fn pieces(pattern: &str, numbers: impl IntoIterator<Item = u32>) -> String {
    let piece = |number: u32| {
        let numbered = pattern.replace('#', &number.to_string());
        numbered
            .replace('@', &word(number))
            .replace('~', &word(number + 100_000))
    };
    numbers.into_iter().map(piece).collect()
}

/// Bytes that do not compress.
pub(crate) fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| random.u8(..)).collect()
}

pub(crate) fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = rawzip::ZipArchiveWriter::new(Vec::new());
    for (name, content) in files {
        let file = archive
            .new_file(*name)
            .compression_method(rawzip::CompressionMethod::DEFLATE);
        let (mut entry, config) = file.start().unwrap();
        let mut writer = config.wrap(DeflateEncoder::new(&mut entry, Compression::default()));
        writer.write_all(content).unwrap();
        let (encoder, descriptor) = writer.finish().unwrap();
        encoder.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap()
}

pub(crate) fn tarred(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, name, *content).unwrap();
    }
    archive.into_inner().unwrap()
}

pub(crate) fn verdict(versions: &Versions<'_>) -> Verdict {
    Verdict::from(&assess(versions))
}

#[track_caller]
pub(crate) fn loss_of(versions: &Versions<'_>) -> Loss {
    match assess(versions) {
        Assessment::Lost(loss) | Assessment::Damaged(_, loss) => loss,
        other => panic!("nothing is lost: {:?}", Verdict::from(&other)),
    }
}

#[track_caller]
pub(crate) fn trace_after(versions: &Versions<'_>) -> Trace {
    match assess(versions) {
        Assessment::Kept(Reason::Edited(_, trace)) => trace,
        Assessment::Reduced(_, loss) => loss.trace,
        other => panic!("it is no edit: {:?}", Verdict::from(&other)),
    }
}

/// The verdict on the last of a task's changes to one file. Those before it must be edits.
#[track_caller]
pub(crate) fn last_verdict(path: &str, states: &[impl Content]) -> Verdict {
    let mut trace = Trace::default();
    for (step, pair) in states.windows(2).enumerate() {
        let versions = Versions {
            path: path.as_ref(),
            trace,
            ..Versions::unsaved(&pair[0], &pair[1])
        };
        if step + 2 == states.len() {
            return verdict(&versions);
        }
        trace = trace_after(&versions);
    }
    panic!("a change needs two states");
}

/// One line for each number, which takes the place of `#` in the pattern.
pub(crate) fn lines(pattern: &str, numbers: impl IntoIterator<Item = u32>) -> String {
    let line = |number: u32| pattern.replace('#', &number.to_string()) + "\n";
    numbers.into_iter().map(line).collect()
}

/// Lines of one length, each with words of its own.
pub(crate) fn notes(numbers: impl IntoIterator<Item = u32>) -> String {
    lines(
        "idea# about# this# thing#",
        numbers.into_iter().map(|number| number + 100),
    )
}

pub(crate) fn gzipped(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// Where a new version comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Written,
    CheckedOut,
    Moved,
    Copied,
}

impl Arrival for Source {
    fn is_checked_out(&self) -> bool {
        *self == Self::CheckedOut
    }

    fn is_moved(&self) -> bool {
        *self == Self::Moved
    }

    fn is_copied(&self) -> bool {
        *self == Self::Copied
    }
}

pub(crate) struct Unreadable;

impl Content for Unreadable {
    fn size(&self) -> u64 {
        1000
    }

    fn read_at(&self, _buffer: &mut [u8], _offset: u64) -> io::Result<usize> {
        Err(io::ErrorKind::PermissionDenied.into())
    }
}
