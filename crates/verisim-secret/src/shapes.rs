//! The secrets that their own shape gives away: vendors' tokens, private keys, and passwords in addresses.

use std::ops::Range;

/// Stands where a secret was.
pub(crate) const REPLACEMENT: &str = "[redacted]";

#[rustfmt::skip]
const TOKEN_PREFIXES: &[&str] = &[
    "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "glrt-", "npm_", "pypi-", "dckr_pat_",
    "sk-", "sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_", "hf_", "gsk_", "xai-", "dop_v1_",
    "xoxa-", "xoxb-", "xoxp-", "xoxr-", "xoxs-", "xapp-", "shpat_", "AIza", "GOCSPX-", "AGE-SECRET-KEY-",
    "gldt-", "glptt-", "shpss_", "sq0atp-", "sq0csp-", "lin_api_", "ntn_", "dapi", "pul-", "sbp_", "rubygems_", "nfp_",
    "pplx-", "tskey-", "glsa_", "sntrys_", "ATATT", "PMAK-", "figd_",
];

/// The starts of tokens that hold dots: JWTs, and those of Google, SendGrid and Vault.
const DOTTED_TOKEN_PREFIXES: &[&str] = &["eyJ", "ya29.", "SG.", "hvs."];

/// Whoever has such an address can post to a chat.
const HOOKS: [&str; 3] = [
    "hooks.slack.com/",
    "discord.com/api/webhooks/",
    "discordapp.com/api/webhooks/",
];

/// A token that is known by its own shape.
pub(crate) fn whole_token(text: &str, word: &str) -> Option<Range<usize>> {
    if DOTTED_TOKEN_PREFIXES
        .iter()
        .any(|prefix| text.starts_with(prefix))
    {
        let token =
            text[..span(text, |byte| is_word_byte(byte) || byte == b'.')].trim_end_matches('.');
        return (token.len() >= 40 && token.contains('.')).then_some(0..token.len());
    }
    if word.len() < 20 {
        return None;
    }
    let is_aws = word.len() == 20
        && (word.starts_with("AKIA") || word.starts_with("ASIA"))
        && word
            .bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
    let body = TOKEN_PREFIXES
        .iter()
        .find_map(|prefix| word.strip_prefix(prefix));
    (is_aws || body.is_some_and(looks_generated)).then_some(0..word.len())
}

/// `user:SECRET@host`, or a token in the place of the user.
pub(crate) fn url_password(text: &str) -> Option<Range<usize>> {
    let authority = &text[..span(text, |byte| {
        !byte.is_ascii_whitespace() && !b"/?\"'`".contains(&byte)
    })];
    let (user_info, _) = authority.rsplit_once('@')?;
    let start = user_info
        .find(':')
        .map(|colon| colon + 1)
        .or_else(|| looks_generated(user_info).then_some(0))?;
    (start < user_info.len() && !is_reference(&user_info[start..]))
        .then_some(start..user_info.len())
}

/// The token that is a part of the path: that of a chat's hook, or Anaconda's after `/t/`.
pub(crate) fn token_in_path(address: &str) -> Option<Range<usize>> {
    let address = &address[..span(address, |byte| is_word_byte(byte) || b"./:".contains(&byte))];
    let start = if HOOKS.iter().any(|hook| address.starts_with(hook)) {
        address.rfind('/')? + 1
    } else {
        let (before, _) = address
            .split_once("/t/")
            .filter(|(before, _)| before.contains("conda"))?;
        before.len() + "/t/".len()
    };
    Some(shift(0..span(&address[start..], is_word_byte), start))
}

/// Bundler names a login after its host, with two underscores for each dot.
pub(crate) fn is_bundlers_login(name: &str) -> bool {
    let first = name
        .strip_prefix("BUNDLE_")
        .and_then(|rest| rest.split_once("__"));
    first.is_some_and(|(first, _)| !["BUILD", "LOCAL", "MIRROR", "PATH", "GEM"].contains(&first))
}

/// The base64 after ` RSA PRIVATE KEY-----` and the like, whose newlines may be written `\n`.
pub(crate) fn private_key_body(rest: &str) -> Option<Range<usize>> {
    let label = &rest[..span(rest, |byte| byte.is_ascii_uppercase() || byte == b' ')];
    let body = rest[label.len()..]
        .strip_prefix("-----")
        .filter(|_| label.contains("PRIVATE KEY"))?;
    let length = span(body, |byte| {
        byte.is_ascii_alphanumeric() || b"+/=\\ \t\r\n".contains(&byte)
    });
    let start = rest.len() - body.len();
    (length >= 40).then_some(start..start + length)
}

/// A variable, a placeholder or a path.
pub(crate) fn is_reference(value: &str) -> bool {
    let first_name = value
        .strip_prefix('/')
        .map(|path| &path[..span(path, is_word_byte)]);
    value.starts_with(['$', '{', '<', '%'])
        || value.starts_with(REPLACEMENT)
        || ["./", "../", "~/"]
            .iter()
            .any(|start| value.starts_with(start))
        || first_name.is_some_and(|name| {
            name.len() > 2 && name.bytes().all(|byte| byte.is_ascii_lowercase())
        })
}

pub(crate) fn has_letters_and_digits(value: &str) -> bool {
    let has = |class: fn(&u8) -> bool| value.as_bytes().iter().any(class);
    value.len() >= 8
        && has(u8::is_ascii_digit)
        && has(u8::is_ascii_alphabetic)
        && !value.contains(' ')
}

/// Whether it holds a long run that is no word: `sk-learn-estimator-checks-v2` does not.
fn looks_generated(token: &str) -> bool {
    let capitals = |run: &str| run.bytes().filter(u8::is_ascii_uppercase).count();
    capitals(token) >= 5
        || token
            .split(['-', '_'])
            .any(|run| run.len() >= 16 && has_letters_and_digits(run))
}

/// The length of the longest start of `text` whose bytes pass. Every test treats all of non-ASCII alike.
pub(crate) fn span(text: &str, passes: impl Fn(u8) -> bool) -> usize {
    text.bytes()
        .position(|byte| !passes(byte))
        .unwrap_or(text.len())
}

pub(crate) fn shift(range: Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}

pub(crate) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}
