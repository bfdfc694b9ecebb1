//! Git over SSH: the command that leads ssh to the proxy, and the detour by which a push is judged.
//!
//! The proxy cannot read SSH. So what git says to `receive-pack` goes to the proxy first, on one connection, and
//! comes back for ssh on another if it passes. Bash cannot close half a connection, and so needs two.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use verisim_gate::Target;
use verisim_shell::quote;

use crate::client::{Client, write_all};
use crate::fault::Fault;
use crate::hub::{Hub, lock};
use crate::push::{Held, HeldPush};
use crate::{Outcome, body};

/// On a CONNECT, it asks for the way back, or gives that way's number and the repository.
pub(crate) const DETOUR_HEADER: &str = "verisim-push";
const WAY_BACK: &str = "back";
/// Past this many that are not used, the oldest is closed.
const WAYS_BACK_MAX: usize = 256;

/// `GIT_SSH_COMMAND` outranks `core.sshCommand`, so this looks that up itself.
const CONFIGURED_SSH: &str =
    r#"f() { eval "$(git config core.sshCommand || echo ssh)" '"$@"'; }; f"#;
/// The user's own command lies between these two, where a later call finds it again.
const BEFORE_OWN: &str = "verisim_ssh() { ";
const PROXY_OPTION: &str = " -o 'ProxyCommand=bash --norc -c ";

/// The connections on which judged pushes are to go back, by their numbers.
#[derive(Default)]
pub(crate) struct WaysBack {
    waiting: BTreeMap<u64, Arc<TcpStream>>,
    count: u64,
}

/// The value for `GIT_SSH_COMMAND`, around the user's `own` or an earlier result.
pub(crate) fn command(proxy: SocketAddr, own: Option<&str>) -> String {
    let own = own.unwrap_or(CONFIGURED_SSH);
    let own = own.split_once(BEFORE_OWN).map_or(own, |(_, rest)| rest);
    let own = own.split_once(PROXY_OPTION).map_or(own, |(start, _)| start);
    let door = format!("/dev/tcp/{}/{}", proxy.ip(), proxy.port());
    // This continues the option's word.
    let tunnel = quote(&format!("{} %h %p", quote(&tunnel_script(&door, "cat"))));
    let detour = quote(&detour_script(&door));
    // Nothing waits for the detour, or git would not learn that ssh has failed.
    format!(
        r#"verisim_git() {{ case "$*" in *receive-pack\ *) exec 5<&0; {{ bash --norc -c {detour} push "$@" <&5 & }} | verisim_ssh "$@";; *) verisim_ssh "$@";; esac; }}; {BEFORE_OWN}{own}{PROXY_OPTION}'{tunnel} "$@"; }}; verisim_git"#
    )
}

/// Serves either connection of a detour. `order` is the value of its header.
pub(crate) fn serve_detour(
    hub: &Hub,
    client: &mut Client,
    target: &Target,
    order: &str,
) -> Result<(), Fault> {
    if hub.settings.is_dry_run {
        return Err(Fault::Gone);
    }
    if order == WAY_BACK {
        let number = lock(&hub.ways_back).add(&client.stream);
        client.tell(format!("HTTP/1.1 200 {number} OK\r\n\r\n").as_bytes());
        return Ok(());
    }
    let (number, path) = order.split_once(' ').ok_or(Fault::Gone)?;
    let number = number.parse().map_err(|_| Fault::Gone)?;
    let way_back = lock(&hub.ways_back)
        .waiting
        .remove(&number)
        .ok_or(Fault::Gone)?;
    // Git says nothing unless ssh has reached the server.
    if !client.has_more() {
        return Ok(());
    }

    let traffic = hub.record(Some(target), None, Outcome::Allowed, true);
    let stream = Arc::clone(&client.stream);
    let mut push = HeldPush {
        hub,
        target,
        path: path.trim_matches('\''),
        client: &stream,
        traffic: &traffic,
        held: Some(Held::default()),
    };
    let send = |bytes: &[u8]| write_all(&way_back, bytes).map_err(|_| Fault::Gone);
    body::pass_bytes(u64::MAX, client, &mut |part, bytes| {
        push.pass(part, bytes, send)
    })
}

impl WaysBack {
    fn add(&mut self, stream: &Arc<TcpStream>) -> u64 {
        if self.waiting.len() >= WAYS_BACK_MAX {
            self.waiting.pop_first();
        }
        self.count += 1;
        self.waiting.insert(self.count, Arc::clone(stream));
        self.count
    }
}

/// A bash script that joins its standard streams to host `$0` and port `$1`, and shows a refusal's text.
/// Its output stays open meanwhile, since ssh kills it as soon as that closes. `door` is bash's name for the proxy.
pub(crate) fn tunnel_script(door: &str, copy_input: &str) -> String {
    format!(
        r#"h=$0; case $h in localhost|127.*|::1) exec 3<>/dev/tcp/$h/$1 || exit;; *) [[ $h = *:* ]] && h="[$h]"; exec 3<>{door} || exit; printf "CONNECT $h:$1 HTTP/1.1\r\n\r\n" >&3; read -r _ s _ <&3; while read -r l <&3 && [[ $l = ??* ]]; do :; done; [[ $s = 200 ]] || exec cat <&3 4>&1 >&2;; esac; {copy_input} <&0 >&3 & exec cat <&3"#
    )
}

/// A bash script that has ssh's arguments, and copies its input to its output by way of the proxy.
fn detour_script(door: &str) -> String {
    format!(
        r#"p=22; while (($# > 2)); do [[ $1 = -p ]] && p=$2; shift; done; h=${{1##*@}}; [[ $h = *:* ]] && h="[$h]"; exec 3<>{door} 4<>{door} || exit; r="CONNECT %s HTTP/1.1\r\n{DETOUR_HEADER}: %s\r\n\r\n"; printf "$r" "$h:$p" {WAY_BACK} >&3; read -r _ s n _ <&3; read -r _ <&3; [[ $s = 200 ]] || exit; printf "$r" "$h:$p" "$n ${{2#*receive-pack }}" >&4; cat <&0 >&4 2>&- & exec cat <&3 4>&-"#
    )
}
