//! Views as data, and the rules of the operators that make one.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{
    Checked, DimSet, Dims, check_shape,
    dims::{check_rank, wrap},
    wrap_dim,
};
use crate::{ErrorKind, Index};

/// The `len` positions `start`, `start + step`, .. of one dim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// The first position.
    pub start: usize,
    /// How many positions there are.
    pub len: usize,
    /// Their spacing. It is 1 where `len < 2`, so that it never overflows a stride.
    pub step: usize,
}

/// One span per dim.
pub type Spans = SmallVec<[Span; 4]>;

impl Span {
    /// The positions `start..start + len`.
    pub fn run(start: usize, len: usize) -> Self {
        Self { start, len, step: 1 }
    }

    /// One past the last position.
    pub fn end(self) -> usize {
        self.start + self.len.checked_sub(1).map_or(0, |last| last * self.step + 1)
    }

    /// Python's slice: negative bounds wrap, then both are clamped.
    fn clamped(size: usize, start: i64, end: i64, step: usize) -> Self {
        let bound =
            |at: i64| (if at < 0 { at + size as i64 } else { at }).clamp(0, size as i64) as usize;
        let start = bound(start);
        let len = bound(end).saturating_sub(start).div_ceil(step);
        Self { start, len, step: if len < 2 { 1 } else { step } }
    }

    fn whole(shape: &[usize]) -> Spans {
        shape.iter().map(|&size| Self::run(0, size)).collect()
    }
}

/// A rearrangement of a tensor's elements, already checked against its shape.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum View {
    /// Keeps a span of each dim.
    Slice(Spans),
    /// Dim `i` of the result is this dim of the input.
    Permute(Dims),
    /// Reverses these dims.
    Flip(DimSet),
    /// The same elements in row-major order, in this shape.
    Reshape(Dims),
    /// Repeats size-1 dims and new leading dims, to this shape.
    Expand(Dims),
}

impl View {
    /// The shape of the result.
    pub fn shape(&self, input: &[usize]) -> Dims {
        match self {
            Self::Slice(spans) => spans.iter().map(|span| span.len).collect(),
            Self::Permute(dims) => dims.iter().map(|&dim| input[dim]).collect(),
            Self::Flip(_) => Dims::from_slice(input),
            Self::Reshape(shape) | Self::Expand(shape) => shape.clone(),
        }
    }

    /// Whether this could have been made for `shape`. For views that come from elsewhere.
    pub fn fits(&self, shape: &[usize]) -> bool {
        let rank = shape.len();
        match self {
            Self::Slice(spans) => {
                let fits = |(span, &size): (&Span, &usize)| {
                    span.start.max(span.len) <= size
                        && (span.step == 1
                            || span.len > 1 && (1..=size / (span.len - 1)).contains(&span.step))
                        && span.end() <= size
                };
                spans.len() == rank && spans.iter().zip(shape).all(fits)
            }
            Self::Permute(dims) => Self::permute(shape, dims).is_ok(),
            Self::Flip(dims) => dims.iter().all(|dim| dim < rank),
            Self::Reshape(size) => Self::reshape(shape, size).is_ok(),
            Self::Expand(size) => Self::expand(shape, size).is_ok(),
        }
    }

    /// The slice of one dim to `span`.
    pub fn along(shape: &[usize], dim: usize, span: Span) -> Self {
        let mut spans = Span::whole(shape);
        spans[dim] = span;
        Self::Slice(spans)
    }

    /// `slice.Tensor`.
    pub fn slice(
        shape: &[usize],
        dim: impl Index,
        start: Option<i64>,
        end: Option<i64>,
        step: impl Index,
    ) -> Checked<Self> {
        let (dim, step) = (existing_dim(shape, dim)?, step.to_i64());
        if step <= 0 {
            return Err(ErrorKind::invalid("step", "positive", step));
        }
        let step = usize::try_from(step).unwrap_or(usize::MAX);
        let span = Span::clamped(shape[dim], start.unwrap_or(0), end.unwrap_or(i64::MAX), step);
        Ok(Self::along(shape, dim, span))
    }

    /// `paddle.slice`: of a repeated axis, the last entry counts.
    pub fn slice_axes(
        shape: &[usize],
        axes: &[impl Index],
        starts: &[impl Index],
        ends: &[impl Index],
    ) -> Checked<Self> {
        for (argument, len) in [("starts", starts.len()), ("ends", ends.len())] {
            if len != axes.len() {
                let expected = format!("as long as axes ({})", axes.len());
                return Err(ErrorKind::invalid(argument, expected, format!("{len} long")));
            }
        }
        let mut spans = Span::whole(shape);
        for ((&axis, start), end) in axes.iter().zip(starts).zip(ends) {
            let dim = existing_dim(shape, axis)?;
            spans[dim] = Span::clamped(shape[dim], start.to_i64(), end.to_i64(), 1);
        }
        Ok(Self::Slice(spans))
    }

    /// `select.int`: a slice, then the reshape that drops its dim.
    pub fn select(shape: &[usize], dim: impl Index, index: impl Index) -> Checked<[Self; 2]> {
        let (dim, index) = (existing_dim(shape, dim)?, index.to_i64());
        let size = shape[dim];
        let at = wrap(index, size).ok_or(ErrorKind::IndexOutOfRange {
            argument: "index",
            index,
            size,
        })?;
        Ok([
            Self::along(shape, dim, Span::run(at, 1)),
            Self::Reshape(DimSet::one(dim).remove(shape)),
        ])
    }

    /// `narrow.default`.
    pub fn narrow(
        shape: &[usize],
        dim: impl Index,
        start: impl Index,
        length: impl Index,
    ) -> Checked<Self> {
        let dim = existing_dim(shape, dim)?;
        let (size, index, length) = (shape[dim], start.to_i64(), length.to_i64());
        let start = if index == size as i64 { Some(size) } else { wrap(index, size) };
        let start = start.ok_or(ErrorKind::IndexOutOfRange { argument: "start", index, size })?;
        let room = size - start;
        if !(0..=room as i64).contains(&length) {
            let expected = format!("in 0..={room} from start {start} in a dim of size {size}");
            return Err(ErrorKind::invalid("length", expected, length));
        }
        Ok(Self::along(shape, dim, Span::run(start, length as usize)))
    }

    /// `reshape.default`: one -1 is inferred, and 0 means zero.
    pub fn reshape(shape: &[usize], size: &[impl Index]) -> Checked<Self> {
        check_rank(size.len())?;
        let refuse = |expected: String| Err(ErrorKind::invalid("shape", expected, list(size)));
        let mut inferred = None;
        let mut result = Dims::new();
        for (dim, size) in size.iter().enumerate() {
            match size.to_i64() {
                -1 if inferred.is_none() => inferred = Some(dim),
                ..0 => return refuse("sizes from 0 up, with at most one -1".into()),
                _ => {}
            }
            result.push(usize::try_from(size.to_i64().unsigned_abs()).unwrap_or(usize::MAX));
        }
        let (known, elements) = (check_shape(&result)?, check_shape(shape)?);
        match inferred {
            None if known == elements => {}
            Some(dim) if known != 0 && elements % known == 0 => result[dim] = elements / known,
            Some(_) if known == 0 && elements == 0 => {
                return refuse("free of -1 when it has a 0, since any size would fit".into());
            }
            _ => return refuse(format!("a shape for the {elements} elements of {shape:?}")),
        }
        Ok(Self::Reshape(result))
    }

    /// `permute.default`.
    pub fn permute(shape: &[usize], dims: &[impl Index]) -> Checked<Self> {
        let rank = shape.len();
        if dims.len() != rank {
            return Err(ErrorKind::invalid(
                "dims",
                format!("an order of all {rank} dims"),
                list(dims),
            ));
        }
        DimSet::distinct("dims", dims, rank)?;
        dims.iter()
            .map(|&dim| wrap_dim("dim", dim, rank))
            .collect::<Checked<_>>()
            .map(Self::Permute)
    }

    /// `transpose.int`.
    pub fn transpose(shape: &[usize], dim0: impl Index, dim1: impl Index) -> Checked<Self> {
        let rank = shape.len();
        let (a, b) = (wrap_dim("dim0", dim0, rank)?, wrap_dim("dim1", dim1, rank)?);
        let mut dims: Dims = (0..rank).collect();
        if a != b {
            dims.swap(a, b);
        }
        Ok(Self::Permute(dims))
    }

    /// `t.default`.
    pub fn t(shape: &[usize]) -> Checked<Self> {
        if shape.len() > 2 {
            return Err(ErrorKind::invalid(
                "self",
                "of rank 2 or less",
                format!("of shape {shape:?}"),
            ));
        }
        Self::transpose(shape, 0, -1)
    }

    /// `flip.default`.
    pub fn flip(shape: &[usize], dims: &[impl Index]) -> Checked<Self> {
        let dims = DimSet::distinct("dims", dims, shape.len())?;
        Ok(Self::Flip(dims.iter().filter(|&dim| dim < shape.len()).collect()))
    }

    /// `paddle.reverse`: a repeated axis counts once.
    pub fn reverse(shape: &[usize], axes: &[impl Index]) -> Checked<Self> {
        check_rank(shape.len())?;
        let dims: DimSet =
            axes.iter().map(|&axis| wrap_dim("axis", axis, shape.len())).collect::<Checked<_>>()?;
        Self::flip(shape, &dims.iter().collect::<Dims>())
    }

    /// `expand.default`: -1 keeps a size.
    pub fn expand(shape: &[usize], size: &[impl Index]) -> Checked<Self> {
        check_rank(size.len())?;
        let refuse = || {
            ErrorKind::invalid("size", format!("a shape that {shape:?} broadcasts to"), list(size))
        };
        let added = size.len().checked_sub(shape.len()).ok_or_else(refuse)?;
        let resolve = |(dim, size): (usize, i64)| {
            let old = dim.checked_sub(added).map(|dim| shape[dim]);
            match (old, usize::try_from(size)) {
                (Some(old), _) if size == -1 => Ok(old),
                (None | Some(1), Ok(new)) => Ok(new),
                (Some(old), Ok(new)) if old == new => Ok(new),
                _ => Err(refuse()),
            }
        };
        let result: Dims = size
            .iter()
            .map(|size| size.to_i64())
            .enumerate()
            .map(resolve)
            .collect::<Checked<_>>()?;
        check_shape(&result)?;
        Ok(Self::Expand(result))
    }

    /// `unsqueeze.default`.
    pub fn unsqueeze(shape: &[usize], dim: impl Index) -> Checked<Self> {
        check_rank(shape.len() + 1)?;
        let mut result = Dims::from_slice(shape);
        result.insert(wrap_dim("dim", dim, shape.len() + 1)?, 1);
        Ok(Self::Reshape(result))
    }

    /// `squeeze.dim`: a dim of any size but 1 stays.
    pub fn squeeze(shape: &[usize], dim: impl Index) -> Checked<Self> {
        Self::squeeze_dims(shape, &[dim])
    }

    /// `squeeze.dims`: the same for each of `dims`, which must be distinct.
    pub fn squeeze_dims(shape: &[usize], dims: &[impl Index]) -> Checked<Self> {
        let named = DimSet::distinct("dim", dims, shape.len())?;
        let dropped: DimSet = named.iter().filter(|&dim| shape.get(dim) == Some(&1)).collect();
        Ok(Self::Reshape(dropped.remove(shape)))
    }

    /// `flatten.using_ints`: a 0-dim tensor gets shape `[1]`.
    pub fn flatten(shape: &[usize], start_dim: impl Index, end_dim: impl Index) -> Checked<Self> {
        let rank = shape.len();
        let (start, end) =
            (wrap_dim("start_dim", start_dim, rank)?, wrap_dim("end_dim", end_dim, rank)?);
        if start > end {
            return Err(ErrorKind::invalid("start_dim", format!("at most end_dim ({end})"), start));
        }
        let mut result = Dims::from_slice(shape);
        let merged = result.drain(start..rank.min(end + 1)).product();
        result.insert(start, merged);
        Ok(Self::Reshape(result))
    }
}

/// Resolves a dim for an operator that refuses 0-dim tensors.
pub(crate) fn existing_dim(shape: &[usize], dim: impl Index) -> Checked<usize> {
    check_rank(shape.len())?;
    if shape.is_empty() {
        return Err(ErrorKind::invalid("self", "of rank 1 or more", "0-dim"));
    }
    wrap_dim("dim", dim, shape.len())
}

/// A list for a message, cut short if it is long.
pub(crate) fn list(values: &[impl Index]) -> String {
    const SHOWN: usize = 20;
    let shown: Vec<i64> = values.iter().take(SHOWN).map(|value| value.to_i64()).collect();
    match values.len() - shown.len() {
        0 => format!("{shown:?}"),
        more => format!("{shown:?} and {more} more"),
    }
}
