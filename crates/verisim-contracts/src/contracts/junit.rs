//! Reads JUnit reports. The code under test can write them, so they are bounded and no entity is expanded.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::Check;
use crate::text::among;

const DEPTH_MAX: usize = 64;
pub(super) const SEPARATOR: &str = "::";

/// The tests of one run, by name. Runners allow several tests of one name, so each is counted.
#[derive(Default)]
pub(super) struct Report {
    pub(super) tests: BTreeMap<String, Tally>,
    name_bytes: usize,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) passed: usize,
    pub(super) failed: usize,
    pub(super) skipped: usize,
    pub(super) stands_for: Subject,
}

/// What an entry of a report is about.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Subject {
    #[default]
    Test,
    /// A Python module whose tests were not collected. Their names start with its own.
    Module,
    /// A script in which Node met no test: it ended early, or is a test as a whole.
    Script,
    /// Tests that were not built or loaded, under a name that says nothing of theirs.
    Unknown,
}

#[derive(Default)]
struct Case {
    name: String,
    subject: Subject,
    failed: bool,
    skipped: bool,
    is_todo: bool,
    failed_in_teardown: bool,
}

enum Open {
    Suite(String),
    Case(Case),
    Other,
}

impl Report {
    /// The error says which file is wrong, and how.
    pub(super) fn parse(files: &[(PathBuf, Vec<u8>)]) -> Result<Self, String> {
        if files.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() > Check::COLLECTED_BYTES_MAX {
            return Err("the reports have over 64 MiB; keep the tests' output out of them".into());
        }
        let mut report = Self::default();
        for (path, bytes) in files {
            let (text, ..) = encoding_rs::UTF_8.decode(bytes);
            let read = report.read(&text);
            read.map_err(|why| format!("`{}` is not a JUnit report: {why}", path.display()))?;
        }
        Ok(report)
    }

    pub(super) fn tally(&self, name: &str) -> Tally {
        self.tests.get(name).copied().unwrap_or_default()
    }

    /// Whether a test passed whose name is `name`, a separator, and more.
    pub(super) fn has_pass_within(&self, name: &str) -> bool {
        [SEPARATOR, "."]
            .map(|separator| format!("{name}{separator}"))
            .iter()
            .any(|prefix| {
                let within = self
                    .tests
                    .range(prefix.clone()..)
                    .take_while(|(name, _)| name.starts_with(prefix));
                within.into_iter().any(|(_, tally)| tally.passed > 0)
            })
    }

    fn read(&mut self, xml: &str) -> Result<(), String> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        let (mut open, mut has_root) = (Vec::new(), false);
        loop {
            match reader.read_event().map_err(|error| error.to_string())? {
                Event::Start(_) if open.len() == DEPTH_MAX => {
                    return Err(format!("it nests over {DEPTH_MAX} deep"));
                }
                Event::Start(element) => {
                    let opened = self.start(&element, &mut open)?;
                    open.push(opened);
                    has_root = true;
                }
                Event::End(_) => {
                    if let Some(Open::Case(case)) = open.pop() {
                        self.add(case)?;
                    }
                }
                Event::DocType(_) => {
                    return Err("it has a DOCTYPE, which could expand without bound".into());
                }
                Event::Eof if has_root && open.is_empty() => return Ok(()),
                Event::Eof => return Err("it is empty or cut short".into()),
                _ => {}
            }
        }
    }

    fn start(&mut self, element: &BytesStart, open: &mut [Open]) -> Result<Open, String> {
        match (element.local_name().as_ref(), open.last_mut()) {
            ("testsuites", _) => {}
            ("testsuite", _) => return Ok(Open::Suite(attribute(element, "name")?)),
            (other, None) => return Err(format!("it starts with <{other:.40}>, not <testsuite>")),
            ("testcase", _) => return Ok(Open::Case(case(element, open)?)),
            ("failure" | "error", Some(Open::Case(case))) => {
                case.failed = true;
                case.failed_in_teardown =
                    attribute(element, "message")?.starts_with("failed on teardown");
            }
            ("failure" | "error", Some(Open::Suite(name))) => {
                self.add(Case {
                    name: name.clone(),
                    subject: Subject::Unknown,
                    failed: true,
                    ..Case::default()
                })?;
            }
            ("skipped", Some(Open::Case(case))) => {
                case.skipped = true;
                case.is_todo = attribute(element, "type")? == "todo";
            }
            _ => {}
        }
        if let Some(Open::Case(case)) = open.last_mut()
            && among(
                &attribute(element, "message")?.replace(' ', "-"),
                "collection-failure collection-skipped",
            )
        {
            case.subject = Subject::Module;
        }
        Ok(Open::Other)
    }

    fn add(&mut self, case: Case) -> Result<(), String> {
        // Each name repeats those of its suites, so names can outgrow the file.
        self.name_bytes += case.name.len();
        if self.name_bytes > Check::COLLECTED_BYTES_MAX {
            return Err("its tests' names have over 64 MiB".into());
        }
        // Pytest writes one for a test in which it was told to exit.
        if case.name.is_empty() && !case.failed {
            return Ok(());
        }
        let tally = self.tests.entry(case.name).or_default();
        tally.stands_for = case.subject;
        match case {
            // pytest lists a failed test a second time if its teardown fails too.
            Case {
                failed_in_teardown: true,
                ..
            } if tally.failed > 0 => {}
            Case {
                failed: true,
                is_todo: false,
                ..
            } => tally.failed += 1,
            Case { skipped: true, .. } => tally.skipped += 1,
            _ => tally.passed += 1,
        }
        Ok(())
    }
}

fn case(element: &BytesStart, open: &[Open]) -> Result<Case, String> {
    const UNBUILT: [&str; 4] = [
        "_FailedTest",
        "[build failed]",
        "[setup failed]",
        "Test suite failed to run",
    ];
    let (class, name) = (
        attribute(element, "classname")?,
        attribute(element, "name")?,
    );
    let extension = Path::new(&name)
        .extension()
        .and_then(|extension| extension.to_str())
        .unwrap_or_default();
    let subject = if among(extension, "js mjs cjs jsx ts mts cts tsx")
        && (name.contains('/') || !name.contains(' '))
    {
        Subject::Script
    } else if UNBUILT
        .iter()
        .any(|sign| class.contains(sign) || name.contains(sign))
        || name == "TestMain"
    {
        Subject::Unknown
    } else {
        Subject::Test
    };
    let suites = open.iter().filter_map(|open| {
        if let Open::Suite(name) = open {
            Some(name.as_str())
        } else {
            None
        }
    });
    // Node gives every test the class `test`. Elsewhere suites' names may hold the time, so they stay out.
    let mut names: Vec<&str> = if class == "test" {
        suites.collect()
    } else {
        vec![&class]
    };
    names.push(&name);
    names.retain(|name| !name.is_empty());
    let marks = [
        attribute(element, "status")?.to_lowercase(),
        attribute(element, "result")?.to_lowercase(),
    ];
    let marked = |words| marks.iter().any(|mark| among(mark, words));
    let (failed, skipped) = (
        marked("fail failed failure error"),
        marked("notrun skipped disabled suppressed pending"),
    );
    Ok(Case {
        name: names.join(SEPARATOR),
        subject,
        failed,
        skipped,
        ..Case::default()
    })
}

/// Empty if there is none.
fn attribute(element: &BytesStart, name: &str) -> Result<String, String> {
    let Some(attribute) = element
        .try_get_attribute(name)
        .map_err(|error| error.to_string())?
    else {
        return Ok(String::new());
    };
    // A test's name may hold references, such as `&#27;`, that XML forbids. As written, it is still a name.
    Ok(attribute
        .normalized_value(XmlVersion::Implicit1_0)
        .unwrap_or_else(|_| attribute.value.clone())
        .into())
}
