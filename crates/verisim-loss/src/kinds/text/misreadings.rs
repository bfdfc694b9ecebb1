//! What UTF-8 becomes when it is read in another encoding.

use encoding_rs::{
    BIG5, EUC_KR, Encoding, GB18030, IBM866, KOI8_R, MACINTOSH, SHIFT_JIS, WINDOWS_1250,
    WINDOWS_1251, WINDOWS_1252,
};

/// The defaults in which systems read UTF-8 by mistake.
#[rustfmt::skip]
static SYSTEM_ENCODINGS: [&Encoding; 10] = [
    WINDOWS_1252, WINDOWS_1250, WINDOWS_1251, MACINTOSH, IBM866, KOI8_R, SHIFT_JIS, GB18030, BIG5, EUC_KR,
];
/// The upper halves of code pages 437 and 850, which the Windows console uses and `encoding_rs` lacks.
const CONSOLE_PAGES: [&str; 2] = [
    "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐\
     └┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u{a0}",
    "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜø£Ø×ƒáíóúñÑªº¿®¬½¼¡«»░▒▓│┤ÁÂÀ©╣║╗╝¢¥┐\
     └┴┬├─┼ãÃ╚╔╩╦╠═╬¤ðÐÊËÈıÍÎÏ┘┌█▄¦Ì▀ÓßÔÒõÕµþÞÚÛÙýÝ¯´\u{ad}±‗¾¶§÷¸°¨·¹³²■\u{a0}",
];

/// `text` as each encoding reads it, and as the commonest do after a second round.
pub(super) fn misreadings(text: &str) -> impl Iterator<Item = String> {
    let western: [fn(&str) -> String; 2] = [as_latin1, |text| read_as(WINDOWS_1252, text)];
    let by_systems = SYSTEM_ENCODINGS
        .iter()
        .map(|encoding| read_as(encoding, text));
    let by_consoles = CONSOLE_PAGES.iter().map(|page| read_by_page(page, text));
    let twice = western.into_iter().map(|read| read(&read(text)));
    by_systems
        .chain([as_latin1(text)])
        .chain(by_consoles)
        .chain(twice)
}

fn read_as(encoding: &'static Encoding, text: &str) -> String {
    let (read, _) = encoding.decode_without_bom_handling(text.as_bytes());
    read.into_owned()
}

fn as_latin1(text: &str) -> String {
    text.bytes().map(char::from).collect()
}

fn read_by_page(upper_half: &str, text: &str) -> String {
    let letters: Vec<char> = (0..0x80)
        .map(char::from)
        .chain(upper_half.chars())
        .collect();
    text.bytes()
        .filter_map(|byte| letters.get(usize::from(byte)))
        .collect()
}
