//! What is written where a secret stood, and is none.

pub(super) const MASKS: [&str; 7] = ["***", "...", "…", "•", "●", "xxxx", "redacted"];
#[rustfmt::skip]
const PLACEHOLDER_PARTS: [&str; 14] = [
    "your", "changeme", "change_me", "change-me", "placeholder", "replace", "insert", "example", "dummy", "todo",
    "goes here", "_here", "-here", "removed",
];
#[rustfmt::skip]
const PLACEHOLDERS: [&str; 12] =
    ["null", "none", "nil", "undefined", "password", "secret", "token", "key", "hidden", "masked", "tbd", "xxx"];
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

pub(super) fn is_placeholder(value: &str) -> bool {
    // An address has a host of its own, which may be anything.
    let value = value
        .rsplit_once('@')
        .map_or(value, |(login, _)| login)
        .to_lowercase();
    let is_bracketed = value.starts_with(['<', '[']) && value.ends_with(['>', ']']);
    value.is_empty()
        || is_bracketed
        || PLACEHOLDERS.contains(&value.as_str())
        || PLACEHOLDER_PARTS.iter().any(|part| value.contains(part))
        || value.contains("xxxx")
        || value.contains("***")
}
