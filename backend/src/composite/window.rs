//! What convolutions and pools share: images of one or two dims, and a window that slides over them.

use super::{joining::stack, prelude::*};

/// No size, stride or margin of a window may be greater, so that sums and products of them fit.
const MOST: i64 = i32::MAX as i64;

/// An input as `[batch, channels, height, width]`. One with a single spatial dim has height 1.
pub(super) struct Images {
    pub x: Raw,
    pub shape: [usize; 4],
    pub form: Form,
}

/// How the caller's tensors look.
#[derive(Clone, Copy)]
pub(super) struct Form {
    /// The number of spatial dims: 1 or 2.
    pub dims: usize,
    is_batched: bool,
}

impl Images {
    pub fn new(x: Raw, dims: usize) -> Checked<Self> {
        let (own, dtype) = (x.shape(), x.dtype());
        check::float("input", dtype)?;
        let is_batched = own.len() == dims + 2;
        if !(is_batched || own.len() == dims + 1) || own[own.len() - dims..].contains(&0) {
            let expected =
                format!("of rank {} or {}, with no empty spatial dim", dims + 1, dims + 2);
            return Err(check::wrong_shape("input", expected, &x.spec()));
        }
        let (leading, spatial) = own.split_at(own.len() - dims);
        let [[batch, channels], [height, width]] = [leading, spatial].map(|sizes| match *sizes {
            [first, second] => [first, second],
            _ => [1, sizes[0]],
        });
        let shape = [batch, channels, height, width];
        Ok(Self { x: x.reshaped(&shape)?, shape, form: Form { dims, is_batched } })
    }

    pub fn size(&self) -> [usize; 2] {
        [self.shape[2], self.shape[3]]
    }
}

impl Form {
    /// An argument for the height and the width. One number serves for both, and the height of a
    /// 1-D image gets `least`.
    pub fn pair(self, argument: &'static str, values: &[i64], least: i64) -> Checked<[usize; 2]> {
        let pair = match (values, self.dims) {
            (&[width], 1) => Some([least, width]),
            (&[both], _) => Some([both; 2]),
            (&[height, width], 2) => Some([height, width]),
            _ => None,
        };
        let pair = pair.filter(|pair| pair.iter().all(|value| (least..=MOST).contains(value)));
        pair.map(|pair| pair.map(|value| value as usize)).ok_or_else(|| {
            let expected = format!("1 or {} numbers from {least} to {MOST}", self.dims);
            ErrorKind::invalid(argument, expected, format!("{values:?}"))
        })
    }

    /// A result of rank 4 in the caller's form.
    pub fn restore(self, y: Raw) -> Checked<Raw> {
        let shape = y.shape();
        y.reshaped(&[&shape[usize::from(!self.is_batched)..2], &shape[4 - self.dims..]].concat())
    }
}

/// A window along one dim.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub kernel: usize,
    pub stride: usize,
    pub padding: usize,
    pub dilation: usize,
}

impl Window {
    /// The windows for the height and the width.
    pub fn pair(settings: [[usize; 2]; 4]) -> [Self; 2] {
        [0, 1].map(|dim| {
            let [kernel, stride, padding, dilation] = settings.map(|setting| setting[dim]);
            Self { kernel, stride, padding, dilation }
        })
    }

    /// The distance from its first element to just after its last.
    pub fn extent(self) -> usize {
        self.dilation.saturating_mul(self.kernel - 1).saturating_add(1)
    }

    /// The first `count` windows along `dim` of `x`, which has its padding already. Each element of a
    /// window goes to its own place along a new dim, `at`.
    pub fn unfold(self, x: Raw, dim: usize, count: usize, at: usize) -> Checked<Raw> {
        let shifted = |element: usize| {
            let start = (element * self.dilation) as i64;
            let end = start + ((count - 1) * self.stride + 1) as i64;
            x.clone().viewed(|shape| View::slice(shape, dim, Some(start), Some(end), self.stride))
        };
        stack((0..self.kernel).map(shifted).collect::<Checked<_>>()?, at as i64)
    }

    /// Whether [`unfold`](Self::unfold) suits it, which takes a copy for each of its elements.
    pub fn is_short(self) -> bool {
        self.kernel <= 16 && self.padding <= self.extent()
    }

    /// How often it fits into a dim of `size`. With `ceil_mode` the last one may stick out, as long
    /// as it starts before the padding behind.
    pub fn count(self, size: usize, ceil_mode: bool) -> Checked<usize> {
        let slack = if ceil_mode { self.stride - 1 } else { 0 };
        let Some(travel) = (size + 2 * self.padding + slack).checked_sub(self.extent()) else {
            let expected = format!("within the padded size {}", size + 2 * self.padding);
            return Err(ErrorKind::invalid("the kernel's extent", expected, self.extent()));
        };
        let last = travel / self.stride;
        Ok(if ceil_mode && last * self.stride >= size + self.padding { last } else { last + 1 })
    }
}
