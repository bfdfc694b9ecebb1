//! `verisim explain`

use clap::Args;
use clap::builder::PossibleValuesParser;
use serde_json::json;
use verisim_runtime::{Decision, Rule};

use crate::command::{Command, Context};
use crate::error::Result;
use crate::exit;
use crate::render::terminal::{PLAIN, STRONG, Screen, print_json};

/// Say what a rule means, with an example and the remedy
#[derive(Debug, Args)]
pub(crate) struct Explain {
    /// As a finding names it, such as unsaved-work; without one, all
    #[arg(value_parser = PossibleValuesParser::new(Rule::ALL.iter().map(|rule| rule.name())))]
    #[arg(hide_possible_values = true)]
    rule: Option<String>,
}

impl Command for Explain {
    const WORKS_INSIDE_STAGE: bool = true;

    fn run(&self, context: &Context) -> Result<u8> {
        let is_wanted = |rule: &Rule| self.rule.as_ref().is_none_or(|name| name == rule.name());
        let rules = Rule::ALL.iter().copied().filter(is_wanted);
        if context.common.json {
            print_json(&json!({"rules": rules.map(as_json).collect::<Vec<_>>()}));
            return Ok(exit::SUCCESS);
        }
        let mut screen = Screen::output();
        for (position, rule) in rules.enumerate() {
            if position > 0 {
                screen.line(PLAIN, "");
            }
            let verdict = match rule.severity() {
                Decision::Safe => "a remark".into(),
                severity => severity.to_string(),
            };
            screen.line(STRONG, format!("{rule} ({verdict})"));
            screen.line(PLAIN, format!("  {}", rule.cause()));
            screen.line(PLAIN, format!("  Example: {}.", rule.example()));
            screen.line(PLAIN, format!("  Remedy: {}", rule.advice()));
        }
        Ok(exit::SUCCESS)
    }
}

fn as_json(rule: Rule) -> serde_json::Value {
    json!({
        "rule": rule.name(),
        "severity": rule.severity(),
        "cause": rule.cause(),
        "example": rule.example(),
        "remedy": rule.advice(),
    })
}
