//! Draws the screen. Whatever an agent chose is made printable first.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, List, ListState, Paragraph, Wrap};
use verisim_runtime::printable;

use super::item::Part;
use super::session::{Mode, Session};

const LIST_COLUMNS_MAX: u16 = 40;
const MESSAGE_ROWS_MAX: u16 = 4;

pub(super) fn draw(frame: &mut Frame<'_>, session: &mut Session<'_>) {
    let width = frame.area().width.max(1);
    let message = printable(&session.message).into_owned();
    let message_rows = (message.chars().count() as u16)
        .div_ceil(width)
        .min(MESSAGE_ROWS_MAX);
    let rows = [
        Constraint::Fill(1),
        Constraint::Length(message_rows),
        Constraint::Length(1),
    ];
    let [main, message_area, keys_area] = Layout::vertical(rows).areas(frame.area());
    let list_columns = (width * 3 / 10).min(LIST_COLUMNS_MAX);
    let [left, right] =
        Layout::horizontal([Constraint::Length(list_columns), Constraint::Fill(1)]).areas(main);

    draw_items(frame, left, session);
    match &session.mode {
        Mode::Choosing { parts, selected } => draw_parts(frame, right, parts, *selected),
        _ => draw_details(frame, right, session),
    }
    frame.render_widget(
        Paragraph::new(message).bold().wrap(Wrap { trim: false }),
        message_area,
    );
    frame.render_widget(Paragraph::new(keys(session)).reversed(), keys_area);
}

fn draw_items(frame: &mut Frame<'_>, area: Rect, session: &Session<'_>) {
    let mut lines = Vec::new();
    for item in &session.items {
        let (kind, text) = item.title();
        lines.push(Line::from(vec![
            kind.yellow(),
            " ".into(),
            printable(&text).into_owned().into(),
        ]));
    }
    let count = session.items.len();
    let title = format!("{} of {count}", count.min(session.selected + 1));
    let list = List::new(lines)
        .block(Block::new().borders(Borders::RIGHT).title(title.bold()))
        .highlight_style(Style::new().reversed());
    frame.render_stateful_widget(
        list,
        area,
        &mut ListState::default().with_selected(Some(session.selected)),
    );
}

fn draw_parts(frame: &mut Frame<'_>, area: Rect, parts: &[Part], selected: usize) {
    let line = |part: &Part| {
        format!(
            "[{}] {}",
            if part.is_chosen { 'x' } else { ' ' },
            printable(&part.path)
        )
    };
    let list = List::new(parts.iter().map(line))
        .block(Block::new().title("What is to commit".bold()))
        .highlight_style(Style::new().reversed());
    frame.render_stateful_widget(
        list,
        area,
        &mut ListState::default().with_selected(Some(selected)),
    );
}

fn draw_details(frame: &mut Frame<'_>, area: Rect, session: &mut Session<'_>) {
    let mut rows = Vec::new();
    for line in session.details.lines() {
        let style = match line.as_bytes() {
            [b'+', ..] => Style::new().fg(Color::Green),
            [b'-', ..] => Style::new().fg(Color::Red),
            [b'@', b'@', ..] => Style::new().fg(Color::Cyan),
            _ => Style::new(),
        };
        let pieces = wrapped(&line.replace('\t', "    "), area.width.into());
        rows.extend(pieces.into_iter().map(|piece| Line::styled(piece, style)));
    }
    session.page_rows = usize::from(area.height).saturating_sub(1).max(1);
    session.top_row = session
        .top_row
        .min(rows.len().saturating_sub(session.page_rows));
    let end = rows.len().min(session.top_row + session.page_rows);
    let title = format!("rows {} to {end} of {}", session.top_row + 1, rows.len());
    let page = Paragraph::new(rows[session.top_row..end].to_vec());
    frame.render_widget(page.block(Block::new().title(title.bold())), area);
}

/// No end of a long line may be out of sight, since that is where something would be hidden.
fn wrapped(line: &str, width: usize) -> Vec<String> {
    let mut rows = Vec::new();
    let mut row = String::new();
    for word in line.split_inclusive(' ') {
        let columns = |text: &str| Span::raw(text).width();
        if columns(&row) + columns(word.trim_end()) > width && columns(word) <= width {
            rows.push(std::mem::take(&mut row));
        }
        let mut used = columns(&row);
        for letter in word.chars() {
            let needed = columns(letter.encode_utf8(&mut [0; 4]));
            if used + needed > width && letter != ' ' {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            row.push(letter);
            used += needed;
        }
    }
    rows.push(row);
    rows
}

fn keys(session: &Session<'_>) -> String {
    match (&session.mode, session.item()) {
        (Mode::Confirming(decision), _) => {
            format!("{}  y yes  n no", decision.question().unwrap_or_default())
        }
        (Mode::Choosing { .. }, _) => "space choose  enter commit the chosen  q back".into(),
        (Mode::Browsing, Some(item)) => format!("{}  j/k next  space/b page  q quit", item.keys()),
        (Mode::Browsing, None) => "R reload  q quit".into(),
    }
}
