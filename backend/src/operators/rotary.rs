//! Rotary position embedding.

use burn_aten_ops::operators::rotary::Rotary;

use super::prelude::*;

functions! {
    /// Turns each pair `(i, i + half)` of the last dim by its own angle, in one pass. This is the
    /// `x * cos + rotate_half(x) * sin` of Llama and its kin.
    ///
    /// `cos` and `sin` have one element for each pair, so their last dim is half as long as that of
    /// `x`, and their other dims broadcast. They may be of any float dtype, and get no gradient.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2>::from_data([[1.0, 2.0, 3.0, 4.0]], &device);
    /// let cos = Tensor::from_data([[1.0, 0.0]], &device);
    /// let sin = Tensor::from_data([[0.0, 1.0]], &device);
    /// burn_aten::rotary(x, cos, sin).into_data().assert_eq(&[[1.0, -4.0, 3.0, 2.0]].into(), false);
    /// ```
    fn rotary[const D: usize](x: Tensor<D>, cos: Tensor<D>, sin: Tensor<D>) -> Tensor<D> {
        apply(x, |x| run(x, Raw::from_tensor(cos)?, Raw::from_tensor(sin)?))
    }
}

rows! { "burn_aten.";
    "rotary" (x: Raw, cos: Raw, sin: Raw) => run(x, cos, sin);
}

pub(crate) fn run(x: Raw, cos: Raw, sin: Raw) -> Checked<Raw> {
    Raw::call(Rotary { inverse: false }, [x, cos.detach(), sin.detach()], None)
}
