//! The p-norms of real and complex tensors, safe from overflow and underflow.

mod kernel;

use ndarray::{ArrayD, ArrayRef, Dimension};
use num_complex::Complex;

use super::prelude::*;
use crate::{
    ALL_DIMS, Error, Float,
    array::{Reduced, only, source, spec},
    cpu::Source,
    named,
};

/// `re, [im] → norm` of `dtype`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Norm {
    pub dims: DimSet,
    pub p: f64,
    pub dtype: DType,
}

/// `grad, re, [im] → d_re, [d_im]`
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

    /// `linalg_vector_norm`: the same, but a negative or infinite `p` refuses an empty dim.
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

/// Checks `re, [im]`, which must agree in shape and dtype, and gives `re`.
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
            (&[x], [norm]) => kernel::forward(self, [x], norm),
            (&[re, im], [norm]) => kernel::forward(self, [re, im], norm),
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
            (&[grad, x], [dx]) => kernel::backward(self, grad, [x], [dx]),
            (&[grad, re, im], [d_re, d_im]) => kernel::backward(self, grad, [re, im], [d_re, d_im]),
            _ => unreachable!("the rule has counted the tensors"),
        }
        Ok(())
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
