//! Buffers whose element type and vector width are known only when a kernel is compiled.

use cubecl::{prelude::*, server::Handle};

use crate::{
    number::elem_type,
    plan::{Access, Bound, Storage},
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
    type RuntimeArg = (Handle, Storage);
    type CompilationArg = Storage;

    fn register((handle, storage): (Handle, Storage), launcher: &mut KernelLauncher) -> Storage {
        let len = handle.size_in_used() as usize / storage.dtype.size();
        // SAFETY: the length is the handle's own.
        let buffer = unsafe { BufferArg::from_raw_parts(handle, len) };
        launcher.register_buffer(buffer, storage.dtype.size() * storage.width);
        storage
    }

    fn expand(storage: &Storage, builder: &mut KernelBuilder) -> BufferExpand {
        access_as::expand(&builder.scope, *storage);
        let vectors =
            <Vectors as LaunchArg>::expand(&BufferCompilationArg { inplace: None }, builder);
        BufferExpand { vectors, storage: *storage }
    }
}

/// Sets `Stored` and `Width`.
#[cube]
fn access_as(#[comptime] storage: Storage) {
    intrinsic!(|scope| {
        scope.register_type::<Stored>(elem_type(storage.dtype));
        scope.register_size::<Width>(storage.width);
    })
}

#[cube]
fn read_vector(
    buffers: &Sequence<Buffer>,
    #[comptime] binding: usize,
    at: usize,
) -> Vector<Stored, Width> {
    let buffer = buffers.index(binding);
    access_as(comptime!(buffer.storage));
    buffer.vectors[at]
}

/// The element at `address` of a buffer without vectors.
#[cube]
pub fn read_element<T: Scalar>(
    buffers: &Sequence<Buffer>,
    #[comptime] binding: usize,
    address: usize,
) -> T {
    T::cast_from(read_vector(buffers, binding, address))
}

/// Sets the element at `address` of a buffer without vectors.
#[cube]
pub fn write_element<T: Scalar>(
    buffers: &mut Sequence<Buffer>,
    #[comptime] binding: usize,
    address: usize,
    value: T,
) {
    let buffer = buffers.index_mut(binding);
    access_as(comptime!(buffer.storage));
    buffer.vectors[address] = Vector::<Stored, Width>::cast_from(value);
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
    if bound.access == Access::Strided {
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
        let vector = read_vector(buffers, bound.binding, address / width);
        #[unroll]
        for k in 0..width {
            let place = comptime!(if bound.access == Access::Vector { k } else { width - 1 - k });
            values.push(T::cast_from(vector.extract(place)));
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
    if bound.access == Access::Vector {
        let buffer = buffers.index_mut(bound.binding);
        access_as(comptime!(buffer.storage));
        let mut vector = Vector::<Stored, Width>::cast_from(values[0usize]);
        #[unroll]
        for k in 1..width {
            vector.insert(k, Stored::cast_from(values[k]));
        }
        buffer.vectors[address / width] = vector;
    } else {
        #[unroll]
        for k in 0..width {
            write_element::<T>(buffers, bound.binding, address + pitch * k, values[k]);
        }
    }
}
