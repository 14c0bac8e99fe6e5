//! The weights of attention from its scores, where those are held whole: on a GPU, and with dropout.

use super::{
    masked_fill::is_mask_dtype,
    prelude::*,
    scale::Scale,
    softmax::{Softmax, SoftmaxBackward, SoftmaxForm},
};
use crate::{cpu::Buffer, operator::summed_to, shape::Layout};

/// `scores, [mask] → safe_softmax(scale scores + mask)` along the last dim. The mask broadcasts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MaskedSoftmax {
    pub scale: f64,
    /// Whether row `i` has weights only in the columns `0..=i`.
    pub causal: bool,
    /// Whether the mask holds truth values, of which false stands for -inf.
    pub bool_mask: bool,
}

impl Operator for MaskedSoftmax {
    const NAME: &'static str = "masked_softmax";
    const PLACEMENT: Placement = Placement::ROW_MAJOR;

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let ([scores] | [scores, _]) = inputs else {
            return Err(check::wrong_count("1 or 2", inputs));
        };
        check::float("scores", scores.dtype)?;
        if scores.shape.len() < 2 {
            return Err(check::wrong_shape("scores", "of rank 2 or more", scores));
        }
        if let Some(mask) = inputs.get(1) {
            check::broadcasts("attn_mask", mask, &scores.shape)?;
            let (fits, expected) = match self.bool_mask {
                true => (is_mask_dtype(mask.dtype), "bool"),
                false => (mask.dtype.is_float(), "of a float dtype"),
            };
            if !fits {
                return Err(ErrorKind::WrongDType {
                    argument: "attn_mask",
                    expected,
                    found: mask.dtype,
                });
            }
        }
        Ok(smallvec![scores.clone()])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, inputs: &[Spec], wanted: &[bool]) -> Option<Gradient> {
        if self.bool_mask && wanted.get(1) == Some(&true) {
            return None;
        }
        let (dim, form) = (inputs[0].shape.len() - 1, SoftmaxForm::Safe);
        let pass = |at: usize| {
            let backward = SoftmaxBackward { dim, form, dtype: inputs[at].dtype };
            let mut pass = Pass::new(backward, [Saved::ThisOutput], [at]);
            match at {
                0 => pass.operations.extend(Scale::by(self.scale)),
                _ => pass.operations.extend(summed_to(&inputs[1].shape, &inputs[0].shape)),
            }
            pass
        };
        Some(Gradient::of((0..inputs.len()).filter(|&at| wanted[at]).map(pass)))
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let (scores, mask) = (inputs[0], inputs.get(1).copied());
        let (shape, dim) = (scores.shape(), scores.shape().len() - 1);
        let [rows, cols] = [dim - 1, dim].map(|dim| Layout::counting(shape, DimSet::one(dim)));
        let is_double = inputs.iter().any(|x| x.dtype() == DType::F64);
        let mut logits = Buffer::scratch(if is_double { DType::F64 } else { DType::F32 }, shape)?;
        let mut y = logits.output();

        let mut nest = Nest::elementwise();
        let y = nest.output(&mut y);
        let (scores, mask) =
            (nest.input(scores), nest.input_or(mask, if self.bool_mask { &1.0 } else { &0.0 }));
        let [row, col] = match self.causal {
            true => [nest.positions(&rows), nest.positions(&cols)],
            false => [nest.input_or(None, &0.0); 2],
        };
        nest.run_floats(
            Cost::Light,
            Logits { settings: *self, inputs: [scores, mask, row, col], y },
        );
        Softmax { dim, form: SoftmaxForm::Safe, dtype: outputs[0].dtype() }
            .cpu(&[&logits.input()], outputs)
    }
}

struct Logits {
    settings: MaskedSoftmax,
    /// The scores, the mask, and each element's row and column.
    inputs: [In; 4],
    y: Out,
}

impl FloatKernel for Logits {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let MaskedSoftmax { scale, bool_mask, .. } = self.settings;
        with!(group.map(self.inputs, [], [self.y]), move |[score, mask, row, col], []| {
            let (zero, hidden) = (mask.full(0.0), mask.full(f64::NEG_INFINITY));
            let bias = if bool_mask { mask.simd_eq(zero).select(hidden, zero) } else { mask };
            [score * score.full(scale) + col.simd_gt(row).select(hidden, bias)]
        });
    }
}
