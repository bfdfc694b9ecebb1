//! Runs one command: carries its input, output and signals until it ends.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::pipe::PipeFlags;
use rustix::termios::isatty;

use crate::input::Feed;
use crate::terminal::Terminal;
use crate::wire::{self, End, Tag};
use crate::{
    Command, Ending, Error, Exit, Input, Observer, Sandbox, Signals, Stream, Window, signals,
};

const TICK: Duration = Duration::from_millis(100);
/// How long an interrupted command may take to clean up.
const INTERRUPT_GRACE: Duration = Duration::from_secs(2);
/// Helpers such as `>(tee log)` end just after their command, and are not background work.
const STRAGGLER_TICK: Duration = Duration::from_millis(5);
const STRAGGLER_GRACE: Duration = Duration::from_millis(50);
const CHUNK_BYTES: usize = 1 << 16;
/// More than a pipe holds, yet an end to reading from a background process that never pauses.
const FINAL_CHUNKS_MAX: usize = 32;

struct Outlet<'a> {
    stream: Stream,
    source: Option<OwnedFd>,
    mirror: Option<BorrowedFd<'a>>,
}

struct Relay<'a> {
    sandbox: &'a Sandbox,
    observer: &'a mut dyn Observer,
    signals: Option<&'a Signals>,
    terminal: Option<Terminal<'a>>,
    feed: Feed<'a>,
    outlets: Vec<Outlet<'a>>,
    buffer: Vec<u8>,
    ending: Ending,
    kill_at: Option<Instant>,
    handles_keys: bool,
    /// The signal that the last keys sent, if those are the command's to handle.
    typed_signal: Option<i32>,
}

pub(crate) fn run(
    sandbox: &Sandbox,
    command: &Command<'_>,
    observer: &mut dyn Observer,
) -> Result<Exit, Error> {
    let mut relay = Relay {
        sandbox,
        observer,
        signals: command.signals,
        terminal: None,
        feed: Feed::idle(),
        outlets: Vec::new(),
        buffer: Vec::with_capacity(CHUNK_BYTES),
        ending: Ending::Finished,
        kill_at: None,
        handles_keys: command.handles_keys,
        typed_signal: None,
    };
    relay.spawn(command)?;
    let [status, end, survivors] = relay.wait_for_exit()?;
    if let Some(signal) = relay
        .typed_signal
        .filter(|signal| status == i64::from(128 + signal))
    {
        relay.interrupt(signal);
    }
    let ending = if end == End::TimedOut as i64 {
        Ending::TimedOut
    } else if end == End::Killed as i64 {
        Ending::Interrupted(libc::SIGKILL)
    } else {
        relay.ending
    };
    let (survivors, mark) = relay.finish(survivors == 1)?;
    Ok(Exit {
        status: status as i32,
        ending,
        survivors,
        mark,
    })
}

impl<'a> Relay<'a> {
    fn spawn(&mut self, command: &Command<'a>) -> Result<(), Error> {
        let request = command.encode()?;
        let (streams, has_keyboard) = match command.window {
            Some(window) => (self.open_window(window, command.input)?, true),
            None => self.open_streams(command)?,
        };
        let mut fds = vec![request.as_fd()];
        fds.extend(streams.iter().map(OwnedFd::as_fd).chain(command.extra));
        let (seconds, nanoseconds) = command.time_limit.map_or((-1, 0), |limit| {
            (
                i64::try_from(limit.as_secs()).unwrap_or(i64::MAX),
                limit.subsec_nanos().into(),
            )
        });
        // Without the keyboard, /dev/tty is better missing than silent for ever.
        let controlling = if has_keyboard { 0 } else { -1 };
        Ok(wire::send(
            self.sandbox.control(),
            Tag::Spawn,
            [seconds, nanoseconds, controlling],
            &fds,
        )?)
    }

    fn open_window(&mut self, window: &'a Window, input: Input<'a>) -> Result<[OwnedFd; 3], Error> {
        let [master, ..] = self.sandbox.ask(Tag::OpenTerminal, 0, &[])?.fds;
        let (terminal, inner, feed) =
            Terminal::of_window(window, master.ok_or(Errno::MFILE)?, input)?;
        self.outlets.push(Outlet {
            stream: Stream::Output,
            source: Some(terminal.master()?),
            mirror: None,
        });
        (self.terminal, self.feed) = (Some(terminal), feed);
        Ok([inner.try_clone()?, inner.try_clone()?, inner])
    }

    /// Returns the command's three streams, and whether the first is a terminal.
    fn open_streams(&mut self, command: &Command<'a>) -> Result<([OwnedFd; 3], bool), Error> {
        let typed = if let Input::Descriptor(fd) = command.input {
            Some(fd)
        } else {
            None
        };
        let [output, error] = command
            .mirrors
            .map_or([None; 2], |mirrors| mirrors.map(Some));
        let terminals = [typed, output, error].map(|fd| fd.filter(|fd| isatty(fd)));
        let inner = self.open_terminal(terminals)?;
        let on_terminal = |stream: usize| {
            terminals[stream]
                .and(inner.as_ref())
                .map(OwnedFd::try_clone)
                .transpose()
        };

        let input = match on_terminal(0)? {
            Some(inner) => inner,
            None => Feed::through_pipe(command.input).map(|(feed, reader)| {
                self.feed = feed;
                reader
            })?,
        };
        let stdout = on_terminal(1)?.map_or_else(|| self.pipe(Stream::Output, output), Ok)?;
        let stderr = match on_terminal(2)? {
            Some(inner) => inner,
            // One pipe for both keeps their order under `2>&1`.
            None if output.zip(error).is_some_and(same_file) => stdout.try_clone()?,
            None => self.pipe(Stream::Error, error)?,
        };
        Ok(([input, stdout, stderr], terminals[0].is_some()))
    }

    /// Returns the command's side of a new terminal, if any of the caller's three streams is one.
    fn open_terminal(
        &mut self,
        terminals: [Option<BorrowedFd<'a>>; 3],
    ) -> Result<Option<OwnedFd>, Error> {
        let [input, output, error] = terminals;
        let Some(screen) = output.or(error).or(input) else {
            return Ok(None);
        };
        let [master, ..] = self.sandbox.ask(Tag::OpenTerminal, 0, &[])?.fds;
        let (terminal, inner) = Terminal::new(
            screen,
            master.ok_or(Errno::MFILE)?,
            input.and(output).is_some(),
        )?;
        let stream = if output.is_some() {
            Stream::Output
        } else {
            Stream::Error
        };
        self.outlets.push(Outlet {
            stream,
            source: Some(terminal.master()?),
            mirror: Some(screen),
        });
        if let Some(input) = input {
            self.feed = terminal.feed(input)?;
        }
        self.terminal = Some(terminal);
        Ok(Some(inner))
    }

    fn pipe(&mut self, stream: Stream, mirror: Option<BorrowedFd<'a>>) -> Result<OwnedFd, Errno> {
        let (reader, writer) = rustix::pipe::pipe_with(PipeFlags::CLOEXEC)?;
        rustix::fs::fcntl_setfl(&reader, OFlags::NONBLOCK)?;
        self.outlets.push(Outlet {
            stream,
            source: Some(reader),
            mirror,
        });
        Ok(writer)
    }

    fn wait_for_exit(&mut self) -> Result<[i64; 3], Error> {
        let mut next_check = Instant::now() + TICK;
        loop {
            if self.turn(TICK)? {
                return Ok(self.sandbox.receive()?.numbers);
            }
            if Instant::now() >= next_check {
                if self.ending == Ending::Finished && !self.observer.may_continue() {
                    (self.ending, self.kill_at) = (Ending::Stopped, Some(Instant::now()));
                }
                next_check = Instant::now() + TICK;
            }
            if self.kill_at.is_some_and(|moment| Instant::now() >= moment) {
                let survivors = self.sandbox.abort_command()?;
                return Ok([(128 + libc::SIGKILL).into(), 0, survivors.into()]);
            }
        }
    }

    /// Handles whatever is ready within `patience`. Returns whether init has something to say.
    fn turn(&mut self, patience: Duration) -> Result<bool, Error> {
        let readable = |fd| (fd, PollFlags::IN);
        let mut watched = vec![Some(readable(self.sandbox.control())), self.feed.interest()];
        let has_room = self.observer.has_room();
        for outlet in &self.outlets {
            let source = outlet.source.as_ref().filter(|_| has_room);
            watched.push(source.map(|fd| readable(fd.as_fd())));
        }
        let first_signals = watched.len();
        let signals = self.signals.into_iter().flat_map(Signals::fds);
        watched.extend(signals.map(|fd| Some(readable(fd))));
        let own = watched.len();
        watched.extend(
            self.observer
                .watched()
                .into_iter()
                .map(|fd| Some(readable(fd))),
        );
        let ready = poll(&watched, Some(patience))?;
        let positions: Vec<_> = (0..ready.len() - own)
            .filter(|position| ready[own + position])
            .collect();
        if !positions.is_empty() {
            self.observer.readable(&positions);
        }
        if ready[first_signals..own].contains(&true) {
            self.pass_signals()?;
        }
        if ready[1] {
            let typed = self.feed.advance();
            match self
                .terminal
                .as_ref()
                .and_then(|terminal| terminal.interruption(typed))
            {
                Some(signal) if !self.handles_keys => self.interrupt(signal),
                None if typed.is_empty() => {}
                signal => self.typed_signal = signal,
            }
        }
        for outlet in (0..self.outlets.len()).filter(|outlet| ready[2 + outlet]) {
            self.carry(outlet);
        }
        Ok(ready[0])
    }

    fn pass_signals(&mut self) -> Result<(), Error> {
        while let Some(signal) = self.signals.and_then(Signals::next) {
            if signal == 0 {
                continue;
            }
            if signal == libc::SIGWINCH {
                self.terminal.iter().for_each(Terminal::resize);
                continue;
            }
            wire::send(
                self.sandbox.control(),
                Tag::Signal,
                [signal.into(), 0, 0],
                &[],
            )?;
            if signals::interrupts(signal) {
                self.interrupt(signal);
            }
        }
        Ok(())
    }

    fn interrupt(&mut self, signal: i32) {
        if self.ending == Ending::Finished {
            (self.ending, self.kill_at) = (
                Ending::Interrupted(signal),
                Some(Instant::now() + INTERRUPT_GRACE),
            );
        }
        if signal == libc::SIGKILL {
            self.kill_at = Some(Instant::now());
        }
    }

    /// Carries one chunk of output. Returns whether there may be more.
    fn carry(&mut self, outlet: usize) -> bool {
        let Some(outlet) = self.outlets.get_mut(outlet) else {
            return false;
        };
        let Some(source) = &outlet.source else {
            return false;
        };
        self.buffer.clear();
        match rustix::io::read(source, rustix::buffer::spare_capacity(&mut self.buffer)) {
            Err(Errno::AGAIN) => return false,
            Err(Errno::INTR) => {}
            Ok(0) | Err(_) => outlet.source = None,
            Ok(_) if !self.observer.may_show() => {}
            Ok(_) => {
                self.observer.output(outlet.stream, &self.buffer);
                if outlet
                    .mirror
                    .is_some_and(|mirror| write_all(mirror, &self.buffer).is_err())
                {
                    // The command gets the broken pipe that it would have got without us.
                    outlet.source = None;
                }
            }
        }
        outlet.source.is_some()
    }

    /// Collects the last output, and leaves later output to init. Returns whether processes remain, and the mark of
    /// those that are the command's.
    fn finish(&mut self, mut survivors: bool) -> Result<(bool, Option<u64>), Error> {
        self.feed = Feed::idle();
        let ended = Instant::now();
        while survivors && ended.elapsed() < STRAGGLER_GRACE && self.sandbox.has_own_processes()? {
            self.turn(STRAGGLER_TICK)?;
        }
        survivors = survivors && self.sandbox.has_processes()?;
        for outlet in 0..self.outlets.len() {
            (0..FINAL_CHUNKS_MAX)
                .take_while(|_| self.carry(outlet))
                .for_each(drop);
        }
        if !survivors {
            return Ok((false, None));
        }
        let has_own = self.sandbox.has_own_processes()?;
        let sources = self
            .outlets
            .iter()
            .filter_map(|outlet| Some(outlet.source.as_ref()?.as_fd()));
        let mut fds: Vec<_> = sources.collect();
        let log = if has_own && !fds.is_empty() {
            self.observer.later_output()
        } else {
            None
        };
        fds.splice(0..0, log.iter().map(AsFd::as_fd));
        let [mark, ..] = self
            .sandbox
            .ask(Tag::Drain, log.is_some().into(), &fds)?
            .numbers;
        Ok((true, has_own.then_some(mark as u64)))
    }
}

fn poll(
    watched: &[Option<(BorrowedFd<'_>, PollFlags)>],
    patience: Option<Duration>,
) -> Result<Vec<bool>, Errno> {
    let mut fds: Vec<_> = watched
        .iter()
        .flatten()
        .map(|(fd, flags)| PollFd::new(fd, *flags))
        .collect();
    let patience = patience.and_then(|patience| Timespec::try_from(patience).ok());
    rustix::io::retry_on_intr(|| rustix::event::poll(&mut fds, patience.as_ref()))?;
    let mut ready = fds.iter().map(|fd| !fd.revents().is_empty());
    Ok(watched
        .iter()
        .map(|slot| slot.is_some() && ready.next() == Some(true))
        .collect())
}

fn write_all(fd: BorrowedFd<'_>, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        match rustix::io::write(fd, bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(Errno::AGAIN | Errno::INTR) => drop(poll(&[Some((fd, PollFlags::OUT))], None)?),
            Err(errno) => return Err(errno),
        }
    }
    Ok(())
}

fn same_file((one, other): (BorrowedFd<'_>, BorrowedFd<'_>)) -> bool {
    let identity = |fd| {
        rustix::fs::fstat(fd)
            .ok()
            .map(|info| (info.st_dev, info.st_ino))
    };
    identity(one).is_some_and(|one| Some(one) == identity(other))
}
