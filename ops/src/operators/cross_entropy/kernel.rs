//! Cross entropy on the CPU: a short pass over the targets, and one over the scores.

use super::{CrossEntropy, Loss, Reduction};
use crate::{
    cpu::{Buffer, pool},
    folds::exponentials::max_and_sum,
    operators::{prelude::*, scale::Scale, sum},
    shape::Layout,
};

/// With more classes than this, `f32` cannot tell their numbers apart.
const MOST_SINGLE_CLASSES: usize = 1 << f32::MANTISSA_DIGITS;

/// A row-major tensor of the type computed in, made from values on this thread.
fn tensor(values: &[f64], shape: &[usize], dtype: DType) -> Checked<Buffer> {
    let mut buffer = Buffer::scratch(dtype, shape)?;
    let values = Input::new(bytemuck::cast_slice(values), DType::F64, Layout::contiguous(shape));
    Scale { factor: 1.0 }.cpu(&[&values], &mut [buffer.output()])?;
    Ok(buffer)
}

fn zeros(len: usize) -> Checked<Vec<f64>> {
    pool::check_room(8 * len as u128)?;
    Ok(vec![0.0; len])
}

/// The elements of `x` in row-major order.
fn values(x: &Input<'_>) -> Checked<Vec<f64>> {
    let mut values = zeros(x.layout().len())?;
    let layout = Layout::contiguous(x.shape());
    let y = Output::new(bytemuck::cast_slice_mut(&mut values), DType::F64, layout);
    Scale { factor: 1.0 }.cpu(&[x], &mut [y])?;
    Ok(values)
}

/// What the kernels need to know of the targets.
struct Targets {
    /// The type computed in.
    dtype: DType,
    /// The number of each class, as `[classes, 1]`.
    numbers: Buffer,
    /// The class of each lane, or -1 if it is ignored.
    classes: Buffer,
    /// The weight of that class: 0 if it is ignored, and NaN if it is out of range.
    weights: Buffer,
    /// The sum of those weights that are in range.
    total: f64,
    /// The sum of the weights of all classes.
    of_all_classes: f64,
    /// The first target that is out of range.
    out_of_range: Option<i64>,
}

impl Targets {
    fn new(loss: Loss, x: &Input, target: &Input, weight: Option<&Input>) -> Checked<Self> {
        let count = x.shape()[1];
        let is_double = x.dtype() == DType::F64 || count > MOST_SINGLE_CLASSES;
        let dtype = if is_double { DType::F64 } else { DType::F32 };
        let (table, mut classes) = (weight.map(values).transpose()?, values(target)?);
        let (mut weights, mut total, mut out_of_range) = (zeros(classes.len())?, 0.0, None);
        for (class, weight) in classes.iter_mut().zip(&mut weights) {
            if *class == loss.ignore_index as f64 {
                *class = -1.0;
            } else if (0.0..count as f64).contains(class) {
                *weight = table.as_ref().map_or(1.0, |table| table[*class as usize]);
                total += *weight;
            } else {
                out_of_range.get_or_insert(*class as i64);
                (*class, *weight) = (0.0, f64::NAN);
            }
        }
        let mut numbers = zeros(count)?;
        numbers.iter_mut().enumerate().for_each(|(class, number)| *number = class as f64);
        Ok(Self {
            dtype,
            numbers: tensor(&numbers, &[count, 1], dtype)?,
            classes: tensor(&classes, target.shape(), dtype)?,
            weights: tensor(&weights, target.shape(), dtype)?,
            total,
            of_all_classes: table.map_or(count as f64, |table| table.iter().sum()),
            out_of_range,
        })
    }

    fn inputs(&self) -> [Input<'_>; 3] {
        [&self.numbers, &self.classes, &self.weights].map(Buffer::input)
    }
}

/// The slots that both directions read.
#[derive(Clone, Copy)]
struct Slots {
    x: In,
    /// Each class's number and weight.
    number: In,
    weight: In,
    /// Each lane's class and its weight.
    class: In,
    class_weight: In,
}

impl Slots {
    fn new<'a>(
        nest: &mut Nest<'a>,
        x: &'a Input<'_>,
        weight: Option<&'a Input<'_>>,
        targets: &'a [Input<'_>; 3],
    ) -> Self {
        let x = nest.input(x);
        let [number, class, class_weight] = targets.each_ref().map(|each| nest.input(each));
        Self { x, number, weight: nest.input_or(weight, &1.0), class, class_weight }
    }
}

pub fn forward(
    call: CrossEntropy,
    inputs: &[&Input<'_>],
    outputs: &mut [Output<'_>],
) -> Checked<()> {
    let (loss, x, target, weight) = (call.loss, inputs[0], inputs[1], inputs.get(2).copied());
    let (targets, size) = (Targets::new(loss, x, target, weight)?, x.shape()[1]);
    if let Some(index) = targets.out_of_range.filter(|_| call.strict) {
        return Err(ErrorKind::IndexOutOfRange { argument: "target", index, size });
    }
    moves::fill(&mut outputs[1], targets.total);

    let write_losses = |losses: &mut Output<'_>| {
        let (mut nest, targets) = (Nest::along(DimSet::one(1)), targets.inputs());
        let slots = Slots::new(&mut nest, x, weight, &targets);
        let (smoothing, losses) = (loss.smoothing, nest.lane_output(losses));
        nest.run_floats(Cost::Heavy, Forward { smoothing, classes: size as f64, slots, losses });
    };
    if loss.reduction == Reduction::None {
        write_losses(&mut outputs[0]);
        return Ok(());
    }
    let mut losses = Buffer::scratch(targets.dtype, target.shape())?;
    write_losses(&mut losses.output());
    let divisor = if loss.reduction == Reduction::Mean { targets.total } else { 1.0 };
    sum::divided((0..3).collect(), &losses.input(), divisor, &mut outputs[0]);
    Ok(())
}

pub fn backward(loss: Loss, inputs: &[&Input<'_>], dx: &mut Output<'_>) -> Checked<()> {
    let (x, weight) = (inputs[1], inputs.get(4).copied());
    let targets = Targets::new(loss, x, inputs[2], weight)?;
    let divisor = if loss.reduction == Reduction::Mean { values(inputs[3])?[0] } else { 1.0 };
    let (mut nest, of_lanes) = (Nest::along(DimSet::one(1)), targets.inputs());
    let kernel = Backward {
        smoothing: loss.smoothing,
        classes: x.shape()[1] as f64,
        of_all_classes: targets.of_all_classes,
        divisor,
        slots: Slots::new(&mut nest, x, weight, &of_lanes),
        grad: nest.input(inputs[0]),
        dx: nest.output(dx),
    };
    nest.run_floats(Cost::Heavy, kernel);
    Ok(())
}

struct Forward {
    smoothing: f64,
    classes: f64,
    slots: Slots,
    losses: LaneOut,
}

impl FloatKernel for Forward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let Slots { x, number, weight, class, class_weight } = self.slots;
        let (class, class_weight) = (group.read(class), group.read(class_weight));
        let [max, sum] = max_and_sum(group, x);
        let [shift] = with!(lanewise([&sum]), |[sum]| [sum.ln()]);
        let (inputs, values) = ([x, number, weight], [&max, &shift, &class]);
        let [own, all] = with!(group.fold(Add, inputs, values), |[x, number, weight], values| {
            let [max, shift, class] = values;
            let neg_log_prob = max - x + shift;
            [number.simd_eq(class).select(neg_log_prob, x.full(0.0)), neg_log_prob * weight]
        });
        let (smoothing, share) = (self.smoothing, self.smoothing / self.classes);
        let lanes = [&own, &all, &class, &class_weight];
        let [losses] = with!(lanewise(lanes), |[own, all, class, weight]| {
            let plain = own * weight * own.full(1.0 - smoothing);
            // A masked class makes the sum over all of them infinite.
            let loss = if smoothing == 0.0 { plain } else { all.mul_add(all.full(share), plain) };
            [class.simd_lt(class.full(0.0)).select(loss.full(0.0), loss)]
        });
        group.write(self.losses, &losses);
    }
}

struct Backward {
    smoothing: f64,
    classes: f64,
    of_all_classes: f64,
    divisor: f64,
    slots: Slots,
    grad: In,
    dx: Out,
}

impl FloatKernel for Backward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let Slots { x, number, weight, class, class_weight } = self.slots;
        let [class, class_weight, grad] = [class, class_weight, self.grad].map(|x| group.read(x));
        let [max, sum] = max_and_sum(group, x);
        // The gradient is the softmax, scaled to the sum of the smoothed target, less that target.
        let lanes = [&grad, &class, &class_weight, &sum];
        let [scale, own, each] = with!(lanewise(lanes), |[grad, class, weight, sum]| {
            let zero = grad.full(0.0);
            let grad = class.simd_lt(zero).select(zero, grad / grad.full(self.divisor));
            let own = grad * weight * grad.full(1.0 - self.smoothing);
            let each = grad * grad.full(self.smoothing / self.classes);
            [each.mul_add(each.full(self.of_all_classes), own) / sum, own, each]
        });
        with!(
            group.map([x, number, weight], [&max, &class, &scale, &own, &each], [self.dx]),
            |[x, number, weight], [max, class, scale, own, each]| {
                let target = weight.mul_add(each, number.simd_eq(class).select(own, x.full(0.0)));
                [(x - max).exp_bounded().mul_add(scale, -target)]
            }
        );
    }
}
