//! Burn's `Param` for a tensor whose rank and kind are known only when it is loaded.

use burn::{
    module::{Devices, Module, ModuleMapper, ModuleVisitor, Param, ParamId},
    tensor::{Bool, Device, Float, Int, Tensor},
};
use burn_aten_ops::{Checked, DType, shape::Dims};

use crate::raw::Raw;

/// A weight of a higher rank is held as a vector. So is a 0-dim one, which Burn lacks.
const MAX_RANK: usize = 5;

#[derive(Clone, Debug)]
pub(super) struct Parameter {
    param: AnyParam,
    pub shape: Dims,
}

/// Those of a `Module`'s methods that make a new one from nothing but a device.
#[derive(Clone, Copy)]
pub(super) enum Change<'a> {
    Fork(&'a Device),
    ToDevice(&'a Device),
    Train,
    Valid,
    Materialize,
}

impl Change<'_> {
    fn apply<M: Module>(self, module: M) -> M {
        match self {
            Self::Fork(device) => module.fork(device),
            Self::ToDevice(device) => module.to_device(device),
            Self::Train => module.train(),
            Self::Valid => module.valid(),
            Self::Materialize => module.materialize(),
        }
    }
}

macro_rules! any_param {
    ($($kind:ident if $test:expr => $($variant:ident $rank:literal)*;)*) => {
        #[derive(Clone, Debug)]
        enum AnyParam {
            $($($variant(Param<Tensor<$rank, $kind>>),)*)*
        }

        impl AnyParam {
            fn new(x: Raw, trainable: bool) -> Checked<Self> {
                $($(if $test(x.dtype()) && x.shape().len() == $rank {
                    let param = Param::initialized(ParamId::new(), x.into_tensor()?);
                    return Ok(Self::$variant(param.set_require_grad(trainable)));
                })*)*
                unreachable!("there is a variant for each kind and rank")
            }
        }

        impl Parameter {
            pub fn value(&self) -> Checked<Raw> {
                let held = match &self.param { $($(AnyParam::$variant(param) => Raw::from_tensor(param.val()),)*)* };
                held?.reshaped(&self.shape)
            }

            /// Puts `x`, which has its shape and kind, in its place under the same id.
            pub fn set(&mut self, x: Raw) -> Checked<()> {
                let x = as_held(x)?;
                match &mut self.param {
                    $($(AnyParam::$variant(param) => {
                        let tensor = x.into_tensor()?;
                        *param = param.clone().map(|_| tensor);
                    })*)*
                }
                Ok(())
            }

            pub fn visit(&self, visitor: &mut impl ModuleVisitor) {
                match &self.param { $($(AnyParam::$variant(param) => param.visit(visitor),)*)* }
            }

            pub fn collect_devices(&self, devices: Devices) -> Devices {
                match &self.param { $($(AnyParam::$variant(param) => param.collect_devices(devices),)*)* }
            }

            pub fn map(self, mapper: &mut impl ModuleMapper) -> Self {
                let param = match self.param {
                    $($(AnyParam::$variant(param) => AnyParam::$variant(Module::map(param, mapper)),)*)*
                };
                Self { param, ..self }
            }

            fn by_burn(self, change: Change<'_>) -> Self {
                let param = match self.param {
                    $($(AnyParam::$variant(param) => AnyParam::$variant(change.apply(param)),)*)*
                };
                Self { param, ..self }
            }
        }
    };
}

any_param! {
    Float if DType::is_float => Float1 1 Float2 2 Float3 3 Float4 4 Float5 5;
    Int if DType::is_integer => Int1 1 Int2 2 Int3 3 Int4 4 Int5 5;
    Bool if is_bool => Bool1 1 Bool2 2 Bool3 3 Bool4 4 Bool5 5;
}

impl Parameter {
    pub fn new(x: Raw, trainable: bool) -> Checked<Self> {
        let (shape, trainable) = (x.shape(), trainable && x.dtype().is_float());
        Ok(Self { param: AnyParam::new(as_held(x)?, trainable)?, shape })
    }

    pub fn changed(mut self, change: Change<'_>) -> Self {
        // Burn cannot move bools to a device that stores them in another way.
        if let Change::Fork(device) | Change::ToDevice(device) = change
            && let Ok(x) = self.value()
            && is_bool(x.dtype())
        {
            let moved = x.into_data().and_then(|data| self.set(Raw::from_data(data, device)?));
            moved.unwrap_or_else(|refusal| panic!("burn_aten: cannot move a weight: {refusal}"));
        }
        self.by_burn(change)
    }
}

fn is_bool(dtype: DType) -> bool {
    dtype == DType::Bool
}

fn as_held(x: Raw) -> Checked<Raw> {
    if (1..=MAX_RANK).contains(&x.shape().len()) { Ok(x) } else { x.flat() }
}
