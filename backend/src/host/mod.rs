//! The [decorator](crate::decorator) as a `Device`: in this process, or on another machine.
//!
//! Burn's list of devices is closed, and its remote device is the one way in. So [`decorate`] starts
//! a server for the decorator inside the process and connects to it; [`serve`] and [`connect`] are
//! the two halves.
//!
//! A hosted device also sees whole chains. Where Burn takes a softmax or a norm apart, forward or
//! backward, it puts the parts together again and runs one kernel.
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
    not(any(feature = "flex", feature = "ndarray", feature = "wgpu", feature = "cuda")),
    allow(unused, reason = "a build with no local device can only connect")
)]

mod address;
mod chains;
mod client;
mod endpoint;
mod graph;
mod handover;
mod protocol;
mod server;
mod session;
mod transfer;
mod transport;

use std::{
    fmt::Display,
    net::Ipv4Addr,
    sync::{Arc, Mutex, PoisonError},
};

use burn::{
    backend::DispatchDevice,
    tensor::{BoolDType, Device, DeviceConfig, FloatDType, Int, IntDType, Tensor},
};
use burn_aten_ops::{Checked, Error, ErrorKind, named};
pub use client::connect;
pub use server::{ServeOptions, Server, serve};

use self::handover::Tray;
use crate::Kind;

/// Burn's client keeps a thread and a socket for each connection until the process ends, even when
/// the server is gone. So a host is shared, and never stopped while it works.
static HOSTS: Mutex<Vec<Host>> = Mutex::new(Vec::new());

/// A decorated device. It works until the process ends, whether or not this is kept.
#[derive(Debug)]
#[must_use = "it gives the device"]
pub struct Hosted {
    device: Device,
    inner: Device,
    tray: Arc<Tray>,
}

impl Hosted {
    /// The device to make tensors and modules on.
    pub fn device(&self) -> Device {
        self.device.clone()
    }

    /// Moves a tensor of the inner device to the decorated one. Unlike `to_device`, it copies nothing.
    ///
    /// The result has no history, so no gradient flows back through it.
    ///
    /// ```
    /// # #[cfg(feature = "flex")] {
    /// use burn::tensor::{Device, Tensor};
    ///
    /// let hosted = burn_aten::host::decorate(&Device::flex())?;
    /// let x = hosted.move_in(Tensor::<1>::from_floats([1.0, 2.0], &Device::flex()))?;
    /// let y = hosted.move_out(x * 2.0)?;
    /// assert_eq!(y.device(), Device::flex());
    /// assert_eq!(y.into_data().try_to_vec::<f32>().unwrap(), [2.0, 4.0]);
    /// # }
    /// # Ok::<(), burn_aten::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `x` is on another device, or is quantized.
    pub fn move_in<const D: usize, K: Kind>(&self, x: Tensor<D, K>) -> Result<Tensor<D, K>, Error> {
        named("move_in", || self.tray.move_in(x, &self.inner, &self.device))
    }

    /// Moves a tensor of the decorated device to the inner one, once it is computed. Unlike
    /// `to_device` and `into_data`, it copies nothing. The result has no history.
    ///
    /// # Errors
    /// If `x` is on another device, or the work that it depends on has failed.
    pub fn move_out<const D: usize, K: Kind>(
        &self,
        x: Tensor<D, K>,
    ) -> Result<Tensor<D, K>, Error> {
        named("move_out", || self.tray.move_out(x, &self.device, &self.inner))
    }
}

/// Hosts the decorator over `inner`, which is a Flex, NdArray, wgpu or CUDA device. The new device
/// has the default dtypes and the autodiff settings of `inner`, so configure that one first.
///
/// The first call for a device starts a server, and later calls give the same decorated device.
///
/// An operator that fails there, such as a `select` out of range, spoils only the tensors that
/// depend on it. Reading one of those gives the cause, and so does the next `sync` if none was read.
///
/// The server listens on a free loopback port, and admits only a random token that is given to
/// nobody else. It installs no logger and no signal handler.
///
/// # Errors
/// If `inner` is another kind of device, or the system refuses a port or a thread.
pub fn decorate(inner: &Device) -> Result<Hosted, Error> {
    named("decorate", || {
        let plain = inner.clone().without_autodiff();
        let mut hosts = HOSTS.lock().unwrap_or_else(PoisonError::into_inner);
        // Either device may have been configured since the host started.
        let suits = |host: &Host| host.inner == plain && dtypes(&host.decorated) == dtypes(&plain);
        hosts.retain(|host| !suits(host) || host.answers());
        let host = match hosts.iter().position(suits) {
            Some(at) => &hosts[at],
            None => hosts.push_mut(Host::start(plain)?),
        };
        let device = host.decorated.clone().with_autodiff_context_from(inner);
        Ok(Hosted { device, inner: inner.clone(), tray: Arc::clone(&host.tray) })
    })
}

/// The device behind `decorated`, if this process hosts it.
pub(crate) fn inner_of(decorated: &DispatchDevice) -> Option<Device> {
    let hosts = HOSTS.lock().unwrap_or_else(PoisonError::into_inner);
    let host = hosts.iter().find(|host| host.decorated.as_dispatch() == decorated)?;
    Some(host.inner.clone())
}

/// A server in this process, and its one client. Neither device has autodiff.
struct Host {
    inner: Device,
    decorated: Device,
    tray: Arc<Tray>,
    _server: Server,
}

impl Host {
    fn start(inner: Device) -> Checked<Self> {
        let mut token = [0u8; 32];
        getrandom::fill(&mut token).map_err(failed("cannot draw a token"))?;
        let mut options = ServeOptions::new((Ipv4Addr::LOCALHOST, 0).into());
        options.token = Some((&token).into());
        let tray = Arc::<Tray>::default();
        let server = Server::start(&inner, options, Some(Arc::clone(&tray)))?;
        let mut decorated = client::open(server.address(), (&token).into())?;

        // A server announces its backend's defaults, whatever `inner` was configured to.
        let (float, int, flag) = dtypes(&inner);
        if dtypes(&decorated) != (float, int, flag) {
            let config = DeviceConfig::default().float_dtype(float).int_dtype(int).bool_dtype(flag);
            decorated.configure(config).map_err(failed("cannot set the default dtypes"))?;
        }
        Ok(Self { inner, decorated, tray, _server: server })
    }

    /// Whether the session lives, which a message beyond the socket's limit ends. A `sync` would
    /// also take a failure that is still to be reported.
    fn answers(&self) -> bool {
        Tensor::<1, Int>::zeros([1], &self.decorated).try_into_data().is_ok()
    }
}

fn dtypes(device: &Device) -> (FloatDType, IntDType, BoolDType) {
    let settings = device.settings();
    (settings.float_dtype, settings.int_dtype, settings.bool_dtype)
}

/// For `map_err`: says what failed, then why.
fn failed<Cause: Display>(what: impl Display) -> impl FnOnce(Cause) -> ErrorKind {
    move |cause| ErrorKind::Device { reason: format!("{what}: {cause}") }
}
