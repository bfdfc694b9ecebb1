//! The values that stay with the proxy: those of variables, and the tokens in the workspace's settings.

use std::os::unix::ffi::OsStrExt;

use verisim_egress::Credential;
use verisim_gate::{Finding, Policy, Rule, Target};

use crate::home::Masked;
use crate::shell::Variables;

/// Those that `target` gets.
pub(super) fn for_target(policy: &Policy, target: &Target) -> Vec<Credential> {
    let named = policy.network().credentials().iter();
    let named = named.filter_map(|(name, hosts)| Some((hosts.clone(), read(policy, name)?)));
    let settings = Masked::in_workspace(policy);
    let mut credentials = Vec::new();
    for (hosts, credential) in named.chain(settings.iter().flat_map(Masked::credentials)) {
        if hosts.covers(target) && hosts.accepts_cleartext() {
            credentials.push(credential.without_tls());
        } else if hosts.covers(target) {
            credentials.push(credential);
        }
    }
    credentials
}

/// Takes the values out of the user's `variables`, whatever `env.pass` says. Another variable that repeats one goes too.
pub(crate) fn put_placeholders(policy: &Policy, variables: &mut Variables) {
    for (name, _) in policy.network().credentials() {
        variables.remove(std::ffi::OsStr::new(name));
        let (Some(value), Some(_)) = (policy.places().variable(name), read(policy, name)) else {
            continue;
        };
        let value = value.as_os_str().as_bytes();
        variables.retain(|_, other| {
            !other
                .as_bytes()
                .windows(value.len())
                .any(|part| part == value)
        });
        variables.insert(name.into(), Credential::placeholder(name).into());
    }
}

/// A remark for each variable that is set to something that the proxy cannot hold.
pub(super) fn unusable(policy: &Policy) -> Vec<Finding> {
    let mut remarks = Vec::new();
    for (name, _) in policy.network().credentials() {
        if policy.places().variable(name).is_some() && read(policy, name).is_none() {
            let message = format!(
                "The user can set {name} to {}. It is not, so it is neither sent nor shown.",
                Credential::REQUIREMENT
            );
            remarks.push(Finding::worded(Rule::NetworkCredential, message));
        }
    }
    remarks
}

fn read(policy: &Policy, name: &str) -> Option<Credential> {
    Credential::new(name, policy.places().variable(name)?.to_str()?)
}
