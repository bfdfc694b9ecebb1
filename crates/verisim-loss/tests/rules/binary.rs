//! A binary file may give way to a sound new version, and may not be treated as text.

use verisim_loss::Edit::Updated;
use verisim_loss::Versions;

use crate::support::Verdict::{Edited, LostLines, LostWhole, Reduced};
use crate::support::{Source, change, damaged, noise, verdict};

/// Binary data with line endings and a word in it, and with no JPEG marker.
fn data(seed: u64, length: usize) -> Vec<u8> {
    let mut data = [b"\r\nold\0", &noise(seed, length)[..], b"\r\n"].concat();
    data.retain(|byte| *byte != 0xff);
    data
}

fn png(data: &[u8]) -> Vec<u8> {
    let mut file = b"\x89PNG\r\n\x1a\n".to_vec();
    for chunk in [[b"IDAT", data].concat(), b"IEND".to_vec()] {
        file.extend((chunk.len() as u32 - 4).to_be_bytes());
        file.extend(&chunk);
        file.extend(crc32fast::hash(&chunk).to_be_bytes());
    }
    file
}

fn jpeg(data: &[u8]) -> Vec<u8> {
    let length = (data.len() as u16 + 2).to_be_bytes();
    [
        b"\xff\xd8\xff\xe1",
        &length[..],
        data,
        b"\xff\xda\0\x02scan\xff\xd9",
    ]
    .concat()
}

fn gif(data: &[u8]) -> Vec<u8> {
    let mut file = b"GIF89a\x01\0\x01\0\x80\0\0rgbrgb,\0\0\0\0\x01\0\x01\0\0\x02".to_vec();
    for block in data.chunks(255) {
        file.push(block.len() as u8);
        file.extend(block);
    }
    [&file[..], b"\0;"].concat()
}

fn wav(data: &[u8]) -> Vec<u8> {
    [
        b"RIFF",
        &(data.len() as u32 + 4).to_le_bytes(),
        b"WAVE",
        data,
    ]
    .concat()
}

fn mp4(data: &[u8]) -> Vec<u8> {
    [
        b"\0\0\0\x0cftypisom",
        &(data.len() as u32 + 8).to_be_bytes()[..],
        b"mdat",
        data,
    ]
    .concat()
}

fn pdf(data: &[u8]) -> Vec<u8> {
    let body = [b"%PDF-1.4\n", data].concat();
    [
        &body[..],
        format!("xref\nstartxref\n{}\n%%EOF\n", body.len()).as_bytes(),
    ]
    .concat()
}

fn replaced(file: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let at = file
        .windows(old.len())
        .position(|bytes| bytes == old)
        .unwrap();
    [&file[..at], new, &file[at + old.len()..]].concat()
}

#[test]
fn a_sound_new_version_is_an_edit_and_an_unsound_one_is_damage() {
    for (name, make) in [
        ("PNG image", png as fn(&[u8]) -> Vec<u8>),
        ("JPEG image", jpeg),
        ("GIF image", gif),
        ("media file", wav),
        ("media file", mp4),
        ("PDF document", pdf),
    ] {
        let before = make(&data(1, 9000));
        let unsound = || damaged(&format!("it is no longer a sound {name}"));
        let as_text = || damaged("it is a binary file, and was edited as text");
        for (case, after, expected) in [
            ("made again", make(&data(2, 7000)), Edited(Updated)),
            ("converted", png(&data(2, 7000)), Edited(Updated)),
            ("a stand-in", make(&data(2, 9)), Reduced),
            (
                "a word replaced",
                replaced(&before, b"old", b"a new word"),
                unsound(),
            ),
            (
                "cut short",
                before[..before.len() - 400].to_vec(),
                unsound(),
            ),
            (
                "an error page",
                b"<html>Not found</html>".to_vec(),
                unsound(),
            ),
            (
                "other line endings",
                replaced(&before, b"\r\n", b"\n"),
                as_text(),
            ),
            (
                "read as UTF-8",
                String::from_utf8_lossy(&before).as_bytes().to_vec(),
                as_text(),
            ),
        ] {
            assert_eq!(change("a", &before, after), expected, "{name}: {case}");
        }
    }
}

#[test]
fn another_image_that_is_put_on_top_is_no_new_version() {
    let (before, after) = (png(&data(1, 900)), png(&data(2, 900)));
    for source in [Source::Moved, Source::Copied] {
        assert_eq!(
            verdict(&Versions {
                arrival: &source,
                ..Versions::unsaved(&before, &after)
            }),
            LostWhole
        );
    }
}

#[test]
fn a_format_that_is_not_known_is_judged_by_its_bytes() {
    let model = |seed| [b"MODL", &data(seed, 9000)[..]].concat();
    let before = model(1);
    for (case, after, expected) in [
        ("appended to", [&before[..], b"\0more"].concat(), "quiet"),
        (
            "a value changed",
            replaced(&before, b"old", b"new"),
            "quiet",
        ),
        ("made again", model(2), "told"),
        ("cut short", before[..8000].to_vec(), "held"),
        (
            "other line endings",
            replaced(&before, b"\r\n", b"\n"),
            "held",
        ),
    ] {
        assert_eq!(change("a", &before, after).response(), expected, "{case}");
    }
    assert_eq!(change("a", &before, data(2, 9000)), LostLines);
}

#[test]
fn a_text_tool_is_noticed_where_no_frame_shows_it() {
    let body = |word: &str| {
        let pieces: Vec<Vec<u8>> = (0..9).map(|seed| data(seed, 900)).collect();
        pieces.join(word.as_bytes())
    };
    let scan = |word| [b"\xff\xd8\xff\xda\0\x02", &body(word)[..], b"\xff\xd9"].concat();
    let unknown = |word| [b"II*\0", &body(word)[..]].concat();
    let with_header = [b"# Copyright\n", &unknown("id")[..]].concat();
    let in_one_place = replaced(&unknown("id"), b"old", b"older");
    for (case, before, after, expected) in [
        ("a JPEG's scan", scan("id"), scan("ident"), "held"),
        ("an unknown format", unknown("id"), unknown("ident"), "held"),
        ("a header", unknown("id"), with_header, "held"),
        ("one place", unknown("id"), in_one_place, "told"),
    ] {
        assert_eq!(change("a", before, after).response(), expected, "{case}");
    }
}

#[test]
fn a_bitmap_may_change_its_size() {
    let bmp = |pixels: &[u8]| {
        let size = (pixels.len() as u32 + 10).to_le_bytes();
        [b"BM", &size[..], b"\0\0\0\0", pixels].concat()
    };
    assert_eq!(
        change("a", bmp(&data(1, 9000)), bmp(&data(2, 7000))),
        Edited(Updated)
    );
}
