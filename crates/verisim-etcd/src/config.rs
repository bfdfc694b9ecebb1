//! The configuration file: how to reach a cluster, and what to protect in it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use verisim_etcd_client::{Client, Settings, Tls};
use verisim_gate::yaml::Format;
use verisim_world::Version;

use crate::Error;

const FILE_BYTES_MAX: u64 = 1 << 20;

/// A checked configuration, with the certificates and the password that it names.
#[derive(Clone, Debug)]
pub struct Config {
    settings: Settings,
    /// The prefix of Verisim's own keys.
    pub(crate) namespace: String,
    pub(crate) limits: Limits,
    pub(crate) protected: Vec<String>,
    pub(crate) deleted_keys_max: u64,
}

/// The server's `--max-txn-ops` and `--max-request-bytes`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Limits {
    pub(crate) txn_operations: usize,
    pub(crate) request_bytes: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(rename = "version")]
    _version: Version<1>,
    endpoints: Vec<String>,
    tls: Option<TlsFiles>,
    login: Option<Login>,
    timeout_seconds: Option<f64>,
    namespace: Option<String>,
    limits: Option<Limits>,
    protected: Option<Vec<String>>,
    budgets: Option<Budgets>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TlsFiles {
    ca: PathBuf,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Login {
    user: String,
    password_file: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Budgets {
    deleted_keys: u64,
}

impl Config {
    /// Reads a YAML file. Relative paths in it start from its directory. It contacts nobody.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let bytes = read_bytes(path)?;
        let unusable = |cause| Error::Config {
            path: path.to_owned(),
            cause,
        };
        let document = parse(&bytes).map_err(unusable)?;
        let read = |file: &Path| read_text(&path.parent().unwrap_or(path).join(file));
        let tls = match &document.tls {
            None => None,
            Some(TlsFiles {
                ca,
                certificate: None,
                key: None,
            }) => Some(Tls::new(read(ca)?.as_bytes(), None)),
            Some(TlsFiles {
                ca,
                certificate: Some(certificate),
                key: Some(key),
            }) => Some(Tls::new(
                read(ca)?.as_bytes(),
                Some((read(certificate)?.as_bytes(), read(key)?.as_bytes())),
            )),
            Some(_) => {
                return Err(unusable(
                    "`tls` has only one of `certificate` and `key`; give both".into(),
                ));
            }
        };
        let tls = tls
            .transpose()
            .map_err(|error| unusable(error.to_string()))?;
        let login = match &document.login {
            Some(login) => Some((
                login.user.clone(),
                read(&login.password_file)?
                    .trim_end_matches(['\r', '\n'])
                    .into(),
            )),
            None => None,
        };
        Self::checked(document, tls, login).map_err(unusable)
    }

    pub(crate) fn client(&self) -> Result<Client, Error> {
        Client::new(self.settings.clone()).map_err(Error::etcd)
    }

    fn checked(
        document: Document,
        tls: Option<Tls>,
        login: Option<(String, String)>,
    ) -> Result<Self, String> {
        let seconds = Some(document.timeout_seconds.unwrap_or(5.0))
            .filter(|given| (0.1..=3600.0).contains(given));
        let timeout =
            Duration::from_secs_f64(seconds.ok_or("`timeout_seconds` must be from 0.1 to 3600")?);
        let endpoints = document
            .endpoints
            .iter()
            .map(|url| url.trim_end_matches('/').into())
            .collect();
        let config = Self {
            settings: Settings {
                endpoints,
                tls,
                login,
                timeout,
                patience: timeout,
            },
            namespace: document.namespace.unwrap_or_else(|| "/verisim/".into()),
            limits: document.limits.unwrap_or_default(),
            protected: document.protected.unwrap_or_default(),
            deleted_keys_max: document.budgets.map_or(100, |budgets| budgets.deleted_keys),
        };
        config.settings.check().map_err(|error| error.to_string())?;
        config
            .protected
            .iter()
            .chain([&config.namespace])
            .try_for_each(|prefix| check_prefix(prefix))?;
        if config.limits.txn_operations < 8 || config.limits.request_bytes < 4096 {
            return Err(
                "`limits` must allow at least 8 `txn_operations` and 4096 `request_bytes`".into(),
            );
        }
        Ok(config)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            txn_operations: 128,
            request_bytes: 3 << 19,
        }
    }
}

fn parse(bytes: &[u8]) -> Result<Document, String> {
    let format = Format {
        // People put passwords into endpoints.
        may_show_lines: false,
        ..Format::new(FILE_BYTES_MAX as usize, "check that it is the right file")
    };
    let remedy = "lists look like `protected: [/a/, /b/]`, and numbers have no quotes";
    let document: Option<Document> = format
        .load(bytes, |_| remedy)
        .map_err(|error| error.to_string())?;
    document.ok_or_else(|| "it is empty; give at least `version: 1` and `endpoints`".into())
}

/// A mistyped prefix would protect nothing, and nobody would notice.
fn check_prefix(prefix: &str) -> Result<(), String> {
    let is_stray = |letter: char| {
        letter.is_whitespace()
            || letter.is_control()
            || matches!(letter, '\u{200b}'..='\u{201f}' | '\u{feff}')
    };
    let problem = if prefix.is_empty() {
        "is empty; give the start of some keys"
    } else if prefix.contains('*') {
        "has a wildcard, but is plain text; leave out the `*` and what follows"
    } else if prefix.contains(is_stray) {
        "has a space, a curly quote or an invisible character; remove it, or end the prefix before it"
    } else {
        return Ok(());
    };
    Err(format!("the prefix {prefix:.80?} {problem}"))
}

fn read_text(path: &Path) -> Result<String, Error> {
    let bytes = read_bytes(path)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed || text.contains('\0') {
        return Err(Error::Config {
            path: path.to_owned(),
            cause: "it is not UTF-8 text; save it as UTF-8".into(),
        });
    }
    Ok(text.into_owned())
}

fn read_bytes(path: &Path) -> Result<Vec<u8>, Error> {
    let unusable = |cause: String| Error::Config {
        path: path.to_owned(),
        cause,
    };
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes))
        .map_err(|cause| unusable(format!("{cause}; check its path")))?;
    if bytes.len() as u64 > FILE_BYTES_MAX {
        return Err(unusable(
            "it is larger than 1 MiB; check that it is the right file".into(),
        ));
    }
    Ok(bytes)
}
