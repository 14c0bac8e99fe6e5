//! The client's half.

use std::{
    io,
    net::{SocketAddr, TcpStream, ToSocketAddrs},
    panic::resume_unwind,
    sync::LazyLock,
    thread,
};

use burn::{
    remote::{Credential, EndpointAddr, EndpointId, IrohHost, IrohRelays, RemoteHost},
    tensor::Device,
};
use burn_aten_ops::{Checked, Error, named};
use tokio::runtime::Runtime;

use super::{address::Address, endpoint, failed};

/// Connects to the device of a [`Server`](super::Server), by the address that it gives.
///
/// Connect once and clone the device. Burn keeps one WebSocket session for each address and token
/// until the process ends, and does not open it again after a failure.
///
/// # Errors
/// If the address is malformed, is a WebSocket address beyond loopback, or has no server; or if the
/// server refuses the token.
pub fn connect(address: &str, token: Option<&str>) -> Result<Device, Error> {
    named("connect", || open(address, token.unwrap_or_default().into()))
}

pub(super) fn open(address: &str, token: Credential) -> Checked<Device> {
    let parsed: Address = address.parse()?;
    let host = match &parsed {
        Address::WebSocket(socket) => {
            // Burn would try a closed port again for a quarter of a minute.
            TcpStream::connect(socket).map_err(failed(format!("no server at {address}")))?;
            RemoteHost::websocket(&parsed.to_string())
        }
        Address::Iroh { id, direct, relays } => over_iroh(*id, direct.as_deref(), relays)?,
    };
    Device::remote_options(&host.with_credential(token)).init().map_err(failed(address))
}

fn over_iroh(id: EndpointId, direct: Option<&str>, relays: &IrohRelays) -> Checked<RemoteHost> {
    /// Drives the clients' endpoints, which live as long as Burn's devices do: for good.
    static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(Runtime::new);

    let sockets: Vec<SocketAddr> = match direct {
        Some(direct) => direct.to_socket_addrs().map_err(failed(direct))?.collect(),
        None => Vec::new(),
    };
    let mut server =
        sockets.iter().copied().fold(EndpointAddr::new(id), EndpointAddr::with_ip_addr);
    if let IrohRelays::Private { url } = relays {
        server = server.with_relay_url(url.clone());
    }
    let local = match sockets[..] {
        [only] if only.ip().is_loopback() => Some(SocketAddr::new(only.ip(), 0)),
        _ => None,
    };
    let runtime = RUNTIME.as_ref().map_err(failed("cannot start the client's threads"))?;
    // On a thread of its own, since the caller may be inside a runtime.
    let bind = || runtime.block_on(endpoint::bind(local, relays, None));
    let bound = thread::scope(|scope| scope.spawn(bind).join());
    let bound = bound.unwrap_or_else(|panic| resume_unwind(panic))?;
    Ok(RemoteHost::iroh(IrohHost::new(server).with_endpoint(bound)))
}
