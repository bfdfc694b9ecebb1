//! File names and paths, held inline so that a step need not allocate.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::Error;

/// The most bytes in a file name.
const NAME_BYTES_MAX: usize = 16;
/// The most names in a path.
const PATH_NAMES_MAX: usize = 32;

/// One component of a path. It is never `.` or `..`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Name([u64; 2]);

/// An absolute or relative path, such as `/etc/shadow`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Path {
    absolute: bool,
    names: SmallVec<[Name; 3]>,
}

impl Path {
    /// The path of `names` from the root, or else from a working directory.
    pub fn new(absolute: bool, names: impl IntoIterator<Item = Name>) -> Result<Self, Error> {
        let names: SmallVec<_> = names.into_iter().collect();
        Error::check_size("names in a path", names.len(), PATH_NAMES_MAX)?;
        if names.is_empty() && !absolute {
            return Err(Error::Invalid(
                "a path is empty; give at least one name, or `/`".into(),
            ));
        }
        Ok(Self { absolute, names })
    }

    /// Whether the path starts at the root.
    pub fn is_absolute(&self) -> bool {
        self.absolute
    }

    /// The components; none for the root.
    pub fn names(&self) -> &[Name] {
        &self.names
    }
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Error::check_size("bytes in a file name", text.len(), NAME_BYTES_MAX)?;
        if matches!(text, "" | "." | "..") || text.contains(['/', '\0']) {
            return Err(Error::Invalid(format!(
                "{text:?} is not a file name; write the path without `.`, `..`, NUL or a spare `/`"
            )));
        }
        let mut bytes = [0; NAME_BYTES_MAX];
        bytes[..text.len()].copy_from_slice(text.as_bytes());
        // Big-endian words sort as the text does.
        let packed = u128::from_be_bytes(bytes);
        Ok(Self([(packed >> 64) as u64, packed as u64]))
    }
}

impl FromStr for Path {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let relative = text.strip_prefix('/').unwrap_or(text);
        let names: Vec<Name> = match relative {
            "" => Vec::new(),
            _ => relative
                .split('/')
                .map(str::parse)
                .collect::<Result<_, _>>()?,
        };
        Self::new(text.starts_with('/'), names)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = (u128::from(self.0[0]) << 64 | u128::from(self.0[1])).to_be_bytes();
        f.write_str(String::from_utf8_lossy(&bytes).trim_end_matches('\0'))
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.names.iter().map(Name::to_string).collect();
        write!(
            f,
            "{}{}",
            if self.absolute { "/" } else { "" },
            names.join("/")
        )
    }
}

macro_rules! shown_and_stored_as_text {
    ($($type:ty),*) => {$(
        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.to_string().fmt(f)
            }
        }

        impl From<$type> for String {
            fn from(value: $type) -> Self {
                value.to_string()
            }
        }

        impl TryFrom<String> for $type {
            type Error = Error;

            fn try_from(text: String) -> Result<Self, Error> {
                text.parse()
            }
        }
    )*};
}

shown_and_stored_as_text!(Name, Path);
