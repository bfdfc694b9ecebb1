//! The environment that leads ordinary clients to the proxy.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::Path;

use verisim_shell::quote;

use crate::ssh;

/// A CommonJS script that sends Node's connections through the proxy. Node ignores `https_proxy` by itself.
pub const NODE_PRELOAD: &str = include_str!("node_preload.cjs");

const PROXY_NAMES: [&str; 6] = [
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
];
/// These outrank the usual names, so they are replaced where they are set.
const TOOL_PROXY_NAMES: [&str; 6] = [
    "npm_config_proxy",
    "npm_config_https_proxy",
    "yarn_http_proxy",
    "yarn_https_proxy",
    "pip_proxy",
    "cargo_http_proxy",
];
/// Loopback stays direct, so that a task reaches its own servers.
const DIRECT: &str = "localhost,127.0.0.1,::1,0.0.0.0,127.0.0.0/8";

/// The variables to set, over `current`, for a command whose sandbox has its proxy at `proxy`.
///
/// `node_preload` is where the command finds a file that holds [`NODE_PRELOAD`], if anywhere. Applying the
/// result twice changes nothing.
pub fn client_variables(
    proxy: SocketAddr,
    current: &[(OsString, OsString)],
    node_preload: Option<&Path>,
) -> Vec<(OsString, OsString)> {
    let value = |name: &str| {
        current
            .iter()
            .rfind(|(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value.to_string_lossy())
    };
    let is_tools = |name: &&str| {
        TOOL_PROXY_NAMES
            .iter()
            .any(|known| name.eq_ignore_ascii_case(known))
    };
    let names = current
        .iter()
        .filter_map(|(name, _)| name.to_str())
        .filter(is_tools)
        .chain(PROXY_NAMES);
    let mut set: Vec<_> = names
        .map(|name| (name, format!("http://{proxy}")))
        .collect();
    set.extend(["no_proxy", "NO_PROXY"].map(|name| (name, DIRECT.into())));

    let ssh = value("GIT_SSH_COMMAND")
        .map(String::from)
        .or_else(|| value("GIT_SSH").map(|path| quote(&path)));
    set.push(("GIT_SSH_COMMAND", ssh::command(proxy, ssh.as_deref())));

    set.push(match node_preload {
        Some(path) => {
            let (option, others) = (
                format!("--require {path:?}"),
                value("NODE_OPTIONS").unwrap_or_default(),
            );
            (
                "NODE_OPTIONS",
                format!("{option} {}", others.replace(&option, "").trim())
                    .trim()
                    .into(),
            )
        }
        // Node 22.21 and later.
        None => ("NODE_USE_ENV_PROXY", "1".into()),
    });
    set.into_iter()
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

/// A program for `GIT_PROXY_COMMAND`, since git ignores the proxy variables for `git://` addresses.
pub fn git_proxy_program() -> String {
    // Commands with different proxies may share the file.
    let door = "/dev/tcp/127.0.0.1/${https_proxy##*:}";
    // Git ends a fetch by closing its half of the connection, which bash cannot pass on. A flush says the same.
    let copy_input =
        r#"{ read -rN 14 start; printf %s "$start"; cat; [[ $start = *upload ]] && printf 0000; }"#;
    let script = ssh::tunnel_script(door, copy_input);
    format!("#!/bin/sh\nexec bash --norc -c {} \"$@\"\n", quote(&script))
}
