//! NVIDIA GPUs.

use burn::tensor::Device;
use burn_aten_kernels::cuda::check_device;

use crate::Error;

/// The CUDA device with this index.
///
/// This is `Device::cuda`, but it asks the driver first: Burn's own constructor succeeds without a
/// GPU, and the first operator then panics.
///
/// ```
/// match burn_aten::cuda::device(0) {
///     Ok(device) => println!("running on {device:?}"),
///     Err(reason) => println!("{reason}"),
/// }
/// ```
///
/// # Errors
/// If there is no NVIDIA driver, or no device with this index.
pub fn device(index: usize) -> Result<Device, Error> {
    check_device(index).map_err(|reason| Error::new("cuda", reason))?;
    Ok(Device::cuda(index))
}
