//! The one CPU routine behind `rms_norm`, `layer_norm` and `group_norm`, in both directions.

use std::marker::PhantomData;

use smallvec::SmallVec;

use crate::{
    cpu::Buffer,
    folds::squares::{balanced, in_range},
    operators::prelude::*,
};

/// What is subtracted from the elements of a lane.
pub trait Centering: Sync {
    /// Whether that is the lane's mean. A norm that takes the mean out adds a bias at the end.
    const SUBTRACTS_MEAN: bool;

    /// What [`deviation`](Self::deviation) is multiplied by: a power of two.
    const GAIN: f64;

    /// The center of each lane of `len` elements, in two parts: `[origin, offset]`.
    fn center<S: Simd, V: Floats<S>>(
        group: &mut Group<'_, S, V>,
        x: In,
        len: f64,
    ) -> [Lanes<S, V>; 2];

    /// `GAIN (x - center)`.
    fn deviation<S: Simd, V: Floats<S>>(x: V, center: [V; 2]) -> V;
}

/// A norm over `dims`, on the CPU.
pub struct Routine<C> {
    dims: DimSet,
    eps: f64,
    /// The number of elements in a lane.
    len: f64,
    centering: PhantomData<C>,
}

impl<C: Centering> Routine<C> {
    pub fn new(dims: DimSet, eps: f64, x: &Input<'_>) -> Self {
        Self { dims, eps, len: dims.extent(x.shape()) as f64, centering: PhantomData }
    }

    pub fn forward(
        &self,
        x: &Input<'_>,
        weight: Option<&Input<'_>>,
        bias: Option<&Input<'_>>,
        y: &mut Output<'_>,
    ) {
        let mut nest = Nest::along(self.dims);
        let (x, y, weight) = (nest.input(x), nest.output(y), nest.input_or(weight, &1.0));
        // Adding -0 changes nothing, not even the sign of a zero.
        let bias = nest.input_or(bias, &-0.0);
        nest.run_floats(Cost::Light, Forward { routine: self, x, weight, bias, y });
    }

    /// The tensors are those of [`backward_outputs`](super::backward_outputs).
    pub fn backward(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let (grad, x, weight) = (inputs[0], inputs[1], inputs.get(2).copied());
        let (dx, dweight) = outputs.split_first_mut().expect("the rule gives `dx`");
        let mut nest = Nest::along(self.dims);
        let slots = [nest.input(x), nest.input(grad), nest.input_or(weight, &1.0)];
        let dx = nest.output(dx);
        let [dweight] = dweight else {
            nest.run_floats(Cost::Heavy, Backward { routine: self, inputs: slots, dx, kept: &[] });
            return Ok(());
        };

        // The weight's gradient sums over its repeats, in a second walk that needs the lanes'
        // statistics.
        let shape = self.dims.collapse(x.shape());
        let count = if C::SUBTRACTS_MEAN { 4 } else { 2 };
        let buffers = (0..count).map(|_| Buffer::scratch(nest.float_dtype(), &shape));
        let mut buffers = buffers.collect::<Checked<Vec<_>>>()?;
        let mut statistics: Vec<_> = buffers.iter_mut().map(Buffer::output).collect();
        let kept: SmallVec<[_; 4]> =
            statistics.iter_mut().map(|each| nest.lane_output(each)).collect();
        nest.run_floats(Cost::Heavy, Backward { routine: self, inputs: slots, dx, kept: &kept });

        let statistics: Vec<_> = buffers.iter().map(Buffer::input).collect();
        let mut nest = Nest::along(DimSet::repeated(&dweight.layout().shape, x.shape()));
        let (x, grad) = (nest.input(x), nest.input(grad));
        // A center that was not kept is not used either, so any slot can stand for it.
        let [a, b, origin, offset] =
            [0, 1, 2, 3].map(|at| statistics.get(at).map_or(x, |each| nest.input(each)));
        let kernel = WeightBackward::<C> {
            inputs: [x, grad, a, b, origin, offset],
            dweight: nest.lane_output(dweight),
            centering: PhantomData,
        };
        nest.run_floats(Cost::Stream, kernel);
        Ok(())
    }

    /// Each lane's *statistics*, `[a, b, origin, offset]`. The last two are its center, and `a b`
    /// is `1 / rms` of its deviations. That comes as two factors since it can be out of range when
    /// `deviation / rms` is not.
    fn statistics<S: Simd, V: Floats<S>>(
        &self,
        group: &mut Group<'_, S, V>,
        x: In,
    ) -> [Lanes<S, V>; 4] {
        let (len, eps) = (self.len, self.eps * C::GAIN * C::GAIN);
        let [origin, offset] = C::center(group, x, len);
        let [sum] = with!(group.fold(Add, [x], [&origin, &offset]), |[x], center| {
            let deviation = C::deviation(x, center);
            [deviation * deviation]
        });
        let [sum, scale] = in_range(group, sum, eps * len, |group, scale| {
            with!(
                group.fold(Add, [x], [&origin, &offset, scale]),
                |[x], [origin, offset, scale]| {
                    let deviation = C::deviation(x, [origin, offset]) * scale;
                    [deviation * deviation]
                }
            )
        });
        let [a, b] = with!(lanewise([&sum, &scale]), |[sum, scale]| {
            let mean = sum / sum.full(len) + sum.full(eps) * scale * scale;
            balanced(scale, mean.sqrt().recip())
        });
        [a, b, origin, offset]
    }
}

/// `x` after the norm, before the weight.
#[inline(always)]
fn normalized<C: Centering, S: Simd, V: Floats<S>>(x: V, [a, b, origin, offset]: [V; 4]) -> V {
    C::deviation(x, [origin, offset]) * a * b
}

struct Forward<'a, C> {
    routine: &'a Routine<C>,
    x: In,
    weight: In,
    bias: In,
    y: Out,
}

impl<C: Centering> FloatKernel for Forward<'_, C> {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let Self { routine, x, weight, bias, y } = *self;
        let statistics = routine.statistics(group, x);
        let statistics = statistics.each_ref();
        if const { C::SUBTRACTS_MEAN } {
            with!(group.map([x, weight, bias], statistics, [y]), |[x, weight, bias], lane| {
                [normalized::<C, S, V>(x, lane).mul_add(weight, bias)]
            });
        } else {
            with!(group.map([x, weight], statistics, [y]), |[x, weight], lane| {
                [normalized::<C, S, V>(x, lane) * weight]
            });
        }
    }
}

struct Backward<'a, C> {
    routine: &'a Routine<C>,
    /// `x`, `grad` and `weight`.
    inputs: [In; 3],
    dx: Out,
    /// Where to store the statistics for the weight's gradient: none, the two factors, or all four.
    kept: &'a [LaneOut],
}

impl<C: Centering> FloatKernel for Backward<'_, C> {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let Self { routine, inputs, dx, kept } = *self;
        let statistics = routine.statistics(group, inputs[0]);
        kept.iter().zip(&statistics).for_each(|(&slot, values)| group.write(slot, values));
        // The norm ignores a change of a lane's scale, and of its mean if it subtracts that. So the
        // gradient loses its parts in those two directions.
        let [dot, sum] =
            with!(group.fold(Add, inputs, statistics.each_ref()), |[x, grad, weight], lane| {
                let weighted = grad * weight;
                [
                    normalized::<C, S, V>(x, lane) * weighted,
                    if C::SUBTRACTS_MEAN { weighted } else { x.full(0.0) },
                ]
            });
        let [along, mean] = &with!(lanewise([&dot, &sum]), |[dot, sum]| {
            [dot / dot.full(routine.len), sum / sum.full(routine.len)]
        });
        let [a, b, origin, offset] = &statistics;
        let values = [a, b, origin, offset, along, mean];
        with!(group.map(inputs, values, [dx]), |[x, grad, weight], values| {
            let [a, b, origin, offset, along, mean] = values;
            let weighted = if C::SUBTRACTS_MEAN { grad * weight - mean } else { grad * weight };
            let across = normalized::<C, S, V>(x, [a, b, origin, offset]).mul_add(-along, weighted);
            [across * (b * b.full(C::GAIN)) * a]
        });
    }
}

struct WeightBackward<C> {
    /// `x`, `grad`, and the statistics of the lane that each element was normalized in.
    inputs: [In; 6],
    dweight: LaneOut,
    centering: PhantomData<C>,
}

impl<C: Centering> FloatKernel for WeightBackward<C> {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let [sum] =
            with!(group.fold(Add, self.inputs, []), |[x, grad, a, b, origin, offset], []| {
                [normalized::<C, S, V>(x, [a, b, origin, offset]) * grad]
            });
        group.write(self.dweight, &sum);
    }
}
