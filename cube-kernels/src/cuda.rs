//! Whether a CUDA device can be opened. CubeCL finds out by panicking on a worker thread.

use burn_aten_ops::{ErrorKind, plan::Checked};
use cudarc::driver::{CudaContext, sys};

/// Refuses an `index` that names no CUDA device, and says why.
pub fn check_device(index: usize) -> Checked<()> {
    let refuse = |reason: String| Err(ErrorKind::Device { reason });
    // SAFETY: this only loads NVIDIA's driver library, as any use of CUDA does.
    if !unsafe { sys::is_culib_present() } {
        return refuse("no NVIDIA driver was found: its CUDA library cannot be loaded".into());
    }
    match CudaContext::device_count() {
        Ok(count) if index < count as usize => Ok(()),
        Ok(count) => refuse(format!("there is no CUDA device {index}: the driver has {count}")),
        Err(error) => refuse(format!("the NVIDIA driver has no usable device: {:?}", error.0)),
    }
}
