//! The hyperbolic tangent.

use burn_aten_ops::operators::tanh::Tanh;

use super::prelude::*;

functions! {
    /// The hyperbolic tangent.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let y = burn_aten::tanh(Tensor::<1>::from_data([0.0, -40.0], &device));
    /// y.into_data().assert_eq(&[0.0, -1.0].into(), false);
    /// ```
    fn tanh[const D: usize](x: Tensor<D>) -> Tensor<D> {
        apply(x, |x| Raw::call(Tanh, [x], None))
    }
}

rows! { ATEN;
    "tanh.default" (this: Raw) => Raw::call(Tanh, [this.into_float()?], None);
}
