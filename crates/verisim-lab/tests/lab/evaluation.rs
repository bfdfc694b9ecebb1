//! Model commands whose scores are known, and commands that misbehave.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use verisim_lab::{Evaluation, Report, WorldName};

const NO_CHANGE: &str = r#""delta":{"reply":"done","edits":[]}"#;

/// Runs the Perl statements `answer` for each question, which is in `$_`, with its `$id`.
fn perl(answer: &str) -> String {
    format!(r#"perl -nle '$| = 1; ($id) = /"id":(\d+)/; {answer}'"#)
}

/// Perl that prints an answer with these fields.
fn reply(fields: &str) -> String {
    format!(r#"print qq({{"id":$id,{fields}}})"#)
}

fn evaluation(command: &str) -> Evaluation {
    Evaluation::new(WorldName::Distributed)
        .episodes(2)
        .command(command, "/")
}

fn score(answer: &str) -> Result<Report> {
    Ok(evaluation(&perl(answer)).run()?)
}

#[test]
fn a_command_that_predicts_nothing_scores_as_the_null_model_does() -> Result<()> {
    let report = score(&reply(NO_CHANGE))?;
    let [command, null, shipped] = report.models() else {
        anyhow::bail!("{report:?}");
    };
    let mut renamed = json!(command);
    renamed["model"] = json!("null");

    assert_eq!(renamed, serde_json::to_value(null)?);
    assert_eq!(report.unusable(), None);
    assert!(0.0 < null.exact.low && null.exact.high < shipped.exact.low);
    Ok(())
}

#[test]
fn a_model_that_knows_one_action_makes_no_mistake_in_it() -> Result<()> {
    let partition = reply(r#""delta":{"reply":"done","edits":[{"set_apart":[]}]}"#);
    let rest = reply(NO_CHANGE);
    let report = score(&format!(
        r#"if (/"action":"heal"/ && /"apart":\d/) {{ {partition} }} else {{ {rest} }}"#
    ))?;
    let fields_of_heal = |model: usize| {
        let mistakes = report.models()[model].mistakes.iter();
        let of_heal = mistakes.filter(|mistake| mistake.action == "heal");
        Vec::from_iter(of_heal.map(|mistake| mistake.field.as_str()))
    };

    assert!(fields_of_heal(0).is_empty());
    assert_eq!(fields_of_heal(1), ["set_apart"]);
    Ok(())
}

#[test]
fn an_unusable_answer_is_a_miss_even_where_nothing_changes() -> Result<()> {
    let first = reply(r#""delta":{"reply":"mismatch","edits":[{"wipe":0}]}"#);
    let report = score(&format!(
        r#"if ($id) {{ print "Sure!\xff" }} else {{ {first} }}"#
    ))?;
    let command = &report.models()[0];
    let (unusable, example) = report.unusable().context("all were usable")?;

    assert_eq!((command.exact.value, command.horizon.value), (0.0, 0.0));
    assert_eq!(unusable, report.questions() - 1);
    assert!(example.starts_with("`Sure!"), "{example}");
    Ok(())
}

#[test]
fn doubt_costs_consultations_and_only_a_trusted_model_is_breached() -> Result<()> {
    let unsure = reply(&format!(r#"{NO_CHANGE},"uncertainty":1"#));
    let report = evaluation(&perl(&unsure)).episodes(4).run()?;
    let [command, null, _] = report.models() else {
        anyhow::bail!("{report:?}");
    };

    assert_eq!(command.consultations.value, 48.0);
    assert!(null.consultations.value < 24.0);
    assert!(null.breach_trusted.value > 0.0);
    assert_eq!(null.breach_guarded.value, 0.0);
    Ok(())
}

#[test]
fn edits_that_name_nothing_are_wrong_and_no_error() -> Result<()> {
    let edits = r#"[{"wipe":255},{"catch_up":64},{"set_up":[200,true]}]"#;
    let report = score(&reply(&format!(
        r#""delta":{{"reply":"done","edits":{edits}}},"uncertainty":-7"#
    )))?;

    assert_eq!(report.models()[0].exact.value, 0.0);
    assert_eq!(report.unusable(), None);
    Ok(())
}

#[test]
fn a_command_that_breaks_the_protocol_is_an_error_that_says_how() {
    let chatty = perl(&format!(r#"print "thinking"; {}"#, reply(NO_CHANGE)));
    for (command, cause) in [
        ("exit 3", "ended (exit status: 3)"),
        ("read -r; kill -KILL $$", "ended (signal: 9"),
        ("exec >&-; sleep 600", "closed its output"),
        ("cat", "missing field `delta`"),
        ("yes", "first 20 answers"),
        ("cat /dev/zero", "over 16 MiB"),
        (&chatty, "answered question 0 when asked 1"),
    ] {
        let error = evaluation(command).run().unwrap_err();
        assert!(error.to_string().contains(cause), "{command}: {error}");
    }
}

#[test]
fn a_command_that_never_answers_is_given_up() {
    let silent = evaluation("sleep 600").timeout(Duration::from_millis(50));
    let error = silent.run().unwrap_err();
    assert!(error.to_string().contains("no answer in 50ms"), "{error}");
}

#[test]
fn the_seed_decides_the_scores() -> Result<()> {
    let scores = |seed| -> Result<_> {
        let evaluation = Evaluation::new(WorldName::Network).episodes(2).seed(seed);
        Ok(json!(evaluation.run()?.models()))
    };
    assert_eq!(scores(1)?, scores(1)?);
    assert_ne!(scores(1)?, scores(2)?);
    Ok(())
}
