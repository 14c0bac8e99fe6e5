//! `group_norm`: `layer_norm` over each group of channels, with a weight and a bias for each channel.

use burn_aten_ops::operators::group_norm as op;

use super::prelude::*;

functions! {
    /// `(x - mean) / √(variance + eps) · weight + bias` of a `[batch, channels, ..]` tensor. The mean
    /// and the biased variance are over each of `num_groups` equal groups of channels.
    ///
    /// The weight and the bias have an element for each channel, of any float dtype. Refuses channels
    /// that `num_groups` does not divide. See [`layer_norm`](crate::layer_norm()) for the rest.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2>::from_data([[1.0, 5.0, 30.0, 22.0]], &device);
    /// let y = burn_aten::group_norm(x, 2, None, None, 0.0);
    /// y.into_data().assert_eq(&[[-1.0, 1.0, 1.0, -1.0]].into(), false);
    /// ```
    fn group_norm[const D: usize](
        x: Tensor<D>,
        num_groups: impl Index,
        weight: Option<Tensor<1>>,
        bias: Option<Tensor<1>>,
        eps: f64,
    ) -> Tensor<D> {
        let [weight, bias] = [weight, bias].map(|each| each.map(Raw::from_tensor).transpose());
        apply(x, |x| run(x, num_groups.to_i64(), weight?, bias?, eps))
    }
}

rows! { ATEN;
    "group_norm.default" (
        input: Raw, num_groups: i64, weight: Option<Raw> = NONE, bias: Option<Raw> = NONE,
        eps: f64 = 1e-5, _cudnn_enabled: bool = true
    ) => run(input, num_groups, weight, bias, eps);
}

fn run(x: Raw, num_groups: i64, weight: Option<Raw>, bias: Option<Raw>, eps: f64) -> Checked<Raw> {
    let shape = x.shape();
    let &[batch, channels, ref rest @ ..] = &shape[..] else {
        return Err(check::wrong_shape("input", "of rank 2 or more", &x.spec()));
    };
    let groups = usize::try_from(num_groups).ok().filter(|&n| n > 0 && channels.is_multiple_of(n));
    let groups = groups.ok_or_else(|| {
        ErrorKind::invalid(
            "num_groups",
            format!("a divisor of the {channels} channels"),
            num_groups,
        )
    })?;
    let norm = op::GroupNorm { eps, has_weight: weight.is_some(), has_bias: bias.is_some() };
    let mut inputs =
        vec![x.reshaped(&[batch, groups, channels / groups, rest.iter().product()])?];
    for (name, parameter) in [("weight", weight), ("bias", bias)] {
        let Some(parameter) = parameter else { continue };
        check::matching(name, &parameter.spec(), &[channels], parameter.dtype())?;
        inputs.push(parameter.reshaped(&[groups, channels / groups, 1])?);
    }
    Raw::call(norm, inputs, None)?.reshaped(&shape)
}

/// Builds a [`GroupNorm`].
#[derive(Config, Debug)]
pub struct GroupNormConfig {
    /// The number of groups, which divides that of the channels.
    pub num_groups: usize,
    /// The size of the input's dim 1.
    pub num_channels: usize,
    /// Added to the variance.
    #[config(default = 1e-5)]
    pub epsilon: f64,
    /// Whether there is a weight and a bias.
    #[config(default = true)]
    pub affine: bool,
}

impl GroupNormConfig {
    /// A new module on `device`, with a weight of ones and a bias of zeros.
    ///
    /// # Panics
    ///
    /// If the groups do not divide the channels.
    #[track_caller]
    pub fn init(&self, device: &Device) -> GroupNorm {
        let Self { num_groups, num_channels, epsilon, affine } = *self;
        assert!(
            num_groups > 0 && num_channels.is_multiple_of(num_groups),
            "GroupNorm: num_groups must be a divisor of the {num_channels} channels, but is {num_groups}"
        );
        let [gamma, beta] = [Initializer::Ones, Initializer::Zeros]
            .map(|start| affine.then(|| start.init([num_channels], device)));
        GroupNorm { gamma, beta, num_groups, num_channels, epsilon, affine }
    }
}

/// [`group_norm`](crate::group_norm()) as a module.
#[derive(Module, Debug)]
pub struct GroupNorm {
    /// The weight, under the name that Burn saves it by.
    pub gamma: Option<Param<Tensor<1>>>,
    /// The bias, likewise.
    pub beta: Option<Param<Tensor<1>>>,
    /// The number of groups.
    pub num_groups: usize,
    /// The size of the input's dim 1.
    pub num_channels: usize,
    /// Added to the variance.
    pub epsilon: f64,
    /// Whether the weight and the bias are used.
    pub affine: bool,
}

impl GroupNorm {
    /// Normalises each group of a `[batch, num_channels, ..]` tensor.
    ///
    /// # Panics
    ///
    /// If dim 1 is not `num_channels` long.
    #[track_caller]
    pub fn forward<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        let (shape, channels) = (input.dims(), self.num_channels);
        assert!(
            shape.get(1) == Some(&channels),
            "GroupNorm: the input must have {channels} channels, but has shape {shape:?}"
        );
        let [gamma, beta] = [&self.gamma, &self.beta]
            .map(|parameter| parameter.as_ref().filter(|_| self.affine).map(Param::val));
        crate::group_norm(input, self.num_groups, gamma, beta, self.epsilon)
    }
}
