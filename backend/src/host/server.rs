//! The server's half.

use std::{
    io,
    net::{SocketAddr, TcpListener},
    panic::resume_unwind,
    sync::mpsc,
    thread::{self, JoinHandle},
    time::Duration,
};

use burn::{
    backend::DispatchDevice,
    remote::{Credential, IrohIdentity, IrohRelays},
    tensor::Device,
};
use burn_aten_ops::{Checked, Error, ErrorKind, named};
use burn_ir::BackendIr;
use burn_remote::{
    BURN_REMOTE_ALPN,
    server::{BackendServer, TokenAuthorizer, WebSocketTransport},
};
use iroh::protocol::Router;
use tokio::{net::TcpSocket, runtime::Runtime, sync::oneshot};

use super::{address::Address, endpoint, failed};
use crate::{
    adapters::remote::{CUSTOM_OP, execute},
    decorator::Aten,
    extension::AtenBackend,
};

/// How long a stopping server waits for the operators that its sessions have queued.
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
/// Each client gets a session: its own tensors, and a thread whose failure ends only that session.
///
/// It installs no logger and no signal handler. Refusals and failures go to the `log` crate.
///
/// # Errors
/// If `inner` is another kind of device, the token is empty, Iroh has no token, or the port is taken.
pub fn serve(inner: &Device, options: ServeOptions) -> Result<Server, Error> {
    named("serve", || Server::start(inner, options))
}

/// A running server. Dropping it closes the port, ends the sessions and frees their tensors.
#[derive(Debug)]
#[must_use = "the server stops when this is dropped"]
pub struct Server {
    address: String,
    /// Dropped to stop the thread.
    stop: Option<oneshot::Sender<()>>,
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

    pub(super) fn start(inner: &Device, options: ServeOptions) -> Checked<Self> {
        // The autodiff graph is the client's.
        let inner = inner.clone().without_autodiff();
        match inner.as_dispatch() {
            #[cfg(feature = "flex")]
            DispatchDevice::Flex(device) => Self::spawn::<burn::backend::Flex>(device, options),
            #[cfg(feature = "ndarray")]
            #[allow(deprecated)]
            DispatchDevice::NdArray(device) => {
                Self::spawn::<burn::backend::NdArray>(device, options)
            }
            #[cfg(any(feature = "wgpu", feature = "cuda"))]
            DispatchDevice::Cube(device) => Self::spawn::<burn::backend::Cube>(device, options),
            _ => {
                let expected = "a local device whose feature of burn-aten is on";
                Err(ErrorKind::invalid("inner", expected, format!("{inner:?}")))
            }
        }
    }

    fn spawn<B: AtenBackend + BackendIr>(
        device: &B::Device,
        options: ServeOptions,
    ) -> Checked<Self> {
        // Every session holds the handler, so this channel closes when the last one has ended.
        let (held, released) = mpsc::channel::<()>();
        let mut server = BackendServer::<Aten<B>>::new([device.clone()]).with_custom_op(
            CUSTOM_OP,
            move |handles, operation, device| {
                let _held = &held;
                execute::<Aten<B>>(handles, operation, device);
            },
        );
        if let Some(token) = options.token.clone() {
            let empty = |_| ErrorKind::invalid("token", "a secret", "empty");
            server = server.with_authorizer(TokenAuthorizer::new(token).map_err(empty)?);
        } else if options.uses_iroh() {
            return Err(ErrorKind::invalid("token", "given to serve over Iroh", "missing"));
        }

        let (stop, stopped) = oneshot::channel();
        let (ready, listening) = mpsc::channel();
        let run = move || {
            let runtime = Runtime::new().map_err(failed("cannot start the server's threads"))?;
            let outcome = if options.uses_iroh() {
                runtime.block_on(over_iroh(server, options, ready, stopped))
            } else {
                runtime.block_on(over_websocket(server, options.listen, ready, stopped))
            };
            drop(runtime);
            let _ = released.recv_timeout(GRACE);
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

async fn over_websocket<B: BackendIr>(
    server: BackendServer<B>,
    listen: SocketAddr,
    ready: mpsc::Sender<Address>,
    stopped: oneshot::Receiver<()>,
) -> Checked<()> {
    let (listener, socket) = bind(listen).map_err(failed(format!("cannot listen on {listen}")))?;
    let _ = ready.send(Address::WebSocket(socket));
    tokio::select! {
        served = server.serve_async(WebSocketTransport::from_listener(listener)) => {
            served.map_err(failed("the server stopped"))
        }
        _ = stopped => Ok(()),
    }
}

fn bind(listen: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = if listen.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // Burn leaves Nagle's algorithm on at this end, where a reply that follows another can then wait
    // for a delayed acknowledgement. Accepted sockets inherit the setting.
    socket.set_nodelay(true)?;
    // A restarted server gets its port back at once. On Windows this would let others take it.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(listen)?;
    let bound = socket.local_addr()?;
    Ok((socket.listen(128)?.into_std()?, bound))
}

async fn over_iroh<B: BackendIr>(
    server: BackendServer<B>,
    options: ServeOptions,
    ready: mpsc::Sender<Address>,
    stopped: oneshot::Receiver<()>,
) -> Checked<()> {
    let ServeOptions { listen, relays, identity, .. } = options;
    let bound = endpoint::bind(Some(listen), &relays, identity.as_ref()).await?;
    let protocol = server.into_protocol(&bound).map_err(failed("cannot serve"))?;
    let (id, direct) = (bound.id(), bound.bound_sockets().first().map(ToString::to_string));
    let router = Router::builder(bound).accept(BURN_REMOTE_ALPN, protocol).spawn();
    let _ = ready.send(Address::Iroh { id, direct, relays });
    let _ = stopped.await;
    router.shutdown().await.map_err(failed("cannot close the connections"))
}
