//! What the planner knows of a device.

use burn_aten_ops::{Checked, DType, ErrorKind};

/// The most positions and addresses for 32 bits. The top bit is room for units past the end.
const NARROW_SPAN: u64 = 1 << 31;

/// A device's limits. Smaller ones are always safe, which is how tests force each plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The most units in a cube.
    pub units: usize,
    /// How many units can shuffle among themselves: a power of two, and 1 without plane operations.
    pub plane: usize,
    /// The most cubes along each axis of a grid.
    pub grid: [u32; 3],
    /// Shared memory per cube, in bytes.
    pub shared_bytes: usize,
    /// The most elements in a vector: a power of two.
    pub vector: usize,
    /// Whether a kernel can reach single elements of a buffer of vectors.
    pub reinterprets: bool,
    /// How many values a unit may keep in registers: a power of two.
    pub registers: usize,
    /// How many units it takes to keep the device busy.
    pub busy_units: usize,
    /// The largest buffer, in bytes.
    pub buffer_bytes: u64,
    /// Whether kernels can have 32-bit addresses, which wrap around as a negative stride needs.
    pub narrow_addresses: bool,
    /// Whether kernels can have 64-bit addresses.
    pub wide_addresses: bool,
}

impl Limits {
    /// What every WebGPU device offers. It does not tell its size, so `busy_units` is a guess.
    pub const WEBGPU: Self = Self {
        units: 256,
        plane: 1,
        grid: [65_535; 3],
        shared_bytes: 16 << 10,
        vector: 4,
        reinterprets: false,
        registers: 32,
        busy_units: 32 * Self::UNITS_PER_MULTIPROCESSOR,
        buffer_bytes: 128 << 20,
        narrow_addresses: true,
        wide_addresses: false,
    };

    /// An NVIDIA H100 under CUDA.
    pub const H100: Self = Self {
        units: 1024,
        plane: 32,
        grid: [i32::MAX as u32, 65_535, 65_535],
        shared_bytes: 227 << 10,
        vector: 16,
        reinterprets: true,
        registers: 32,
        busy_units: 132 * Self::UNITS_PER_MULTIPROCESSOR,
        buffer_bytes: 80 << 30,
        narrow_addresses: true,
        wide_addresses: true,
    };

    /// The most units that a multiprocessor runs at a time.
    pub const UNITS_PER_MULTIPROCESSOR: usize = 2048;

    /// Whether every call fits the device if none of its tensors has more than `elements`. If not,
    /// only planning a call can tell.
    pub(crate) fn surely_fit(&self, elements: usize) -> bool {
        // No buffer of a plan has more than four values of 8 bytes for each element.
        elements as u64 <= (self.buffer_bytes / 32).min(NARROW_SPAN / 4)
    }

    /// The bytes of a buffer of `len` elements, or its refusal.
    pub(crate) fn buffer_size(&self, len: usize, dtype: DType) -> Checked<usize> {
        let bytes = len as u128 * dtype.size() as u128;
        let size = usize::try_from(bytes).ok().filter(|_| bytes <= u128::from(self.buffer_bytes));
        size.ok_or(ErrorKind::OutOfMemory { bytes })
    }

    /// Whether `span` elements need 64-bit addresses, or their refusal if the device has none.
    pub(crate) fn needs_wide_addresses(&self, span: u128) -> Checked<bool> {
        let wide = span > u128::from(NARROW_SPAN) || !self.narrow_addresses;
        if wide && !self.wide_addresses {
            let (what, found) = ("the number of elements on this device", span.to_string());
            return Err(ErrorKind::TooLarge { what, found, limit: NARROW_SPAN });
        }
        Ok(wide)
    }

    /// The largest cube that has room for its teams' exchanges: 32 bytes for each unit are enough.
    pub(super) fn largest_cube(&self) -> usize {
        1 << self.units.min(self.shared_bytes / 32).clamp(1, 1024).ilog2()
    }

    /// The cube that kernels use unless a row needs a larger one to stay in registers.
    pub(super) fn usual_cube(&self) -> usize {
        self.largest_cube().min(256)
    }

    /// A grid of `cubes` cubes or a few more.
    pub(super) fn grid_of(&self, cubes: usize) -> Checked<[u32; 3]> {
        let (cubes, [most_x, most_y, most_z]) = (cubes as u64, self.grid.map(u64::from));
        let z = cubes.div_ceil(most_x * most_y);
        if z > most_z {
            let (found, limit) = (cubes.to_string(), most_x * most_y * most_z);
            return Err(ErrorKind::TooLarge { what: "the number of cubes", found, limit });
        }
        let y = cubes.div_ceil(most_x * z);
        Ok([cubes.div_ceil(y * z), y, z].map(|count| count as u32))
    }
}
