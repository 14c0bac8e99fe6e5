//! Tensors side by side.

use burn_aten_ops::operators::join::Join;

use super::{
    operand::promote,
    prelude::*,
    shapes::{around, narrowed},
};

rows! { ATEN;
    "cat.default" | "concat.default" (tensors: Vec<Raw>, dim: i64 = 0) => cat(tensors, dim);
    "stack.default" (tensors: Vec<Raw>, dim: i64 = 0) => stack(tensors, dim);
    "roll.default" (this: Raw, shifts: Dims, dims: Dims = Vec::new())
        => roll(this, shifts.as_slice(), dims.as_slice());
}

pub(super) fn cat(mut pieces: Vec<Raw>, dim: i64) -> Checked<Raw> {
    let first = pieces.first().ok_or(ErrorKind::invalid("tensors", "one or more", "none"))?;
    let device = first.device();
    let dtype = pieces.iter().try_fold(DType::Bool, |dtype, x| promote(dtype, x.dtype()))?;
    // PyTorch lets a tensor of shape `[0]` stand beside any other.
    pieces.retain(|x| x.shape()[..] != [0]);
    let Some(mut shape) = pieces.first().map(Raw::shape) else {
        return Raw::full(&Spec::new(&[0], dtype), Number::Int(0), &device);
    };
    if shape.is_empty() {
        return Err(check::wrong_shape("each tensor", "of rank 1 or more", &pieces[0].spec()));
    }
    let dim = wrap_dim("dim", dim, shape.len())?;
    let (mut starts, mut len) = (Vec::new(), 0usize);
    for piece in &pieces {
        shape[dim] = piece.shape().get(dim).copied().unwrap_or(0);
        check::matching("each tensor", &piece.spec(), &shape, piece.dtype())?;
        starts.extend((shape[dim] > 0).then_some(len));
        len = len.saturating_add(shape[dim]);
    }
    shape[dim] = len;
    let whole = Spec { shape, dtype };
    if whole.shape.contains(&0) {
        return Raw::full(&whole, Number::Int(0), &device);
    }

    let filled = pieces.into_iter().filter(|piece| piece.shape()[dim] > 0);
    let mut pieces: Vec<Raw> = filled.map(|x| x.converted(dtype)).collect::<Checked<_>>()?;
    if pieces.len() == 1 {
        return Ok(pieces.remove(0));
    }
    if !pieces.iter().any(Raw::is_tracked) {
        return Raw::call(Join { dim, len, starts }, pieces, None);
    }
    // Our kernel has no gradient.
    let pieces = pieces.into_iter().map(|x| {
        let shape = around(&x.shape(), dim);
        x.reshaped(&shape)
    });
    let operator = Box::new(|pieces| Dispatch::float_cat(pieces, 1));
    Raw::stock_of_many(pieces.collect::<Checked<_>>()?, whole, operator)
}

pub(super) fn stack(pieces: Vec<Raw>, dim: i64) -> Checked<Raw> {
    let shape = pieces.first().map(Raw::shape).unwrap_or_default();
    let at = wrap_dim("dim", dim, shape.len() + 1)?;
    let lifted = pieces.into_iter().map(|x| {
        check::matching("each tensor", &x.spec(), &shape, x.dtype())?;
        x.viewed(|shape| View::unsqueeze(shape, at))
    });
    cat(lifted.collect::<Checked<_>>()?, dim)
}

fn roll(mut x: Raw, shifts: &[i64], dims: &[i64]) -> Checked<Raw> {
    let shape = x.shape();
    if let ([_], []) = (shifts, dims) {
        return roll(x.flat()?, shifts, &[0])?.reshaped(&shape);
    }
    if shifts.is_empty() || shifts.len() != dims.len() {
        let expected = format!("one number for each of the dims {dims:?}");
        return Err(ErrorKind::invalid("shifts", expected, format!("{shifts:?}")));
    }
    if shape.contains(&0) {
        return Ok(x);
    }
    for (&shift, &dim) in shifts.iter().zip(dims) {
        let at = wrap_dim("dims", dim, shape.len())?;
        let size =
            *shape.get(at).ok_or(ErrorKind::DimOutOfRange { argument: "dims", dim, rank: 0 })?;
        let tail = shift.rem_euclid(size as i64) as usize;
        let pieces =
            [narrowed(x.clone(), at, size - tail, tail)?, narrowed(x, at, 0, size - tail)?];
        x = cat(pieces.into(), dim)?;
    }
    Ok(x)
}
