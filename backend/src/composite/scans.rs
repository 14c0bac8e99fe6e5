//! Running sums along a dim, and the differences that undo them.

use super::{
    joining::cat,
    prelude::*,
    shapes::{around, narrowed},
};

rows! { ATEN;
    "cumsum.default" (this: Raw, dim: i64, dtype: Option<DType> = NONE) => cumsum(this, dim, dtype);
    "diff.default" (
        this: Raw, n: i64 = 1, dim: i64 = -1, prepend: Option<Raw> = NONE,
        append: Option<Raw> = NONE
    ) => match n {
        0 => Ok(this),
        _ => diff(cat([prepend, Some(this), append].into_iter().flatten().collect(), dim)?, n, dim),
    };
}

fn cumsum(x: Raw, dim: i64, dtype: Option<DType>) -> Checked<Raw> {
    let lanes = around(&x.shape(), wrap_dim("dim", dim, x.shape().len())?);
    let dtype = dtype.unwrap_or(if x.dtype().is_float() { x.dtype() } else { DType::I64 });
    let operator = if dtype.is_float() { Dispatch::float_cumsum } else { Dispatch::int_cumsum };
    widened(x.converted(dtype)?, |x| {
        let spec = x.spec();
        Raw::stock([x.reshaped(&lanes)?], spec, |[x]| operator(x, 1))
    })
}

fn diff(mut x: Raw, times: i64, dim: i64) -> Checked<Raw> {
    let dim = wrap_dim("dim", dim, x.shape().len())?;
    let size = x.shape()[dim];
    let times = usize::try_from(times).map_err(|_| ErrorKind::invalid("n", "0 or more", times))?;
    if times >= size || x.shape().contains(&0) {
        return narrowed(x, dim, 0, size.saturating_sub(times));
    }
    for len in (size - times..size).rev() {
        let (later, earlier) = (narrowed(x.clone(), dim, 1, len)?, narrowed(x, dim, 0, len)?);
        x = match later.dtype() {
            DType::Bool => compare(NotEqual, later, earlier)?,
            _ => sub(later, earlier)?,
        };
    }
    Ok(x)
}
