//! An extremum with its index, and the gradient that goes back to that index.

use ndarray::{ArrayD, ArrayRef, Dimension};

use super::{
    extrema::{Side, comparable},
    prelude::*,
};
use crate::{
    Element, Error,
    array::{Reduced, only, source, spec},
    cpu::{simd::combine::Keys, walk::KeyKernel},
    folds::{Encoding, first_extremum},
    named,
    shape::{Layout, existing_dim},
};

/// `x → values, indices` of dtype `index`, which count row-major over `dims`. Of equal values, and
/// of NaNs, the first is taken.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ArgExtremum {
    pub dims: DimSet,
    pub side: Side,
    pub index: DType,
}

/// `grad, indices → dx`, which has `len` along `dim` and is zero but at the indices
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scatter {
    pub dim: usize,
    pub len: usize,
}

impl ArgExtremum {
    /// `min.dim` and `max.dim`; with no dim, over every element. The indices have dtype `index`, or a
    /// wider one where they need it.
    pub fn new(shape: &[usize], dim: Option<i64>, side: Side, index: DType) -> Checked<Self> {
        let dims = DimSet::to_reduce(dim.as_slice(), shape.len())?;
        let holds = |index: &DType| index.can_index(dims.extent(shape));
        let index = [index, DType::I32].into_iter().find(holds).unwrap_or(DType::I64);
        Ok(Self { dims, side, index })
    }

    /// `argmin` and `argmax`: as [`new`](Self::new), but PyTorch refuses bool.
    pub fn for_indices(x: &Spec, dim: Option<i64>, side: Side, index: DType) -> Checked<Self> {
        if x.dtype == DType::Bool {
            let (argument, expected) = ("self", "of a numeric dtype");
            return Err(ErrorKind::WrongDType { argument, expected, found: x.dtype });
        }
        Self::new(&x.shape, dim, side, index)
    }
}

fn integer(argument: &'static str, dtype: DType) -> Checked<DType> {
    let refusal =
        || ErrorKind::WrongDType { argument, expected: "of an integer dtype", found: dtype };
    dtype.is_integer().then_some(dtype).ok_or_else(refusal)
}

impl Operator for ArgExtremum {
    const NAME: &'static str = "arg_extremum";
    const PLACEMENT: Placement = Placement::ROW_MAJOR;

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let x = comparable(inputs, self.dims)?;
        let index = integer("indices", self.index)?;
        Ok(smallvec![x.reduced(self.dims, x.dtype), x.reduced(self.dims, index)])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, inputs: &[Spec], _: &[bool]) -> Option<Gradient> {
        // Only argmin and argmax reduce several dims, and they drop the values.
        let dim = self.dims.iter().next().filter(|&dim| self.dims == DimSet::one(dim))?;
        let scatter = Scatter { dim, len: self.dims.extent(&inputs[0].shape) };
        Some(Gradient::new(scatter, [Saved::Output(1)], [0]))
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let ([x], [values, indices]) = tensors(inputs, outputs);
        let mut counting = Layout::counting(x.shape(), self.dims);
        // The first of some repeats wins, but those that are skipped still count in later indices.
        let (x, _) = &x.without_repeats(self.dims);
        for (counted, &size) in counting.shape.iter_mut().zip(x.shape()) {
            *counted = size.min(*counted);
        }
        let mut nest = Nest::along(self.dims);
        let kernel = Forward {
            side: self.side,
            encoding: Encoding::of(x.dtype()),
            x: nest.input(x),
            values: nest.lane_output(values),
            indices: nest.lane_output(indices),
            positions: nest.positions(&counting),
        };
        nest.run_keys(Cost::Stream, kernel);
        Ok(())
    }
}

impl Operator for Scatter {
    const NAME: &'static str = "scatter";
    const PLACEMENT: Placement = Placement::ROW_MAJOR;

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [grad, indices] = check::exactly(inputs)?;
        let mut dx = Spec::new(&grad.shape, check::float("grad", grad.dtype)?);
        dx.shape[existing_dim(&grad.shape, self.dim)?] = self.len;
        let reduced = DimSet::one(self.dim).collapse(&dx.shape);
        check::matching("grad", grad, &reduced, dx.dtype)?;
        check::matching("indices", indices, &reduced, integer("indices", indices.dtype)?)?;
        Ok(smallvec![dx])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        None
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let ([grad, indices], [dx]) = tensors(inputs, outputs);
        moves::scatter(self.dim, grad, indices, dx)
    }
}

struct Forward {
    side: Side,
    encoding: Encoding,
    x: In,
    values: LaneOut,
    indices: LaneOut,
    positions: In,
}

impl KeyKernel for Forward {
    fn run<S: Simd, V: Keys<S>>(&self, group: &mut Group<'_, S, V>) {
        let (values, indices) =
            first_extremum(group, self.x, self.positions, self.side, self.encoding);
        group.write(self.values, &values);
        group.write_integers(self.indices, &indices);
    }
}

/// The greatest values along `dim`, and their indices.
///
/// NaN beats every number, -0 equals +0, and the first of equals is taken. Refuses an empty dim.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let (values, indices) = ops::max_dim(&array![[1, 7, 7]], 1, false)?;
/// assert_eq!((values[[0]], indices[[0]]), (7, 1));
/// # Ok::<(), ops::Error>(())
/// ```
pub fn max_dim<T: Element, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
    keepdim: bool,
) -> Result<(ArrayD<T>, ArrayD<i64>), Error> {
    named("max_dim", || with_indices(x, dim.to_i64(), keepdim, Side::Max))
}

/// The least values along `dim`, and their indices: the counterpart of [`max_dim`].
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let (values, indices) = ops::min_dim(&array![2.0, f64::NAN, 1.0], 0, true)?;
/// assert!(values[[0]].is_nan() && indices[[0]] == 1);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn min_dim<T: Element, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
    keepdim: bool,
) -> Result<(ArrayD<T>, ArrayD<i64>), Error> {
    named("min_dim", || with_indices(x, dim.to_i64(), keepdim, Side::Min))
}

/// The indices of [`max_dim`]. Refuses bool.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::argmax(&array![[1, 7], [4, 3]], -1, false)?, array![1, 0].into_dyn());
/// # Ok::<(), ops::Error>(())
/// ```
pub fn argmax<T: Element, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
    keepdim: bool,
) -> Result<ArrayD<i64>, Error> {
    named("argmax", || indices(x, Some(dim.to_i64()), keepdim, Side::Max))
}

/// The indices of [`min_dim`]. Refuses bool.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::argmin(&array![[1, 7], [4, 3]], -1, false)?, array![0, 1].into_dyn());
/// # Ok::<(), ops::Error>(())
/// ```
pub fn argmin<T: Element, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
    keepdim: bool,
) -> Result<ArrayD<i64>, Error> {
    named("argmin", || indices(x, Some(dim.to_i64()), keepdim, Side::Min))
}

/// [`argmax`] over every element, counted in row-major order.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::argmax_all(&array![[1, 3], [7, 4]])?, 2);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn argmax_all<T: Element, D: Dimension>(x: &ArrayRef<T, D>) -> Result<i64, Error> {
    named("argmax_all", || indices(x, None, false, Side::Max).map(only))
}

/// [`argmin`] over every element, counted in row-major order.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::argmin_all(&array![[4, 3], [7, 1]])?, 3);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn argmin_all<T: Element, D: Dimension>(x: &ArrayRef<T, D>) -> Result<i64, Error> {
    named("argmin_all", || indices(x, None, false, Side::Min).map(only))
}

fn with_indices<T: Element, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: i64,
    keepdim: bool,
    side: Side,
) -> Checked<(ArrayD<T>, ArrayD<i64>)> {
    let operator = ArgExtremum::new(x.shape(), Some(dim), side, DType::I64)?;
    let mut results = Reduced::new(operator, &[source(x)], operator.dims, keepdim)?;
    Ok((results.take(), results.take()))
}

fn indices<T: Element, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: Option<i64>,
    keepdim: bool,
    side: Side,
) -> Checked<ArrayD<i64>> {
    let operator = ArgExtremum::for_indices(&spec(x), dim, side, DType::I64)?;
    let mut results = Reduced::new(operator, &[source(x)], operator.dims, keepdim)?;
    let _values = results.take::<T>();
    Ok(results.take())
}
