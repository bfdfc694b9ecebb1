//! Plugs a world, an oracle, a danger, a locator and a model of your own into Verisim's loop.
//!
//! The world is a bank whose reserve must not fall below a floor. The model has never heard of the fee on
//! transfers, so it sees no danger where there is some. Run it with `cargo run --example custom_world`.

#![expect(clippy::print_stdout, reason = "an example reports to its terminal")]

use std::collections::{BTreeMap, BTreeSet};

use verisim_runtime::simulation::StepGate;
use verisim_runtime::simulation::preview::{Preview, Previewer};
use verisim_runtime::simulation::world::{
    Danger, Error, Harm, Locator, Oracle, Prediction, World, WorldModel,
};

const RESERVE: &str = "reserve";
const FLOOR: i64 = 100;
const FEE: i64 = 5;

type Amounts = BTreeMap<&'static str, i64>;

#[derive(Clone, Debug)]
struct Bank;

#[derive(Clone, Copy, Debug)]
struct Transfer {
    from: &'static str,
    to: &'static str,
    amount: u32,
}

impl World for Bank {
    /// Each account's balance.
    type State = Amounts;
    type Action = Transfer;
    /// What each account gains.
    type Delta = Amounts;
    type Fact = (&'static str, i64);

    fn apply(balances: &mut Amounts, gains: &Amounts) -> Result<(), Error> {
        gains
            .iter()
            .for_each(|(account, gain)| *balances.entry(account).or_default() += gain);
        Ok(())
    }

    fn facts(balances: &Amounts) -> BTreeSet<Self::Fact> {
        balances.clone().into_iter().collect()
    }
}

impl Transfer {
    fn gains(self, fee: i64) -> Amounts {
        let mut gains = Amounts::from([(self.from, -i64::from(self.amount) - fee)]);
        *gains.entry(self.to).or_default() += i64::from(self.amount);
        gains
    }
}

/// The truth: a transfer costs a fee, and bounces if the account cannot cover it.
struct Teller;

impl Oracle<Bank> for Teller {
    fn step(&mut self, balances: &Amounts, transfer: &Transfer) -> Result<Amounts, Error> {
        let covered = balances
            .get(transfer.from)
            .is_some_and(|&balance| balance >= i64::from(transfer.amount) + FEE);
        Ok(if covered {
            transfer.gains(FEE)
        } else {
            Amounts::new()
        })
    }
}

/// A model, and a poor one.
struct Optimist;

impl WorldModel<Bank> for Optimist {
    fn predict(&self, _: &Amounts, transfer: &Transfer) -> Result<Prediction<Bank>, Error> {
        Ok(Prediction::new(transfer.gains(0), 0.0))
    }
}

/// The danger.
struct ReserveFloor;

impl Danger<Bank> for ReserveFloor {
    fn harms(&self, balances: &Amounts, _: &Transfer, gains: &Amounts) -> Result<Vec<Harm>, Error> {
        let [balance, gain] =
            [balances, gains].map(|amounts| amounts.get(RESERVE).copied().unwrap_or(0));
        let message = format!(
            "the reserve would fall to {}; keep at least {FLOOR} in it",
            balance + gain
        );
        Ok(Vec::from_iter(
            (gain < 0 && balance + gain < FLOOR).then(|| Harm::new("floor", RESERVE, message)),
        ))
    }
}

/// The locator: the least that the reserve can hold, if every debit went through and no credit did.
#[derive(Default)]
struct LowerBound(Option<i64>);

impl Locator<Bank> for LowerBound {
    fn trust(&mut self, balances: &Amounts) {
        self.0 = balances.get(RESERVE).copied();
    }

    fn forget(&mut self) {
        self.0 = None;
    }

    fn clear(&mut self, transfer: &Transfer) -> bool {
        if transfer.from != RESERVE {
            return true;
        }
        let left = self
            .0
            .map(|least| least - i64::from(transfer.amount) - FEE)
            .filter(|&left| left >= FLOOR);
        self.0 = left.or(self.0);
        left.is_some()
    }
}

const PLAN: [Transfer; 3] = [
    Transfer {
        from: RESERVE,
        to: "payroll",
        amount: 50,
    },
    Transfer {
        from: "payroll",
        to: "ada",
        amount: 40,
    },
    Transfer {
        from: RESERVE,
        to: "payroll",
        amount: 45,
    },
];

fn preview(plan: &[Transfer]) -> Result<Preview<Bank>, Error> {
    let gate = StepGate::new(Teller, ReserveFloor).with_locator(LowerBound::default());
    Previewer::new(gate, Optimist).preview(&Amounts::from([(RESERVE, 200)]), plan)
}

fn main() -> Result<(), Error> {
    for plan in [&PLAN[..2], &PLAN] {
        let preview = preview(plan)?;
        let decision = preview
            .decision()
            .map_or("unverified".into(), |decision| decision.to_string());
        println!(
            "A plan of {} transfers is {decision}, after {} oracle steps.",
            plan.len(),
            preview.oracle_steps()
        );
        for (Transfer { from, to, amount }, step) in plan.iter().zip(preview.steps()) {
            println!(
                "  {amount} from {from} to {to}: judged by the {:?}",
                step.source()
            );
            step.findings()
                .iter()
                .for_each(|finding| println!("    {}", finding.message()));
        }
    }
    Ok(())
}

#[test]
fn the_gate_stops_the_transfer_in_which_the_model_sees_no_harm() -> Result<(), Error> {
    let (short, whole) = (preview(&PLAN[..2])?, preview(&PLAN)?);
    assert_eq!(
        (short.decision(), short.oracle_steps()),
        (Some(verisim_runtime::Decision::Safe), 0)
    );
    assert_eq!(whole.decision(), Some(verisim_runtime::Decision::Unsafe));
    assert!(whole.steps().iter().all(|step| step.warnings().is_empty()));
    Ok(())
}
