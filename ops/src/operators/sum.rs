//! The sum over some dims, which is the backward pass of an expand.

use super::prelude::*;

/// `x → sums`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sum {
    pub dims: DimSet,
}

impl Operator for Sum {
    const NAME: &'static str = "sum";
    const PLACEMENT: Placement = Placement::ROW_MAJOR;

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [x] = check::exactly(inputs)?;
        check::dims_of(x, self.dims)?;
        Ok(smallvec![x.reduced(self.dims, check::float("self", x.dtype)?)])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        Some(0.0)
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        None
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let (x, repeats) = inputs[0].without_repeats(self.dims);
        let mut nest = Nest::along(self.dims);
        let kernel =
            Forward { repeats, x: nest.input(&x), sums: nest.lane_output(&mut outputs[0]) };
        nest.run_floats(Cost::Stream, kernel);
        Ok(())
    }
}

struct Forward {
    /// How many equal elements each one stands for.
    repeats: f64,
    x: In,
    sums: LaneOut,
}

impl FloatKernel for Forward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let [sum] = with!(group.fold(Add, [self.x], []), |x, []| x);
        let [sum] = with!(lanewise([&sum]), |[sum]| [sum * sum.full(self.repeats)]);
        group.write(self.sums, &sum);
    }
}
