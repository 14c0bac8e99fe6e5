//! Buffers whose element type and vector width are known only when a kernel is compiled.

use cubecl::{prelude::*, server::Handle};

use crate::{
    number::elem_type,
    plan::{Access, Bound, Declaration, Storage},
};

// The element type and the width of the buffer that is being accessed.
define_scalar!(pub Stored);
define_size!(pub Width);

type Vectors = Box<[Vector<Stored, Width>]>;

#[derive(CubeType)]
pub struct Buffer {
    vectors: Vectors,
    #[cube(comptime)]
    storage: Storage,
}

impl LaunchArg for Buffer {
    type RuntimeArg = (Handle, Declaration);
    type CompilationArg = Declaration;

    fn register(
        (handle, declaration): Self::RuntimeArg,
        launcher: &mut KernelLauncher,
    ) -> Declaration {
        let Storage { dtype, width } = declaration.storage;
        let len = handle.size_in_used() as usize / dtype.size();
        let buffer = match declaration.overwrites {
            Some(input_pos) => BufferArg::Alias { input_pos, length: [len] },
            // SAFETY: the length is the handle's own.
            None => unsafe { BufferArg::from_raw_parts(handle, len) },
        };
        launcher.register_buffer(buffer, dtype.size() * width);
        declaration
    }

    fn expand(
        &Declaration { storage, overwrites }: &Declaration,
        builder: &mut KernelBuilder,
    ) -> BufferExpand {
        access_as::expand(&builder.scope, storage);
        let vectors =
            <Vectors as LaunchArg>::expand(&BufferCompilationArg { inplace: overwrites }, builder);
        BufferExpand { vectors, storage }
    }
}

/// Sets `Stored` and `Width`.
#[cube]
pub fn access_as(#[comptime] storage: Storage) {
    intrinsic!(|scope| {
        scope.register_type::<Stored>(elem_type(storage.dtype));
        scope.register_size::<Width>(storage.width);
    })
}

/// The type of the elements in the buffer at `binding`.
#[cube]
pub fn dtype_of(
    buffers: &Sequence<Buffer>,
    #[comptime] binding: usize,
) -> comptime_type!(burn_aten_ops::DType) {
    let buffer = buffers.index(binding);
    comptime!(buffer.storage.dtype)
}

/// The elements of `vector`, which has `width` of them.
#[cube]
pub fn unpacked<T: Scalar>(vector: Vector<Stored, Width>, #[comptime] width: usize) -> Sequence<T> {
    let mut values = Sequence::<T>::new();
    #[unroll]
    for k in 0..width {
        values.push(T::cast_from(vector.extract(k)));
    }
    values
}

#[cube]
pub fn packed<T: Scalar>(values: &Sequence<T>) -> Vector<Stored, Width> {
    let mut vector = Vector::<Stored, Width>::cast_from(values[0usize]);
    #[unroll]
    for k in 1..values.len() {
        vector.insert(k, Stored::cast_from(values[k]));
    }
    vector
}

/// The element at `address`. If the buffer has vectors, the device must be one that
/// [`reinterprets`](crate::plan::Limits::reinterprets).
#[cube]
pub fn read_element<T: Scalar>(
    buffers: &Sequence<Buffer>,
    #[comptime] binding: usize,
    address: usize,
) -> T {
    let buffer = buffers.index(binding);
    access_as(comptime!(buffer.storage));
    T::cast_from(buffer.vectors.with_vector_size::<Const<1>>()[address])
}

/// Sets the element at `address`. It asks of the device what [`read_element`] does.
#[cube]
pub fn write_element<T: Scalar>(
    buffers: &mut Sequence<Buffer>,
    #[comptime] binding: usize,
    address: usize,
    value: T,
) {
    let buffer = buffers.index_mut(binding);
    access_as(comptime!(buffer.storage));
    let elements = buffer.vectors.with_vector_size_mut::<Const<1>>();
    elements[address] = Vector::<Stored, Const<1>>::cast_from(value);
}

/// The `width` elements from `address` on, which are `pitch` apart.
#[cube]
pub fn read_chunk<T: Scalar>(
    buffers: &Sequence<Buffer>,
    #[comptime] bound: Bound,
    address: usize,
    pitch: usize,
    #[comptime] width: usize,
) -> Sequence<T> {
    let mut values = Sequence::<T>::new();
    if comptime!(bound.access == Access::Strided || width == 1) {
        #[unroll]
        for k in 0..width {
            values.push(read_element::<T>(buffers, bound.binding, address + pitch * k));
        }
    } else if bound.access == Access::Repeated {
        let value = read_element::<T>(buffers, bound.binding, address);
        #[unroll]
        for _ in 0..width {
            values.push(value);
        }
    } else {
        let buffer = buffers.index(bound.binding);
        access_as(comptime!(buffer.storage));
        let loaded = unpacked::<T>(buffer.vectors[address / width], width);
        #[unroll]
        for k in 0..width {
            let place = comptime!(if bound.access == Access::Vector { k } else { width - 1 - k });
            values.push(loaded[place]);
        }
    }
    values
}

/// Sets the elements from `address` on, which are `pitch` apart.
#[cube]
pub fn write_chunk<T: Scalar>(
    buffers: &mut Sequence<Buffer>,
    #[comptime] bound: Bound,
    address: usize,
    pitch: usize,
    values: &Sequence<T>,
) {
    let width = values.len().comptime();
    if comptime!(bound.access == Access::Vector && width > 1) {
        let buffer = buffers.index_mut(bound.binding);
        access_as(comptime!(buffer.storage));
        buffer.vectors[address / width] = packed::<T>(values);
    } else {
        #[unroll]
        for k in 0..width {
            write_element::<T>(buffers, bound.binding, address + pitch * k, values[k]);
        }
    }
}
