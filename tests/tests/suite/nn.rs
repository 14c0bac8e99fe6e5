//! The modules against their formulas, and in place of Burn's.

use std::f64::consts::PI;

use burn::{
    config::Config,
    module::{Module, Param},
    nn::{self as stock, LinearLayout, loss as stock_loss},
    store::ModuleRecord,
    tensor::{Device, Int, Tensor},
};
use burn_aten::nn::{
    CrossEntropyLossConfig, GeGluConfig, Gelu, Glu, GroupNormConfig, LinearConfig, LogSoftmax,
    RmsNormConfig, Softmax, SwiGluConfig,
};
use burn_aten_tests::{on_every_device, scattered, values};

const X: [[f64; 2]; 2] = [[1.0, -2.0], [0.0, 3.0]];
const INNER: [[f64; 3]; 2] = [[1.0, 0.0, -1.0], [0.0, 1.0, 0.0]];
const OUTER: [[f64; 3]; 2] = [[0.5, 2.0, -1.0], [1.5, 0.25, 3.0]];

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// `x Φ(x)`, with the normal distribution's Φ from its series.
fn gelu(x: f64) -> f64 {
    let (mut sum, mut term) = (0.0, x);
    for n in 1..60 {
        sum += term;
        term *= x * x / f64::from(2 * n + 1);
    }
    x * (0.5 + sum * (-x * x / 2.0).exp() / (2.0 * PI).sqrt())
}

fn gelu_tanh(x: f64) -> f64 {
    0.5 * x * (1.0 + ((2.0 / PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
}

/// `activation(X INNER) * (X OUTER + bias)`
fn gated(activation: impl Fn(f64) -> f64, bias: [f64; 3]) -> Vec<f64> {
    let product = |x: [f64; 2], w: [[f64; 3]; 2], j: usize| x[0] * w[0][j] + x[1] * w[1][j];
    let one = |x, j: usize| activation(product(x, INNER, j)) * (product(x, OUTER, j) + bias[j]);
    X.map(|x| [0, 1, 2].map(|j| one(x, j))).concat()
}

fn matrix<const N: usize>(rows: [[f64; N]; 2], device: &Device) -> Tensor<2> {
    Tensor::from_data(rows.map(|row| row.map(|value| value as f32)), device)
}

#[track_caller]
fn assert_close<const D: usize>(device: &str, found: Tensor<D>, wanted: &[f64]) {
    assert_all_close(device, &found.try_into_vec_as::<f64>().unwrap(), wanted);
}

#[track_caller]
fn assert_all_close(device: &str, found: &[f64], wanted: &[f64]) {
    let close =
        |(found, wanted): (&f64, &f64)| (found - wanted).abs() < 2e-5 * (1.0 + wanted.abs());
    let all_close = found.len() == wanted.len() && found.iter().zip(wanted).all(close);
    assert!(all_close, "on {device}: {found:?}, not {wanted:?}");
}

fn saved(module: impl Module) -> ModuleRecord {
    ModuleRecord::from_bytes(module.into_record().into_bytes().unwrap()).unwrap()
}

/// Our configuration, read from the JSON that Burn's would write.
fn read<Ours: Config>(config: &impl Config) -> Ours {
    Ours::load_binary(burn::config::config_to_json(config).as_bytes()).unwrap()
}

#[test]
fn modules_without_weights_follow_their_formulas() {
    on_every_device(|name, device| {
        let (x, flat) = (|| matrix(X, device), [X[0][0], X[0][1], X[1][0], X[1][1]]);
        assert_close(name, Gelu::new().forward(x()), &flat.map(gelu));
        assert_close(name, Gelu::new_approximate().forward(x()), &flat.map(gelu_tanh));

        let [a, b, c, d] = flat;
        assert_close(name, Glu::new(-1).forward(x()), &[a * sigmoid(b), c * sigmoid(d)]);
        assert_close(name, Glu::default().forward(x()), &[a * sigmoid(c), b * sigmoid(d)]);

        // The softmax of a pair is the sigmoid of its difference.
        assert_close(
            name,
            Softmax::new(-1).forward(x()),
            &[a - b, b - a, c - d, d - c].map(sigmoid),
        );
        let by_column = [a - c, b - d, c - a, d - b].map(|difference| sigmoid(difference).ln());
        assert_close(name, LogSoftmax::new(0).forward(x()), &by_column);
    });
}

#[test]
fn rms_norm_takes_the_configuration_and_the_weights_of_burns() {
    on_every_device(|name, device| {
        let config = stock::RmsNormConfig::new(2).with_epsilon(0.5);
        let mut theirs = config.init(device);
        theirs.gamma = Param::from_data([2.0f32, -0.5], device);
        let ours = read::<RmsNormConfig>(&config).init(device).load_record(saved(theirs));

        let row = |[a, b]: [f64; 2]| {
            let root = ((a * a + b * b) / 2.0 + 0.5).sqrt();
            [2.0 * a / root, -0.5 * b / root]
        };
        assert_close(name, ours.forward(matrix(X, device)), &X.map(row).concat());
    });
}

#[test]
fn layer_norm_takes_the_configuration_and_the_weights_of_burns() {
    on_every_device(|name, device| {
        for bias in [Some(3.0), None] {
            let config = stock::LayerNormConfig::new(2).with_epsilon(0.5).with_bias(bias.is_some());
            let mut theirs = config.init(device);
            theirs.gamma = Param::from_data([2.0f32, -0.5], device);
            theirs.beta = bias.map(|bias| Param::from_data([bias as f32; 2], device));
            let ours = read::<burn_aten::nn::LayerNormConfig>(&config).init(device);

            let row = |[a, b]: [f64; 2]| {
                let unit = (a - b) / ((a - b).powi(2) + 4.0 * 0.5).sqrt();
                [2.0 * unit, 0.5 * unit].map(|y| y + bias.unwrap_or(0.0))
            };
            let y = ours.load_record(saved(theirs)).forward(matrix(X, device));
            assert_close(name, y, &X.map(row).concat());
        }
    });
}

#[test]
fn swiglu_takes_the_configuration_and_the_weights_of_burns() {
    on_every_device(|name, device| {
        for layout in [LinearLayout::Row, LinearLayout::Col] {
            let config = stock::SwiGluConfig::new(2, 3).with_bias(true).with_layout(layout);
            let mut theirs = config.init(device);
            // `map` keeps the transposition that a column layout saves its weight with.
            theirs.linear_inner.weight = theirs.linear_inner.weight.map(|_| matrix(INNER, device));
            theirs.linear_outer.weight = theirs.linear_outer.weight.map(|_| matrix(OUTER, device));
            theirs.linear_inner.bias = Some(Param::from_data([0.0f32; 3], device));
            theirs.linear_outer.bias = Some(Param::from_data([1.0f32, 2.0, 3.0], device));
            let ours = read::<SwiGluConfig>(&config).init(device).load_record(saved(theirs));

            let wanted = gated(|gate| gate * sigmoid(gate), [1.0, 2.0, 3.0]);
            assert_close(name, ours.forward(matrix(X, device)), &wanted);
        }
    });
}

#[test]
fn geglu_gates_with_either_form() {
    on_every_device(|name, device| {
        for (approximate, form) in [(false, gelu as fn(f64) -> f64), (true, gelu_tanh)] {
            let mut module = GeGluConfig::new(2, 3).with_approximate(approximate).init(device);
            module.linear_inner.weight = Param::from_tensor(matrix(INNER, device));
            module.linear_outer.weight = Param::from_tensor(matrix(OUTER, device));
            assert_close(name, module.forward(matrix(X, device)), &gated(form, [0.0; 3]));
        }
    });
}

#[test]
fn linear_takes_a_quantized_weight_as_burns_does() {
    let device = &Device::flex();
    let mut layer = LinearConfig::new(2, 4).with_bias(false).init(device);
    let weight = Tensor::from_data([[127.0, 1.0, -2.0, 0.0], [3.0, -4.0, 5.0, -127.0]], device);
    layer.weight = Param::from_tensor(weight).map(|x| x.quantize_dynamic(&Default::default()));
    let y = layer.forward(Tensor::<2>::from_data([[1.0, 2.0]], device));
    assert_eq!(y.dims(), [1, 4]);
    // Eight bits move each weight by half a step at most, and the input's sum is 3.
    let errors = values(y).into_iter().zip([133.0, -7.0, 8.0, -254.0]).map(|(y, exact)| y - exact);
    assert!(errors.map(f64::abs).all(|error| error <= 1.5));
}

#[test]
fn linear_takes_the_configuration_and_the_weights_of_burns() {
    let bias = [1.0, 2.0, 3.0];
    let y =
        X.map(|x| [0, 1, 2].map(|j| x[0] * INNER[0][j] + x[1] * INNER[1][j] + bias[j])).concat();
    // With `OUTER` as the gradient of the result.
    let dweight = [0, 1].map(|i| [0, 1, 2].map(|j| X[0][i] * OUTER[0][j] + X[1][i] * OUTER[1][j]));
    let dbias = [0, 1, 2].map(|j| OUTER[0][j] + OUTER[1][j]);
    let dx = OUTER.map(|g| INNER.map(|w| g[0] * w[0] + g[1] * w[1] + g[2] * w[2]));
    on_every_device(|name, device| {
        let device = &device.clone().autodiff();
        for layout in [LinearLayout::Row, LinearLayout::Col] {
            let config = stock::LinearConfig::new(2, 3).with_layout(layout);
            let mut theirs = config.init(device);
            theirs.weight = theirs.weight.map(|_| matrix(INNER, device));
            theirs.bias = Some(Param::from_data(bias.map(|bias| bias as f32), device));
            let ours = read::<LinearConfig>(&config).init(device).load_record(saved(theirs));

            let x = matrix(X, device).require_grad();
            let found = ours.forward(x.clone());
            assert_close(name, found.clone(), &y);
            let gradients = (found * matrix(OUTER, device)).sum().backward();
            assert_close(name, x.grad(&gradients).unwrap(), &dx.concat());
            assert_close(name, ours.weight.val().grad(&gradients).unwrap(), &dweight.concat());
            assert_close(name, ours.bias.as_ref().unwrap().val().grad(&gradients).unwrap(), &dbias);

            let theirs = config.init(device).load_record(saved(ours));
            assert_close(name, theirs.weight.val(), &INNER.concat());
        }
    });
}

/// The result of `forward`, and then its gradients for the input and for `parameters`.
fn both_ways<const D: usize, const R: usize>(
    x: Tensor<D>,
    parameters: [&Option<Param<Tensor<1>>>; 2],
    forward: impl Fn(Tensor<D>) -> Tensor<R>,
) -> Vec<f64> {
    let x = x.require_grad();
    let y = forward(x.clone());
    let gradients = (y.clone() * scattered(y.dims(), &y.device())).sum().backward();
    let mut all = [values(y), values(x.grad(&gradients).unwrap())].concat();
    for parameter in parameters.into_iter().flatten() {
        all.extend(values(parameter.val().grad(&gradients).unwrap()));
    }
    all
}

#[test]
fn group_norm_stands_in_for_burns() {
    const SHAPE: [usize; 3] = [2, 4, 3];
    let cpu = &Device::flex().autodiff();
    for affine in [true, false] {
        let config = stock::GroupNormConfig::new(2, 4).with_epsilon(0.5).with_affine(affine);
        let mut theirs = config.init(cpu);
        theirs.gamma = affine.then(|| Param::from_data([2.0f32, -0.5, 1.5, 0.25], cpu));
        theirs.beta = affine.then(|| Param::from_data([1.0f32, 2.0, 3.0, -4.0], cpu));
        let wanted =
            both_ways(scattered(SHAPE, cpu), [&theirs.gamma, &theirs.beta], |x| theirs.forward(x));
        on_every_device(|name, device| {
            let device = &device.clone().autodiff();
            let ours =
                read::<GroupNormConfig>(&config).init(device).load_record(saved(theirs.clone()));
            let found =
                both_ways(scattered(SHAPE, device), [&ours.gamma, &ours.beta], |x| ours.forward(x));
            assert_all_close(name, &found, &wanted);
        });
    }
}

#[test]
fn cross_entropy_stands_in_for_burns() {
    let plain = stock_loss::CrossEntropyLossConfig::new;
    let weighted = || plain().with_weights(Some(vec![0.5, 2.0, 1.0, 3.0]));
    for config in [
        plain(),
        plain().with_pad_tokens(Some(vec![1])),
        plain().with_smoothing(Some(0.2)),
        plain().with_logits(false),
        weighted(),
        weighted().with_smoothing(Some(0.2)).with_pad_tokens(Some(vec![0, 2])),
    ] {
        let run = |device: &Device, loss: &dyn Fn(Tensor<2>, Tensor<1, Int>) -> Tensor<1>| {
            let targets = Tensor::<1, Int>::from_data([3, 1, 0, 2, 1], device);
            // These pass for probabilities too.
            let x = Tensor::from_data(
                scattered([5, 4], &Device::flex()).div_scalar(10.0).add_scalar(0.5).into_data(),
                device,
            );
            both_ways(x, [&None; 2], |x| loss(x, targets.clone()))
        };
        let cpu = &Device::flex().autodiff();
        let wanted = run(cpu, &|x, targets| config.init(cpu).forward(x, targets));
        on_every_device(|name, device| {
            let device = &device.clone().autodiff();
            let ours = read::<CrossEntropyLossConfig>(&config).init(device);
            let found = run(device, &|x, targets| ours.forward(x, targets));
            assert_all_close(&format!("{name}, with {config}"), &found, &wanted);
        });
    }
}

#[test]
fn the_weight_of_rms_norm_starts_at_one_and_learns() {
    on_every_device(|name, device| {
        let device = device.clone().autodiff();
        let norm = RmsNormConfig::new(2).with_epsilon(3.5).init(&device);
        // Both rows have a mean square of 12.5, so the root is 4.
        let y = norm.forward(matrix([[3.0, 4.0], [5.0, 0.0]], &device));
        assert_close(name, y.clone(), &[0.75, 1.0, 1.25, 0.0]);
        let gradients = y.sum().backward();
        assert_close(name, norm.gamma.val().grad(&gradients).unwrap(), &[2.0, 1.0]);
    });
}

#[test]
fn the_default_configurations_are_burns() {
    assert_eq!(RmsNormConfig::new(3).to_string(), stock::RmsNormConfig::new(3).to_string());
    assert_eq!(SwiGluConfig::new(2, 3).to_string(), stock::SwiGluConfig::new(2, 3).to_string());
    assert_eq!(LinearConfig::new(2, 3).to_string(), stock::LinearConfig::new(2, 3).to_string());
    assert_eq!(
        GroupNormConfig::new(2, 4).to_string(),
        stock::GroupNormConfig::new(2, 4).to_string()
    );
    assert_eq!(
        CrossEntropyLossConfig::new().to_string(),
        stock_loss::CrossEntropyLossConfig::new().to_string()
    );
}

#[test]
#[should_panic(expected = "epsilon must be above zero")]
fn rms_norm_refuses_an_epsilon_of_zero() {
    RmsNormConfig::new(2).with_epsilon(0.0).init(&Device::flex());
}
