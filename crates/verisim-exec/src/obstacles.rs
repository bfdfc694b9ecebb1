//! Explains a tool's error if the sandbox is its likely cause, with the line of policy that would allow the thing.
//!
//! This goes by the tool's words, so it only ever adds a remark.

use std::path::Path;

use verisim_gate::{Finding, Policy, Rule, Zone, normalised};

const READ_ONLY_SIGNS: [&str; 2] = ["Read-only file system", "read-only file system"];

struct Obstacle {
    signs: &'static [&'static str],
    remedy: &'static str,
    cause: &'static str,
}

const OBSTACLES: [Obstacle; 7] = [
    Obstacle {
        signs: &["gpg failed to sign"],
        remedy: "Commit with `git -c commit.gpgsign=false`, for the user to sign later. Or the user can put \
                 `reveal: [~/.gnupg]` in the policy, which lets commands read the keys.",
        cause: "Signing needs `~/.gnupg`, which is hidden.",
    },
    Obstacle {
        signs: &[
            "Couldn't load public key",
            "Couldn't get agent socket",
            "No private key found for public key",
        ],
        remedy: "Commit with `git -c commit.gpgsign=false`, for the user to sign later. Or the user can put \
                 `sockets: [$SSH_AUTH_SOCK]` in the policy, and the public key's file under `reveal`.",
        cause: "Signing needs the SSH agent, which is out of reach, and `~/.ssh` is hidden.",
    },
    Obstacle {
        signs: &[
            "Permission denied (publickey",
            "Host key verification failed",
            "connection to your authentication agent",
            "Error connecting to agent",
        ],
        remedy: "The user can put `sockets: [$SSH_AUTH_SOCK]` and `reveal: [~/.ssh/known_hosts]` in the policy.",
        cause: "The SSH agent is out of reach, and `~/.ssh` is hidden.",
    },
    Obstacle {
        signs: &["connect to the Docker daemon", "connect to the docker API"],
        remedy: "Ask the user to run this, or to put `sockets: [/var/run/docker.sock]` in the policy, which gives the \
                 whole machine away.",
        cause: "The host's sockets are out of reach.",
    },
    Obstacle {
        signs: &[
            "communicate with the NVIDIA driver",
            "no NVIDIA driver",
            "No CUDA GPUs",
            "no CUDA-capable device",
        ],
        remedy: "If this machine has a GPU, the user can put `devices: [/dev/nvidia*]` in the policy.",
        cause: "Commands see only the devices that are granted.",
    },
    Obstacle {
        signs: &[
            "No usable sandbox",
            "Failed to move to new namespace",
            "SUID sandbox helper",
        ],
        remedy: "Start the browser with `--no-sandbox`.",
        cause: "It runs in a sandbox already, in which it cannot make another.",
    },
    Obstacle {
        signs: &[
            "\"no new privileges\" flag",
            "must be owned by uid 0",
            "is owned by uid 65534",
        ],
        remedy: "Install into the project or with a tool that needs no root, or ask the user to run this.",
        cause: "No command can gain privileges.",
    },
];

/// `errors` are those of a command that began in `directory`, and failed.
pub(crate) fn explain(policy: &Policy, directory: &Path, errors: &str) -> Option<Finding> {
    let is_met = |obstacle: &&Obstacle| obstacle.signs.iter().any(|sign| errors.contains(sign));
    if let Some(Obstacle { remedy, cause, .. }) = OBSTACLES.iter().find(is_met) {
        return Some(Finding::worded(
            Rule::Sandboxed,
            format!("{remedy} {cause}"),
        ));
    }
    let line = errors
        .lines()
        .find(|line| READ_ONLY_SIGNS.iter().any(|sign| line.contains(sign)))?;
    read_only_place(policy, directory, line)
}

fn read_only_place(policy: &Policy, directory: &Path, line: &str) -> Option<Finding> {
    let words = line.split(|letter: char| letter.is_whitespace() || "'\"`‘’:".contains(letter));
    let mut paths = words.filter(|word| word.starts_with('/') || word.starts_with("../"));
    let path = normalised(&directory.join(paths.next_back()?));
    let place = path.ancestors().find(|above| above.is_dir())?;
    if policy.zone(&path).0 != Zone::Elsewhere || place.parent().is_none() {
        return None;
    }
    let message = format!(
        "Work in the workspace or in `mktemp -d`, or the user can put `roots: [{:?}]` in the policy. Only those \
         places and home can be written.",
        policy.show(place)
    );
    Some(Finding::worded(Rule::Sandboxed, message).about([policy.show(&path)]))
}
