//! A row's inputs on a Burn device. `scripts/bench_torch.py` makes the same values.

use burn::prelude::{Device, Tensor, TensorData};
use half::{bf16, f16};
use rayon::prelude::*;

use super::row::{Layout, Op, Precision, Row};

/// The values repeat with this period. It is prime, so no two rows of a matrix are alike.
const PERIOD: usize = 1_000_003;
/// How far along the sequence each operand starts after the one before it.
const OFFSET: usize = 7919;

pub struct Operands<const D: usize> {
    pub x: Tensor<D>,
    /// The second operand of the gated operators.
    pub up: Option<Tensor<D>>,
    /// The weight of `rms_norm`.
    pub weight: Option<Tensor<1>>,
    /// Present in backward rows.
    pub cotangent: Option<Tensor<D>>,
}

/// Makes operands, and keeps the latest buffers for the rows that follow.
pub struct Source {
    device: Device,
    /// Spread evenly over [-4, 4), and exact in f32.
    sequence: Vec<f32>,
    kept: Vec<(Key, Tensor<1>)>,
}

/// The operand's position, its length and its type.
type Key = (usize, usize, Precision);

impl Source {
    pub fn new(device: &Device) -> Self {
        let mix = |hash: u32| (hash ^ (hash >> 16)).wrapping_mul(0x045d_9f3b);
        let value = |i: u32| (mix(mix(i + 1)) >> 8) as f32 / (1 << 21) as f32 - 4.0;
        let sequence = (0..PERIOD as u32).map(value).collect();
        Self { device: device.clone(), sequence, kept: Vec::new() }
    }

    pub fn operands<const D: usize>(&mut self, row: &Row) -> Operands<D> {
        let stored = self.tensor::<D>(0, &row.stored_shape(), row.dtype);
        let x = match row.layout {
            Layout::Contiguous => stored,
            Layout::Transposed => burn_aten::transpose(stored, -2, -1),
            Layout::ChannelsLast => {
                let mut dims: [usize; D] = std::array::from_fn(|dim| dim);
                dims[1..].rotate_right(1);
                burn_aten::permute(stored, dims)
            }
            Layout::Stepped => burn_aten::slice(stored, -1, 0i64, i64::MAX, 2),
        };
        Operands {
            x,
            up: row.op.is_gated().then(|| self.tensor(1, &row.shape, row.dtype)),
            weight: (row.op == Op::RmsNorm).then(|| self.tensor(1, &row.shape[D - 1..], row.dtype)),
            cotangent: row.backward.then(|| self.tensor(2, &row.result_shape(), row.dtype)),
        }
    }

    fn tensor<const D: usize>(
        &mut self,
        position: usize,
        shape: &[usize],
        dtype: Precision,
    ) -> Tensor<D> {
        const KEPT: usize = 4;
        let key = (position, shape.iter().product(), dtype);
        let flat = match self.kept.iter().position(|(kept, _)| *kept == key) {
            Some(at) => self.kept.remove(at).1,
            None => self.upload(key),
        };
        self.kept.truncate(KEPT - 1);
        self.kept.insert(0, (key, flat.clone()));
        flat.reshape(std::array::from_fn::<usize, D, _>(|dim| shape[dim]))
    }

    fn upload(&self, (position, length, dtype): Key) -> Tensor<1> {
        let sequence = &self.sequence;
        let values =
            (0..length).into_par_iter().map(|i| sequence[(i + position * OFFSET) % PERIOD]);
        let data = match dtype {
            Precision::F32 => TensorData::new(values.collect::<Vec<_>>(), [length]),
            Precision::Bf16 => {
                TensorData::new(values.map(bf16::from_f32).collect::<Vec<_>>(), [length])
            }
            Precision::F16 => {
                TensorData::new(values.map(f16::from_f32).collect::<Vec<_>>(), [length])
            }
        };
        Tensor::from_data(data, (&self.device, dtype.dtype()))
    }
}
