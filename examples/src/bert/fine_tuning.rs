//! Teaches the model that two sentences belong together, and the others of a batch do not.

use anyhow::{Context, Result, ensure};
use burn::{
    module::Module,
    optim::{GradientsParams, ModuleOptimizer},
    tensor::{Bool, Int, Tensor},
};

use super::Bert;

/// What sentence-transformers multiplies cosines by, to make scores of them.
const SCALE: f64 = 20.0;

/// A model with its optimizer: AdamW with PyTorch's default settings.
pub struct FineTuning {
    /// A step hands the model to the optimizer, which can then update the weights in place.
    model: Option<Bert>,
    optimizer: ModuleOptimizer,
}

impl FineTuning {
    /// Turns on autodiff for `model`.
    pub fn new(model: Bert) -> Self {
        Self { optimizer: model.ops.adam_w(), model: Some(model.train()) }
    }

    /// Takes a step, and returns the loss before it. The arguments are those of [`Bert::embed`],
    /// and sentence `i` of the batch's first half belongs with sentence `i` of its second.
    pub fn step(
        &mut self,
        ids: Tensor<2, Int>,
        mask: Tensor<2, Bool>,
        learning_rate: f64,
    ) -> Result<f64> {
        let (shape @ [batch, _], mask_shape) = (ids.dims(), mask.dims());
        ensure!(shape == mask_shape, "the ids have shape {shape:?}, but the mask {mask_shape:?}");
        ensure!(
            batch > 0 && batch.is_multiple_of(2),
            "a batch must be made of pairs, but has {batch} sentences"
        );
        let model = self.model.take().context("an earlier step broke off")?;
        let ops = model.ops;

        // a, b = embed(ids, mask).chunk(2)
        let [a, b] = ops.halves(model.embed(ids, mask), 0);
        // loss = F.cross_entropy(20 * a @ b.T, torch.arange(len(a)))
        let partners = Tensor::<1, Int>::arange(0..batch as i64 / 2, &model.device());
        let loss = ops.cross_entropy(ops.row_products(a, b).mul_scalar(SCALE), partners);

        let gradients = GradientsParams::from_grads(loss.backward(), &model);
        let loss = loss.without_autodiff();
        self.model = Some(self.optimizer.step(learning_rate, model, gradients));
        ops.item(loss)
    }

    /// The model as it is now, without autodiff.
    pub fn model(&self) -> Result<Bert> {
        Ok(self.model.as_ref().context("an earlier step broke off")?.valid())
    }
}
