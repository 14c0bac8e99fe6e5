//! NVIDIA GPUs.

use std::{env, path::PathBuf};

use burn::tensor::Device;
use burn_aten_kernels::cuda::{check_device, check_libdevice, check_nvrtc};
use burn_aten_ops::named;
use burn_cubecl::cubecl::cuda::{compiler::CudaBackend, install};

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
/// If there is no NVIDIA driver or no device with this index, or if the files of the CUDA toolkit
/// that kernels are compiled with are missing or too new for the driver.
pub fn device(index: usize) -> Result<Device, Error> {
    named("cuda", || {
        check_device(index)?;
        match CudaBackend::default() {
            CudaBackend::Llvm => check_libdevice(env::var("CUDA_PATH").ok().map(PathBuf::from))?,
            CudaBackend::Cpp => check_nvrtc(install::cuda_path().as_deref())?,
        }
        Ok(Device::cuda(index))
    })
}
