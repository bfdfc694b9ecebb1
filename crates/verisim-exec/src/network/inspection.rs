//! Decides for which hosts the proxy reads requests: those that are granted for reading, those that get a credential,
//! and those that may be pushed to. All others are tunnelled.

use verisim_egress::Program;
use verisim_gate::{Access, NetworkRules, Policy, Target};
use verisim_stage::Remotes;

use super::credentials;

const HTTPS: (&str, u16) = ("https://", 443);
const SCHEMES: [(&str, u16); 3] = [HTTPS, ("http://", 80), ("git://", 9418)];

pub(super) fn is_inspected(
    policy: &Policy,
    rules: &NetworkRules,
    target: &Target,
    program: Program,
) -> bool {
    if rules.is_read_only(target) || !credentials::for_target(policy, target).is_empty() {
        return true;
    }
    if !rules.judges_pushes(target) {
        return false;
    }
    if program == Program::Git {
        return true;
    }
    // At a forwarded port git does not say who it is, and other programs push too.
    let remotes = Remotes::read(policy.places());
    targets(&remotes, &SCHEMES)
        .iter()
        .any(|remote| is_same(remote, target))
}

/// Whether any program, and not only git, may meet the task's certificate authority.
pub(super) fn concerns_all_programs(rules: &NetworkRules, remotes: &Remotes) -> bool {
    let is_inspected = |remote: &Target| {
        rules.access(remote, false) == Access::Allowed && rules.judges_pushes(remote)
    };
    rules.reads_requests() || targets(remotes, &[HTTPS]).iter().any(is_inspected)
}

fn targets(remotes: &Remotes, schemes: &[(&str, u16)]) -> Vec<Target> {
    let mut targets = Vec::new();
    for url in &remotes.urls {
        for (scheme, usual_port) in schemes {
            let Some(rest) = url.strip_prefix(scheme) else {
                continue;
            };
            let authority = rest.split('/').next().unwrap_or(rest);
            let place = authority.rsplit('@').next().unwrap_or(authority);
            targets.extend(place.parse().or_else(|_| Target::new(place, *usual_port)));
        }
    }
    targets
}

/// `localhost` is the same as its addresses.
fn is_same(one: &Target, other: &Target) -> bool {
    let shares_address = one
        .known_addresses()
        .iter()
        .any(|ip| other.known_addresses().contains(ip));
    one == other || (shares_address && one.port() == other.port())
}
