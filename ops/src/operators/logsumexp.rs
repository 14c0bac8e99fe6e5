//! `logsumexp`: the logarithm of a sum of exponentials, which does not overflow.

use super::{prelude::*, sum::Sum};
use crate::{cpu::simd::combine::GreatestBits, folds::exponentials::max_and_sum};

/// `x → ln Σ e^x`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogSumExp {
    pub dims: DimSet,
}

/// `grad, x → dx`, which is `grad softmax(x)`. The result is not used, as it may be rounded to a half.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogSumExpBackward {
    pub dims: DimSet,
}

impl Operator for LogSumExp {
    const NAME: &'static str = "logsumexp";
    const PLACEMENT: Placement = Placement::ROW_MAJOR;

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        Sum { dims: self.dims }.outputs(inputs)
    }

    fn value_over_nothing(&self) -> Option<f64> {
        Some(f64::NEG_INFINITY)
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        Some(Gradient::new(LogSumExpBackward { dims: self.dims }, [Saved::Input(0)], [0]))
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let (x, repeats) = inputs[0].without_repeats(self.dims);
        let mut nest = Nest::along(self.dims);
        let kernel = Forward { repeats, x: nest.input(&x), y: nest.lane_output(&mut outputs[0]) };
        nest.run_floats(Cost::Heavy, kernel);
        Ok(())
    }
}

impl Operator for LogSumExpBackward {
    const NAME: &'static str = "logsumexp_backward";
    const PLACEMENT: Placement = Placement::ROW_MAJOR;

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [grad, x] = check::exactly(inputs)?;
        let results = LogSumExp { dims: self.dims }.outputs(&inputs[1..])?;
        check::floats_of_shape("grad", grad, &results[0].shape)?;
        Ok(smallvec![x.clone()])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        None
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let ([grad, x], [dx]) = tensors(inputs, outputs);
        let mut nest = Nest::along(self.dims);
        let kernel = Backward { x: nest.input(x), grad: nest.input(grad), dx: nest.output(dx) };
        nest.run_floats(Cost::Heavy, kernel);
        Ok(())
    }
}

struct Forward {
    /// How many equal elements each one stands for.
    repeats: f64,
    x: In,
    y: LaneOut,
}

impl FloatKernel for Forward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let [max, sum] = max_and_sum(group, self.x);
        let [mut y] = with!(lanewise([&max, &sum]), |[max, sum]| {
            [max + (sum * sum.full(self.repeats)).ln()]
        });
        if y[..group.lanes()].iter().any(|y| y.partial_cmp(y).is_none()) {
            // Such a lane has +inf or NaN, and its result is the one with the greater bits.
            let [worst] = with!(group.fold(GreatestBits, [self.x], []), |[x], []| [x.abs()]);
            [y] = with!(lanewise([&y, &worst]), |[y, worst]| [y.is_nan().select(worst, y)]);
        }
        group.write(self.y, &y);
    }
}

struct Backward {
    x: In,
    grad: In,
    dx: Out,
}

impl FloatKernel for Backward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let [max, sum] = max_and_sum(group, self.x);
        // Beside +inf, a finite element has a gradient of 0.
        let [scale] = with!(lanewise([&group.read(self.grad), &max, &sum]), |[grad, max, sum]| {
            [max.is_infinite().select(grad, grad / sum)]
        });
        with!(group.map([self.x], [&max, &scale], [self.dx]), |[x], [max, scale]| {
            [(x - max).exp_bounded() * scale]
        });
    }
}
