//! AdamW against PyTorch's, and in place of Burn's.

use burn::{
    module::Param,
    nn::Linear,
    optim::{self as stock, GradientsParams, ModuleOptimizer},
    tensor::{Device, Tensor},
};
use burn_aten::optim::AdamWConfig;
use burn_aten_tests::{assert_is, on_every_device, values};

/// The weights after each [`step`] of
/// `torch.optim.AdamW(lr=0.1, betas=(0.8, 0.95), eps=1e-2, weight_decay=0.5)`.
const PYTORCH: [[f64; 6]; 3] = [
    [0.5740099, -0.8501248, 1.9, 0.0666667, 0.1381623, -2.7502494],
    [0.6432516, -0.7081564, 1.805, 0.1290024, 0.0315186, -2.513321],
    [0.7071495, -0.573981, 1.71475, 0.1870737, -0.0703763, -2.288793],
];

fn burns_config() -> stock::AdamWConfig {
    let betas = stock::AdamWConfig::new().with_beta_1(0.8).with_beta_2(0.95);
    betas.with_epsilon(1e-2).with_weight_decay(0.5)
}

fn our_config() -> AdamWConfig {
    let betas = AdamWConfig::new().with_beta_1(0.8).with_beta_2(0.95);
    betas.with_epsilon(1e-2).with_weight_decay(0.5)
}

fn model(device: &Device) -> Linear {
    let weight = [[0.5f32, -1.0, 2.0], [0.0, 0.25, -3.0]];
    Linear { weight: Param::from_data(weight, &device.clone().autodiff()), bias: None }
}

/// The loss is a weighted sum of the squared distances from 1.
fn step(optimizer: &mut ModuleOptimizer, model: Linear) -> Linear {
    let weight = model.weight.val();
    let shares = Tensor::<2>::from_data([[1.0f32, 2.0, 0.0], [0.01, -1.0, 0.5]], &weight.device());
    let loss = (weight.sub_scalar(1.0).square() * shares).sum();
    let gradients = GradientsParams::from_grads(loss.backward(), &model);
    optimizer.step(0.1f64, model, gradients)
}

#[test]
fn its_steps_are_pytorchs() {
    on_every_device(|_, device| {
        let (mut optimizer, mut model) = (our_config().init(), model(device));
        for want in PYTORCH {
            model = step(&mut optimizer, model);
            assert_is(model.weight.val(), [2, 3], &want);
        }
    });
}

#[test]
fn burns_record_loads_into_ours_and_back() {
    on_every_device(|_, device| {
        let mut first = burns_config().init();
        let model = step(&mut first, model(device));
        let mut second = our_config().init().from_bytes(first.into_bytes().unwrap()).unwrap();
        let model = step(&mut second, model);
        assert_is(model.weight.val(), [2, 3], &PYTORCH[1]);
        let mut third = burns_config().init().from_bytes(second.into_bytes().unwrap()).unwrap();
        assert_is(step(&mut third, model).weight.val(), [2, 3], &PYTORCH[2]);
    });
}

#[test]
fn the_other_options_mean_what_burns_do() {
    let run = |mut optimizer: ModuleOptimizer| {
        (0..3).fold(model(&Device::flex()), |model, _| step(&mut optimizer, model)).weight.val()
    };
    let clipping = || Some(stock::grad_clipping::GradientClippingConfig::Value(0.05));
    for (ours, theirs) in [
        (our_config().with_amsgrad(true), burns_config().with_amsgrad(true)),
        (
            our_config().with_cautious_weight_decay(true),
            burns_config().with_cautious_weight_decay(true),
        ),
        (
            our_config().with_grad_clipping(clipping()),
            burns_config().with_grad_clipping(clipping()),
        ),
    ] {
        assert_is(run(ours.init()), [2, 3], &values(run(theirs.init())));
    }
}

#[test]
fn the_default_configuration_is_burns() {
    assert_eq!(AdamWConfig::new().to_string(), stock::AdamWConfig::new().to_string());
}
