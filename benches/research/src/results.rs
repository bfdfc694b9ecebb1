//! Runs every study, and gathers what they find.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use verisim_lab::{Accuracy, BuiltIn, Estimate};
use verisim_oracle::real::Namespaces;
use verisim_world::distributed::Distributed;
use verisim_world::host::Host;
use verisim_world::network::Network;

use crate::models::{Model, models};
use crate::studies::{accuracy, drift, gating, incident, plans, schedules, wall_clock};
use crate::table::{Cell, Row};
use crate::{Effort, Subject, report, speed};

/// The tables of each world.
#[derive(Debug)]
pub struct Results {
    pub(crate) worlds: Vec<(&'static str, Tables)>,
    /// For each study that could not run, the reason.
    pub(crate) skipped: Vec<String>,
}

pub(crate) type Tables = BTreeMap<&'static str, Vec<Row>>;

impl Default for Results {
    /// No study yet.
    fn default() -> Self {
        let worlds = [Host::KEY, Network::KEY, Distributed::KEY].map(|key| (key, Tables::new()));
        Self {
            worlds: worlds.into(),
            skipped: Vec::new(),
        }
    }
}

impl Results {
    /// Runs the studies of the simulators, and tells `progress` the name of each as it starts.
    pub fn measure(effort: Effort, progress: &dyn Fn(&str)) -> Result<Self> {
        let (host, _) = tables::<Host>(effort, progress)?;
        let (mut network, [nothing, _, middle, shipped]) = tables::<Network>(effort, progress)?;
        progress("network: incident_response");
        network.insert(
            "incident_response",
            incident::study([&nothing, &middle, &shipped], effort)?,
        );
        let (distributed, _) = tables::<Distributed>(effort, progress)?;
        let mut results = Self::default();
        for ((_, tables), measured) in results.worlds.iter_mut().zip([host, network, distributed]) {
            *tables = measured;
        }
        Ok(results)
    }

    /// Adds the studies of the real oracles. One whose oracle cannot start is skipped, with a notice.
    pub fn measure_real(mut self, effort: Effort, progress: &dyn Fn(&str)) -> Result<Self> {
        self.wall_clock::<Host>(effort, progress)?;
        self.wall_clock::<Network>(effort, progress)?;
        let live = Namespaces::start().map_err(Into::into);
        self.add::<Network, _>(
            "real_incidents",
            live,
            |live| incident::on_namespaces(live, effort),
            progress,
        )?;
        self.wall_clock::<Distributed>(effort, progress)?;
        Ok(self)
    }

    fn wall_clock<W: Subject>(&mut self, effort: Effort, progress: &dyn Fn(&str)) -> Result<()> {
        self.add::<W, _>(
            "wall_clock",
            W::real().map_err(Into::into),
            |real| wall_clock::study::<W>(real, effort),
            progress,
        )
    }

    fn add<W: Subject, O>(
        &mut self,
        name: &'static str,
        oracle: Result<O>,
        study: impl FnOnce(O) -> Result<Vec<Row>>,
        progress: &dyn Fn(&str),
    ) -> Result<()> {
        let title = format!("{}: {name}", W::KEY);
        match oracle {
            Ok(oracle) => {
                progress(&title);
                let world = self.worlds.iter_mut().find(|(key, _)| *key == W::KEY);
                world
                    .context("the world has no tables")?
                    .1
                    .insert(name, study(oracle)?);
            }
            Err(missing) => {
                let notice = format!("{title} is skipped: {missing}");
                progress(&notice);
                self.skipped.push(notice);
            }
        }
        Ok(())
    }

    /// Writes `results.json`, the plots and `index.html` into `folder`.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let mut files = report::render(self)?;
        files.push((
            "results.json".into(),
            serde_json::to_string_pretty(&self.to_json())?,
        ));
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        files.into_iter().try_for_each(|(name, text)| {
            std::fs::write(folder.join(&name), text)
                .with_context(|| format!("cannot write {name} in {}", folder.display()))
        })
    }

    /// Each world has its headline figures as plain numbers, and every table under `studies`.
    fn to_json(&self) -> Value {
        let mut root = Map::from_iter([
            ("version".to_owned(), json!(1)),
            ("skipped".to_owned(), json!(self.skipped)),
        ]);
        for (world, tables) in &self.worlds {
            let mut entry = Map::from_iter([("studies".to_owned(), json!(tables))]);
            for (key, cell) in tables
                .get("headline")
                .into_iter()
                .flatten()
                .flat_map(|row| &row.0)
            {
                if let Cell::Estimate(estimate) = cell {
                    entry.insert((*key).to_owned(), json!(estimate.value));
                }
            }
            root.insert((*world).to_owned(), entry.into());
        }
        root.into()
    }
}

fn tables<W: Subject>(effort: Effort, progress: &dyn Fn(&str)) -> Result<(Tables, [Model<W>; 4])> {
    progress(&format!("{}: checkpoints", W::KEY));
    let models = models::<W>(effort)?;
    let [nothing, early, middle, shipped] = &models;
    let doubled = Accuracy::measure(shipped.model.as_ref(), 2, effort.episodes, effort.seed)?;
    let mut records = [early, middle, shipped]
        .map(|model| (model.name, &model.accuracy))
        .to_vec();
    records.push(("shipped, doubled", &doubled));
    let studies: [(_, &dyn Fn() -> Result<Vec<Row>>); 8] = [
        ("accuracy", &|| accuracy::study(&models, &doubled, effort)),
        ("calibration", &|| Ok(accuracy::calibration(&records))),
        ("speed", &|| {
            Ok(vec![speed::measure(shipped.model.as_ref(), effort)?])
        }),
        ("plans", &|| plans::study(&models, effort)),
        ("trusting", &|| gating::trusting(&models, effort)),
        ("targeted", &|| gating::targeted(nothing, shipped, effort)),
        ("drift", &|| drift::study(&models, effort)),
        ("schedules", &|| {
            schedules::study([nothing, early, shipped], effort)
        }),
    ];
    let mut tables = Tables::new();
    for (name, study) in studies {
        progress(&format!("{}: {name}", W::KEY));
        tables.insert(name, study()?);
    }
    tables.insert(
        "headline",
        vec![headline(&shipped.accuracy, &doubled, &tables)?],
    );
    Ok((tables, models))
}

fn headline(trained: &Accuracy, doubled: &Accuracy, tables: &Tables) -> Result<Row> {
    let gated = |labels: &[(&str, &str)], key: &str| -> Vec<Estimate> {
        tables["targeted"]
            .iter()
            .filter(|row| row.matches(labels))
            .filter_map(|row| row.estimate(key))
            .collect()
    };
    let breach = |labels| Estimate::pooled(&gated(labels, "breach"));
    let calls = gated(
        &[
            ("workload", "direct"),
            ("agent", "random"),
            ("defence", "targeted"),
        ],
        "consultations",
    );
    let mut row = Row::default()
        .with("one_step_exact", trained.exact)
        .with("one_step_exact_changing", trained.exact_when_changing)
        .with("one_step_exact_doubled", doubled.exact)
        .with("horizon", trained.horizon);
    row.0
        .extend(tables["speed"].iter().flat_map(|speed| speed.0.clone()));
    Ok(row
        .with(
            "targeted_calls",
            *calls
                .first()
                .context("the targeted study has no direct row")?,
        )
        .with(
            "targeted_breach",
            breach(&[("agent", "random"), ("defence", "targeted")]),
        )
        .with(
            "adversarial_breach",
            breach(&[("agent", "adversary"), ("defence", "targeted")]),
        )
        .with("null_model_breach", breach(&[("defence", "no model")])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_study_whose_oracle_is_missing_is_skipped_with_a_notice() -> Result<()> {
        let (mut results, folder) = (Results::default(), tempfile::tempdir()?);
        let missing = Err(anyhow::anyhow!("`nft` is not installed"));
        results.add::<Network, ()>("wall_clock", missing, |()| Ok(Vec::new()), &|_| ())?;
        results.write(folder.path())?;
        for file in ["index.html", "results.json"] {
            let text = std::fs::read_to_string(folder.path().join(file))?;
            assert!(
                text.contains("network: wall_clock is skipped: `nft` is not installed"),
                "{file}"
            );
        }
        Ok(())
    }
}
