//! The sum of integers or bools over some dims, which wraps as PyTorch's does.

use super::prelude::*;
use crate::cpu::{
    simd::combine::Keys,
    walk::{KeyKernel, LanesAre, Tile},
};

/// `x → sums` of an integer `dtype`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct IntegerSum {
    pub dims: DimSet,
    pub dtype: DType,
}

impl Operator for IntegerSum {
    const NAME: &'static str = "integer_sum";
    const PLACEMENT: Placement = Placement::ROW_MAJOR;

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [x] = check::exactly(inputs)?;
        check::dims_of(x, self.dims)?;
        let expected = "of an integer dtype";
        match (x.dtype, self.dtype) {
            (found, _) if found.is_float() => {
                Err(ErrorKind::WrongDType { argument: "self", expected, found })
            }
            (_, found) if !found.is_integer() => {
                Err(ErrorKind::WrongDType { argument: "dtype", expected, found })
            }
            _ => Ok(smallvec![x.reduced(self.dims, self.dtype)]),
        }
    }

    fn value_over_nothing(&self) -> Option<f64> {
        Some(0.0)
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        None
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let repeated = inputs[0].layout().broadcast_among(self.dims);
        let (x, repeats) =
            (inputs[0].first_of(repeated), repeated.extent(inputs[0].shape()) as i64);
        let dtype = x.dtype();
        let bits =
            if dtype.is_signed_integer() { u64::MAX } else { u64::MAX >> (64 - 8 * dtype.size()) }
                as i64;
        let mut nest = Nest::along(self.dims);
        let kernel =
            Forward { bits, repeats, x: nest.input(&x), sums: nest.lane_output(&mut outputs[0]) };
        nest.run_keys(Cost::Stream, kernel);
        Ok(())
    }
}

struct Forward {
    /// Elements are read as signed. This mask takes the sign's extension off those that are not.
    bits: i64,
    /// How many equal elements each one stands for.
    repeats: i64,
    x: In,
    sums: LaneOut,
}

impl Forward {
    /// These loops are simple enough for the compiler to vectorise.
    #[inline(always)]
    fn of_tile<S: Simd, V: Keys<S>>(&self, tile: &mut Tile<'_, S, V>) -> Vec<i64> {
        let ([height, width], lanes_are, bits) = (tile.shape(), tile.lanes_are(), self.bits);
        let mut sums = vec![0i64; tile.lanes()];
        let rows = tile.rows(self.x);
        for row in 0..height {
            let terms = rows(row)[..width].iter().map(|&x| x.into() & bits);
            if lanes_are == LanesAre::Cols {
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum = sum.wrapping_add(term));
            } else {
                let sum = &mut sums[if lanes_are == LanesAre::Rows { row } else { 0 }];
                *sum = terms.fold(*sum, i64::wrapping_add);
            }
        }
        sums
    }
}

impl KeyKernel for Forward {
    fn run<S: Simd, V: Keys<S>>(&self, group: &mut Group<'_, S, V>) {
        let mut sums = group.reduce(
            |tile| {
                tile.simd().vectorize(
                    #[inline(always)]
                    || self.of_tile(tile),
                )
            },
            |a, b| a.into_iter().zip(b).map(|(a, b)| a.wrapping_add(b)).collect(),
        );
        sums.iter_mut().for_each(|sum| *sum = sum.wrapping_mul(self.repeats));
        group.write_integers(self.sums, &sums);
    }
}
