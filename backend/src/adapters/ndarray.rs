//! NdArray. It has no half floats, and its arrays cannot repeat an element, so `expand` copies.

#![allow(deprecated, reason = "Burn deprecates this backend, and it still has users")]

use burn_aten_ops::{
    Checked, DType, Element, ErrorKind,
    cpu::{Buffer, Input, Memory, Output, Produced, Source, run},
    operator::Call,
    operators::copy::RowMajorCopy,
    shape::{Layout, View},
};
use burn_backend::TensorMetadata;
use burn_ndarray::{NdArray, NdArrayTensor};
use ndarray::{ArcArray, ArrayRef, Axis, IxDyn, Slice};

use super::cpu::{self, CpuTensor};
use crate::{
    dtype,
    extension::{AtenBackend, Primitive, Primitives},
};

/// Evaluates `$body` on a tensor's storage, whose type Burn does not export.
macro_rules! with_storage {
    (@each $($variant:ident)*; $tensor:expr, $storage:ident => $body:expr) => {
        match $tensor {
            $(NdArrayTensor::$variant($storage) => $body,)*
        }
    };
    ($tensor:expr, $storage:ident => $body:expr) => {
        with_storage!(@each F64 F32 I64 I32 I16 I8 U64 U32 U16 U8 Bool; $tensor, $storage => $body)
    };
}

impl AtenBackend for NdArray {
    // Its `gather_nd` and `scatter_nd` panic on any layout but row-major.
    const TAKES_OUR_VIEWS: bool = false;
    const IS_CPU: bool = true;

    fn call(
        call: &Call,
        inputs: Primitives<Self>,
        out: Option<Primitive<Self>>,
    ) -> Checked<Primitives<Self>> {
        cpu::call::<Self, NdArrayTensor>(call, inputs, out)
    }

    fn view(view: &View, x: Primitive<Self>) -> Checked<Primitive<Self>> {
        let x: NdArrayTensor = x.into_inner();
        let x = with_storage!(x, x => NdArrayTensor::from(viewed(x.into_owned(), view)?));
        Ok(Primitive::<Self>::new(x))
    }

    fn layout(x: &Primitive<Self>) -> Option<Layout> {
        Some(x.inner().strided())
    }
}

impl CpuTensor for NdArrayTensor {
    /// An array owns a `Vec`, which cannot go back to the pool.
    const MEMORY: Memory = Memory::Heap;

    fn strided(&self) -> Layout {
        with_storage!(self, storage => layout(&storage.view()))
    }

    fn lend(&mut self, wanted: bool) -> Source<'_> {
        let dtype = dtype::of(self.dtype());
        with_storage!(self, storage => {
            // Storage that is borrowed, as from a mapped file, would be copied by `ensure_owned`.
            if storage.is_borrowed() {
                let elements = storage.view().to_slice().expect("borrowed storage is row-major");
                let layout = Layout::contiguous(storage.shape());
                Source::Shared(Input::new(bytemuck::cast_slice(elements), dtype, layout))
            } else if wanted && storage.is_unique() {
                Source::Unique(Output::from_array(&mut **storage.ensure_owned()))
            } else {
                let array: &ArcArray<_, IxDyn> = storage.ensure_owned();
                Source::Shared(Input::from_array(&**array))
            }
        })
    }

    fn adopt(buffer: Buffer, _: burn_backend::DType) -> Checked<Self> {
        macro_rules! by_dtype {
            ($($variant:ident $element:ty),*) => {
                match buffer.dtype() {
                    $(DType::$variant => Ok(buffer.into_array::<$element>().into_shared().into()),)*
                    dtype => Err(ErrorKind::UnsupportedDType { dtype }),
                }
            };
        }
        by_dtype!(
            F64 f64, F32 f32, I64 i64, I32 i32, I16 i16, I8 i8,
            U64 u64, U32 u32, U16 u16, U8 u8, Bool bool
        )
    }
}

fn viewed<T: Element>(mut array: ArcArray<T, IxDyn>, view: &View) -> Checked<ArcArray<T, IxDyn>> {
    const FITS: &str = "the view was made for this shape";
    let sizes = view.shape(array.shape());
    let (shape, len) = (IxDyn(&sizes), sizes.iter().product::<usize>());
    if len == 0 {
        return Ok(ArcArray::from_shape_vec(shape, Vec::new()).expect(FITS));
    }
    match view {
        View::Slice(spans) => {
            for (dim, span) in spans.iter().enumerate() {
                let slice = Slice::from(span.start..span.end()).step_by(span.step as isize);
                array.slice_axis_inplace(Axis(dim), slice);
            }
        }
        View::Flip(dims) => dims.iter().for_each(|dim| array.invert_axis(Axis(dim))),
        View::Permute(dims) => array = array.permuted_axes(IxDyn(dims)),
        View::Expand(_) if len > array.len() => {
            return copied(&array.broadcast(shape).expect(FITS));
        }
        View::Expand(_) | View::Reshape(_) => {
            // ndarray would make the same copy itself, element by element on one thread.
            if layout(&array).viewed(view).is_none() {
                array = copied(&array)?;
            }
            array = array.into_shape_clone(shape).expect(FITS);
        }
    }
    // NdArray's convolutions read a bias as if it had no gaps, and would be silently wrong.
    if matches!(array.strides(), [stride] if *stride != 1) && len > 1 {
        return copied(&array);
    }
    Ok(array)
}

fn copied<T: Element>(array: &ArrayRef<T, IxDyn>) -> Checked<ArcArray<T, IxDyn>> {
    match run(&RowMajorCopy.into(), &[Source::Shared(Input::from_array(array))], None)?.pop() {
        Some(Produced::Fresh(buffer)) => Ok(buffer.into_array::<T>().into_shared()),
        _ => unreachable!("a copy of a shared input is one new buffer"),
    }
}

/// An array does not tell where its buffer starts, so positions count from its lowest element.
fn layout<T>(array: &ArrayRef<T, IxDyn>) -> Layout {
    let mut layout = Layout::new(array.shape(), array.strides(), 0);
    layout.offset = layout.reach().map_or(0, |reach| reach.start().unsigned_abs() as usize);
    layout
}
