//! The gradient of each call and view, as data.

use burn_aten_ops::{
    ErrorKind,
    plan::{Call, Checked, DimSet, Dims, Spec, View},
};
use smallvec::{SmallVec, smallvec};

use crate::adapters::work::Work;

/// From the gradient of an output to those of the inputs. The first step takes that gradient and
/// what is [`Saved`]; each later one takes the results of the one before.
pub(super) type Steps = SmallVec<[Work; 1]>;

/// What a backward pass needs beside the gradient.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Saved {
    Nothing,
    Inputs,
    Output,
    InputsAndOutput,
    /// The second output.
    Indices,
}

pub(super) struct Rule {
    pub(super) steps: Steps,
    pub(super) saved: Saved,
    /// How many outputs have a gradient. They come first, and each gets a node of its own.
    pub(super) outputs: usize,
    /// Whether gradient checkpointing computes the output again rather than keep it.
    pub(super) recomputed: bool,
}

impl Rule {
    /// The rule of `call` with `x` as its first input, or `None` if its outputs are constants.
    pub(super) fn of_call(call: &Call, x: &Spec, second_tracked: bool) -> Checked<Option<Self>> {
        // An output as large as the saved inputs is worth a second pass. A reduced one is not.
        let light = |backward| Self::recomputed(smallvec![Work::Call(backward)], Saved::Inputs);
        let kept = |backward, saved| Self {
            recomputed: false,
            ..Self::recomputed(smallvec![Work::Call(backward)], saved)
        };
        Ok(Some(match *call {
            Call::Activate(activation) => light(Call::ActivateBackward(activation)),
            Call::Gate(activation) => light(Call::GateBackward(activation)),
            Call::Glu { dim, .. } => light(Call::GluBackward { dim }),
            Call::RmsNorm { dims, eps } => {
                light(Call::RmsNormBackward { dims, eps, weight_grad: second_tracked })
            }
            Call::Softmax { dim, form, .. } => {
                kept(Call::SoftmaxBackward { dim, form, dtype: x.dtype }, Saved::Output)
            }
            Call::Extrema { dims, side, nans_tie } => Self {
                outputs: if side.is_some() { 1 } else { 2 },
                ..kept(Call::ExtremaBackward { dims, nans_tie }, Saved::InputsAndOutput)
            },
            Call::ArgExtremum { dims, .. } => match dims.iter().collect::<Dims>()[..] {
                [] => Self { recomputed: false, ..Self::recomputed(Steps::new(), Saved::Nothing) },
                [dim] => kept(Call::Scatter { dim, len: dims.extent(&x.shape) }, Saved::Indices),
                // Only argmin and argmax reduce several dims, and they drop the values.
                _ => return Ok(None),
            },
            Call::Norm { dims, p, .. } => kept(Call::NormBackward { dims, p }, Saved::Inputs),
            Call::Copy => Self::recomputed(Steps::new(), Saved::Nothing),
            Call::ActivateBackward(_)
            | Call::GateBackward(_)
            | Call::GluBackward { .. }
            | Call::SoftmaxBackward { .. }
            | Call::RmsNormBackward { .. }
            | Call::ExtremaBackward { .. }
            | Call::Scatter { .. }
            | Call::NormBackward { .. }
            | Call::Sum { .. }
            | Call::Pad { .. } => {
                let reason = format!("{} is a backward pass and has no gradient", call.name());
                return Err(ErrorKind::Device { reason });
            }
        }))
    }

    /// The rule of `view` on a tensor of `shape`.
    pub(super) fn of_view(view: &View, shape: &[usize]) -> Self {
        let restore = || Work::View(View::Reshape(Dims::from_slice(shape)));
        let steps: Steps = match view {
            View::Slice(spans) => {
                let (shape, spans) = (Dims::from_slice(shape), spans.clone());
                smallvec![Work::Call(Call::Pad { shape, spans })]
            }
            View::Permute(dims) => {
                let mut inverse: Dims = (0..dims.len()).collect();
                inverse.sort_by_key(|&place| dims[place]);
                smallvec![Work::View(View::Permute(inverse))]
            }
            View::Flip(_) => smallvec![Work::View(view.clone())],
            View::Reshape(_) => smallvec![restore()],
            View::Expand(size) => {
                let added = size.len() - shape.len();
                let old = |dim: usize| dim.checked_sub(added).map_or(1, |dim| shape[dim]);
                let dims: DimSet = (0..size.len()).filter(|&dim| old(dim) != size[dim]).collect();
                let sum = (dims != DimSet::default()).then_some(Work::Call(Call::Sum { dims }));
                sum.into_iter().chain([restore()]).collect()
            }
        };
        Self::recomputed(steps, Saved::Nothing)
    }

    fn recomputed(steps: Steps, saved: Saved) -> Self {
        Self { steps, saved, outputs: 1, recomputed: true }
    }
}
