//! The tensors of an archive: parameters, buffers and constants.
//!
//! Each is read straight into the buffer that a CPU device then keeps. The file is not mapped: the
//! checksums read all of it anyway, and a mapped file that is exported again would crash the process.

use std::collections::{BTreeMap, HashMap};

use burn::tensor::{Device, TensorData};
use burn_aten_ops::{
    Checked, Element, ErrorKind,
    cpu::{self, Input, Produced, Source},
    operators::copy::RowMajorCopy,
    shape::{Dims, Layout, View, check_shape},
};
use burn_backend::Bytes;

use super::{
    Error, Result,
    argument::Argument,
    container::Container,
    error::{Causes, shown, unreadable},
    schema::{InputSpec, Payload, Payloads, STRIDED, TensorMeta, dtype_of, other_dtype},
};
use crate::{dtype, raw::Raw, registry::DType};

/// Tensors may overlap in the file, but may hold at most this many times its bytes in all.
const MAX_OVERLAP: u128 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Parameter {
        trainable: bool,
    },
    /// A buffer that is part of the model's state dict.
    Buffer,
    Constant,
}

/// One tensor. Tied weights are one, under the first of their names.
#[derive(Debug)]
pub(super) struct Weight {
    pub name: String,
    pub role: Role,
    /// The entry that holds it, which may hold others too.
    pub file: String,
    dtype: DType,
    layout: Layout,
}

#[derive(Default)]
pub(super) struct Catalog {
    pub weights: Vec<Weight>,
    /// The position among `weights` for each name.
    pub by_name: HashMap<String, usize>,
}

impl Catalog {
    /// Lists the tensors that `specs` name, and checks that each lies within its entry.
    pub fn new(
        container: &mut Container,
        specs: &[InputSpec],
        causes: &mut Causes,
    ) -> Result<Self> {
        let stored: Payloads = container.json("data/weights/model_weights_config.json")?;
        let constant: Payloads = container.json("data/constants/model_constants_config.json")?;
        let (mut catalog, mut known, mut bytes) = (Self::default(), HashMap::new(), 0);
        for (name, role) in specs.iter().filter_map(name_and_role) {
            if catalog.by_name.contains_key(name) {
                continue;
            }
            let (folder, payload) = match (stored.config.get(name), constant.config.get(name)) {
                (Some(payload), _) => ("weights", payload),
                (_, Some(payload)) => ("constants", payload),
                _ => return Err(unreadable(format!("it has no weight {}", shown(name)))),
            };
            let Some(weight) = Weight::new(name, role, folder, payload, container, causes)? else {
                continue;
            };
            let Layout { shape, strides, offset } = weight.layout.clone();
            let key =
                (weight.file.clone(), weight.dtype, shape, strides, offset, weight.is_parameter());
            let position = *known.entry(key).or_insert_with(|| {
                bytes += weight.compact().0.len() as u128 * weight.dtype.size() as u128;
                catalog.weights.push(weight);
                catalog.weights.len() - 1
            });
            catalog.by_name.insert(name.clone(), position);
        }
        if bytes > MAX_OVERLAP * u128::from(container.len) {
            return Err(unreadable(format!(
                "its tensors hold {bytes} bytes, far more than the file"
            )));
        }
        Ok(catalog)
    }

    pub fn parameter_count(&self) -> usize {
        let parameters = self.weights.iter().filter(|weight| weight.is_parameter());
        parameters.fold(0, |count, weight| count.saturating_add(weight.layout.len()))
    }

    /// Every weight, on `device`.
    pub fn load(&self, container: &mut Container, device: &Device) -> Result<Vec<Raw>> {
        let mut by_file = BTreeMap::<_, Vec<usize>>::new();
        for (position, weight) in self.weights.iter().enumerate() {
            by_file.entry((&weight.file, weight.dtype.size())).or_default().push(position);
        }
        let (mut tensors, mut read) = (vec![None; self.weights.len()], 0);
        for ((file, width), positions) in by_file {
            let len = container.size_of(file)?;
            read += u128::from(len);
            if read > MAX_OVERLAP * u128::from(container.len) {
                return Err(unreadable("its entries overlap"));
            }
            let first = &self.weights[positions[0]];
            let zero = Layout::new(&[len as usize / width], &[0], 0);
            let mut storage = gathered(bytemuck::bytes_of(&0u64), width, zero)
                .map_err(|cause| first.refuse(cause))?;
            container.read(file, &mut storage)?;

            let mut storage = Some(storage);
            for &position in &positions {
                let weight = &self.weights[position];
                let tensor = weight.place(&mut storage, positions.len() == 1, device);
                tensors[position] = Some(tensor.map_err(|cause| weight.refuse(cause))?);
            }
        }
        Ok(tensors.into_iter().flatten().collect())
    }
}

pub(super) fn name_and_role(spec: &InputSpec) -> Option<(&String, Role)> {
    match spec {
        InputSpec::Parameter { parameter_name: name } => {
            Some((name, Role::Parameter { trainable: true }))
        }
        InputSpec::Buffer { buffer_name: name, persistent: true } => Some((name, Role::Buffer)),
        InputSpec::Buffer { buffer_name: name, .. }
        | InputSpec::TensorConstant { tensor_constant_name: name } => Some((name, Role::Constant)),
        _ => None,
    }
}

impl Weight {
    /// It gives `None` where it adds to the `causes`.
    fn new(
        name: &str,
        role: Role,
        folder: &str,
        payload: &Payload,
        container: &mut Container,
        causes: &mut Causes,
    ) -> Result<Option<Self>> {
        let mut refuse = |what: &str| {
            causes.add(format!("weight {} {what}", shown(name)));
            Ok(None)
        };
        let Some(meta) = payload.tensor_meta.as_ref().filter(|_| !payload.use_pickle) else {
            return refuse("is pickled, as a tensor subclass is");
        };
        let Some(dtype) = dtype_of(meta.dtype) else {
            return refuse(&format!("has {}", other_dtype(meta.dtype)));
        };
        if meta.layout != STRIDED {
            return refuse("is sparse");
        }
        let damaged = |what: &str| unreadable(format!("weight {} {what}", shown(name)));
        let layout =
            layout_of(meta).ok_or_else(|| damaged("has an impossible shape, stride or offset"))?;
        let file = format!("data/{folder}/{}", payload.path_name);
        let (len, width) = (container.size_of(&file)?, dtype.size() as u64);
        if len == 0 && !layout.is_empty() {
            return refuse("has no data, as a fake tensor or one on the meta device");
        }
        if len % width != 0
            || layout.reach().is_some_and(|reach| *reach.end() >= (len / width).into())
        {
            return Err(damaged("does not fit its entry"));
        }
        let role = match role {
            Role::Parameter { .. } => Role::Parameter { trainable: meta.requires_grad },
            other => other,
        };
        Ok(Some(Self { name: name.to_owned(), role, file, dtype, layout }))
    }

    pub fn is_parameter(&self) -> bool {
        matches!(self.role, Role::Parameter { .. })
    }

    pub fn refuse(&self, cause: ErrorKind) -> Error {
        Error::Weight { name: shown(&self.name), cause }
    }

    /// The layout with its dims in the order of memory and with no repeats, and that order.
    fn compact(&self) -> (Layout, Dims) {
        let (Layout { shape, strides, offset }, order) = (&self.layout, self.layout.order());
        let size = |&dim: &usize| if strides[dim] == 0 { shape[dim].min(1) } else { shape[dim] };
        let sizes: Vec<usize> = order.iter().map(size).collect();
        let steps: Vec<isize> = order.iter().map(|&dim| strides[dim]).collect();
        (Layout::new(&sizes, &steps, *offset), order)
    }

    /// The tensor on `device`. If it is `alone` in `storage` and fills it, nothing is copied.
    fn place(&self, storage: &mut Option<Bytes>, alone: bool, device: &Device) -> Checked<Raw> {
        let ((layout, order), width) = (self.compact(), self.dtype.size());
        let is_all =
            |all: &mut Bytes| alone && layout.is_contiguous() && layout.len() * width == all.len();
        let mut bytes = match storage.take_if(is_all) {
            Some(all) => all,
            None => gathered(
                storage.as_ref().expect("only a lone weight takes it"),
                width,
                layout.clone(),
            )?,
        };
        if self.dtype == DType::Bool {
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        let data = TensorData::from_bytes(bytes, layout.shape.to_vec(), dtype::to_burn(self.dtype));
        let mut back: Dims = (0..order.len()).collect();
        back.sort_by_key(|&place| order[place]);
        let x = Raw::from_data(data, device)?;
        let x = if back.is_sorted() { x } else { x.view(&View::Permute(back))? };
        x.expanded(&self.layout.shape)
    }
}

fn layout_of(meta: &TensorMeta) -> Option<Layout> {
    // Within this bound the sums over a layout cannot overflow.
    let natural = |size: &Argument| match *size {
        Argument::Int(size @ 0..=0xffff_ffff_ffff) => usize::try_from(size).ok(),
        _ => None,
    };
    let shape: Vec<usize> = meta.sizes.iter().map(natural).collect::<Option<_>>()?;
    let strides = meta.strides.iter().map(|stride| isize::try_from(natural(stride)?).ok());
    let strides: Vec<isize> = strides.collect::<Option<_>>()?;
    match check_shape(&shape).ok().filter(|_| shape.len() == strides.len())? {
        0 => Some(Layout::contiguous(&shape)),
        _ => Some(Layout::new(&shape, &strides, natural(&meta.storage_offset)?)),
    }
}

/// The elements of `width` bytes that `layout` picks, in a new buffer. Our copy kernel makes it,
/// since that asks for huge pages and refuses when memory is short.
fn gathered(bytes: &[u8], width: usize, layout: Layout) -> Checked<Bytes> {
    fn of<T: Element + bytemuck::Pod>(bytes: &[u8], layout: Layout) -> Checked<Bytes> {
        let source = Source::Shared(Input::new(bytes, T::DTYPE, layout));
        let Some(Produced::Fresh(buffer)) = cpu::run(&RowMajorCopy.into(), &[source], None)?.pop()
        else {
            unreachable!("a copy has a new buffer")
        };
        Ok(Bytes::from_elems(buffer.into_vec::<T>()))
    }
    match width {
        1 => of::<u8>(bytes, layout),
        2 => of::<u16>(bytes, layout),
        4 => of::<u32>(bytes, layout),
        _ => of::<u64>(bytes, layout),
    }
}
