//! Tells the agent why something was refused, and the user the one command that would grant it.

use std::net::{Ipv4Addr, SocketAddr};

use verisim_egress::Refusal;
use verisim_gate::{Access, Finding, NetworkRules, Target, printable};

use crate::Workspace;
use crate::evidence::quoted;
use crate::store::Reading;

const NOT_GRANTED: verisim_gate::Rule = verisim_gate::Rule::NetworkNotGranted;

pub(super) fn not_granted(workspace: &Workspace, target: &Target) -> Refusal {
    Refusal::new(
        NOT_GRANTED,
        format!(
            "{target} is not granted, so nothing was sent. {}",
            remedy(workspace, target)
        ),
    )
}

pub(super) fn special_address(
    workspace: &Workspace,
    target: &Target,
    address: SocketAddr,
    kind: &str,
) -> Refusal {
    let (ip, remedy) = (address.ip(), remedy(workspace, &address.into()));
    Refusal::new(
        verisim_gate::Rule::NetworkAddress,
        format!("{target} leads to the {kind} address {ip}, which is not granted. {remedy}"),
    )
}

pub(super) fn closed(
    workspace: &Workspace,
    target: &Target,
    reading: &Reading,
    rules: &NetworkRules,
) -> Refusal {
    let (verisim, host) = (command(workspace), quoted(target.to_string().as_ref()));
    let cause = format!(
        "This task opened {} in `{}`, so only trusted hosts are reachable.",
        printable(&reading.file),
        printable(&reading.command)
    );
    let trust = format!("trust it with `{verisim} allow --trusted {host}`");
    match rules.access(target, false) {
        Access::Allowed => Refusal::new(
            verisim_gate::Rule::NetworkClosed,
            format!(
                "{cause} {target} is not one. The user can {trust}, or reopen the network with `{verisim} reopen`."
            ),
        ),
        _ => Refusal::new(
            NOT_GRANTED,
            format!(
                "{target} is not granted. {cause} The user can {trust}; `--always` keeps that."
            ),
        ),
    }
}

pub(super) fn now_closed(workspace: &Workspace) -> Finding {
    let message = format!(
        "This opened sensitive files, so from now on only trusted hosts are reachable. The user can undo that with \
         `{} reopen`.",
        command(workspace)
    );
    Finding::worded(verisim_gate::Rule::SensitiveRead, message)
}

pub(super) fn overspent(budget: u64) -> Finding {
    let message = format!(
        "With these, the task would read more than the {budget} sensitive files that `budgets.sensitive_reads` \
         allows. It was stopped, its output is withheld, and nothing was committed. Work with the files that you \
         have read, or ask the user to raise the budget."
    );
    Finding::worded(verisim_gate::Rule::SensitiveReads, message)
}

/// A connection to a loopback port that is not granted stays inside, where the kernel counts it but names
/// no port. So this goes by the command's text, and by whether the host listens there.
pub(super) fn host_ports_named(text: &str, rules: &NetworkRules) -> Vec<Target> {
    let after_host = ["127.0.0.1:", "localhost:", "[::1]:"]
        .into_iter()
        .flat_map(|host| text.split(host).skip(1));
    let mut ports: Vec<u16> = after_host
        .filter_map(|rest| {
            rest.split(|letter: char| !letter.is_ascii_digit())
                .next()?
                .parse()
                .ok()
        })
        .collect();
    ports.sort_unstable();
    ports.dedup();
    let target = |port: u16| Target::from(SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    ports.retain(|&port| {
        rules
            .forwards()
            .iter()
            .all(|(address, _)| address.port() != port)
            && !rules.published().contains(&port)
    });
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
        .into_iter()
        .filter(|_| !ports.is_empty());
    let tables: String = tables
        .filter_map(|path| std::fs::read_to_string(path).ok())
        .collect();
    let listens = |port: &u16| {
        let end = format!(":{port:04X}");
        tables.lines().any(|line| matches!(line.split_whitespace().collect::<Vec<_>>()[..], [_, local, _, "0A", ..] if local.ends_with(&end)))
    };
    ports.into_iter().filter(listens).map(target).collect()
}

pub(super) fn own_loopback(workspace: &Workspace, target: &Target) -> Finding {
    let message = format!(
        "The task has a loopback of its own, and the host's {target} is not granted. {}",
        remedy(workspace, target)
    );
    Finding::worded(NOT_GRANTED, message).about([target.to_string()])
}

fn remedy(workspace: &Workspace, target: &Target) -> String {
    let (verisim, host) = (command(workspace), quoted(target.to_string().as_ref()));
    format!(
        "The user can grant it for this task with `{verisim} allow {host}`, or for good by adding `--always`."
    )
}

fn command(workspace: &Workspace) -> String {
    let task = workspace
        .task
        .as_ref()
        .map(|name| format!(" --task={}", printable(&quoted(name.as_ref()))));
    format!("verisim{}", task.unwrap_or_default())
}
