//! Input of any size and shape ends in an answer. A failure here is a crash or a hang.

use verisim_shell::{NESTING_MAX, Residue, SCRIPT_BYTES_MAX, Step, SyntaxError};

use crate::{grammar, state, step};

const NESTS: [(&str, &str); 9] = [
    ("echo $(", ")"),
    ("echo \"$(", ")\""),
    ("cat <(", ")"),
    ("( ", " )"),
    ("{ ", "; }"),
    ("f() { ", "; }"),
    ("if a; then b; else ", "; fi"),
    ("for x in a b; do ", "; done"),
    ("echo ${a:-", "}"),
];

fn nest((open, close): (&str, &str), depth: usize, inside: &str) -> String {
    [&open.repeat(depth), inside, &close.repeat(depth)].concat()
}

#[test]
fn nesting_works_up_to_the_limit_and_is_refused_past_it() {
    for pair in NESTS {
        assert!(
            !grammar()
                .analyze(&state(), &step(&nest(pair, NESTING_MAX, "rm a")))
                .is_cleared()
        );
        // A mistake at the bottom makes a grammar try every other reading.
        _ = Step::parse(nest(pair, NESTING_MAX, "a | | b"));
        for depth in [NESTING_MAX + 1, 20_000] {
            assert_eq!(
                Step::parse(nest(pair, depth, "a")),
                Err(SyntaxError::TooDeep { line: 1 }),
                "{pair:?}"
            );
        }
    }
    let case = ("case a in a) ", ";; esac");
    assert!(Step::parse(nest(case, 5, "a")).is_ok());
    assert_eq!(
        Step::parse(nest(case, 6, "a")),
        Err(SyntaxError::TooDeep { line: 1 })
    );
}

/// Parses `text`, and asks all that can be asked of it.
fn ask_everything(text: &str) {
    verisim_shell::here_document_bodies(text);
    verisim_shell::may_change_shell(text);
    verisim_shell::may_set_trap(text);
    verisim_shell::accepts_another_line(text);
    verisim_shell::written_commands(text);
    Residue::of(text);
    if let Ok(step) = Step::parse(text) {
        step.ties();
        step.may_leave_variables();
        step.reads_variables();
        grammar().analyze(&state(), &step);
    }
}

/// A spawned thread has 2 MiB, and its caller has used some. An overflow ends the test's process.
#[test]
fn the_deepest_input_fits_a_stack_of_one_mebibyte() {
    let more = [
        ("a=$(", ")"),
        ("cat > \"$(", ")\""),
        ("for x in $(", "); do :; done"),
        ("while ", "; do :; done"),
        ("if ", "; then :; fi"),
        ("a && b | { ", "; }"),
        ("a=($(", "))"),
        ("[[ $(", ") ]]"),
        ("eval \"$(", ")\""),
        ("case a in a) ", ";; esac"),
    ];
    // Braces have a limit of their own, and the quoted script is read once more.
    let braces = nest(("{a,", "}"), 32, "b");
    let inside = format!("find . -exec cat {braces} {{}} +; sh -c 'cat <<E\nx\nE'");
    let mut deepest = Vec::new();
    for pair in NESTS.into_iter().chain(more) {
        let nests = (1..=NESTING_MAX)
            .rev()
            .map(|depth| nest(pair, depth, &inside));
        let mut admitted = nests.filter(|text| Step::parse(text).is_ok());
        deepest.push(admitted.next().unwrap());
        deepest.push(nest(pair, 2000, &inside));
    }
    let bodies = (0..100).fold("a".to_owned(), |inner, level| {
        format!("cat <<E{level}\n$({inner}\n)\nE{level}")
    });
    deepest.push(bodies);

    let thread = std::thread::Builder::new().stack_size(1 << 20);
    let asking = thread.spawn(move || deepest.iter().for_each(|text| ask_everything(text)));

    assert!(asking.unwrap().join().is_ok());
}

#[test]
fn a_script_past_the_size_limit_is_refused() {
    let script = format!("cat <<E\n{}\nE", "(".repeat(SCRIPT_BYTES_MAX - 10));
    assert!(Step::parse(&script).is_ok());
    assert_eq!(
        Step::parse(script + " "),
        Err(SyntaxError::TooLong {
            bytes: SCRIPT_BYTES_MAX + 1
        })
    );
}

#[test]
fn long_runs_of_any_token_are_answered() {
    let runs = [
        "(",
        "$((",
        "a[(",
        "! ",
        "coproc ",
        "[[ ! ",
        "a && ",
        "a | ",
        "<<'' ",
        "{a,",
        "[",
        "`",
        "function ",
        "a=(",
        "$(<<E\n",
    ];
    for run in runs {
        ask_everything(&run.repeat(10_000));
        if let Ok(step) = Step::parse(run.repeat(10_000) + "a") {
            assert!(!grammar().analyze(&state(), &step).is_cleared(), "{run:?}");
        }
    }
}

#[test]
fn expansions_that_explode_go_to_the_oracle() {
    let explosions = [
        format!("echo {}", "{a,b}".repeat(30)),
        "echo {1..999999999}".into(),
        format!("a={}; echo {}", "x".repeat(60_000), "$a".repeat(100_000)),
        format!("a=x; {} cat $a", "a=$a$a;".repeat(60)),
        nest(("for x in {1..999}; do ", "; done"), 8, "echo $x"),
        format!("ls {}*", "*/../".repeat(30)),
    ];
    for text in explosions {
        assert!(
            !grammar().analyze(&state(), &step(&text)).is_cleared(),
            "{text}"
        );
    }
}

#[test]
fn any_jumble_of_tokens_is_answered_with_ranges_that_can_be_cut_out() {
    let tokens = "<<E <<-'E' \n \nE\n \nE é ' \" \\ ` $( ) ( (( )) ${ } $' $ # ; & | [[ ]] a= eval if fi case in";
    let tokens: Vec<&str> = tokens.split(' ').chain([" "; 4]).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut bodies = 0;
    for _ in 0..5000 {
        let drawn = (0..rng.usize(..16)).map(|_| tokens[rng.usize(..tokens.len())]);
        let text: String = drawn.collect();
        ask_everything(&text);
        let mut end = 0;
        for body in verisim_shell::here_document_bodies(&text) {
            assert!(end <= body.start, "{text:?}");
            end = body.end;
            assert!(
                text.get(body).is_some_and(|body| !body.is_empty()),
                "{text:?}"
            );
            bodies += 1;
        }
    }
    assert!(bodies > 100);
}
