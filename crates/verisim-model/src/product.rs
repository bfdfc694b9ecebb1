//! The matrix product, as a candle operation of our own.
//!
//! Unless `RAYON_NUM_THREADS` is set, candle 0.11 reads `/proc/cpuinfo` for every product on the CPU, which
//! takes far longer than one of this size. A library cannot safely set that variable for its caller.

use candle_core::{CpuStorage, CustomOp2, Error, Layout, Result, Shape, Tensor};
use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, ArrayViewMut2, ShapeBuilder};

pub(crate) fn product(left: &Tensor, right: &Tensor) -> Result<Tensor> {
    if left.device().is_cpu() {
        left.apply_op2(right, Product)
    } else {
        left.matmul(right)
    }
}

struct Product;

impl CustomOp2 for Product {
    fn name(&self) -> &'static str {
        "product"
    }

    fn cpu_fwd(
        &self,
        left: &CpuStorage,
        left_layout: &Layout,
        right: &CpuStorage,
        right_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let (left, right) = (view(left, left_layout)?, view(right, right_layout)?);
        if left.ncols() != right.nrows() {
            return Err(Error::msg(format!(
                "cannot multiply {:?} by {:?}",
                left.dim(),
                right.dim()
            )));
        }
        let size = (left.nrows(), right.ncols());
        let mut values = vec![0.0; size.0 * size.1];
        general_mat_mul(
            1.0,
            &left,
            &right,
            0.0,
            &mut ArrayViewMut2::from_shape(size, &mut values).map_err(Error::wrap)?,
        );
        Ok((CpuStorage::F32(values), size.into()))
    }

    fn bwd(
        &self,
        left: &Tensor,
        right: &Tensor,
        _: &Tensor,
        gradient: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let of_left = left
            .track_op()
            .then(|| product(gradient, &right.t()?))
            .transpose()?;
        Ok((of_left, Some(product(&left.t()?, gradient)?)))
    }
}

fn view<'a>(storage: &'a CpuStorage, layout: &Layout) -> Result<ArrayView2<'a, f32>> {
    let shape = layout
        .shape()
        .dims2()?
        .strides((layout.stride()[0], layout.stride()[1]));
    ArrayView2::from_shape(shape, &storage.as_slice()?[layout.start_offset()..])
        .map_err(Error::wrap)
}

#[cfg(test)]
mod tests {
    use candle_core::{Device, Var};

    use super::*;

    #[test]
    fn values_and_gradients_match_candles_own_product() -> Result<()> {
        let left = Var::new(&[[1f32, -2., 3.], [4., 5., -6.]], &Device::Cpu)?;
        let right = Var::new(&[[1f32, 2.], [0., -1.], [3., 1.]], &Device::Cpu)?;
        let outcome = |result: Tensor| -> Result<Vec<Vec<Vec<f32>>>> {
            let gradients = result.sqr()?.sum_all()?.backward()?;
            [Some(&result), gradients.get(&left), gradients.get(&right)]
                .into_iter()
                .flatten()
                .map(Tensor::to_vec2)
                .collect()
        };
        assert_eq!(
            outcome(product(&left, &right)?)?,
            outcome(left.matmul(&right)?)?
        );
        Ok(())
    }
}
