//! Reads the Test Anything Protocol, with subtests as Node and Vitest write them.

use super::{Case, DEPTH_MAX, Report, Status, Subject, is_number, is_script};

#[derive(Default)]
struct Stream<'a> {
    /// The tests that hold the next one, each with its indentation.
    parents: Vec<(usize, &'a str)>,
    last_indent: usize,
    planned: Option<usize>,
    top_level_results: usize,
    failed_parent: Option<&'a str>,
    has_failed_test: bool,
}

pub(super) fn read(output: &str, report: &mut Report) -> Result<(), String> {
    let mut stream = Stream::default();
    let mut yaml_indent = None;
    for line in output.lines() {
        let text = line.trim_start();
        let indent = line.len() - text.len();
        if yaml_indent.is_some() {
            if yaml_indent == Some(indent) && text == "..." {
                yaml_indent = None;
            }
        } else if text == "---" && indent > stream.last_indent {
            yaml_indent = Some(indent);
        } else {
            stream.read(indent, text, report)?;
        }
    }
    if stream.top_level_results > 0 && stream.planned != Some(stream.top_level_results) {
        report.add(Case::not_loaded("the TAP plan"))?;
    }
    // A parent fails with each of its subtests, so it is named only if nothing else explains that.
    if let Some(name) = stream.failed_parent
        && !stream.has_failed_test
    {
        report.add(Case::not_loaded(name))?;
    }
    Ok(())
}

impl<'a> Stream<'a> {
    fn read(&mut self, indent: usize, text: &'a str, report: &mut Report) -> Result<(), String> {
        if let Some(name) = text.strip_prefix("# Subtest: ") {
            self.enter(indent, name)?;
        } else if let Some((name, status)) = result(text) {
            self.top_level_results += usize::from(indent == 0);
            // Vitest gives a parent's result before its subtests, and Node after them.
            let opens = text.ends_with(" {") && text.contains(" # ");
            let closes = indent < self.last_indent;
            self.last_indent = indent;
            if opens {
                self.enter(indent, name)?;
            }
            if !opens && !closes {
                self.add(indent, name, status, report)?;
            } else if status == Status::Failed {
                self.failed_parent = Some(name);
            }
        } else if text == "}" {
            self.last_indent = self.last_indent.min(indent);
        } else if text.starts_with("Bail out!") {
            report.add(Case::not_loaded("Bail out!"))?;
        } else if indent == 0
            && let Some(planned) = plan(text)
        {
            self.planned = Some(planned.saturating_add(self.planned.unwrap_or(0)));
        }
        Ok(())
    }

    fn enter(&mut self, indent: usize, name: &'a str) -> Result<(), String> {
        self.parents.retain(|parent| parent.0 < indent);
        if self.parents.len() == DEPTH_MAX {
            return Err(format!("it nests over {DEPTH_MAX} deep"));
        }
        self.parents.push((indent, name));
        Ok(())
    }

    fn add(
        &mut self,
        indent: usize,
        name: &str,
        status: Status,
        report: &mut Report,
    ) -> Result<(), String> {
        self.parents.retain(|parent| parent.0 < indent);
        self.has_failed_test |= status == Status::Failed;
        let mut names: Vec<&str> = self.parents.iter().map(|parent| parent.1).collect();
        // A number would change with each test that is added before it.
        names.push(if name.is_empty() { "(unnamed)" } else { name });
        let mut case = Case::test(&names, status);
        if indent == 0 && is_script(name) {
            case.subject = Subject::Script;
        }
        report.add(case)
    }
}

/// Reads `not ok 3 - name # SKIP why`.
fn result(text: &str) -> Option<(&str, Status)> {
    let (rest, mut status) = match text.strip_prefix("not ok ") {
        Some(rest) => (rest, Status::Failed),
        None => (text.strip_prefix("ok ")?, Status::Passed),
    };
    let number = rest.split(' ').next()?;
    if !is_number(number) {
        return None;
    }
    let description = &rest[number.len()..];
    let mut name = description;
    for (at, mark) in description.match_indices(" # ") {
        let directive = description[at + mark.len()..].get(..4).unwrap_or_default();
        match directive.to_ascii_lowercase().as_str() {
            "skip" if status == Status::Passed => status = Status::Skipped,
            "todo" => status = Status::Todo,
            "time" => {}
            _ => continue,
        }
        name = &description[..at];
        break;
    }
    Some((name.strip_prefix(" -").unwrap_or(name).trim(), status))
}

/// Reads `1..5`.
fn plan(text: &str) -> Option<usize> {
    text.strip_prefix("1..")?.split(' ').next()?.parse().ok()
}
