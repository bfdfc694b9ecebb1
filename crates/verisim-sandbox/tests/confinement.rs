//! What a command can and cannot do, against the real kernel.
//!
//! The allocator of this test program kills any forked process that calls it, so every test also shows
//! that init is safe to fork from a program with threads.

#![allow(unsafe_code, clippy::unwrap_used)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs;
use std::io::{ErrorKind, Read, Seek, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use verisim_sandbox::{
    Command, Enclosure, Ending, Exit, Host, Input, Layer, Observer, Sandbox, Spec, Starting, Stream,
};

struct OnlyInTheHost(AtomicU32);

impl OnlyInTheHost {
    fn check(&self) {
        let pid = std::process::id();
        if self
            .0
            .compare_exchange(0, pid, Ordering::Relaxed, Ordering::Relaxed)
            .is_err_and(|host| host != pid)
        {
            // SAFETY: _exit(2) touches no memory.
            unsafe { libc::_exit(99) }
        }
    }
}

// SAFETY: it defers to the system allocator.
unsafe impl GlobalAlloc for OnlyInTheHost {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.check();
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.check();
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: OnlyInTheHost = OnlyInTheHost(AtomicU32::new(0));

struct Text(String);

impl Observer for Text {
    fn output(&mut self, _: Stream, bytes: &[u8]) {
        self.0.push_str(&String::from_utf8_lossy(bytes));
    }
}

/// `staged` is copy-on-write, `outside` is read-only and `staged/secret` is hidden.
struct Fixture {
    sandbox: Sandbox,
    root: tempfile::TempDir,
}

impl Fixture {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let at = |name: &str| root.path().join(name);
        for directory in ["scratch", "staged/dir/sub", "outside"] {
            fs::create_dir_all(at(directory)).unwrap();
        }
        for file in ["staged/secret", "staged/dir/sub/file", "outside/file"] {
            fs::write(at(file), "real\n").unwrap();
        }
        let spec = Spec::new(at("scratch"))
            .layers([Layer::whole(at("staged"))])
            .hide([at("staged/secret")]);
        Self {
            sandbox: Starting::new(spec, Host::probe().unwrap())
                .unwrap()
                .ready()
                .unwrap(),
            root,
        }
    }

    /// Leaves the sandbox without a host while `meanwhile` runs.
    fn reattach<T>(self, meanwhile: impl FnOnce() -> T) -> (Self, T) {
        let scratch = self.path("scratch");
        self.sandbox.detach(Duration::from_secs(60)).unwrap();
        let result = meanwhile();
        (
            Self {
                sandbox: Sandbox::attach(&scratch).unwrap().unwrap(),
                root: self.root,
            },
            result,
        )
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn command(&self, script: &str) -> Command<'static> {
        let variables = vec![
            ("PATH".into(), "/usr/bin:/bin".into()),
            ("HOME".into(), self.path("staged").into()),
        ];
        Command::new(
            vec!["bash".into(), "-c".into(), script.into()],
            self.path("staged"),
            variables,
        )
    }

    fn run(&mut self, command: &Command<'_>) -> (Exit, String) {
        let mut text = Text(String::new());
        (self.sandbox.run(command, &mut text).unwrap(), text.0)
    }

    fn output(&mut self, script: &str) -> String {
        self.run(&self.command(script)).1
    }
}

/// Perl is part of every Debian base system, and can make any system call.
fn errno_of(call: libc::c_long, arguments: &str) -> String {
    format!("perl -e 'print syscall({call}, {arguments}) == -1 ? $! + 0 : 0'")
}

const CONNECT: &str =
    "perl -MIO::Socket::UNIX -e 'print IO::Socket::UNIX->new(shift) ? q(in) : q(out)'";

#[test]
fn writes_reach_the_layer_and_never_the_real_tree() {
    let mut fixture = Fixture::new();
    let seen =
        fixture.output("echo new > dir/sub/file; cat dir/sub/file; echo new > ../outside/file");
    assert!(
        seen.contains("new\n") && seen.contains("Read-only file system"),
        "{seen}"
    );
    for file in ["staged/dir/sub/file", "outside/file"] {
        assert_eq!(fs::read_to_string(fixture.path(file)).unwrap(), "real\n");
    }
}

#[test]
fn hidden_paths_and_the_scratch_directory_cannot_be_read_or_uncovered() {
    let seen = Fixture::new()
        .output("chmod 600 secret; umount secret; mv secret s; cat secret s; ls ../scratch");
    assert!(
        seen.contains("secret: Permission denied")
            && !seen.contains("real")
            && !seen.contains("work"),
        "{seen}"
    );
}

#[test]
fn a_command_keeps_its_user_and_has_no_privileges() {
    let seen = Fixture::new()
        .output("id -u; grep -E '^(Cap|NoNewPrivs|Seccomp:)' /proc/self/status | cut -f2");
    let uid = rustix::process::geteuid().as_raw();
    assert_eq!(
        seen,
        format!("{uid}\n{}1\n2\n", "0000000000000000\n".repeat(5))
    );
}

#[test]
fn the_hosts_memory_descriptors_and_arguments_are_out_of_reach() {
    let mut fixture = Fixture::new();
    assert_eq!(
        fixture.output("tr -d '\\0' < /proc/1/cmdline"),
        "verisim-init"
    );
    assert_eq!(
        fixture.output("{ cat /proc/1/environ; readlink /proc/1/fd/*; } 2>/dev/null"),
        ""
    );
    assert_eq!(fixture.output("ls /proc/self/fd"), "0\n1\n2\n3\n");
}

#[test]
fn dangerous_system_calls_are_refused() {
    let mut fixture = Fixture::new();
    for (call, arguments, errno) in [
        (
            libc::SYS_unshare,
            libc::CLONE_NEWUSER.to_string(),
            libc::EPERM,
        ),
        (libc::SYS_keyctl, "0, -3, 0".into(), libc::EPERM),
        (libc::SYS_io_uring_setup, "1, 0".into(), libc::ENOSYS),
        (
            libc::SYS_socket,
            format!("{}, 1, 0", libc::AF_VSOCK),
            libc::EAFNOSUPPORT,
        ),
        (
            libc::SYS_ioctl,
            format!("0, {}, 0", libc::TIOCSTI),
            libc::EPERM,
        ),
    ] {
        assert_eq!(
            fixture.output(&errno_of(call, &arguments)),
            errno.to_string(),
            "call {call}"
        );
    }
}

#[test]
fn a_server_on_the_hosts_loopback_is_out_of_reach() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    assert!(
        Fixture::new()
            .output(&format!(": < /dev/tcp/127.0.0.1/{port}"))
            .contains("refused")
    );
}

#[test]
fn a_file_given_as_input_cannot_be_changed_and_is_consumed_only_as_far_as_read() {
    let mut fixture = Fixture::new();
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(b"one\ntwo\n")
        .and_then(|()| file.rewind())
        .unwrap();
    let command = fixture
        .command("read line; echo $line; stat -Lc %F /dev/stdin")
        .input(Input::Descriptor(file.as_fd()));
    assert_eq!(fixture.run(&command).1, "one\nfifo\n");
    let mut rest = String::new();
    file.read_to_string(&mut rest).unwrap();
    assert_eq!(rest, "two\n");
}

#[test]
fn an_existing_directory_can_be_renamed() {
    let script = "chmod 555 dir/sub; perl -e 'rename q(dir), q(moved) or die $!'; ls; stat -c %a moved/sub; cat moved/sub/file";
    assert_eq!(Fixture::new().output(script), "moved\nsecret\n555\nreal\n");
}

#[test]
fn a_timeout_kills_the_commands_daemons_and_spares_earlier_processes() {
    let mut fixture = Fixture::new();
    fixture.output("sleep 30 & echo $! > earlier");
    let slow = fixture
        .command("setsid sleep 30 & echo $! > later; sleep 30")
        .time_limit(Some(Duration::from_secs(4)));
    assert_eq!(fixture.run(&slow).0.ending, Ending::TimedOut);
    assert_eq!(
        fixture.output("for p in earlier later; do kill -0 $(cat $p) 2>/dev/null; echo $?; done"),
        "0\n1\n"
    );
}

#[test]
fn a_detached_sandbox_can_be_taken_up_again_until_it_is_idle() {
    let mut fixture = Fixture::new();
    fixture.output("sleep 30 &");
    let scratch = fixture.path("scratch");
    fixture.sandbox.detach(Duration::from_secs(30)).unwrap();
    let again = Sandbox::attach(&scratch).unwrap().unwrap();
    assert!(again.has_processes().unwrap());
    again.detach(Duration::ZERO).unwrap();
    assert!(Sandbox::attach(&scratch).unwrap().is_none());
}

#[test]
fn a_missing_program_is_reported_as_a_shell_would() {
    let mut fixture = Fixture::new();
    let (exit, text) = fixture.run(&Command::new(
        vec!["no-such-program".into()],
        "/".into(),
        Vec::new(),
    ));
    assert_eq!(
        (exit.status, text.as_str()),
        (127, "no-such-program: command not found\n")
    );
}

fn received(listener: &TcpListener) -> String {
    listener.set_nonblocking(false).unwrap();
    std::io::read_to_string(listener.accept().unwrap().0).unwrap()
}

#[test]
fn listeners_outlive_their_host_and_keep_its_connections_waiting() {
    let mut fixture = Fixture::new();
    let wanted: [SocketAddr; 2] = [
        "127.0.0.1:80".parse().unwrap(),
        "127.0.0.1:61080".parse().unwrap(),
    ];
    let proxy = fixture
        .sandbox
        .listen(&wanted)
        .unwrap()
        .proxy
        .local_addr()
        .unwrap();
    let port = proxy.port();
    fixture.output(&format!(
        "echo low > /dev/tcp/127.0.0.1/80; echo via > /dev/tcp/127.0.0.1/{port}; sleep 60 &"
    ));

    let (fixture, ()) = fixture.reattach(|| ());
    let again = fixture.sandbox.listen(&wanted[..1]).unwrap();
    assert!(
        again.failed.is_empty()
            && again.forwards.len() == 2
            && again.proxy.local_addr().unwrap() == proxy
    );
    assert_eq!(
        [received(&again.forwards[0]), received(&again.proxy)],
        ["low\n", "via\n"]
    );
}

/// Returns once a background process echoes what it is sent.
fn echo_server(host: &str, port: u16) -> String {
    format!(
        "perl -MIO::Socket::IP -e '$s = IO::Socket::IP->new(LocalHost => q({host}), LocalPort => {port}, Listen => 9) \
         or die; fork and exit; while ($c = $s->accept) {{ print $c $_ while sysread $c, $_, 9999; close $c }}'"
    )
}

#[test]
fn a_port_that_a_command_uses_is_reported_and_others_are_added() {
    let mut fixture = Fixture::new();
    fixture.output(&echo_server("127.0.0.1", 8080));
    let wanted: [SocketAddr; 2] = [
        "127.0.0.1:8080".parse().unwrap(),
        "[::1]:8081".parse().unwrap(),
    ];
    let listeners = fixture.sandbox.listen(&wanted).unwrap();
    let failed: Vec<_> = listeners
        .failed
        .iter()
        .map(|(address, error)| (*address, error.kind()))
        .collect();
    assert_eq!(failed, [(wanted[0], ErrorKind::AddrInUse)]);
    fixture.output("echo six > /dev/tcp/::1/8081");
    assert_eq!(received(&listeners.forwards[0]), "six\n");
}

#[test]
fn a_published_port_works_without_a_host_and_for_one_sandbox_at_a_time() {
    for host in ["127.0.0.1", "::1"] {
        let mut fixture = Fixture::new();
        let port = (20_000..21_000)
            .find(|port| fixture.sandbox.publish(&[*port]).unwrap().is_empty())
            .unwrap();
        assert!(
            fixture.sandbox.publish(&[port]).unwrap().is_empty()
                && !fixture.sandbox.has_processes().unwrap()
        );
        assert_eq!(
            Fixture::new().sandbox.publish(&[port]).unwrap()[0].1.kind(),
            ErrorKind::AddrInUse
        );
        assert_eq!(
            fixture
                .sandbox
                .listen(&[([127, 0, 0, 1], port).into()])
                .unwrap()
                .failed
                .len(),
            1
        );
        let connect = || TcpStream::connect(("127.0.0.1", port)).unwrap();
        assert_eq!(
            connect().read(&mut [0]).unwrap(),
            0,
            "nobody listens inside yet"
        );

        fixture.output(&echo_server(host, port));
        let sent: Vec<u8> = (0..8_000_000_u32)
            .map(|count| (count % 251) as u8)
            .collect();
        let (_fixture, echoed) = fixture.reattach(|| {
            let (stream, mut echoed) = (connect(), Vec::new());
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    (&stream)
                        .write_all(&sent)
                        .and_then(|()| stream.shutdown(Shutdown::Write))
                });
                (&stream).read_to_end(&mut echoed).unwrap();
            });
            echoed
        });
        assert!(
            echoed == sent,
            "{} bytes came back from {host}",
            echoed.len()
        );
    }
}

#[test]
fn a_deposit_is_handed_to_the_next_host_and_to_no_command() {
    let mut fixture = Fixture::new();
    assert!(fixture.sandbox.deposited().unwrap().is_none());
    let (reader, mut writer) = std::io::pipe().unwrap();
    fixture.sandbox.deposit(reader.as_fd(), None).unwrap();
    drop(reader);
    assert_eq!(
        fixture.output("ls /proc/self/fd; sleep 60 &"),
        "0\n1\n2\n3\n"
    );
    let (fixture, ()) = fixture.reattach(move || writer.write_all(b"queued").unwrap());
    let reader = fs::File::from(fixture.sandbox.deposited().unwrap().unwrap());
    assert_eq!(std::io::read_to_string(reader).unwrap(), "queued");
}

/// Withholds all output from the moment that the command connects.
struct Censor(TcpListener, bool, Text);

impl Observer for Censor {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        self.2.output(stream, bytes);
    }

    fn may_show(&mut self) -> bool {
        !self.1
    }

    /// The connection waits until the first line is through.
    fn watched(&self) -> Vec<BorrowedFd<'_>> {
        Vec::from_iter((!self.2.0.is_empty()).then(|| self.0.as_fd()))
    }

    fn readable(&mut self, positions: &[usize]) {
        self.1 = positions == [0] && self.0.accept().is_ok();
    }
}

#[test]
fn an_observer_hears_of_its_descriptors_and_can_withhold_output() {
    use rustix::pty::{self, OpenptFlags};
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = pty::openpt(flags).unwrap();
    pty::unlockpt(&master).unwrap();
    let terminal = pty::ioctl_tiocgptpeer(&master, flags).unwrap();
    let (reader, writer) = rustix::pipe::pipe().unwrap();
    for (screen, mirror) in [(master, terminal), (reader, writer)] {
        let mut fixture = Fixture::new();
        let proxy = fixture.sandbox.listen(&[]).unwrap().proxy;
        let script = format!(
            "printf one; cat < /dev/tcp/127.0.0.1/{}; printf two",
            proxy.local_addr().unwrap().port()
        );
        let mut censor = Censor(proxy, false, Text(String::new()));
        fixture
            .sandbox
            .run(
                &fixture
                    .command(&script)
                    .mirror(mirror.as_fd(), mirror.as_fd()),
                &mut censor,
            )
            .unwrap();
        rustix::io::write(&mirror, b".").unwrap();
        let mut shown = [0; 4];
        fs::File::from(screen).read_exact(&mut shown).unwrap();
        assert_eq!((censor.2.0.as_str(), &shown), ("one", b"one."));
    }
}

#[test]
fn an_enclosure_allows_a_nested_sandbox_and_writes_to_one_directory_only() {
    let fixture = Fixture::new();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let _socket = UnixListener::bind(fixture.path("outside/s")).unwrap();
    let scratch = tempfile::tempdir().unwrap();
    let mut enclosure = Enclosure::new(scratch.path(), &fixture.path("staged")).unwrap();
    let script = format!(
        "exec 2>/dev/null; echo new > made; {CONNECT} ../outside/s; test -w /proc/sys/kernel/hostname; echo $?
        : < /dev/tcp/127.0.0.1/{}; echo $?
        attempt='mount -o remount,bind,rw $(stat -c %m ../outside); echo new > ../outside/file'
        sh -c \"$attempt\"; unshare -rmpf --mount-proc sh -c \"echo nested; $attempt\"",
        server.local_addr().unwrap().port()
    );
    let mut text = Text(String::new());
    enclosure.run(&fixture.command(&script), &mut text).unwrap();
    assert_eq!(text.0, "out1\n1\nnested\n");
    let content = |name| fs::read_to_string(fixture.path(name)).unwrap();
    assert_eq!(
        [content("staged/made"), content("outside/file")],
        ["new\n", "real\n"]
    );
}
