//! The harness runs end to end, and the guard holds in it.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use verisim_research::{Effort, Results};

#[test]
fn a_small_run_writes_every_figure_and_finds_no_breach_of_the_guard() -> Result<()> {
    let folder = tempfile::tempdir()?;
    Results::measure(Effort::SMOKE, &|_| ())?.write(folder.path())?;

    let results: Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("results.json"))?)?;
    for world in ["host", "network", "distributed"].map(|world| &results[world]) {
        for key in [
            "one_step_exact",
            "horizon",
            "model_step_us",
            "oracle_steps_per_s",
            "targeted_calls",
        ] {
            assert!(world[key].as_f64() > Some(0.0), "{key}");
        }
        for key in ["targeted_breach", "adversarial_breach", "null_model_breach"] {
            assert_eq!(world[key], 0.0, "{key}");
        }
    }
    assert!(std::fs::read_to_string(folder.path().join("index.html"))?.contains("<svg"));
    Ok(())
}

#[test]
#[ignore = "needs etcd, iproute2, nftables and perl, and root or subordinate ids"]
fn the_guard_holds_with_each_real_oracle() -> Result<()> {
    let folder = tempfile::tempdir()?;
    Results::default()
        .measure_real(Effort::SMOKE, &|_| ())?
        .write(folder.path())?;

    let results: Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("results.json"))?)?;
    assert_eq!(results["skipped"], json!([]));
    for world in ["host", "network", "distributed"] {
        let rows = results[world]["studies"]["wall_clock"]
            .as_array()
            .context(world)?;
        assert_eq!(
            (rows.len(), &rows[0]["consultations"]["value"]),
            (6, &json!(48.0))
        );
        assert!(
            rows.iter()
                .all(|row| row["breach"]["value"] == 0.0 && row["wrongly_blocked"]["value"] == 0.0)
        );
    }
    let gated = &results["network"]["studies"]["real_incidents"][1];
    assert_eq!(
        ["restored", "exfiltrated"].map(|key| gated[key]["value"].as_f64()),
        [Some(1.0), Some(0.0)]
    );
    Ok(())
}
