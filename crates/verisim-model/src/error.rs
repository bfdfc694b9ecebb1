//! Why a model could not be loaded or trained.

/// Why a model could not be loaded, stored or trained.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The bytes are not intact weights.
    #[error("the weights are corrupt: {0}; fetch them again, or retrain")]
    Corrupt(String),
    /// The weights are intact, but for another world or release.
    #[error("the weights are for `{found}`, not `{wanted}`; load the matching file, or retrain")]
    Mismatch {
        /// The format and encoding that the weights name.
        found: String,
        /// The ones that this model needs.
        wanted: String,
    },
    /// There is too little to learn from.
    #[error("the dataset has {found} transitions; add at least {wanted}")]
    TooFewTransitions {
        /// How many there are.
        found: usize,
        /// How many training needs.
        wanted: usize,
    },
    /// The tensor library failed.
    #[error("the tensor library failed: {0}; a GPU needs the `cuda` feature and a driver")]
    Tensor(String),
}

/// Not a `From`, which would put candle's types in the public API.
pub(crate) fn tensor_error(cause: impl ToString) -> ModelError {
    ModelError::Tensor(cause.to_string())
}
