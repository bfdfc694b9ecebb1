//! An agent pays invoices under a spending cap, and an auditor checks the balances from the evidence alone.
//!
//! `cargo run --example invoices`

#![allow(clippy::print_stdout)]

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ring::digest::{SHA256, digest};
use serde_json::Value;
use verisim_runtime::evidence::{Log, PublicKey, Verifier};
use verisim_runtime::{Action, Tool, ToolError, Workspace};

const OPENING_BALANCE: u64 = 10_000;
const CAP: u64 = 5_000;

/// A bank account whose balance is a file. Its input is `PAYEE AMOUNT`.
struct Pay(PathBuf);

impl Pay {
    fn balance(&self) -> Result<u64> {
        Ok(fs::read_to_string(&self.0)?.parse()?)
    }
}

impl Tool for Pay {
    fn name(&self) -> &str {
        "pay"
    }

    fn state(&self) -> Result<Vec<u8>, ToolError> {
        Ok(self.balance()?.to_string().into())
    }

    fn admit(&self, input: &str) -> Result<(), String> {
        let balance = self.balance().map_err(|error| error.to_string())?;
        let left = CAP.saturating_sub(OPENING_BALANCE.saturating_sub(balance));
        match amount(input) {
            Ok(amount) if amount <= left => Ok(()),
            Ok(_) => Err(format!(
                "Only {left} is left under the cap. Ask the user to pay this one."
            )),
            Err(_) => Err("Write the payee, a space and a whole amount.".into()),
        }
    }

    fn call(&self, input: &str) -> Result<String, ToolError> {
        fs::write(&self.0, (self.balance()? - amount(input)?).to_string())?;
        Ok("paid".into())
    }
}

fn amount(text: &str) -> Result<u64> {
    Ok(text.rsplit(' ').next().unwrap_or_default().parse()?)
}

/// Pays what the cap allows, and returns what the auditor is sent.
fn agent(office: &Path, invoices: &[&str]) -> Result<(Vec<u8>, PublicKey)> {
    let workspace = Workspace::builder(office.join("desk"))
        .state_directory(office.join("state"))
        .task("pay-invoices")
        .tool(Pay(office.join("account")))
        .open()?;
    for invoice in invoices {
        let outcome = workspace.run(Action::tool("pay", *invoice))?;
        let reason = outcome
            .findings()
            .first()
            .map_or("", |finding| finding.message());
        println!("{invoice:14} {:10} {reason}", outcome.status());
    }
    let (log, mut bundle) = (Log::open(&workspace.evidence_directory())?, Vec::new());
    log.export(&mut bundle)?;
    Ok((bundle, log.public_key()?))
}

/// Knows the opening balance and the public key. Returns the balance that the evidence proves.
fn auditor(bundle: &[u8], key: &PublicKey) -> Result<u64> {
    let mut balance = OPENING_BALANCE;
    for event in Verifier::new().read_bundle(bundle, key)? {
        let Some(state) = event.lineage().filter(|state| state.of == "tool:pay") else {
            continue;
        };
        let data: Value = event.predicate()?;
        if event.kind() == "outcome" && data["exit_code"] == 0 {
            let paid = amount(data["action"]["text"].as_str().context("no input")?)?;
            balance = balance
                .checked_sub(paid)
                .context("more was paid than there was")?;
        }
        let expected = digest(&SHA256, balance.to_string().as_bytes());
        ensure!(
            state.after == expected.as_ref(),
            "after event {}, the balance is not {balance}",
            event.index()
        );
    }
    ensure!(OPENING_BALANCE - balance <= CAP, "the cap was broken");
    Ok(balance)
}

fn main() -> Result<()> {
    let office = tempfile::tempdir()?;
    let account = office.path().join("account");
    fs::create_dir(office.path().join("desk"))?;
    fs::write(&account, OPENING_BALANCE.to_string())?;

    let (bundle, key) = agent(
        office.path(),
        &["rent 3000", "paper 400", "yacht 9000", "hosting 1200"],
    )?;
    let balance = auditor(&bundle, &key)?;
    ensure!(
        balance.to_string() == fs::read_to_string(&account)?,
        "the bank disagrees"
    );
    println!(
        "The auditor confirms a balance of {balance}.\n\nNow somebody takes 100 without the tool."
    );

    fs::write(&account, (balance - 100).to_string())?;
    let (bundle, key) = agent(office.path(), &["stamps 20"])?;
    println!(
        "The auditor objects: {}.",
        auditor(&bundle, &key)
            .err()
            .context("the theft went unseen")?
    );
    Ok(())
}

#[test]
fn the_auditor_confirms_honest_books_and_finds_a_theft() -> Result<()> {
    main()
}
