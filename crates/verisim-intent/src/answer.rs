//! Finds the plan in what a language model has written.

use serde::de::IgnoredAny;

use crate::error::excerpt;
use crate::{Plan, PlanError};

const QUOTED_CHARS_MAX: usize = 200;

impl Plan {
    /// Reads a language model's answer, which holds one JSON plan, perhaps among prose, reasoning or code
    /// fences. The rest is never taken for a script.
    ///
    /// # Errors
    /// If it holds no plan, or several that differ, or the plan is not valid.
    pub fn from_answer(answer: &str) -> Result<Self, PlanError> {
        let reasoned = answer.trim_start().strip_prefix("<think>");
        let answer = reasoned.map_or(answer, |text| {
            text.split_once("</think>").map_or("", |(_, rest)| rest)
        });
        let mut found: Option<Self> = None;
        let mut rest = answer;
        while let Some(start) = plan_start(rest) {
            let mut values =
                serde_json::Deserializer::from_str(&rest[start..]).into_iter::<IgnoredAny>();
            let is_whole = matches!(values.next(), Some(Ok(_)));
            let end = if is_whole {
                start + values.byte_offset()
            } else {
                rest.len()
            };
            let plan = Self::from_json(&rest[start..end]).map_err(PlanError::answer)?;
            if found
                .replace(plan.clone())
                .is_some_and(|earlier| earlier != plan)
            {
                return Err(PlanError::answer(
                    "it holds several plans; ask again, for just one",
                ));
            }
            rest = &rest[end..];
        }
        found.ok_or_else(|| {
            let said = excerpt(answer, QUOTED_CHARS_MAX);
            PlanError::answer(format!(
                "it says {said}; ask in other words, or use another model"
            ))
        })
    }
}

fn plan_start(text: &str) -> Option<usize> {
    text.match_indices('{').map(|(at, _)| at).find(|at| {
        let rest = text[at + 1..].trim_start();
        rest.starts_with(r#""steps""#) || rest.starts_with(r#""version""#)
    })
}
