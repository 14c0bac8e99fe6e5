//! Elements picked by a tensor of indices.
//!
//! Burn does not check an index on a GPU, and panics over it on a CPU. So the indices are read back
//! and checked first, which waits for the device.

use burn::tensor::Device;
use burn_aten_ops::shape::{self, broadcast, check_shape};
use ndarray::{ArrayD, Dimension};

use super::{
    operand::working_dtype,
    prelude::*,
    shapes::{around, narrowed},
};
use crate::memory;

rows! { ATEN;
    "embedding.default" (
        weight: Raw, indices: Raw, padding_idx: i64 = -1, scale_grad_by_freq: bool = false,
        _sparse: bool = false
    ) => embedding(weight, indices, padding_idx, scale_grad_by_freq);
    "index_select.default" (this: Raw, dim: i64, index: Raw) => index_select(this, dim, index);
    "gather.default" (this: Raw, dim: i64, index: Raw, _sparse_grad: bool = false)
        => gather(this, dim, index);
    "index.Tensor" (this: Raw, indices: Vec<Option<Raw>>) => index(this, indices);
}

/// Indices on the host.
struct Indices(ArrayD<i64>);

impl Indices {
    /// Reads indices into a dim of `size`. With `from_end`, a negative one counts from there.
    fn read(argument: &'static str, x: Raw, size: usize, from_end: bool) -> Checked<Self> {
        let (shape, found) = (x.shape(), x.dtype());
        if !matches!(found, DType::I64 | DType::I32) && !shape.contains(&0) {
            return Err(ErrorKind::WrongDType { argument, expected: "int64 or int32", found });
        }
        memory::check_host(x.len() as u128 * 16)?;
        let checked = |index: i64| {
            let wrapped = if from_end && index < 0 { index + size as i64 } else { index };
            let refusal = || ErrorKind::IndexOutOfRange { argument, index, size };
            (0..size as i64).contains(&wrapped).then_some(wrapped).ok_or_else(refusal)
        };
        let values = x.into_data()?.iter::<i64>().map(checked).collect::<Checked<_>>()?;
        Ok(Self(ArrayD::from_shape_vec(&shape[..], values).expect("each element was read")))
    }

    /// For each dim of `mask`, the positions of its true elements.
    fn of_mask(mask: Raw) -> Checked<Vec<Self>> {
        let shape = mask.shape();
        memory::check_host(mask.len() as u128 * 16 * (shape.len() as u128 + 1))?;
        let (data, mut positions) = (mask.into_data()?, vec![Vec::new(); shape.len()]);
        let places = ndarray::indices(&shape[..]).into_iter().zip(data.iter::<bool>());
        for (place, _) in places.filter(|&(_, is_true)| is_true) {
            positions.iter_mut().zip(place.slice()).for_each(|(list, &at)| list.push(at as i64));
        }
        Ok(positions.into_iter().map(|list| Self(ndarray::Array::from(list).into_dyn())).collect())
    }

    /// In one dim, on `device`.
    fn flat(&self, device: &Device) -> Checked<Raw> {
        let values = self.0.as_slice().expect("they were made in row-major order");
        Raw::positions(values.len(), |at| values[at], device)
    }
}

/// The slices of `x` along `dim` at `positions`, which have one dim and are in range.
pub(super) fn select(x: Raw, dim: usize, positions: Raw) -> Checked<Raw> {
    let Spec { mut shape, dtype } = x.spec();
    let x = x.reshaped(&around(&shape, dim))?;
    shape[dim] = positions.len();
    let operator = if dtype.is_float() { Dispatch::float_select } else { Dispatch::int_select };
    moved(x, positions, shape, |[x, positions]| operator(x, 1, positions))
}

/// Burn moves floats and integers, so bools go as integers.
fn moved(
    x: Raw,
    positions: Raw,
    shape: shape::Dims,
    operator: impl FnOnce([DispatchTensor; 2]) -> DispatchTensor,
) -> Checked<Raw> {
    let own = x.dtype();
    let dtype = if own.is_float() { own } else { working_dtype(own) };
    Raw::stock([x.converted(dtype)?, positions], Spec { shape, dtype }, operator)?.converted(own)
}

fn embedding(weight: Raw, indices: Raw, padding: i64, by_frequency: bool) -> Checked<Raw> {
    let [rows, width] = check::sizes("weight", &weight.spec())?;
    let (shape, device) = (indices.shape(), weight.device());
    let indices = Indices::read("index", indices, rows, false)?;
    if by_frequency && weight.is_tracked() {
        return Err(ErrorKind::invalid("scale_grad_by_freq", "false for a gradient", true));
    }
    let positions = indices.flat(&device)?;
    let mut y = select(weight, 0, positions.clone())?;
    // The row of the padding gets no gradient.
    if y.is_tracked() && indices.0.iter().any(|&index| index == padding) {
        let is_padding = compare(Equal, positions, padding)?.reshaped(&[indices.0.len(), 1])?;
        y = choose(is_padding, y.clone().detach(), y)?;
    }
    y.reshaped(&[&shape[..], &[width]].concat())
}

fn index_select(x: Raw, dim: i64, index: Raw) -> Checked<Raw> {
    let shape = x.shape();
    let dim = wrap_dim("dim", dim, shape.len())?;
    if index.shape().len() > 1 || (shape.is_empty() && index.len() != 1) {
        return Err(check::wrong_shape("index", "a vector that suits self", &index.spec()));
    }
    let indices = Indices::read("index", index, around(&shape, dim)[1], false)?;
    if shape.is_empty() {
        return Ok(x);
    }
    let positions = indices.flat(&x.device())?;
    select(x, dim, positions)
}

fn gather(mut x: Raw, dim: i64, index: Raw) -> Checked<Raw> {
    let (own, shape) = (x.shape(), index.shape());
    let dim = wrap_dim("dim", dim, own.len())?;
    if shape.contains(&0) {
        return Raw::full(&Spec { shape, dtype: x.dtype() }, Number::Int(0), &x.device());
    }
    let exceeds = |at: usize| at != dim && shape.get(at).unwrap_or(&1) > own.get(at).unwrap_or(&1);
    if own.len().max(1) != shape.len().max(1) || (0..shape.len()).any(exceeds) {
        let expected = format!("within {own:?} in each dim but {dim}");
        return Err(check::wrong_shape("index", expected, &index.spec()));
    }
    let [outer, len, inner] = around(&shape, dim);
    let size = around(&own, dim)[1];
    let positions = Indices::read("index", index, size, false)?.flat(&x.device())?;
    for other in (0..own.len()).filter(|&other| other != dim) {
        x = narrowed(x, other, 0, shape[other])?;
    }
    let operator = if x.dtype().is_float() { Dispatch::float_gather } else { Dispatch::int_gather };
    let (x, positions) =
        (x.reshaped(&[outer, size, inner])?, positions.reshaped(&[outer, len, inner])?);
    moved(x, positions, shape, |[x, positions]| operator(1, x, positions))
}

/// NumPy's advanced indexing. The indexed dims are joined into one, and one list picks from that.
fn index(x: Raw, indices: Vec<Option<Raw>>) -> Checked<Raw> {
    let shape = x.shape();
    let (dims, indices) = indexed_dims(&shape, indices)?;
    let picked = indices.iter().try_fold(shape::Dims::new(), |shape, each| {
        broadcast(&shape, each.0.shape()).ok_or_else(|| {
            let found = format!("of shapes {shape:?} and {:?}", each.0.shape());
            ErrorKind::invalid("indices", "of shapes that broadcast", found)
        })
    })?;
    memory::check_host(check_shape(&picked)? as u128 * 24)?;
    let mut joined = ArrayD::<i64>::zeros(&picked[..]);
    for (&dim, each) in dims.iter().zip(&indices) {
        joined
            .zip_mut_with(&each.0, |joined, &index| *joined = *joined * shape[dim] as i64 + index);
    }

    // The picked dims take the place of the indexed ones if those are neighbours, and else go first.
    let Some(&first) = dims.first() else {
        return Err(ErrorKind::invalid("indices", "one tensor or more", "none"));
    };
    let at = if dims.iter().copied().eq(first..first + dims.len()) { first } else { 0 };
    let others: Vec<usize> = (0..shape.len()).filter(|dim| !dims.contains(dim)).collect();
    let sizes = |dims: &[usize]| dims.iter().map(|&dim| shape[dim]).collect::<Vec<_>>();
    let (before, after) = others.split_at(at);
    let order = [before, &dims, after].concat();
    let merged = [before, &dims, after].map(|dims| sizes(dims).iter().product::<usize>());
    let positions = Indices(joined).flat(&x.device())?;
    let x = x.viewed(|own| View::permute(own, &order))?.reshaped(&merged)?;
    select(x, 1, positions)?.reshaped(&[sizes(before), picked.to_vec(), sizes(after)].concat())
}

/// The dims of `shape` that are indexed, and the indices of each. A mask indexes as many as it has.
fn indexed_dims(shape: &[usize], given: Vec<Option<Raw>>) -> Checked<(Vec<usize>, Vec<Indices>)> {
    let (mut dims, mut indices, mut dim) = (Vec::new(), Vec::new(), 0);
    for each in given {
        let mask = each.as_ref().filter(|x| matches!(x.dtype(), DType::Bool | DType::U8));
        let count = mask.map_or(1, |mask| mask.shape().len());
        let Some(sizes) = shape.get(dim..dim + count).filter(|_| count > 0) else {
            let expected = format!("for 1 to {} dims", shape.len());
            return Err(ErrorKind::invalid("indices", expected, format!("for {}", dim + count)));
        };
        dims.extend((dim..dim + count).filter(|_| each.is_some()));
        dim += count;
        match (mask.is_some(), each) {
            (_, None) => {}
            (true, Some(mask)) => {
                check::matching("a mask", &mask.spec(), sizes, mask.dtype())?;
                indices.extend(Indices::of_mask(mask.converted(DType::Bool)?)?);
            }
            (false, Some(index)) => indices.push(Indices::read("index", index, sizes[0], true)?),
        }
    }
    Ok((dims, indices))
}
