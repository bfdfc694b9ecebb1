//! Signs the files of a directory as one event, and writes its proof and the public key beside them.
//!
//! `.ci/release` runs it. `verisim evidence verify --proof provenance.json --key key.pem` checks the result.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use ring::digest::{SHA256, digest};
use verisim_evidence::{Draft, Log};

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [log, directory, facts @ ..] = arguments.as_slice() else {
        bail!("usage: sign_release LOG-DIRECTORY RELEASE-DIRECTORY [NAME=VALUE...]");
    };
    let directory = Path::new(directory);

    let mut draft = Draft::new("release", &parse_facts(facts)?);
    for (name, hash) in hash_files(directory)? {
        draft = draft.subject(&name, hash);
    }

    let log = Log::open(Path::new(log))?;
    let index = log.append(&draft)?;
    // A power loss must not take back an event whose proof is published.
    log.sync()?;

    let mut proof = Vec::new();
    log.prove_event(index, &mut proof)?;
    fs::write(directory.join("provenance.json"), proof)?;
    fs::write(directory.join("key.pem"), log.public_key()?.to_pem())?;
    Ok(())
}

fn parse_facts(facts: &[String]) -> Result<BTreeMap<&str, &str>> {
    let mut parsed = BTreeMap::new();
    for fact in facts {
        let Some((name, value)) = fact.split_once('=') else {
            bail!("{fact:?} has no value; write NAME=VALUE");
        };
        parsed.insert(name, value);
    }
    Ok(parsed)
}

fn hash_files(directory: &Path) -> Result<BTreeMap<String, [u8; 32]>> {
    let mut hashes = BTreeMap::new();
    let entries = fs::read_dir(directory).with_context(|| format!("cannot list {directory:?}"))?;
    for entry in entries {
        let entry = entry?;
        let path = entry.path();
        let Ok(name) = entry.file_name().into_string() else {
            bail!("the name of {path:?} is not UTF-8; rename it");
        };
        let content = fs::read(&path).with_context(|| format!("cannot read {path:?}"))?;
        hashes.insert(name, digest(&SHA256, &content).as_ref().try_into()?);
    }
    if hashes.is_empty() {
        bail!("{directory:?} is empty; name the directory with the release's files");
    }
    Ok(hashes)
}
