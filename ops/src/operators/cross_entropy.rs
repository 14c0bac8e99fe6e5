//! `cross_entropy` of scores and class indices.

mod kernel;

use super::prelude::*;

/// What becomes of the lanes' losses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reduction {
    /// Each is a result.
    None,
    /// Their sum, over the total weight of their targets.
    Mean,
    /// Their sum.
    Sum,
}

/// The arguments that both directions share.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    pub reduction: Reduction,
    pub ignore_index: i64,
    pub smoothing: f64,
}

/// `x, target, [weight] → loss, total weight`
///
/// `x` is `[batch, classes, the rest]`, `target` is `[batch, 1, the rest]`, and `weight` is
/// `[classes, 1]`. A target that is out of range has a loss of NaN.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CrossEntropy {
    pub loss: Loss,
    /// Whether the CPU refuses such a target instead. It must be false where the call is queued,
    /// since a refusal would then come too late.
    pub strict: bool,
}

/// `grad, x, target, total weight, [weight] → dx`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CrossEntropyBackward {
    pub loss: Loss,
}

impl Operator for CrossEntropy {
    const NAME: &'static str = "cross_entropy";
    const PLACEMENT: Placement = Placement::ROW_MAJOR;

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let ([x, target] | [x, target, _]) = inputs else {
            return Err(check::wrong_count("2 or 3", inputs));
        };
        check::float("self", x.dtype)?;
        let [batch, classes, rest] = check::sizes("self", x)?;
        if !target.dtype.is_integer() {
            let (argument, expected) = ("target", "class indices of an integer dtype");
            return Err(ErrorKind::WrongDType { argument, expected, found: target.dtype });
        }
        check::matching("target", target, &[batch, 1, rest], target.dtype)?;
        if classes == 0 && batch * rest > 0 {
            return Err(ErrorKind::invalid("the number of classes", "1 or more", 0));
        }
        if let Some(weight) = inputs.get(2) {
            check::floats_of_shape("weight", weight, &[classes, 1])?;
        }
        if !(0.0..=1.0).contains(&self.loss.smoothing) {
            return Err(ErrorKind::invalid("label_smoothing", "from 0 to 1", self.loss.smoothing));
        }
        let shape = if self.loss.reduction == Reduction::None { [batch, 1, rest] } else { [1; 3] };
        let wide = if x.dtype == DType::F64 { DType::F64 } else { DType::F32 };
        Ok(smallvec![Spec::new(&shape, x.dtype), Spec::new(&[1; 3], wide)])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        Some(if self.loss.reduction == Reduction::Mean { f64::NAN } else { 0.0 })
    }

    fn gradient(&self, inputs: &[Spec], wanted: &[bool]) -> Option<Gradient> {
        let weight = (inputs.len() > 2).then_some(Saved::Input(2));
        let saved = [Saved::Input(0), Saved::Input(1), Saved::Output(1)].into_iter().chain(weight);
        (!wanted[1..].contains(&true))
            .then(|| Gradient::new(CrossEntropyBackward { loss: self.loss }, saved, [0]))
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        kernel::forward(*self, inputs, outputs)
    }
}

impl Operator for CrossEntropyBackward {
    const NAME: &'static str = "cross_entropy_backward";
    const PLACEMENT: Placement = Placement::ROW_MAJOR;

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [grad, x, target, total, weight @ ..] = inputs else {
            return Err(check::wrong_count("4 or 5", inputs));
        };
        let operands: Specs = [x, target].into_iter().chain(weight).cloned().collect();
        let results = CrossEntropy { loss: self.loss, strict: false }.outputs(&operands)?;
        check::floats_of_shape("grad", grad, &results[0].shape)?;
        check::floats_of_shape("total", total, &results[1].shape)?;
        Ok(smallvec![x.clone()])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        None
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        kernel::backward(self.loss, inputs, &mut outputs[0])
    }
}
