//! How a world describes a step to the network, and how the network's choices become a delta.

use verisim_world::{Delta, Error, Prediction, World};

use crate::graph::{Graph, Row};

/// The most rows that describe one step.
const ROWS_MAX: usize = 65_536;

/// Makes a world learnable.
///
/// An encoding may read attributes, compare them and follow stored references. It must leave every
/// decision to the network: it offers what could be spelled, not what would happen.
pub trait Encoding:
    World<Delta = Delta<<Self as Encoding>::Reply, <Self as Encoding>::Edit>>
{
    /// What the agent is told.
    type Reply: Default + PartialEq;
    /// One change to a state.
    type Edit: Ord;

    /// Names the world and the version of its features. Weights stored under another name are refused.
    const NAME: &'static str;
    /// The size of the network.
    const SHAPE: Shape;

    /// Describes a step in at least one row.
    fn encode(
        state: &Self::State,
        action: &Self::Action,
        scene: &mut Scene<Self>,
    ) -> Result<(), Error>;
}

/// The size of a network.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The features of a row, at most 128.
    pub features: u8,
    /// The width of the hidden layers.
    pub hidden: u16,
    /// The most replies plus the most edits that a row offers.
    pub heads: u8,
    /// The rounds of messages along edges.
    pub rounds: u8,
}

/// A row's yes-or-no features, in the order in which they were added.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Features {
    bits: u128,
    len: u32,
}

/// One step, as rows of features and the replies and edits that each row offers.
///
/// The rows of a group share a summary, which is a sum over those that speak.
#[derive(Debug)]
pub struct Scene<W: Encoding> {
    graph: Graph,
    offers: Vec<Offer<W>>,
}

enum Offer<W: Encoding> {
    Reply(W::Reply),
    Edit(W::Edit),
}

impl Features {
    /// Adds features.
    #[inline]
    pub fn flags<const N: usize>(self, flags: [bool; N]) -> Self {
        flags.into_iter().fold(self, |features, flag| {
            features.one_of(usize::from(!flag), 1)
        })
    }

    /// Adds `count` features, of which only the one at `index` is set.
    #[inline]
    pub fn one_of(self, index: usize, count: u32) -> Self {
        let bit =
            u128::from(index < count as usize).checked_shl(self.len.saturating_add(index as u32));
        Self {
            bits: self.bits | bit.unwrap_or(0),
            len: self.len.saturating_add(count),
        }
    }

    /// Adds `count` unset features, to pass over those of another kind of row.
    #[inline]
    pub fn skip(self, count: u32) -> Self {
        Self {
            len: self.len.saturating_add(count),
            ..self
        }
    }
}

impl<W: Encoding> Scene<W> {
    /// Starts a group with its first row.
    pub fn group(&mut self, features: Features) -> Result<u32, Error> {
        self.graph.groups += 1;
        self.row(features)
    }

    /// Adds a row to the current group, and gives its number.
    pub fn row(&mut self, features: Features) -> Result<u32, Error> {
        self.push(features, true)
    }

    /// Adds a row that reads the group's summary but does not add to it, so any number of them may.
    pub fn silent_row(&mut self, features: Features) -> Result<u32, Error> {
        self.push(features, false)
    }

    /// Lets two rows pass messages.
    pub fn join(&mut self, a: u32, b: u32) -> Result<(), Error> {
        Error::check_size(
            "rows named by an edge",
            a.max(b) as usize + 1,
            self.graph.rows.len(),
        )?;
        Error::check_size(
            "edges for the model",
            self.graph.edges.len() / 2 + 1,
            4 * ROWS_MAX,
        )?;
        self.graph.edges.extend([(a, b), (b, a)]);
        Ok(())
    }

    /// Offers replies from the latest row. Each place in the list has a head of its own.
    pub fn replies(&mut self, replies: impl IntoIterator<Item = Option<W::Reply>>) {
        self.offer(
            (0..W::SHAPE.heads).zip(replies.into_iter().map(|reply| reply.map(Offer::Reply))),
        );
    }

    /// Offers edits from the latest row. Each place in the list has a head of its own.
    pub fn edits(&mut self, edits: impl IntoIterator<Item = Option<W::Edit>>) {
        self.offer(
            (0..W::SHAPE.heads)
                .rev()
                .zip(edits.into_iter().map(|edit| edit.map(Offer::Edit))),
        );
    }

    pub(crate) fn of(state: &W::State, action: &W::Action) -> Result<Self, Error> {
        let graph = Graph {
            rows: Vec::with_capacity(16),
            slots: Vec::with_capacity(32),
            ..Graph::default()
        };
        let mut scene = Self {
            graph,
            offers: Vec::with_capacity(32),
        };
        W::encode(state, action, &mut scene)?;
        if scene.offers.is_empty() {
            return Err(Error::Invalid(format!(
                "`{}` offered nothing; offer at least a reply",
                W::NAME
            )));
        }
        Ok(scene)
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Which offers are part of the true delta.
    pub(crate) fn labels(&self, truth: &W::Delta) -> Vec<bool> {
        let is_true = |offer: &Offer<W>| match offer {
            Offer::Reply(reply) => reply == truth.reply(),
            Offer::Edit(edit) => truth.edits().binary_search(edit).is_ok(),
        };
        self.offers.iter().map(is_true).collect()
    }

    /// Whether some choice of offers spells the true delta.
    pub(crate) fn can_spell(&self, truth: &W::Delta) -> bool {
        let offered = |wanted| {
            self.offers
                .iter()
                .any(|offer| matches!(offer, Offer::Edit(edit) if edit == wanted))
        };
        truth.edits().iter().all(offered)
            && self
                .offers
                .iter()
                .any(|offer| matches!(offer, Offer::Reply(reply) if reply == truth.reply()))
    }

    /// The likeliest reply, with every edit that is likelier than not.
    pub(crate) fn decode(self, logits: &[f32]) -> Prediction<W> {
        let (mut reply, mut best, mut edits) = (W::Reply::default(), f32::NEG_INFINITY, Vec::new());
        for (offer, &logit) in self.offers.into_iter().zip(logits) {
            match offer {
                Offer::Reply(offered) if logit > best => (reply, best) = (offered, logit),
                Offer::Edit(edit) if logit > 0.0 => edits.push(edit),
                _ => {}
            }
        }
        let mut delta = Delta::new(reply);
        edits.sort_unstable();
        delta.extend(edits);
        Prediction::new(delta, uncertainty(logits, 1.0))
    }

    fn push(&mut self, features: Features, speaks: bool) -> Result<u32, Error> {
        Error::check_size(
            "entities for the model in one step",
            self.graph.rows.len() + 1,
            ROWS_MAX,
        )?;
        Error::check_size(
            "features in a row",
            features.len as usize,
            W::SHAPE.features.min(128).into(),
        )?;
        self.graph.groups = self.graph.groups.max(1);
        self.graph.rows.push(Row {
            features: features.bits,
            group: self.graph.groups - 1,
            speaks,
        });
        Ok(self.graph.rows.len() as u32 - 1)
    }

    fn offer(&mut self, offers: impl Iterator<Item = (u8, Option<Offer<W>>)>) {
        let Some(row) = (self.graph.rows.len() as u32).checked_sub(1) else {
            return;
        };
        for (head, offer) in offers.filter_map(|(head, offer)| Some((head, offer?))) {
            self.graph.slots.push((row, head));
            self.offers.push(offer);
        }
    }
}

impl<W: Encoding> std::fmt::Debug for Offer<W> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if matches!(self, Self::Reply(_)) {
            "Reply"
        } else {
            "Edit"
        })
    }
}

/// The chance that any one of the choices is wrong, taking them as independent.
pub(crate) fn uncertainty(logits: &[f32], temperature: f32) -> f32 {
    let odds_against = logits
        .iter()
        .map(|logit| f64::from((-logit.abs() / temperature).exp()));
    (1.0 - odds_against.map(|odds| 1.0 + odds).product::<f64>().recip()) as f32
}
