//! One file for each operator, named as in `burn-aten-ops`: its samples, and its mathematics with
//! PyTorch's rules for ties, zeros and NaN.

mod activation;
mod arg_extremum;
mod copy;
mod extrema;
mod gate;
mod glu;
mod join;
mod layer_norm;
mod norm;
mod pad;
mod rms_norm;
mod softmax;
mod sum;

use burn_aten_ops::{operator::Call, shape::Dims};

use crate::{Problem, Recipe, Sample, generate::Rng, host::Host, reference::Want};

/// What every operator's file uses.
mod prelude {
    pub(super) use burn_aten_ops::shape::DimSet;

    pub(super) use super::{Sampled, Samples, Tensor};
    pub(super) use crate::{
        Problem, Recipe,
        generate::Rng,
        reference::{
            Lanes,
            Want::{self, Any, Exact, Near},
            product, summed, total,
        },
    };
}

/// Operators with their arguments, each with the recipes of its inputs.
type Samples<T> = Vec<(T, Vec<Recipe>)>;

/// An input as the reference sees it.
struct Tensor {
    shape: Dims,
    /// In row-major order.
    values: Vec<f64>,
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
            let tensor = |x: &Host| Tensor { shape: x.layout.shape.clone(), values: x.values() };
            let inputs: Vec<_> = inputs.iter().map(tensor).collect();
            match call { $($(Call::$operator(operator) => operator.reference(&inputs),)*)* }
        }
    };
}
burn_aten_ops::with_operators!(define_lists);
