//! Every float operator as a function of one tensor, for the properties that all of them have.

use burn::tensor::{Int, Tensor, TensorData};
use burn_aten::{
    self as aten, Approximate, AttentionOptions, CrossEntropyOptions, DropDim, KeepDim,
};
use burn_aten_tests::scattered;

/// It takes a tensor whose sizes are 2 or more, and even in the last dim.
pub type Operator = fn(Tensor<3>) -> Tensor<3>;

pub const VIEWS: &[(&str, Operator)] = &[
    ("slice", |x| aten::slice(x, 2, 1, None, 2)),
    ("slice_axes", |x| aten::slice_axes(x, &[0, 2], &[1, 0], &[2, -1])),
    ("select", |x| aten::unsqueeze(aten::select::<3, 2, _>(x, 1, -1), 0)),
    ("narrow", |x| aten::narrow(x, 1, 1, 1)),
    ("permute", |x| aten::permute(x, [2, 0, 1])),
    ("flip", |x| aten::flip(x, &[0, 2])),
    ("reshape", |x| aten::reshape(aten::transpose(x, 0, 2), [2, 1, -1])),
    ("expand", |x| aten::expand(aten::narrow(x, 0, 1, 1), [3, -1, -1])),
    ("contiguous", |x| aten::contiguous(aten::transpose(x, 1, 2))),
    ("chunk", |x| aten::chunk(x, 2, -1).into_iter().reduce(|a, b| a * b).unwrap()),
];

pub const KERNELS: &[(&str, Operator)] = &[
    ("gelu", |x| aten::gelu(x, Approximate::None)),
    ("tanh gelu", |x| aten::gelu(x, Approximate::Tanh)),
    ("silu", aten::silu),
    ("glu", |x| aten::glu(x, -1)),
    ("swiglu", |x| aten::swiglu(x.clone(), other(x))),
    ("geglu", |x| aten::geglu(x.clone(), other(x), Approximate::None)),
    ("softmax", |x| aten::softmax(x, -1)),
    ("outer softmax", |x| aten::softmax(x, 1)),
    ("log_softmax", |x| aten::log_softmax(x, -1)),
    ("safe_softmax", |x| aten::safe_softmax(x, 0)),
    ("rms_norm", |x| {
        let [_, rows, columns] = x.dims();
        aten::rms_norm(x.clone(), [rows, columns], Some(aten::select(x, 0, 1)), Some(1e-3))
    }),
    ("layer_norm", |x| {
        let [_, rows, columns] = x.dims();
        let [weight, bias] = [0, 1].map(|at| Some(aten::select(x.clone(), 0, at)));
        aten::layer_norm(x, [rows, columns], weight, bias, 1e-3)
    }),
    ("max", |x| lifted(aten::max(x))),
    ("min_dim", |x| aten::min_dim(x, 1, KeepDim).0),
    ("amax", |x| lifted(aten::amax(x, &[0, 2], DropDim))),
    ("aminmax", |x| {
        let (min, max) = aten::aminmax(x, &[2], KeepDim);
        min * max
    }),
    ("1-norm", |x| aten::norm_dims(x, 1.0, &[1], KeepDim)),
    ("2-norm", |x| lifted(aten::norm(x, 2.0))),
    ("3-norm", |x| aten::vector_norm(x, 3.0, &[0, 1], KeepDim)),
    ("inf-norm", |x| aten::norm_dims(x, f64::INFINITY, &[2], KeepDim)),
    ("complex_norm", |x| aten::complex_norm(x.clone(), other(x), 1.5, &[2], KeepDim)),
    ("sigmoid", aten::sigmoid),
    ("tanh", aten::tanh),
    ("sum", |x| aten::sum(x, &[0, 2], KeepDim)),
    ("mean", |x| aten::mean(x, &[1], KeepDim)),
    ("logsumexp", |x| aten::logsumexp(x, &[2], KeepDim)),
    ("group_norm", |x| {
        aten::group_norm(x.clone(), 1, Some(column(&x, 0)), Some(column(&x, 1)), 1e-3)
    }),
    ("cross_entropy", |x| {
        let [batch, classes, columns] = x.dims();
        let indices: Vec<i32> = (0..batch * columns).map(|at| (at % classes) as i32).collect();
        let target =
            Tensor::<2, Int>::from_data(TensorData::new(indices, [batch, columns]), &x.device());
        let options = CrossEntropyOptions::new().with_ignore_index(1).with_label_smoothing(0.1);
        lifted(aten::cross_entropy(x, target, options))
    }),
    ("rotary", |x| {
        let [_, rows, columns] = x.dims();
        let table = scattered([1, rows, columns / 2], &x.device());
        aten::rotary(x, table.clone(), aten::flip(table, &[1]))
    }),
    ("linear", |x| aten::linear(x.clone(), aten::select(x.clone(), 0, 1), Some(column(&x, 0)))),
    ("attention", |x| {
        let options = AttentionOptions::new().with_mask(column(&x, 1)).with_causal(true);
        aten::scaled_dot_product_attention(x.clone(), other(x.clone()), x, options)
    }),
];

/// A parameter with one value for each row, through which gradients reach the same input.
fn column(x: &Tensor<3>, at: usize) -> Tensor<1> {
    let matrix: Tensor<2> = aten::select(x.clone(), 0, 0);
    aten::select(matrix, 1, at)
}

/// A second operand, through which gradients reach the same input.
fn other(x: Tensor<3>) -> Tensor<3> {
    aten::flip(x, &[2])
}

fn lifted(x: Tensor<1>) -> Tensor<3> {
    aten::reshape(x, [1, 1, -1])
}
