//! Changes of dtype. A tensor stays on its device, whichever the call names.

use burn_aten_ops::shape::MemoryFormat;

use super::prelude::*;
use crate::registry::convert::{Place, Strided};

rows! { ATEN;
    "to.dtype" (
        this: Raw, dtype: DType, _non_blocking: bool = false, _copy: bool = false,
        _memory_format: Option<MemoryFormat> = NONE
    ) => this.converted(dtype);
    "to.device" (
        this: Raw, _device: Place, dtype: DType, _non_blocking: bool = false, _copy: bool = false,
        _memory_format: Option<MemoryFormat> = NONE
    ) => this.converted(dtype);
    "to.other" (
        this: Raw, other: Raw, _non_blocking: bool = false, _copy: bool = false,
        _memory_format: Option<MemoryFormat> = NONE
    ) => this.converted(other.dtype());
    "to.dtype_layout" (
        this: Raw, dtype: Option<DType> = NONE, _layout: Strided = NONE, _device: Place = NONE,
        _pin_memory: Option<bool> = NONE, _non_blocking: bool = false, _copy: bool = false,
        _memory_format: Option<MemoryFormat> = NONE
    ) => maybe_converted(this, dtype);
    "_to_copy.default" (
        this: Raw, dtype: Option<DType> = NONE, _layout: Strided = NONE, _device: Place = NONE,
        _pin_memory: Option<bool> = NONE, _non_blocking: bool = false,
        _memory_format: Option<MemoryFormat> = NONE
    ) => maybe_converted(this, dtype);
    "type_as.default" (this: Raw, other: Raw) => this.converted(other.dtype());
    "copy.default" (this: Raw, src: Operand, _non_blocking: bool = false)
        => src.into_tensor(this.dtype(), &this)?.expanded(&this.shape());
    "lift_fresh_copy.default" (this: AnyTensor) => Checked::Ok(this);
}

fn maybe_converted(x: Raw, dtype: Option<DType>) -> Checked<Raw> {
    let dtype = dtype.unwrap_or(x.dtype());
    x.converted(dtype)
}
