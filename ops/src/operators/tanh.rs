//! The hyperbolic tangent.

use super::prelude::*;

/// `x → tanh(x)`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tanh;

/// `grad, x → dx`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TanhBackward;

impl Operator for Tanh {
    const NAME: &'static str = "tanh";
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
        Some(Gradient::new(TanhBackward, [Saved::Input(0)], [0]).recomputed())
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let ([x], [y]) = tensors(inputs, outputs);
        moves::tabulated(x, y, |x, y| {
            let mut nest = Nest::elementwise();
            let kernel = Forward { x: nest.input(x), y: nest.output(y) };
            nest.run_floats(Cost::Heavy, kernel);
        });
        Ok(())
    }
}

impl Operator for TanhBackward {
    const NAME: &'static str = "tanh_backward";
    const PLACEMENT: Placement = Placement { order_of: Some(1), in_place: true };

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [grad, x] = check::exactly(inputs)?;
        check::floats_of_shape("grad", grad, &x.shape)?;
        Tanh.outputs(&inputs[1..])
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
        let kernel = Backward { x: nest.input(x), grad: nest.input(grad), dx: nest.output(dx) };
        nest.run_floats(Cost::Heavy, kernel);
        Ok(())
    }
}

struct Forward {
    x: In,
    y: Out,
}

impl FloatKernel for Forward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        with!(group.map([self.x], [], [self.y]), |[x], []| [x.tanh()[0]]);
    }
}

struct Backward {
    x: In,
    grad: In,
    dx: Out,
}

impl FloatKernel for Backward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let Self { x, grad, dx } = *self;
        with!(group.map([x, grad], [], [dx]), |[x, grad], []| [grad * x.tanh()[1]]);
    }
}
