//! Minima and maxima, without their indices.

use ndarray::{ArrayD, ArrayRef, Dimension};

use super::prelude::*;
use crate::{
    ALL_DIMS, Element, Error,
    array::{Reduced, only, source},
    cpu::{
        simd::combine::{BitExtrema, Keys},
        walk::KeyKernel,
    },
    folds::Encoding,
    named,
};

/// Which extremum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Side {
    /// The least.
    Min,
    /// The greatest.
    Max,
}

/// `x → values`; with no side, `x → min, max`. A NaN is the extremum of both sides.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extrema {
    pub dims: DimSet,
    pub side: Option<Side>,
    /// See [`ExtremaBackward`].
    pub nans_tie: bool,
}

/// `grad, x, values → dx`. Ties share the gradient.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExtremaBackward {
    pub dims: DimSet,
    /// Whether NaNs share it too, as in `max`. Otherwise they make it NaN, as in `amax`.
    pub nans_tie: bool,
}

impl Extrema {
    /// `amin` and `amax`; with no side, `aminmax`.
    pub fn new(rank: usize, dims: &[impl Index], side: Option<Side>) -> Checked<Self> {
        Ok(Self { dims: DimSet::to_reduce(dims, rank)?, side, nans_tie: false })
    }

    /// `min.default` and `max.default`.
    pub fn of_all(rank: usize, side: Side) -> Checked<Self> {
        Ok(Self { nans_tie: true, ..Self::new(rank, ALL_DIMS, Some(side))? })
    }

    fn count(&self) -> usize {
        if self.side.is_some() { 1 } else { 2 }
    }
}

/// The one input of an extremum over `dims`, which must have an element in each lane.
pub(super) fn comparable(inputs: &[Spec], dims: DimSet) -> Checked<&Spec> {
    let [x] = check::exactly(inputs)?;
    check::dims_of(x, dims)?;
    check::non_empty(&x.shape, dims)?;
    Ok(x)
}

impl Operator for Extrema {
    const NAME: &'static str = "extrema";
    const PLACEMENT: Placement = Placement::ROW_MAJOR;

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let x = comparable(inputs, self.dims)?;
        Ok(smallvec![x.reduced(self.dims, x.dtype); self.count()])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        let backward = ExtremaBackward { dims: self.dims, nans_tie: self.nans_tie };
        let each = Gradient::new(backward, [Saved::Input(0), Saved::ThisOutput], [0]);
        Some(Gradient { outputs: self.count(), ..each })
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let (x, _) = &inputs[0].without_repeats(self.dims);
        let mut nest = Nest::along(self.dims);
        let (encoding, x) = (Encoding::of(x.dtype()), nest.input(x));
        let mut outputs = outputs.iter_mut();
        let mut unless = |side| (self.side != Some(side)).then(|| outputs.next()).flatten();
        let min = unless(Side::Max).map(|min| nest.lane_output(min));
        let max = unless(Side::Min).map(|max| nest.lane_output(max));
        nest.run_keys(Cost::Stream, Forward { encoding, x, min, max });
        Ok(())
    }
}

impl Operator for ExtremaBackward {
    const NAME: &'static str = "extrema_backward";
    const PLACEMENT: Placement = Placement { order_of: Some(1), in_place: false };

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [grad, x, values] = check::exactly(inputs)?;
        let reduced = self.dims.collapse(&comparable(&inputs[1..2], self.dims)?.shape);
        check::float("self", x.dtype)?;
        check::floats_of_shape("grad", grad, &reduced)?;
        check::floats_of_shape("values", values, &reduced)?;
        Ok(smallvec![x.clone()])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        None
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let ([grad, x, values], [dx]) = tensors(inputs, outputs);
        let mut nest = Nest::along(self.dims);
        let [x, grad, values] = [x, grad, values].map(|x| nest.input(x));
        let kernel = Backward { nans_tie: self.nans_tie, x, grad, values, dx: nest.output(dx) };
        nest.run_floats(Cost::Light, kernel);
        Ok(())
    }
}

/// Every dtype is compared as signed integers, so halves need no conversion.
struct Forward {
    encoding: Encoding,
    x: In,
    min: Option<LaneOut>,
    max: Option<LaneOut>,
}

impl KeyKernel for Forward {
    fn run<S: Simd, V: Keys<S>>(&self, group: &mut Group<'_, S, V>) {
        let Encoding { sign, bias, infinity } = self.encoding;
        let extrema =
            with!(group.fold(BitExtrema, [self.x], []), move |[x], []| [x ^ x.full(bias); 3]);
        let [min, max] = with!(lanewise(extrema.each_ref()), |[least, greatest, unsigned]| {
            let Some(infinity) = infinity else {
                return [least ^ least.full(bias), greatest ^ least.full(bias)];
            };
            // `BitExtrema` tells why these are the least and the greatest float.
            let (zero, size) = (least.full(0), least.full(!sign));
            let min = unsigned.simd_lt(zero).select(unsigned, least);
            let max = greatest.simd_lt(zero).select(least, greatest);
            let nan = (min & size).max(max & size).simd_gt(least.full(infinity));
            [nan.select(size, min), nan.select(size, max)]
        });
        for (slot, values) in [(self.min, min), (self.max, max)] {
            if let Some(slot) = slot {
                group.write(slot, &values);
            }
        }
    }
}

struct Backward {
    nans_tie: bool,
    x: In,
    grad: In,
    values: In,
    dx: Out,
}

impl FloatKernel for Backward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        #[inline(always)]
        fn ties<S: Simd, V: Floats<S>>(x: V, extremum: V) -> V::Mask {
            x.simd_eq(extremum) | (x.is_nan() & extremum.is_nan())
        }
        let (grad, extremum) = (group.read(self.grad), group.read(self.values));
        let [count] = with!(group.fold(Add, [self.x], [&extremum]), |[x], [extremum]| {
            [ties(x, extremum).select(x.full(1.0), x.full(0.0))]
        });
        // PyTorch fills by the mask in `max`, but multiplies by it in `amax`, where no NaN ties.
        let [share, others] =
            with!(lanewise([&grad, &count, &extremum]), |[grad, count, extremum]| {
                let (share, zero) = (grad / count, grad.full(0.0));
                if self.nans_tie {
                    return [share, zero];
                }
                let share = extremum.is_nan().select(extremum, share);
                [share, share * zero]
            });
        let values = [&extremum, &share, &others];
        with!(group.map([self.x], values, [self.dx]), |[x], [extremum, share, others]| {
            [ties(x, extremum).select(share, others)]
        });
    }
}

/// The greatest element, or NaN if any element is NaN. Refuses an array with no elements.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::max(&array![[1, 7], [4, 3]])?, 7);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn max<T: Element, D: Dimension>(x: &ArrayRef<T, D>) -> Result<T, Error> {
    named("max", || Ok(only(reduce(x, Extrema::of_all(x.ndim(), Side::Max)?, false)?.take())))
}

/// The least element: the counterpart of [`max`].
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::min(&array![[1, 7], [4, 3]])?, 1);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn min<T: Element, D: Dimension>(x: &ArrayRef<T, D>) -> Result<T, Error> {
    named("min", || Ok(only(reduce(x, Extrema::of_all(x.ndim(), Side::Min)?, false)?.take())))
}

/// The greatest values over `dims`; [`ALL_DIMS`] is every dim. Refuses an empty or repeated dim.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::amax(&array![[1, 7], [4, 3]], &[0], false)?, array![4, 7].into_dyn());
/// # Ok::<(), ops::Error>(())
/// ```
pub fn amax<T: Element, D: Dimension>(
    x: &ArrayRef<T, D>,
    dims: &[impl Index],
    keepdim: bool,
) -> Result<ArrayD<T>, Error> {
    named("amax", || Ok(reduce(x, Extrema::new(x.ndim(), dims, Some(Side::Max))?, keepdim)?.take()))
}

/// The least values over `dims`: the counterpart of [`amax`].
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::amin(&array![[1, 7], [4, 3]], ops::ALL_DIMS, true)?, array![[1]].into_dyn());
/// # Ok::<(), ops::Error>(())
/// ```
pub fn amin<T: Element, D: Dimension>(
    x: &ArrayRef<T, D>,
    dims: &[impl Index],
    keepdim: bool,
) -> Result<ArrayD<T>, Error> {
    named("amin", || Ok(reduce(x, Extrema::new(x.ndim(), dims, Some(Side::Min))?, keepdim)?.take()))
}

/// [`amin`] and [`amax`] in one pass.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let (min, max) = ops::aminmax(&array![4, 1, 7], &[0], true)?;
/// assert_eq!((min[[0]], max[[0]]), (1, 7));
/// # Ok::<(), ops::Error>(())
/// ```
pub fn aminmax<T: Element, D: Dimension>(
    x: &ArrayRef<T, D>,
    dims: &[impl Index],
    keepdim: bool,
) -> Result<(ArrayD<T>, ArrayD<T>), Error> {
    named("aminmax", || {
        let mut results = reduce(x, Extrema::new(x.ndim(), dims, None)?, keepdim)?;
        Ok((results.take(), results.take()))
    })
}

fn reduce<T: Element, D: Dimension>(
    x: &ArrayRef<T, D>,
    extrema: Extrema,
    keepdim: bool,
) -> Checked<Reduced> {
    Reduced::new(extrema, &[source(x)], extrema.dims, keepdim)
}
