//! A call or a view as one of Burn's custom operations, for the backends that run it later or elsewhere.

use burn_aten_ops::{
    Checked, ErrorKind,
    operator::Operation,
    shape::{Dims, Spec, Specs, check_shape},
};
use burn_backend::{Shape, TensorMetadata};
use burn_ir::{BackendIr, CustomOpIr, HandleContainer, TensorId, TensorIr};
use smallvec::{SmallVec, smallvec};

use crate::{
    dtype,
    extension::{AtenBackend, Primitive, Primitives, run},
};

/// The name under which every call and view travels.
pub(crate) const CUSTOM_OP: &str = "burn_aten::work";

/// Describes `operation` on `inputs`, for which it has these [`outputs`].
#[cfg_attr(not(feature = "remote"), expect(unused_variables, reason = "only a server reads it"))]
pub(super) fn describe<B, T>(
    operation: &Operation,
    inputs: Primitives<B>,
    outputs: Specs,
    into_ir: impl Fn(T) -> TensorIr,
    new_id: impl Fn() -> TensorId,
) -> CustomOpIr
where
    B: AtenBackend<FloatTensorPrimitive = T, IntTensorPrimitive = T, BoolTensorPrimitive = T>,
    T: TensorMetadata,
{
    let declare = |spec: Spec| {
        let dtype = dtype::like(spec.dtype, inputs.iter().map(|input| input.dtype()));
        TensorIr::uninit(new_id(), Shape::from(spec.shape), dtype)
    };
    let outputs = outputs.into_iter().map(declare).collect();
    CustomOpIr {
        id: CUSTOM_OP.to_owned(),
        inputs: inputs.into_iter().map(|input| into_ir(input.into_inner())).collect(),
        outputs,
        // A fused remote client sends the description itself, so Fusion needs these too.
        #[cfg(feature = "remote")]
        scalars: super::remote::wire::encode(operation),
        #[cfg(not(feature = "remote"))]
        scalars: Vec::new(),
    }
}

/// Runs `operation` on the tensors that `op` names. It trusts nothing that `op` says of them.
pub(super) fn execute<B: AtenBackend + BackendIr>(
    operation: &Operation,
    op: &CustomOpIr,
    handles: &mut HandleContainer<B::Handle>,
) -> Checked<()> {
    let mut inputs = Primitives::<B>::new();
    for input in &op.inputs {
        inputs.push(match input.dtype {
            dtype if dtype.is_float() => Primitive::Float(handles.get_float_tensor::<B>(input)),
            dtype if dtype.is_bool() => Primitive::Bool(handles.get_bool_tensor::<B>(input)),
            dtype if dtype.is_int() || dtype.is_uint() => {
                Primitive::Int(handles.get_int_tensor::<B>(input))
            }
            _ => return Err(dtype::quantized()),
        });
    }
    let spec = |output: &TensorIr| {
        let shape = Dims::from_slice(&output.shape);
        dtype::from_burn(output.dtype).map(|dtype| Spec { shape, dtype })
    };
    let declared = op.outputs.iter().map(spec).collect::<Checked<Specs>>()?;
    let expected = outputs(operation, &inputs)?;
    if declared != expected {
        let (expected, declared) = (format!("{expected:?}"), format!("{declared:?}"));
        return Err(ErrorKind::invalid("outputs", expected, declared));
    }
    for (output, TensorIr { id, .. }) in
        run::<B>(operation, inputs, None)?.into_iter().zip(&op.outputs)
    {
        match output {
            Primitive::Float(tensor) => handles.register_float_tensor::<B>(id, tensor),
            Primitive::Int(tensor) => handles.register_int_tensor::<B>(id, tensor),
            Primitive::Bool(tensor) => handles.register_bool_tensor::<B>(id, tensor),
        }
    }
    Ok(())
}

/// The specs of the results, or the refusal of inputs that `operation` was not made for.
pub(super) fn outputs<B: AtenBackend>(
    operation: &Operation,
    inputs: &[Primitive<B>],
) -> Checked<Specs> {
    let specs: SmallVec<[Spec; 3]> = inputs.iter().map(Primitive::spec).collect();
    if specs.iter().any(|x| x.shape.is_empty()) {
        return Err(ErrorKind::invalid("the rank of every tensor", "1 or more", 0));
    }
    let view = match operation {
        Operation::Call(call) => return call.outputs(&specs),
        Operation::View(view) => view,
    };
    if let [x] = &specs[..]
        && check_shape(&x.shape).is_ok()
        && view.fits(&x.shape)
        && let shape = view.shape(&x.shape)
        && !shape.is_empty()
    {
        return Ok(smallvec![Spec { shape, dtype: x.dtype }]);
    }
    let expected = format!("the one that {view:?} was made for");
    Err(ErrorKind::invalid("inputs", expected, format!("{specs:?}")))
}
