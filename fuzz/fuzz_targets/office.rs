//! Any XML in an office document is read. The archive is made here, since a fuzzer would not get past its checksums.

#![no_main]

use std::io::Write;

use verisim_loss::{Versions, assess};

const PARTS: [&str; 4] = [
    "word/document.xml",
    "xl/sharedStrings.xml",
    "xl/worksheets/sheet1.xml",
    "content.xml",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut sides = bytes.split(|byte| *byte == 0).map(document);
    if let (Some(before), Some(after)) = (sides.next(), sides.next()) {
        assess(&Versions {
            path: "a.xlsx".as_ref(),
            ..Versions::unsaved(&before, &after)
        });
    }
});

fn document(xml: &[u8]) -> Vec<u8> {
    let mut archive = rawzip::ZipArchiveWriter::new(Vec::new());
    for name in PARTS {
        let (mut entry, config) = archive.new_file(name).start().unwrap();
        let mut writer = config.wrap(&mut entry);
        writer.write_all(xml).unwrap();
        let (_, descriptor) = writer.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap()
}
