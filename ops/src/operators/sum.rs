//! The sum over some dims, which is also the backward pass of an expand.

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

    fn gradient(&self, inputs: &[Spec], _: &[bool]) -> Option<Gradient> {
        let spread = Operation::View(View::Expand(inputs[0].shape.clone()));
        Some(Gradient::of([Pass::chain([spread], 0)]))
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        divided(self.dims, inputs[0], 1.0, &mut outputs[0]);
        Ok(())
    }
}

/// Writes the sums along `dims`, each over `divisor`, and rounded only then.
pub(super) fn divided(dims: DimSet, x: &Input<'_>, divisor: f64, sums: &mut Output<'_>) {
    let (x, repeats) = x.without_repeats(dims);
    let mut nest = Nest::along(dims);
    let kernel = Forward { repeats, divisor, x: nest.input(&x), sums: nest.lane_output(sums) };
    nest.run_floats(Cost::Stream, kernel);
}

struct Forward {
    /// How many equal elements each one stands for.
    repeats: f64,
    divisor: f64,
    x: In,
    sums: LaneOut,
}

impl FloatKernel for Forward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let [sum] = with!(group.fold_simple(Add, [self.x]), |x, []| x);
        let [sum] = with!(lanewise([&sum]), |[sum]| {
            [sum * sum.full(self.repeats) / sum.full(self.divisor)]
        });
        group.write(self.sums, &sum);
    }
}
