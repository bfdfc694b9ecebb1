//! Commands run, and are confined, where the kernel refuses a part of what seccomp can do. An outer filter injects that.

use crate::session::Session;

/// Runs its arguments under a filter. With `busy` that has a listener, as under WSL. With `old` it refuses the flag that
/// RHEL 9 lacks.
const OUTER: &str = r#"cat > ../outer <<'END'
use Config;
my ($prctl, $seccomp) = $Config{archname} =~ /aarch64/ ? (167, 277) : (157, 317);
my $is_busy = shift eq 'busy';
my @refuse_flag = ([0x20, 0, 0, 0], [0x15, 0, 3, $seccomp], [0x20, 0, 0, 24], [0x45, 0, 1, 32], [6, 0, 0, 0x50016]);
my @steps = ($is_busy ? () : @refuse_flag, [6, 0, 0, 0x7fff0000]);
my $code = join '', map { pack 'SCCL', @$_ } @steps;
my $program = pack 'Sx6P', scalar @steps, $code;
syscall($prctl, 38, 1, 0, 0, 0) == 0 or die $!;
syscall($seccomp, 1, $is_busy ? 8 : 0, $program) >= 0 or die $!;
exit system(@ARGV) >> 8;
END"#;

fn under(filter: &str, script: &str) -> String {
    Session::new().run(&format!(
        "{OUTER}\nverisim() {{ perl ../outer {filter} verisim \"$@\"; }}; mkdir old; seq 3 > old/file; {script}"
    ))
}

#[test]
fn commands_are_filtered_and_commit() {
    for filter in ["old", "busy"] {
        let script =
            "verisim exec -c 'mv old new; unshare -U true 2> /dev/null || echo refused'; ls new";
        assert_eq!(under(filter, script), "refused\nfile\n", "{filter}");
    }
}

#[test]
fn a_rename_that_a_signal_interrupts_is_made_once() {
    let rename = "use POSIX; use Time::HiRes q(ualarm); sigaction SIGALRM, POSIX::SigAction->new(sub {}, POSIX::SigSet->new, SA_RESTART);
        ualarm 500, 500; rename q(old), q(new) or die $!; ualarm 0";
    let script =
        format!("touch old/{{1..200}}; verisim exec -- perl -e '{rename}'; ls new | wc -l");
    assert_eq!(under("old", &script), "201\n");
}

#[test]
fn without_a_listener_doctor_says_what_is_lost_and_no_secret_is_risked() {
    assert!(under("busy", "verisim doctor").contains("another program has the one listener"));
    assert!(!under("old", "verisim doctor").contains("another program"));

    let script = "echo 'network: {allow: [\"localhost:9\"]}' > ../policy; verisim --policy ../policy exec -c 'touch ran'; ls";
    let transcript = under("busy", script);
    assert!(
        transcript.contains("networkingMode") && !transcript.contains("\nran\n"),
        "{transcript}"
    );
}
