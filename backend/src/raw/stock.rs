//! Calls of *stock* operators, those that come with Burn. They refuse by panic and misread some
//! layouts, and these functions guard against both.

use burn::backend::{Dispatch, DispatchTensor};
use burn_aten_ops::{
    Checked, DType, ErrorKind,
    operators::copy::RowMajorCopy,
    shape::{Spec, View, check_shape},
};
use burn_backend::{BoolDType, TensorMetadata, get_or_init_device_settings};

use super::Raw;
use crate::{dispatch, memory, registry::Number};

impl Raw {
    /// Runs an operator of Burn's, whose elements then take the shape of `result`. The caller has
    /// checked the arguments, and has brought each input to a rank of 1 to 5.
    ///
    /// No kernel runs if an input or the result is empty: the result is then zeros.
    pub(crate) fn stock<const N: usize>(
        inputs: [Self; N],
        result: Spec,
        operator: impl FnOnce([DispatchTensor; N]) -> DispatchTensor,
    ) -> Checked<Self> {
        let operator = |tensors: Vec<_>| operator(tensors.try_into().expect("there are `N`"));
        Self::stock_of_many(inputs.into(), result, Box::new(operator))
    }

    /// The same for a list of one or more inputs.
    pub(crate) fn stock_of_many(
        inputs: Vec<Self>,
        result: Spec,
        operator: Box<dyn FnOnce(Vec<DispatchTensor>) -> DispatchTensor + '_>,
    ) -> Checked<Self> {
        let (len, first) = (check_shape(&result.shape)?, &inputs[0]);
        dispatch::same_device(&first.tensor, inputs.iter().map(|x| &x.tensor))?;
        // NdArray would compute `u64` as signed integers, and PyTorch has few operators for it.
        if inputs.iter().any(|x| x.dtype() == DType::U64) {
            let (argument, expected) = ("every tensor", "of another dtype");
            return Err(ErrorKind::WrongDType { argument, expected, found: DType::U64 });
        }
        if len == 0 || inputs.iter().any(|x| x.len() == 0) {
            return Self::full(&result, Number::Int(0), &first.device());
        }
        let device = dispatch::device(&first.tensor);
        dispatch::require_dtype(&device, result.dtype)?;
        // Burn may copy an input before it computes.
        memory::check_device(&device, len, &[first.dtype(), result.dtype])?;

        let tensors = inputs.into_iter().map(|x| Ok(x.readable()?.tensor));
        let tensors = tensors.collect::<Checked<_>>()?;
        let mut tensor = dispatch::guarded(|| Ok(operator(tensors)))?;
        if result.dtype == DType::Bool && !tensor.dtype().is_bool() {
            tensor = dispatch::labelled_bool(tensor)?;
        }
        let own = Spec::new(&tensor.shape(), result.dtype);
        if own.shape.iter().product::<usize>() != len {
            let reason = format!("Burn gave shape {:?}, not {:?}", own.shape, result.shape);
            return Err(ErrorKind::Device { reason });
        }
        Self::new(tensor, own).view(&View::Reshape(result.shape))
    }

    /// The same for an operator that works element by element, on inputs that broadcast to `result`.
    pub(crate) fn stock_map<const N: usize>(
        inputs: [Self; N],
        result: Spec,
        operator: impl FnOnce([DispatchTensor; N]) -> DispatchTensor,
    ) -> Checked<Self> {
        let inputs = inputs.into_iter().map(|x| x.expanded(&result.shape)?.flat());
        let inputs: Vec<Self> = inputs.collect::<Checked<_>>()?;
        Self::stock(inputs.try_into().expect("there are `N`"), result, operator)
    }

    /// The tensor in a layout that Burn reads rightly: on a CPU, row-major. Other devices need nothing
    /// here, since their adapters never give out a layout that Burn would misread.
    fn readable(self) -> Checked<Self> {
        match self.layout() {
            Some(layout) if !layout.is_contiguous() => Self::call(RowMajorCopy, [self], None),
            _ => Ok(self),
        }
    }

    pub(crate) fn is_on_wgpu(&self) -> bool {
        dispatch::is_wgpu(&dispatch::device(&self.tensor))
    }

    /// Refuses `f64` on wgpu, whose shaders have no `exp`, `log` or `sin` for it. Burn's operators would
    /// give wrong values there.
    pub(crate) fn check_transcendentals(&self) -> Checked<()> {
        match self.dtype() {
            dtype @ DType::F64 if self.is_on_wgpu() => Err(ErrorKind::UnsupportedDType { dtype }),
            _ => Ok(()),
        }
    }

    /// How the device stores bools.
    pub(crate) fn bool_store(&self) -> BoolDType {
        get_or_init_device_settings::<Dispatch>(&dispatch::device(&self.tensor)).bool_dtype
    }
}
