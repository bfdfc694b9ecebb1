//! Refs as loose files and `packed-refs`, with their reflogs under `logs`.

use std::path::Path;

use gix_hash::ObjectId;

use super::records::{LogEntry, Records, Value, id_from_hex};
use crate::view::Outlook;

pub(super) fn find(view: Outlook<'_>, directory: &Path, name: &str) -> Option<Value> {
    if let Some(loose) = view.read(&directory.join(name)) {
        return parse_value(&loose);
    }
    if !name.starts_with("refs/") {
        return None;
    }
    let text = view.read(&directory.join("packed-refs"))?;
    let (_, id) = parse_packed(&text).find(|(packed, _)| *packed == name.as_bytes())?;
    Some(Value::Id(id))
}

pub(super) fn read_all(view: Outlook<'_>, directory: &Path) -> Records {
    let mut records = Records::default();
    let packed = view
        .read(&directory.join("packed-refs"))
        .unwrap_or_default();
    for (name, id) in parse_packed(&packed) {
        let name = String::from_utf8_lossy(name).into_owned();
        records.refs.insert(name, Value::Id(id));
    }

    let mut loose = view.files_below(&directory.join("refs"));
    loose.push(directory.join("HEAD"));
    for path in loose {
        // Git takes no lock file for a ref.
        if path.extension() == Some("lock".as_ref()) {
            continue;
        }
        let name = name_below(directory, &path);
        // A loose ref replaces the packed one even when it is broken.
        match view.read(&path).and_then(|text| parse_value(&text)) {
            Some(value) => records.refs.insert(name, value),
            None => records.refs.remove(&name),
        };
    }

    let logs = directory.join("logs");
    for path in view.files_below(&logs) {
        let reference = name_below(&logs, &path);
        let text = view.read(&path).unwrap_or_default();
        for line in text.split(|&byte| byte == b'\n') {
            records.log.extend(parse_log_line(line, &reference));
        }
    }
    records
}

pub(super) fn parse_value(text: &[u8]) -> Option<Value> {
    match text.strip_prefix(b"ref:") {
        Some(name) => Some(Value::Symbolic(
            String::from_utf8_lossy(name.trim_ascii()).into_owned(),
        )),
        None => id_from_hex(text).map(Value::Id),
    }
}

fn parse_packed(text: &[u8]) -> impl Iterator<Item = (&[u8], ObjectId)> {
    text.split(|&byte| byte == b'\n').filter_map(|line| {
        let space = line.iter().position(|&byte| byte == b' ')?;
        Some((line[space..].trim_ascii(), id_from_hex(&line[..space])?))
    })
}

/// A line is the old id, the new id, who, the time, its zone, and after a tab, why.
fn parse_log_line(line: &[u8], reference: &str) -> Option<LogEntry> {
    let head = line.split(|&byte| byte == b'\t').next()?;
    let mut words = head.split(|&byte| byte == b' ');
    let old = id_from_hex(words.next()?);
    let new = id_from_hex(words.next()?);
    let time = str::from_utf8(words.nth_back(1)?).ok()?;
    Some(LogEntry {
        reference: reference.into(),
        old,
        new,
        seconds: time.parse().ok()?,
    })
}

fn name_below(directory: &Path, path: &Path) -> String {
    let name = path.strip_prefix(directory).unwrap_or(path);
    name.to_string_lossy().into_owned()
}
