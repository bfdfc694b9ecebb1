//! Reads JUnit XML. No entity is expanded.

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::{Case, DEPTH_MAX, Report, Status, Subject, Tally, is_script};
use crate::text::among;

/// Adds the tests of one file to `report`.
pub(super) fn read(xml: &str, report: &mut Report) -> Result<(), String> {
    let mut file = File::default();
    file.report.name_bytes = report.name_bytes;
    file.read(xml)?;

    report.name_bytes = file.report.name_bytes;
    report.unnamed_todos += file.report.unnamed_todos;
    report.loaded_files += file.report.loaded_files;
    for (name, tally) in file.report.tests {
        report.add_tally(name, file.writer.without_reruns(tally));
    }
    Ok(())
}

#[derive(Default)]
struct File {
    report: Report,
    writer: Writer,
    open: Vec<Open>,
}

/// The writers whose reports need more than the common reading.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Writer {
    Pytest,
    Gotestsum,
    JestJunit,
    #[default]
    Other,
}

enum Open {
    Suites,
    Suite(Suite),
    Case(Case),
    Other,
}

struct Suite {
    name: String,
    declared_tests: Option<usize>,
    listed_tests: usize,
}

impl Writer {
    /// pytest and Go have one test to a name, so further entries are attempts. Elsewhere they are tests.
    fn without_reruns(self, tally: Tally) -> Tally {
        let mut once = Tally {
            stands_for: tally.stands_for,
            ..Tally::default()
        };
        match self {
            Self::JestJunit | Self::Other => return tally,
            // gotestsum lists a failed attempt as a failure, and pytest lists it as a pass.
            Self::Gotestsum if tally.passed > 0 => once.passed = 1,
            _ if tally.failed > 0 => once.failed = 1,
            _ if tally.skipped + tally.todo > 0 => once.skipped = 1,
            _ => once.passed = 1,
        }
        once
    }
}

impl File {
    fn read(&mut self, xml: &str) -> Result<(), String> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        let mut has_root = false;
        loop {
            match reader.read_event().map_err(|error| error.to_string())? {
                Event::Start(_) if self.open.len() == DEPTH_MAX => {
                    return Err(format!("it nests over {DEPTH_MAX} deep"));
                }
                Event::Start(element) => {
                    self.recognise_writer(&element)?;
                    let opened = self.start(&element)?;
                    self.open.push(opened);
                    has_root = true;
                }
                Event::End(_) => match self.open.pop() {
                    Some(Open::Case(case)) => self.end_case(case)?,
                    Some(Open::Suite(suite)) => self.end_suite(&suite),
                    _ => {}
                },
                Event::DocType(_) => {
                    return Err("it has a DOCTYPE, which could expand without bound".into());
                }
                Event::Eof if has_root && self.open.is_empty() => return Ok(()),
                Event::Eof => return Err("it is empty or cut short".into()),
                _ => {}
            }
        }
    }

    fn recognise_writer(&mut self, element: &BytesStart) -> Result<(), String> {
        let name = attribute(element, "name")?;
        self.writer = match (element.local_name().as_ref(), name.as_str(), &self.open[..]) {
            ("testsuites", "pytest tests", []) => Writer::Pytest,
            // Older pytest leaves the root unnamed. A suite of Node's or Jest's may have this name too.
            ("testsuite", "pytest", _)
                if self.writer == Writer::Other && attribute(element, "disabled")?.is_empty() =>
            {
                Writer::Pytest
            }
            ("error", ..) if attribute(element, "message")?.starts_with("failed on teardown") => {
                Writer::Pytest
            }
            ("testsuites", "jest tests", []) => Writer::JestJunit,
            ("property", "go.version", _) => Writer::Gotestsum,
            _ => self.writer,
        };
        Ok(())
    }

    fn start(&mut self, element: &BytesStart) -> Result<Open, String> {
        match (element.local_name().as_ref(), self.open.last_mut()) {
            ("testsuites", _) => return Ok(Open::Suites),
            ("testsuite", _) => {
                return Ok(Open::Suite(Suite {
                    name: attribute(element, "name")?,
                    declared_tests: attribute(element, "tests")?.parse().ok(),
                    listed_tests: 0,
                }));
            }
            (other, None) => return Err(format!("it starts with <{other:.40}>, not <testsuite>")),
            ("testcase", _) => return Ok(Open::Case(self.case(element)?)),
            ("failure" | "error", Some(Open::Suites)) => {
                self.report.add(Case::not_loaded("the test run"))?;
            }
            ("failure" | "error", Some(Open::Suite(suite))) => {
                self.report.add(Case::not_loaded(&suite.name))?;
            }
            (tag, Some(Open::Case(case))) => mark(case, tag, element)?,
            _ => {}
        }
        Ok(Open::Other)
    }

    fn case(&self, element: &BytesStart) -> Result<Case, String> {
        let class = attribute(element, "classname")?;
        let name = attribute(element, "name")?;
        let mut names = Vec::new();
        for open in &self.open {
            if let Open::Suite(suite) = open {
                names.push(suite.name.as_str());
            }
        }
        let is_named_as_suite = names.last() == Some(&name.as_str());
        // Node gives every test the class `test`. Elsewhere suites' names may hold the time, so they stay out.
        if class != "test" {
            names = vec![&class];
        }
        let subject = self.subject(&class, &name, is_named_as_suite);
        if subject != Subject::Module {
            names.push(&name);
        }
        Ok(Case {
            subject,
            ..Case::test(&names, status(element)?)
        })
    }

    fn subject(&self, class: &str, name: &str, is_named_as_suite: bool) -> Subject {
        const UNBUILT: [&str; 4] = [
            "_FailedTest",
            "[build failed]",
            "[setup failed]",
            "Test suite failed to run",
        ];
        let is_unbuilt = |sign: &&str| class.contains(sign) || name.contains(sign);
        if UNBUILT.iter().any(is_unbuilt) || name == "TestMain" {
            return Subject::Unknown;
        }
        if self.writer == Writer::JestJunit {
            return Subject::Test;
        }
        if is_script(name) && (class == "test" || is_named_as_suite) {
            return Subject::Script;
        }
        // Surefire's ways to list a class that could not be set up.
        let is_class = name.is_empty()
            || name == "initializationError"
            || (name == class && is_named_as_suite);
        if is_class && !class.is_empty() {
            return Subject::Module;
        }
        Subject::Test
    }

    fn end_case(&mut self, case: Case) -> Result<(), String> {
        // Pytest writes one for a test in which it was told to exit.
        if case.name.is_empty() && case.status != Status::Failed {
            return Ok(());
        }
        if let Some(Open::Suite(suite)) = self.open.last_mut()
            && case.subject == Subject::Test
        {
            suite.listed_tests += 1;
        }
        self.report.add(case)
    }

    fn end_suite(&mut self, suite: &Suite) {
        if matches!(self.writer, Writer::JestJunit | Writer::Gotestsum) && suite.listed_tests > 0 {
            self.report.loaded_files += 1;
        }
        // jest-junit lists a todo as a pass, and leaves it out of the suite's count.
        if self.writer == Writer::JestJunit
            && let Some(declared) = suite.declared_tests
        {
            self.report.unnamed_todos += suite.listed_tests.saturating_sub(declared);
        }
    }
}

/// Reads an element inside a `<testcase>`. Those for earlier attempts, such as `<flakyFailure>`, change nothing.
fn mark(case: &mut Case, tag: &str, element: &BytesStart) -> Result<(), String> {
    case.status = match (tag, case.status) {
        ("skipped", _) if attribute(element, "type")? == "todo" => Status::Todo,
        ("skipped", Status::Passed) => Status::Skipped,
        ("failure" | "error", Status::Passed | Status::Skipped) => Status::Failed,
        (_, status) => status,
    };
    let message = attribute(element, "message")?;
    if message == "collection failure" || message == "collection skipped" {
        case.subject = Subject::Module;
    }
    Ok(())
}

/// The status that some writers give as an attribute.
fn status(element: &BytesStart) -> Result<Status, String> {
    let marks = [
        attribute(element, "status")?.to_lowercase(),
        attribute(element, "result")?.to_lowercase(),
    ];
    let is_marked = |words| marks.iter().any(|mark| among(mark, words));
    Ok(if is_marked("fail failed failure error") {
        Status::Failed
    } else if is_marked("notrun skipped disabled suppressed pending") {
        Status::Skipped
    } else {
        Status::Passed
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
