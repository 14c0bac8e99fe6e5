//! What our own product loops share. They read `b` in vectors where it lies, and widen halves as
//! they load them.

use fearless_simd::prelude::*;

use super::{Arithmetic, Matrix, Panel, VectorKernel};
use crate::{
    DType,
    cpu::simd::{convert::load_halves, load, math::Floats},
};

/// Whether vectors of the type computed in can be loaded from the dtype of `b`.
pub(super) fn can_load(arithmetic: Arithmetic, b: Matrix<'_>) -> bool {
    b.dtype == arithmetic.dtype || arithmetic.dtype == DType::F32
}

pub(super) struct Operands<'a> {
    pub a: &'a Panel,
    pub b: Matrix<'a>,
    /// Zeros in the shape of the product.
    pub sums: &'a mut Panel,
}

/// A loop that adds `a b` to the sums. Its `multiply` must be `#[inline(always)]`.
pub(super) trait Loop {
    /// # Safety
    /// The operands suit this loop, `b` holds `T`, and `read` gives the vector that starts at one of those.
    unsafe fn multiply<S: Simd, V: Floats<S>, T: Copy>(
        self,
        operands: Operands<'_>,
        simd: S,
        read: impl Fn(*const T) -> V,
    );
}

/// `a b`, by the loop `way`.
///
/// # Safety
/// The operands suit that loop, and `b` has a dtype that it [`can_load`].
pub(super) unsafe fn product(
    way: impl Loop,
    arithmetic: Arithmetic,
    a: &Panel,
    b: Matrix<'_>,
) -> Panel {
    let ([m, k], [terms, n]) = (a.matrix().shape(), b.shape());
    assert_eq!(k, terms, "the shapes of a product agree");
    let mut sums = arithmetic.zeros([m, n]);
    arithmetic.run(Kernel { way, operands: Operands { a, b, sums: &mut sums } });
    sums
}

struct Kernel<'a, L> {
    way: L,
    operands: Operands<'a>,
}

impl<L: Loop> VectorKernel for Kernel<'_, L> {
    #[inline(always)]
    fn run<S: Simd, V: Floats<S>>(self, simd: S) {
        let Self { way, operands } = self;
        macro_rules! multiply {
            ($stored:ty, $load:expr) => {
                way.multiply::<S, V, $stored>(
                    operands,
                    simd,
                    #[inline(always)]
                    $load,
                )
            };
        }
        let is_single = const { size_of::<V::Element>() == 4 };
        // SAFETY: the caller of `product` has checked the operands, and each load is that of its dtype.
        unsafe {
            match operands.b.dtype {
                DType::F16 if is_single => multiply!(u16, |at| load_halves(simd, DType::F16, at)),
                DType::BF16 if is_single => multiply!(u16, |at| load_halves(simd, DType::BF16, at)),
                _ => multiply!(V::Element, |at| load(simd, at)),
            }
        }
    }
}
