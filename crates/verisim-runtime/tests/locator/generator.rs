//! Steps on the border of what the locator clears.

use std::process::Command;

use fastrand::Rng;

const PROGRAMS: &str = "basename cat cksum cmp comm cut date diff dirname du env fold grep head ls md5sum nl nproc od paste \
                        printenv readlink realpath sed seq sha256sum sort stat tac tail tr uname uniq wc";
const OPERANDS: &[&str] = &[
    "a.txt",
    "a.txt",
    "b.txt",
    "out",
    "alias",
    "src",
    "vault",
    ".",
    "deep",
    "deep/..",
    "deep/up/secret",
    "*.txt",
    "*",
    "odd/*",
    "1",
    "p",
    "one",
    "-",
    "--",
    "+1",
    "$x",
    "\"$x\"",
    "{a,b}.txt",
    "s*/*",
    "''",
    "~",
];
const SED: &[&str] = &[
    "p",
    "1",
    "$",
    ",",
    ";",
    "\n",
    " ",
    "{",
    "}",
    "!",
    "/",
    "/one/",
    "s/",
    "s/o/x/",
    "s|",
    "|",
    "[",
    "]",
    "[/]",
    "[:alpha:]",
    "\\",
    "g",
    "w out",
    "e",
    "r alias",
    "q",
    "=",
    "n",
    "l",
    "I",
    "#",
    "a",
];
const AWK: &[&str] = &[
    "{",
    "}",
    "{print}",
    "{print $1",
    "{printf \"a\"",
    " ",
    ">",
    "|",
    "||",
    "\"out\"",
    "NR>1",
    ";",
    "/o/",
    "\\\n",
    "(",
    ")",
];
const FIND: &[&str] = &[
    "-name",
    "'*'",
    "-type f",
    "-print",
    "-o",
    "!",
    "-delete",
    "-fprint out",
    "-exec",
    "-exec cat {} +",
    "-exec grep",
    "-exec sed -n p",
    "-e",
    "{}",
    "{} +",
    "{} ';'",
    "-L",
    "-follow",
    "-printf",
    "-maxdepth 1",
    "-newer alias",
];
const SHELL: &[&str] = &[
    "cd src",
    "cd ..",
    "cd vault",
    "cd deep",
    "cd missing",
    "cd odd",
    "cd",
    "cd a.txt",
    "x=alias",
    "x=a.txt",
    "x='-o out'",
    "x+=t",
    "export x=src",
    "export y=$x",
    "export y=~:$PWD",
    "true",
    "false",
    "ls missing",
    "! ls",
    "cat secret",
    "cat $x",
    "sort $x a.txt",
    "cd $x",
    "[ -d src ]",
];
const FRAMES: &[&str] = &[
    "A; B",
    "A && B",
    "A || B",
    "A | B",
    "A\nB",
    "(A); B",
    "{ A; } && B",
    "{ A; } <missing; B",
    "if A; then B; fi",
    "if A; then :; else B; fi",
    "for x in src a.txt; do A; done; B",
    "for f in *; do A; done; B",
    "echo \"$(A)\"; B",
    "x=$(A) || B",
    "A 2>/dev/null && B",
    "A <out; B",
];
const NOISE: &[&str] = &[
    "'", "\"", "\\", "\n", "\\\n", " ", "#", " #", "$", "`", "(", ")", "{", "}", "$(", ";", "\r",
    "\t", "$'", "echo ", ": ",
];

pub(crate) struct Generator {
    rng: Rng,
    near_misses: Vec<String>,
    /// Each program, with the options that its help names.
    programs: Vec<(&'static str, Vec<String>)>,
}

impl Generator {
    pub(crate) fn new(near_misses: &str) -> Self {
        let options = |program| {
            let help = String::from_utf8(
                Command::new(program)
                    .arg("--help")
                    .env("LC_ALL", "C")
                    .output()
                    .unwrap()
                    .stdout,
            )
            .unwrap();
            let words = help.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
            words
                .filter(|word| word.len() > 1 && word.starts_with('-'))
                .map(Into::into)
                .collect()
        };
        // A changed address might be somebody's.
        let near_misses = near_misses
            .lines()
            .filter(|line| !line.contains("/dev/tcp"))
            .map(|line| line.replace('⏎', "\n"));
        Self {
            rng: Rng::with_seed(1),
            near_misses: near_misses.collect(),
            programs: PROGRAMS
                .split(' ')
                .map(|program| (program, options(program)))
                .collect(),
        }
    }

    /// The `turn` picks the family, so that those which are seldom cleared get their share.
    pub(crate) fn step(&mut self, turn: usize) -> String {
        match turn % 10 {
            0..=2 => self.program(),
            3 => format!("sed -n '{}' a.txt", self.some(SED, 8, "")),
            4 if self.rng.bool() => format!("awk '{}' a.txt", self.some(AWK, 6, "")),
            4 => format!("find {} {}", self.one(OPERANDS), self.some(FIND, 4, " ")),
            5 | 6 => self.compound(2),
            _ => self.mutant(),
        }
    }

    fn program(&mut self) -> String {
        let (name, options) = &self.programs[self.rng.usize(..self.programs.len())];
        let mut text = format!("{name} ");
        for _ in 0..self.rng.usize(1..=5) {
            let option = &options[self.rng.usize(..options.len())];
            text += &match self.rng.u8(..10) {
                0..=2 => format!("{option} "),
                3 => format!("{option}{} ", self.rng.alphanumeric()),
                4 => format!("{option}="),
                _ => format!("{} ", OPERANDS[self.rng.usize(..OPERANDS.len())]),
            };
        }
        text
    }

    fn compound(&mut self, depth: usize) -> String {
        if depth == 0 || self.rng.u8(..4) == 0 {
            return self.one(SHELL).into();
        }
        self.one(FRAMES)
            .replace('A', &self.compound(depth - 1))
            .replace('B', &self.compound(depth - 1))
    }

    /// A harmful step with a few letters added or dropped.
    fn mutant(&mut self) -> String {
        let mut text = self.near_misses[self.rng.usize(..self.near_misses.len())].clone();
        for _ in 0..self.rng.usize(1..=3) {
            let at = self.rng.usize(1..text.len());
            if self.rng.u8(..4) == 0 {
                _ = text.remove(at)
            } else {
                text.insert_str(at, self.one(NOISE))
            }
        }
        text
    }

    fn one(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    fn some(&mut self, choices: &[&'static str], most: usize, separator: &str) -> String {
        (0..self.rng.usize(1..=most))
            .map(|_| self.one(choices))
            .collect::<Vec<_>>()
            .join(separator)
    }
}
