//! The p-norms of real and complex tensors, safe from overflow and underflow.

use ndarray::{ArrayD, ArrayRef, Dimension};
use num_complex::Complex;

use super::prelude::*;
use crate::{
    ALL_DIMS, Error, Float,
    array::{Reduced, only, source, spec},
    cpu::Source,
    folds::{
        powers::{finite, ln_ratio, magnitude, pivot, powers, square},
        squares::{balanced, in_range},
    },
    named,
};

/// `re, [im] → norm` of `dtype`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Norm {
    pub dims: DimSet,
    pub p: f64,
    pub dtype: DType,
}

/// `grad, re, [im] → dre, [dim]`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct NormBackward {
    pub dims: DimSet,
    pub p: f64,
}

impl Norm {
    /// `norm`. `x` may be complex, and so must `dtype` then be.
    pub fn new(x: &Spec, p: f64, dims: &[impl Index], dtype: Option<DType>) -> Checked<Self> {
        let is_real = |dtype: DType| dtype == dtype.real();
        let dtype = dtype.unwrap_or(x.dtype);
        if is_real(dtype) != is_real(x.dtype) {
            return Err(unfit_dtype(x.dtype, dtype));
        }
        Ok(Self { dims: DimSet::to_reduce(dims, x.shape.len())?, p, dtype: dtype.real() })
    }

    /// `linalg_vector_norm`: the same, but orders with no identity refuse an empty dim.
    pub fn linalg(x: &Spec, p: f64, dims: &[impl Index], dtype: Option<DType>) -> Checked<Self> {
        let norm = Self::new(x, p, dims, dtype)?;
        if p < 0.0 || p == f64::INFINITY {
            check::non_empty(&x.shape, norm.dims)?;
        }
        Ok(norm)
    }
}

fn unfit_dtype(x: DType, dtype: DType) -> ErrorKind {
    ErrorKind::invalid("dtype", format!("{x} or a wider dtype of its kind"), dtype)
}

/// The real part, of one or two parts that are alike.
fn real_part(parts: &[Spec], dims: DimSet) -> Checked<&Spec> {
    let ([re] | [re, _]) = parts else {
        return Err(check::wrong_count("one for each part", parts));
    };
    if !re.dtype.is_float() {
        let (argument, expected) = ("self", "of a float or complex dtype");
        return Err(ErrorKind::WrongDType { argument, expected, found: re.dtype });
    }
    parts[1..].iter().try_for_each(|im| check::matching("imag", im, &re.shape, re.dtype))?;
    check::dims_of(re, dims)?;
    Ok(re)
}

impl Operator for Norm {
    const NAME: &'static str = "norm";
    const PLACEMENT: Placement = Placement::ROW_MAJOR;

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let re = real_part(inputs, self.dims)?;
        if !check::widens(re.dtype, self.dtype) {
            return Err(unfit_dtype(re.dtype, self.dtype));
        }
        Ok(smallvec![re.reduced(self.dims, self.dtype)])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        Some(if self.p < 0.0 { f64::INFINITY } else { 0.0 })
    }

    fn gradient(&self, inputs: &[Spec], _: &[bool]) -> Option<Gradient> {
        let (backward, parts) = (NormBackward { dims: self.dims, p: self.p }, 0..inputs.len());
        Some(Gradient::new(backward, parts.clone().map(Saved::Input), parts))
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        match (inputs, outputs) {
            (&[x], [norm]) => forward(self, [x], norm),
            (&[re, im], [norm]) => forward(self, [re, im], norm),
            _ => unreachable!("the rule has counted the tensors"),
        }
        Ok(())
    }
}

impl Operator for NormBackward {
    const NAME: &'static str = "norm_backward";
    const PLACEMENT: Placement = Placement { order_of: Some(1), in_place: false };

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [grad, parts @ ..] = inputs else { return Err(check::wrong_count("2 or 3", inputs)) };
        let reduced = self.dims.collapse(&real_part(parts, self.dims)?.shape);
        check::floats_of_shape("grad", grad, &reduced)?;
        Ok(parts.iter().cloned().collect())
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        None
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        match (inputs, outputs) {
            (_, outputs) if self.p == 0.0 => outputs.iter_mut().for_each(|dx| moves::fill(dx, 0.0)),
            (&[grad, x], [dx]) => backward(self, grad, [x], [dx]),
            (&[grad, re, im], [dre, dim]) => backward(self, grad, [re, im], [dre, dim]),
            _ => unreachable!("the rule has counted the tensors"),
        }
        Ok(())
    }
}

fn forward<const N: usize>(
    &Norm { dims, p, .. }: &Norm,
    parts: [&Input<'_>; N],
    norm: &mut Output<'_>,
) {
    let repeated = parts.iter().fold(dims, |dims, part| part.layout().broadcast_among(dims));
    let repeats = repeated.extent(parts[0].shape()) as f64;
    let distinct = (repeats > 1.0).then(|| parts.map(|part| part.first_of(repeated)));
    let (mut nest, cost) = nest_for(dims, p, Cost::Stream);
    let x = distinct.as_ref().map_or(parts, <[_; N]>::each_ref).map(|part| nest.input(part));
    let kernel = Forward { p, repeats, x, norm: nest.lane_output(norm) };
    nest.run_floats(cost, kernel);
}

fn backward<const N: usize>(
    &NormBackward { dims, p }: &NormBackward,
    grad: &Input<'_>,
    parts: [&Input<'_>; N],
    outputs: [&mut Output<'_>; N],
) {
    let (mut nest, cost) = nest_for(dims, p, Cost::Light);
    let (x, grad) = (parts.map(|part| nest.input(part)), nest.input(grad));
    let dx = outputs.map(|dx| nest.output(dx));
    nest.run_floats(cost, Backward { p, x, grad, dx });
}

/// `simple` is the cost of the orders that need no exponential.
fn nest_for<'a>(dims: DimSet, p: f64, simple: Cost) -> (Nest<'a>, Cost) {
    let mut nest = Nest::along(dims);
    if p != 0.0 && p.abs() < 1.0 {
        // The last root multiplies the sum's rounding error by `1 / p`.
        nest.compute_in_f64();
    }
    (nest, if p.is_infinite() || [0.0, 1.0, 2.0].contains(&p) { simple } else { Cost::Heavy })
}

/// `[sum of |scale x|², scale]`.
fn squares<S: Simd, V: Floats<S>, const N: usize>(
    group: &mut Group<'_, S, V>,
    x: [In; N],
) -> [Lanes<S, V>; 2] {
    let [sum] = with!(group.fold_simple(Add, x), |x, []| [square(x, x[0].full(1.0))]);
    in_range(group, sum, 0.0, |group, scale| {
        with!(group.fold(Add, x, [scale]), |x, [scale]| [square(x, scale)])
    })
}

/// `factor x / |x|`. The direction of zero is zero, and so is that of a real NaN, as in PyTorch.
#[inline(always)]
fn along<S: Simd, V: Floats<S>, const N: usize>(mut x: [V; N], magnitude: V, factor: V) -> [V; N] {
    let zero = factor.full(0.0);
    for part in &mut x {
        let direction = match N {
            1 => magnitude.simd_gt(zero).select(factor.full(1.0).copysign(*part), zero),
            _ => magnitude.simd_eq(zero).select(zero, *part / magnitude),
        };
        *part = direction * factor;
    }
    x
}

/// An element has `N` parts: one if it is real, two if it is complex.
struct Forward<const N: usize> {
    p: f64,
    /// How many equal elements each one stands for.
    repeats: f64,
    x: [In; N],
    norm: LaneOut,
}

impl<const N: usize> FloatKernel for Forward<N> {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let Self { p, repeats, x, .. } = *self;
        let [norm] = if p == 2.0 {
            let [sum, scale] = squares(group, x);
            with!(lanewise([&sum, &scale]), |[sum, scale]| [
                sum.sqrt() * sum.full(repeats.sqrt()) / scale
            ])
        } else if p.is_infinite() {
            [pivot(group, x, p)]
        } else if p == 0.0 || p == 1.0 {
            let [sum] = if p == 0.0 {
                with!(group.fold(Add, x, []), |x, []| {
                    let zero = x[0].full(0.0);
                    [(x[0].simd_eq(zero) & x[N - 1].simd_eq(zero)).select(zero, zero.full(1.0))]
                })
            } else {
                with!(group.fold_simple(Add, x), |x, []| [magnitude(x)])
            };
            with!(lanewise([&sum]), |[sum]| [sum * sum.full(repeats)])
        } else {
            let [pivot, _, _, ln_sum] = powers(group, x, p, repeats);
            with!(lanewise([&pivot, &ln_sum]), |[pivot, ln_sum]| {
                // In two factors, since the whole root can be out of range when the norm is not.
                let root = (ln_sum / pivot.full(p)).exp_half();
                [pivot * root * root]
            })
        };
        group.write(self.norm, &norm);
    }
}

struct Backward<const N: usize> {
    p: f64,
    x: [In; N],
    grad: In,
    dx: [Out; N],
}

impl<const N: usize> FloatKernel for Backward<N> {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let Self { p, x, dx, .. } = *self;
        let grad = group.read(self.grad);
        if p == 1.0 {
            with!(group.map(x, [&grad], dx), |x, [grad]| along(x, magnitude(x), grad));
        } else if p == 2.0 {
            let [sum, scale] = squares(group, x);
            let [a, b] = with!(lanewise([&sum, &scale]), |[sum, scale]| {
                balanced(scale, sum.simd_eq(sum.full(0.0)).select(sum, sum.sqrt().recip()))
            });
            with!(group.map(x, [&a, &b, &grad], dx), |mut x, [a, b, grad]| {
                for part in &mut x {
                    *part = *part * a * b * grad;
                }
                x
            });
        } else if p.is_infinite() {
            #[inline(always)]
            fn ties<S: Simd, V: Floats<S>>(magnitude: V, norm: V) -> V {
                (magnitude.simd_eq(norm) | magnitude.is_nan())
                    .select(norm.full(1.0), norm.full(0.0))
            }
            let norm = pivot(group, x, p);
            let [count] =
                with!(group.fold(Add, x, [&norm]), |x, [norm]| [ties(magnitude(x), norm)]);
            let [share] = with!(lanewise([&grad, &count]), |[grad, count]| [grad / count]);
            with!(group.map(x, [&norm, &share], dx), |x, [norm, share]| {
                let magnitude = magnitude(x);
                along(x, magnitude, ties(magnitude, norm) * share)
            });
        } else {
            let [pivot, k, f, ln_sum] = powers(group, x, p, 1.0);
            let p = finite(p);
            // Above 1, PyTorch gives a lane of zeros no gradient, even from an infinite one.
            let [grad] = with!(lanewise([&pivot, &grad]), |[pivot, grad]| {
                [if p > 1.0 { pivot.simd_eq(pivot.full(0.0)).select(pivot, grad) } else { grad }]
            });
            // `(|x| / norm)^(p - 1)`, where the norm is `pivot sum^(1 / p)`.
            with!(group.map(x, [&k, &f, &ln_sum, &grad], dx), |x, [k, f, ln_sum, grad]| {
                let magnitude = magnitude(x);
                let shift = ln_sum * k.full((1.0 - p) / p);
                let root = ln_ratio(magnitude, k, f).mul_add(k.full(p - 1.0), shift).exp_half();
                // A zero has no gradient, unless PyTorch's other factor `norm^(1 - p)` is not finite.
                let finite = (k * k.full((1.0 - p).signum())).simd_lt(k.full(f64::INFINITY))
                    | k.simd_lt(k.full(0.0));
                let at_zero = magnitude.simd_eq(k.full(0.0)) & finite;
                along(x, magnitude, at_zero.select(magnitude * grad, root * grad * root))
            });
        }
    }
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
    named("norm", || reduce(x, Norm::new(&spec(x), p, ALL_DIMS, None)?, false).map(only))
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
    named("norm_dims", || reduce(x, Norm::new(&spec(x), p, dims, None)?, keepdim))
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
    named("vector_norm", || reduce(x, Norm::linalg(&spec(x), p, dims, None)?, keepdim))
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
    let norm = Norm::new(&Spec::new(x.shape(), T::DTYPE), p, dims, None)?;
    let parts = Input::complex_parts(x).map(Source::Shared);
    Ok(Reduced::new(norm, &parts, norm.dims, keepdim)?.take())
}

fn reduce<T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    norm: Norm,
    keepdim: bool,
) -> Checked<ArrayD<T>> {
    Ok(Reduced::new(norm, &[source(x)], norm.dims, keepdim)?.take())
}
