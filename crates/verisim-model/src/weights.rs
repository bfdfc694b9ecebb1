//! The stored form of a network: safetensors, with one line of metadata.
//!
//! The line reads `FORMAT ENCODING CRC32`. It is a single entry so that equal weights give equal bytes.

use std::collections::HashMap;

use candle_core::{Device, Tensor};
use safetensors::SafeTensors;
use safetensors::tensor::{Dtype, TensorView};

use crate::error::tensor_error;
use crate::net::layers;
use crate::{ModelError, Shape};

const KEY: &str = "verisim";
const FORMAT: &str = "v1";

pub(crate) fn store(
    weights: &[Tensor],
    encoding: &str,
    shape: Shape,
) -> Result<Vec<u8>, ModelError> {
    let matrices: Vec<_> = weights
        .iter()
        .map(little_endian)
        .collect::<Result<_, _>>()
        .map_err(tensor_error)?;
    let checksum = crc32fast::hash(&matrices.concat());
    let views = layers(shape)
        .into_iter()
        .zip(&matrices)
        .map(|((name, inputs, outputs), bytes)| {
            Ok((
                name,
                TensorView::new(Dtype::F32, vec![inputs, outputs], bytes).map_err(tensor_error)?,
            ))
        });
    let views: Vec<_> = views.collect::<Result<_, ModelError>>()?;
    let metadata = HashMap::from([(
        KEY.to_owned(),
        format!("{FORMAT} {encoding} {checksum:08x}"),
    )]);
    safetensors::serialize(views, Some(metadata)).map_err(tensor_error)
}

pub(crate) fn load(bytes: &[u8], encoding: &str, shape: Shape) -> Result<Vec<Tensor>, ModelError> {
    let stated_checksum = checksum_if_for(bytes, encoding)?;
    let file = SafeTensors::deserialize(bytes).map_err(corrupt)?;
    let (mut checksum, mut weights) = (crc32fast::Hasher::new(), Vec::new());
    for (name, inputs, outputs) in layers(shape) {
        let view = file.tensor(name).map_err(corrupt)?;
        let values: Vec<_> = view
            .data()
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(f32::from_le_bytes)
            .collect();
        if view.dtype() != Dtype::F32
            || view.shape() != [inputs, outputs]
            || !values.iter().all(|x| x.is_finite())
        {
            return Err(corrupt(format!(
                "`{name}` is not {inputs} by {outputs} finite 32-bit floats"
            )));
        }
        checksum.update(view.data());
        weights
            .push(Tensor::from_vec(values, (inputs, outputs), &Device::Cpu).map_err(tensor_error)?);
    }
    if format!("{:08x}", checksum.finalize()) != stated_checksum {
        return Err(corrupt("the checksum does not match"));
    }
    Ok(weights)
}

fn checksum_if_for(bytes: &[u8], encoding: &str) -> Result<String, ModelError> {
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(corrupt)?;
    let line = header
        .metadata()
        .as_ref()
        .and_then(|entries| entries.get(KEY)?.rsplit_once(' '));
    let (found, checksum) = line.ok_or_else(|| corrupt("they carry no version"))?;
    let wanted = format!("{FORMAT} {encoding}");
    if found != wanted {
        return Err(ModelError::Mismatch {
            found: found.to_owned(),
            wanted,
        });
    }
    Ok(checksum.to_owned())
}

fn little_endian(matrix: &Tensor) -> candle_core::Result<Vec<u8>> {
    Ok(matrix
        .flatten_all()?
        .to_vec1()?
        .into_iter()
        .flat_map(f32::to_le_bytes)
        .collect())
}

fn corrupt(cause: impl ToString) -> ModelError {
    ModelError::Corrupt(cause.to_string())
}
