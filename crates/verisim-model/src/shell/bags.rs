//! Sums of rows of a table, as one candle operation. Selecting and then adding would copy every row twice.

use std::sync::Arc;

use candle_core::{CpuStorage, CustomOp1, Error, Layout, Result, Shape, Tensor};

/// Lists of row numbers, end to end.
#[derive(Clone, Debug, Default)]
pub(super) struct Bags {
    /// Each member's bag, and its row of the table.
    members: Vec<(u32, u32)>,
    count: u32,
}

impl Bags {
    pub(super) fn push(&mut self, rows: impl Iterator<Item = u32>) {
        self.members.extend(rows.map(|row| (self.count, row)));
        self.count += 1;
    }

    pub(super) fn len(&self) -> u32 {
        self.count
    }

    /// One row for each bag. `table` is contiguous, and has every row that a bag names.
    pub(super) fn sums(self, table: &Tensor) -> Result<Tensor> {
        table.apply_op1_arc(Arc::new(Box::new(self)))
    }
}

impl CustomOp1 for Bags {
    fn name(&self) -> &'static str {
        "bags"
    }

    fn cpu_fwd(&self, table: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let (start, end) = layout
            .contiguous_offsets()
            .ok_or_else(|| Error::msg("the table has gaps"))?;
        let shape = (self.count as usize, layout.shape().dims2()?.1);
        let sums = gather(
            &table.as_slice()?[start..end],
            self.members.iter().copied(),
            shape,
        );
        Ok((CpuStorage::F32(sums), shape.into()))
    }

    fn bwd(&self, table: &Tensor, _: &Tensor, gradient: &Tensor) -> Result<Option<Tensor>> {
        let reversed = self.members.iter().map(|&(bag, row)| (row, bag));
        let sums = gather(
            &gradient.flatten_all()?.to_vec1()?,
            reversed,
            table.dims2()?,
        );
        Tensor::from_vec(sums, table.shape(), table.device()).map(Some)
    }
}

/// Adds, for each pair, the second's row of `source` to the first's row of the result.
fn gather(
    source: &[f32],
    pairs: impl Iterator<Item = (u32, u32)>,
    (rows, width): (usize, usize),
) -> Vec<f32> {
    let mut sums = vec![0.0; rows * width];
    for (to, from) in pairs {
        let (to, from) = (
            &mut sums[to as usize * width..][..width],
            &source[from as usize * width..][..width],
        );
        to.iter_mut()
            .zip(from)
            .for_each(|(sum, value)| *sum += value);
    }
    sums
}

#[cfg(test)]
mod tests {
    use candle_core::{Device, Var};

    use super::*;

    #[test]
    fn values_and_gradients_match_a_product_with_the_members() -> Result<()> {
        let table = Var::new(&[[1f32, -2.], [4., 5.], [0.5, 3.]], &Device::Cpu)?;
        let mut bags = Bags::default();
        [&[0, 2][..], &[], &[2]]
            .iter()
            .for_each(|rows| bags.push(rows.iter().copied()));
        let members = Tensor::new(&[[1f32, 0., 1.], [0., 0., 0.], [0., 0., 1.]], &Device::Cpu)?;
        let outcome = |sums: Tensor| -> Result<Vec<Vec<Vec<f32>>>> {
            let gradients = sums.sqr()?.sum_all()?.backward()?;
            [Some(&sums), gradients.get(&table)]
                .into_iter()
                .flatten()
                .map(Tensor::to_vec2)
                .collect()
        };
        assert_eq!(
            outcome(bags.sums(&table)?)?,
            outcome(members.matmul(&table)?)?
        );
        Ok(())
    }
}
