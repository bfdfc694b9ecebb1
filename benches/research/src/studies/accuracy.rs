//! How right each model is at each size of world, and how well it knows that.

use anyhow::Result;
use verisim_lab::Accuracy;

use crate::models::Model;
use crate::table::Row;
use crate::{Effort, Subject};

/// `doubled` is the shipped model's record at twice the size.
pub(crate) fn study<W: Subject>(
    models: &[Model<W>; 4],
    doubled: &Accuracy,
    effort: Effort,
) -> Result<Vec<Row>> {
    let [nothing, .., shipped] = models;
    let mut rows = Vec::new();
    for model in models {
        rows.push(row(model.name, "trained", &model.accuracy));
    }
    rows.push(row(shipped.name, "doubled", doubled));
    let size = format!("{} times", effort.scale);
    for Model { name, model, .. } in [nothing, shipped] {
        let largest =
            Accuracy::measure(model.as_ref(), effort.scale, effort.episodes, effort.seed)?;
        rows.push(row(name, &size, &largest));
    }
    Ok(rows)
}

pub(crate) fn calibration(records: &[(&str, &Accuracy)]) -> Vec<Row> {
    let mut rows = Vec::new();
    for (model, accuracy) in records {
        for &(uncertainty, wrong) in &accuracy.calibration {
            let row = Row::default().label("model", model);
            rows.push(row.with("uncertainty", uncertainty).with("wrong", wrong));
        }
    }
    rows
}

fn row(model: &str, size: &str, accuracy: &Accuracy) -> Row {
    Row::default()
        .label("model", model)
        .label("size", size)
        .with("exact", accuracy.exact)
        .with("exact_when_changing", accuracy.exact_when_changing)
        .with("expected_wrong", accuracy.expected_wrong)
        .with("horizon", accuracy.horizon)
}
