//! Refusals for want of memory, ahead of work that cannot refuse by itself.
//!
//! Our kernels report an allocation that fails. Burn's operators and Rust's collections abort the
//! process instead, so the memory that they will need is tried first.

use burn::backend::DispatchDevice;
#[cfg(any(feature = "wgpu", feature = "cuda"))]
use burn_aten_ops::ErrorKind;
pub(crate) use burn_aten_ops::cpu::pool::check_room as check_host;
use burn_aten_ops::{Checked, DType};

/// Refuses if `device`, which has no autodiff, lacks room for a tensor of `len` elements in each of
/// `dtypes`. Of a GPU only the largest buffer is known, and of another process nothing.
pub(crate) fn check_device(device: &DispatchDevice, len: usize, dtypes: &[DType]) -> Checked<()> {
    let sizes = dtypes.iter().map(|dtype| len as u128 * dtype.size() as u128);
    match device {
        #[cfg(any(feature = "wgpu", feature = "cuda"))]
        DispatchDevice::Cube(device) => {
            let limit = u128::from(burn_aten_kernels::limits(&device.client()).buffer_bytes);
            let excess = sizes.max().filter(|&bytes| bytes > limit);
            excess.map_or(Ok(()), |bytes| Err(ErrorKind::OutOfMemory { bytes }))
        }
        #[cfg(feature = "remote")]
        DispatchDevice::Remote(_) => crate::host::inner_of(device)
            .map_or(Ok(()), |inner| check_device(inner.as_dispatch(), len, dtypes)),
        #[allow(unreachable_patterns, reason = "a build may have no CPU backend")]
        _ => check_host(sizes.sum()),
    }
}

/// Refuses if the process lacks room to move `bytes` to or from a device that it hosts. The client
/// and the server each hold the message and its frame, and one of them the tensor.
#[cfg(feature = "remote")]
pub(crate) fn check_transfer(device: &DispatchDevice, bytes: usize) -> Checked<()> {
    const COPIES: u128 = 5;
    match device {
        DispatchDevice::Remote(_) if crate::host::inner_of(device).is_some() => {
            check_host(bytes as u128 * COPIES)
        }
        _ => Ok(()),
    }
}
