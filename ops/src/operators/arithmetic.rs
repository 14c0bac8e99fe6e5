//! The four operations of arithmetic, element by element. The decorator runs Burn's on these.

use super::prelude::*;
use crate::shape::broadcast;

/// Which operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
}

/// `a, [b] → a ∘ b`, where the two broadcast to each other
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arithmetic {
    pub binary: Binary,
    /// The number that stands for `b`, if that is not a tensor.
    pub scalar: Option<f64>,
}

impl Operator for Arithmetic {
    const NAME: &'static str = "arithmetic";
    const PLACEMENT: Placement = Placement { order_of: None, in_place: true };

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [a, b] = match self.scalar {
            Some(_) => check::exactly(inputs).map(|[a]| [a, a])?,
            None => check::exactly(inputs).map(|[a, b]| [a, b])?,
        };
        check::matching("other", b, &b.shape, check::float("self", a.dtype)?)?;
        let shape = broadcast(&a.shape, &b.shape).ok_or_else(|| {
            check::wrong_shape("other", format!("of a shape that broadcasts with {:?}", a.shape), b)
        })?;
        Ok(smallvec![Spec { shape, dtype: a.dtype }])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    /// It runs below Burn's autodiff, which has its own.
    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        None
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let mut nest = Nest::elementwise();
        let (y, a) = (nest.output(&mut outputs[0]), nest.input(inputs[0]));
        let b = match self.scalar {
            Some(scalar) => Operand::Scalar(scalar),
            None => Operand::Tensor(nest.input(inputs[1])),
        };
        nest.run_floats(Cost::Stream, Forward { binary: self.binary, a, b, y });
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Operand {
    Tensor(In),
    Scalar(f64),
}

struct Forward {
    binary: Binary,
    a: In,
    b: Operand,
    y: Out,
}

impl FloatKernel for Forward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let Self { binary, a, b, y } = *self;
        match b {
            Operand::Tensor(b) => {
                with!(group.map([a, b], [], [y]), move |[a, b], []| [apply(binary, a, b)]);
            }
            Operand::Scalar(b) => {
                with!(group.map([a], [], [y]), move |[a], []| [apply(binary, a, a.full(b))]);
            }
        }
    }
}

/// The loops wait for memory, so a branch in them costs nothing.
#[inline(always)]
fn apply<S: Simd, V: Floats<S>>(binary: Binary, a: V, b: V) -> V {
    match binary {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => a / b,
    }
}
