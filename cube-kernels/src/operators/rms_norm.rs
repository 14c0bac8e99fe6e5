//! `rms_norm`: each lane over its root mean square.

use burn_aten_ops::operators::rms_norm::{RmsNorm, RmsNormBackward};

use super::{
    normalization::{Centering, Routine, Spread},
    prelude::*,
};
use crate::folds::whole_powers::{WholePowers, squares};

impl Lower for RmsNorm {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let routine = Routine { centering: Uncentered, dims: self.dims, eps: self.eps };
        routine.forward(planner, &inputs[0], inputs.get(1), None, &outputs[0])
    }
}

impl Lower for RmsNormBackward {
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
        let routine = Routine { centering: Uncentered, dims: self.dims, eps: self.eps };
        routine.backward(planner, inputs, outputs)
    }
}

#[derive(Clone, Copy, Debug)]
struct Uncentered;

#[cube]
impl Centering for Uncentered {
    const SUBTRACTS_MEAN: bool = false;
    const GAIN: f64 = 1.0;

    type Fold = WholePowers;

    fn state(x: Num, _first: Num, y: Num, #[comptime] has_dot: bool) -> WholePowers {
        squares(x, num(1.0), y, has_dot)
    }

    fn spread(whole: &WholePowers, _first: Num) -> Spread {
        Spread { origin: num(0.0), offset: num(0.0), squares: whole.clone(), other: num(0.0) }
    }

    fn deviation(x: Num, _origin: Num, _offset: Num) -> Num {
        x
    }
}
