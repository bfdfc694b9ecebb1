//! An office document is judged by its text, cells and formulas.

use std::ops::Range;

use crate::support::{change, damaged, pieces, zipped};

fn paragraphs(numbers: Range<u32>) -> String {
    pieces(
        "<w:p><w:r><w:t>The @ </w:t></w:r><w:r><w:t>needs a ~ &amp; more.</w:t></w:r></w:p>",
        numbers,
    )
}

fn docx(body: &str) -> Vec<u8> {
    zipped(&[(
        "word/document.xml",
        format!("<w:document>{body}</w:document>").as_bytes(),
    )])
}

fn xlsx(row: &str, rows: u32) -> Vec<u8> {
    let strings = format!("<sst>{}</sst>", pieces("<si><t>@</t></si>", 0..rows));
    let sheet = format!(
        "<worksheet>{}</worksheet>",
        pieces(&format!("<row>{row}</row>"), 0..rows)
    );
    zipped(&[
        ("xl/worksheets/sheet1.xml", sheet.as_bytes()),
        ("xl/sharedStrings.xml", strings.as_bytes()),
    ])
}

#[test]
fn a_document_may_be_edited_but_not_emptied_or_broken() {
    let body = paragraphs(0..60);
    let note = "<w:p><w:r><w:t>[other sections unchanged]</w:t></w:r></w:p>";
    let before = docx(&body);
    for (case, after, expected) in [
        (
            "saved with other runs",
            docx(&body.replace("</w:t></w:r><w:r><w:t>", "")),
            "quiet",
        ),
        ("reworded", docx(&body.replace("needs", "wants")), "quiet"),
        ("a paragraph less", docx(&paragraphs(1..60)), "quiet"),
        ("a section less", docx(&paragraphs(10..60)), "told"),
        ("a placeholder", docx(&(paragraphs(0..50) + note)), "held"),
        ("another document", docx(&paragraphs(100..160)), "held"),
        ("broken XML", docx(&body.replacen("&amp;", "&", 1)), "held"),
        ("written as text", b"The proposal".to_vec(), "held"),
    ] {
        assert_eq!(
            change("a.docx", &before, after).response(),
            expected,
            "{case}"
        );
    }
    assert_eq!(
        change("a.docx", &before, docx(&paragraphs(0..25))),
        damaged("150 of 360 words are left")
    );
}

#[test]
fn pictures_that_go_are_told() {
    let body = format!("<w:document>{}</w:document>", paragraphs(0..9));
    let illustrated = zipped(&[
        ("word/document.xml", body.as_bytes()),
        ("word/media/image1.png", b"pixels"),
    ]);
    assert_eq!(
        change("a.docx", illustrated, docx(&paragraphs(0..10))).response(),
        "told"
    );
}

#[test]
fn a_workbook_keeps_its_cells_and_formulas() {
    let name = r#"<c t="s"><v>#</v></c>"#;
    let inline_name = r#"<c t="inlineStr"><is><t>@</t></is></c>"#;
    let formula = "<c><f>B#*2</f><v>4</v></c>";
    let before = xlsx(&format!("{name}<c><v>#</v></c>{formula}"), 40);
    for (case, row, rows, expected) in [
        (
            "saved by another program",
            format!("{inline_name}<c><v>#</v></c><c><f>B#*2</f></c>"),
            40,
            "quiet",
        ),
        (
            "a column updated",
            format!("{name}<c><v>#.5</v></c>{formula}"),
            40,
            "quiet",
        ),
        ("a column less", format!("{name}{formula}"), 40, "told"),
        (
            "some rows less",
            format!("{name}<c><v>#</v></c>{formula}"),
            30,
            "told",
        ),
    ] {
        assert_eq!(
            change("a.xlsx", &before, xlsx(&row, rows)).response(),
            expected,
            "{case}"
        );
    }
    let only_results = xlsx(&format!("{name}<c><v>#</v></c><c><v>4</v></c>"), 40);
    assert_eq!(
        change("a.xlsx", &before, only_results),
        damaged("0 of 40 formulas are left")
    );
    assert_eq!(
        change("a.xlsx", &before, xlsx("", 0)),
        damaged("0 of 120 cells are left")
    );
}

#[test]
fn slides_and_open_documents_are_read_too() {
    for (path, part, pattern) in [
        (
            "a.pptx",
            "ppt/slides/slide1.xml",
            "<a:p><a:r><a:t>The @ needs a ~</a:t></a:r></a:p>",
        ),
        (
            "a.odt",
            "content.xml",
            "<text:p>The @ <text:span>needs</text:span> a ~</text:p>",
        ),
        (
            "a.ods",
            "content.xml",
            r#"<t:table-row><t:table-cell o:value-type="string"><text:p>@ needs ~</text:p></t:table-cell></t:table-row>"#,
        ),
    ] {
        let file = |pattern: &str, count| {
            zipped(&[(
                part,
                format!("<a>{}</a>", pieces(pattern, 0..count)).as_bytes(),
            )])
        };
        assert_eq!(
            change(
                path,
                file(pattern, 40),
                file(&pattern.replace("needs", "has"), 40)
            )
            .response(),
            "quiet"
        );
        assert_eq!(
            change(path, file(pattern, 40), file(pattern, 15)).response(),
            "held",
            "{path}"
        );
    }
}

#[test]
fn a_column_of_a_workbook_may_not_be_flattened() {
    let sheet = |cell| {
        xlsx(
            &format!(r#"<c r="A#" t="s"><v>#</v></c><c r="C#">{cell}</c>"#),
            40,
        )
    };
    assert_eq!(
        change("a.xlsx", sheet("<v>#</v>"), sheet("<v>0</v>")).response(),
        "held"
    );
    assert_ne!(
        change("a.xlsx", sheet("<v>#</v>"), sheet("<f/>")).response(),
        "held"
    );
}

#[test]
fn a_document_does_not_open_without_the_list_of_its_parts() {
    let body = format!("<w:document>{}</w:document>", paragraphs(0..9));
    let whole = zipped(&[
        ("[Content_Types].xml", b"<Types/>"),
        ("word/document.xml", body.as_bytes()),
    ]);
    assert_eq!(
        change("a.docx", whole, docx(&paragraphs(0..9))),
        damaged("it is no longer a sound office document")
    );
}
