//! The decorator over one backend, behind a type that does not name the backend.

use std::cell::Cell;

use burn::backend::{DispatchKindConversion, DispatchTensor};
use burn_aten_ops::{Checked, ErrorKind, shape::broadcast};
use burn_backend::{
    Shape, TensorData, TensorMetadata,
    ops::{BoolTensorOps, FloatTensorOps, IntTensorOps},
    read_sync,
};
use burn_ir::{
    BackendIr, BaseOperationIr, DistributedOperationIr, HandleKind, OperationIr, TensorId,
    TensorIr, TensorStatus,
};
use burn_router::{CustomOpRegistry, TensorInterpreter};

use crate::{
    adapters::remote::{CUSTOM_OP, execute},
    decorator::{Aten, attention, term::Term},
    dispatch::{Tensors, from_primitive, into_primitive},
    dtype,
    extension::{AtenBackend, Primitive, Primitives},
};

/// What a graph needs of its device. Burn's operators fail by a panic, which leaves this usable.
pub trait Interpreter {
    fn is_cpu(&self) -> bool;

    fn upload(&self, data: TensorData) -> Checked<DispatchTensor>;

    fn read(&self, x: DispatchTensor) -> Checked<TensorData>;

    /// Runs an operation whose inputs have their positions as ids. The results are in the order of theirs.
    fn run(&self, operation: OperationIr, inputs: Tensors) -> Checked<Tensors>;

    fn evaluate(&self, term: &Term, inputs: Tensors) -> Checked<Tensors>;

    /// See [`attention::score_bound`].
    fn score_bound(&self, query: DispatchTensor, key: DispatchTensor) -> Option<f64>;

    /// The keys that none of `masks` hides, if every query has one.
    fn visible(&self, masks: Tensors) -> Option<DispatchTensor>;
}

pub struct Decorated<B: AtenBackend + BackendIr> {
    device: B::Device,
    /// It holds no tensor between operations. One that panics takes it along, with its tensors.
    idle: Cell<Option<TensorInterpreter<Aten<B>>>>,
}

impl<B: AtenBackend + BackendIr> Decorated<B>
where
    DispatchTensor: DispatchKindConversion<B>,
{
    pub fn new(device: B::Device) -> Self {
        Self { device, idle: None.into() }
    }

    fn interpret<T>(
        &self,
        body: impl FnOnce(&mut TensorInterpreter<Aten<B>>) -> Checked<T>,
    ) -> Checked<T> {
        let mut interpreter = self.idle.take().unwrap_or_else(|| {
            let mut ours = CustomOpRegistry::new();
            ours.register(CUSTOM_OP, execute::<Aten<B>>);
            TensorInterpreter::with_custom_ops(self.device.clone(), ours)
        });
        let result = body(&mut interpreter)?;
        self.idle.set(Some(interpreter));
        Ok(result)
    }

    fn take(interpreter: &mut TensorInterpreter<Aten<B>>, x: TensorIr) -> Checked<DispatchTensor> {
        let x = TensorIr { status: TensorStatus::ReadWrite, ..x };
        Ok(from_primitive::<B>(match interpreter.get_tensor(&x) {
            HandleKind::Float(x) => Primitive::Float(x),
            HandleKind::Int(x) => Primitive::Int(x),
            HandleKind::Bool(x) => Primitive::Bool(x),
            HandleKind::Quantized(_) => return Err(dtype::quantized()),
        }))
    }

    fn primitives(tensors: Tensors) -> Checked<Primitives<B>> {
        tensors.into_iter().map(into_primitive::<B>).collect()
    }
}

impl<B: AtenBackend + BackendIr> Interpreter for Decorated<B>
where
    DispatchTensor: DispatchKindConversion<B>,
{
    fn is_cpu(&self) -> bool {
        B::IS_CPU
    }

    fn upload(&self, data: TensorData) -> Checked<DispatchTensor> {
        dtype::from_burn(data.dtype())?;
        self.interpret(|interpreter| {
            let x = interpreter.register_tensor_data_desc(data);
            Self::take(interpreter, x)
        })
    }

    fn read(&self, x: DispatchTensor) -> Checked<TensorData> {
        let data = match into_primitive::<B>(x)? {
            Primitive::Float(x) => read_sync(Aten::<B>::float_into_data(x)),
            Primitive::Int(x) => read_sync(Aten::<B>::int_into_data(x)),
            Primitive::Bool(x) => read_sync(Aten::<B>::bool_into_data(x)),
        };
        data.map_err(|cause| ErrorKind::Device { reason: cause.reason().to_owned() })
    }

    fn run(&self, mut operation: OperationIr, inputs: Tensors) -> Checked<Tensors> {
        let mut inputs = Self::primitives(inputs)?;
        match &mut operation {
            // Burn's interpreter lacks this one.
            OperationIr::BaseInt(BaseOperationIr::Cast(cast)) => {
                let Some(Primitive::Int(x)) = inputs.pop() else {
                    return Err(ErrorKind::invalid("the tensor", "of integers", "of another kind"));
                };
                let y = Aten::<B>::int_cast(x, cast.out.dtype.into());
                return Ok(vec![from_primitive::<B>(Primitive::Int(y))]);
            }
            // A client knows the device only as the one that this server has.
            OperationIr::Distributed(DistributedOperationIr::AllReduce(reduce)) => {
                reduce.device_ids.fill(burn_backend::DeviceOps::id(&self.device).into());
            }
            _ => {}
        }
        let mut outputs: Vec<TensorIr> = operation.outputs().cloned().collect();
        outputs.sort_by_key(|output| output.id);
        self.interpret(|interpreter| {
            for (id, input) in (0..).map(TensorId::new).zip(inputs) {
                let input = match input {
                    Primitive::Float(x) => HandleKind::Float(x),
                    Primitive::Int(x) => HandleKind::Int(x),
                    Primitive::Bool(x) => HandleKind::Bool(x),
                };
                interpreter.register_tensor_to_device(id, input);
            }
            interpreter.register_op(operation);
            outputs.into_iter().map(|output| Self::take(interpreter, output)).collect()
        })
    }

    fn evaluate(&self, term: &Term, inputs: Tensors) -> Checked<Tensors> {
        Ok(term.run::<B>(Self::primitives(inputs)?)?.into_iter().map(from_primitive::<B>).collect())
    }

    fn score_bound(&self, query: DispatchTensor, key: DispatchTensor) -> Option<f64> {
        match &Self::primitives(vec![query, key]).ok()?[..] {
            [Primitive::Float(query), Primitive::Float(key)] => {
                attention::score_bound::<B>([query, key])
            }
            _ => None,
        }
    }

    fn visible(&self, masks: Tensors) -> Option<DispatchTensor> {
        let mut masks = Self::primitives(masks).ok()?.into_iter().map(|mask| match mask {
            Primitive::Bool(hidden) => Some(attention::visible::<B>(hidden)),
            _ => None,
        });
        let first = masks.next()??;
        let visible = masks.try_fold(first, |a, b| {
            let b = b?;
            let shape = Shape::from(broadcast(&a.shape(), &b.shape())?);
            Some(B::bool_and(B::bool_expand(a, shape.clone()), B::bool_expand(b, shape)))
        })?;
        let each_has_one = B::bool_all(B::bool_any_dim(visible.clone(), visible.rank() - 1));
        let each_has_one =
            read_sync(B::bool_into_data(each_has_one)).ok()?.iter::<bool>().next()?;
        each_has_one.then(|| from_primitive::<B>(Primitive::Bool(visible)))
    }
}
