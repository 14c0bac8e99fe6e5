//! Burn's operators and modules on a decorated device and on the plain one, forward and backward.

use burn::{
    nn::{
        BatchNormConfig, EmbeddingConfig, GroupNormConfig, LayerNormConfig, LinearConfig,
        RmsNormConfig,
        conv::{Conv1dConfig, Conv2dConfig, ConvTranspose2dConfig},
        pool::{AdaptiveAvgPool2dConfig, AvgPool2dConfig, MaxPool2dConfig},
        transformer::{TransformerEncoderConfig, TransformerEncoderInput},
    },
    prelude::*,
    tensor::{
        DType, IndexingUpdateOp, Slice,
        activation::{gelu, log_softmax, quiet_softmax, relu, sigmoid, softmax, softmin},
        module::attention,
        ops::AttentionModuleOptions,
    },
};
use burn_aten::decorator::counters;
use burn_aten_cli::device::open;
use burn_aten_tests::alone;

use super::{assert_same, scattered};

fn devices() -> [Device; 2] {
    [Device::flex(), open("decorated").unwrap()]
}

/// Compares `forward` without autodiff, then with it, together with its input's gradient.
/// `make` gives what `forward` needs, such as a module, on the plain device. `moved` takes that to
/// the decorated one.
fn compare<S, const D: usize, const R: usize>(
    name: &str,
    shape: [usize; D],
    make: impl Fn(&Device) -> S,
    moved: impl Fn(S, &Device) -> S,
    forward: impl Fn(&S, Tensor<D>) -> Tensor<R>,
) {
    let run = |state: &S, device: &Device| {
        let x = Tensor::<D>::from_data(scattered(&shape), device);
        if !device.is_autodiff() {
            return vec![forward(state, x).into_data()];
        }
        let x = x.require_grad();
        let y = forward(state, x.clone());
        let weights = Tensor::<R>::from_data(scattered(&y.dims()), device);
        let gradients = (y.clone() * weights).sum().backward();
        vec![y.into_data(), x.grad(&gradients).expect(name).into_data()]
    };
    for [plain, decorated] in [devices(), devices().map(Device::autodiff)] {
        let state = make(&plain);
        let expected = run(&state, &plain);
        let found = run(&moved(state, &decorated), &decorated);
        for (part, (found, expected)) in
            ["value", "gradient"].iter().zip(found.iter().zip(&expected))
        {
            assert_same(&format!("{name}, {part}"), found, expected);
        }
    }
}

fn operator<const R: usize>(name: &str, forward: impl Fn(Tensor<3>) -> Tensor<R>) {
    compare(name, [2, 4, 6], |_| (), |(), _| (), |_, x| forward(x));
}

fn module<M: Module, const D: usize, const R: usize>(
    name: &str,
    shape: [usize; D],
    make: impl Fn(&Device) -> M,
    forward: impl Fn(&M, Tensor<D>) -> Tensor<R>,
) {
    compare(name, shape, make, |module: M, device| module.fork(device), forward);
}

/// Compares results that have no gradient.
fn values(name: &str, compute: impl Fn(&Device) -> Vec<TensorData>) {
    let [expected, found] = devices().map(|device| compute(&device));
    for (at, (found, expected)) in found.iter().zip(&expected).enumerate() {
        assert_same(&format!("{name}, result {at}"), found, expected);
    }
}

/// Integers in `0..4`, with ties.
fn integers(device: &Device) -> Tensor<3, Int> {
    Tensor::<1, Int>::arange(0..48, device)
        .mul_scalar(7)
        .div_scalar(3)
        .remainder_scalar(4)
        .reshape([2, 4, 6])
}

/// Compares an operator, and asserts that our kernels took each call of the backend's `method`.
fn taken<const R: usize>(method: &str, forward: impl Fn(Tensor<3>) -> Tensor<R>) {
    let before = counters();
    operator(method, forward);
    let calls = counters().since(&before);
    assert!(calls.taken(method) > 0 && calls.forwarded(method) == 0, "{method}:\n{calls}");
}

#[test]
fn taken_operators() {
    alone(|| {
        taken("gelu", gelu);
        taken("float_max", |x| x.max());
        taken("float_min", |x| x.min());
        taken("float_max_abs", |x| x.max_abs());
        taken("float_flip", |x| x.flip([0, 2]));
        taken("float_slice", |x| x.slice(s![1.., ..;2, 1..5;-3]));
        taken("float_reshape", |x| x.swap_dims(0, 2).reshape([3, 16]));
        taken("float_reshape", |x| x.flip([2]).reshape([2, 4, 3, 2]).exp());
        taken("float_matmul", |x| x.clone().matmul(x.flip([1]).transpose()));
        taken("float_matmul", |x| x.clone().matmul(x.narrow(0, 1, 1).transpose()));
        taken("float_matmul", |x| x.clone().narrow(0, 1, 1).transpose().matmul(x));
        taken("sigmoid", sigmoid);
        taken("float_tanh", |x| x.tanh());
        taken("float_sum", |x| x.sum());
        taken("float_mean", |x| x.mean());
        taken("float_sum_dims", |x| x.sum_dims(&[0, 2]));
        taken("float_add", |x| x.clone().narrow(1, 0, 1) + x.narrow(2, 1, 1));
        taken("float_sub", |x| x.clone().narrow(2, 0, 1) - x);
        taken("float_mul", |x| x.clone().flip([2]) * x);
        taken("float_div", |x| x.clone() / x.exp());
        taken("float_add_scalar", |x| x + 0.3);
        taken("float_sub_scalar", |x| x - 0.3);
        taken("float_mul_scalar", |x| x * 0.3);
        taken("float_div_scalar", |x| x / 0.3);
        taken("float_mask_fill", |x| x.clone().mask_fill(x.narrow(1, 0, 1).greater_elem(0), 7.0));
        for (queries, is_causal, has_bias) in [(4, false, true), (4, true, false), (1, true, true)]
        {
            taken("attention", |x| {
                let key = x.reshape([1, 2, 4, 6]);
                let query = key.clone().flip([3]).narrow(2, 0, queries);
                let bias = has_bias.then(|| query.clone().narrow(3, 1, 4));
                let options = AttentionModuleOptions { is_causal, ..Default::default() };
                attention(query, key.clone(), key.cos(), None, bias, options)
            });
        }
        for dim in 0..3usize {
            taken("float_sum_dim", |x| x.sum_dim(dim));
            taken("float_mean_dim", |x| x.mean_dim(dim));
            taken("float_cat", |x| {
                Tensor::cat(vec![x.clone().flip([1]), x.narrow(dim, 1, 1)], dim)
            });
            taken("softmax", |x| softmax(x, dim));
            taken("log_softmax", |x| log_softmax(x.swap_dims(0, 1), dim));
            taken("softmax", |x| softmin(x, dim));
            taken("float_max_dim", |x| quiet_softmax(x, dim));
            taken("float_max_dim", |x| x.max_dim(dim));
            taken("float_min_dim", |x| x.flip([1]).min_dim(dim));
            taken("float_max_abs_dim", |x| x.max_abs_dim(dim));
            taken("float_max_dim_with_indices", |x| x.max_dim_with_indices(dim).0);
        }
    });
}

#[test]
fn forwarded_operators() {
    let positions = |x: &Tensor<3>| integers(&x.device());
    operator("arithmetic", |x| (x.clone() * x.clone().tanh() - x.clone().cos()) / x.exp());
    operator("activations", |x| relu(x.clone()) + sigmoid(x.clamp(-1.0, 1.0)));
    operator("sums", |x| x.clone().cumsum(1).sum_dim(2) + x.clone().mean_dim(2) + x.var(2));
    operator("cat", |x| Tensor::cat(vec![x.clone().repeat_dim(1, 2), x.narrow(1, 1, 2)], 1));
    operator("sort", |x| x.sort(2));
    operator("gather", |x| x.clone().gather(1, positions(&x)));
    operator("scatter", |x| x.clone().scatter(2, positions(&x), x.sin(), IndexingUpdateOp::Add));
    operator("select", |x| x.clone().select(2, Tensor::from_ints([5, 0, 5], &x.device())));
    operator("slice_assign", |x| x.clone().slice_assign(s![.., ..2], x.slice(s![.., 2..])));
    operator("masks", |x| x.clone().mask_where(x.clone().greater_elem(0.5), x.square()).tril(1));
    // Here the last query lines up with the last key, which our kernel does not do.
    operator("causal attention", |x| {
        let x = x.reshape([1, 2, 4, 6]);
        let options = AttentionModuleOptions { is_causal: true, ..Default::default() };
        attention(x.clone().narrow(2, 0, 2), x.clone().flip([2]), x.cos(), None, None, options)
    });
    operator("causal attention with NaN among the last values", |x| {
        let x = x.reshape([1, 2, 4, 6]);
        let values = x.clone().slice_fill(s![.., .., 3.., ..1], f32::NAN);
        let options = AttentionModuleOptions { is_causal: true, ..Default::default() };
        attention(x.clone(), x.flip([2]), values, None, None, options)
    });
}

#[test]
fn convolutions_and_pools() {
    let image = [2, 2, 5, 5];
    module("conv1d", [2, 2, 7], |d| Conv1dConfig::new(2, 3, 3).init(d), |m, x| m.forward(x));
    module("conv2d", image, |d| Conv2dConfig::new([2, 3], [3, 2]).init(d), |m, x| m.forward(x));
    let transposed = ConvTranspose2dConfig::new([2, 3], [2, 2]);
    module("conv_transpose2d", image, |d| transposed.init(d), |m, x| m.forward(x));
    module("max_pool2d", image, |_| MaxPool2dConfig::new([2, 2]).init(), |m, x| m.forward(x));
    module("avg_pool2d", image, |_| AvgPool2dConfig::new([3, 2]).init(), |m, x| m.forward(x));
    let adaptive = AdaptiveAvgPool2dConfig::new([2, 3]);
    module("adaptive_avg_pool2d", image, |_| adaptive.init(), |m, x| m.forward(x));
}

#[test]
fn layers() {
    let shape = [2, 4, 8];
    module("linear", shape, |d| LinearConfig::new(8, 3).init(d), |m, x| m.forward(x));
    module("layer_norm", shape, |d| LayerNormConfig::new(8).init(d), |m, x| m.forward(x));
    module("rms_norm", shape, |d| RmsNormConfig::new(8).init(d), |m, x| m.forward(x));
    module("group_norm", shape, |d| GroupNormConfig::new(2, 4).init(d), |m, x| m.forward(x));
    module("batch_norm", shape, |d| BatchNormConfig::new(4).init(d), |m, x| m.forward(x));
    let embedding = EmbeddingConfig::new(8, 8);
    module(
        "embedding",
        shape,
        |d| embedding.init(d),
        |m, x| m.forward(x.clone().argmax(2).reshape([2, 4])) * x,
    );
    let encoder = TransformerEncoderConfig::new(8, 16, 2, 2).with_dropout(0.0);
    module(
        "encoder",
        shape,
        |d| encoder.init(d),
        |m, x| m.forward(TransformerEncoderInput::new(x)),
    );
}

#[test]
fn integer_and_bool_operators() {
    values("integers", |device| {
        let x = integers(device).sub_scalar(2);
        let (least, at) = x.clone().min_dim_with_indices(1);
        let results = [
            least,
            at,
            x.clone().argmax(2),
            x.clone().max_dim(0),
            x.clone().max_abs_dim(1),
            x.clone().min().reshape([1, 1, 1]),
            x.clone().flip([1]).slice(s![.., 1.., ..;-2]),
            x.clone().matmul(x.clone().transpose()),
            x.bitwise_xor_scalar(5).cumsum(2),
        ];
        results.map(Tensor::into_data).into()
    });
    values("bools", |device| {
        let x = integers(device).greater_elem(1);
        let results = [
            x.clone().flip([0, 2]).bool_and(x.clone().bool_not()),
            x.clone().slice(s![.., ..;-1, 1..;2]).reshape([2, 3, 4]),
            x.clone().any_dim(1),
            x.all_dim(0),
        ];
        results.map(|x| x.int().into_data()).into()
    });
}

#[test]
fn nans_ties_and_infinities() {
    let (nan, inf) = (f32::NAN, f32::INFINITY);
    let rows = [[1.0, nan, 3.0, nan], [2.0, 7.0, 7.0, 2.0], [-inf; 4], [-inf, -0.0, 0.0, -5.0]];
    for dim in 0..2usize {
        values("special values", |device| {
            let x = Tensor::<2>::from_floats(rows, device);
            let (greatest, at) = x.clone().max_dim_with_indices(dim);
            vec![
                greatest.into_data(),
                at.into_data(),
                x.clone().argmin(dim).into_data(),
                x.clone().min_dim(dim).into_data(),
                x.clone().max_abs_dim(dim).into_data(),
                x.clone().max().into_data(),
                log_softmax(x, dim).into_data(),
            ]
        });
    }
}

#[test]
fn arithmetic_rounds_as_the_plain_device_does() {
    for dtype in [DType::F64, DType::F32, DType::F16, DType::BF16] {
        let [expected, found] = devices().map(|device| {
            let x = Tensor::<2>::from_data(scattered(&[5, 37]), (&device, dtype));
            let y = (x.clone() * 0.3 - 1e-3) / x.clone().flip([0]) + x.clone() * x;
            (y / 0.7 + 1001.1).into_data()
        });
        assert_eq!(found, expected, "{dtype:?}");
    }
}

#[test]
fn slices_of_every_step() {
    values("slices", |device| {
        let x = Tensor::<1, Int>::arange(0..7, device);
        let bounds =
            [(0, None), (1, Some(6)), (-3, None), (2, Some(-1)), (4, Some(7)), (3, Some(3))];
        let slices = bounds.into_iter().flat_map(|(start, end)| {
            [-9, -3, -2, -1, 1, 2, 3, 9].map(|step| Slice::new(start, end, step))
        });
        slices.map(|slice| x.clone().slice([slice]).into_data()).collect()
    });
}

#[test]
fn an_index_too_large_for_its_tensors_dtype_is_still_right() {
    let mut row = vec![0i8; 300];
    row[290] = 1;
    let x = Tensor::<1, Int>::from_data(TensorData::new(row, [300]), (&devices()[1], DType::I8));
    assert_eq!(x.argmax(0).into_data().iter::<i64>().next(), Some(290));
}
