//! Overwrites credentials in a stream, wherever its pieces begin and end. Lengths do not change.

use memchr::memmem;

use crate::Credential;

pub(crate) struct Mask {
    /// The longest first.
    spellings: Vec<Vec<u8>>,
    /// The end of the stream so far, if a spelling begins so.
    held: Vec<u8>,
}

impl Mask {
    pub(crate) fn new(credentials: &[Credential]) -> Self {
        let mut spellings: Vec<_> = credentials.iter().flat_map(Credential::spellings).collect();
        spellings.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
        spellings.dedup();
        Self {
            spellings,
            held: Vec::new(),
        }
    }

    /// Takes the next `piece`, and returns what may be shown by now.
    pub(crate) fn pass(&mut self, piece: &[u8]) -> Vec<u8> {
        let mut text = std::mem::take(&mut self.held);
        text.extend_from_slice(piece);
        self.overwrite(&mut text);
        self.held = text.split_off(self.start_of_doubt(&text));
        text
    }

    /// Ends the stream, and returns its rest.
    pub(crate) fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }

    /// For a text that is whole.
    pub(crate) fn overwrite(&self, text: &mut [u8]) {
        for spelling in &self.spellings {
            let starts: Vec<usize> = memmem::find_iter(text, spelling).collect();
            for start in starts {
                text[start..start + spelling.len()].fill(b'*');
            }
        }
    }

    /// Nothing more is held back than must be, so that a stream of events is not delayed.
    fn start_of_doubt(&self, text: &[u8]) -> usize {
        let longest = self.spellings.first().map_or(0, Vec::len);
        for start in text.len().saturating_sub(longest)..text.len() {
            if self
                .spellings
                .iter()
                .any(|spelling| spelling.starts_with(&text[start..]))
            {
                return start;
            }
        }
        text.len()
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    const VALUE: &str = "top/secret+value";

    fn mask() -> Mask {
        Mask::new(&[Credential::new("TOKEN", VALUE).unwrap()])
    }

    #[test]
    fn no_spelling_passes_in_pieces_of_any_size() {
        let mut texts = vec![
            format!("a {VALUE} b"),
            "a top%2Fsecret%2Bvalue b".into(),
            r"a top\/secret+value b".into(),
        ];
        texts.extend(
            ["me:", "you:", "them:"].map(|user| BASE64_STANDARD.encode(format!("{user}{VALUE}"))),
        );
        for text in texts {
            for size in 1..text.len() {
                let mut mask = mask();
                let pieces = text.as_bytes().chunks(size);
                let mut shown: Vec<u8> = pieces.flat_map(|piece| mask.pass(piece)).collect();
                shown.extend(mask.finish());
                let shown = String::from_utf8(shown).unwrap();

                assert_eq!(shown.len(), text.len());
                assert!(shown.contains(&"*".repeat(VALUE.len())), "{shown}");
            }
        }
    }

    #[test]
    fn only_what_may_begin_the_value_is_held_back() {
        let mut mask = mask();
        assert_eq!(mask.pass(b"data: 1\n\n"), b"data: 1\n\n");
        assert_eq!(mask.pass(b"on top"), b"on ");
        assert_eq!(mask.finish(), b"top");
    }
}
