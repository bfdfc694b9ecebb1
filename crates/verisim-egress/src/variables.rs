//! The environment that leads ordinary clients to the proxy.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::Path;

use verisim_shell::quote;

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

/// `GIT_SSH_COMMAND` outranks `core.sshCommand`, so this looks that up itself.
const CONFIGURED_SSH: &str =
    r#"f() { eval "$(git config core.sshCommand || echo ssh)" '"$@"'; }; f"#;
const PROXY_OPTION: &str = " -o 'ProxyCommand=bash --norc -c ";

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
    let ssh = ssh
        .as_deref()
        .and_then(|ssh| ssh.split(PROXY_OPTION).next())
        .unwrap_or(CONFIGURED_SSH);
    // The option starts with fixed text, by which a later call finds it again. The rest continues the same word.
    let rest = quote(&format!("{} %h %p", quote(&ssh_tunnel(proxy))));
    set.push(("GIT_SSH_COMMAND", format!("{ssh}{PROXY_OPTION}'{rest}")));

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

/// A bash script that joins its standard streams to host `$0` and port `$1`, and shows a refusal's text.
/// Its output stays open meanwhile, since ssh kills it as soon as that closes.
fn ssh_tunnel(proxy: SocketAddr) -> String {
    let (ip, port) = (proxy.ip(), proxy.port());
    format!(
        r#"h=$0; case $h in localhost|127.*|::1) exec 3<>/dev/tcp/$h/$1 || exit;; *) [[ $h = *:* ]] && h="[$h]"; exec 3<>/dev/tcp/{ip}/{port} || exit; printf "CONNECT $h:$1 HTTP/1.1\r\n\r\n" >&3; read -r _ s _ <&3; while read -r l <&3 && [[ $l = ??* ]]; do :; done; [[ $s = 200 ]] || exec cat <&3 4>&1 >&2;; esac; cat <&0 >&3 & exec cat <&3"#
    )
}
