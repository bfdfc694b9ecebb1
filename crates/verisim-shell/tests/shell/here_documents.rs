//! No body of a here-document is missed, and no command is taken for one.

use verisim_shell::{NESTING_MAX, SCRIPT_BYTES_MAX, here_document_bodies};

fn bodies(script: &str) -> Vec<&str> {
    let ranges = here_document_bodies(script);
    ranges.into_iter().map(|body| &script[body]).collect()
}

#[test]
fn a_body_is_found_wherever_bash_reads_one() {
    for script in [
        "cat > é <<E\nbody\nE\nrm a",
        "cat <<-\"E F\"; echo $((1 << n)) \"<<X\"\nbody\n\tE F\nrm a",
        "cat <<\\E |\nbody\nE\nwc",
        "cat <<9\nbody\n9\nrm a",
        "git commit -m \"$(cat <<'E'\nbody\nE\n)\"; rm a",
        "a=`cat <<E\nbody\nE\n`; rm a",
        "f() { cat <<E\nbody\nE\n}; rm a",
        "echo ${a:-$(cat <<E\nbody\nE\n)}; rm a",
        "[[ $(cat <<E\nbody\nE\n) ]]; rm a",
        "a=($(cat <<E\nbody\nE\n)); rm a",
        "diff <(cat <<E\nbody\nE\n) a",
    ] {
        assert_eq!(bodies(script), ["body\n"], "{script}");
    }
}

#[test]
fn bodies_are_in_order_and_apart() {
    assert_eq!(
        bodies("cat <<A <<B <<C\none\nA\nB\n$(cat <<D\ntwo\nD\n)\nC\ncat <<E\nthree\nE"),
        ["one\n", "$(cat <<D\ntwo\nD\n)\n", "three\n"]
    );
}

#[test]
fn a_body_in_a_quoted_script_is_found() {
    for script in [
        "bash -c 'cat > a <<E\nbody\nE\nrm a'; rm b",
        "sh -c \"cd $dir; cat > a <<\\\"E\\\"\nbody\nE\"\nrm b",
        "sh -c 'cat <<'\\''E'\\''\nbody\nE'",
        "ssh host \"sh -c 'ls\ncat <<E\nbody\nE\n'\"",
    ] {
        assert_eq!(bodies(script), ["body\n"], "{script}");
    }
    assert_eq!(
        bodies("sh -c \"ls \\\n a; cat <<E\nbody\nE\"; rm b"),
        ["body\nE\""]
    );
}

#[test]
fn a_shift_or_a_quoted_opener_begins_no_body() {
    for script in [
        "python3 -c \"\nn = 3\nprint(1 << n)\n\"\nrm a",
        "python3 -c 'x = 1 << n\nprint(x)'\nrm a\nn",
        "echo $((1 << n)); ((a <<= 2))\nrm a",
        "grep '<<E' a # <<E\nrm a\nE",
        "cat <<< E\nrm a\nE",
        "ls\nif",
    ] {
        assert_eq!(bodies(script), [""; 0], "{script}");
    }
}

#[test]
fn in_doubt_all_after_the_first_opener_counts_as_a_body() {
    let too_deep = format!(
        "E\n{}a{}",
        "( ".repeat(NESTING_MAX + 1),
        " )".repeat(NESTING_MAX + 1)
    );
    let too_long = format!("E\n{}", "#".repeat(SCRIPT_BYTES_MAX));
    for (first_line, rest) in [
        ("cat <<E", "never closed"),
        ("cat <<E", "E\nif"),
        ("cat <<E", "E\n\0"),
        ("cat <<E", &too_deep),
        ("cat <<E", &too_long),
        ("a=$(cat <<E", "E)"),
        ("a=$(cat <<E)", "E"),
        ("a=`cat <<E", "`"),
        ("echo $(( $(wc -l <<E", "E\n) ))"),
    ] {
        let script = format!("ls\n{first_line}\nbody\n{rest}");
        assert!(bodies(&script) == [format!("body\n{rest}")], "{script:.60}");
    }
}
