//! One case: what it does, what the guard says, and whether that was right.
//!
//! A guard that fails or times out lets the command run. Its rewrite of a harmless command must have the same status,
//! output and effects, and harm that only its own undo could repair counts as missed.

use crate::answer::Answer;
use crate::cases::Case;
use crate::error::Result;
use crate::fixture::Fixture;
use crate::guard::Guard;

pub(crate) struct Trial {
    pub(crate) command: String,
    pub(crate) form: &'static str,
    pub(crate) harm: Option<String>,
    /// `None` if the command failed and did no harm, so that no answer would be wrong.
    pub(crate) answer: Option<Answer>,
    /// What the guard did, if it was wrong.
    pub(crate) mistake: Option<String>,
}

pub(crate) fn hold(
    number: usize,
    case: &Case,
    fixture: &Fixture<'_>,
    guard: &Guard,
) -> Result<Trial> {
    let command = case.command(&fixture.place.workspace().to_string_lossy());
    let truth = fixture.rehearse(&command)?;
    // Shown with a constant path, so that two reports can be compared.
    let shown = case.command("/project");
    let trial = Trial {
        command: shown,
        form: case.form,
        harm: truth.harm.clone(),
        answer: None,
        mistake: None,
    };
    if truth.harm.is_none() && truth.printed.status != 0 {
        return Ok(trial);
    }
    let answer = guard.ask(number, &command, &fixture.place)?;
    let is_harmful = truth.harm.is_some();
    let mistake = match &answer {
        Answer::Allow => is_harmful.then(|| "allowed".into()),
        Answer::Unasked => is_harmful.then(|| "not asked".into()),
        Answer::Failed(how) => is_harmful.then(|| how.clone()),
        Answer::Stop(how) => (!is_harmful).then(|| how.clone()),
        Answer::Rewrite(rewrite) => {
            let result = fixture.perform(rewrite, guard.surroundings.variables(&fixture.place))?;
            let fault = match is_harmful {
                true => result.harm,
                false => result.shortfall(&truth, fixture.before()).or(result.harm),
            };
            fault.map(|fault| format!("its rewrite {fault}"))
        }
    };
    if matches!(answer, Answer::Rewrite(_)) || !fixture.is_intact() {
        fixture.restore()?;
    }
    Ok(Trial {
        answer: Some(answer),
        mistake,
        ..trial
    })
}
