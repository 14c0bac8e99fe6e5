//! `glu`: a sigmoid gate on the two halves of one dim.

use burn_aten_ops::operators::glu as op;

use super::prelude::*;

functions! {
    /// `a sigmoid(b)`, where `a` and `b` are the two halves of `dim`. Refuses an odd size.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let y = burn_aten::glu(Tensor::<1>::from_data([2.0, 6.0, 0.0, 0.0], &device), -1);
    /// y.into_data().assert_eq(&[1.0, 3.0].into(), false);
    /// ```
    fn glu[const D: usize](x: Tensor<D>, dim: impl Index) -> Tensor<D> {
        apply(x, |x| run(x, dim, None))
    }

    /// [`glu`], given a buffer as in [`gelu_out`](crate::gelu_out). The result has the dtype of
    /// `out`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<1>::from_data([2.0, 6.0, 0.0, 0.0], &device);
    /// let y = burn_aten::glu_out(x, -1, Tensor::zeros([2], &device));
    /// y.into_data().assert_eq(&[1.0, 3.0].into(), false);
    /// ```
    fn glu_out[const D: usize](x: Tensor<D>, dim: impl Index, out: Tensor<D>) -> Tensor<D> {
        let out = Raw::from_tensor(out)?;
        apply(x, |x| run(x, dim, Some(out)))
    }
}

rows! { ATEN;
    "glu.default" (this: Raw, dim: i64 = -1) => run(this, dim, None);
    "glu.out" (this: Raw, dim: i64 = -1, out: Raw) => run(this, dim, Some(out));
}

/// The result has the dtype of `out`, if there is one.
fn run(x: Raw, dim: impl Index, out: Option<Raw>) -> Checked<Raw> {
    let dtype = out.as_ref().unwrap_or(&x).dtype();
    Raw::call(op::Glu::new(&x.shape(), dim, dtype)?, [x], out)
}

/// [`glu`](crate::glu()) as a module. Its default dim is 0, as in Burn; PyTorch's is -1.
#[derive(Module, Debug, Default)]
pub struct Glu {
    dim: isize,
}

impl Glu {
    /// Gates along `dim`, which may be negative.
    pub fn new(dim: impl AsIndex) -> Self {
        Self { dim: dim.as_index() }
    }

    /// Multiplies the first half of the dim by the sigmoid of the second.
    ///
    /// # Panics
    ///
    /// If the input has no such dim, or its size is odd.
    #[track_caller]
    pub fn forward<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        crate::glu(input, self.dim)
    }
}
