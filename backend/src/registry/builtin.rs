//! The table of this crate's operators: for each, its names, its parameters and what it runs.

use burn_aten_ops::{
    ALL_DIMS, Approximate, DType,
    plan::{
        Activation, Checked, MemoryFormat,
        Side::{Max, Min},
        SoftmaxForm::{Log, Plain, Safe},
        Split, View, check,
    },
    reverse_filled,
};

use super::{
    AnyTensor, Operator, Parameter, Schema, Value,
    convert::{Argument, OneOrMany, Outputs, Start},
    names::ATEN,
};
use crate::{operators as op, raw::Raw};

const NONE: Value = Value::None;

/// The names that the first release lacked. A program may have registered its own operator under one.
pub(super) const LATER_NAMES: [&str; 2] =
    ["torch.ops.aten.squeeze.dims", "torch.ops.aten.unbind.int"];

/// Adds entries of the form `"name" | "alias" (parameter: RustType = default, ..) => body;`.
///
/// A tensor parameter is an [`AnyTensor`] if it may be complex, and otherwise a [`Raw`].
macro_rules! table {
    ($operators:ident, $prefix:expr; $(
        $($name:literal)|+ ($($arg:ident: $type:ty $(= $default:expr)?),*) => $body:expr;
    )*) => {$(
        for name in [$($name),+] {
            let parameters = [$(
                Parameter::new(label(stringify!($arg)), <$type as Argument>::ty())
                    $(.with_default($default))?
            ),*];
            let schema = Schema::new([$prefix, name].concat(), parameters);
            $operators.push(Operator::new(schema, |args| {
                let mut args = args.into_iter();
                $(
                    let value = args.next().expect("the schema gives one value per parameter");
                    let $arg = <$type as Argument>::take(label(stringify!($arg)), value)?;
                )*
                $body.map(Outputs::spread)
            }));
        }
    )*};
}

/// `self` cannot name a variable, so the table calls it `this`.
fn label(variable: &'static str) -> &'static str {
    if variable == "this" { "self" } else { variable.trim_start_matches('_') }
}

type Dims = OneOrMany<i64>;

pub(super) fn operators() -> Vec<Operator> {
    let mut all = Vec::new();
    add_views(&mut all);
    add_reductions(&mut all);
    add_activations(&mut all);
    all
}

fn add_views(all: &mut Vec<Operator>) {
    table! { all, ATEN;
        "slice.Tensor" (
            this: AnyTensor, dim: i64 = 0, start: Option<i64> = NONE, end: Option<i64> = NONE,
            step: i64 = 1
        ) => rearrange(this, |shape| View::slice(shape, dim, start, end, step));
        "select.int" (this: AnyTensor, dim: i64, index: i64)
            => this.each_part(|x| op::select(x, dim, index));
        "narrow.default" | "narrow.Tensor" (this: AnyTensor, dim: i64, start: Start, length: i64)
            => rearrange(this, |shape| View::narrow(shape, dim, start.0, length));
        "view.default" | "_unsafe_view.default" (this: AnyTensor, size: Vec<i64>)
            => this.each_part(|x| op::view(x, &size));
        "reshape.default" (this: AnyTensor, shape: Vec<i64>)
            => rearrange(this, |old| View::reshape(old, &shape));
        "permute.default" (this: AnyTensor, dims: Vec<i64>)
            => rearrange(this, |shape| View::permute(shape, &dims));
        "transpose.int" (this: AnyTensor, dim0: i64, dim1: i64)
            => rearrange(this, |shape| View::transpose(shape, dim0, dim1));
        "t.default" (this: AnyTensor) => rearrange(this, View::t);
        "flip.default" (this: AnyTensor, dims: Vec<i64>)
            => rearrange(this, |shape| View::flip(shape, &dims));
        "expand.default" (this: AnyTensor, size: Vec<i64>, _implicit: bool = false)
            => rearrange(this, |shape| View::expand(shape, &size));
        "unsqueeze.default" (this: AnyTensor, dim: i64)
            => rearrange(this, |shape| View::unsqueeze(shape, dim));
        "squeeze.dim" (this: AnyTensor, dim: i64)
            => rearrange(this, |shape| View::squeeze(shape, dim));
        "squeeze.dims" (this: AnyTensor, dim: Vec<i64>)
            => rearrange(this, |shape| View::squeeze_dims(shape, &dim));
        "flatten.using_ints" (this: AnyTensor, start_dim: i64 = 0, end_dim: i64 = -1)
            => rearrange(this, |shape| View::flatten(shape, start_dim, end_dim));
        "contiguous.default" (this: AnyTensor, memory_format: MemoryFormat = "contiguous_format")
            => this.each_part(|x| op::contiguous_in(x, memory_format));
        "clone.default" (this: AnyTensor, memory_format: Option<MemoryFormat> = NONE)
            => this.each_part(|x| op::clone(x, memory_format));
        "alias.default" (this: AnyTensor) => this.each_part(Ok);
        "detach.default" (this: AnyTensor) => this.each_part(|x| Ok(x.detach()));
        "split.Tensor" (this: AnyTensor, split_size: i64, dim: i64 = 0)
            => cut(this, |shape| Split::by_size(shape, split_size, dim));
        "split_with_sizes.default" (this: AnyTensor, split_sizes: Vec<i64>, dim: i64 = 0)
            => cut(this, |shape| Split::with_sizes(shape, &split_sizes, dim));
        "tensor_split.sections" (this: AnyTensor, sections: i64, dim: i64 = 0)
            => cut(this, |shape| Split::into_sections(shape, sections, dim));
        "chunk.default" (this: AnyTensor, chunks: i64, dim: i64 = 0)
            => cut(this, |shape| Split::into_chunks(shape, chunks, dim));
        "unbind.int" (this: AnyTensor, dim: i64 = 0) => pieces(this, |x| op::unbind(x, dim));
        "item.default" | "_local_scalar_dense.default" (this: AnyTensor) => item(this);
        "sym_size.int" (this: AnyTensor, dim: i64)
            => check::sym_size(&this.shape(), dim).map(|size| Value::Int(size as i64));
    }
    table! { all, "paddle.";
        "slice" (x: AnyTensor, axes: Vec<i64>, starts: Vec<i64>, ends: Vec<i64>)
            => rearrange(x, |shape| View::slice_axes(shape, &axes, &starts, &ends));
        "reverse" (x: OneOrMany<AnyTensor>, axes: Dims) => reverse(x, axes.as_slice());
    }
}

fn add_reductions(all: &mut Vec<Operator>) {
    table! { all, ATEN;
        "max.default" (this: Raw) => op::extremum(this, Max);
        "min.default" (this: Raw) => op::extremum(this, Min);
        "max.dim" (this: Raw, dim: i64, keepdim: bool = false)
            => op::extremum_dim(this, dim, keepdim, Max, DType::I64);
        "min.dim" (this: Raw, dim: i64, keepdim: bool = false)
            => op::extremum_dim(this, dim, keepdim, Min, DType::I64);
        "amax.default" (this: Raw, dim: Dims = Value::List(Vec::new()), keepdim: bool = false)
            => op::extrema(this, dim.as_slice(), keepdim, Max);
        "amin.default" (this: Raw, dim: Dims = Value::List(Vec::new()), keepdim: bool = false)
            => op::extrema(this, dim.as_slice(), keepdim, Min);
        "aminmax.default" (this: Raw, dim: Option<i64> = NONE, keepdim: bool = false)
            => op::aminmax(this, dim.as_slice(), keepdim);
        "argmax.default" (this: Raw, dim: Option<i64> = NONE, keepdim: bool = false)
            => op::arg_extremum(this, dim, keepdim, Max, DType::I64);
        "argmin.default" (this: Raw, dim: Option<i64> = NONE, keepdim: bool = false)
            => op::arg_extremum(this, dim, keepdim, Min, DType::I64);
        "norm.Scalar" (this: AnyTensor, p: Option<f64> = 2) => norm(this, p, ALL_DIMS, false);
        "norm.ScalarOpt_dim" (
            this: AnyTensor, p: Option<f64> = 2, dim: Dims = Value::List(Vec::new()),
            keepdim: bool = false
        ) => norm(this, p, dim.as_slice(), keepdim);
        "linalg_vector_norm.default" (
            this: AnyTensor, ord: Option<f64> = 2, dim: Option<Dims> = NONE, keepdim: bool = false,
            dtype: Option<DType> = NONE
        ) => vector_norm(this, ord, dim, keepdim, dtype);
    }
}

fn add_activations(all: &mut Vec<Operator>) {
    table! { all, ATEN;
        "gelu.default" (this: Raw, approximate: Approximate = "none")
            => op::activate(this, approximate.into(), None);
        "gelu.out" (this: Raw, approximate: Approximate = "none", out: Raw)
            => op::activate(this, approximate.into(), Some(out));
        "silu.default" (this: Raw) => op::activate(this, Activation::Silu, None);
        "glu.default" (this: Raw, dim: i64 = -1) => op::glu(this, dim, None);
        "glu.out" (this: Raw, dim: i64 = -1, out: Raw) => op::glu(this, dim, Some(out));
        "_softmax.default" (this: Raw, dim: i64, half_to_float: bool)
            => op::primitive_softmax(this, dim, Plain, half_to_float, None);
        "_softmax.out" (this: Raw, dim: i64, half_to_float: bool, out: Raw)
            => op::primitive_softmax(this, dim, Plain, half_to_float, Some(out));
        "_log_softmax.default" (this: Raw, dim: i64, half_to_float: bool)
            => op::primitive_softmax(this, dim, Log, half_to_float, None);
        "_log_softmax.out" (this: Raw, dim: i64, half_to_float: bool, out: Raw)
            => op::primitive_softmax(this, dim, Log, half_to_float, Some(out));
        "softmax.int" (this: Raw, dim: i64, dtype: Option<DType> = NONE)
            => op::softmax(this, dim, Plain, dtype);
        "log_softmax.int" (this: Raw, dim: i64, dtype: Option<DType> = NONE)
            => op::softmax(this, dim, Log, dtype);
        "_safe_softmax.default" (this: Raw, dim: i64, dtype: Option<DType> = NONE)
            => op::softmax(this, dim, Safe, dtype);
        "rms_norm.default" (
            input: Raw, normalized_shape: Vec<i64>, weight: Option<Raw> = NONE,
            eps: Option<f64> = NONE
        ) => op::rms_norm(input, &normalized_shape, weight, eps);
    }
    table! { all, "burn_aten.";
        "swiglu" (gate: Raw, up: Raw) => op::gate(gate, up, Activation::Silu);
        "geglu" (gate: Raw, up: Raw, approximate: Approximate = "none")
            => op::gate(gate, up, approximate.into());
    }
}

fn rearrange(x: AnyTensor, plan: impl Fn(&[usize]) -> Checked<View>) -> Checked<AnyTensor> {
    x.each_part(|part| op::rearrange(part, &plan))
}

fn cut(x: AnyTensor, plan: impl Fn(&[usize]) -> Checked<Split>) -> Checked<Vec<AnyTensor>> {
    pieces(x, |part| op::cut(part, &plan))
}

fn pieces(x: AnyTensor, cut: impl Fn(Raw) -> Checked<Vec<Raw>>) -> Checked<Vec<AnyTensor>> {
    let (re, im) = x.into_raw();
    let mut im = im.map(&cut).transpose()?.into_iter().flatten();
    Ok(cut(re)?.into_iter().map(|re| AnyTensor::from_raw(re, im.next())).collect())
}

fn reverse(x: OneOrMany<AnyTensor>, axes: &[i64]) -> Checked<Vec<AnyTensor>> {
    match x {
        OneOrMany::One(x) => Ok(vec![rearrange(x, |shape| View::reverse(shape, axes))?]),
        OneOrMany::Many(list) => reverse_filled(list, |x| x.shape().contains(&0)),
    }
}

fn item(x: AnyTensor) -> Checked<Value> {
    let float = |part| op::item(part).map(Value::Float);
    match x.into_raw() {
        (re, Some(im)) => Ok(Value::List(vec![float(re)?, float(im)?])),
        (x, None) if x.dtype().is_float() => float(x),
        (x, None) if x.dtype().is_integer() => op::item(x).map(Value::Int),
        (x, None) => op::item(x).map(Value::Bool),
    }
}

fn norm(x: AnyTensor, p: Option<f64>, dims: &[i64], keepdim: bool) -> Checked<Raw> {
    let (re, im) = x.into_raw();
    op::norm(re, im, p.unwrap_or(2.0), dims, keepdim)
}

fn vector_norm(
    x: AnyTensor,
    p: Option<f64>,
    dims: Option<Dims>,
    keepdim: bool,
    dtype: Option<DType>,
) -> Checked<Raw> {
    let (re, im) = x.into_raw();
    let dims = dims.as_ref().map_or(ALL_DIMS, Dims::as_slice);
    op::vector_norm(re, im, p.unwrap_or(2.0), dims, keepdim, dtype)
}
