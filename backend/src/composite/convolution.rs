//! Convolutions in one and two dims. They are Burn's, but for those that `product.rs` takes.

mod product;

use burn_backend::ops::{ConvOptions, ConvTransposeOptions};

use super::{
    operand::working_dtype,
    padding,
    prelude::*,
    window::{Images, Window},
};
use crate::memory;

rows! { ATEN;
    "conv1d.default" (
        input: Raw, weight: Raw, bias: Option<Raw> = NONE, stride: Dims = 1, padding: Dims = 0,
        dilation: Dims = 1, groups: i64 = 1
    ) => Layer::new(1, input, weight, bias, [stride, padding, dilation], groups)?.forward();
    "conv2d.default" (
        input: Raw, weight: Raw, bias: Option<Raw> = NONE, stride: Dims = 1, padding: Dims = 0,
        dilation: Dims = 1, groups: i64 = 1
    ) => Layer::new(2, input, weight, bias, [stride, padding, dilation], groups)?.forward();
    "conv1d.padding" (
        input: Raw, weight: Raw, bias: Option<Raw> = NONE, stride: Dims = 1,
        padding: String = "valid", dilation: Dims = 1, groups: i64 = 1
    ) => Layer::new(1, input, weight, bias, [stride, Dims::One(0), dilation], groups)?
        .padded(&padding)?.forward();
    "conv2d.padding" (
        input: Raw, weight: Raw, bias: Option<Raw> = NONE, stride: Dims = 1,
        padding: String = "valid", dilation: Dims = 1, groups: i64 = 1
    ) => Layer::new(2, input, weight, bias, [stride, Dims::One(0), dilation], groups)?
        .padded(&padding)?.forward();
    "conv_transpose1d.default" (
        input: Raw, weight: Raw, bias: Option<Raw> = NONE, stride: Dims = 1, padding: Dims = 0,
        output_padding: Dims = 0, groups: i64 = 1, dilation: Dims = 1
    ) => Layer::new(1, input, weight, bias, [stride, padding, dilation], groups)?
        .transposed(output_padding.as_slice());
    "conv_transpose2d.input" (
        input: Raw, weight: Raw, bias: Option<Raw> = NONE, stride: Dims = 1, padding: Dims = 0,
        output_padding: Dims = 0, groups: i64 = 1, dilation: Dims = 1
    ) => Layer::new(2, input, weight, bias, [stride, padding, dilation], groups)?
        .transposed(output_padding.as_slice());
}

/// A convolution whose arguments have been checked. One in a single dim has height 1.
struct Layer {
    images: Images,
    /// Of rank 4, as the images are.
    weight: Raw,
    bias: Option<Raw>,
    windows: [Window; 2],
    groups: usize,
}

impl Layer {
    fn new(
        dims: usize,
        x: Raw,
        weight: Raw,
        bias: Option<Raw>,
        [stride, padding, dilation]: [Dims; 3],
        groups: i64,
    ) -> Checked<Self> {
        let (images, shape) = (Images::new(x, dims)?, weight.shape());
        check::matching("weight", &weight.spec(), &shape, images.x.dtype())?;
        if shape.len() != dims + 2 || shape.contains(&0) {
            let expected = format!("of rank {}, and not empty", dims + 2);
            return Err(check::wrong_shape("weight", expected, &weight.spec()));
        }
        let Some(groups) = usize::try_from(groups).ok().filter(|&n| shape[0].is_multiple_of(n))
        else {
            return Err(ErrorKind::invalid("groups", format!("a divisor of {}", shape[0]), groups));
        };
        let kernel = [if dims == 1 { 1 } else { shape[2] }, shape[dims + 1]];
        let windows = Window::pair([
            kernel,
            images.form.pair("stride", stride.as_slice(), 1)?,
            images.form.pair("padding", padding.as_slice(), 0)?,
            images.form.pair("dilation", dilation.as_slice(), 1)?,
        ]);
        let weight = weight.reshaped(&[shape[0], shape[1], kernel[0], kernel[1]])?;
        Ok(Self { images, weight, bias, windows, groups })
    }

    /// With the padding that has this name.
    fn padded(mut self, name: &str) -> Checked<Self> {
        if name == "valid" {
            return Ok(self);
        }
        if name != "same" || self.windows.iter().any(|window| window.stride > 1) {
            let expected = r#""valid", or with a stride of 1 "same""#;
            return Err(ErrorKind::invalid("padding", expected, format!("{name:?}")));
        }
        // Where the margins cannot be equal, the one behind is the wider.
        let [below, right] = self.windows.map(|window| (window.extent() as i64 - 1) % 2);
        self.windows.iter_mut().for_each(|window| window.padding = (window.extent() - 1) / 2);
        self.images.x = padding::constant(self.images.x, &[0, right, 0, below], Number::Int(0))?;
        self.images.shape = check::sizes("input", &self.images.x.spec())?;
        Ok(self)
    }

    fn forward(self) -> Checked<Raw> {
        let ([rows, columns], [height, width]) = (self.windows, self.images.size());
        let (weights, groups) = (self.weight.shape(), self.groups);
        let size = [rows.count(height, false)?, columns.count(width, false)?];
        if self.suits_product() {
            return self.images.form.restore(self.product(size)?);
        }
        let options = ConvOptions::new(
            [rows.stride, columns.stride],
            [rows.padding, columns.padding],
            [rows.dilation, columns.dilation],
            groups,
        );
        let operator = |[x, weight]: [_; 2]| Dispatch::conv2d(x, weight, None, options);
        // Flex's threads each unfold 512 windows at a time.
        let scratch = weights[1..].iter().product::<usize>().saturating_mul(4 * 512);
        self.run([weights[1] * groups, weights[0]], size, scratch, operator)
    }

    fn checked_bias(&self, outputs: usize) -> Checked<Option<Raw>> {
        let dtype = self.images.x.dtype();
        self.bias
            .iter()
            .try_for_each(|bias| check::matching("bias", &bias.spec(), &[outputs], dtype))?;
        Ok(self.bias.clone())
    }

    fn transposed(self, output_padding: &[i64]) -> Checked<Raw> {
        let extra = self.images.form.pair("output_padding", output_padding, 0)?;
        let size = |dim: usize| {
            let (window, steps) = (self.windows[dim], self.images.size()[dim] - 1);
            if extra[dim] >= window.stride.max(window.dilation) {
                let expected = "less than the stride or the dilation";
                return Err(ErrorKind::invalid("output_padding", expected, extra[dim]));
            }
            let reach = steps.saturating_mul(window.stride).saturating_add(window.extent());
            let size = reach.saturating_add(extra[dim]).checked_sub(2 * window.padding);
            let refusal =
                || ErrorKind::invalid("padding", "such that an output is left", window.padding);
            size.filter(|&size| size > 0).ok_or_else(refusal)
        };
        let (size, [rows, columns]) = ([size(0)?, size(1)?], self.windows);
        let (weights, groups) = (self.weight.shape(), self.groups);
        let options = ConvTransposeOptions::new(
            [rows.stride, columns.stride],
            [rows.padding, columns.padding],
            extra,
            [rows.dilation, columns.dilation],
            groups,
        );
        let operator = |[x, weight]: [_; 2]| Dispatch::conv_transpose2d(x, weight, None, options);
        // Flex holds a window for each position of the input.
        let positions = self.images.size().iter().product();
        let scratch = weights[1..].iter().product::<usize>().saturating_mul(positions);
        self.run([weights[0], weights[1] * groups], size, scratch, operator)
    }

    /// Runs `operator`, which takes and gives these numbers of channels, and adds the bias. On a CPU
    /// it needs room for `scratch` more elements.
    fn run(
        self,
        [inputs, outputs]: [usize; 2],
        [height, width]: [usize; 2],
        scratch: usize,
        operator: impl FnOnce([DispatchTensor; 2]) -> DispatchTensor,
    ) -> Checked<Raw> {
        let bias = self.checked_bias(outputs)?;
        let Self { images: Images { x, shape, form }, weight, .. } = self;
        let dtype = x.dtype();
        if shape[1] != inputs {
            return Err(ErrorKind::invalid("the input's channels", inputs, shape[1]));
        }
        if x.is_on_cpu() {
            memory::check_host(scratch as u128 * working_dtype(dtype).size() as u128)?;
        }
        let y = widened(x, |x| {
            let result = Spec::new(&[shape[0], outputs, height, width], x.dtype());
            let y = Raw::stock([x, weight.converted(result.dtype)?], result, operator)?;
            match bias {
                Some(bias) => add(y, bias.reshaped(&[outputs, 1, 1])?),
                None => Ok(y),
            }
        });
        form.restore(y?)
    }
}
