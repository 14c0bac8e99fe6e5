//! Functions of one element: `gelu` and `silu`.

use std::str::FromStr;

use ndarray::{Array, ArrayRef, Dimension};

use super::prelude::*;
use crate::{
    Error, Float,
    array::{run, run_into, source},
    named,
    series::{GELU_CUBIC, GELU_LINEAR},
};

/// Which form of GELU to compute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Approximate {
    /// `x Φ(x)`, by the error function.
    #[default]
    None,
    /// `x (1 + tanh(√(2/π) (x + 0.044715 x³))) / 2`.
    Tanh,
}

impl FromStr for Approximate {
    type Err = ErrorKind;

    fn from_str(word: &str) -> Checked<Self> {
        match word {
            "none" => Ok(Self::None),
            "tanh" => Ok(Self::Tanh),
            _ => Err(ErrorKind::invalid("approximate", r#""none" or "tanh""#, format!("{word:?}"))),
        }
    }
}

/// A function of one element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Activation {
    /// `1 / (1 + e^-x)`.
    Sigmoid,
    /// `x sigmoid(x)`.
    Silu,
    /// See [`Approximate::None`].
    Gelu,
    /// See [`Approximate::Tanh`].
    GeluTanh,
}

impl From<Approximate> for Activation {
    fn from(approximate: Approximate) -> Self {
        match approximate {
            Approximate::None => Self::Gelu,
            Approximate::Tanh => Self::GeluTanh,
        }
    }
}

/// `x → f(x)`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Activate(pub Activation);

/// `grad, x → dx`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActivateBackward(pub Activation);

impl Operator for Activate {
    const NAME: &'static str = "activate";
    const PLACEMENT: Placement = Placement { order_of: Some(0), in_place: true };

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [x] = check::exactly(inputs)?;
        check::float("self", x.dtype)?;
        Ok(smallvec![x.clone()])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        Some(Gradient::new(ActivateBackward(self.0), [Saved::Input(0)], [0]).recomputed())
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let ([x], [y]) = tensors(inputs, outputs);
        moves::tabulated(x, y, |x, y| {
            let mut nest = Nest::elementwise();
            let kernel = Forward { f: self.0, x: nest.input(x), y: nest.output(y) };
            nest.run_floats(Cost::Heavy, kernel);
        });
        Ok(())
    }
}

impl Operator for ActivateBackward {
    const NAME: &'static str = "activate_backward";
    const PLACEMENT: Placement = Placement { order_of: Some(1), in_place: true };

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [grad, x] = check::exactly(inputs)?;
        check::floats_of_shape("grad", grad, &x.shape)?;
        Activate(self.0).outputs(&inputs[1..])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        None
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let ([grad, x], [dx]) = tensors(inputs, outputs);
        let mut nest = Nest::elementwise();
        let kernel =
            Backward { f: self.0, x: nest.input(x), grad: nest.input(grad), dx: nest.output(dx) };
        nest.run_floats(Cost::Heavy, kernel);
        Ok(())
    }
}

/// `[f(x), f'(x)]`. The compiler drops whichever a kernel does not use.
#[inline(always)]
pub(super) fn evaluate<S: Simd, V: Floats<S>>(f: Activation, x: V) -> [V; 2] {
    match f {
        Activation::Sigmoid => {
            let [s, rest] = x.sigmoids();
            [s, s * rest]
        }
        Activation::Silu => {
            let [s, rest] = x.sigmoids();
            [x * s, s * x.mul_add(rest, x.full(1.0))]
        }
        Activation::Gelu => {
            let size = x.tail_distance();
            let ([tail, density], negative) = (size.normal_tail(), x.simd_lt(x.full(0.0)));
            // `x Φ(x) = max(x, 0) - |x| Φ(-|x|)`, which is rounded once.
            let value = (-size).mul_add(tail, negative.select(x.full(-0.0), x));
            [value, x.mul_add(density, negative.select(tail, x.full(1.0) - tail))]
        }
        Activation::GeluTanh => {
            // By 30 the sigmoid is flat, and an infinite square would turn its zero slope into NaN.
            let square = (x * x).min(x.full(900.0));
            let [s, rest] =
                (x * square.mul_add(x.full(GELU_CUBIC), x.full(GELU_LINEAR))).sigmoids();
            let inner_slope = square.mul_add(x.full(3.0 * GELU_CUBIC), x.full(GELU_LINEAR));
            [x * s, (s * rest * x).mul_add(inner_slope, s)]
        }
    }
}

/// Evaluates `$body` with the activation `$f` as the constant `$F`. Each then gets loops of its own,
/// with no branch in them.
macro_rules! for_activation {
    ($F:ident = $f:expr, $body:expr) => {
        for_activation!($F = $f, $body, Sigmoid Silu Gelu GeluTanh)
    };
    ($F:ident = $f:expr, $body:expr, $($name:ident)*) => {
        match $f {$(Activation::$name => {
            const $F: Activation = Activation::$name;
            $body
        })*}
    };
}
pub(super) use for_activation;

struct Forward {
    f: Activation,
    x: In,
    y: Out,
}

impl FloatKernel for Forward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let Self { f, x, y } = *self;
        for_activation!(F = f, with!(group.map([x], [], [y]), |[x], []| [evaluate(F, x)[0]]));
    }
}

struct Backward {
    f: Activation,
    x: In,
    grad: In,
    dx: Out,
}

impl FloatKernel for Backward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let Self { f, x, grad, dx } = *self;
        for_activation!(
            F = f,
            with!(group.map([x, grad], [], [dx]), |[x, grad], []| [grad * evaluate(F, x)[1]])
        );
    }
}

/// `x Φ(x)`, where `Φ` is the standard normal distribution function or its tanh approximation.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::gelu(&array![0.0f32, 20.0], ops::Approximate::Tanh)?, array![0.0, 20.0]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn gelu<T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    approximate: Approximate,
) -> Result<Array<T, D>, Error> {
    named("gelu", || run(Activate(approximate.into()), &[source(x)]))
}

/// [`gelu`] into `out`, as ExecuTorch calls it, whose runtime plans its buffers ahead.
///
/// No array is allocated if `out` has the result's shape; otherwise it is replaced. Refuses an `out`
/// of another rank.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let mut out = array![9.0f32, 9.0];
/// ops::gelu_out(&array![0.0, 20.0], ops::Approximate::None, &mut out)?;
/// assert_eq!(out, array![0.0, 20.0]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn gelu_out<T: Float, D: Dimension>(
    x: &ArrayRef<T, D>,
    approximate: Approximate,
    out: &mut Array<T, D>,
) -> Result<(), Error> {
    named("gelu_out", || run_into(Activate(approximate.into()), x, out))
}

/// `x sigmoid(x)`.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::silu(&array![0.0f32, 40.0])?, array![0.0, 40.0]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn silu<T: Float, D: Dimension>(x: &ArrayRef<T, D>) -> Result<Array<T, D>, Error> {
    named("silu", || run(Activate(Activation::Silu), &[source(x)]))
}
