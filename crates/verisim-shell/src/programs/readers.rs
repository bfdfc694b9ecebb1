//! The programs that only read, with the options under which they do.

use super::options::Options;
use super::{Reading, Refusal};
use crate::Word;
use crate::walk::Depth;

/// What a program's operands are.
#[derive(Clone, Copy)]
enum Operands {
    None,
    Text,
    /// Formats, which start with `+`. Anything else sets the clock.
    Formats,
    Paths(Depth),
    /// One file. A second would be written.
    Input,
    /// A pattern unless an option gives it, and then paths, to this depth unless an option says more.
    Search(Depth),
}

const FILES: Operands = Operands::Paths(Depth::File);
const NAMES: Operands = Operands::Paths(Depth::Names);

/// What `program` reads, or `None` if it is not one of these.
pub(super) fn reading<'a>(
    program: &str,
    arguments: &'a [Word],
) -> Option<Result<Reading<'a>, Refusal<'a>>> {
    let (operands, flags, valued, long) = listed(program)?;
    Some(read(
        operands,
        &Options {
            flags,
            valued,
            long,
        },
        arguments,
    ))
}

fn read<'a>(
    operands: Operands,
    options: &Options,
    arguments: &'a [Word],
) -> Result<Reading<'a>, Refusal<'a>> {
    let mut parsed = options.parse(arguments)?;
    let depth = match operands {
        Operands::Search(depth) => {
            if !parsed.has(&["e", "regexp", "files"]) {
                parsed.take_first()?;
            }
            let below = if parsed.has(&["r", "recursive"]) {
                Depth::Below
            } else {
                depth
            };
            if parsed.has(&["R", "dereference-recursive"]) {
                Depth::Through
            } else {
                below
            }
        }
        Operands::Paths(depth) => depth,
        _ => Depth::File,
    };
    let mut paths = parsed.paths();
    let refused = match operands {
        Operands::None => paths.first(),
        Operands::Formats => paths.iter().find(|operand| !operand.starts_with('+')),
        Operands::Input if paths.len() > 1 => paths.get(1),
        // Old forms of options, such as `tail +1f`.
        Operands::Input | Operands::Paths(_) => {
            paths.iter().find(|operand| operand.starts_with('+'))
        }
        Operands::Text | Operands::Search(_) => None,
    };
    if let Some(refused) = refused {
        return Err(refused);
    }
    match operands {
        Operands::Text | Operands::Formats => paths.clear(),
        Operands::Search(_) if paths.is_empty() && depth > Depth::File => paths.push("."),
        _ => {}
    }
    Ok(Reading { paths, depth })
}

/// The operands, and the three parts of the [`Options`].
#[rustfmt::skip]
fn listed(program: &str) -> Option<(Operands, &'static str, &'static str, &'static str)> {
    Some(match program {
        "basename" => (Operands::Text, "az", "s", "multiple suffix= zero"),
        "cat" => (FILES, "AbeEnstTuv", "", "number number-nonblank show-all show-ends show-tabs squeeze-blank"),
        "cksum" | "rev" => (FILES, "", "", ""),
        "cmp" => (FILES, "bls", "in", "quiet silent verbose"),
        "column" => (FILES, "tx", "cs", "table"),
        "comm" => (FILES, "123z", "", "total"),
        "cut" => (FILES, "nsz", "bcdf", "bytes= characters= complement delimiter= fields= output-delimiter="),
        "date" => (Operands::Formats, "Ru", "", "iso-8601? utc"),
        "diff" => (Operands::Paths(Depth::Through), "abBciNpqrsuwyZ", "CUWx", "brief color? exclude= recursive unified?"),
        "dirname" => (Operands::Text, "z", "", ""),
        "du" => (NAMES, "abchkmsSx", "d", "all apparent-size exclude= human-readable max-depth= summarize total"),
        "env" | "nproc" => (Operands::None, "", "", ""),
        "fold" => (FILES, "bs", "w", "spaces width="),
        "grep" => (Operands::Search(Depth::File), "0123456789abcEFGhHiIlLnoPqrRsTUvwxzZ", "ABCem", GREP),
        "head" | "tail" => (FILES, "#qvz", "cn", "bytes= lines= quiet verbose"),
        "ls" => (NAMES, "1aAbBcCdfFgGhHiklLmnNopqQrRsStuUvxX", "Iw", LS),
        "md5sum" | "sha1sum" | "sha256sum" | "sha512sum" => (FILES, "btz", "", "tag"),
        "nl" => (FILES, "p", "bfhilnsvw", "body-numbering= number-format= number-separator= number-width="),
        "od" => (FILES, "abcdovx", "AjNt", ""),
        "paste" => (FILES, "sz", "d", "delimiters= serial"),
        "printenv" => (Operands::Text, "0", "", ""),
        "readlink" | "realpath" => (NAMES, "efmnqsz", "", "canonicalize"),
        "rg" => (Operands::Search(Depth::Below), "0acFHiIlnNopPqsSuUvwx", "ABCegmMtT", RIPGREP),
        "seq" => (Operands::Text, "w", "s", ""),
        "sort" => (FILES, "bdfghiMnrsuVz", "kt", "field-separator= key= numeric-sort reverse stable unique version-sort"),
        "stat" => (NAMES, "Lt", "c", "dereference format= printf= terse"),
        "tac" => (FILES, "br", "s", ""),
        "tr" => (Operands::Text, "cCdst", "", "complement delete squeeze-repeats"),
        "uname" => (Operands::None, "aimnoprsv", "", "all"),
        "uniq" => (Operands::Input, "cdDiuz", "fsw", "count ignore-case repeated unique"),
        "wc" => (FILES, "clLmw", "", "bytes chars lines max-line-length words"),
        "which" => (Operands::Text, "a", "", ""),
        _ => return None,
    })
}

const GREP: &str = "after-context= before-context= binary-files= byte-offset color? colour? context= count \
    dereference-recursive exclude= exclude-dir= extended-regexp files-with-matches files-without-match fixed-strings \
    ignore-case include= invert-match line-buffered line-number line-regexp max-count= no-filename no-messages null \
    null-data only-matching perl-regexp quiet recursive regexp= silent text with-filename word-regexp";
const LS: &str = "all almost-all classify? color? directory full-time group-directories-first human-readable ignore= \
    inode recursive reverse size sort= time= time-style=";
const RIPGREP: &str = "after-context= before-context= case-sensitive color= column context= count files \
    files-with-matches fixed-strings glob= heading hidden iglob= ignore-case invert-match json line-number \
    max-columns= max-count= max-depth= multiline no-filename no-heading no-ignore no-line-number no-messages \
    only-matching pcre2 quiet regexp= smart-case sort= type= type-not= with-filename word-regexp";
