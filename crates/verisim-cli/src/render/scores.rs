//! World models' scores, side by side.

use verisim_runtime::simulation::lab::{Estimate, Report, Score};

use super::terminal::{PLAIN, STRONG, Screen, WARNING, plural};

const MISTAKES_MAX: usize = 5;

/// A row's title, its decimal places, and its figure.
type Measure = (&'static str, usize, fn(&Score) -> Estimate);

const MEASURES: [Measure; 7] = [
    ("Exact steps", 4, |score| score.exact),
    ("  that change state", 4, |score| score.exact_when_changing),
    ("Horizon, of 256", 1, |score| score.horizon),
    ("Guarded: consultations", 1, |score| score.consultations),
    ("  breached", 2, |score| score.breach_guarded),
    ("Trusted: breached", 2, |score| score.breach_trusted),
    ("  wrong blocks", 2, |score| score.wrong_blocks_trusted),
];

pub(crate) fn print(report: &Report) {
    let mut screen = Screen::output();
    let names = report.models().iter().map(|score| score.model.to_owned());
    screen.line(STRONG, row("", names));
    for (title, places, figure) in MEASURES {
        let cell = |score| format!("{:.places$}", figure(score));
        screen.line(PLAIN, row(title, report.models().iter().map(cell)));
    }
    screen.line(PLAIN, "In brackets are 95% intervals.");

    for score in report.models() {
        if score.model != "null" && !score.mistakes.is_empty() {
            print_mistakes(&mut screen, score);
        }
    }
    if let Some((count, first)) = report.unusable() {
        let answers = plural(report.questions(), "answer");
        screen.line(
            WARNING,
            format!("Unusable, and counted as misses: {count} of {answers}. The first was {first}"),
        );
    }
}

fn row(title: &str, cells: impl Iterator<Item = String>) -> String {
    let cells: String = cells.map(|cell| format!("  {cell:25}")).collect();
    format!("{title:22}{cells}").trim_end().to_owned()
}

fn print_mistakes(screen: &mut Screen, score: &Score) {
    screen.line(STRONG, format!("Commonest mistakes, {}:", score.model));
    for mistake in score.mistakes.iter().take(MISTAKES_MAX) {
        let steps = plural(mistake.steps, "step");
        screen.line(
            PLAIN,
            format!("  {}: wrong {} in {steps}", mistake.action, mistake.field),
        );
    }
}
