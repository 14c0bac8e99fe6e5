//! Tensors that are written out in a call.

use burn::tensor::{Device, Element, TensorData, bf16, f16};
use burn_aten::{
    MAX_RANK,
    registry::{AnyTensor, DType},
};

use super::{Fault, Result, gather, json::Json, packed::unpack, with_room};

/// For all the literals of one line.
const MAX_BYTES: u64 = 16 << 30;

/// Puts one line's literals on a device.
pub(super) struct Loader {
    device: Device,
    bytes: u64,
}

/// The elements of a literal, still as text.
struct Elements<'a> {
    dtype: DType,
    shape: Vec<usize>,
    list: Json<'a>,
    cycles: bool,
}

impl Loader {
    pub(super) fn new(device: Device) -> Self {
        Self { device, bytes: 0 }
    }

    pub(super) fn device(&self) -> &Device {
        &self.device
    }

    pub(super) fn load(&mut self, json: Json<'_>) -> Result<AnyTensor> {
        let keys = ["dtype", "shape", "data", "cycle", "base64", "lod"];
        let [Some(dtype), Some(shape), data, cycle, base64, lod] =
            json.fields(keys).unwrap_or_default()
        else {
            return Err(malformed!("a tensor needs \"dtype\" and \"shape\": {json}"));
        };
        let name = dtype.string().ok_or_else(|| malformed!("{dtype} is not a dtype's name"))?;
        let dtype = name.parse::<DType>().map_err(|refusal| malformed!("{refusal}"))?;
        let shape = self.admit(sizes("shape", shape)?, dtype)?;
        let lod = lod.map(levels).transpose()?;

        let parts = match (data, cycle, base64) {
            (Some(list), None, _) => Elements { dtype, shape, list, cycles: false }.parts(),
            (None, Some(list), _) => Elements { dtype, shape, list, cycles: true }.parts(),
            (None, None, Some(text)) => unpack(text, dtype, &shape),
            _ => Err(malformed!(
                "a tensor needs either \"data\" or \"cycle\", or \"base64\": {json}"
            )),
        };
        let tensor = self.upload(parts?).map_err(|fault| match fault {
            // A complex tensor is stored as two real ones, but the caller never named their dtype.
            Fault::Unsupported(_) => Fault::Unsupported(dtype),
            fault => fault,
        })?;
        Ok(match lod {
            Some(lod) => tensor.with_lod(lod),
            None => tensor,
        })
    }

    /// One part is a real tensor, and two are a complex one.
    fn upload(&self, parts: Vec<TensorData>) -> Result<AnyTensor> {
        let mut parts = parts.into_iter().map(|part| AnyTensor::from_data(part, &self.device));
        let first = parts.next().expect("a tensor has a real part")?;
        Ok(match parts.next() {
            Some(imaginary) => AnyTensor::complex(first, imaginary?)?,
            None => first,
        })
    }

    /// Zeros are left out of the first product: the strides of an empty shape must fit too.
    fn admit(&mut self, shape: Vec<usize>, dtype: DType) -> Result<Vec<usize>> {
        if shape.len() > MAX_RANK {
            return Err(malformed!("the rank is {}, beyond the limit of {MAX_RANK}", shape.len()));
        }
        if shape.iter().try_fold(1usize, |span, &size| span.checked_mul(size.max(1))).is_none() {
            return Err(malformed!("the product of shape {shape:?} overflows"));
        }
        let bytes = (shape.iter().product::<usize>() as u64).saturating_mul(dtype.size() as u64);
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > MAX_BYTES {
            return Err(malformed!(
                "{dtype} of shape {shape:?} takes the line's tensors beyond the limit of \
                 {MAX_BYTES} bytes"
            ));
        }
        Ok(shape)
    }
}

impl Elements<'_> {
    fn parts(&self) -> Result<Vec<TensorData>> {
        if self.dtype == self.dtype.real() {
            return Ok(vec![self.part(None)?]);
        }
        Ok(vec![self.part(Some(0))?, self.part(Some(1))?])
    }

    /// The elements, or with a `side`, that item of each `[re, im]`.
    fn part(&self, side: Option<usize>) -> Result<TensorData> {
        let float = |json: Json<'_>| match side {
            Some(side) => json.pair()?[side].float(),
            None => json.float(),
        };
        match self.dtype.real() {
            DType::F64 => self.read(float),
            DType::F32 => self.read(|json| narrowed(float(json)?, |value| value as f32)),
            DType::F16 => {
                self.read(|json| narrowed(float(json)?, |value| f16::from_f32(to_odd(value))))
            }
            DType::BF16 => {
                self.read(|json| narrowed(float(json)?, |value| bf16::from_f32(to_odd(value))))
            }
            DType::I64 => self.read(|json| json.integer::<i64>()),
            DType::I32 => self.read(|json| json.integer::<i32>()),
            DType::I16 => self.read(|json| json.integer::<i16>()),
            DType::I8 => self.read(|json| json.integer::<i8>()),
            DType::U64 => self.read(|json| json.integer::<u64>()),
            DType::U32 => self.read(|json| json.integer::<u32>()),
            DType::U16 => self.read(|json| json.integer::<u16>()),
            DType::U8 => self.read(|json| json.integer::<u8>()),
            DType::Bool => self.read(|json| json.bool()),
            other => Err(Fault::Unsupported(other)),
        }
    }

    fn read<E: Element>(&self, parse: impl Fn(Json<'_>) -> Option<E>) -> Result<TensorData> {
        let Self { dtype, shape, list, cycles } = self;
        let key = if *cycles { "cycle" } else { "data" };
        let items =
            list.items().ok_or_else(|| malformed!("{key} must be a list, but is {list}"))?;
        let (given, len) = (items.clone().count(), shape.iter().product::<usize>());
        if given != len && !(*cycles && given > 0) {
            return Err(malformed!("shape {shape:?} has {len} elements, but {key} has {given}"));
        }
        let mut values = with_room(len)?;
        for (at, item) in items.take(len).enumerate() {
            let refusal = || malformed!("{key}[{at}] is {item}, which is not a value of {dtype}");
            values.push(parse(item).ok_or_else(refusal)?);
        }
        while values.len() < len {
            values.extend_from_within(..values.len().min(len - values.len()));
        }
        Ok(TensorData::new(values, shape.clone()))
    }
}

/// `None` for a finite value that `round` would make infinite.
fn narrowed<E: Copy + Into<f64>>(value: f64, round: impl Fn(f64) -> E) -> Option<E> {
    let rounded = round(value);
    let widened: f64 = rounded.into();
    (widened.is_finite() || !value.is_finite()).then_some(rounded)
}

/// Rounds to the neighbour whose last bit is set, which a narrower type never takes for a tie.
/// Rounding that to a half is then the same as rounding `value` once.
fn to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if !nearest.is_finite() || f64::from(nearest) == value {
        return nearest;
    }
    let overshot = f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(overshot)) | 1)
}

fn sizes(key: &str, json: Json<'_>) -> Result<Vec<usize>> {
    let refusal = || malformed!("{key} must be a list of integers from 0 up, but is {json}");
    let items = json.items().ok_or_else(refusal)?;
    gather(items.clone().count(), items.map(|item| item.integer().ok_or_else(refusal)))
}

fn levels(lod: Json<'_>) -> Result<Vec<Vec<usize>>> {
    let items = lod.items().ok_or_else(|| malformed!("lod must be a list, but is {lod}"))?;
    gather(items.clone().count(), items.map(|level| sizes("a level of lod", level)))
}
