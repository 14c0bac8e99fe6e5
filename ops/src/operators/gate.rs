//! An activation times a second tensor: `swiglu` and `geglu`.

use ndarray::{Array, ArrayRef, Dimension};

use super::{
    activation::{Activation, Approximate, evaluate, for_activation},
    prelude::*,
};
use crate::{
    Error, Float,
    array::{run, source},
    named,
};

/// `gate, up → f(gate) up`. Nothing is broadcast.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gate(pub Activation);

/// `grad, gate, up → dgate, dup`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GateBackward(pub Activation);

impl Operator for Gate {
    const NAME: &'static str = "gate";
    const PLACEMENT: Placement = Placement { order_of: Some(0), in_place: true };

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [gate, up] = check::exactly(inputs)?;
        check::matching("up", up, &gate.shape, check::float("gate", gate.dtype)?)?;
        Ok(smallvec![gate.clone()])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        Some(Gradient::new(GateBackward(self.0), [0, 1].map(Saved::Input), [0, 1]).recomputed())
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let ([gate, up], [y]) = tensors(inputs, outputs);
        let mut nest = Nest::elementwise();
        let kernel =
            Forward { f: self.0, gate: nest.input(gate), up: nest.input(up), y: nest.output(y) };
        nest.run_floats(Cost::Heavy, kernel);
        Ok(())
    }
}

impl Operator for GateBackward {
    const NAME: &'static str = "gate_backward";
    const PLACEMENT: Placement = Placement { order_of: Some(1), in_place: true };

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [grad, gate, up] = check::exactly(inputs)?;
        Gate(self.0).outputs(&inputs[1..])?;
        check::floats_of_shape("grad", grad, &gate.shape)?;
        Ok(smallvec![gate.clone(), up.clone()])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        None
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let ([grad, gate, up], [dgate, dup]) = tensors(inputs, outputs);
        let mut nest = Nest::elementwise();
        let inputs = [gate, up, grad].map(|x| nest.input(x));
        let outputs = [nest.output(dgate), nest.output(dup)];
        nest.run_floats(Cost::Heavy, Backward { f: self.0, inputs, outputs });
        Ok(())
    }
}

struct Forward {
    f: Activation,
    gate: In,
    up: In,
    y: Out,
}

impl FloatKernel for Forward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let Self { f, gate, up, y } = *self;
        for_activation!(
            F = f,
            with!(group.map([gate, up], [], [y]), |[gate, up], []| [evaluate(F, gate)[0] * up])
        );
    }
}

struct Backward {
    f: Activation,
    /// `gate`, `up` and `grad`.
    inputs: [In; 3],
    /// `dgate` and `dup`.
    outputs: [Out; 2],
}

impl FloatKernel for Backward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let Self { f, inputs, outputs } = *self;
        for_activation!(
            F = f,
            with!(group.map(inputs, [], outputs), |[gate, up, grad], []| {
                let [value, slope] = evaluate(F, gate);
                [grad * (up * slope), grad * value]
            })
        );
    }
}

/// `silu(gate) up` in one pass. Refuses unequal shapes: nothing is broadcast.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// assert_eq!(ops::swiglu(&array![0.0f32, 40.0], &array![3.0, 2.0])?, array![0.0, 80.0]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn swiglu<T: Float, D: Dimension>(
    gate: &ArrayRef<T, D>,
    up: &ArrayRef<T, D>,
) -> Result<Array<T, D>, Error> {
    named("swiglu", || run(Gate(Activation::Silu), &[source(gate), source(up)]))
}

/// `gelu(gate) up` in one pass. Refuses unequal shapes: nothing is broadcast.
///
/// ```
/// # use {burn_aten_ops as ops, ndarray::array};
/// let y = ops::geglu(&array![0.0f32, 20.0], &array![3.0, 2.0], ops::Approximate::None)?;
/// assert_eq!(y, array![0.0, 40.0]);
/// # Ok::<(), ops::Error>(())
/// ```
pub fn geglu<T: Float, D: Dimension>(
    gate: &ArrayRef<T, D>,
    up: &ArrayRef<T, D>,
    approximate: Approximate,
) -> Result<Array<T, D>, Error> {
    named("geglu", || run(Gate(approximate.into()), &[source(gate), source(up)]))
}
