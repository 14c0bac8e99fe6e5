//! The server's half.

use std::{
    net::SocketAddr,
    panic::resume_unwind,
    sync::{Arc, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use burn::{
    backend::{DispatchDevice, DispatchKindConversion, DispatchTensor},
    remote::{Credential, IrohIdentity, IrohRelays},
    tensor::Device,
};
use burn_aten_ops::{Checked, Error, ErrorKind, named};
use burn_backend::DeviceOps;
use burn_ir::BackendIr;
use burn_remote::server::TokenAuthorizer;
use burn_std::DeviceSettings;
use tokio::{runtime, sync::watch};

use super::{
    failed,
    graph::{Decorated, Interpreter},
    handover::Tray,
    session::Service,
    transport,
};
use crate::extension::AtenBackend;

/// How long a stopping server waits for the operators that its sessions are running.
const GRACE: Duration = Duration::from_secs(5);

/// Where a server listens, and whom it admits.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServeOptions {
    /// The interface and the port. Port 0 takes a free one.
    pub listen: SocketAddr,
    /// What clients must present. Iroh needs one; without one, WebSocket admits all of this machine.
    pub token: Option<Credential>,
    /// Use Iroh even on loopback. Any other interface, a relay or an identity implies it.
    pub iroh: bool,
    /// Relays for clients that cannot reach the port. `Public` also publishes where the server is.
    pub relays: IrohRelays,
    /// The key that the server's Iroh id comes from. Without one, every start has a new id.
    pub identity: Option<IrohIdentity>,
}

impl ServeOptions {
    /// Listens on `listen`, with no token and no relay.
    pub fn new(listen: SocketAddr) -> Self {
        Self { listen, token: None, iroh: false, relays: IrohRelays::Disabled, identity: None }
    }

    fn uses_iroh(&self) -> bool {
        self.iroh
            || !self.listen.ip().is_loopback()
            || self.relays != IrohRelays::Disabled
            || self.identity.is_some()
    }
}

/// Serves the decorator over `inner`, a Flex, NdArray, wgpu or CUDA device, on threads of its own.
/// Each client gets a session: its own tensors, and a thread of its own.
///
/// It installs no logger and no signal handler. Refusals and failures go to the `log` crate.
///
/// # Errors
/// If `inner` is another kind of device, the token is empty, Iroh has no token, or the port is taken.
pub fn serve(inner: &Device, options: ServeOptions) -> Result<Server, Error> {
    named("serve", || Server::start(inner, options, None))
}

/// A running server. Dropping it closes the port, ends the sessions and frees their tensors.
#[derive(Debug)]
#[must_use = "the server stops when this is dropped"]
pub struct Server {
    address: String,
    /// Dropped to stop the thread.
    stop: Option<watch::Sender<()>>,
    thread: Option<JoinHandle<Checked<()>>>,
}

impl Server {
    /// What clients pass to [`connect`](super::connect). It does not hold the token.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Blocks for as long as the server runs.
    ///
    /// # Errors
    /// If its transport fails.
    pub fn wait(mut self) -> Result<(), Error> {
        named("serve", || self.join())
    }

    /// Only a server with a `tray` hands tensors to this process as they are.
    pub(super) fn start(
        inner: &Device,
        options: ServeOptions,
        tray: Option<Arc<Tray>>,
    ) -> Checked<Self> {
        // The autodiff graph is the client's.
        let device = inner.clone().without_autodiff().as_dispatch().clone();
        let (settings, new_interpreter) = match &device {
            #[cfg(feature = "flex")]
            DispatchDevice::Flex(device) => backend::<burn::backend::Flex>(device),
            #[cfg(feature = "ndarray")]
            #[allow(deprecated)]
            DispatchDevice::NdArray(device) => backend::<burn::backend::NdArray>(device),
            #[cfg(any(feature = "wgpu", feature = "cuda"))]
            DispatchDevice::Cube(device) => backend::<burn::backend::Cube>(device),
            _ => {
                let expected = "a local device whose feature of burn-aten is on";
                return Err(ErrorKind::invalid("inner", expected, format!("{inner:?}")));
            }
        };
        let authorizer = options.token.clone().map(TokenAuthorizer::new).transpose();
        let authorizer =
            authorizer.map_err(|_| ErrorKind::invalid("token", "a secret", "empty"))?;
        if authorizer.is_none() && options.uses_iroh() {
            return Err(ErrorKind::invalid("token", "given to serve over Iroh", "missing"));
        }

        let (stop, stopped) = watch::channel(());
        // Every session holds a sender, so this channel closes when the last one has ended.
        let (running, ended) = mpsc::channel();
        let service = Service {
            device,
            settings,
            new_interpreter,
            authorizer,
            tray,
            stopped,
            shelf: Arc::default(),
            _running: running,
        };
        let (ready, listening) = mpsc::channel();
        let run = move || {
            // Sessions have threads of their own, and leave this one only the sockets to watch.
            let runtime =
                runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
            let runtime = runtime.map_err(failed("cannot start the server's threads"))?;
            let outcome = if options.uses_iroh() {
                runtime.block_on(transport::over_iroh(service, options, ready))
            } else {
                runtime.block_on(transport::over_websocket(service, options.listen, ready))
            };
            drop(runtime);
            let _ = ended.recv_timeout(GRACE);
            outcome
        };
        let thread = thread::Builder::new().name("burn-aten-server".into()).spawn(run);
        let thread = Some(thread.map_err(failed("cannot start the server's threads"))?);
        let mut started = Self { address: String::new(), stop: Some(stop), thread };
        match listening.recv() {
            Ok(address) => started.address = address.to_string(),
            // Only an error ends the thread before it has an address.
            Err(mpsc::RecvError) => started.join()?,
        }
        Ok(started)
    }

    fn join(&mut self) -> Checked<()> {
        let join =
            |thread: JoinHandle<_>| thread.join().unwrap_or_else(|panic| resume_unwind(panic));
        self.thread.take().map_or(Ok(()), join)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.stop.take());
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

pub(super) type NewInterpreter = Box<dyn Fn() -> Box<dyn Interpreter> + Send + Sync>;

fn backend<B: AtenBackend + BackendIr>(device: &B::Device) -> (DeviceSettings, NewInterpreter)
where
    DispatchTensor: DispatchKindConversion<B>,
{
    let device = device.clone();
    (device.defaults(), Box::new(move || Box::new(Decorated::<B>::new(device.clone()))))
}
