//! A trained model, and inference with it.

use std::marker::PhantomData;

use candle_core::Device;
use verisim_world::{Error, Prediction, WorldModel};

use crate::error::tensor_error;
use crate::graph::Graph;
use crate::net::Net;
use crate::{Encoding, ModelError, Scene, weights};

/// A batch runs in pieces of about this many rows, which stay in the processor's cache.
const ROWS_PER_PASS: usize = 384;

/// Where a model computes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Processor {
    /// The CPU.
    #[default]
    Cpu,
    /// The GPU with this number. Needs the `cuda` feature.
    Cuda(usize),
}

/// A trained model of the world `W`. Clones share their weights.
#[derive(Clone, Debug)]
pub struct Learned<W> {
    net: Net,
    world: PhantomData<fn() -> W>,
}

impl<W: Encoding> Learned<W> {
    /// Loads weights in the safetensors format, as [`Self::to_bytes`] wrote them.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ModelError> {
        Ok(Self::new(weights::load(bytes, W::NAME, W::SHAPE)?))
    }

    /// The weights in the safetensors format, with a version and a checksum.
    pub fn to_bytes(&self) -> Result<Vec<u8>, ModelError> {
        weights::store(&self.net, W::NAME, W::SHAPE)
    }

    /// The same model on another processor.
    pub fn on(&self, processor: Processor) -> Result<Self, ModelError> {
        let device = processor.device()?;
        let weights: Result<_, _> = self
            .net
            .weights()
            .iter()
            .map(|matrix| matrix.to_device(&device))
            .collect();
        Ok(Self::new(Net::new(
            W::SHAPE,
            self.net.summary(),
            device,
            weights.map_err(tensor_error)?,
        )))
    }

    /// The number of weights.
    pub fn parameters(&self) -> usize {
        self.net
            .weights()
            .iter()
            .map(|matrix| matrix.elem_count())
            .sum()
    }

    pub(crate) fn new(net: Net) -> Self {
        Self {
            net,
            world: PhantomData,
        }
    }

    fn logits(&self, graph: &Graph) -> Result<Vec<f32>, Error> {
        self.net
            .logits(graph)
            .and_then(|logits| logits.to_vec1())
            .map_err(|cause| Error::backend(tensor_error(cause)))
    }
}

impl<W: Encoding> WorldModel<W> for Learned<W> {
    fn predict(&self, state: &W::State, action: &W::Action) -> Result<Prediction<W>, Error> {
        let scene = Scene::of(state, action)?;
        let logits = self.logits(scene.graph())?;
        Ok(scene.decode(&logits))
    }

    fn predict_batch(
        &self,
        steps: &[(&W::State, &W::Action)],
    ) -> Result<Vec<Prediction<W>>, Error> {
        let mut predictions = Vec::with_capacity(steps.len());
        let (mut scenes, mut graph) = (Vec::new(), Graph::default());
        for (index, (state, action)) in steps.iter().enumerate() {
            let scene = Scene::<W>::of(state, action)?;
            graph.append(scene.graph());
            scenes.push(scene);
            if graph.rows.len() < ROWS_PER_PASS && index + 1 < steps.len() {
                continue;
            }
            let logits = self.logits(&std::mem::take(&mut graph))?;
            let mut start = 0;
            for scene in scenes.drain(..) {
                let end = start + scene.graph().slots.len();
                predictions.push(scene.decode(&logits[start..end]));
                start = end;
            }
        }
        Ok(predictions)
    }
}

impl Processor {
    pub(crate) fn device(self) -> Result<Device, ModelError> {
        match self {
            Self::Cpu => Ok(Device::Cpu),
            Self::Cuda(number) => Device::new_cuda(number).map_err(tensor_error),
        }
    }
}
