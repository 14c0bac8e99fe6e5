//! The greatest element or the mean of each window of an image.

use burn::tensor::TensorData;
use burn_aten_ops::operators::{extrema::Side, mean::Mean};

use super::{
    padding,
    prelude::*,
    window::{Form, Images, Window},
};
use crate::operators::extrema::extrema;

rows! { ATEN;
    "max_pool1d.default" (
        this: Raw, kernel_size: Dims, stride: Dims = Vec::new(), padding: Dims = 0,
        dilation: Dims = 1, ceil_mode: bool = false
    ) => Pool::new(1, this, [kernel_size, stride, padding, dilation], ceil_mode)?.max();
    "max_pool2d.default" (
        this: Raw, kernel_size: Dims, stride: Dims = Vec::new(), padding: Dims = 0,
        dilation: Dims = 1, ceil_mode: bool = false
    ) => Pool::new(2, this, [kernel_size, stride, padding, dilation], ceil_mode)?.max();
    "avg_pool1d.default" (
        this: Raw, kernel_size: Dims, stride: Dims = Vec::new(), padding: Dims = 0,
        ceil_mode: bool = false, count_include_pad: bool = true
    ) => Pool::new(1, this, [kernel_size, stride, padding, Dims::One(1)], ceil_mode)?
        .mean(count_include_pad, None);
    "avg_pool2d.default" (
        this: Raw, kernel_size: Dims, stride: Dims = Vec::new(), padding: Dims = 0,
        ceil_mode: bool = false, count_include_pad: bool = true,
        divisor_override: Option<i64> = NONE
    ) => Pool::new(2, this, [kernel_size, stride, padding, Dims::One(1)], ceil_mode)?
        .mean(count_include_pad, divisor_override);
    "adaptive_avg_pool1d.default" (this: Raw, output_size: Dims)
        => adaptive(Images::new(this, 1)?, output_size.as_slice());
    "adaptive_avg_pool2d.default" | "_adaptive_avg_pool2d.default" (this: Raw, output_size: Dims)
        => adaptive(Images::new(this, 2)?, output_size.as_slice());
}

struct Pool {
    images: Images,
    windows: [Window; 2],
    /// The height and the width of the result.
    counts: [usize; 2],
}

impl Pool {
    fn new(dims: usize, x: Raw, settings: [Dims; 4], ceil_mode: bool) -> Checked<Self> {
        let images = Images::new(x, dims)?;
        let [kernel, stride, padding, dilation] = settings.each_ref().map(Dims::as_slice);
        let windows = Window::pair([
            images.form.pair("kernel_size", kernel, 1)?,
            images.form.pair("stride", if stride.is_empty() { kernel } else { stride }, 1)?,
            images.form.pair("padding", padding, 0)?,
            images.form.pair("dilation", dilation, 1)?,
        ]);
        if windows.iter().any(|window| window.padding > window.kernel / 2) {
            let found = format!("{padding:?}");
            return Err(ErrorKind::invalid("padding", "at most half of the kernel", found));
        }
        let [rows, columns] = [0, 1].map(|dim| windows[dim].count(images.size()[dim], ceil_mode));
        Ok(Self { counts: [rows?, columns?], images, windows })
    }

    /// The images with margins of `value` that hold every window. Burn then needs no rule for the
    /// edges, where its own differ from PyTorch's.
    fn padded(&self, x: Raw, value: f64) -> Checked<Raw> {
        let margins = [1, 0].map(|dim| {
            let window = self.windows[dim];
            let reach = (self.counts[dim] - 1) * window.stride + window.extent();
            let behind = reach.saturating_sub(window.padding + self.images.size()[dim]);
            [window.padding as i64, behind as i64]
        });
        padding::constant(x, margins.as_flattened(), Number::Float(value))
    }

    fn result(&self, dtype: DType) -> Spec {
        Spec::new(&[&self.images.shape[..2], &self.counts].concat(), dtype)
    }

    fn max(self) -> Checked<Raw> {
        let [rows, columns] = self.windows;
        let (kernel, stride) = ([rows.kernel, columns.kernel], [rows.stride, columns.stride]);
        let dilation = [rows.dilation, columns.dilation];
        let x = self.padded(self.images.x.clone(), f64::NEG_INFINITY)?;
        // Our reduction is faster than Burn's pool, but would share a gradient among equal elements.
        if x.is_on_cpu() && !x.is_tracked() && rows.is_short() && columns.is_short() {
            let greatest = |x, dim: usize| {
                let windows = self.windows[dim].unfold(x, dim + 2, self.counts[dim], 0)?;
                extrema(windows, &[0], false, Side::Max)
            };
            return self.images.form.restore(greatest(greatest(x, 0)?, 1)?);
        }
        let result = self.result(x.dtype());
        let operator =
            |[x]: [_; 1]| Dispatch::max_pool2d(x, kernel, stride, [0; 2], dilation, false);
        self.images.form.restore(Raw::stock([x], result, operator)?)
    }

    fn mean(self, counts_padding: bool, divisor: Option<i64>) -> Checked<Raw> {
        if divisor == Some(0) {
            return Err(ErrorKind::invalid("divisor_override", "other than zero", 0));
        }
        let [rows, columns] = self.windows;
        let (kernel, stride) = ([rows.kernel, columns.kernel], [rows.stride, columns.stride]);
        let y = widened(self.images.x.clone(), |x| {
            let result = self.result(x.dtype());
            let operator =
                |[x]: [_; 1]| Dispatch::avg_pool2d(x, kernel, stride, [0; 2], true, false);
            let y = Raw::stock([self.padded(x, 0.0)?], result, operator)?;
            match divisor {
                Some(divisor) => mul(y, (kernel[0] * kernel[1]) as f64 / divisor as f64),
                None => self.corrected(self.corrected(y, 0, counts_padding)?, 1, counts_padding),
            }
        });
        self.images.form.restore(y?)
    }

    /// Turns means over whole windows into means over the part of each that counts along `dim`.
    fn corrected(&self, y: Raw, dim: usize, counts_padding: bool) -> Checked<Raw> {
        let (Window { kernel, stride, padding, .. }, size) =
            (self.windows[dim], self.images.size()[dim]);
        let counted = if counts_padding { 0..size + 2 * padding } else { padding..size + padding };
        let factor = |at: usize| {
            let len = (at * stride + kernel).min(counted.end) - (at * stride).max(counted.start);
            kernel as f64 / len as f64
        };
        let count = self.counts[dim];
        if y.len() == 0 || (factor(0) == 1.0 && factor(count - 1) == 1.0) {
            return Ok(y);
        }
        let shape = if dim == 0 { [count, 1] } else { [1, count] };
        let factors = TensorData::new((0..count).map(factor).collect(), shape);
        let factors = Raw::from_data_as(factors, y.dtype(), &y.device())?;
        mul(y, factors)
    }
}

fn adaptive(images: Images, output_size: &[i64]) -> Checked<Raw> {
    let Images { x, shape: [batch, channels, height, width], form } = images;
    let [rows, columns] = adaptive_size(form, output_size)?;
    let result = [batch, channels, rows, columns];
    let y = if height.is_multiple_of(rows) && width.is_multiple_of(columns) {
        let blocks =
            x.reshaped(&[batch * channels, rows, height / rows, columns, width / columns])?;
        Raw::call(Mean { dims: [2, 4].into_iter().collect() }, [blocks], None)?.reshaped(&result)
    } else {
        widened(x, |x| {
            let result = Spec::new(&result, x.dtype());
            Raw::stock([x], result, |[x]| Dispatch::adaptive_avg_pool2d(x, [rows, columns]))
        })
    };
    form.restore(y?)
}

fn adaptive_size(form: Form, output_size: &[i64]) -> Checked<[usize; 2]> {
    let [rows, columns] = form.pair("output_size", output_size, 0)?;
    Ok([if form.dims == 1 { 1 } else { rows }, columns])
}
