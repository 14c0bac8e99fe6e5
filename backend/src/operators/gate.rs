//! An activation times a second tensor: `swiglu` and `geglu`.
//!
//! The modules have the field names of Burn's `SwiGlu`, since saved weights are found by them.

use burn::nn::{Linear, LinearConfig, LinearLayout};
use burn_aten_ops::{
    Approximate,
    operators::{activation::Activation, gate::Gate},
};

use super::{
    activation::gelu_form,
    matmul::{self, default_initializer},
    prelude::*,
};

functions! {
    /// `silu(gate) up`, in one pass forward and one backward.
    ///
    /// Refuses unequal shapes or dtypes: nothing is broadcast.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let gate = Tensor::<1>::from_data([0.0, 40.0], &device);
    /// let y = burn_aten::swiglu(gate, Tensor::from_data([3.0, 2.0], &device));
    /// y.into_data().assert_eq(&[0.0, 80.0].into(), false);
    /// ```
    fn swiglu[const D: usize](gate: Tensor<D>, up: Tensor<D>) -> Tensor<D> {
        apply(gate, |gate| gated(gate, Raw::from_tensor(up)?, Activation::Silu))
    }

    /// `gelu(gate) up`, by the rules of [`swiglu`].
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let gate = Tensor::<1>::from_data([0.0, 20.0], &device);
    /// let up = Tensor::from_data([3.0, 2.0], &device);
    /// let y = burn_aten::geglu(gate, up, burn_aten::Approximate::None);
    /// y.into_data().assert_eq(&[0.0, 40.0].into(), false);
    /// ```
    fn geglu[const D: usize](
        gate: Tensor<D>,
        up: Tensor<D>,
        approximate: Approximate,
    ) -> Tensor<D> {
        apply(gate, |gate| gated(gate, Raw::from_tensor(up)?, approximate.into()))
    }
}

rows! { "burn_aten.";
    "swiglu" (gate: Raw, up: Raw) => gated(gate, up, Activation::Silu);
    "geglu" (gate: Raw, up: Raw, approximate: Approximate = "none")
        => gated(gate, up, approximate.into());
}

fn gated(gate: Raw, up: Raw, activation: Activation) -> Checked<Raw> {
    Raw::call(Gate(activation), [gate, up], None)
}

/// Applies one of Burn's linear layers, with our product on a CPU. Elsewhere it uses Burn's product,
/// because a remote device's server may be of a release that lacks ours.
#[track_caller]
fn project<const D: usize>(layer: &Linear, x: Tensor<D>) -> Tensor<D> {
    match Raw::from_tensor(x.clone()).is_ok_and(|x| x.is_on_cpu()) {
        true => matmul::layer(x, &layer.weight, layer.bias.as_ref()),
        false => layer.forward(x),
    }
}

/// Builds a [`SwiGlu`].
#[derive(Config, Debug)]
pub struct SwiGluConfig {
    /// The size of the input's last dim.
    pub d_input: usize,
    /// The size of the output's last dim.
    pub d_output: usize,
    /// Whether both layers add a bias.
    #[config(default = false)]
    pub bias: bool,
    /// How the parameters start.
    #[config(default = "default_initializer()")]
    pub initializer: Initializer,
    /// How the weights lie in memory and in saved files.
    #[config(default = "LinearLayout::Row")]
    pub layout: LinearLayout,
}

impl SwiGluConfig {
    /// A new module on `device`.
    pub fn init(&self, device: &Device) -> SwiGlu {
        let linear = LinearConfig::new(self.d_input, self.d_output)
            .with_bias(self.bias)
            .with_initializer(self.initializer.clone())
            .with_layout(self.layout);
        SwiGlu { linear_inner: linear.init(device), linear_outer: linear.init(device) }
    }
}

/// `silu(linear_inner(x)) * linear_outer(x)`, by [`swiglu`](crate::swiglu()).
#[derive(Module, Debug)]
pub struct SwiGlu {
    /// Makes the gate.
    pub linear_inner: Linear,
    /// Makes the values that are gated.
    pub linear_outer: Linear,
}

impl SwiGlu {
    /// Maps `[..., d_input]` to `[..., d_output]`.
    ///
    /// # Panics
    ///
    /// If the last dim is not `d_input` long.
    #[track_caller]
    pub fn forward<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        let gate = project(&self.linear_inner, input.clone());
        crate::swiglu(gate, project(&self.linear_outer, input))
    }
}

/// Builds a [`GeGlu`].
#[derive(Config, Debug)]
pub struct GeGluConfig {
    /// The size of the input's last dim.
    pub d_input: usize,
    /// The size of the output's last dim.
    pub d_output: usize,
    /// Whether gelu takes its tanh form.
    #[config(default = false)]
    pub approximate: bool,
    /// Whether both layers add a bias.
    #[config(default = false)]
    pub bias: bool,
    /// How the parameters start.
    #[config(default = "default_initializer()")]
    pub initializer: Initializer,
    /// How the weights lie in memory and in saved files.
    #[config(default = "LinearLayout::Row")]
    pub layout: LinearLayout,
}

impl GeGluConfig {
    /// A new module on `device`.
    pub fn init(&self, device: &Device) -> GeGlu {
        let Self { d_input, d_output, approximate, bias, initializer, layout } = self.clone();
        let layers = SwiGluConfig { d_input, d_output, bias, initializer, layout }.init(device);
        GeGlu { linear_inner: layers.linear_inner, linear_outer: layers.linear_outer, approximate }
    }
}

/// `gelu(linear_inner(x)) * linear_outer(x)`, by [`geglu`](crate::geglu()).
#[derive(Module, Debug)]
pub struct GeGlu {
    /// Makes the gate.
    pub linear_inner: Linear,
    /// Makes the values that are gated.
    pub linear_outer: Linear,
    /// Whether gelu takes its tanh form.
    pub approximate: bool,
}

impl GeGlu {
    /// Maps `[..., d_input]` to `[..., d_output]`.
    ///
    /// # Panics
    ///
    /// If the last dim is not `d_input` long.
    #[track_caller]
    pub fn forward<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        let gate = project(&self.linear_inner, input.clone());
        crate::geglu(gate, project(&self.linear_outer, input), gelu_form(self.approximate))
    }
}
