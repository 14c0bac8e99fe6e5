//! `cross_entropy` of scores and class indices.

use burn::{nn::loss as stock, tensor::Int};
use burn_aten_ops::operators::cross_entropy::{CrossEntropy, Loss, Reduction};

use super::prelude::*;

/// The optional arguments of [`cross_entropy`](crate::cross_entropy()), with PyTorch's defaults.
#[derive(Clone, Debug)]
pub struct CrossEntropyOptions {
    weight: Option<Tensor<1>>,
    ignore_index: i64,
    label_smoothing: f64,
}

impl CrossEntropyOptions {
    /// No weights, no smoothing, and targets of -100 are ignored.
    pub fn new() -> Self {
        Self { weight: None, ignore_index: -100, label_smoothing: 0.0 }
    }

    /// A weight for each class, of any float dtype. It gets no gradient.
    pub fn with_weight(self, weight: Tensor<1>) -> Self {
        Self { weight: Some(weight), ..self }
    }

    /// The target that adds nothing to the loss or to its gradient.
    pub fn with_ignore_index(self, ignore_index: i64) -> Self {
        Self { ignore_index, ..self }
    }

    /// The share of each target, from 0 to 1, that is spread evenly over all classes.
    pub fn with_label_smoothing(self, label_smoothing: f64) -> Self {
        Self { label_smoothing, ..self }
    }

    fn run<const D: usize, const T: usize, const R: usize>(
        self,
        logits: Tensor<D>,
        target: Tensor<T, Int>,
        reduction: Reduction,
    ) -> Checked<Tensor<R>> {
        let Self { weight, ignore_index, label_smoothing: smoothing } = self;
        let (target, weight) =
            (Raw::from_tensor(target)?, weight.map(Raw::from_tensor).transpose()?);
        apply(logits, |x| run(x, target, weight, Loss { reduction, ignore_index, smoothing }))
    }
}

impl Default for CrossEntropyOptions {
    fn default() -> Self {
        Self::new()
    }
}

functions! {
    /// The mean of `-log_softmax(logits)[target]`, weighted by the targets' classes.
    ///
    /// `logits` is `[batch, classes, ..]` and `target` is `[batch, ..]`; or `logits` is `[classes]`,
    /// with one target. If every target is ignored, the mean is NaN.
    ///
    /// A target that is out of range is refused on Flex and NdArray. Other devices run their work
    /// later, and give NaN.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// use burn_aten::CrossEntropyOptions;
    ///
    /// let logits = Tensor::<2>::from_data([[0.0, 50.0], [7.0, 7.0]], &device);
    /// let target = Tensor::<1, Int>::from_data([0, -100], &device);
    /// let loss = burn_aten::cross_entropy(logits, target, CrossEntropyOptions::new());
    /// assert_eq!(burn_aten::item(loss), 50.0);
    /// ```
    fn cross_entropy[const D: usize, const T: usize](
        logits: Tensor<D>,
        target: Tensor<T, Int>,
        options: CrossEntropyOptions,
    ) -> Tensor<1> {
        options.run(logits, target, Reduction::Mean)
    }

    /// [`cross_entropy`] with `reduction="sum"`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let logits = Tensor::<2>::from_data([[0.0, 50.0], [0.0, 70.0]], &device);
    /// let target = Tensor::<1, Int>::from_data([0, 0], &device);
    /// let loss = burn_aten::cross_entropy_sum(logits, target, Default::default());
    /// assert_eq!(burn_aten::item(loss), 120.0);
    /// ```
    fn cross_entropy_sum[const D: usize, const T: usize](
        logits: Tensor<D>,
        target: Tensor<T, Int>,
        options: CrossEntropyOptions,
    ) -> Tensor<1> {
        options.run(logits, target, Reduction::Sum)
    }

    /// [`cross_entropy`] with `reduction="none"`: a loss for each target.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let logits = Tensor::<2>::from_data([[0.0, 50.0], [0.0, 70.0]], &device);
    /// let target = Tensor::<1, Int>::from_data([0, 0], &device);
    /// let losses = burn_aten::cross_entropy_each(logits, target, Default::default());
    /// losses.into_data().assert_eq(&[50.0, 70.0].into(), false);
    /// ```
    fn cross_entropy_each[const D: usize, const T: usize](
        logits: Tensor<D>,
        target: Tensor<T, Int>,
        options: CrossEntropyOptions,
    ) -> Tensor<T> {
        options.run(logits, target, Reduction::None)
    }
}

rows! { ATEN;
    "cross_entropy_loss.default" (
        this: Raw, target: Raw, weight: Option<Raw> = NONE, reduction: i64 = 1,
        ignore_index: i64 = -100, label_smoothing: f64 = 0.0
    ) => {
        let loss = Loss { reduction: numbered(reduction)?, ignore_index, smoothing: label_smoothing };
        run(this, target, weight, loss)
    };
}

/// The reduction that has this number in PyTorch's schemas.
fn numbered(reduction: i64) -> Checked<Reduction> {
    match reduction {
        0 => Ok(Reduction::None),
        1 => Ok(Reduction::Mean),
        2 => Ok(Reduction::Sum),
        _ => Err(ErrorKind::invalid("reduction", "0 (none), 1 (mean) or 2 (sum)", reduction)),
    }
}

fn run(x: Raw, target: Raw, weight: Option<Raw>, loss: Loss) -> Checked<Raw> {
    let (shape, found) = (x.shape(), target.dtype());
    if !found.is_integer() {
        let (argument, expected) = ("target", "class indices of an integer dtype");
        return Err(ErrorKind::WrongDType { argument, expected, found });
    }
    let (lanes, [batch, classes, rest]) = match &shape[..] {
        [] => return Err(check::wrong_shape("self", "of rank 1 or more", &x.spec())),
        &[classes] => (shape[1..].into(), [1, classes, 1]),
        &[batch, classes, ref rest @ ..] => {
            (DimSet::one(1).remove(&shape), [batch, classes, rest.iter().product()])
        }
    };
    // The one target of an unbatched call may have shape `[1]`.
    if !(lanes.is_empty() && target.shape()[..] == [1]) {
        check::matching("target", &target.spec(), &lanes, found)?;
    }
    let call = CrossEntropy { loss, strict: x.is_on_cpu() };
    let mut inputs =
        vec![x.reshaped(&[batch, classes, rest])?, target.reshaped(&[batch, 1, rest])?];
    if let Some(weight) = weight {
        check::matching("weight", &weight.spec(), &[classes], weight.dtype())?;
        inputs.push(weight.detach().reshaped(&[classes, 1])?);
    }
    let losses = Raw::call(call, inputs, None)?;
    losses.reshaped(if loss.reduction == Reduction::None { &lanes } else { &[] })
}

/// Builds a [`CrossEntropyLoss`].
#[derive(Config, Debug)]
pub struct CrossEntropyLossConfig {
    /// The targets that are ignored.
    pub pad_tokens: Option<Vec<usize>>,
    /// A weight for each class.
    pub weights: Option<Vec<f32>>,
    /// The share of each target that is spread evenly over all classes.
    pub smoothing: Option<f32>,
    /// Whether the input holds scores. If not, it holds probabilities.
    #[config(default = true)]
    pub logits: bool,
}

impl CrossEntropyLossConfig {
    /// A new module on `device`.
    ///
    /// # Panics
    ///
    /// If the smoothing is not from 0 to 1, or a weight is not above zero.
    pub fn init(&self, device: &Device) -> CrossEntropyLoss {
        let Self { pad_tokens, weights, smoothing, logits } = self.clone();
        let stock::CrossEntropyLoss { pad_tokens, weights, smoothing, logits } =
            stock::CrossEntropyLossConfig { pad_tokens, weights, smoothing, logits }.init(device);
        CrossEntropyLoss { pad_tokens, weights, smoothing, logits }
    }
}

/// [`cross_entropy`](crate::cross_entropy()) as a module.
#[derive(Module, Debug)]
pub struct CrossEntropyLoss {
    /// The targets that are ignored.
    pub pad_tokens: Option<Vec<usize>>,
    /// A weight for each class.
    pub weights: Option<Tensor<1>>,
    /// The share of each target that is spread evenly over all classes.
    pub smoothing: Option<f32>,
    /// Whether the input holds scores. Probabilities need no softmax, and are left to Burn.
    pub logits: bool,
}

impl CrossEntropyLoss {
    /// The plain loss, which ignores the target `pad_index`.
    pub fn new(pad_index: Option<usize>, device: &Device) -> Self {
        CrossEntropyLossConfig::new().with_pad_tokens(pad_index.map(|pad| vec![pad])).init(device)
    }

    /// The mean loss of `[batch, classes]` scores and `[batch]` targets.
    ///
    /// # Panics
    ///
    /// If the shapes disagree, and on a CPU if a target is out of range.
    #[track_caller]
    pub fn forward(&self, logits: Tensor<2>, mut targets: Tensor<1, Int>) -> Tensor<1> {
        let Self { pad_tokens, weights, smoothing, .. } = self.clone();
        if !self.logits {
            let loss = stock::CrossEntropyLoss { pad_tokens, weights, smoothing, logits: false };
            return loss.forward(logits, targets);
        }
        // The kernel ignores one target, so the others become that one.
        let mut pads = pad_tokens.into_iter().flatten().map(|pad| pad as i64);
        let ignore_index = pads.next().unwrap_or(i64::MIN);
        for pad in pads {
            targets = targets.clone().mask_fill(targets.equal_scalar(pad), ignore_index);
        }
        let label_smoothing = smoothing.map_or(0.0, f64::from);
        let options = CrossEntropyOptions { weight: weights, ignore_index, label_smoothing };
        crate::cross_entropy(logits, targets, options)
    }
}
