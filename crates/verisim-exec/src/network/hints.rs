//! Tells the agent why something was refused, and the user the one command that would grant it.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddr};

use verisim_egress::Refusal;
use verisim_gate::{Access, Finding, NetworkRules, Rule, Target, printable};
use verisim_shell::quote;
use verisim_store::SecretRead;

use crate::runner::Runner;

/// A socket's state in `/proc/net/tcp`.
const LISTENING: &str = "0A";

pub(super) fn not_granted(runner: &Runner, target: &Target) -> Refusal {
    let remedy = how_to_grant(runner, target);
    Refusal::new(
        Rule::NetworkNotGranted,
        format!("{remedy} {target} is not granted, so nothing was sent."),
    )
}

pub(super) fn read_only(runner: &Runner, target: &Target, what: &str) -> Refusal {
    let verisim = our_command(runner);
    let host = quote(&target.to_string());
    let message = format!(
        "If this is needed, the user can grant the host in full with `{verisim} allow {host}`. It is granted for \
         reading alone, so {what} was not sent."
    );
    Refusal::new(Rule::NetworkReadOnly, message)
}

/// `text` says what the push `id` would do.
pub(super) fn remote_history(runner: &Runner, id: &str, text: &str) -> Refusal {
    let message = format!(
        "{} If it is meant, the user can grant this one push with `{} allow --push {id}`. It would {text}, and so \
         drop work that is not known to be the agent's own. It was not sent.",
        Rule::RemoteHistory.remedy(),
        our_command(runner)
    );
    Refusal::new(Rule::RemoteHistory, message)
}

pub(super) fn special_address(
    runner: &Runner,
    target: &Target,
    address: SocketAddr,
    kind: &str,
) -> Refusal {
    let ip = address.ip();
    let remedy = how_to_grant(runner, &address.into());
    Refusal::new(
        Rule::NetworkAddress,
        format!("{remedy} {target} leads to the {kind} address {ip}, which is not granted."),
    )
}

pub(super) fn closed(
    runner: &Runner,
    target: &Target,
    read: &SecretRead,
    rules: &NetworkRules,
) -> Refusal {
    let verisim = our_command(runner);
    let cause = format!(
        "This task opened {} in `{}`, so only trusted hosts are reachable.",
        printable(&read.file),
        printable(&read.command)
    );
    let trust = format!(
        "trust the host with `{verisim} allow --trusted {}`",
        quote(&target.to_string())
    );
    match rules.access(target, false) {
        Access::Allowed => Refusal::new(
            Rule::NetworkClosed,
            format!(
                "The user can {trust}, or reopen the network with `{verisim} reopen`. {cause} {target} is not one."
            ),
        ),
        _ => Refusal::new(
            Rule::NetworkNotGranted,
            format!(
                "The user can {trust}; `--always` keeps that. {target} is not granted. {cause}"
            ),
        ),
    }
}

pub(super) fn now_closed(runner: &Runner) -> Finding {
    let message = format!(
        "If you need the network, the user can run `{} reopen`. This opened sensitive files, so from now on only \
         trusted hosts are reachable.",
        our_command(runner)
    );
    Finding::worded(Rule::SensitiveRead, message)
}

pub(super) fn overspent(budget: u64) -> Finding {
    let cause = format!(
        "With these, the task would read more than the {budget} sensitive files that `budgets.sensitive_reads` \
         allows. It was stopped, its output is withheld, and nothing was committed."
    );
    Finding::new(Rule::SensitiveReads, cause)
}

pub(super) fn own_loopback(runner: &Runner, target: &Target) -> Finding {
    let remedy = how_to_grant(runner, target);
    let message = format!(
        "{remedy} The task has a loopback of its own, and the host's {target} is not granted."
    );
    Finding::worded(Rule::NetworkNotGranted, message).about([target.to_string()])
}

/// A connection to a loopback port that is not granted stays inside, where the kernel counts it but names
/// no port. So this goes by the command's text, and by whether the host listens there.
pub(super) fn host_ports_named(text: &str, rules: &NetworkRules) -> Vec<Target> {
    let mut ports = BTreeSet::new();
    for host in ["127.0.0.1:", "localhost:", "[::1]:"] {
        for rest in text.split(host).skip(1) {
            let digits = rest.split(|letter: char| !letter.is_ascii_digit()).next();
            ports.extend(digits.unwrap_or_default().parse::<u16>());
        }
    }
    ports.retain(|port| {
        let is_forwarded = rules
            .forwards()
            .iter()
            .any(|(address, _)| address.port() == *port);
        !is_forwarded && !rules.published().contains(port)
    });
    if ports.is_empty() {
        return Vec::new();
    }
    let listening = listening_ports();
    let named = ports.intersection(&listening);
    named
        .map(|&port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)).into())
        .collect()
}

fn listening_ports() -> BTreeSet<u16> {
    let mut ports = BTreeSet::new();
    for table in ["/proc/net/tcp", "/proc/net/tcp6"] {
        for line in std::fs::read_to_string(table).unwrap_or_default().lines() {
            let fields: Vec<&str> = line.split_whitespace().collect();
            if let [_, local, _, LISTENING, ..] = fields[..]
                && let Some((_, port)) = local.rsplit_once(':')
            {
                ports.extend(u16::from_str_radix(port, 16));
            }
        }
    }
    ports
}

fn how_to_grant(runner: &Runner, target: &Target) -> String {
    let verisim = our_command(runner);
    let host = quote(&target.to_string());
    format!(
        "The user can grant it for this task with `{verisim} allow {host}`, or for good by adding `--always`."
    )
}

fn our_command(runner: &Runner) -> String {
    match &runner.task_name {
        Some(name) => format!("verisim --task={}", printable(&quote(name))),
        None => "verisim".into(),
    }
}
