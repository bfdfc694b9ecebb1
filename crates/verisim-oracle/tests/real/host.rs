//! The host simulator against real system calls.

use anyhow::Result;
use fastrand::Rng;
use verisim_oracle::real::Kernel;
use verisim_world::Oracle;
use verisim_world::host::{
    Access, Action, Call, Delta, Edit, Ending, Errno, Host, INIT, Kind, Path, ROOT, Reply, State,
};

use crate::conformance::{Agent, Subject, agree, conform, variant};

impl Subject for Host {
    type Real = Kernel;
    const EPISODE_STEPS: usize = 100;

    fn start() -> Result<Kernel> {
        Ok(Kernel::start()?)
    }

    fn cramped(rng: &mut Rng, state: &State) -> Result<Action> {
        let (from, to) = (cramped_path(rng)?, cramped_path(rng)?);
        let [pid, other] =
            [(); 2].map(|()| rng.choice(state.processes()).map_or(0, |(pid, _)| pid));
        let (fd, mode) = (
            [0, 1, 255][rng.usize(..3)],
            if rng.bool() { 0o777 } else { rng.u16(..) },
        );
        let call = match rng.u8(..14) {
            0 => Call::Kill(if rng.bool() { other } else { 0 }),
            1 => Call::Wait(if rng.bool() { other } else { 0 }),
            2 => Call::Exit(rng.u8(..)),
            3 => Call::Chdir(to),
            4 => Call::Mkdir(to, mode),
            5 => Call::Unlink(to),
            6 | 7 => Call::Rename { from, to },
            8 => Call::Link { from, to },
            9 => Call::Symlink {
                target: from,
                path: to,
            },
            10 => Call::Chmod(to, mode),
            11 => Call::Write(fd, rng.u8(..)),
            _ => {
                let access = [Access::Read, Access::Write, Access::ReadWrite][rng.usize(..3)];
                Call::Open {
                    path: to,
                    fd,
                    access,
                    create: rng.bool().then_some(mode),
                    truncate: rng.bool(),
                }
            }
        };
        Ok(Action { pid, call })
    }

    fn case(action: &Action, delta: &Delta) -> String {
        let reply = if let Reply::Failed(errno) = delta.reply() {
            variant(errno)
        } else {
            variant(delta.reply())
        };
        let mut edits: Vec<_> = delta.edits().iter().map(variant).collect();
        edits.dedup();
        format!("{} {reply} {}", variant(&action.call), edits.join(" "))
    }

    /// Each delta comes from reading the whole host.
    fn compare(_: &mut Kernel, _: &State) -> Result<()> {
        Ok(())
    }
}

fn cramped_path(rng: &mut Rng) -> Result<Path> {
    let count = [0, 1, 1, 1, 1, 2, 2, 2, 3][rng.usize(..9)];
    let names = (0..count).map(|_| ["tmp", "a", "é $`\n\"'"][rng.usize(..3)].parse());
    let names: Vec<_> = names.collect::<Result<_, _>>()?;
    Ok(Path::new(names.is_empty() || rng.bool(), names)?)
}

#[test]
#[ignore = "needs perl, and root or subordinate ids"]
fn random_system_calls_do_what_the_reference_says() -> Result<()> {
    let cases = conform::<Host>(Agent::Random, 1_500)?;
    assert!(cases.contains_key("Rename Done Unbind Bind"));
    Ok(())
}

#[test]
#[ignore = "needs perl, and root or subordinate ids"]
fn adversarial_system_calls_do_what_the_reference_says() -> Result<()> {
    let cases = conform::<Host>(Agent::Adversary, 1_500)?;
    for errno in Errno::ALL {
        assert!(
            cases.keys().any(|case| case.contains(&variant(&errno))),
            "{errno:?} never came up"
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs perl"]
fn forty_symbolic_links_are_followed_and_no_more() -> Result<()> {
    let (mut kernel, mut state) = (Kernel::start()?, State::default());
    state.create(&"/0".parse()?, Kind::Directory, 0, 0o755)?;
    for link in 1..=41 {
        let target = Kind::Symlink(Box::new(format!("/{}", link - 1).parse()?));
        state.create(&format!("/{link}").parse()?, target, 0, 0o777)?;
    }
    for (path, reply) in [("/40", Reply::Done), ("/41", Reply::Failed(Errno::ELOOP))] {
        let chdir = Action {
            pid: INIT,
            call: Call::Chdir(path.parse()?),
        };
        assert_eq!(
            *agree::<Host>(&mut kernel, &mut state, &chdir)?.reply(),
            reply
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs perl"]
fn a_long_open_file_with_no_name_and_a_removed_directory_are_rebuilt() -> Result<()> {
    let mut state = State::default();
    let (file, dir) = (
        state.create(&"/f".parse()?, Kind::File, 0, 0)?,
        "/d".parse()?,
    );
    (0..600).try_for_each(|_| state.edit(&Edit::Append(file, b'x')))?;
    let calls = [
        Call::Open {
            path: "/f".parse()?,
            fd: 3,
            access: Access::Read,
            create: None,
            truncate: false,
        },
        Call::Unlink("/f".parse()?),
        Call::Mkdir("/d".parse()?, 0o755),
        Call::Chdir("/d".parse()?),
        Call::Mkdir("/e".parse()?, 0o755),
        Call::Rename {
            from: "/e".parse()?,
            to: dir,
        },
        Call::Mkdir("inside".parse()?, 0o755),
        Call::Read(3),
    ];
    let mut replies = Vec::new();
    for call in calls {
        let delta = agree::<Host>(
            &mut Kernel::start()?,
            &mut state,
            &Action { pid: INIT, call },
        )?;
        replies.push(delta.reply().clone());
    }
    assert_eq!(
        replies[6..],
        [Reply::Failed(Errno::ENOENT), Reply::Data(vec![b'x'; 600])]
    );
    Ok(())
}

#[test]
#[ignore = "needs perl"]
fn a_path_names_the_private_host_and_never_the_machine() -> Result<()> {
    let fixture = tempfile::NamedTempFile::with_prefix_in("v", "/tmp")?;
    let unlink = Action {
        pid: INIT,
        call: Call::Unlink(fixture.path().to_string_lossy().parse()?),
    };
    let delta = agree::<Host>(&mut Kernel::start()?, &mut State::default(), &unlink)?;
    assert_eq!(
        (delta.reply(), fixture.path().exists()),
        (&Reply::Failed(Errno::ENOENT), true)
    );
    Ok(())
}

#[test]
#[ignore = "needs perl"]
fn a_descriptor_that_the_owner_left_open_is_out_of_reach() -> Result<()> {
    let inherited = rustix::io::fcntl_dupfd_cloexec(tempfile::tempfile()?, 100)?;
    rustix::io::fcntl_setfd(&inherited, rustix::io::FdFlags::empty())?;
    let (mut kernel, mut state) = (Kernel::start()?, State::default());
    for fd in 0..=u8::MAX {
        agree::<Host>(
            &mut kernel,
            &mut state,
            &Action {
                pid: INIT,
                call: Call::Write(fd, b'x'),
            },
        )?;
    }
    assert_eq!(rustix::fs::fstat(inherited)?.st_size, 0);
    Ok(())
}

#[test]
#[ignore = "needs perl"]
fn a_state_that_linux_cannot_be_in_is_an_error_and_the_oracle_goes_on() -> Result<()> {
    let (mut kernel, fork) = (
        Kernel::start()?,
        Action {
            pid: INIT,
            call: Call::Fork,
        },
    );
    let mut orphan_of_a_zombie = State::default();
    for edit in [1, 2].map(|parent| Edit::Spawn {
        parent,
        uid: 0,
        cwd: ROOT,
    }) {
        orphan_of_a_zombie.edit(&edit)?;
    }
    orphan_of_a_zombie.edit(&Edit::End(2, Ending::Killed))?;
    let error = kernel
        .step(&orphan_of_a_zombie, &fork)
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("no real host can be in this state"),
        "{error}"
    );

    let stranger = Action {
        pid: INIT,
        call: Call::Setuid(70_000),
    };
    let error = kernel
        .step(&State::default(), &stranger)
        .unwrap_err()
        .to_string();
    assert!(error.contains("user 70000"), "{error}");
    assert_eq!(
        *kernel.step(&State::default(), &fork)?.reply(),
        Reply::Forked(2)
    );
    Ok(())
}
