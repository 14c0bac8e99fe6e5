//! Each call as one or two tasks.

use burn_aten_ops::{
    DType,
    plan::{Activation, Call, Checked, DimSet, Layout, Side, SoftmaxForm, Span, View},
};

use super::{
    GRAD, OTHER, Op, Order, Planner, Tensor, X, Y, Z,
    task::{Placed, Task},
};

impl Planner<'_> {
    /// Schedules the tasks of `call`, whose inputs are known to fit it.
    pub(super) fn lower(
        &mut self,
        call: &Call,
        inputs: &[Tensor],
        outputs: &[Tensor],
    ) -> Checked<()> {
        let place = |(buffer, tensor): (usize, &Tensor)| Placed {
            buffer: Some(buffer),
            layout: tensor.layout.clone(),
            dtype: tensor.dtype,
        };
        let placed: Vec<_> = inputs.iter().chain(outputs).enumerate().map(place).collect();
        let (inputs, outputs) = placed.split_at(inputs.len());
        let (first, y, z) = (&inputs[0], &outputs[0], outputs.get(1));

        // Most calls take their inputs in the order of the slots, after the gradient if any.
        let task = |op, dims, inputs: &[Placed]| {
            let task = Task::new(op, &inputs[0].layout.shape, dims);
            task.with(X, &inputs[0]).with(OTHER, inputs.get(1)).with(Y, y).with(Z, z)
        };
        let forward = |op, dims| task(op, dims, inputs);
        let backward = |op, dims| task(op, dims, &inputs[1..]).with(GRAD, first);
        let none = DimSet::default();

        let task = match *call {
            Call::Copy => forward(Op::Copy, none),
            Call::Activate(f) | Call::Gate(f) => forward(Op::Gate(f), none),
            Call::ActivateBackward(f) | Call::GateBackward(f) => {
                backward(Op::GateBackward(f), none)
            }
            Call::Glu { dim, .. } => task(Op::Gate(Activation::Sigmoid), none, &halves(first, dim)),
            Call::GluBackward { dim } => {
                let [gate, up] = halves(y, dim);
                task(Op::GateBackward(Activation::Sigmoid), none, &halves(&inputs[1], dim))
                    .with(GRAD, first)
                    .with(Y, &gate)
                    .with(Z, &up)
            }
            Call::Softmax { dim, form, .. } => forward(Op::Softmax(form), DimSet::one(dim)),
            Call::SoftmaxBackward { dim, form, .. } => {
                backward(Op::SoftmaxBackward(form == SoftmaxForm::Log), DimSet::one(dim))
            }
            Call::RmsNorm { dims, eps } => {
                Task { parameter: signed_root(eps), ..forward(Op::RmsNorm, dims) }
            }
            Call::RmsNormBackward { dims, eps, .. } => {
                let task =
                    Task { parameter: signed_root(eps), ..backward(Op::RmsNormBackward, dims) };
                match z {
                    Some(weight_grad) => self.weight_gradient(task, weight_grad)?,
                    None => task,
                }
            }
            Call::Extrema { dims, side, .. } => {
                forward(side.map_or(Op::BothExtrema, Op::Extremum), dims)
            }
            Call::ExtremaBackward { dims, nans_tie } => {
                backward(Op::ExtremaBackward(nans_tie), dims)
            }
            Call::ArgExtremum { dims, side, .. } => {
                let shape = dims.complement(first.layout.shape.len()).collapse(&first.layout.shape);
                let layout = Layout::contiguous(&shape);
                let indices = Placed { buffer: None, layout, dtype: DType::U32 };
                forward(Op::ArgExtremum(side), dims).with(OTHER, &indices)
            }
            Call::Norm { dims, p, .. } => {
                let (order, parameter) = order(p);
                Task { parameter, ..forward(Op::Norm(order, inputs.len() == 2), dims) }
            }
            Call::NormBackward { dims, p } => {
                let (order, parameter) = order(p);
                Task { parameter, ..backward(Op::NormBackward(order, inputs.len() == 3), dims) }
            }
            Call::Sum { dims } => forward(Op::Sum, dims),
            Call::Scatter { dim, .. } => {
                self.fill(y, 0.0)?;
                let task = Task::new(Op::Copy, &y.layout.shape, DimSet::one(dim));
                return self.scatter(&task.with(GRAD, first).with(OTHER, &inputs[1]).with(Y, y));
            }
            Call::Pad { ref spans, .. } => {
                self.fill(y, 0.0)?;
                forward(Op::Copy, none).with(Y, &viewed(y, &View::Slice(spans.clone())))
            }
        };

        if task.op.reduces() && task.shape.contains(&0) {
            let result = task.slots[Y].as_ref().expect("a reduction has a result");
            return self.fill(result, if task.parameter < 0.0 { f64::INFINITY } else { 0.0 });
        }
        self.schedule(&task)
    }

    fn fill(&mut self, y: &Placed, value: f64) -> Checked<()> {
        let task = Task::new(Op::Fill, &y.layout.shape, DimSet::default()).with(Y, y);
        self.schedule(&Task { parameter: value, ..task })
    }

    /// Schedules rms_norm's backward pass so that it keeps each lane's scale, and gives the sum
    /// over the lanes that makes the weight's gradient from those.
    fn weight_gradient(&mut self, task: Task, weight_grad: &Placed) -> Checked<Task> {
        let (layout, dtype) = (Layout::contiguous(&task.dims.collapse(&task.shape)), task.dtype());
        let scales = Placed { buffer: Some(self.allocate(layout.len(), dtype)?), layout, dtype };
        let task = task.with(Z, &scales);
        self.schedule(&task)?;
        let dims = task.dims.complement(task.shape.len());
        let sum = Task { op: Op::Sum, dims, parameter: 0.0, ..task };
        Ok(sum.with(OTHER, &scales).with(Y, weight_grad).with(Z, None))
    }
}

fn viewed(x: &Placed, slice: &View) -> Placed {
    Placed { layout: x.layout.viewed(slice).expect("a slice never copies"), ..*x }
}

/// glu's gate and what it gates: the second half of `dim`, then the first.
fn halves(x: &Placed, dim: usize) -> [Placed; 2] {
    let half = x.layout.shape[dim] / 2;
    [half, 0].map(|start| viewed(x, &View::along(&x.layout.shape, dim, Span::run(start, half))))
}

fn signed_root(eps: f64) -> f64 {
    eps.abs().sqrt().copysign(eps)
}

/// The kind of the `p`-norm, and `p` within the range where an `f32` holds it and its inverse.
/// Beyond that range, the norm no longer changes in any precision.
fn order(p: f64) -> (Order, f64) {
    const EXTREME: f64 = 1e30;
    let side = if p < 0.0 { Side::Min } else { Side::Max };
    match p {
        0.0 => (Order::Zero, 0.0),
        1.0 => (Order::One, p),
        2.0 => (Order::Two, p),
        _ if p.abs() > EXTREME => (Order::Infinite(side), EXTREME.copysign(p)),
        _ => (Order::Power(side), p.abs().clamp(EXTREME.recip(), EXTREME).copysign(p)),
    }
}
