//! Reads what people put into an Office Open XML or OpenDocument file.

use std::collections::BTreeMap;
use std::io::{self, Read};

use quick_xml::Reader;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};

use super::sheets::{Sheets, Value};
use crate::containers::{self, Format};
use crate::content::Content;

/// A workbook may name one long string in every cell.
const EXTRACTED_BYTES_MAX: usize = 64 << 20;
const DEPTH_MAX: usize = 1024;

const SHARED_STRINGS: &str = "xl/sharedStrings.xml";
const SHEETS: &str = "xl/worksheets/";
const OPEN_DOCUMENT: &str = "content.xml";
#[rustfmt::skip]
const TEXT_PARTS: [&str; 8] = [
    "word/document", "word/footnotes", "word/endnotes", "word/comments.", "word/header", "word/footer", "ppt/slides/",
    "ppt/notesSlides/",
];
const INDEX_PARTS: [&str; 3] = [
    "[Content_Types].xml",
    "_rels/.rels",
    "META-INF/manifest.xml",
];
const PICTURE_FOLDERS: [&str; 3] = ["/media/", "/charts/chart", "Pictures/"];

#[derive(Default)]
pub(super) struct Contents {
    /// A line for each paragraph or row.
    pub(super) text: Vec<u8>,
    pub(super) cells: u64,
    pub(super) formulas: u64,
    pub(super) pictures: u64,
    pub(super) sheets: Sheets,
    /// How many of the parts it has by which a program finds the others.
    pub(super) indexes: usize,
}

/// What the XML of a part comes down to.
enum Item<'a> {
    Start(&'a BytesStart<'a>),
    /// With the name of the element that it is in.
    Text(&'a str, &'a str),
    End(&'a str),
}

/// The cell of a worksheet that is being read.
#[derive(Default)]
struct Cell {
    reference: String,
    is_shared_string: bool,
    formula: Option<String>,
    value: String,
}

impl Contents {
    pub(super) fn read(file: &dyn Content) -> io::Result<Self> {
        if Format::of(file) != Some(Format::Zip) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut contents = Self::default();
        // By the length of the name first, so that slide 2 comes before slide 10.
        let mut parts = BTreeMap::new();
        containers::for_each_member(
            file,
            containers::unpacked_bytes_max(file),
            &mut |name, member| {
                let name = String::from_utf8_lossy(name).into_owned();
                if INDEX_PARTS.contains(&name.as_str()) {
                    contents.indexes += 1;
                } else if PICTURE_FOLDERS.iter().any(|folder| name.contains(folder)) {
                    contents.pictures += 1;
                } else if has_content(&name) {
                    let mut xml = Vec::new();
                    Read::read_to_end(member, &mut xml)?;
                    parts.insert((name.len(), name), xml);
                }
                Ok(())
            },
        )?;

        let mut strings = Vec::new();
        if let Some(xml) = parts.remove(&(SHARED_STRINGS.len(), SHARED_STRINGS.into())) {
            strings = shared_strings(&xml)?;
        }
        for ((_, name), xml) in parts {
            if name.starts_with(SHEETS) {
                contents.add_sheet(&xml, &strings)?;
            } else if name == OPEN_DOCUMENT {
                contents.add_open_document(&xml)?;
            } else {
                contents.add_paragraphs(&xml)?;
            }
        }
        Ok(contents)
    }

    fn add_paragraphs(&mut self, xml: &[u8]) -> io::Result<()> {
        walk(xml, |item| match item {
            Item::Text("t", text) => self.push(text),
            Item::End("p") => self.push("\n"),
            Item::End("tab" | "br") => self.push(" "),
            _ => Ok(()),
        })
    }

    fn add_open_document(&mut self, xml: &[u8]) -> io::Result<()> {
        let mut is_in_cell = false;
        walk(xml, |item| match item {
            Item::Start(element) if element.local_name().as_ref() == "table-cell" => {
                is_in_cell = true;
                self.cells += u64::from(attribute(element, "value-type").is_some());
                let Some(formula) = attribute(element, "formula") else {
                    return Ok(());
                };
                self.formulas += 1;
                self.push(&format!("{formula} "))
            }
            Item::Text("p" | "h" | "span" | "a", text) => self.push(text),
            Item::End("table-cell") => {
                is_in_cell = false;
                Ok(())
            }
            Item::End("p" | "h") if is_in_cell => self.push("\t"),
            Item::End("p" | "h" | "table-row") => self.push("\n"),
            Item::End("s" | "tab" | "line-break") => self.push(" "),
            _ => Ok(()),
        })
    }

    fn add_sheet(&mut self, xml: &[u8], strings: &[String]) -> io::Result<()> {
        self.sheets.start_sheet();
        let mut cell = Cell::default();
        walk(xml, |item| {
            match item {
                Item::Start(element) => match element.local_name().as_ref() {
                    "c" => {
                        cell.reference = attribute(element, "r").unwrap_or_default();
                        cell.is_shared_string = attribute(element, "t").as_deref() == Some("s");
                    }
                    "f" => cell.formula = Some("=".into()),
                    _ => {}
                },
                Item::Text("f", text) => cell.formula.get_or_insert_default().push_str(text),
                Item::Text("v" | "t", text) => cell.value += text,
                Item::End("c") => self.add_cell(&std::mem::take(&mut cell), strings)?,
                Item::End("row") => {
                    self.sheets.end_row();
                    self.push("\n")?;
                }
                _ => {}
            }
            Ok(())
        })
    }

    /// A formula's result is left out: one program stores it, and the next does not.
    fn add_cell(&mut self, cell: &Cell, strings: &[String]) -> io::Result<()> {
        let shown = match &cell.formula {
            Some(formula) => formula,
            None if cell.is_shared_string => {
                let index: Option<usize> = cell.value.trim().parse().ok();
                index
                    .and_then(|index| strings.get(index))
                    .unwrap_or(&cell.value)
            }
            None => &cell.value,
        };
        self.formulas += u64::from(cell.formula.is_some());
        self.cells += u64::from(!shown.is_empty());
        let start = self.text.len();
        self.push(shown)?;
        if cell.formula.is_some() {
            self.sheets.add_cell(&cell.reference, Value::Computed);
        } else if !shown.is_empty() {
            self.sheets
                .add_cell(&cell.reference, Value::Shown(start..self.text.len()));
        }
        self.push("\t")
    }

    fn push(&mut self, text: &str) -> io::Result<()> {
        if self.text.len() > EXTRACTED_BYTES_MAX {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.text.extend(text.bytes());
        Ok(())
    }
}

fn has_content(name: &str) -> bool {
    let is_known = [SHARED_STRINGS, OPEN_DOCUMENT].contains(&name)
        || name.starts_with(SHEETS)
        || TEXT_PARTS.iter().any(|start| name.starts_with(start));
    is_known && name.ends_with(".xml")
}

fn shared_strings(xml: &[u8]) -> io::Result<Vec<String>> {
    let mut strings = Vec::new();
    let mut string = String::new();
    walk(xml, |item| {
        match item {
            Item::Text("t", text) => string += text,
            Item::End("si") => strings.push(std::mem::take(&mut string)),
            _ => {}
        }
        Ok(())
    })?;
    Ok(strings)
}

fn attribute(element: &BytesStart<'_>, local_name: &str) -> Option<String> {
    let mut attributes = element.attributes();
    let mut sound = attributes.with_checks(false).map_while(Result::ok);
    let found = sound.find(|attribute| attribute.key.local_name().as_ref() == local_name)?;
    Some(found.value.into_owned())
}

/// Fails unless `xml` is well formed.
fn walk(xml: &[u8], mut visit: impl FnMut(Item<'_>) -> io::Result<()>) -> io::Result<()> {
    let (xml, ..) = encoding_rs::UTF_8.decode(xml);
    let mut reader = Reader::from_str(&xml);
    reader.config_mut().expand_empty_elements = true;
    let mut open: Vec<String> = Vec::new();
    loop {
        let event = reader.read_event().map_err(io::Error::other)?;
        let inside = open.last().map_or("", String::as_str);
        match event {
            Event::Start(element) if open.len() < DEPTH_MAX => {
                visit(Item::Start(&element))?;
                open.push(element.local_name().as_ref().into());
            }
            Event::Start(_) => return Err(io::ErrorKind::FileTooLarge.into()),
            Event::End(_) => {
                visit(Item::End(inside))?;
                open.pop();
            }
            Event::Text(text) => visit(Item::Text(inside, &text))?,
            Event::CData(text) => visit(Item::Text(inside, &text))?,
            Event::GeneralRef(name) => match name.resolve_char_ref().map_err(io::Error::other)? {
                Some(letter) => visit(Item::Text(inside, letter.encode_utf8(&mut [0; 4])))?,
                None => {
                    let text = resolve_xml_entity(&name).ok_or(io::ErrorKind::InvalidData)?;
                    visit(Item::Text(inside, text))?;
                }
            },
            Event::Eof if open.is_empty() => return Ok(()),
            Event::Eof => return Err(io::ErrorKind::UnexpectedEof.into()),
            _ => {}
        }
    }
}
