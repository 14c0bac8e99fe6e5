//! Each chain that Burn sends finds its rule, and gives what the plain device gives. If a release of
//! Burn writes one differently, the test of that chain fails.

use burn::{
    module::{ModuleMapper, Param},
    nn::{
        GroupNormConfig, LayerNormConfig, LinearConfig, RmsNormConfig, SwiGluConfig,
        attention::{MhaInput, MultiHeadAttentionConfig},
        loss::CrossEntropyLossConfig,
        transformer::{TransformerEncoderConfig, TransformerEncoderInput},
    },
    optim::{AdamConfig, AdamWConfig, GradientsParams},
    prelude::*,
    tensor::{
        DType,
        activation::{gelu, gelu_approximate, glu, log_softmax, sigmoid, silu, softmax, tanh},
        module::attention,
        ops::AttentionModuleOptions,
    },
};
use burn_aten::{
    decorator::{Counters, counters},
    host::decorate,
};
use burn_aten_cli::device::{is_local_cpu, open};
use burn_aten_tests::alone;

use super::{assert_near, inner_devices, scattered};

const SHAPE: [usize; 3] = [2, 6, 8];

type Forward = fn(Tensor<3>) -> Tensor<1>;

/// Gives a module's parameters scattered values of a dtype.
struct Scattered(DType);

impl ModuleMapper for Scattered {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let values = scattered(&param.lazy_shape()).convert::<burn::tensor::bf16>();
        let values = Tensor::<D>::from_data(values, (&param.lazy_device(), self.0));
        Param::from_tensor((values * 0.25).detach())
    }
}

/// A module on the device of `x` and in its dtype, with the same parameters on every device.
fn like<M: Module>(x: &Tensor<3>, init: impl FnOnce(&Device) -> M) -> M {
    init(&x.device()).map(&mut Scattered(x.dtype()))
}

fn flat<const D: usize>(x: Tensor<D>) -> Tensor<1> {
    x.reshape([-1])
}

/// True at the last two of `len` positions.
fn padding(len: i64, device: &Device) -> Tensor<1, Bool> {
    Tensor::<1, Int>::arange(0..len, device).greater_equal_elem(len - 2)
}

/// The result, and with autodiff the gradient of the input.
fn run(forward: Forward, dtype: DType, device: &Device) -> Vec<TensorData> {
    // Every float dtype holds these values.
    let exact = |shape: &[usize]| scattered(shape).convert::<burn::tensor::bf16>();
    let leaf = Tensor::<3>::from_data(exact(&SHAPE), (device, dtype));
    if !device.is_autodiff() {
        return vec![forward(leaf).into_data()];
    }
    let leaf = leaf.require_grad();
    // As in a model, the input is itself computed, and has a second use.
    let x = leaf.clone().flip([0]);
    let y = forward(x.clone());
    let weights = Tensor::<1>::from_data(exact(&y.dims()), (device, dtype));
    let gradients = ((y.clone() * weights).sum() + x.cos().sum()).backward();
    vec![y.into_data(), leaf.grad(&gradients).unwrap().into_data()]
}

/// How a chain is run.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Inference,
    Training,
    Checkpointing,
}

impl Mode {
    fn of(self, device: Device) -> Device {
        match self {
            Self::Inference => device,
            Self::Training => device.autodiff(),
            Self::Checkpointing => device.autodiff().gradient_checkpointing(),
        }
    }
}

/// Compares the decorator over `inner` with plain Flex in `f32`, and gives the calls.
fn compare(name: &str, forward: Forward, inner: &str, mode: Mode, dtype: DType) -> Counters {
    let expected = run(forward, DType::F32, &mode.of(Device::flex()));
    let before = counters();
    let device = decorate(&mode.of(open(inner).unwrap())).unwrap().device();
    let found = run(forward, dtype, &device);
    let tolerance = match dtype {
        DType::BF16 => 0.08,
        DType::F16 => 0.01,
        _ => 1e-4,
    };
    for (found, expected) in found.iter().zip(&expected) {
        assert_near(&format!("{name} on {inner}, {mode:?}, {dtype:?}"), found, expected, tolerance);
    }
    counters().since(&before)
}

/// Asserts the rules that match in inference, and those that match with autodiff.
fn check(name: &str, forward: Forward, in_inference: &[&str], in_training: &[&str]) {
    for mode in [Mode::Inference, Mode::Training, Mode::Checkpointing] {
        for dtype in [DType::F32, DType::F16, DType::BF16] {
            let calls = compare(name, forward, "flex", mode, dtype);
            for rule in if mode == Mode::Inference { in_inference } else { in_training } {
                assert!(
                    calls.matched(rule) > 0,
                    "{name}, {mode:?}, {dtype:?}: no {rule} in\n{calls}"
                );
            }
            // A chain that matched only in part would leave one of these to Burn.
            for method in
                ["float_exp", "float_log", "float_sqrt", "float_recip", "float_slice_assign"]
            {
                assert_eq!(calls.forwarded(method), 0, "{name}, {mode:?}, {dtype:?}:\n{calls}");
            }
        }
    }
}

fn masked(x: Tensor<3>) -> Tensor<3> {
    let hidden = padding(8, &x.device()).unsqueeze::<3>();
    (x / 1.5).mask_fill(hidden, -1e4)
}

fn cross_entropy(x: Tensor<3>, config: CrossEntropyLossConfig) -> Tensor<1> {
    let targets = Tensor::<1, Int>::arange(0..12, &x.device()).mul_scalar(5).remainder_scalar(8);
    config.init(&x.device()).forward(x.reshape([12, 8]), targets)
}

#[test]
fn softmaxes() {
    alone(|| {
        let both = ["softmax", "softmax_backward"];
        check("softmax", |x| flat(softmax(x, 2)), &[], &both);
        check("softmax along dim 1", |x| flat(softmax(x, 1)), &[], &both);
        let with_mask = ["scale_and_mask", "softmax", "softmax_backward"];
        check("masked softmax", |x| flat(softmax(masked(x), 2)), &with_mask[..1], &with_mask);

        let logs = ["scale_and_mask", "log_softmax", "log_softmax_backward"];
        check("log_softmax", |x| flat(log_softmax(x, 0)), &[], &logs[1..]);
        let visible: Forward = |x| flat(log_softmax(masked(x), 2).clamp_min(-50.0));
        check("masked log_softmax", visible, &logs[..1], &logs);

        let loss = ["cross_entropy", "cross_entropy_backward"];
        check("loss", |x| cross_entropy(x, CrossEntropyLossConfig::new()), &loss[..1], &loss);
    });
}

#[test]
fn normalizations() {
    alone(|| {
        let rms: Forward = |x| flat(like(&x, |d| RmsNormConfig::new(8).init(d)).forward(x));
        check("RmsNorm", rms, &["rms_norm"], &["rms_norm", "rms_norm_backward"]);
        let layer: Forward = |x| flat(like(&x, |d| LayerNormConfig::new(8).init(d)).forward(x));
        check("LayerNorm", layer, &[], &["layer_norm", "layer_norm_backward"]);
        // The flip stands for a next layer. It has the whole chain computed before the weight's
        // gradient asks for one of the chain's intermediate results.
        let group: Forward =
            |x| flat(like(&x, |d| GroupNormConfig::new(3, 6).init(d)).forward(x).flip([0]));
        check("GroupNorm", group, &["group_norm"], &["group_norm", "layer_norm_backward"]);
    });
}

/// These are the formulas of `burn::linalg`, which is a feature that this crate does not build.
#[test]
fn vector_norms() {
    let norms: [(&str, Forward); 6] = [
        ("order 1", |x| flat(x.abs().sum_dims(&[1]))),
        ("order 2", |x| flat(x.square().sum_dims(&[2]).sqrt())),
        ("order 2 of everything", |x| x.square().sum().sqrt()),
        ("order 2.5", |x| flat(x.abs().powf_scalar(2.5).sum_dims(&[2]).powf_scalar(1.0 / 2.5))),
        ("order 3", |x| flat(x.abs().powf_scalar(3.0).sum_dims(&[2]).powf_scalar(1.0 / 3.0))),
        ("order 4", |x| flat(x.powi_scalar(4).sum_dims(&[1]).powf_scalar(0.25))),
    ];
    alone(|| {
        for (name, norm) in norms {
            check(name, norm, &["vector_norm"], &["vector_norm", "vector_norm_backward"]);
        }
    });
}

#[test]
fn activations() {
    alone(|| {
        check("glu", |x| flat(glu(x, 2)), &["glu"], &["glu", "glu_backward"]);
        check("glu along dim 1", |x| flat(glu(x, 1)), &["glu"], &["glu", "glu_backward"]);
        check("silu", |x| flat(silu(x)), &["silu"], &["silu", "silu_backward"]);
        let swiglu: Forward = |x| flat(like(&x, |d| SwiGluConfig::new(8, 4).init(d)).forward(x));
        check("SwiGlu", swiglu, &["swiglu"], &["swiglu", "silu_backward"]);
        let both = ["gelu_tanh", "gelu_tanh_backward"];
        check("tanh gelu", |x| flat(gelu_approximate(x)), &both[..1], &both);
        check("sigmoid", |x| flat(sigmoid(x)), &[], &["sigmoid_backward"]);
        check("tanh", |x| flat(tanh(x)), &[], &["tanh_backward"]);
    });
}

fn linear(x: Tensor<3>) -> Tensor<1> {
    flat(like(&x, |d| LinearConfig::new(8, 5).init(d)).forward(x))
}

#[test]
fn a_product_with_its_bias() {
    alone(|| {
        // Gradient checkpointing keeps the product without the bias, so there they are two kernels.
        check("Linear", linear, &["linear"], &[]);
        // The second is the input's gradient, which is a product plus that of its other use.
        let calls = compare("Linear", linear, "flex", Mode::Training, DType::F32);
        assert_eq!(calls.matched("linear"), 2);
    });
}

#[test]
fn training_computes_a_gelu_again_and_does_not_hold_it() {
    // The weights are made of the input, so that its gradient needs theirs.
    let layer: Forward = |x| flat(gelu(x.clone()).matmul(x.transpose()));
    alone(|| {
        for (mode, calls) in [(Mode::Inference, 1), (Mode::Training, 2)] {
            assert_eq!(compare("gelu", layer, "flex", mode, DType::F32).taken("gelu"), calls);
        }
    });
}

/// Multi-head attention with no mask (0), a padding mask (1), or that and a causal one (2).
fn heads<const MASKS: usize>(x: Tensor<3>) -> Tensor<1> {
    let device = x.device();
    let layer = like(&x, |d| MultiHeadAttentionConfig::new(8, 2).with_dropout(0.0).init(d));
    let mut input = MhaInput::self_attn(x);
    if MASKS > 0 {
        input = input.mask_pad(padding(6, &device).unsqueeze::<2>().repeat_dim(0, 2));
    }
    if MASKS > 1 {
        input = input.mask_attn(burn::nn::attention::generate_autoregressive_mask(2, 6, &device));
    }
    flat(layer.forward(input).context)
}

fn whole_attention<const CAUSAL: bool>(x: Tensor<3>) -> Tensor<1> {
    let hidden = padding(6, &x.device()).reshape([1, 1, 1, 6]).expand([2, 2, 6, 6]);
    let q = x.reshape([2, 6, 2, 4]).swap_dims(1, 2);
    let options = AttentionModuleOptions { is_causal: CAUSAL, ..Default::default() };
    flat(attention(q.clone(), q.clone().flip([2]), q.sin(), Some(hidden), None, options))
}

#[test]
fn attentions() {
    alone(|| {
        let both = ["attention", "attention_backward"];
        for (name, forward) in
            [("no mask", heads::<0> as Forward), ("padding", heads::<1>), ("two masks", heads::<2>)]
        {
            check(name, forward, &both[..1], &both);
        }
        check("attention", whole_attention::<false>, &[], &both);
        check("causal attention", whole_attention::<true>, &[], &both);
    });
}

#[test]
fn a_hidden_key_gets_no_gradient_even_from_a_nan() {
    alone(|| {
        let device = decorate(&Device::flex().autodiff()).unwrap().device();
        let leaf = |value| Tensor::<4>::full([1, 1, 3, 1], value, &device).require_grad();
        let (q, k, v) = (leaf(1.0), leaf(1.0), leaf(f32::NAN));
        let hidden = padding(3, &device).reshape([1, 1, 1, 3]).expand([1, 1, 3, 3]);
        let scores = q.matmul(k.clone().transpose()).mask_fill(hidden, -1e4);
        let gradients = softmax(scores, 3).matmul(v).sum().backward();
        let dk = k.grad(&gradients).unwrap().into_data().try_to_vec::<f32>().unwrap();
        assert!(dk[0].is_nan() && dk[1..] == [0.0; 2], "{dk:?}");
    });
}

#[test]
fn a_scaled_fill_keeps_the_sign_of_zero() {
    alone(|| {
        let device = decorate(&Device::flex()).unwrap().device();
        let y =
            (Tensor::<1>::ones([3], &device).mask_fill(padding(3, &device), 0.0) * -2.0).recip();
        let expected = [-0.5, f32::NEG_INFINITY, f32::NEG_INFINITY];
        assert_eq!(y.into_data().try_to_vec::<f32>().unwrap(), expected);
        assert_eq!(counters().matched("scale_and_mask"), 1);
    });
}

#[test]
fn a_gpu_keeps_its_products_and_its_element_wise_work() {
    let layers: Forward = |x| {
        let x = like(&x, |d| RmsNormConfig::new(8).init(d)).forward(x);
        let x = like(&x, |d| LayerNormConfig::new(8).init(d)).forward(silu(x));
        linear(softmax(x, 2))
    };
    alone(|| {
        for inner in inner_devices() {
            let calls = compare("layers", layers, inner, Mode::Training, DType::F32);
            for rule in ["rms_norm", "layer_norm", "softmax"] {
                let backward = calls.matched(&format!("{rule}_backward"));
                assert!(calls.matched(rule) > 0 && backward == 1, "{inner}:\n{calls}");
            }
            let ours =
                [calls.matched("silu"), calls.taken("float_matmul"), calls.taken("float_mul")];
            assert_eq!(ours.map(|calls| calls > 0), [is_local_cpu(inner); 3], "{inner}:\n{calls}");
        }
    });
}

#[test]
fn twenty_steps_of_training_give_the_plain_devices_losses() {
    let losses = |device: Device, dropout: f64, decays: bool| {
        let config = TransformerEncoderConfig::new(8, 16, 2, 2).with_dropout(dropout);
        let x = Tensor::<3>::from_data(scattered(&SHAPE), &device);
        let mut model = like(&x, |device| config.init(device));
        let mut optimizer =
            if decays { AdamWConfig::new().init() } else { AdamConfig::new().init() };
        device.seed(7);
        let mut losses = Vec::new();
        for _ in 0..20 {
            let y = model.forward(TransformerEncoderInput::new(x.clone()));
            let loss = cross_entropy(y, CrossEntropyLossConfig::new());
            let gradients = GradientsParams::from_grads(loss.backward(), &model);
            model = optimizer.step(0.003, model, gradients);
            losses.push(loss.into_scalar::<f32>());
        }
        device.sync().unwrap();
        TensorData::new(losses, [20])
    };
    alone(|| {
        for (mode, dropout, decays) in
            [(Mode::Training, 0.0, true), (Mode::Checkpointing, 0.1, false)]
        {
            let (plain, before) = (mode.of(Device::flex()), counters());
            let found = losses(decorate(&plain).unwrap().device(), dropout, decays);
            assert_near("losses", &found, &losses(plain, dropout, decays), 1e-3);

            // Each of the two layers has two norms and sixteen parameters. The first step has no moments.
            let calls = counters().since(&before);
            let weights = if dropout > 0.0 { "softmax_backward" } else { "attention_backward" };
            let matches = ["layer_norm_backward", weights, "cross_entropy_backward", "adam"];
            assert_eq!(matches.map(|rule| calls.matched(rule)), [80, 40, 20, 19 * 32], "{calls}");
        }
    });
}
