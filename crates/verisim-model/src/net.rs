//! The network: embed each row, pass messages along edges, summarise each group, then score the offers.
//!
//! No layer has a bias, because every row has a feature that is always set.

use candle_core::{DType, Device, Result, Tensor};

use crate::Shape;
use crate::graph::Graph;
use crate::product::product;

/// The width of the messages along edges.
const MESSAGE: usize = 8;
/// The columns in which rows vote: one for each side of a partition. With more, a network can fit small groups by
/// rules such as "three, or all but one", which fail in large ones.
const VOTES: usize = 2;

/// How the rows of a group make its summary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Summary {
    /// The sum of all that they say. It grows with the group, and in a large one drowns out a row's own features.
    Sum,
    /// The first row says anything, and the others only vote for or against. The totals are bounded.
    Votes,
}

/// The place of each matrix among a network's weights.
#[derive(Clone, Copy)]
enum Layer {
    Embed,
    Refine,
    Speak,
    Summarise,
    Answer,
    Keep,
    Score,
    Emit,
    Relay,
    Absorb,
}

#[derive(Clone, Debug)]
pub(crate) struct Net {
    shape: Shape,
    summary: Summary,
    device: Device,
    weights: Vec<Tensor>,
}

/// The name, inputs and outputs of each matrix, in the order of [`Layer`].
pub(crate) fn layers(shape: Shape) -> Vec<(&'static str, usize, usize)> {
    let hidden = usize::from(shape.hidden);
    let mut layers = vec![("embed", shape.features.into(), hidden)];
    layers.extend(
        ["refine", "speak", "summarise", "answer", "keep"].map(|name| (name, hidden, hidden)),
    );
    layers.push(("score", hidden, shape.heads.into()));
    if shape.rounds > 0 {
        layers.extend([
            ("emit", hidden, MESSAGE),
            ("relay", MESSAGE, MESSAGE),
            ("absorb", MESSAGE, hidden),
        ]);
    }
    layers
}

impl Net {
    /// `weights` are on `device`, and match [`layers`].
    pub(crate) fn new(
        shape: Shape,
        summary: Summary,
        device: Device,
        weights: Vec<Tensor>,
    ) -> Self {
        Self {
            shape,
            summary,
            device,
            weights,
        }
    }

    pub(crate) fn summary(&self) -> Summary {
        self.summary
    }

    pub(crate) fn weights(&self) -> &[Tensor] {
        &self.weights
    }

    /// Divides every logit by `temperature`, and leaves the graph of gradients behind.
    pub(crate) fn cooled(&self, temperature: f32) -> Result<Self> {
        let mut weights: Vec<_> = self.weights.iter().map(Tensor::detach).collect();
        weights[Layer::Score as usize] =
            (&weights[Layer::Score as usize] / f64::from(temperature))?;
        Ok(Self {
            weights,
            ..self.clone()
        })
    }

    /// One logit for each slot of the graph.
    pub(crate) fn logits(&self, graph: &Graph) -> Result<Tensor> {
        let mut rows = self.layer(&self.features(graph)?, Layer::Embed)?.relu()?;
        if self.shape.rounds > 0 {
            rows = (self.messages(&rows, graph)? + &rows)?;
        }
        let rows = self.layer(&rows, Layer::Refine)?.relu()?;
        let mixed = (self.layer(&rows, Layer::Keep)? + self.summaries(&rows, graph)?)?.relu()?;
        let heads = u32::from(self.shape.heads);
        let slots = self.indices(
            graph
                .slots
                .iter()
                .map(|&(row, head)| row * heads + u32::from(head)),
        )?;
        self.layer(&mixed, Layer::Score)?
            .flatten_all()?
            .index_select(&slots, 0)
    }

    fn features(&self, graph: &Graph) -> Result<Tensor> {
        let width = usize::from(self.shape.features);
        let mut dense = vec![0f32; graph.rows.len() * width];
        for (index, row) in graph.rows.iter().enumerate() {
            let mut bits = row.features;
            while bits != 0 {
                dense[index * width + bits.trailing_zeros() as usize] = 1.0;
                bits &= bits - 1;
            }
        }
        Tensor::from_vec(dense, (graph.rows.len(), width), &self.device)
    }

    /// Every round has the same weights, so what is learned on short paths carries over to long ones.
    fn messages(&self, rows: &Tensor, graph: &Graph) -> Result<Tensor> {
        let from = self.indices(graph.edges.iter().map(|edge| edge.0))?;
        let to = self.indices(graph.edges.iter().map(|edge| edge.1))?;
        let mut held = self.layer(rows, Layer::Emit)?.relu()?;
        for _ in 0..self.shape.rounds {
            if !graph.edges.is_empty() {
                held = held.index_add(
                    &to,
                    &self.layer(&held, Layer::Relay)?.index_select(&from, 0)?,
                    0,
                )?;
            }
            held = held.tanh()?;
        }
        self.layer(&held, Layer::Absorb)
    }

    /// For each row, what its group makes of all that its rows said.
    fn summaries(&self, rows: &Tensor, graph: &Graph) -> Result<Tensor> {
        // Silent rows speak into a spare group that nobody reads.
        let spoken_to = self.indices(
            graph
                .rows
                .iter()
                .map(|row| if row.speaks { row.group } else { graph.groups }),
        )?;
        let empty = Tensor::zeros(
            (graph.groups as usize + 1, self.shape.hidden.into()),
            DType::F32,
            &self.device,
        )?;
        let said = self.layer(rows, Layer::Speak)?;
        let sums = match self.summary {
            Summary::Sum => empty.index_add(&spoken_to, &said.relu()?, 0)?,
            Summary::Votes => {
                let heard = (said * self.audible_columns(graph)?)?;
                empty.index_add(&spoken_to, &heard, 0)?.tanh()?
            }
        };
        let answers = self.layer(&self.layer(&sums, Layer::Summarise)?.relu()?, Layer::Answer)?;
        answers.index_select(&self.indices(graph.rows.iter().map(|row| row.group))?, 0)
    }

    /// Ones in all columns of a group's first row, and in the voting columns of the others.
    fn audible_columns(&self, graph: &Graph) -> Result<Tensor> {
        let width = usize::from(self.shape.hidden);
        let mut mask = vec![0f32; graph.rows.len() * width];
        let mut previous_group = None;
        for (index, row) in graph.rows.iter().enumerate() {
            let columns = if previous_group == Some(row.group) {
                VOTES.min(width)
            } else {
                width
            };
            mask[index * width..][..columns].fill(1.0);
            previous_group = Some(row.group);
        }
        Tensor::from_vec(mask, (graph.rows.len(), width), &self.device)
    }

    fn layer(&self, input: &Tensor, layer: Layer) -> Result<Tensor> {
        product(input, &self.weights[layer as usize])
    }

    fn indices(&self, indices: impl Iterator<Item = u32>) -> Result<Tensor> {
        Tensor::from_iter(indices, &self.device)
    }
}
