//! Why a world, an oracle or a model could not answer.

/// A question that could not be answered. It never means that an action is safe.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An id names nothing.
    #[error("there is no {what} {id} in this world; name one that the state holds")]
    Unknown {
        /// The kind of thing named.
        what: &'static str,
        /// The id given.
        id: u64,
    },
    /// A stated limit of size was passed.
    #[error("too many {what}: {size}, where the limit is {limit}; use fewer")]
    TooLarge {
        /// What there is too much of.
        what: &'static str,
        /// How much there is.
        size: usize,
        /// How much there may be.
        limit: usize,
    },
    /// An input is malformed. The text gives cause and remedy.
    #[error("{0}")]
    Invalid(String),
    /// Whatever stands behind an oracle, a model or a live system failed.
    #[error(transparent)]
    Backend(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// Wraps the failure of a back end.
    pub fn backend(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Backend(cause.into())
    }

    /// Refuses a `size` past `limit`.
    #[inline]
    pub fn check_size(what: &'static str, size: usize, limit: usize) -> Result<(), Self> {
        if size <= limit {
            Ok(())
        } else {
            Err(Self::TooLarge { what, size, limit })
        }
    }

    #[inline]
    pub(crate) fn check_id(
        what: &'static str,
        id: impl Into<u64>,
        count: usize,
    ) -> Result<(), Self> {
        let id = id.into();
        if id < count as u64 {
            Ok(())
        } else {
            Err(Self::Unknown { what, id })
        }
    }
}
