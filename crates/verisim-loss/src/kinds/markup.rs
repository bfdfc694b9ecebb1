//! JSON, XML, YAML or TOML that parsed, and no longer does. It is told, since the next edit may mend it.

use std::path::Path;

use quick_xml::Reader;
use quick_xml::events::Event;
use serde::de::IgnoredAny;

use super::text::to_unicode;
use crate::assessment::Assessment;

/// Pages and templates, which may be well formed by chance and need not stay so.
#[rustfmt::skip]
const LENIENT_XML_EXTENSIONS: [&str; 24] = [
    "html", "htm", "md", "mdx", "markdown", "txt", "vue", "svelte", "astro", "jsx", "tsx", "php", "erb", "ejs", "hbs",
    "mustache", "njk", "j2", "jinja", "twig", "liquid", "tmpl", "cshtml", "razor",
];
/// YAML and TOML take many times their size to parse.
const SETTINGS_BYTES_MAX: usize = 1 << 20;
/// These allow comments and trailing commas.
const LENIENT_JSON_EXTENSIONS: [&str; 3] = ["jsonc", "json5", "js"];
const ENTITIES: [&str; 5] = ["amp", "lt", "gt", "quot", "apos"];

pub(super) fn refine(
    assessment: Assessment,
    path: &Path,
    before: &[u8],
    after: &[u8],
) -> Assessment {
    let extension = path.extension().unwrap_or_default();
    let is_among = |table: &[&str]| {
        table
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
    };
    let before = to_unicode(before);
    let start = before
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(&before)
        .trim_ascii_start();

    let is_small = after.len().max(before.len()) <= SETTINGS_BYTES_MAX;
    let (format, first_error): (_, fn(&str) -> Option<usize>) = match start {
        _ if is_small && is_among(&["yaml", "yml"]) => ("YAML", yaml_error),
        _ if is_small && is_among(&["toml"]) => ("TOML", toml_error),
        [b'{' | b'[', ..] if !is_among(&LENIENT_JSON_EXTENSIONS) => ("JSON", json_error),
        [b'<', ..] if !is_among(&LENIENT_XML_EXTENSIONS) || start.starts_with(b"<?xml") => {
            ("XML", xml_error)
        }
        _ => return assessment,
    };
    let error_in = |text: &[u8]| first_error(&encoding_rs::UTF_8.decode(text).0);
    match error_in(after) {
        Some(line) if error_in(&before).is_none() => assessment.at_least_reduced(format!(
            "it no longer parses as {format}, from line {line} on"
        )),
        _ => assessment,
    }
}

/// The line of the first error. Several documents in a row, as in JSON Lines, are none.
fn json_error(text: &str) -> Option<usize> {
    let mut documents = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    documents.find_map(Result::err).map(|error| error.line())
}

fn yaml_error(text: &str) -> Option<usize> {
    let error = serde_saphyr::from_multiple::<IgnoredAny>(text).err()?;
    Some(error.location().map_or(1, |place| place.line() as usize))
}

fn toml_error(text: &str) -> Option<usize> {
    let error = toml::de::DeTable::parse(text).err()?;
    Some(line_at(text, error.span().map_or(0, |span| span.start)))
}

fn line_at(text: &str, offset: usize) -> usize {
    let read = text.bytes().take(offset);
    read.filter(|byte| *byte == b'\n').count() + 1
}

/// The line of the first error.
fn xml_error(text: &str) -> Option<usize> {
    let mut reader = Reader::from_str(text);
    let mut depth = 0_usize;
    let mut may_declare_entities = false;
    loop {
        let is_sound = match reader.read_event() {
            Ok(Event::Start(element)) => {
                depth += 1;
                has_sound_attributes(&element)
            }
            Ok(Event::Empty(element)) => has_sound_attributes(&element),
            Ok(Event::End(_)) => {
                depth = depth.saturating_sub(1);
                true
            }
            Ok(Event::DocType(_)) => {
                may_declare_entities = true;
                true
            }
            Ok(Event::GeneralRef(name)) => {
                may_declare_entities || name.is_char_ref() || ENTITIES.contains(&&*name)
            }
            Ok(Event::Eof) if depth == 0 => return None,
            Ok(Event::Eof) | Err(_) => false,
            Ok(_) => true,
        };
        if !is_sound {
            return Some(line_at(text, reader.buffer_position() as usize));
        }
    }
}

/// Repeated names are not looked for, which would take quadratic time.
fn has_sound_attributes(element: &quick_xml::events::BytesStart<'_>) -> bool {
    element
        .attributes()
        .with_checks(false)
        .all(|attribute| attribute.is_ok())
}
