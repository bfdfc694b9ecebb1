//! Requests to a cluster: choosing an endpoint, logging in, and paging.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::error::{Cause, Error};
use crate::tls::Tls;
use crate::transport::{self, Kind, Request};
use crate::wire::{KeyValue, Lease, Page, Reads, Span, Status, Txn, TxnReply};

const PAGE_KEYS: usize = 1024;
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// How to reach a cluster.
#[derive(Clone)]
pub struct Settings {
    /// URLs of members, each a scheme, a host and a port.
    pub endpoints: Vec<String>,
    /// Needed if an endpoint is `https`.
    pub tls: Option<Tls>,
    /// A user's name and password.
    pub login: Option<(String, String)>,
    /// How long to wait for one answer.
    pub timeout: Duration,
    /// How long to keep going round the endpoints, as during an election.
    pub patience: Duration,
}

/// How fresh a read must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consistency {
    /// Confirmed by a quorum.
    Linearizable,
    /// Whatever the member holds.
    Serializable,
    /// As of this revision.
    At(i64),
}

/// A connection to one cluster. A write that may have happened is never sent again.
pub struct Client {
    settings: Settings,
    agent: ureq::Agent,
    preferred: AtomicUsize,
    token: Mutex<Option<String>>,
    cluster: OnceLock<u64>,
}

/// The pages of a span, all of one revision.
#[derive(Debug)]
pub struct Pages<'a> {
    client: &'a Client,
    rest: Option<Span>,
    consistency: Consistency,
    /// That of the first page.
    revision: Option<i64>,
    page_keys: usize,
}

impl Settings {
    /// Plain HTTP to one member, asked once.
    pub fn plain(endpoint: &str, timeout: Duration) -> Self {
        Self {
            endpoints: vec![endpoint.into()],
            tls: None,
            login: None,
            timeout,
            patience: Duration::ZERO,
        }
    }

    /// Refuses endpoints that are malformed, or at odds with the use of TLS.
    pub fn check(&self) -> Result<(), Error> {
        if self.endpoints.is_empty() {
            return Err(Error::settings(
                "there is no endpoint; list the client URL of each member",
            ));
        }
        self.endpoints
            .iter()
            .try_for_each(|endpoint| self.check_endpoint(endpoint))
    }

    fn check_endpoint(&self, endpoint: &str) -> Result<(), Error> {
        if endpoint.contains('@') {
            return Err(Error::settings(
                "an endpoint holds a user; give the user and password apart",
            ));
        }
        let uri = endpoint.parse::<ureq::http::Uri>().ok().filter(|uri| {
            let has_host = uri.host().is_some_and(|host| !host.is_empty());
            has_host
                && uri
                    .port_u16()
                    .is_some_and(|port| endpoint.ends_with(&format!(":{port}")))
                && uri.path_and_query().is_some_and(|rest| rest == "/")
        });
        let problem = match (uri.as_ref().and_then(|uri| uri.scheme_str()), &self.tls) {
            (Some("http"), None) | (Some("https"), Some(_)) => return Ok(()),
            (Some("http"), Some(_)) => "would not use the certificates; begin it with https://",
            (Some("https"), None) => {
                "needs the authority that signed its certificate; set `tls: {ca: FILE}`"
            }
            _ => "is not a client URL; write it as https://HOST:PORT or http://HOST:PORT",
        };
        Err(Error::settings(format!(
            "the endpoint {endpoint:?} {problem}"
        )))
    }
}

impl Client {
    /// Checks the settings. It connects at the first request.
    pub fn new(settings: Settings) -> Result<Self, Error> {
        settings.check()?;
        let agent = transport::agent(settings.timeout, settings.tls.clone());
        Ok(Self {
            settings,
            agent,
            preferred: 0.into(),
            token: None.into(),
            cluster: OnceLock::new(),
        })
    }

    /// Reads a span page by page. The first page fixes the revision.
    pub fn pages(&self, span: &Span, consistency: Consistency) -> Pages<'_> {
        Pages {
            client: self,
            rest: Some(span.clone()),
            consistency,
            revision: None,
            page_keys: PAGE_KEYS,
        }
    }

    /// Reads a span that is known to be small, in one request.
    pub fn get(&self, span: &Span, consistency: Consistency) -> Result<Page, Error> {
        self.range(span, consistency, None, 0)
    }

    /// Those of `keys` that exist at a revision. There may be as many as a transaction has operations.
    pub fn keys_at(&self, keys: &[&[u8]], revision: i64) -> Result<Vec<KeyValue>, Error> {
        let read = |key: &&[u8]| {
            let mut range = Span::key(*key).json();
            range["revision"] = revision.to_string().into();
            json!({ "request_range": range })
        };
        let request = json!({ "success": keys.iter().map(read).collect::<Value>() });
        match self.call::<Reads>("kv/txn", &request, Kind::QuorumRead) {
            Err(Error::Oversized) if keys.len() > 1 => {
                let (first, second) = keys.split_at(keys.len() / 2);
                Ok([
                    self.keys_at(first, revision)?,
                    self.keys_at(second, revision)?,
                ]
                .concat())
            }
            reads => Ok(reads?
                .responses
                .into_iter()
                .flat_map(|read| read.response_range.kvs)
                .collect()),
        }
    }

    /// Runs a transaction.
    pub fn txn(&self, txn: &Txn) -> Result<TxnReply, Error> {
        self.call("kv/txn", &txn.json(), Kind::Write)
    }

    /// Whether a lease exists.
    pub fn has_lease(&self, id: i64) -> Result<bool, Error> {
        let lease: Lease = self.call(
            "lease/timetolive",
            &json!({ "ID": id.to_string() }),
            Kind::QuorumRead,
        )?;
        Ok(lease.seconds_left >= 0)
    }

    /// What the first member to answer believes.
    pub fn status(&self) -> Result<Status, Error> {
        self.call("maintenance/status", &json!({}), Kind::LocalRead)
    }

    /// Sends any other request that changes the cluster, such as `lease/grant`.
    pub fn administer(&self, path: &str, request: &Value) -> Result<Value, Error> {
        self.call(path, request, Kind::Write)
    }

    fn range(
        &self,
        span: &Span,
        consistency: Consistency,
        first: Option<i64>,
        limit: usize,
    ) -> Result<Page, Error> {
        let (kind, revision) = match consistency {
            Consistency::Linearizable => (Kind::QuorumRead, first),
            Consistency::Serializable => (Kind::LocalRead, first),
            Consistency::At(revision) => (Kind::QuorumRead, Some(revision)),
        };
        let mut request = span.json();
        request["limit"] = limit.to_string().into();
        request["revision"] = revision.unwrap_or(0).to_string().into();
        request["serializable"] = (kind == Kind::LocalRead).into();
        let page: Page = self.call("kv/range", &request, kind)?;
        if *self.cluster.get_or_init(|| page.cluster()) != page.cluster() {
            return Err(Error::settings(
                "the endpoints belong to different clusters; list those of one",
            ));
        }
        Ok(page)
    }

    fn call<T: DeserializeOwned>(&self, path: &str, body: &Value, kind: Kind) -> Result<T, Error> {
        let request = Request {
            path,
            body: &body.to_string(),
            kind,
        };
        let started = Instant::now();
        let endpoints = &self.settings.endpoints;
        loop {
            let first = self.preferred.load(Ordering::Relaxed);
            let mut causes = Vec::new();
            for index in (first..endpoints.len()).chain(0..first) {
                match self.attempt(&endpoints[index], &request) {
                    Err(Error::Oversized) if kind == Kind::Write => {
                        return Err(Error::Unknown(Cause::new(Error::Oversized.to_string())));
                    }
                    Err(unknown @ Error::Unknown(_)) if kind == Kind::Write => return Err(unknown),
                    Err(Error::Unavailable(cause) | Error::Unknown(cause)) => causes.push(cause),
                    answered => {
                        self.preferred.store(index, Ordering::Relaxed);
                        return answered;
                    }
                }
            }
            if started.elapsed() >= self.settings.patience {
                return Err(Error::Unavailable(Cause::joined(causes)));
            }
            std::thread::sleep(RETRY_PAUSE);
        }
    }

    fn attempt<T: DeserializeOwned>(
        &self,
        endpoint: &str,
        request: &Request<'_>,
    ) -> Result<T, Error> {
        let send = || {
            let token = self.token(endpoint)?;
            transport::send(&self.agent, endpoint, token.as_deref(), request)
        };
        let answer = match send() {
            Err(error) if error.is_stale_token() => {
                *self.token.lock().unwrap_or_else(PoisonError::into_inner) = None;
                send()?
            }
            answer => answer?,
        };
        parse(endpoint, &answer)
    }

    /// Logs in, unless there is a token already or no need for one.
    fn token(&self, endpoint: &str) -> Result<Option<String>, Error> {
        #[derive(Deserialize)]
        struct Granted {
            token: String,
        }
        let Some((name, password)) = &self.settings.login else {
            return Ok(None);
        };
        let mut token = self.token.lock().unwrap_or_else(PoisonError::into_inner);
        if token.is_none() {
            let body = &json!({ "name": name, "password": password }).to_string();
            let request = Request {
                path: "auth/authenticate",
                body,
                kind: Kind::QuorumRead,
            };
            let answer = transport::send(&self.agent, endpoint, None, &request);
            *token = match answer.and_then(|answer| parse::<Granted>(endpoint, &answer)) {
                Ok(granted) => Some(granted.token),
                // The request that needed the token was never sent.
                Err(Error::Unknown(cause)) => return Err(Error::Unavailable(cause)),
                Err(other) => return Err(other),
            };
        }
        Ok(token.clone())
    }
}

impl Iterator for Pages<'_> {
    type Item = Result<Page, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let span = self.rest.take()?;
        let page = loop {
            match self
                .client
                .range(&span, self.consistency, self.revision, self.page_keys)
            {
                Err(Error::Oversized) if self.page_keys > 1 => {
                    self.page_keys = self.page_keys.div_ceil(8)
                }
                Err(error) => return Some(Err(error)),
                Ok(page) => break page,
            }
        };
        self.revision.get_or_insert(page.revision());
        self.rest = page
            .kvs
            .last()
            .filter(|_| page.more)
            .map(|last| span.after(&last.key));
        Some(Ok(page))
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("endpoints", &self.endpoints)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}

fn parse<T: DeserializeOwned>(endpoint: &str, answer: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(answer).map_err(|source| {
        let message = format!("{endpoint}: the answer is not etcd's");
        Error::Unknown(Cause::with_source(message, source))
    })
}
