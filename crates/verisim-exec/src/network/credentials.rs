//! The variables whose values stay with the proxy.

use std::os::unix::ffi::OsStrExt;

use verisim_egress::Credential;
use verisim_gate::{Finding, Policy, Rule, Target};

use crate::shell::Variables;

/// Those that `target` gets.
pub(super) fn for_target(policy: &Policy, target: &Target) -> Vec<Credential> {
    let mut credentials = Vec::new();
    for (name, hosts) in policy.network().credentials() {
        if hosts.covers(target)
            && let Some(mut credential) = read(policy, name)
        {
            if hosts.accepts_cleartext() {
                credential = credential.without_tls();
            }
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
