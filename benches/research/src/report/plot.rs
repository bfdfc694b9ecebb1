//! Draws a table as one panel for each world: lines over a number, or bars over a label.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use verisim_lab::Estimate;

use crate::table::Row;

const SIZE: (u32, u32) = (1080, 330);
const FONT: &str = "sans-serif";
/// From Okabe and Ito's palette, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
];

pub(super) struct Plot {
    pub(super) file: &'static str,
    pub(super) title: &'static str,
    /// The labels that a row must have.
    pub(super) only: &'static [(&'static str, &'static str)],
    pub(super) x: &'static str,
    pub(super) series: Series,
}

pub(super) enum Series {
    /// One for each of these estimates.
    Columns(&'static [&'static str]),
    /// One for each value of a label, all of the same estimate.
    By(&'static str, &'static str),
}

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Points = Vec<(f64, Estimate)>;

/// The data of one panel.
struct Panel<'a> {
    /// The labels along the x axis; none if it is a number.
    categories: Vec<&'a str>,
    series: Vec<(&'a str, Points)>,
}

impl Plot {
    pub(super) fn draw(&self, tables: &[(&str, &[Row])]) -> Result<String> {
        let panels: Vec<_> = tables.iter().map(|(_, rows)| self.panel(rows)).collect();
        let points = panels
            .iter()
            .flat_map(|panel| &panel.series)
            .flat_map(|(_, points)| points);
        let top = points
            .map(|(_, estimate)| estimate.high)
            .fold(0.01, f64::max)
            * 1.05;
        let mut svg = String::new();
        {
            let root = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
            root.fill(&WHITE)?;
            let (header, body) = root.split_vertically(48);
            header.draw(&Text::new(self.title, (12, 6), (FONT, 20)))?;
            panels
                .first()
                .map_or(Ok(()), |panel| panel.draw_legend(&header))?;
            for ((area, panel), (world, _)) in body
                .split_evenly((1, panels.len()))
                .iter()
                .zip(&panels)
                .zip(tables)
            {
                panel.draw(area, world, self.x, top)?;
            }
            root.present()?;
        }
        Ok(svg)
    }

    fn panel<'a>(&self, rows: &'a [Row]) -> Panel<'a> {
        let rows: Vec<_> = rows.iter().filter(|row| row.matches(self.only)).collect();
        let number = |row: &Row| {
            row.estimate(self.x)
                .map(|x| x.value)
                .or_else(|| row.text(self.x)?.parse().ok())
        };
        let categories = distinct(
            rows.iter()
                .filter(|row| number(row).is_none())
                .filter_map(|row| row.text(self.x)),
        );
        let x = |row: &Row| {
            number(row).or_else(|| {
                Some(
                    categories
                        .iter()
                        .position(|name| row.text(self.x) == Some(name))?
                        as f64,
                )
            })
        };
        let points = |labels: &[(&str, &str)], y| -> Points {
            rows.iter()
                .filter(|row| row.matches(labels))
                .filter_map(|row| x(row).zip(row.estimate(y)))
                .collect()
        };
        let series = match self.series {
            Series::Columns(columns) => columns.iter().map(|&y| (y, points(&[], y))).collect(),
            Series::By(key, y) => {
                let names = distinct(rows.iter().filter_map(|row| row.text(key)));
                names
                    .into_iter()
                    .map(|name| (name, points(&[(key, name)], y)))
                    .collect()
            }
        };
        Panel { categories, series }
    }
}

impl Panel<'_> {
    fn draw_legend(&self, area: &Area) -> Result<()> {
        let mut left = 12;
        for ((name, _), colour) in self.series.iter().zip(COLOURS) {
            area.draw(&Rectangle::new(
                [(left, 32), (left + 12, 44)],
                colour.filled(),
            ))?;
            area.draw(&Text::new(
                name.replace('_', " "),
                (left + 17, 33),
                (FONT, 16),
            ))?;
            left += 40 + 7 * name.len() as i32;
        }
        Ok(())
    }

    fn draw(&self, area: &Area, world: &str, x_name: &str, top: f64) -> Result<()> {
        let bars = self.categories.len();
        let across = if bars == 0 {
            -0.03..1.03
        } else {
            -0.5..bars as f64 - 0.5
        };
        let mut chart = ChartBuilder::on(area)
            .caption(world, (FONT, 17))
            .margin(6)
            .x_label_area_size(38)
            .y_label_area_size(42)
            .build_cartesian_2d(across, 0.0..top)?;
        let label = |&x: &f64| match self.categories.get(x.round() as usize) {
            Some(name) if x.fract().abs() < 0.01 => (*name).to_owned(),
            _ if bars == 0 => format!("{:.1}", x.abs()),
            _ => String::new(),
        };
        let mut mesh = chart.configure_mesh();
        mesh.disable_x_mesh()
            .max_light_lines(0)
            .x_labels(6)
            .y_labels(6)
            .x_label_formatter(&label);
        mesh.x_desc(x_name).label_style((FONT, 14)).draw()?;
        let width = 0.8 / self.series.len() as f64;
        for (index, ((_, points), colour)) in self.series.iter().zip(COLOURS).enumerate() {
            let shift = if bars == 0 {
                0.0
            } else {
                width * (index as f64 + 0.5) - 0.4
            };
            let points = || points.iter().map(|(x, y)| (x + shift, *y));
            if bars == 0 {
                chart.draw_series(LineSeries::new(
                    points().map(|(x, y)| (x, y.value)),
                    colour.stroke_width(2),
                ))?;
                // Earlier series get larger dots, to show from under later ones.
                let radius = 6 - index.min(3) as i32;
                chart.draw_series(
                    points().map(|(x, y)| Circle::new((x, y.value), radius, colour.filled())),
                )?;
            } else {
                let bar = |x: f64, y| {
                    Rectangle::new(
                        [(x - width / 2.0, 0.0), (x + width / 2.0, y)],
                        colour.filled(),
                    )
                };
                chart.draw_series(points().map(|(x, y)| bar(x, y.value)))?;
            }
            let ink = if bars == 0 { colour } else { BLACK };
            chart.draw_series(
                points().map(|(x, y)| PathElement::new([(x, y.low), (x, y.high)], ink)),
            )?;
        }
        Ok(())
    }
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    names.fold(Vec::new(), |mut seen, name| {
        seen.extend((!seen.contains(&name)).then_some(name));
        seen
    })
}
