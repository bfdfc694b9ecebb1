//! The stored form of a shell model: safetensors, with the metadata line `FORMAT shell CRC32`.
//!
//! The matrices are 16-bit floats. The vocabulary, patterns and habits are JSON, in the tensor `tables`.

use std::collections::HashMap;
use std::sync::Arc;

use candle_core::safetensors::Load;
use candle_core::{DType, Device, Tensor};
use safetensors::SafeTensors;
use safetensors::tensor::{Dtype, TensorView, View};

use super::features::Vocabulary;
use super::net::{Net, layers};
use super::{ShellModel, Trained};
use crate::ModelError;
use crate::error::tensor_error;

const KEY: &str = "verisim";
/// Changes whenever the features do, since weights mean nothing under other features.
const FORMAT: &str = "v1 shell";
const TABLES: &str = "tables";

pub(super) fn store(model: &ShellModel) -> Result<Vec<u8>, ModelError> {
    let Trained {
        net,
        vocabulary,
        patterns,
    } = &*model.trained;
    let tables =
        serde_json::to_vec(&(vocabulary, patterns, &*model.habits)).map_err(tensor_error)?;
    let mut tensors = vec![(
        TABLES,
        Tensor::from_iter(tables, &Device::Cpu).map_err(tensor_error)?,
    )];
    for ((name, ..), matrix) in layers(vocabulary.len()).into_iter().zip(&net.0) {
        tensors.push((name, matrix.to_dtype(DType::F16).map_err(tensor_error)?));
    }
    let mut checksum = crc32fast::Hasher::new();
    tensors
        .iter()
        .for_each(|(_, tensor)| checksum.update(&tensor.data()));
    let metadata = HashMap::from([(
        KEY.to_owned(),
        format!("{FORMAT} {:08x}", checksum.finalize()),
    )]);
    safetensors::serialize(tensors, Some(metadata)).map_err(tensor_error)
}

pub(super) fn load(bytes: &[u8]) -> Result<ShellModel, ModelError> {
    let file = verified(bytes)?;
    let tables = file.tensor(TABLES).map_err(corrupt)?;
    let (vocabulary, patterns, habits): (Vocabulary, _, _) =
        serde_json::from_slice(tables.data()).map_err(corrupt)?;
    let matrices = layers(vocabulary.len())
        .into_iter()
        .map(|(name, inputs, outputs)| {
            let view = file.tensor(name).map_err(corrupt)?;
            matrix(&view, [inputs, outputs]).ok_or_else(|| {
                corrupt(format!(
                    "`{name}` is not {inputs} by {outputs} finite 16-bit floats"
                ))
            })
        });
    let matrices: Vec<_> = matrices.collect::<Result<_, _>>()?;
    let net = Net(matrices
        .try_into()
        .map_err(|_| corrupt("a matrix is missing"))?);
    Ok(ShellModel {
        trained: Arc::new(Trained {
            net,
            vocabulary,
            patterns,
        }),
        habits: Arc::new(habits),
    })
}

fn verified(bytes: &[u8]) -> Result<SafeTensors<'_>, ModelError> {
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(corrupt)?;
    let line = header
        .metadata()
        .as_ref()
        .and_then(|entries| entries.get(KEY)?.rsplit_once(' '));
    let (found, stated) = line.ok_or_else(|| corrupt("they carry no version"))?;
    if found != FORMAT {
        return Err(ModelError::Mismatch {
            found: found.escape_debug().collect(),
            wanted: FORMAT.into(),
        });
    }
    let (file, mut checksum) = (
        SafeTensors::deserialize(bytes).map_err(corrupt)?,
        crc32fast::Hasher::new(),
    );
    for name in [TABLES].into_iter().chain(layers(0).map(|(name, ..)| name)) {
        checksum.update(file.tensor(name).map_err(corrupt)?.data());
    }
    if format!("{:08x}", checksum.finalize()) == stated {
        Ok(file)
    } else {
        Err(corrupt("the checksum does not match"))
    }
}

fn matrix(view: &TensorView<'_>, shape: [usize; 2]) -> Option<Tensor> {
    (view.dtype() == Dtype::F16 && view.shape() == shape).then_some(())?;
    let matrix = view.load(&Device::Cpu).ok()?.to_dtype(DType::F32).ok()?;
    matrix
        .sum_all()
        .ok()?
        .to_scalar::<f32>()
        .ok()?
        .is_finite()
        .then_some(matrix)
}

fn corrupt(cause: impl ToString) -> ModelError {
    ModelError::Corrupt(cause.to_string())
}
