//! Whether a CUDA device can be opened, and its kernels compiled.
//! CubeCL finds out by panicking on a worker thread.

use std::path::{Path, PathBuf};

use burn_aten_ops::{Checked, ErrorKind};
use cudarc::{
    driver::{CudaContext, sys},
    nvrtc,
};

/// Where CubeCL's LLVM compiler looks for the toolkit, unless `CUDA_PATH` is set.
const USUAL_TOOLKITS: [&str; 4] = ["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda", "/usr"];

/// Refuses an `index` that names no CUDA device, and says why.
pub fn check_device(index: usize) -> Checked<()> {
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

/// Refuses a machine where CubeCL's LLVM compiler would find no `libdevice`, which any `exp` needs.
pub fn check_libdevice(cuda_path: Option<PathBuf>) -> Checked<()> {
    let has_folder = |toolkit: &PathBuf| toolkit.join("nvvm/libdevice").is_dir();
    let usual = || USUAL_TOOLKITS.map(PathBuf::from).into_iter().find(has_folder);
    check_file(cuda_path.or_else(usual).as_deref(), "nvvm/libdevice/libdevice.10.bc")
}

/// Refuses a machine where CubeCL's C++ compiler would find no NVRTC that suits the driver, or no
/// headers in `toolkit`. The driver has passed [`check_device`].
pub fn check_nvrtc(toolkit: Option<&Path>) -> Checked<()> {
    // SAFETY: this only loads NVIDIA's compiler library.
    if !unsafe { nvrtc::sys::is_culib_present() } {
        return refuse("the CUDA toolkit's NVRTC library cannot be loaded".into());
    }
    let (mut major, mut minor, mut driver) = (0, 0, 0);
    // SAFETY: each call only writes the integers that it is given.
    let answered = unsafe {
        nvrtc::sys::nvrtcVersion(&raw mut major, &raw mut minor).result().is_ok()
            && sys::cuDriverGetVersion(&raw mut driver).result().is_ok()
    };
    if !answered {
        return refuse("NVRTC or the NVIDIA driver does not tell its version".into());
    }
    check_versions((major, minor), (driver / 1000, driver % 1000 / 10))?;
    check_file(toolkit, "include/cuda_runtime.h")
}

/// CubeCL hands NVRTC's PTX to the driver, which rejects that of a later CUDA version.
fn check_versions(nvrtc: (i32, i32), driver: (i32, i32)) -> Checked<()> {
    if nvrtc <= driver {
        return Ok(());
    }
    let [nvrtc, driver] = [nvrtc, driver].map(|(major, minor)| format!("{major}.{minor}"));
    refuse(format!(
        "NVRTC is of CUDA {nvrtc}, and the driver loads code of {driver} at most: \
         update the driver, or put an older NVRTC first on the library path"
    ))
}

fn check_file(toolkit: Option<&Path>, file: &str) -> Checked<()> {
    let problem = match toolkit {
        Some(toolkit) if toolkit.join(file).is_file() => return Ok(()),
        Some(toolkit) => format!("{} has no {file}", toolkit.display()),
        None => format!("no CUDA toolkit with {file} was found"),
    };
    refuse(format!("{problem}, which the kernels need: set CUDA_PATH to a toolkit that has it"))
}

fn refuse(reason: String) -> Checked<()> {
    Err(ErrorKind::Device { reason })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn an_nvrtc_that_is_newer_than_the_driver_is_refused() {
        let message = check_versions((13, 2), (13, 0)).unwrap_err().to_string();
        assert!(message.contains("13.2") && message.contains("13.0"), "{message}");
        assert_eq!(check_versions((13, 0), (13, 0)), Ok(()));
        assert_eq!(check_versions((12, 9), (13, 0)), Ok(()));
    }

    #[test]
    fn a_toolkit_without_libdevice_is_refused() {
        let toolkit = tempfile::tempdir().unwrap();
        let check = || check_libdevice(Some(toolkit.path().to_owned()));
        let folder = toolkit.path().join("nvvm/libdevice");
        fs::create_dir_all(&folder).unwrap();
        let message = check().unwrap_err().to_string();
        assert!(message.contains("libdevice.10.bc") && message.contains("CUDA_PATH"), "{message}");
        fs::write(folder.join("libdevice.10.bc"), "").unwrap();
        assert_eq!(check(), Ok(()));
    }
}
