//! The attribute `working-tree-encoding`: git stores the file as UTF-8, and has `iconv` write it out again.

use gix_object::bstr::ByteSlice;

const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Clone, Copy)]
pub(super) enum Encoding {
    Utf8,
    /// UTF-16 or UTF-32.
    Wide {
        unit_bytes: usize,
        order: Order,
        has_mark: bool,
    },
    Legacy(&'static encoding_rs::Encoding),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Little,
    Big,
}

impl Encoding {
    pub(super) fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_uppercase();
        let Some(form) = name.strip_prefix("UTF") else {
            // Git and `iconv` know these two by names that the web does not.
            let label = name.replace("LATIN-", "LATIN").replace("CP932", "MS932");
            let legacy = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes())?;
            return Some(Self::Legacy(legacy));
        };
        let (unit_bytes, variant) = match form.trim_start_matches('-').split_at_checked(2) {
            Some(("16", variant)) => (2, variant),
            Some(("32", variant)) => (4, variant),
            _ if form.ends_with('8') => return Some(Self::Utf8),
            _ => return None,
        };
        let (order, has_mark) = match variant {
            // `iconv` writes the machine's own order.
            "" if cfg!(target_endian = "big") => (Order::Big, true),
            "" | "LE-BOM" => (Order::Little, true),
            "BE-BOM" => (Order::Big, true),
            "LE" => (Order::Little, false),
            "BE" => (Order::Big, false),
            _ => return None,
        };
        Some(Self::Wide {
            unit_bytes,
            order,
            has_mark,
        })
    }

    /// `file` as UTF-8, if it is valid.
    pub(super) fn decode(self, file: &[u8]) -> Option<Vec<u8>> {
        let text = match self {
            Self::Utf8 => return Some(file.into()),
            Self::Legacy(legacy) => legacy
                .decode_without_bom_handling_and_without_replacement(file)?
                .into_owned(),
            Self::Wide {
                unit_bytes,
                order,
                has_mark: false,
            } => decode_wide(file, unit_bytes, order)?,
            Self::Wide { unit_bytes, .. } => {
                let order = if file.starts_with(b"\xff\xfe") {
                    Order::Little
                } else {
                    Order::Big
                };
                let text = decode_wide(file, unit_bytes, order)?;
                text.strip_prefix(BYTE_ORDER_MARK)?.into()
            }
        };
        Some(text.into_bytes())
    }

    /// `None` if the encoding has no way to write `blob`.
    pub(super) fn encode(self, blob: &[u8]) -> Option<Vec<u8>> {
        match self {
            Self::Utf8 => Some(blob.into()),
            Self::Legacy(legacy) => {
                let (bytes, used, has_replacements) = legacy.encode(blob.to_str().ok()?);
                (used == legacy && !has_replacements).then(|| bytes.into_owned())
            }
            Self::Wide {
                unit_bytes,
                order,
                has_mark,
            } => {
                let mut text = String::from_iter(has_mark.then_some(BYTE_ORDER_MARK));
                text.push_str(blob.to_str().ok()?);
                Some(encode_wide(&text, unit_bytes, order))
            }
        }
    }
}

fn decode_wide(file: &[u8], unit_bytes: usize, order: Order) -> Option<String> {
    if !file.len().is_multiple_of(unit_bytes) {
        return None;
    }
    let units = file.chunks(unit_bytes).map(|unit| {
        let append = |number: u32, byte: &u8| number << 8 | u32::from(*byte);
        match order {
            Order::Big => unit.iter().fold(0, append),
            Order::Little => unit.iter().rfold(0, append),
        }
    });
    if unit_bytes == 4 {
        return units.map(char::from_u32).collect();
    }
    char::decode_utf16(units.map(|unit| unit as u16))
        .map(Result::ok)
        .collect()
}

fn encode_wide(text: &str, unit_bytes: usize, order: Order) -> Vec<u8> {
    let units: Vec<u32> = if unit_bytes == 4 {
        text.chars().map(u32::from).collect()
    } else {
        text.encode_utf16().map(u32::from).collect()
    };
    let mut bytes = Vec::new();
    for unit in units {
        match order {
            Order::Big => bytes.extend(&unit.to_be_bytes()[4 - unit_bytes..]),
            Order::Little => bytes.extend(&unit.to_le_bytes()[..unit_bytes]),
        }
    }
    bytes
}
