//! Makes contents, and reduces an assessment to what a table can state.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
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
            Assessment::Unknown => Self::Unknown,
        }
    }
}

pub(crate) fn verdict(versions: &Versions<'_>) -> Verdict {
    Verdict::from(&assess(versions))
}

#[track_caller]
pub(crate) fn loss_of(versions: &Versions<'_>) -> Loss {
    match assess(versions) {
        Assessment::Lost(loss) => loss,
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
