//! One self-contained HTML page of a task. It has no script, and whatever an agent chose is escaped.

use std::fmt::{self, Display, Write};

use verisim_gate::{Decision, Finding, printable};

use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::history::{self, Gaps, Query};
use crate::log::{ActionKind, Record};
use crate::outcome::Status;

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

pub(crate) fn report(context: &Context) -> Result<String, Error> {
    let mut records = history::list(context, &Query::newest(CHANGES_MAX + 1, Gaps::All))?;
    let is_cut = records.len() > CHANGES_MAX;
    records.truncate(CHANGES_MAX);
    // Gaps that others found before the task began are not its concern.
    let oldest_own = records
        .iter()
        .rposition(|record| context.sees(record.task()));
    records.truncate(oldest_own.map_or(0, |oldest| oldest + 1));
    records.reverse();
    if let Some(name) = context.task_name()
        && records.is_empty()
    {
        let problem = format!(
            "the task {name:.80?} has done nothing here; `verisim show` names a change's task"
        );
        return Err(Error::new(ErrorKind::Unavailable, problem));
    }
    let page = Page {
        title: context.task_name().unwrap_or("All tasks"),
        workspace: &context.scope(),
        records: &records,
        is_cut,
        checkpoint: context
            .store()
            .with_log(|log| log.checkpoint())?
            .to_string(),
    };
    Ok(page.to_string())
}

impl Display for Page<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = Text(self.title);
        let workspace = Text(self.workspace);
        let style = include_str!("page.css");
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
        for record in self.records {
            entry(f, record)?;
        }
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
            ("gap", "outside Verisim"),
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
        (ActionKind::Gap, _) => "gap",
        (ActionKind::Baseline, _) => "baseline",
        (_, Decision::Unsafe) => "unsafe",
        (_, Decision::Held) => "held",
        _ if record.status() == Status::Rejected => "rejected",
        (_, Decision::Safe) => "safe",
    }
}

fn entry(f: &mut fmt::Formatter<'_>, record: &Record) -> fmt::Result {
    let class = class_of(record);
    let time = humantime::format_rfc3339_seconds(record.time());
    write!(
        f,
        r#"<article class="{class}"><header><b>{class}</b> <time>{time}</time> "#
    )?;
    match record.action() {
        ActionKind::Gap => write!(f, "changed outside Verisim")?,
        ActionKind::Baseline => write!(f, "found so at first")?,
        action => write!(f, "{} by {}, {}", action, record.actor(), state_of(record))?,
    }
    if let Some(code) = record.exit_code() {
        write!(f, ", exit status {code}")?;
    }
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
    for one in record.findings() {
        finding(f, one)?;
    }
    if let effects @ [_, ..] = record.effects() {
        let count = effects.len();
        let open = if count <= UNFOLDED_MAX { " open" } else { "" };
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
