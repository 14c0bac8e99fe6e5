//! Extrema and norms. An empty list of dims means all of them, and `keepdim` leaves each reduced
//! dim in the result with size 1.

use ndarray::{ArrayD, ArrayRef, Dimension};
use num_complex::Complex;

use super::{Outputs, source, spec};
use crate::{
    ALL_DIMS, DType, Element, Error, Float, Index,
    cpu::{Input, Source},
    plan::{
        Checked, Dims, Side, Spec,
        check::{self, Reduction},
        named,
    },
};

/// The greatest element, or NaN if there is one. Refuses an array with no elements.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::max(&array![[1, 7], [4, 3]])?, 7);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn max<T: Element, D: Dimension>(x: &ArrayRef<T, D>) -> Result<T, Error> {
    named("max", || one(x, check::extremum(&spec(x), Side::Max)?).map(only))
}

/// The least element: the counterpart of [`max`].
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::min(&array![[1, 7], [4, 3]])?, 1);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn min<T: Element, D: Dimension>(x: &ArrayRef<T, D>) -> Result<T, Error> {
    named("min", || one(x, check::extremum(&spec(x), Side::Min)?).map(only))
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
    named("amax", || one(x, check::extrema(&spec(x), dims, keepdim, Some(Side::Max))?))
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
    named("amin", || one(x, check::extrema(&spec(x), dims, keepdim, Some(Side::Min))?))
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
    named("aminmax", || two(x, check::extrema(&spec(x), dims, keepdim, None)?))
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

/// `(Σ |x|^p)^(1/p)` over every element, without overflow or underflow on the way.
///
/// `p = 0` counts the elements that are not zero, and `p = ±∞` gives the greatest or least `|x|`.
/// Over no elements it is ∞ for a negative `p`, and otherwise 0.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::norm(&array![3.0, -4.0], 2.0)?, 5.0);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn norm<T: Float, D: Dimension>(x: &ArrayRef<T, D>, p: f64) -> Result<T, Error> {
    named("norm", || one(x, check::norm(&spec(x), p, ALL_DIMS, false, None)?).map(only))
}

/// [`norm`] over `dims`. Refuses a repeated dim.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::norm_dims(&array![[3.0, -4.0]], 1.0, &[1], false)?, array![7.0].into_dyn());
/// # Ok::<(), ops::Error>(())
/// ```
pub fn norm_dims<T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    p: f64,
    dims: &[impl Index],
    keepdim: bool,
) -> Result<ArrayD<T>, Error> {
    named("norm_dims", || one(x, check::norm(&spec(x), p, dims, keepdim, None)?))
}

/// As [`norm_dims`], but a negative or infinite `p` refuses an empty dim, as `torch.linalg` does.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::vector_norm(&array![3.0, -4.0], f64::INFINITY, &[0], true)?[[0]], 4.0);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn vector_norm<T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    p: f64,
    dims: &[impl Index],
    keepdim: bool,
) -> Result<ArrayD<T>, Error> {
    named("vector_norm", || one(x, check::vector_norm(&spec(x), p, dims, keepdim, None)?))
}

/// [`norm_dims`] of complex numbers, which is real.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let x = array![num_complex::Complex::new(3.0, 4.0)];
/// assert_eq!(ops::complex_norm(&x, 2.0, &[0], true)?, array![5.0].into_dyn());
/// # Ok::<(), ops::Error>(())
/// ```
pub fn complex_norm<T: Float, D: Dimension>(
    x: &ArrayRef<Complex<T>, D>,
    p: f64,
    dims: &[impl Index],
    keepdim: bool,
) -> Result<ArrayD<T>, Error> {
    named("complex_norm", || moduli(x, p, dims, keepdim))
}

/// [`complex_norm`] into a complex array, whose imaginary part becomes zero. An `out` of another
/// shape is replaced.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// use num_complex::Complex;
///
/// let mut out = array![Complex::new(9.0, 9.0)].into_dyn();
/// ops::complex_norm_out(&array![Complex::new(3.0, 4.0)], 2.0, &[0], true, &mut out)?;
/// assert_eq!(out[[0]], Complex::new(5.0, 0.0));
/// # Ok::<(), ops::Error>(())
/// ```
pub fn complex_norm_out<T: Float + Default, D: Dimension>(
    x: &ArrayRef<Complex<T>, D>,
    p: f64,
    dims: &[impl Index],
    keepdim: bool,
    out: &mut ArrayD<Complex<T>>,
) -> Result<(), Error> {
    let norms = named("complex_norm_out", || moduli(x, p, dims, keepdim))?;
    let complex = |re| Complex { re, im: T::default() };
    if out.shape() == norms.shape() {
        out.zip_mut_with(&norms, |out, &norm| *out = complex(norm));
    } else {
        *out = norms.mapv(complex);
    }
    Ok(())
}

fn moduli<T: Float, D: Dimension>(
    x: &ArrayRef<Complex<T>, D>,
    p: f64,
    dims: &[impl Index],
    keepdim: bool,
) -> Checked<ArrayD<T>> {
    let part = Spec { shape: Dims::from_slice(x.shape()), dtype: T::DTYPE };
    let Reduction { call, shape } = check::norm(&part, p, dims, keepdim, None)?;
    Ok(Outputs::of(&call, &Input::complex_parts(x).map(Source::Shared))?.shaped(&shape))
}

fn with_indices<T: Element, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: i64,
    keepdim: bool,
    side: Side,
) -> Checked<(ArrayD<T>, ArrayD<i64>)> {
    two(x, check::extremum_dim(&spec(x), Some(dim), keepdim, side, DType::I64)?)
}

fn indices<T: Element, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: Option<i64>,
    keepdim: bool,
    side: Side,
) -> Checked<ArrayD<i64>> {
    Ok(two(x, check::arg_extremum(&spec(x), dim, keepdim, side, DType::I64)?)?.1)
}

fn one<T: Element, D: Dimension>(x: &ArrayRef<T, D>, reduction: Reduction) -> Checked<ArrayD<T>> {
    Ok(Outputs::of(&reduction.call, &[source(x)])?.shaped(&reduction.shape))
}

fn two<T: Element, U: Element, D: Dimension>(
    x: &ArrayRef<T, D>,
    reduction: Reduction,
) -> Checked<(ArrayD<T>, ArrayD<U>)> {
    let mut outputs = Outputs::of(&reduction.call, &[source(x)])?;
    Ok((outputs.shaped(&reduction.shape), outputs.shaped(&reduction.shape)))
}

fn only<T: Copy>(x: ArrayD<T>) -> T {
    *x.first().expect("a full reduction has one element")
}
