//! The network: embed each row beside its command, let the rows of a command hear each other, and give
//! each row one of a few answers.

use candle_core::{DType, Device, Result, Tensor};

use super::bags::Bags;
use crate::product::product;

/// How many answers a row can get.
pub(super) const ANSWERS: usize = 7;
const EMBEDDING: usize = 48;
const HIDDEN: usize = 64;

/// The matrices, in the order of [`layers`].
#[derive(Clone, Debug)]
pub(super) struct Net(pub(super) [Tensor; 7]);

/// Commands and their rows, as numbers in the vocabulary.
#[derive(Default)]
pub(super) struct Batch {
    commands: Bags,
    rows: Bags,
    /// The command of each row.
    owners: Vec<u32>,
    /// For each command, the rows that its summary is made of.
    speakers: Bags,
}

/// The name, inputs and outputs of each matrix.
pub(super) fn layers(features: usize) -> [(&'static str, usize, usize); 7] {
    [
        ("embed", features, EMBEDDING),
        ("refine", EMBEDDING, HIDDEN),
        ("speak", HIDDEN, HIDDEN),
        ("hear", HIDDEN, HIDDEN),
        ("keep", HIDDEN, HIDDEN),
        ("decide", HIDDEN, HIDDEN),
        ("score", HIDDEN, ANSWERS),
    ]
}

impl Batch {
    /// Adds a command with its rows, each of which says whether it speaks.
    pub(super) fn push<R: Iterator<Item = u32>>(
        &mut self,
        command: impl Iterator<Item = u32>,
        rows: impl Iterator<Item = (R, bool)>,
    ) {
        let mut speakers = Vec::new();
        for (features, speaks) in rows {
            speakers.extend(speaks.then_some(self.rows.len()));
            self.owners.push(self.commands.len());
            self.rows.push(features);
        }
        self.speakers.push(speakers.into_iter());
        self.commands.push(command);
    }
}

impl Net {
    /// [`ANSWERS`] logits for each row.
    pub(super) fn logits(&self, batch: Batch) -> Result<Tensor> {
        let [embed, refine, speak, hear, keep, decide, score] = &self.0;
        let owners = Tensor::from_iter(batch.owners, &Device::Cpu)?;
        let rows =
            (batch.rows.sums(embed)? + batch.commands.sums(embed)?.index_select(&owners, 0)?)?;
        let rows = product(&rows.relu()?, refine)?.relu()?;
        let summaries = batch
            .speakers
            .sums(&product(&rows, speak)?.relu()?)?
            .tanh()?;
        let rows = (product(&rows, keep)?
            + product(&summaries, hear)?.index_select(&owners, 0)?)?
        .relu()?;
        product(&(product(&rows, decide)?.relu()? + rows)?, score)
    }

    /// The same network at the precision in which it is stored, without the graph of gradients.
    pub(super) fn rounded(mut self) -> Result<Self> {
        for matrix in &mut self.0 {
            *matrix = matrix.detach().to_dtype(DType::F16)?.to_dtype(DType::F32)?;
        }
        Ok(self)
    }
}
