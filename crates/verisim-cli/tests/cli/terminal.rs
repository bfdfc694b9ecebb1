//! A real pseudo-terminal of 80 by 24, with an emulator that shows what a person would see.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;

use rustix::pty::OpenptFlags;
use rustix::termios::Winsize;

use crate::session::Session;

const ROWS: u16 = 24;
const COLUMNS: u16 = 80;

pub(crate) struct Terminal {
    master: File,
    shell: Child,
    emulator: vt100::Parser,
    /// All that was written to it.
    pub(crate) bytes: Vec<u8>,
}

impl Terminal {
    /// The session's time limit ends whatever hangs.
    pub(crate) fn run(session: &Session, script: &str) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = File::from(rustix::pty::openpt(flags).unwrap());
        rustix::pty::unlockpt(&master).unwrap();
        let size = Winsize {
            ws_row: ROWS,
            ws_col: COLUMNS,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        rustix::termios::tcsetwinsize(&master, size).unwrap();
        let side = || rustix::pty::ioctl_tiocgptpeer(&master, flags).unwrap();
        let mut command = session.command(&["setsid", "--ctty", "--wait"], script);
        command
            .env("TERM", "xterm")
            .stdin(side())
            .stdout(side())
            .stderr(side());
        Self {
            shell: command.spawn().unwrap(),
            master,
            emulator: vt100::Parser::new(ROWS.try_into().unwrap(), COLUMNS.try_into().unwrap(), 0),
            bytes: Vec::new(),
        }
    }

    /// Waits until the screen shows `text`, and returns the screen.
    #[track_caller]
    pub(crate) fn see(&mut self, text: &str) -> String {
        let mut chunk = [0; 4096];
        loop {
            let screen = self.emulator.screen().contents();
            if screen.contains(text) {
                return screen;
            }
            let Ok(count @ 1..) = self.master.read(&mut chunk) else {
                panic!("{text:?} never showed on\n{screen}");
            };
            self.emulator.process(&chunk[..count]);
            self.bytes.extend(&chunk[..count]);
        }
    }

    pub(crate) fn press(&mut self, keys: &str) -> &mut Self {
        self.master.write_all(keys.as_bytes()).unwrap();
        self
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}
