//! A strided tensor of any dtype, whose elements are read and written as `f64`.

use burn_aten_ops::{
    DType,
    cpu::{Input, Output, Produced},
    shape::{Layout, Spec},
};
use half::{bf16, f16};

#[derive(Clone, PartialEq)]
pub struct Host {
    pub dtype: DType,
    pub layout: Layout,
    /// Words, so that every dtype is aligned.
    words: Vec<u64>,
    bytes: usize,
}

impl Host {
    /// A buffer of NaNs, or of all-ones integers, so that reading a gap shows in the result.
    pub fn blank(dtype: DType, layout: Layout) -> Self {
        let bytes = layout.reach().map_or(0, |reach| *reach.end() as usize + 1) * dtype.size();
        let word = if dtype == DType::Bool { 0x0101_0101_0101_0101 } else { u64::MAX };
        Self { dtype, layout, words: vec![word; bytes.div_ceil(8)], bytes }
    }

    /// Rounds row-major `values` to `dtype`. Of those that share a position, the last stays.
    pub fn new(dtype: DType, layout: Layout, values: impl IntoIterator<Item = f64>) -> Self {
        let mut host = Self::blank(dtype, layout);
        host.write(values.into_iter().map(|value| encode(dtype, value)));
        host
    }

    /// A dense tensor, from the start of `bytes`.
    pub fn from_bytes(dtype: DType, layout: Layout, bytes: &[u8]) -> Self {
        let mut host = Self::blank(dtype, layout);
        let len = host.bytes;
        host.bytes_mut().copy_from_slice(&bytes[..len]);
        host
    }

    /// An output of the CPU engine, which must be in a new buffer.
    pub fn from_fresh(produced: Produced) -> Self {
        let Produced::Fresh(buffer) = produced else {
            panic!("the result is in a buffer that was not on offer")
        };
        let (dtype, layout) = (buffer.dtype(), buffer.layout().clone());
        let host = |bytes: &[u8]| Self::from_bytes(dtype, layout, bytes);
        match dtype.size() {
            1 => host(&buffer.into_vec::<u8>()),
            2 => host(bytemuck::cast_slice(&buffer.into_vec::<u16>())),
            4 => host(bytemuck::cast_slice(&buffer.into_vec::<u32>())),
            _ => host(bytemuck::cast_slice(&buffer.into_vec::<u64>())),
        }
    }

    /// Overwrites the elements, in row-major order, with these bit patterns.
    pub fn write(&mut self, bits: impl IntoIterator<Item = u64>) {
        let (size, positions) = (self.dtype.size(), positions(&self.layout));
        let bytes = self.bytes_mut();
        for (at, bits) in positions.into_iter().zip(bits) {
            bytes[at * size..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
        }
    }

    /// The elements' bit patterns, in row-major order.
    pub fn bits(&self) -> Vec<u64> {
        let (size, bytes) = (self.dtype.size(), self.bytes());
        let read = |at: usize| {
            bytes[at * size..][..size].iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
        };
        positions(&self.layout).into_iter().map(read).collect()
    }

    pub fn values(&self) -> Vec<f64> {
        self.bits().into_iter().map(|bits| decode(self.dtype, bits)).collect()
    }

    pub fn spec(&self) -> Spec {
        Spec { shape: self.layout.shape.clone(), dtype: self.dtype }
    }

    pub fn input(&self) -> Input<'_> {
        Input::new(self.bytes(), self.dtype, self.layout.clone())
    }

    pub fn output(&mut self) -> Output<'_> {
        let (dtype, layout) = (self.dtype, self.layout.clone());
        Output::new(self.bytes_mut(), dtype, layout)
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice::<u64, u8>(&self.words)[..self.bytes]
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut::<u64, u8>(&mut self.words)[..self.bytes]
    }
}

/// Where each element lies, in row-major order.
pub fn positions(layout: &Layout) -> Vec<usize> {
    let mut positions = vec![layout.offset];
    for (&size, &stride) in layout.shape.iter().zip(&layout.strides) {
        let along = |at: usize| (0..size).map(move |i| at.wrapping_add_signed(i as isize * stride));
        positions = positions.into_iter().flat_map(along).collect();
    }
    positions
}

/// The nearest value of `dtype`.
pub fn rounded(dtype: DType, value: f64) -> f64 {
    decode(dtype, encode(dtype, value))
}

fn encode(dtype: DType, value: f64) -> u64 {
    match dtype {
        DType::F64 => value.to_bits(),
        DType::F32 => (value as f32).to_bits().into(),
        DType::F16 => f16::from_f32(value as f32).to_bits().into(),
        DType::BF16 => bf16::from_f32(value as f32).to_bits().into(),
        DType::Bool => (value > 0.0).into(),
        _ => value as i64 as u64 & (u64::MAX >> (64 - 8 * dtype.size())),
    }
}

fn decode(dtype: DType, bits: u64) -> f64 {
    let unused = 64 - 8 * dtype.size();
    match dtype {
        DType::F64 => f64::from_bits(bits),
        DType::F32 => f32::from_bits(bits as u32).into(),
        DType::F16 => f16::from_bits(bits as u16).to_f64(),
        DType::BF16 => bf16::from_bits(bits as u16).to_f64(),
        _ if dtype.is_signed_integer() => ((bits << unused) as i64 >> unused) as f64,
        _ => bits as f64,
    }
}
