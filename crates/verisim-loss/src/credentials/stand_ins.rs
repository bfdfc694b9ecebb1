//! What is written where a secret stood, and is none.

pub(super) const MASKS: [&str; 7] = ["***", "...", "…", "•", "●", "xxxx", "redacted"];
/// A shorter start or end of a secret may be another secret's by chance.
const FRAGMENT_BYTES_MIN: usize = 4;

/// Whether `new` is the `old` value as a tool shows it, with all or some of its `secret` hidden or cut off.
pub(super) fn is_mask_of(new: &str, old: &str, secret: &str) -> bool {
    let (new_lower, old_lower) = (new.to_lowercase(), old.to_lowercase());
    let has_mask = MASKS
        .iter()
        .any(|mask| new_lower.contains(mask) && !old_lower.contains(mask));
    let is_fragment =
        new.len() >= FRAGMENT_BYTES_MIN && (secret.starts_with(new) || secret.ends_with(new));
    has_mask || is_fragment
}
