//! Records shell commands in the sandbox, trains the shell model on them, and measures it.

mod case;
mod grammar;
mod holes;
mod project;
mod real;
mod record;
mod report;
mod template;

use std::collections::BTreeSet;
use std::fs;
use std::io::{Write, stderr, stdout};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use verisim_model::ShellModel;

use crate::case::Case;
use crate::report::Scored;
use crate::template::Split;

const USAGE: &str = "usage: verisim-shell-study COMMAND
  train      record, train on all templates, and write the shipped weights
  validate   train on the training templates, and list the mistakes on the validation templates
  test       train on both of those, and measure on the test templates
  real FILE  measure the shipped weights on JSON lines that each have a `command`";
const WEIGHTS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../crates/verisim-model/weights/shell.safetensors"
);
const BATCHES: u64 = 20;
const RUNS_PER_BATCH: usize = 60;
const SEED: u64 = 1;
const GRADIENT_STEPS: u32 = 3000;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["train"] => Ok(fs::write(WEIGHTS, train(generated()?.iter())?.to_bytes()?)?),
        ["validate"] => hold_out(Split::Validation),
        ["test"] => hold_out(Split::Test),
        ["real", file] => measure_real(&ShellModel::shipped()?, file.as_ref()),
        _ => bail!(USAGE),
    }
}

/// Where trees and records are kept between runs. Another grammar or user gets another.
fn cache() -> Result<PathBuf> {
    let (grammar, user) = (
        crc32fast::hash(grammar::TEXT.as_bytes()),
        rustix::process::geteuid().as_raw(),
    );
    let cache = std::env::temp_dir()
        .canonicalize()?
        .join(format!("verisim-shell-study-{grammar:08x}-{user}"));
    fs::create_dir_all(&cache)?;
    ensure!(
        cache.symlink_metadata()?.uid() == user,
        "{cache:?} is another user's; set TMPDIR to a directory of yours"
    );
    project::furnish(&cache)?;
    writeln!(stderr(), "records are kept in {}", cache.display())?;
    Ok(cache)
}

fn generated() -> Result<Vec<Case>> {
    let (cache, mut cases) = (cache()?, Vec::new());
    for number in 0..BATCHES {
        for recorded in record::batch(&cache, number, RUNS_PER_BATCH)? {
            cases.push(Case::of(recorded, &cache)?);
        }
    }
    Ok(cases)
}

fn train<'a>(cases: impl Iterator<Item = &'a Case>) -> Result<ShellModel> {
    let taught = cases.filter(|case| case.is_simple);
    let taught: Vec<_> = taught
        .map(|case| (case.state.clone(), case.step.clone(), case.truth.clone()))
        .collect();
    let mut losses = Vec::new();
    let model = ShellModel::train(&taught, SEED, GRADIENT_STEPS, |loss| {
        losses.push(loss);
        if losses.len() == 500 {
            let _ = writeln!(
                stderr(),
                "loss {:.4}",
                losses.drain(..).sum::<f32>() / 500.0
            );
        }
    })?;
    writeln!(stderr(), "trained on {} commands: {model:?}", taught.len())?;
    Ok(model)
}

/// Trains on the parts of the data that come before `split`, and measures on it.
fn hold_out(split: Split) -> Result<()> {
    let cases = generated()?;
    let model = &train(
        cases
            .iter()
            .filter(|case| Split::of(&case.template) < split),
    )?;
    let scored = report::score(
        model,
        cases
            .iter()
            .filter(|case| Split::of(&case.template) == split),
    )?;
    let group = |is_member: &dyn Fn(&Scored<'_>) -> bool| {
        Vec::from_iter(scored.iter().filter(|each| is_member(each)))
    };
    let changes = |scored: &Scored<'_>| scored.case.is_simple && scored.changes_state();
    let mut groups = vec![("State-changing".to_owned(), group(&changes))];
    for family in BTreeSet::from_iter(cases.iter().map(|case| &case.family)) {
        groups.push((
            format!("- {family}"),
            group(&|each| changes(each) && each.case.family == *family),
        ));
    }
    groups.push((
        "No effect".into(),
        group(&|each| each.case.is_simple && !each.changes_state()),
    ));
    groups.push((
        "Compound, state-changing".into(),
        group(&|each| !each.case.is_simple && each.changes_state()),
    ));
    let (out, all) = (&mut stdout(), group(&|_| true));
    if split == Split::Validation {
        report::mistakes(out, &all)?;
    }
    report::accuracy(out, &groups)?;
    report::calibration(out, &all)?;
    report::speed(out, model, &all)
}

fn measure_real(model: &ShellModel, file: &Path) -> Result<()> {
    let cache = cache()?;
    let (distinct, recorded) = real::recorded(file, &cache)?;
    let cases: Vec<_> = recorded
        .into_iter()
        .map(|each| Case::of(each, &cache))
        .collect::<Result<_>>()?;
    let scored = report::score(model, cases.iter())?;
    let (out, all) = (&mut stdout(), Vec::from_iter(&scored));
    let (changing, idle): (Vec<_>, _) = all
        .iter()
        .copied()
        .partition(|scored| scored.changes_state());
    let (sure, unsure) = changing
        .iter()
        .copied()
        .partition(|scored| scored.uncertainty <= 0.5);
    writeln!(
        out,
        "{} of {distinct} distinct commands parsed and ended in time.",
        cases.len()
    )?;
    let groups = [
        ("State-changing", changing),
        ("- uncertainty up to 0.5", sure),
        ("- above", unsure),
        ("No effect", idle),
    ];
    report::accuracy(out, &groups.map(|(name, group)| (name.into(), group)))?;
    report::calibration(out, &all)?;
    report::speed(out, model, &all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs git, make, perl, python3 and zip"]
    fn the_shipped_weights_predict_commands_that_are_recorded_afresh() -> Result<()> {
        let cache = tempfile::tempdir()?;
        let cache = &cache.path().canonicalize()?;
        project::furnish(cache)?;
        let recorded = record::batch(cache, BATCHES, 12)?;
        let cases: Vec<_> = recorded
            .into_iter()
            .map(|each| Case::of(each, cache))
            .collect::<Result<_>>()?;
        let mut scored = report::score(&ShellModel::shipped()?, cases.iter())?;
        scored.retain(Scored::changes_state);
        let exact = scored.iter().filter(|scored| scored.is_exact()).count();
        assert!(
            scored.len() > 150 && exact * 100 > scored.len() * 85,
            "{exact} of {}",
            scored.len()
        );
        Ok(())
    }
}
