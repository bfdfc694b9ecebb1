//! The stored form of a network: safetensors, with one line of metadata.
//!
//! The line reads `FORMAT ENCODING CRC32`. It is a single entry so that equal weights give equal bytes.
//! The format says how the matrices are used: `v1` sums the rows of a group, and `v2` has them vote.

use std::collections::HashMap;

use candle_core::{Device, Tensor};
use safetensors::SafeTensors;
use safetensors::tensor::{Dtype, TensorView};

use crate::error::tensor_error;
use crate::net::{Net, Summary, layers};
use crate::{ModelError, Shape};

const KEY: &str = "verisim";

pub(crate) fn store(net: &Net, encoding: &str, shape: Shape) -> Result<Vec<u8>, ModelError> {
    let matrices: Vec<_> = net
        .weights()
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
        format!("{} {checksum:08x}", label(net.summary(), encoding)),
    )]);
    safetensors::serialize(views, Some(metadata)).map_err(tensor_error)
}

pub(crate) fn load(bytes: &[u8], encoding: &str, shape: Shape) -> Result<Net, ModelError> {
    let (summary, stated_checksum) = read_header(bytes, encoding)?;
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
    Ok(Net::new(shape, summary, Device::Cpu, weights))
}

/// The kind of summary and the checksum, if the weights are for `encoding`.
fn read_header(bytes: &[u8], encoding: &str) -> Result<(Summary, String), ModelError> {
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(corrupt)?;
    let line = header
        .metadata()
        .as_ref()
        .and_then(|entries| entries.get(KEY)?.rsplit_once(' '));
    let (found, checksum) = line.ok_or_else(|| corrupt("they carry no version"))?;
    for summary in [Summary::Sum, Summary::Votes] {
        if found == label(summary, encoding) {
            return Ok((summary, checksum.to_owned()));
        }
    }
    Err(ModelError::Mismatch {
        found: found.to_owned(),
        wanted: label(Summary::Sum, encoding),
    })
}

fn label(summary: Summary, encoding: &str) -> String {
    match summary {
        Summary::Sum => format!("v1 {encoding}"),
        Summary::Votes => format!("v2 {encoding}"),
    }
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
