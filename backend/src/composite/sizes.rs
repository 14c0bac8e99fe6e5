//! What a graph with dynamic shapes does with its sizes: Python's arithmetic, and assertions.

use super::prelude::*;
use crate::registry::{
    convert::{Place, Strided},
    number::apply,
};

rows! { "";
    "_operator.add" (a: Number, b: Number) => apply("add", &[a, b]);
    "_operator.sub" (a: Number, b: Number) => apply("sub", &[a, b]);
    "_operator.mul" (a: Number, b: Number) => apply("mul", &[a, b]);
    "_operator.truediv" (a: Number, b: Number) => apply("truediv", &[a, b]);
    "_operator.floordiv" (a: Number, b: Number) => apply("floordiv", &[a, b]);
    "_operator.mod" (a: Number, b: Number) => apply("mod", &[a, b]);
    "_operator.pow" (a: Number, b: Number) => apply("pow", &[a, b]);
    "_operator.eq" (a: Number, b: Number) => apply("eq", &[a, b]);
    "_operator.ne" (a: Number, b: Number) => apply("ne", &[a, b]);
    "_operator.lt" (a: Number, b: Number) => apply("lt", &[a, b]);
    "_operator.le" (a: Number, b: Number) => apply("le", &[a, b]);
    "_operator.gt" (a: Number, b: Number) => apply("gt", &[a, b]);
    "_operator.ge" (a: Number, b: Number) => apply("ge", &[a, b]);
    "_operator.and_" (a: Number, b: Number) => apply("and", &[a, b]);
    "_operator.or_" (a: Number, b: Number) => apply("or", &[a, b]);
    "_operator.neg" (a: Number) => apply("neg", &[a]);
    "math.trunc" | "torch.sym_int" (a: Number) => apply("trunc", &[a]);
    "math.floor" (a: Number) => apply("floor", &[a]);
    "math.ceil" (a: Number) => apply("ceil", &[a]);
    "torch.sym_float" (a: Number) => apply("float", &[a]);
    "torch._sym_sqrt" (a: Number) => apply("sqrt", &[a]);
    "torch.sym_not" (a: Number) => apply("not", &[a]);
    "torch.sym_max" (a: Number, b: Number) => apply("max", &[a, b]);
    "torch.sym_min" (a: Number, b: Number) => apply("min", &[a, b]);
    "torch.sym_ite" (b: Number, t: Number, f: Number) => apply("ite", &[b, t, f]);

    "torch.ops.aten.sym_numel.default" (this: AnyTensor)
        => Checked::Ok(Number::Int(this.shape().iter().product::<usize>() as i64));
    "torch.ops.aten._assert_scalar.default" (this: Number, assert_msg: String) => {
        let refusal = || ErrorKind::invalid("an assertion", "true", format!("false: {assert_msg}"));
        this.is_true().then_some(()).ok_or_else(refusal)
    };
    "torch.ops.aten.sym_constrain_range_for_size.default" (
        size: i64, min: Option<i64> = NONE, max: Option<i64> = NONE
    ) => {
        let range = min.unwrap_or(0)..=max.unwrap_or(i64::MAX);
        let refusal = || ErrorKind::invalid("size", format!("in {range:?}"), size);
        range.contains(&size).then_some(()).ok_or_else(refusal)
    };
    // Strides and devices are those of PyTorch's kernels, and change no value.
    "torch.ops.aten._assert_tensor_metadata.default" (
        a: AnyTensor, size: Option<Vec<i64>> = NONE, _stride: Option<Vec<i64>> = NONE,
        dtype: Option<DType> = NONE, _device: Place = NONE, _layout: Strided = NONE
    ) => {
        let size = size.map_or(Ok(a.shape()), |size| super::making::sizes("size", &size))?;
        check::matching("a", &Spec::new(&a.shape(), a.dtype()), &size, dtype.unwrap_or(a.dtype()))
    };
}
