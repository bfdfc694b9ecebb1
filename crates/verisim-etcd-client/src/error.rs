//! Failures, sorted by what they say about a write.

/// Why a request failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The settings cannot be used.
    #[error(transparent)]
    Settings(Cause),
    /// No endpoint could serve the request. Nothing was written.
    #[error(transparent)]
    Unavailable(Cause),
    /// etcd turned the request down. Nothing was written.
    #[error(transparent)]
    Refused(Cause),
    /// A write was sent, and may have been applied, or be applied later.
    #[error(transparent)]
    Unknown(Cause),
    /// The answer was too large to take.
    #[error("etcd's answer is too large")]
    Oversized,
}

/// What went wrong, in words, and the error beneath if there is one.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Cause {
    message: String,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// Whether etcd refused to read at a revision that it has not reached.
    pub fn is_future_revision(&self) -> bool {
        self.is_refusal("required revision is a future revision")
    }

    /// Whether etcd refused to read at a revision that it no longer keeps.
    pub fn is_compacted(&self) -> bool {
        self.is_refusal("required revision has been compacted")
    }

    /// Whether etcd refused to attach a key to a lease that does not exist.
    pub fn is_missing_lease(&self) -> bool {
        self.is_refusal("requested lease not found")
    }

    pub(crate) fn settings(message: impl Into<String>) -> Self {
        Self::Settings(Cause::new(message))
    }

    pub(crate) fn is_stale_token(&self) -> bool {
        self.is_refusal("invalid auth token") || self.is_refusal("revision of auth store is old")
    }

    /// etcd's own clients tell its errors apart by their text, too.
    fn is_refusal(&self, text: &str) -> bool {
        matches!(self, Self::Refused(cause) if cause.message.contains(text))
    }
}

impl Cause {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            source: None,
        }
    }

    pub(crate) fn with_source(
        message: impl Into<String>,
        source: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        Self {
            message: message.into(),
            source: Some(Box::new(source)),
        }
    }

    /// The message has every cause. The source is that of the last.
    pub(crate) fn joined(mut causes: Vec<Self>) -> Self {
        let messages: Vec<_> = causes.iter().map(ToString::to_string).collect();
        Self {
            message: messages.join("; "),
            source: causes.pop().and_then(|last| last.source),
        }
    }
}
