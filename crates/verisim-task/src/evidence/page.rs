//! One self-contained HTML page of a task. It has no script, and whatever an agent chose is escaped.

use std::fmt::{self, Display, Write};

use verisim_gate::{Decision, Finding, printable};

use super::{BASELINE, GAP};
use crate::{Error, Record, Status, Workspace};

const CHANGES_MAX: usize = 5000;
const LISTED_MAX: usize = 200;
/// Shorter lists of effects are shown unfolded.
const UNFOLDED_MAX: usize = 8;
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

struct Page<'a> {
    title: &'a str,
    workspace: &'a str,
    /// Oldest first.
    records: &'a [Record],
    is_cut: bool,
    checkpoint: String,
}

/// Text that stays text, with what could hide or reorder it spelt out.
struct Text<'a>(&'a str);

impl Workspace {
    /// A page with the task's timeline, verdicts, effects and gaps; without a named task, the workspace's.
    /// It holds the newest 5,000 changes.
    ///
    /// # Errors
    /// If the log cannot be read, or has nothing of a named task.
    pub fn report(&self) -> Result<String, Error> {
        let is_own = |record: &Record| self.task.is_none() || record.task() == self.task.as_deref();
        let mut records = self.history_where(None, CHANGES_MAX + 1, |record| {
            is_own(record) || record.is_gap()
        })?;
        let is_cut = records.len() > CHANGES_MAX;
        records.truncate(CHANGES_MAX);
        // Gaps that others found before the task began are not its concern.
        records.truncate(
            records
                .iter()
                .rposition(is_own)
                .map_or(0, |oldest| oldest + 1),
        );
        records.reverse();
        if let Some(name) = self.task.as_deref().filter(|_| records.is_empty()) {
            let problem = format!(
                "the task {name:.80?} has done nothing here; `verisim show` names a change's task"
            );
            return Err(Error::new(crate::ErrorKind::Unavailable, problem));
        }
        let page = Page {
            title: self.task.as_deref().unwrap_or("All tasks"),
            workspace: &self.scope(),
            records: &records,
            is_cut,
            checkpoint: self.with_log(|log| log.checkpoint())?.to_string(),
        };
        Ok(page.to_string())
    }
}

impl Display for Page<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (title, workspace, style) = (
            Text(self.title),
            Text(self.workspace),
            include_str!("page.css"),
        );
        writeln!(
            f,
            r#"<!doctype html><html lang="en"><meta charset="utf-8">"#
        )?;
        writeln!(
            f,
            r#"<meta http-equiv="Content-Security-Policy" content="{POLICY}">"#
        )?;
        writeln!(
            f,
            r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#
        )?;
        writeln!(
            f,
            "<title>{title} · Verisim</title>\n<style>\n{style}</style>"
        )?;
        writeln!(f, "<h1>{title}</h1>\n<p><code>{workspace}</code></p>")?;
        self.totals(f)?;
        if self.is_cut {
            writeln!(f, "<p>Only the newest {CHANGES_MAX} changes are shown.</p>")?;
        }
        writeln!(f, "<h2>Timeline</h2>")?;
        if self.records.is_empty() {
            writeln!(f, "<p>Nothing has been recorded for this yet.</p>")?;
        }
        self.records
            .iter()
            .try_for_each(|record| entry(f, record))?;
        writeln!(
            f,
            "<h2>Evidence</h2>\n<p>This page is not signed. It shows the log at this checkpoint, which"
        )?;
        writeln!(
            f,
            "<code>verisim evidence verify --checkpoint</code> can check.</p>"
        )?;
        writeln!(f, "<pre>{}</pre>\n</html>", Text(&self.checkpoint))
    }
}

impl Page<'_> {
    fn totals(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, r#"<ul class="totals">"#)?;
        for (class, label) in [
            ("safe", "safe"),
            ("held", "held"),
            ("rejected", "rejected"),
            ("unsafe", "unsafe"),
            (GAP, "outside Verisim"),
        ] {
            let count = self
                .records
                .iter()
                .filter(|record| class_of(record) == class)
                .count();
            writeln!(f, r#"<li class="{class}"><b>{count}</b> {label}</li>"#)?;
        }
        writeln!(f, "</ul>")
    }
}

fn class_of(record: &Record) -> &'static str {
    match (record.action(), record.verdict()) {
        (GAP, _) => GAP,
        (BASELINE, _) => BASELINE,
        (_, Decision::Unsafe) => "unsafe",
        (_, Decision::Held) => "held",
        _ if record.status() == Status::Rejected => "rejected",
        (_, Decision::Safe) => "safe",
    }
}

fn entry(f: &mut fmt::Formatter<'_>, record: &Record) -> fmt::Result {
    let (class, time) = (
        class_of(record),
        humantime::format_rfc3339_seconds(record.time()),
    );
    write!(
        f,
        r#"<article class="{class}"><header><b>{class}</b> <time>{time}</time> "#
    )?;
    match record.action() {
        GAP => write!(f, "changed outside Verisim")?,
        BASELINE => write!(f, "found so at first")?,
        action => write!(
            f,
            "{} by {}, {}",
            Text(action),
            record.actor(),
            state_of(record)
        )?,
    }
    record
        .exit_code()
        .iter()
        .try_for_each(|code| write!(f, ", exit status {code}"))?;
    writeln!(f, " <code>{}</code></header>", Text(record.id()))?;
    if !record.command().is_empty() {
        writeln!(f, "<pre>{}</pre>", Text(record.command()))?;
    }
    for contract in record
        .attestation()
        .iter()
        .flat_map(|signed| signed.judgement().outcomes())
    {
        let result = if contract.passed() {
            "passed"
        } else {
            "failed"
        };
        writeln!(
            f,
            "<p><b>{} {result}</b> {}</p>",
            Text(contract.name()),
            Text(contract.message())
        )?;
        list(f, &[contract.paths(), contract.tests()].concat())?;
    }
    record
        .findings()
        .iter()
        .try_for_each(|one| finding(f, one))?;
    if let effects @ [_, ..] = record.effects() {
        let (count, open) = (
            effects.len(),
            if effects.len() <= UNFOLDED_MAX {
                " open"
            } else {
                ""
            },
        );
        write!(
            f,
            "<details{open}><summary>{count} effect{}</summary>",
            if count == 1 { "" } else { "s" }
        )?;
        list(f, effects)?;
        writeln!(f, "</details>")?;
    }
    if record.state_before() != record.state_after() {
        let [before, after] =
            [record.state_before(), record.state_after()].map(|state| state.to_string());
        writeln!(
            f,
            "<footer>state <code>{before:.12}</code> → <code>{after:.12}</code></footer>"
        )?;
    }
    writeln!(f, "</article>")
}

fn state_of(record: &Record) -> String {
    match record.status() {
        Status::Open => "begun and not finished".into(),
        Status::Committed if record.verdict() == Decision::Held => "approved".into(),
        status => status.to_string(),
    }
}

fn finding(f: &mut fmt::Formatter<'_>, finding: &Finding) -> fmt::Result {
    writeln!(
        f,
        "<p><b>{}</b> {}</p>",
        Text(finding.rule()),
        Text(finding.message())
    )?;
    list(f, finding.paths())
}

fn list(f: &mut fmt::Formatter<'_>, items: &[impl Display]) -> fmt::Result {
    write!(f, "<ul>")?;
    for item in items.iter().take(LISTED_MAX) {
        write!(
            f,
            "<li><code>{}</code></li>",
            Text(&printable(&item.to_string()))
        )?;
    }
    if items.len() > LISTED_MAX {
        write!(f, "<li>and {} more</li>", items.len() - LISTED_MAX)?;
    }
    writeln!(f, "</ul>")
}

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.0.split('\n').map(printable).collect();
        lines
            .join("\n")
            .chars()
            .try_for_each(|letter| match letter {
                '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(letter)),
                _ => f.write_char(letter),
            })
    }
}
