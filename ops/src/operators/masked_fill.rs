//! A number in place of the elements that a mask picks. The decorator runs Burn's `mask_fill` on it.

use super::prelude::*;

/// `x, mask → value where the mask is true, and factor x elsewhere`. The mask broadcasts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MaskedFill {
    pub value: f64,
    pub factor: f64,
}

/// Whether a mask may have this dtype. A GPU stores bools as integers.
pub(super) fn is_mask_dtype(dtype: DType) -> bool {
    matches!(dtype, DType::Bool | DType::U8 | DType::U32)
}

impl Operator for MaskedFill {
    const NAME: &'static str = "masked_fill";
    const PLACEMENT: Placement = Placement { order_of: None, in_place: true };

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [x, mask] = check::exactly(inputs)?;
        check::float("self", x.dtype)?;
        check::broadcasts("mask", mask, &x.shape)?;
        if !is_mask_dtype(mask.dtype) {
            let (argument, expected) = ("mask", "bool");
            return Err(ErrorKind::WrongDType { argument, expected, found: mask.dtype });
        }
        Ok(smallvec![x.clone()])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    /// It runs below Burn's autodiff, which has its own.
    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        None
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let ([x, mask], [y]) = tensors(inputs, outputs);
        let mut nest = Nest::elementwise();
        let (y, inputs) = (nest.output(y), [nest.input(x), nest.input(mask)]);
        nest.run_floats(Cost::Stream, Forward { settings: *self, inputs, y });
        Ok(())
    }
}

struct Forward {
    settings: MaskedFill,
    /// `x` and the mask.
    inputs: [In; 2],
    y: Out,
}

impl FloatKernel for Forward {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        let MaskedFill { value, factor } = self.settings;
        with!(group.map(self.inputs, [], [self.y]), move |[x, mask], []| {
            [mask.simd_eq(mask.full(0.0)).select(x * x.full(factor), x.full(value))]
        });
    }
}
