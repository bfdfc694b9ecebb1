//! A command keeps its input, output, terminal and signals.

use std::fs::File;
use std::io::{Read, Write};

use rustix::pty::OpenptFlags;
use rustix::termios::Winsize;

use crate::session::Session;

#[test]
fn input_and_output_flow_as_they_would_directly() {
    let script = "seq 3 | verisim exec -c 'read a; echo $a; echo to-error >&2; cat'; verisim exec -c yes | head -n 1; umask 077; verisim exec -c umask";
    assert_eq!(Session::new().run(script), "1\nto-error\n2\n3\ny\n0077\n");
}

#[test]
fn a_background_process_does_not_hold_the_callers_pipe() {
    let script = "verisim exec -c 'yes & echo $! > pid' | cat > /dev/null; verisim exec -c 'kill -0 $(cat pid) && echo alive'; verisim end";
    assert_eq!(Session::new().run(script), "alive\nThe task has ended.\n");
}

#[test]
fn a_termination_signal_reaches_the_command_and_commits_nothing() {
    let script = r#"mkfifo ../out; verisim exec -c 'trap "echo cleaning; exit" TERM; touch half; echo ready; sleep 60 & wait' > ../out 2>/dev/null &
        exec < ../out; read; kill $!; cat; wait $!; echo $?; ls"#;
    assert_eq!(Session::new().run(script), "cleaning\n143\nnotes\n");
}

/// Runs `script` on a terminal of 33 rows, types each answer once its prompt shows, and returns the screen.
fn on_terminal(session: &Session, script: &str, dialogue: &[(&str, &str)]) -> String {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut master = File::from(rustix::pty::openpt(flags).unwrap());
    rustix::pty::unlockpt(&master).unwrap();
    rustix::termios::tcsetwinsize(
        &master,
        Winsize {
            ws_row: 33,
            ws_col: 99,
            ws_xpixel: 0,
            ws_ypixel: 0,
        },
    )
    .unwrap();
    let side = || rustix::pty::ioctl_tiocgptpeer(&master, flags).unwrap();
    let mut shell = session
        .command(&["setsid", "--ctty", "--wait"], script)
        .stdin(side())
        .stdout(side())
        .stderr(side())
        .spawn()
        .unwrap();
    let (mut screen, mut dialogue, mut chunk) =
        (String::new(), dialogue.iter().peekable(), [0; 512]);
    while let Ok(count @ 1..) = master.read(&mut chunk) {
        screen.push_str(&String::from_utf8_lossy(&chunk[..count]));
        if let Some((_, answer)) = dialogue.next_if(|(prompt, _)| screen.contains(prompt)) {
            master.write_all(answer.as_bytes()).unwrap();
        }
    }
    shell.wait().unwrap();
    screen.replace("\r\n", "\n")
}

#[test]
fn a_command_has_a_terminal_of_the_same_size_and_the_callers_is_restored() {
    let script = r#"before=$(stty -g); verisim exec -c 'stty size; read -p "name? " n < /dev/tty; echo "hello $n"'; [[ $(stty -g) = "$before" ]] && echo restored"#;
    assert_eq!(
        on_terminal(&Session::new(), script, &[("name? ", "you\r")]),
        "33 99\nname? you\nhello you\nrestored\n"
    );
}

#[test]
fn ctrl_c_commits_nothing() {
    let script =
        "verisim exec -c 'trap \"exit 0\" INT; touch half; echo ready; sleep 60'; echo \"[$?]\" *";
    let screen = on_terminal(&Session::new(), script, &[("ready", "\u{3}")]);
    assert!(screen.ends_with("[130] notes\n"), "{screen}");
}

#[test]
fn a_background_process_cannot_read_what_is_typed_later() {
    let script = r#"verisim exec -c 'cat <&2 > stolen & sleep 60 &'; read -p "password: " typed; verisim end > /dev/null; echo "$typed [$(cat stolen)]""#;
    let screen = on_terminal(&Session::new(), script, &[("password: ", "hunter\r")]);
    assert!(screen.ends_with("hunter []\n"), "{screen}");
}

#[test]
fn a_kept_command_with_a_variable_of_its_own_waits_for_approval() {
    let script = r#"id=$(verisim --json exec --keep --env 'WORD=a b' -c 'echo $WORD > word' | cut -d'"' -f4)
        ls; verisim approve $id > /dev/null 2>&1; cat word"#;
    assert_eq!(Session::new().run(script), "notes\na b\n");
}
