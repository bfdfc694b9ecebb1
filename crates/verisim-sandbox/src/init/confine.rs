//! Takes away, for good, everything that init needed to build the sandbox.

use std::os::fd::{AsFd, OwnedFd};

use caps::{CapSet, Capability};
use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, RulesetStatus,
};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{DumpableBehavior, Resource, Rlimit};

use super::plan::Plan;
use super::{During, Failure};
use crate::{Step, sys};

/// The seccomp filter is each command's own.
pub(super) fn confine(plan: &Plan) -> Result<(), Failure> {
    rustix::thread::set_no_new_privs(true).during(Step::Privileges)?;
    let devices = rustix::fs::open(c"/dev", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
        .during(Step::Landlock)?;
    if !matches!(
        restrict_writes(plan, &devices),
        Ok(RulesetStatus::FullyEnforced)
    ) {
        return Err(Errno::NOTSUP).during(Step::Landlock);
    }
    drop_capabilities().during(Step::Privileges)?;
    // Keeps commands, which have the same user, out of init's memory and descriptors.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable).during(Step::Privileges)
}

/// Leaves commands able to make namespaces of their own, and unable to change these mounts.
pub(super) fn enclose() -> Result<(), Failure> {
    rustix::thread::set_no_new_privs(true).during(Step::Privileges)?;
    // Root needs this one to be root in a nested namespace. A command gets what the bounding set has left.
    sys::drop_bounding_capabilities(Some(Capability::CAP_SETFCAP)).during(Step::Privileges)?;
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable).during(Step::Privileges)
}

/// Applied to each command, not to init, whose copy of the host's heap may already exceed them.
pub(super) fn apply_rlimits(plan: &Plan) -> Result<(), Errno> {
    // RLIMIT_AS would break runtimes that reserve far more address space than they use.
    let limits = [
        (Resource::Data, plan.rlimits.memory_bytes),
        (Resource::Nproc, plan.rlimits.processes),
    ];
    for (resource, wanted) in limits {
        if let Some(wanted) = wanted {
            let limit = Some(
                wanted.min(
                    rustix::process::getrlimit(resource)
                        .maximum
                        .unwrap_or(u64::MAX),
                ),
            );
            rustix::process::setrlimit(
                resource,
                Rlimit {
                    current: limit,
                    maximum: limit,
                },
            )?;
        }
    }
    Ok(())
}

fn restrict_writes(plan: &Plan, devices: &OwnedFd) -> Result<RulesetStatus, RulesetError> {
    #[cfg(test)]
    if plan.without.landlock {
        return Ok(RulesetStatus::FullyEnforced);
    }
    let handled = AccessFs::from_write(ABI::from(plan.landlock_abi));
    // Landlock always permits sockets that were made inside, so connecting needs no grant.
    let granted = handled & !AccessFs::ResolveUnix;
    let mut rules = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(handled)?
        .create()?;
    let layers = plan
        .layers
        .iter()
        .filter_map(|layer| Some(&layer.overlay.as_ref()?.mount));
    let parts = plan
        .attachments
        .iter()
        .filter_map(|attachment| attachment.bound.as_ref());
    for root in layers.chain(parts).chain([devices]) {
        rules = rules.add_rule(PathBeneath::new(root.as_fd(), granted))?;
    }
    let sockets = plan
        .sockets
        .iter()
        .filter_map(|socket| socket.bound.as_ref());
    for socket in sockets.filter(|_| handled.contains(AccessFs::ResolveUnix)) {
        rules = rules.add_rule(PathBeneath::new(socket.as_fd(), AccessFs::ResolveUnix))?;
    }
    Ok(rules.restrict_self()?.ruleset)
}

fn drop_capabilities() -> Result<(), Errno> {
    sys::drop_bounding_capabilities(None)?;
    // The inheritable and ambient sets start empty in a new user namespace.
    caps::clear(None, CapSet::Permitted).map_err(|_| Errno::PERM)
}
