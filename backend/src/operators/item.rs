//! What is read back to the host.

use burn::tensor::Element;

use super::prelude::*;
use crate::ItemKind;

functions! {
    /// The only element, exactly: as `f64`, `i64` or `bool`. Reading it waits for the device.
    ///
    /// Refuses more or fewer elements than one, and a `u64` beyond `i64::MAX`.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// assert_eq!(burn_aten::item(Tensor::<2>::from_data([[0.5]], &device)), 0.5);
    /// ```
    fn item[const D: usize, K: ItemKind](x: Tensor<D, K>) -> K::Item {
        read(Raw::from_tensor(x)?)
    }

    /// The size of `dim`. Unlike the other functions, it refuses a negative dim.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// assert_eq!(burn_aten::sym_size(&Tensor::<2>::ones([2, 3], &device), 1), 3);
    /// ```
    fn sym_size[const D: usize, K: Kind](x: &Tensor<D, K>, dim: impl Index) -> usize {
        check::sym_size(&x.dims(), dim)
    }
}

rows! { ATEN;
    "item.default" | "_local_scalar_dense.default" (this: AnyTensor) => boxed(this);
    "sym_size.int" (this: AnyTensor, dim: i64)
        => check::sym_size(&this.shape(), dim).map(|size| Value::Int(size as i64));
}

/// Reads the only element as an `E`, which must be of the tensor's kind.
pub(crate) fn read<E: Element>(x: Raw) -> Checked<E> {
    check::item(&x.shape())?;
    let dtype = x.dtype();
    let data = x.into_data()?;
    if dtype == DType::U64
        && let Some(value) = data.iter::<u64>().find(|&value| value > i64::MAX as u64)
    {
        return Err(ErrorKind::invalid("the element", "within the range of int64", value));
    }
    let value = data.iter::<E>().next();
    Ok(value.expect("there is one element"))
}

fn boxed(x: AnyTensor) -> Checked<Value> {
    let float = |part| read(part).map(Value::Float);
    match x.into_raw() {
        (re, Some(im)) => Ok(Value::List(vec![float(re)?, float(im)?])),
        (x, None) if x.dtype().is_float() => float(x),
        (x, None) if x.dtype().is_integer() => read(x).map(Value::Int),
        (x, None) => read(x).map(Value::Bool),
    }
}
