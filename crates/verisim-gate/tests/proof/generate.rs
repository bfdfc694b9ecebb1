//! Picks events at random, leaning towards those that do something in the task's present state.

use fastrand::Rng;
use verisim_gate::Decision;

use crate::event::{Effect, Event, Grant, Inspection, NAMES};
use crate::setting::Setting;
use crate::task::Task;

/// Keeps every count small enough for one character.
const EVENTS_MAX: usize = 70;
const CONTENTS: u8 = 3;

/// The events, and the line that the machine should answer.
pub(crate) fn trace(seed: u64, settings: &[Setting]) -> (Vec<Event<'_>>, String) {
    let mut rng = Rng::with_seed(seed);
    let first = &settings[rng.usize(..settings.len())];
    let (mut task, mut events, mut answer) = (
        Task::new(first),
        vec![Event::Policy(first)],
        String::from(","),
    );
    for _ in 0..rng.usize(..EVENTS_MAX) {
        let event = pick(&mut rng, &task, settings);
        answer += &task.step(&event);
        answer.push(',');
        events.push(event);
    }
    (events, answer + &task.state())
}

fn pick<'a>(rng: &mut Rng, task: &Task<'_>, settings: &'a [Setting]) -> Event<'a> {
    if task.is_committing() && rng.u8(..8) > 0 {
        return if rng.u8(..10) == 0 {
            Event::Crash
        } else {
            Event::Tick
        };
    }
    // Mostly the newest change, and at times one that does not exist.
    let id = if rng.bool() {
        task.judged().saturating_sub(1)
    } else {
        rng.u8(..=task.judged())
    };
    let (name, command) = (rng.u8(..NAMES), rng.u8(..3));
    match rng.u8(..32) {
        0..3 => Event::Act,
        3 => {
            if rng.bool() {
                Event::Tick
            } else {
                Event::Crash
            }
        }
        4..6 => Event::Read {
            command,
            paths: rng.u8(..1 << NAMES) & rng.u8(..),
        },
        6..9 => Event::Connect {
            command,
            host: name,
        },
        9 => Event::Grant {
            host: name,
            grant: rng
                .choice([Grant::Nothing, Grant::Allowed, Grant::Trusted])
                .unwrap(),
        },
        10 => Event::Reopen,
        11..19 => {
            let effects = (0..rng.u8(1..4)).map(|_| effect(rng, task)).collect();
            Event::Stage {
                effects,
                found: inspection(rng),
                withheld: rng.u8(..10) == 0,
            }
        }
        19..24 => Event::Approve {
            id,
            found: inspection(rng),
        },
        24..28 => Event::Undo { id },
        28 => Event::Discard { id },
        29 => Event::Edit {
            path: name,
            content: rng.u8(..CONTENTS),
        },
        _ => Event::Policy(&settings[rng.usize(..settings.len())]),
    }
}

fn effect(rng: &mut Rng, task: &Task<'_>) -> Effect {
    let path = rng.u8(..NAMES);
    let before = if rng.u8(..12) == 0 {
        rng.u8(..CONTENTS)
    } else {
        task.content(path)
    };
    Effect {
        path,
        before,
        after: (before + rng.u8(1..CONTENTS)) % CONTENTS,
    }
}

fn inspection(rng: &mut Rng) -> Inspection {
    let objection = match rng.u8(..12) {
        0 => Decision::Unsafe,
        1 | 2 => Decision::Held,
        _ => Decision::Safe,
    };
    Inspection {
        objection,
        deletions: rng.u8(..4).saturating_sub(1),
    }
}
