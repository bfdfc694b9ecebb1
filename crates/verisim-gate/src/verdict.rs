//! A verdict owns the change that it judged, so it cannot authorise another.

use crate::finding::Finding;
use crate::machine::{Request, Standing};
use crate::rule::Decision;

/// What the gate decided about a change of type `C`.
#[derive(Debug)]
#[must_use]
pub enum Verdict<C> {
    /// The change may commit.
    Safe(Approved<C>),
    /// The change waits for a person.
    Held(Pending<C>),
    /// The change can never commit.
    Unsafe(Denied<C>),
}

/// Permission to commit exactly this change. Only the gate makes one.
///
/// ```compile_fail
/// let forged = verisim_gate::Approved("any change");
/// ```
#[derive(Debug)]
pub struct Approved<C>(Judged<C>);

/// A change that a person may approve.
#[derive(Debug)]
pub struct Pending<C>(Judged<C>);

/// A change that nobody may approve.
#[derive(Debug)]
pub struct Denied<C>(Judged<C>);

/// A change that is judged by rules of its own, as a write to etcd or a change to a firewall is.
///
/// Only the crate that defines a change can implement this for it, so nobody else can have one approved.
pub trait Examined {
    /// What the rules found.
    fn findings(&self) -> Vec<Finding>;
}

/// What becomes of a judged change, with its standing from now on.
#[derive(Debug)]
#[must_use]
pub enum Fate<C> {
    /// It commits.
    Commit(Approved<C>, Standing),
    /// It does not.
    Keep(C, Standing),
}

#[derive(Debug)]
struct Judged<C> {
    change: C,
    findings: Vec<Finding>,
}

impl<C: Examined> Verdict<C> {
    /// The verdict that a change's own findings lead to.
    pub fn on(change: C) -> Self {
        let findings = change.findings();
        Self::from_findings(change, findings)
    }
}

impl<C> Verdict<C> {
    pub(crate) fn from_findings(change: C, findings: Vec<Finding>) -> Self {
        let decision = Decision::of(&findings);
        let judged = Judged { change, findings };
        match decision {
            Decision::Safe => Self::Safe(Approved(judged)),
            Decision::Held => Self::Held(Pending(judged)),
            Decision::Unsafe => Self::Unsafe(Denied(judged)),
        }
    }

    /// The answer alone.
    pub fn decision(&self) -> Decision {
        match self {
            Self::Safe(_) => Decision::Safe,
            Self::Held(_) => Decision::Held,
            Self::Unsafe(_) => Decision::Unsafe,
        }
    }

    /// The reasons for the answer.
    pub fn findings(&self) -> &[Finding] {
        &self.judged().findings
    }

    /// The change that was judged.
    pub fn change(&self) -> &C {
        &self.judged().change
    }

    /// Gives up the verdict, and with it any permission to commit.
    pub fn into_change(self) -> C {
        self.into_judged().change
    }

    fn into_judged(self) -> Judged<C> {
        let (Self::Safe(Approved(judged))
        | Self::Held(Pending(judged))
        | Self::Unsafe(Denied(judged))) = self;
        judged
    }

    fn judged(&self) -> &Judged<C> {
        let (Self::Safe(Approved(judged))
        | Self::Held(Pending(judged))
        | Self::Unsafe(Denied(judged))) = self;
        judged
    }
}

impl Request {
    /// Answers this request for a judged change.
    pub fn settle<C>(self, verdict: Verdict<C>) -> Fate<C> {
        match self.answer(verdict.decision()) {
            (true, standing) => Fate::Commit(Approved(verdict.into_judged()), standing),
            (false, standing) => Fate::Keep(verdict.into_change(), standing),
        }
    }
}

impl<C> Approved<C> {
    /// The change that may commit.
    pub fn change(&self) -> &C {
        &self.0.change
    }

    /// Spends the approval.
    pub fn into_change(self) -> C {
        self.0.change
    }
}

impl<C> Pending<C> {
    /// Records a person's consent. Call it on no other authority.
    pub fn approve(self) -> Approved<C> {
        Approved(self.0)
    }
}
