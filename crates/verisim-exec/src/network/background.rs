//! Joins background processes to the network, at the ports that their commands have left to them.

use std::collections::BTreeSet;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use verisim_egress::{Attempt, Parked, Proxy, Settings};
use verisim_gate::Digest;
use verisim_store::{Doing, TaskId};

use super::exposure::Exposure;
use super::guard::{ContactLog, Guard};
use super::opens::Opens;
use super::reads::{BACKGROUND, Counter};
use crate::error::Error;
use crate::runner::Runner;
use crate::stage::Stage;

pub(crate) struct BackgroundLink {
    guard: Arc<Guard>,
    /// Each with the addresses that it serves.
    proxies: Vec<(Vec<SocketAddr>, Proxy)>,
    /// It has no listener, and serves the connections that commands have begun.
    resumed: Proxy,
    attempts: Vec<Attempt>,
}

impl BackgroundLink {
    pub(crate) fn open(
        runner: &Runner,
        stage: &Stage,
        task: &TaskId,
        fingerprint: Digest,
        log_contact: ContactLog,
    ) -> Result<Self, Error> {
        let exposure = Exposure::load(runner, task)?;
        let counter = Counter::new(Opens::resume(stage)?, exposure, BACKGROUND);
        let guard =
            Arc::new(Guard::new(runner, task, counter, log_contact).for_sandbox(fingerprint));
        let resumed = Proxy::new(None, Vec::new(), &[], guard.clone(), settings(runner));
        Ok(Self {
            guard,
            resumed: resumed.doing("start the proxy for", runner.root())?,
            proxies: Vec::new(),
            attempts: Vec::new(),
        })
    }

    /// Serves the listeners that are new, and lets those go whose processes have ended.
    pub(crate) fn take_up_listeners(&mut self, stage: &Stage) -> Result<(), Error> {
        let mut left = stage.live_sandbox()?.left_listeners()?;
        let kept: BTreeSet<SocketAddr> = addresses(left.proxies.iter().chain(&left.forwards));
        let is_gone =
            |(served, _): &mut (Vec<SocketAddr>, Proxy)| !served.iter().any(|at| kept.contains(at));
        for (_, proxy) in self.proxies.extract_if(.., is_gone) {
            self.attempts.extend(proxy.stop());
        }

        let served: BTreeSet<&SocketAddr> =
            self.proxies.iter().flat_map(|(served, _)| served).collect();
        let is_new =
            |listener: &TcpListener| listener.local_addr().is_ok_and(|at| !served.contains(&at));
        left.proxies.retain(is_new);
        left.forwards.retain(is_new);
        for entrance in left.proxies {
            self.serve(Some(entrance), Vec::new())?;
        }
        if !left.forwards.is_empty() {
            self.serve(None, left.forwards)?;
        }
        Ok(())
    }

    /// Without a thread for it, the connection is cut.
    pub(crate) fn resume(&self, parked: Parked) {
        let _ = self.resumed.resume(parked);
    }

    /// Cuts every connection, and returns all that were tried.
    pub(crate) fn close(mut self) -> Vec<Attempt> {
        for (_, proxy) in self.proxies {
            self.attempts.extend(proxy.stop());
        }
        self.attempts.extend(self.resumed.stop());
        if self.guard.counter().reads.overspent.is_some() {
            // A name that was refused could spell out what may not be shown.
            self.attempts.retain(|attempt| attempt.left);
        }
        self.attempts
    }

    fn serve(
        &mut self,
        entrance: Option<TcpListener>,
        forwards: Vec<TcpListener>,
    ) -> Result<(), Error> {
        let runner = &self.guard.runner;
        let served = addresses(entrance.iter().chain(&forwards));
        let targets = {
            let exposure = &mut self.guard.counter().exposure;
            exposure.refresh(&runner.policy)?;
            exposure.rules.forwards()
        };
        let start = || {
            let mut proxy = Proxy::new(
                entrance,
                forwards,
                &targets,
                self.guard.clone(),
                settings(runner),
            )?;
            proxy.start().map(|()| proxy)
        };
        let proxy = start().doing("start the proxy for", runner.root())?;
        self.proxies.push((served, proxy));
        Ok(())
    }
}

fn settings(runner: &Runner) -> Settings {
    Settings::default().upstream_from(runner.policy.places().variables())
}

fn addresses<'a, All: FromIterator<SocketAddr>>(
    listeners: impl Iterator<Item = &'a TcpListener>,
) -> All {
    listeners.flat_map(TcpListener::local_addr).collect()
}
