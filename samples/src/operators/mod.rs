//! One file for each operator, named as in `burn-aten-ops`: its samples, and its mathematics with
//! PyTorch's rules for ties, zeros and NaN.

mod activation;
mod adam_w;
mod arg_extremum;
mod arithmetic;
mod attention;
mod copy;
mod cross_entropy;
mod extrema;
mod gate;
mod glu;
mod group_norm;
mod integer_sum;
mod join;
mod layer_norm;
mod logsumexp;
mod masked_fill;
mod masked_softmax;
mod matmul;
mod mean;
mod norm;
mod pad;
mod rms_norm;
mod rotary;
mod scale;
mod softmax;
mod sum;
mod tanh;

use burn_aten_ops::{
    DType,
    operator::Call,
    shape::{Dims, Layout, View},
};

use crate::{
    Problem, Recipe, Sample,
    generate::Rng,
    host::{Host, positions},
    reference::Want,
};

/// What every operator's file uses.
mod prelude {
    pub(super) use burn_aten_ops::shape::DimSet;

    pub(super) use super::{Sampled, Samples, Tensor};
    pub(super) use crate::{
        Problem, Recipe,
        generate::Rng,
        problem::capped,
        reference::{
            Lanes,
            Want::{self, Any, Exact, Near},
            dot, product, summed, total,
        },
    };
}

/// Operators with their arguments, each with the recipes of its inputs.
type Samples<T> = Vec<(T, Vec<Recipe>)>;

/// An input as the reference sees it.
struct Tensor {
    shape: Dims,
    dtype: DType,
    /// In row-major order.
    values: Vec<f64>,
}

impl Tensor {
    /// Its values when it is broadcast to `shape`.
    fn broadcast(&self, shape: &[usize]) -> Vec<f64> {
        let view = View::Expand(Dims::from_slice(shape));
        let layout = Layout::contiguous(&self.shape).viewed(&view).unwrap();
        positions(&layout).into_iter().map(|at| self.values[at]).collect()
    }

    /// Row `at` of those along its last dim.
    fn row(&self, at: usize) -> &[f64] {
        let len = self.shape[self.shape.len() - 1];
        &self.values[at * len..][..len]
    }
}

/// What the tests need of an operator.
trait Sampled: Into<Call> {
    /// Whether it takes integers and bools too.
    const TAKES_ANY_DTYPE: bool;

    /// A sample of each way through its kernels.
    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self>;

    /// Each output, in row-major order.
    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>>;
}

fn samples_of<T: Sampled>(problem: &Problem, rng: &mut Rng) -> Vec<Sample> {
    if !T::TAKES_ANY_DTYPE && !problem.dtype.is_float() {
        return Vec::new();
    }
    let sample = |(operator, inputs): (T, _)| Sample { call: operator.into(), inputs };
    T::samples(problem, rng).into_iter().map(sample).collect()
}

macro_rules! define_lists {
    ($($file:ident: $($operator:ident)*;)*) => {
        pub fn samples(problem: &Problem, rng: &mut Rng) -> Vec<Sample> {
            [$($(samples_of::<burn_aten_ops::operators::$file::$operator>(problem, rng),)*)*].concat()
        }

        /// Each output of `call`, in row-major order.
        pub fn reference(call: &Call, inputs: &[Host]) -> Vec<Vec<Want>> {
            let tensor = |x: &Host| Tensor {
                shape: x.layout.shape.clone(),
                dtype: x.dtype,
                values: x.values(),
            };
            let inputs: Vec<_> = inputs.iter().map(tensor).collect();
            match call { $($(Call::$operator(operator) => operator.reference(&inputs),)*)* }
        }
    };
}
burn_aten_ops::with_operators!(define_lists);
