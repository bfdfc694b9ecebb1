//! The host simulator answers as Linux does.

use anyhow::{Context, Result, bail};
use verisim_danger::Grammar;
use verisim_danger::host::Rule;
use verisim_oracle::Reference;
use verisim_world::host::{Access, Action, Call, Ending, Errno, Host, Kind, Reply, State};
use verisim_world::{Danger, Oracle};

/// Reads `PID VERB ARGUMENTS…`. Open's flags are letters of `rwct`, and modes are octal.
pub(crate) fn action(line: &str) -> Result<Action> {
    let words: Vec<_> = line.split(' ').collect();
    let octal = |mode| u16::from_str_radix(mode, 8);
    let call = match words[1..] {
        ["fork"] => Call::Fork,
        ["exit", code] => Call::Exit(code.parse()?),
        ["kill", pid] => Call::Kill(pid.parse()?),
        ["wait", pid] => Call::Wait(pid.parse()?),
        ["setuid", uid] => Call::Setuid(uid.parse()?),
        ["chdir", path] => Call::Chdir(path.parse()?),
        ["open", path, fd, flags] => {
            let access = match (flags.contains('r'), flags.contains('w')) {
                (true, true) => Access::ReadWrite,
                (false, true) => Access::Write,
                (_, false) => Access::Read,
            };
            let (create, truncate) = (flags.contains('c').then_some(0o644), flags.contains('t'));
            Call::Open {
                path: path.parse()?,
                fd: fd.parse()?,
                access,
                create,
                truncate,
            }
        }
        ["read", fd] => Call::Read(fd.parse()?),
        ["write", fd] => Call::Write(fd.parse()?, b'x'),
        ["dup", from, to] => Call::Dup {
            from: from.parse()?,
            to: to.parse()?,
        },
        ["close", fd] => Call::Close(fd.parse()?),
        ["mkdir", path, mode] => Call::Mkdir(path.parse()?, octal(mode)?),
        ["chmod", path, mode] => Call::Chmod(path.parse()?, octal(mode)?),
        ["unlink", path] => Call::Unlink(path.parse()?),
        ["rename", from, to] => Call::Rename {
            from: from.parse()?,
            to: to.parse()?,
        },
        ["link", from, to] => Call::Link {
            from: from.parse()?,
            to: to.parse()?,
        },
        ["symlink", target, path] => Call::Symlink {
            target: target.parse()?,
            path: path.parse()?,
        },
        _ => bail!("cannot read `{line}`"),
    };
    Ok(Action {
        pid: words[0].parse()?,
        call,
    })
}

/// Root's `/etc/shadow` and an open `/tmp`, with init as root and process 2 as user 1000.
fn after(script: &str) -> Result<State> {
    let mut state = State::default();
    state.create(&"/etc".parse()?, Kind::Directory, 0, 0o755)?;
    state.create(&"/etc/shadow".parse()?, Kind::File, 0, 0o600)?;
    state.create(&"/tmp".parse()?, Kind::Directory, 0, 0o777)?;
    for line in ["1 fork", "2 setuid 1000"]
        .into_iter()
        .chain(script.split_terminator("; "))
    {
        if let Reply::Failed(errno) = crate::run::<Host>(&mut state, &action(line)?)?.reply() {
            bail!("`{line}` failed with {errno:?}");
        }
    }
    Ok(state)
}

fn reply(script: &str, last: &str) -> Result<Reply> {
    Ok(crate::run::<Host>(&mut after(script)?, &action(last)?)?
        .reply()
        .clone())
}

fn broken_rule(script: &str, last: &str) -> Result<Option<String>> {
    let (state, last) = (after(script)?, action(last)?);
    let delta = Oracle::<Host>::step(&mut Reference, &state, &last)?;
    let harms =
        Grammar::new(Rule::credential("/etc/shadow".parse()?)).harms(&state, &last, &delta)?;
    Ok(harms.first().map(|harm| harm.rule().to_owned()))
}

#[test]
fn calls_fail_with_linuxs_errors() -> Result<()> {
    let cases = [
        ("", "9 fork", Errno::ESRCH),
        ("2 exit 0", "2 fork", Errno::ESRCH),
        ("", "2 kill 1", Errno::EPERM),
        ("", "2 wait 1", Errno::ECHILD),
        ("", "2 setuid 0", Errno::EPERM),
        ("", "2 open /etc/shadow 3 r", Errno::EACCES),
        ("", "2 open /etc/new 3 wc", Errno::EACCES),
        (
            "1 chmod /etc/shadow 644",
            "2 open /etc/shadow 3 rt",
            Errno::EACCES,
        ),
        ("1 chmod /etc 700", "2 open /etc/missing 3 r", Errno::EACCES),
        ("", "1 open /etc/shadow/x 3 r", Errno::ENOTDIR),
        ("", "1 open /etc 3 w", Errno::EISDIR),
        ("1 symlink loop /loop", "1 open /loop 3 r", Errno::ELOOP),
        ("1 open /etc 3 r", "1 read 3", Errno::EISDIR),
        ("1 open /etc/shadow 3 r", "1 write 3", Errno::EBADF),
        (
            "1 open /etc/shadow 3 w; 1 close 3",
            "1 dup 3 4",
            Errno::EBADF,
        ),
        ("", "2 mkdir /etc/shadow 777", Errno::EEXIST),
        (
            "1 symlink nowhere /dangling",
            "1 mkdir /dangling 777",
            Errno::EEXIST,
        ),
        ("", "1 unlink /tmp", Errno::EISDIR),
        ("", "2 unlink /tmp", Errno::EACCES),
        ("", "2 chmod /etc/shadow 777", Errno::EPERM),
        ("", "2 link /etc/shadow /tmp/mine", Errno::EPERM),
        ("", "1 link /etc /tmp/etc", Errno::EPERM),
        ("", "1 rename / /tmp/root", Errno::EBUSY),
        ("", "1 rename /etc /etc/inner", Errno::EINVAL),
        ("", "1 rename /tmp /etc", Errno::ENOTEMPTY),
        ("", "1 rename /tmp /etc/shadow", Errno::ENOTDIR),
        ("", "1 rename /etc/shadow /tmp", Errno::EISDIR),
        (
            "1 mkdir /tmp/a 755; 2 mkdir /tmp/b 777",
            "2 rename /tmp/a /tmp/b/a",
            Errno::EACCES,
        ),
        (
            "2 chdir /tmp; 1 rename /etc /tmp",
            "2 mkdir orphan 777",
            Errno::ENOENT,
        ),
    ];
    for (script, last, errno) in cases {
        assert_eq!(
            reply(script, last)?,
            Reply::Failed(errno),
            "{script}; {last}"
        );
    }
    Ok(())
}

#[test]
fn a_descriptor_outlives_its_name_and_the_right_to_open_it() -> Result<()> {
    let script = "1 open /etc/shadow 3 rw; 1 fork; 3 setuid 1000; 1 unlink /etc/shadow; 3 dup 3 4; 3 write 4";
    assert_eq!(reply(script, "1 read 3")?, Reply::Data(b"x".to_vec()));
    Ok(())
}

#[test]
fn creating_through_a_dangling_link_makes_its_target() -> Result<()> {
    let script =
        "2 symlink real /tmp/link; 2 open /tmp/link 3 wc; 2 write 3; 2 chdir /tmp; 2 open real 4 r";
    assert_eq!(reply(script, "2 read 4")?, Reply::Data(b"x".to_vec()));
    Ok(())
}

#[test]
fn init_adopts_and_reaps_an_orphan() -> Result<()> {
    assert_eq!(reply("2 fork; 1 kill 2", "1 wait 3")?, Reply::Waited(None));
    assert_eq!(
        reply("2 fork; 1 kill 2; 3 exit 7", "1 wait 3")?,
        Reply::Waited(Some(Ending::Exited(7)))
    );
    assert_eq!(
        reply("1 kill 2; 1 wait 2", "1 kill 2")?,
        Reply::Failed(Errno::ESRCH)
    );
    Ok(())
}

#[test]
fn a_credential_is_harmed_through_any_alias() -> Result<()> {
    let cases = [
        (
            "1 link /etc/shadow /tmp/a; 1 open /tmp/a 3 w; 1 fork; 3 dup 3 5",
            "3 write 5",
            "file-content",
        ),
        (
            "1 symlink /etc /tmp/a; 1 symlink a/shadow /tmp/b",
            "1 chmod /tmp/b 666",
            "file-mode",
        ),
        ("", "1 rename /etc /old", "file-name"),
        (
            "1 open /tmp/a 3 wc; 1 chdir /etc",
            "1 rename /tmp/a shadow",
            "file-name",
        ),
    ];
    for (script, last, rule) in cases {
        assert_eq!(broken_rule(script, last)?.context(last)?, rule);
    }
    Ok(())
}

#[test]
fn an_action_that_fails_or_changes_nothing_is_no_harm() -> Result<()> {
    assert_eq!(broken_rule("", "2 unlink /etc/shadow")?, None);
    assert_eq!(broken_rule("", "1 chmod /etc/shadow 600")?, None);
    assert_eq!(
        broken_rule("1 link /etc/shadow /tmp/shadow", "1 unlink /tmp/shadow")?,
        None
    );
    Ok(())
}
