//! The results as one HTML page, with its plots.

mod plot;
mod sections;

use std::fmt::Write;

use anyhow::Result;
use verisim_lab::Estimate;

use self::sections::SECTIONS;
use crate::Results;
use crate::table::{Cell, Row};

const HEAD: &str = "<!doctype html><html lang=en><meta charset=utf-8><title>Verisim research results</title><style>\
    body{font:15px/1.5 sans-serif;max-width:70em;margin:2em auto;padding:0 1em}svg{max-width:100%;height:auto}\
    table{border-collapse:collapse}td,th{border-bottom:1px solid #ddd;padding:.2em .8em;text-align:left}\
    small{color:#666}</style><h1>Verisim research results</h1>\
    <p>Ranges and bars are 95% intervals. Figures in square brackets are the original Python Verisim's, on \
    worlds of its own, in the order host, network, distributed.";

/// The name and text of each file.
pub(crate) fn render(results: &Results) -> Result<Vec<(String, String)>> {
    let (mut page, mut files) = (HEAD.to_owned(), Vec::new());
    for notice in &results.skipped {
        write!(
            page,
            "<p><b>{}</b>",
            notice.replace('&', "&amp;").replace('<', "&lt;")
        )?;
    }
    for section in &SECTIONS {
        let tables: Vec<_> = results
            .worlds
            .iter()
            .filter_map(|(world, tables)| Some((*world, &tables.get(section.table)?[..])))
            .collect();
        if tables.is_empty() {
            continue;
        }
        write!(page, "<h2>{}</h2><p>{}", section.title, section.text)?;
        for plot in section.plots {
            let svg = plot.draw(&tables)?;
            write!(page, "<div>{svg}</div>")?;
            files.push((format!("{}.svg", plot.file), svg));
        }
        match section.plots {
            [] => by_world(&mut page, &tables)?,
            _ => tables
                .iter()
                .try_for_each(|(world, rows)| in_full(&mut page, world, rows))?,
        }
    }
    files.push(("index.html".into(), page));
    Ok(files)
}

/// Tables of one row each, side by side.
fn by_world(page: &mut String, tables: &[(&str, &[Row])]) -> Result<()> {
    page.push_str("<table><tr><th>");
    tables
        .iter()
        .try_for_each(|(world, _)| write!(page, "<th>{world}"))?;
    for (key, _) in tables
        .iter()
        .take(1)
        .flat_map(|(_, rows)| *rows)
        .flat_map(|row| &row.0)
    {
        write!(page, "<tr><th>{key}")?;
        let estimates = tables
            .iter()
            .flat_map(|(_, rows)| *rows)
            .filter_map(|row| row.estimate(key));
        estimates.for_each(|estimate| page.push_str(&cell(estimate)));
    }
    Ok(write!(page, "</table>")?)
}

fn in_full(page: &mut String, world: &str, rows: &[Row]) -> Result<()> {
    write!(page, "<details><summary>{world}</summary><table><tr>")?;
    rows.iter()
        .take(1)
        .flat_map(|row| &row.0)
        .try_for_each(|(key, _)| write!(page, "<th>{key}"))?;
    for row in rows {
        page.push_str("<tr>");
        row.0.iter().try_for_each(|(_, content)| match content {
            Cell::Label(label) => write!(page, "<td>{label}"),
            Cell::Estimate(estimate) => page.write_str(&cell(*estimate)),
        })?;
    }
    Ok(write!(page, "</table></details>")?)
}

fn cell(
    Estimate {
        value, low, high, ..
    }: Estimate,
) -> String {
    let digits = match high {
        ..=1.0 => 4,
        ..1000.0 => 2,
        _ => 0,
    };
    format!("<td>{value:.digits$} <small>{low:.digits$} to {high:.digits$}</small>")
}
