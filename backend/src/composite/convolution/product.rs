//! A convolution as the weights times a matrix that has a column for each window.
//!
//! On a CPU our product is so much faster than Burn's convolution that it pays for those copies.

use burn_aten_ops::{
    operators::matmul::Matmul,
    shape::{Layout, check_shape},
};

use super::Layer;
use crate::{
    composite::{joining::cat, padding, prelude::*, shapes::narrowed},
    memory,
};

/// About the most elements that are unfolded at a time, so that they stay in cache.
const UNFOLDED: usize = 1 << 21;

impl Layer {
    /// Whether [`product`](Self::product) takes it. Not if it needs a gradient, since the backward pass
    /// would keep all the copies.
    pub(super) fn suits_product(&self) -> bool {
        let (x, weight) = (&self.images.x, &self.weight);
        let is_plain = self.groups == 1 && weight.shape()[1] == x.shape()[1] && x.len() > 0;
        let is_short = self.windows.iter().all(|window| window.is_short());
        is_plain && is_short && x.is_on_cpu() && !x.is_tracked() && !weight.is_tracked()
    }

    /// The result, which has this height and width. It is made in parts: some whole images, or else
    /// some rows of one.
    pub(super) fn product(&self, [height, width]: [usize; 2]) -> Checked<Raw> {
        let (x, batch, [rows, columns]) = (&self.images.x, self.images.shape[0], self.windows);
        let shape = [batch, self.weight.shape()[0], height, width];
        memory::check_host(check_shape(&shape)? as u128 * x.dtype().size() as u128)?;
        let most_rows = (UNFOLDED / self.depth().saturating_mul(width)).max(1);
        let images_in_part = (most_rows / height).max(1);
        let rows_in_part = height.div_ceil(height.div_ceil(most_rows));
        let margins =
            [columns.padding, columns.padding, rows.padding, rows.padding].map(|len| len as i64);

        let of_images = |first: usize| {
            let images = narrowed(x.clone(), 0, first, images_in_part.min(batch - first))?;
            let images = padding::constant(images, &margins, Number::Int(0))?;
            let of_rows = |top: usize| {
                let count = rows_in_part.min(height - top);
                let len = (count - 1) * rows.stride + rows.extent();
                self.part(narrowed(images.clone(), 2, top * rows.stride, len)?, [count, width])
            };
            cat((0..height).step_by(rows_in_part).map(of_rows).collect::<Checked<_>>()?, 2)
        };
        let parts = (0..batch).step_by(images_in_part).map(of_images).collect::<Checked<_>>()?;
        Ok(cat(parts, 0)?.appearing_as(Layout::contiguous(&shape)))
    }

    /// The elements of one window, over all channels.
    fn depth(&self) -> usize {
        self.weight.shape()[1..].iter().product()
    }

    /// The result for images that have their padding.
    fn part(&self, x: Raw, [height, width]: [usize; 2]) -> Checked<Raw> {
        let ([rows, columns], batch, outputs) =
            (self.windows, x.shape()[0], self.weight.shape()[0]);
        let swapped = |x: Raw| x.viewed(|shape| View::transpose(shape, 0, 1));
        // `[channels, kernel's rows, kernel's columns, batch, height, width]`
        let windows = rows.unfold(columns.unfold(swapped(x)?, 3, width, 1)?, 3, height, 1)?;
        let mut operands = vec![
            self.weight.clone().reshaped(&[outputs, self.depth()])?,
            windows.reshaped(&[self.depth(), batch * height * width])?,
        ];
        if let Some(bias) = self.checked_bias(outputs)? {
            operands.push(bias.reshaped(&[outputs, 1])?);
        }
        let y = Raw::call(Matmul::new(self.weight.dtype()), operands, None)?;
        swapped(y.reshaped(&[outputs, batch, height, width])?)
    }
}
