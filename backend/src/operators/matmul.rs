//! The matrix products, `linear` among them.

use burn::nn::{self as stock, LinearLayout};
use burn_aten_ops::{
    named,
    operators::{matmul::Matmul, scale::Scale},
    shape::broadcast,
};

use super::prelude::*;
use crate::dtype::from_burn;

/// Matrices of this many rows are multiplied one by one rather than copied into one.
const MANY_ROWS: usize = 64;

functions! {
    /// `x weightᵀ + bias`, for an `x` of shape `[.., in]` and a weight of shape `[out, in]`.
    ///
    /// All three have one dtype, or `x` is `f32` and the weight and the bias may be halves. Halves
    /// are summed in `f32`. So weights that were saved as halves can stay so, which halves the time
    /// of a step of decoding on a CPU and changes no value.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = Tensor::<2>::from_data([[1.0, 2.0]], &device);
    /// let weight = Tensor::from_data([[3.0, 4.0], [5.0, 6.0]], &device);
    /// let y = burn_aten::linear(x, weight, Some(Tensor::from_data([0.5, 0.0], &device)));
    /// y.into_data().assert_eq(&[[11.5, 17.0]].into(), false);
    /// ```
    fn linear[const D: usize](x: Tensor<D>, weight: Tensor<2>, bias: Option<Tensor<1>>) -> Tensor<D> {
        typed_linear(x, weight, bias, true)
    }

    /// `torch.matmul`: batch dims broadcast, and a vector is a row on the left and a column on the
    /// right. Refuses unequal dtypes.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let a = Tensor::<3>::from_data([[[1.0, 2.0]], [[3.0, 4.0]]], &device);
    /// let y: Tensor<2> = burn_aten::matmul(a, Tensor::<1>::from_data([10.0, 1.0], &device));
    /// y.into_data().assert_eq(&[[12.0], [34.0]].into(), false);
    /// ```
    fn matmul[const A: usize, const B: usize, const R: usize](a: Tensor<A>, b: Tensor<B>) -> Tensor<R> {
        apply(a, |a| plain(a, "other", Raw::from_tensor(b)?))
    }

    /// The product of two matrices.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let y = burn_aten::mm(Tensor::ones([1, 3], &device), Tensor::ones([3, 2], &device));
    /// y.into_data().assert_eq(&[[3.0, 3.0]].into(), false);
    /// ```
    fn mm[](a: Tensor<2>, b: Tensor<2>) -> Tensor<2> {
        apply(a, |a| of_rank::<2>(a, Raw::from_tensor(b)?))
    }

    /// The products of two equally long batches of matrices.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let y = burn_aten::bmm(Tensor::ones([2, 1, 3], &device), Tensor::ones([2, 3, 1], &device));
    /// y.into_data().assert_eq(&[[[3.0]], [[3.0]]].into(), false);
    /// ```
    fn bmm[](a: Tensor<3>, b: Tensor<3>) -> Tensor<3> {
        apply(a, |a| of_rank::<3>(a, Raw::from_tensor(b)?))
    }

    /// `beta input + alpha mat1 mat2`, where `input` broadcasts. If `beta` is 0, its NaNs do not count.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let input = Tensor::<1>::from_data([1.0, 2.0], &device);
    /// let (a, b) = (Tensor::ones([1, 3], &device), Tensor::ones([3, 2], &device));
    /// burn_aten::addmm(input, a, b, 10.0, 2.0).into_data().assert_eq(&[[16.0, 26.0]].into(), false);
    /// ```
    fn addmm[const D: usize](
        input: Tensor<D>,
        mat1: Tensor<2>,
        mat2: Tensor<2>,
        beta: f64,
        alpha: f64,
    ) -> Tensor<2> {
        apply(input, |c| added(c, Raw::from_tensor(mat1)?, Raw::from_tensor(mat2)?, beta, alpha))
    }
}

rows! { ATEN;
    "linear.default" (input: Raw, weight: Raw, bias: Option<Raw> = NONE)
        => torch_linear(input, weight, bias);
    "matmul.default" (this: Raw, other: Raw) => plain(this, "other", other);
    "mm.default" (this: Raw, mat2: Raw) => of_rank::<2>(this, mat2);
    "bmm.default" (this: Raw, mat2: Raw) => of_rank::<3>(this, mat2);
    "addmm.default" (this: Raw, mat1: Raw, mat2: Raw, beta: f64 = 1, alpha: f64 = 1)
        => added(this, mat1, mat2, beta, alpha);
}

fn same_dtype(first: &Raw, argument: &'static str, x: &Raw) -> Checked<()> {
    check::matching(
        argument,
        &x.spec(),
        &x.shape(),
        check::float("the first operand", first.dtype())?,
    )
}

pub(crate) fn torch_linear(x: Raw, weight: Raw, bias: Option<Raw>) -> Checked<Raw> {
    same_dtype(&x, "weight", &weight)?;
    bias.iter().try_for_each(|bias| same_dtype(&x, "bias", bias))?;
    affine(x, weight, bias, true)
}

fn plain(a: Raw, argument: &'static str, b: Raw) -> Checked<Raw> {
    same_dtype(&a, argument, &b)?;
    product(Matmul::new(a.dtype()), a, argument, b, None)
}

/// `mm` and `bmm`, which broadcast nothing.
pub(crate) fn of_rank<const RANK: usize>(a: Raw, b: Raw) -> Checked<Raw> {
    let (left, mut right) =
        (check::sizes::<RANK>("self", &a.spec())?, check::sizes::<RANK>("mat2", &b.spec())?);
    right[..RANK - 2].copy_from_slice(&left[..RANK - 2]);
    right[RANK - 2] = left[RANK - 1];
    check::matching("mat2", &b.spec(), &right, b.dtype())?;
    plain(a, "mat2", b)
}

fn added(c: Raw, a: Raw, b: Raw, beta: f64, alpha: f64) -> Checked<Raw> {
    let ([m, _], [_, n]) = (check::sizes("mat1", &a.spec())?, check::sizes("mat2", &b.spec())?);
    same_dtype(&c, "mat1", &a)?;
    same_dtype(&c, "mat2", &b)?;
    check::broadcasts("self", &c.spec(), &[m, n])?;
    let settings = Matmul { alpha, beta, ..Matmul::new(a.dtype()) };
    product(settings, a, "mat2", b, (beta != 0.0).then_some(c))
}

/// `linear` on typed tensors, whose weight is `[out, in]` if `transposed`, and else `[in, out]`.
fn typed_linear<const D: usize>(
    x: Tensor<D>,
    weight: Tensor<2>,
    bias: Option<Tensor<1>>,
    transposed: bool,
) -> Checked<Tensor<D>> {
    let (x, weight) = (Raw::from_tensor(x)?, Raw::from_tensor(weight)?);
    let (dtype, bias) = (x.dtype(), bias.map(Raw::from_tensor).transpose()?);
    for (argument, parameter) in [("weight", Some(&weight)), ("bias", bias.as_ref())] {
        let is_half =
            |x: &&Raw| dtype == DType::F32 && matches!(x.dtype(), DType::F16 | DType::BF16);
        parameter
            .filter(|x| !is_half(x))
            .map_or(Ok(()), |other| same_dtype(&x, argument, other))?;
    }
    // The gradient of the bias is a sum, which cannot change its dtype.
    let bias = bias.map(|bias| if bias.is_tracked() { bias.cast(dtype) } else { Ok(bias) });
    affine(x, weight, bias.transpose()?, transposed)?.into_tensor()
}

fn affine(x: Raw, weight: Raw, bias: Option<Raw>, transposed: bool) -> Checked<Raw> {
    if weight.shape().len() > 2 {
        return Err(check::wrong_shape("weight", "of rank 1 or 2", &weight.spec()));
    }
    let settings = Matmul { transposed: [false, transposed], ..Matmul::new(x.dtype()) };
    product(settings, x, "weight", weight, bias)
}

/// `torch.matmul` of `a` and `b`, plus a `c` that broadcasts to it. Only `b` may be transposed.
fn product(
    mut settings: Matmul,
    a: Raw,
    argument: &'static str,
    mut b: Raw,
    c: Option<Raw>,
) -> Checked<Raw> {
    let (left, right) = (a.shape(), b.shape());
    let (batch_a, m, k) = match left[..] {
        [] => return Err(check::wrong_shape("the first operand", "of rank 1 or more", &a.spec())),
        [k] => (&[][..], None, k),
        [ref batch @ .., m, k] => (batch, Some(m), k),
    };
    let (batch_b, depth, n) = match right[..] {
        [] => return Err(check::wrong_shape(argument, "of rank 1 or more", &b.spec())),
        [depth] => (&[][..], depth, None),
        [ref batch @ .., n, depth] if settings.transposed[1] => (batch, depth, Some(n)),
        [ref batch @ .., depth, n] => (batch, depth, Some(n)),
    };
    let Some(mut batch) = broadcast(batch_a, batch_b).filter(|_| depth == k) else {
        let mut expected = right.to_vec();
        for (size, &other) in expected[..batch_b.len()].iter_mut().rev().zip(batch_a.iter().rev()) {
            *size = if *size == 1 || other == 1 { *size } else { other };
        }
        expected[batch_b.len() + usize::from(n.is_some() && settings.transposed[1])] = k;
        return Err(ErrorKind::ShapeMismatch { argument, expected, found: right.to_vec() });
    };
    let shape: Vec<usize> = batch.iter().copied().chain(m).chain(n).collect();
    c.iter().try_for_each(|c| check::broadcasts("bias", &c.spec(), &shape))?;
    let stacked = |batch: &[usize], matrix: [usize; 2]| [batch, &matrix].concat();
    let (mut rows, cols) = (m.unwrap_or(1), n.unwrap_or(1));
    let c = match c {
        Some(c) if k == 0 => {
            let c = c.cast(settings.dtype)?.expanded(&shape)?;
            return Raw::call(Scale { factor: settings.beta }, [c], None);
        }
        Some(c) if c.shape().len() > 1 || n.is_none() => {
            Some(c.expanded(&shape)?.reshaped(&stacked(&batch, [rows, cols]))?)
        }
        vector => vector,
    };

    // A gradient comes out row-major. So a column-major weight is passed as the transpose of a row-major
    // one, and its gradient then has the same layout as the weight.
    if b.is_tracked() && b.layout().is_some_and(|b| matches!(b.strides[..], [1, step] if step > 1))
    {
        (b, settings.transposed[1]) = (b.viewed(View::t)?, !settings.transposed[1]);
    }
    let matrix = if settings.transposed[1] { [cols, k] } else { [k, cols] };

    // With one matrix on the right, the batch becomes more rows: `b` is read once, and has one gradient.
    let all_rows = batch.iter().product::<usize>() * rows;
    let copies = |a: &Raw| a.layout().is_some_and(|a| a.check_viewable(&[all_rows, k]).is_err());
    let folds = batch_b.iter().all(|&size| size == 1)
        && c.as_ref().is_none_or(|c| c.shape().len() < 2)
        && (b.is_tracked() || rows < MANY_ROWS || !copies(&a));
    let (a, b) = if folds {
        (rows, batch) = (all_rows, Default::default());
        (a.reshaped(&[rows, k])?, b.reshaped(&matrix)?)
    } else {
        (a.reshaped(&stacked(batch_a, [rows, k]))?, b.reshaped(&stacked(batch_b, matrix))?)
    };
    let (a, b) = (a.expanded(&stacked(&batch, [rows, k]))?, b.expanded(&stacked(&batch, matrix))?);
    Raw::call(settings, [a, b].into_iter().chain(c), None)?.reshaped(&shape)
}

/// The forward pass of a linear layer, whose weight is `[in, out]`.
#[track_caller]
pub(super) fn layer<const D: usize>(
    x: Tensor<D>,
    weight: &Param<Tensor<2>>,
    bias: Option<&Param<Tensor<1>>>,
) -> Tensor<D> {
    let (weight, bias) = (weight.val(), bias.map(Param::val));
    let dtypes = [x.dtype(), weight.dtype()].into_iter().chain(bias.as_ref().map(Tensor::dtype));
    // Only Burn knows its quantized types.
    if dtypes.map(from_burn).any(|dtype| dtype.is_err()) {
        return burn::tensor::module::linear(x, weight, bias);
    }
    match named("linear", || typed_linear(x, weight, bias, false)) {
        Ok(y) => y,
        Err(refusal) => panic!("burn_aten::{refusal}"),
    }
}

/// What Burn's `Linear` starts from unless told otherwise.
pub(super) fn default_initializer() -> Initializer {
    stock::LinearConfig::new(0, 0).initializer
}

/// Builds a [`Linear`].
#[derive(Config, Debug)]
pub struct LinearConfig {
    /// The size of the input's last dim.
    pub d_input: usize,
    /// The size of the output's last dim.
    pub d_output: usize,
    /// Whether a bias is added.
    #[config(default = true)]
    pub bias: bool,
    /// How the parameters start.
    #[config(default = "default_initializer()")]
    pub initializer: Initializer,
    /// How the weight lies in memory and in saved files.
    #[config(default = "LinearLayout::Row")]
    pub layout: LinearLayout,
}

impl LinearConfig {
    /// A new module on `device`.
    pub fn init(&self, device: &Device) -> Linear {
        let Self { d_input, d_output, bias, initializer, layout } = self.clone();
        let stock::Linear { weight, bias } =
            stock::LinearConfig { d_input, d_output, bias, initializer, layout }.init(device);
        Linear { weight, bias }
    }
}

/// `input weight + bias`, by the kernels and the rules of [`linear`](crate::linear()). Quantized
/// tensors are left to Burn.
#[derive(Module, Debug)]
pub struct Linear {
    /// `[d_input, d_output]`, as Burn has it: the transpose of PyTorch's. It may be a view.
    pub weight: Param<Tensor<2>>,
    /// `[d_output]`.
    pub bias: Option<Param<Tensor<1>>>,
}

impl Linear {
    /// Maps `[..., d_input]` to `[..., d_output]`.
    ///
    /// # Panics
    ///
    /// If the last dim is not `d_input` long.
    #[track_caller]
    pub fn forward<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        layer(input, &self.weight, self.bias.as_ref())
    }
}
