//! The [decorator](crate::decorator) as a `Device`: in this process, or on another machine.
//!
//! Burn's list of devices is closed, and its remote device is the one way in. So [`decorate`] starts
//! a server for the decorator inside the process and connects to it; [`serve`] and [`connect`] are
//! the two halves.
//!
//! ```
//! # #[cfg(feature = "flex")] {
//! use burn::tensor::{Device, Tensor, activation::softmax};
//!
//! let hosted = burn_aten::host::decorate(&Device::flex()).unwrap();
//! let x = Tensor::<1>::from_floats([3.0, 3.0], &hosted.device());
//! assert_eq!(softmax(x, 0).into_data().try_to_vec::<f32>().unwrap(), [0.5, 0.5]);
//! assert_eq!(burn_aten::decorator::counters().taken("softmax"), 1);
//! # }
//! ```
#![cfg_attr(
    not(any(feature = "flex", feature = "ndarray", feature = "cubecl")),
    allow(unused, reason = "a build with no local device can only connect")
)]

mod address;
mod client;
mod endpoint;
mod server;

use std::{fmt::Display, net::Ipv4Addr};

use burn::tensor::{Device, DeviceConfig};
use burn_aten_ops::{Error, ErrorKind, plan::named};
pub use client::connect;
pub use server::{ServeOptions, Server, serve};

/// A decorated device and the server behind it. Dropping it stops the server; after that, reading
/// one of its tensors is an error.
#[derive(Debug)]
#[must_use = "the device stops working when this is dropped"]
pub struct Hosted {
    device: Device,
    _server: Server,
}

impl Hosted {
    /// The device to make tensors and modules on.
    pub fn device(&self) -> Device {
        self.device.clone()
    }
}

/// Hosts the decorator over `inner`, which is a Flex, NdArray, wgpu or CUDA device. The new device
/// has the default dtypes and the autodiff settings of `inner`.
///
/// The server listens on a free loopback port, and admits only a random token that is given to
/// nobody else. It installs no logger and no signal handler.
///
/// # Errors
/// If `inner` is another kind of device, or the system refuses a port or a thread.
pub fn decorate(inner: &Device) -> Result<Hosted, Error> {
    named("decorate", || {
        let mut token = [0u8; 32];
        getrandom::fill(&mut token).map_err(failed("cannot draw a token"))?;
        let mut options = ServeOptions::new((Ipv4Addr::LOCALHOST, 0).into());
        options.token = Some((&token).into());
        let server = Server::start(inner, options)?;
        let mut device = client::open(server.address(), (&token).into())?;

        // A server announces its backend's defaults, whatever `inner` was configured to.
        let dtypes = |device: &Device| {
            let settings = device.settings();
            (settings.float_dtype, settings.int_dtype, settings.bool_dtype)
        };
        let (float, int, flag) = dtypes(inner);
        if dtypes(&device) != (float, int, flag) {
            let config = DeviceConfig::default().float_dtype(float).int_dtype(int).bool_dtype(flag);
            device.configure(config).map_err(failed("cannot set the default dtypes"))?;
        }
        Ok(Hosted { device: device.with_autodiff_context_from(inner), _server: server })
    })
}

/// For `map_err`: says what failed, then why.
fn failed<Cause: Display>(what: impl Display) -> impl FnOnce(Cause) -> ErrorKind {
    move |cause| ErrorKind::Device { reason: format!("{what}: {cause}") }
}
