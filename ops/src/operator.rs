//! What an operator must provide, and the table of all of them.
//!
//! An operator is a struct of resolved arguments: dims are not negative, and defaults are filled in.
//! A backward pass is an operator too. [`Call`] is any one of them. It can be cloned and serialised,
//! so a fusion stream, a socket and an autodiff graph can hold one without knowing which it is.

mod gradient;

use serde::{Deserialize, Serialize};

pub use gradient::{Gradient, Pass, Saved, summed_to};

use crate::{
    Checked, ErrorKind,
    cpu::{Input, Output},
    shape::{Layout, Spec, Specs, View, check_shape},
};

/// Hands the table of operators to a macro: on each line, a file and the structs in it.
///
/// Each crate makes its `match` from this, so an operator that it lacks does not compile. A struct's
/// name and the order of its fields are what a remote client sends, so a released one cannot change.
#[doc(hidden)]
#[macro_export]
macro_rules! with_operators {
    ($receiver:ident) => {
        $receiver! {
            activation: Activate ActivateBackward;
            adam_w: AdamW;
            arg_extremum: ArgExtremum Scatter;
            arithmetic: Arithmetic;
            attention: Attention AttentionBackward;
            copy: RowMajorCopy;
            cross_entropy: CrossEntropy CrossEntropyBackward;
            extrema: Extrema ExtremaBackward;
            gate: Gate GateBackward;
            glu: Glu GluBackward;
            group_norm: GroupNorm GroupNormBackward;
            integer_sum: IntegerSum;
            join: Join;
            layer_norm: LayerNorm LayerNormBackward;
            logsumexp: LogSumExp LogSumExpBackward;
            masked_fill: MaskedFill;
            masked_softmax: MaskedSoftmax;
            matmul: Matmul;
            mean: Mean;
            norm: Norm NormBackward;
            pad: Pad;
            rms_norm: RmsNorm RmsNormBackward;
            rotary: Rotary;
            scale: Scale;
            softmax: Softmax SoftmaxBackward;
            sum: Sum;
            tanh: Tanh TanhBackward;
        }
    };
}

/// All that the engines need to know of an operator. Nothing has a default.
pub trait Operator {
    /// Its name in traces and messages.
    const NAME: &'static str;

    /// Where its outputs lie in memory.
    const PLACEMENT: Placement;

    /// The shapes and dtypes of its outputs, or the refusal of these inputs. A reduced dim stays,
    /// with size 1.
    ///
    /// This is the only copy of the rule. It checks the arguments too, since a call may come from
    /// another machine. The other methods get only inputs that it has accepted.
    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs>;

    /// What fills the outputs when an input has no elements, such as 0 for a sum. It is `None` if
    /// the outputs then have no elements either. No kernel runs on an empty input.
    fn value_over_nothing(&self) -> Option<f64>;

    /// How to get the gradients of the inputs that are `wanted`, or `None` if it has no gradient.
    fn gradient(&self, inputs: &[Spec], wanted: &[bool]) -> Option<Gradient>;

    /// Writes every element of `outputs` on the CPU.
    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()>;
}

/// Where an operator's outputs lie in memory.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    /// The input whose order of dims they keep, as PyTorch's element-wise results do. Without one
    /// they are row-major.
    pub order_of: Option<usize>,
    /// Whether the first output may be written over an input that has its layout and dtype.
    pub in_place: bool,
}

impl Placement {
    /// In new, row-major buffers.
    pub const ROW_MAJOR: Self = Self { order_of: None, in_place: false };

    /// The layout of a new output of `shape`. `input` gives the layout of each input.
    pub fn layout<'a>(self, shape: &[usize], input: impl Fn(usize) -> &'a Layout) -> Layout {
        match self.order_of {
            Some(model) => Layout::dense(shape, input(model).order().into_iter()),
            None => Layout::contiguous(shape),
        }
    }
}

macro_rules! define_call {
    ($($file:ident: $($operator:ident)*;)*) => {
        /// Any operator, with its arguments.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[expect(missing_docs, reason = "each variant holds the operator of its name")]
        pub enum Call {
            $($($operator(crate::operators::$file::$operator),)*)*
        }

        $($(impl From<crate::operators::$file::$operator> for Call {
            fn from(operator: crate::operators::$file::$operator) -> Self {
                Self::$operator(operator)
            }
        })*)*

        impl Call {
            /// The name of each variant.
            pub const VARIANTS: &[&str] = &[$($(stringify!($operator),)*)*];

            /// The name of this variant.
            pub fn variant(&self) -> &'static str {
                match self { $($(Self::$operator(_) => stringify!($operator),)*)* }
            }

            /// See [`Operator::NAME`].
            pub fn name(&self) -> &'static str {
                match self { $($(Self::$operator(_) => crate::operators::$file::$operator::NAME,)*)* }
            }

            /// See [`Operator::PLACEMENT`].
            pub fn placement(&self) -> Placement {
                match self {
                    $($(Self::$operator(_) => crate::operators::$file::$operator::PLACEMENT,)*)*
                }
            }

            /// See [`Operator::gradient`].
            pub fn gradient(&self, inputs: &[Spec], wanted: &[bool]) -> Option<Gradient> {
                match self { $($(Self::$operator(operator) => operator.gradient(inputs, wanted),)*)* }
            }

            /// See [`Operator::value_over_nothing`].
            pub fn value_over_nothing(&self) -> Option<f64> {
                match self { $($(Self::$operator(operator) => operator.value_over_nothing(),)*)* }
            }

            pub(crate) fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
                match self { $($(Self::$operator(operator) => operator.cpu(inputs, outputs),)*)* }
            }

            fn own_outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
                match self { $($(Self::$operator(operator) => operator.outputs(inputs),)*)* }
            }
        }
    };
}
with_operators!(define_call);

impl Call {
    /// [`Operator::outputs`], within the limits that hold for every tensor.
    pub fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        inputs.iter().try_for_each(check_limits)?;
        let outputs = self.own_outputs(inputs)?;
        outputs.iter().try_for_each(check_limits)?;
        Ok(outputs)
    }
}

/// A complex tensor reaches an operator as two real ones.
fn check_limits(x: &Spec) -> Checked<()> {
    if x.dtype.real() != x.dtype {
        let (argument, expected) = ("every tensor", "of a real dtype");
        return Err(ErrorKind::WrongDType { argument, expected, found: x.dtype });
    }
    check_shape(&x.shape).map(drop)
}

/// A call or a view, kept to run later: by a fusion stream, a server or a backward pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Operation {
    /// It computes new tensors.
    Call(Call),
    /// It rearranges one tensor.
    View(View),
}
