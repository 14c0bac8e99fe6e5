//! A tensor times a number, which several backward passes need.

use super::prelude::*;

/// `x → factor x`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scale {
    pub factor: f64,
}

impl Scale {
    /// The operation that multiplies by `factor`, unless that changes nothing.
    pub fn by(factor: f64) -> Option<Operation> {
        (factor != 1.0).then(|| Operation::Call(Self { factor }.into()))
    }
}

impl Operator for Scale {
    const NAME: &'static str = "scale";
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
        Some(Gradient::new(*self, [], [0]).recomputed())
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let ([x], [y]) = tensors(inputs, outputs);
        let mut nest = Nest::elementwise();
        let kernel = Forward { factor: self.factor, x: nest.input(x), y: nest.output(y) };
        nest.run_floats(Cost::Stream, kernel);
        Ok(())
    }
}

struct Forward {
    factor: f64,
    x: In,
    y: Out,
}

impl FloatKernel for Forward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let Self { factor, x, y } = *self;
        with!(group.map([x], [], [y]), move |[x], []| [x * x.full(factor)]);
    }
}
