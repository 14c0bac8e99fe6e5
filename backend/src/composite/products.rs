//! Products that our matrix product and arithmetic make up.

use super::prelude::*;
use crate::operators::matmul::of_rank;

rows! { ATEN;
    "baddbmm.default" (this: Raw, batch1: Raw, batch2: Raw, beta: f64 = 1, alpha: f64 = 1)
        => baddbmm(this, of_rank::<3>(batch1, batch2)?, beta, alpha);
    "outer.default" (this: Raw, vec2: Raw) => outer(this, vec2);
}

fn baddbmm(added: Raw, product: Raw, beta: f64, alpha: f64) -> Checked<Raw> {
    check::matching("self", &added.spec(), &added.shape(), product.dtype())?;
    check::broadcasts("self", &added.spec(), &product.shape())?;
    // With a `beta` of zero not even a NaN gets through.
    let product = mul(product, alpha)?;
    if beta == 0.0 { Ok(product) } else { add(product, mul(added, beta)?) }
}

fn outer(a: Raw, b: Raw) -> Checked<Raw> {
    let ([rows], [_]) = (check::sizes("self", &a.spec())?, check::sizes("vec2", &b.spec())?);
    mul(a.reshaped(&[rows, 1])?, b)
}
