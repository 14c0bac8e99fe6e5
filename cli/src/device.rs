//! `--device`, the same in every program.

use std::io::{self, Write};

use anyhow::{Result, bail};
use burn::tensor::Device;

/// Each named device, the cargo feature that it needs, and whether that is on.
const NAMED: [(&str, &str, bool); 5] = [
    ("flex", "flex", true),
    ("ndarray", "ndarray", cfg!(feature = "ndarray")),
    ("wgpu", "wgpu", cfg!(feature = "wgpu")),
    ("cuda", "cuda", cfg!(feature = "cuda")),
    ("decorated", "remote", cfg!(feature = "remote")),
];

/// The `--device` option.
#[derive(Clone, Debug, clap::Args)]
pub struct DeviceArgs {
    /// flex, ndarray, wgpu, cuda, decorated, or a server's address (token: BURN_ATEN_TOKEN)
    #[arg(long, default_value = "flex")]
    pub device: String,
}

impl DeviceArgs {
    /// Opens the chosen device.
    pub fn open(&self) -> Result<Device> {
        open(&self.device)
    }

    /// On `decorated`, tells standard error which calls our kernels took and which were forwarded.
    pub fn report(&self) -> Result<()> {
        if self.device == "decorated" {
            writeln!(io::stderr(), "{}", burn_aten::decorator::counters())?;
        }
        Ok(())
    }
}

/// The names of the devices that this build has.
pub fn compiled() -> Vec<&'static str> {
    NAMED.iter().filter(|(.., on)| *on).map(|(name, ..)| *name).collect()
}

/// Whether this device is a CPU in this process, where layouts are known and a CPU's rules hold.
pub fn is_local_cpu(name: &str) -> bool {
    matches!(name, "flex" | "ndarray")
}

/// Opens a device by its name, or a server by its address.
pub fn open(name: &str) -> Result<Device> {
    match name {
        "flex" => Ok(Device::flex()),
        #[cfg(feature = "ndarray")]
        #[allow(deprecated)]
        "ndarray" => Ok(Device::ndarray()),
        #[cfg(feature = "wgpu")]
        "wgpu" => wgpu(),
        #[cfg(feature = "cuda")]
        "cuda" => Ok(burn_aten::cuda::device(0)?),
        #[cfg(feature = "remote")]
        "decorated" => Ok(burn_aten::host::decorate(&Device::flex())?.device()),
        #[cfg(feature = "remote")]
        address if is_address(address) => {
            let token = std::env::var("BURN_ATEN_TOKEN").ok().filter(|token| !token.is_empty());
            Ok(burn_aten::host::connect(address, token.as_deref())?)
        }
        _ => {
            let named = NAMED.iter().find(|(known, ..)| *known == name).map(|entry| entry.1);
            match named.or(is_address(name).then_some("remote")) {
                Some(feature) => bail!(
                    "device {name:?} needs the cargo feature `{feature}`: add --features {feature}"
                ),
                None => bail!(
                    "unknown device {name:?}: choose {}, or give a server's address",
                    NAMED.map(|(name, ..)| name).join(", ")
                ),
            }
        }
    }
}

fn is_address(name: &str) -> bool {
    name.contains(':')
}

/// Without an adapter Burn panics at the first tensor, so the adapters are listed first.
#[cfg(feature = "wgpu")]
fn wgpu() -> Result<Device> {
    use std::sync::LazyLock;

    use burn::tensor::{DeviceKind, DeviceType};

    static ABSENT: LazyLock<bool> =
        LazyLock::new(|| Device::enumerate(DeviceType::Wgpu).is_empty());
    if *ABSENT {
        bail!("device \"wgpu\" is absent: no Vulkan, Metal or DirectX adapter was found");
    }
    Ok(Device::wgpu(DeviceKind::DefaultDevice))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_name_lists_the_choices() {
        let message = open("tpu").unwrap_err().to_string();
        assert!(message.contains("\"tpu\"") && message.contains("flex, ndarray"), "{message}");
    }

    #[test]
    fn a_device_that_is_not_built_names_its_feature() {
        assert_eq!(compiled()[0], "flex");
        for (name, feature, _) in NAMED.into_iter().filter(|(.., on)| !on) {
            let message = open(name).unwrap_err().to_string();
            assert!(message.contains(&format!("--features {feature}")), "{message}");
        }
    }
}
