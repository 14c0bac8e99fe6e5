//! The softmaxes. A lane is read once for its sum and once to be written.

use ndarray::{Array, ArrayRef, Dimension};

use super::prelude::*;
use crate::{
    Error, Float,
    array::{layout, run, run_into, source},
    folds::exponentials::{max_and_sum, max_of},
    named,
    shape::wrap_dim,
};

/// Which of the softmaxes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SoftmaxForm {
    /// A lane of only -inf is NaN.
    Plain,
    /// A lane of only -inf is 0.
    Safe,
    /// The logarithm of the plain form.
    Log,
}

/// `x → y` of `dtype`
///
/// PyTorch casts `x` first. The kernel stands in for a cast that [widens](check::widens); any other
/// cast rounds, so the caller makes it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Softmax {
    pub dim: usize,
    pub form: SoftmaxForm,
    pub dtype: DType,
}

/// `grad, y → dx` of `dtype`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SoftmaxBackward {
    pub dim: usize,
    pub form: SoftmaxForm,
    pub dtype: DType,
}

impl Softmax {
    pub fn new(rank: usize, dim: impl Index, form: SoftmaxForm, dtype: DType) -> Checked<Self> {
        Ok(Self { dim: wrap_dim("dim", dim, rank)?, form, dtype })
    }
}

impl Operator for Softmax {
    const NAME: &'static str = "softmax";
    const PLACEMENT: Placement = Placement { order_of: None, in_place: true };

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [x] = check::exactly(inputs)?;
        wrap_dim("dim", self.dim, x.shape.len())?;
        check::float("self", x.dtype)?;
        Ok(smallvec![Spec::new(&x.shape, check::float("dtype", self.dtype)?)])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, inputs: &[Spec], _: &[bool]) -> Option<Gradient> {
        let backward = SoftmaxBackward { dim: self.dim, form: self.form, dtype: inputs[0].dtype };
        Some(Gradient::new(backward, [Saved::ThisOutput], [0]))
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let ([x], [y]) = tensors(inputs, outputs);
        let mut nest = Nest::along(DimSet::one(self.dim));
        let kernel = Forward { form: self.form, x: nest.input(x), y: nest.output(y) };
        nest.run_floats(Cost::Heavy, kernel);
        Ok(())
    }
}

impl Operator for SoftmaxBackward {
    const NAME: &'static str = "softmax_backward";
    const PLACEMENT: Placement = Placement { order_of: None, in_place: true };

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let (Self { dim, form, dtype }, [grad, y]) = (*self, check::exactly(inputs)?);
        check::floats_of_shape("grad", grad, &y.shape)?;
        Softmax { dim, form, dtype }.outputs(&inputs[1..])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        None
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let ([grad, y], [dx]) = tensors(inputs, outputs);
        let mut nest = Nest::along(DimSet::one(self.dim));
        let (y, grad, dx) = (nest.input(y), nest.input(grad), nest.output(dx));
        nest.run_floats(Cost::Heavy, Backward { form: self.form, y, grad, dx });
        Ok(())
    }
}

struct Forward {
    form: SoftmaxForm,
    x: In,
    y: Out,
}

impl FloatKernel for Forward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let (form, x, y) = (self.form, [self.x], [self.y]);
        let if_masked = if form == SoftmaxForm::Safe { 0.0 } else { f64::NAN };
        let inverse = |sum: &Lanes<S, V>| {
            with!(lanewise([sum]), |[sum]| [sum
                .simd_eq(sum.full(0.0))
                .select(sum.full(if_masked), sum.recip())])
        };
        if form != SoftmaxForm::Log
            && let Some(tile) = group.only_tile()
        {
            // The exponentials stay in cache, so each is computed once.
            let [max] = max_of(tile, self.x);
            let terms =
                with!(tile.draft(x, [&max], self.y), |[x], [max]| [(x - max).exp_bounded()]);
            let [sum] = with!(tile.fold(Add, [terms], []), |term, []| term);
            return with!(group.map([terms], inverse(&sum).each_ref(), y), |[term], [scale]| [
                term * scale
            ]);
        }
        let [max, sum] = max_and_sum(group, self.x);
        if form == SoftmaxForm::Log {
            let [shift] = with!(lanewise([&sum]), |[sum]| [sum.ln()]);
            return with!(group.map(x, [&max, &shift], y), |[x], [max, shift]| {
                [x - max - shift]
            });
        }
        let [scale] = inverse(&sum);
        with!(group.map(x, [&max, &scale], y), |[x], [max, scale]| [
            (x - max).exp_bounded() * scale
        ]);
    }
}

struct Backward {
    form: SoftmaxForm,
    y: In,
    grad: In,
    dx: Out,
}

impl FloatKernel for Backward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let Self { form, y, grad, dx } = *self;
        if form == SoftmaxForm::Log {
            let [sum] = with!(group.fold(Add, [grad], []), |grad, []| grad);
            with!(group.map([y, grad], [&sum], [dx]), |[y, grad], [sum]| [y
                .exp_bounded()
                .mul_add(-sum, grad)]);
        } else {
            let [dot] = with!(group.fold(Add, [y, grad], []), |[y, grad], []| [y * grad]);
            with!(group.map([y, grad], [&dot], [dx]), |[y, grad], [dot]| [y * (grad - dot)]);
        }
    }
}

/// `exp(x) / Σ exp(x)` along `dim`. A lane of only -∞ becomes NaN.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::softmax(&array![1.0, f32::NEG_INFINITY, 1.0], 0)?, array![0.5, 0.0, 0.5]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn softmax<T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
) -> Result<Array<T, D>, Error> {
    named("softmax", || normalize(x, dim, SoftmaxForm::Plain))
}

/// `x - ln Σ exp(x)` along `dim`.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let y = ops::log_softmax(&array![3.0f64, 3.0], 0)?;
/// assert!((y[0] + std::f64::consts::LN_2).abs() < 1e-12);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn log_softmax<T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
) -> Result<Array<T, D>, Error> {
    named("log_softmax", || normalize(x, dim, SoftmaxForm::Log))
}

/// As [`softmax`], but a lane of only -∞ becomes 0: a query that may attend to nothing.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::safe_softmax(&array![f32::NEG_INFINITY], 0)?, array![0.0]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn safe_softmax<T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
) -> Result<Array<T, D>, Error> {
    named("safe_softmax", || normalize(x, dim, SoftmaxForm::Safe))
}

/// [`softmax`] of `x` cast to `U`, in one pass. Refuses a `U` that does not hold every `T`.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let y: ndarray::Array1<f64> = ops::softmax_as(&array![1.0f32, 1.0], 0)?;
/// assert_eq!(y, array![0.5, 0.5]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn softmax_as<U: Float, T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
) -> Result<Array<U, D>, Error> {
    named("softmax_as", || normalize(x, dim, SoftmaxForm::Plain))
}

/// [`log_softmax`] of `x` cast to `U`, as in [`softmax_as`].
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let y: ndarray::Array1<f64> = ops::log_softmax_as(&array![3.0f32, 3.0], 0)?;
/// assert!((y[0] + std::f64::consts::LN_2).abs() < 1e-12);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn log_softmax_as<U: Float, T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
) -> Result<Array<U, D>, Error> {
    named("log_softmax_as", || normalize(x, dim, SoftmaxForm::Log))
}

/// [`softmax`] into `out`, which is treated as in [`gelu_out`](crate::gelu_out).
///
/// It stands in for the kernel of ExecuTorch, PyTorch's runtime for embedded devices. Like that, it
/// refuses an `x` or `out` whose dims lie in neither row-major nor channels-last order.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let mut out = array![0.0, 0.0];
/// ops::softmax_out(&array![1.0, 1.0], 0, &mut out)?;
/// assert_eq!(out, array![0.5, 0.5]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn softmax_out<T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
    out: &mut Array<T, D>,
) -> Result<(), Error> {
    named("softmax_out", || normalize_into(x, dim, SoftmaxForm::Plain, out))
}

/// [`log_softmax`] into `out`, by the rules of [`softmax_out`].
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let mut out = array![0.0, 0.0];
/// ops::log_softmax_out(&array![3.0f64, 3.0], 0, &mut out)?;
/// assert!((out[0] + std::f64::consts::LN_2).abs() < 1e-12);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn log_softmax_out<T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
    out: &mut Array<T, D>,
) -> Result<(), Error> {
    named("log_softmax_out", || normalize_into(x, dim, SoftmaxForm::Log, out))
}

fn normalize<T: Float, U: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
    form: SoftmaxForm,
) -> Checked<Array<U, D>> {
    if !check::widens(T::DTYPE, U::DTYPE) {
        return Err(ErrorKind::invalid("dtype", format!("{} or wider", T::DTYPE), U::DTYPE));
    }
    run(Softmax::new(x.ndim(), dim, form, U::DTYPE)?, &[source(x)])
}

fn normalize_into<T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    dim: impl Index,
    form: SoftmaxForm,
    out: &mut Array<T, D>,
) -> Checked<()> {
    let softmax = Softmax::new(x.ndim(), dim, form, T::DTYPE)?;
    check::dim_order("self", &layout(x))?;
    check::dim_order("out", &layout(out))?;
    run_into(softmax, x, out)
}
