//! Connections over WebSocket and over Iroh, as one kind of link that carries whole messages.

use std::{
    fmt, io,
    net::SocketAddr,
    sync::{Arc, mpsc},
};

use burn_aten_ops::Checked;
use burn_communication::{
    CommunicationChannel, Message, ProtocolClient, ProtocolServer,
    websocket::{WsClient, WsClientChannel, WsServer, WsServerChannel},
};
use burn_remote::{BURN_REMOTE_ALPN, server::ClientId};
use bytes::Bytes;
use iroh::{
    Endpoint,
    endpoint::{Connection, ReadExactError, RecvStream, SendStream},
    protocol::{AcceptError, ProtocolHandler, Router},
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::net::{TcpListener, TcpSocket};

use super::{
    ServeOptions,
    address::Address,
    endpoint, failed,
    protocol::{MAX_MESSAGE, PeerAddr, Purpose},
    session::Service,
};

const STREAM_VERSION: u16 = 1;

pub enum Link {
    Accepted(Box<WsServerChannel>),
    Dialed(Box<WsClientChannel>),
    /// Each message follows its length. A stream lives only as long as its connection.
    Iroh {
        send: SendStream,
        receive: RecvStream,
        _connection: Connection,
    },
}

impl Link {
    /// Connects to another server, to fetch a tensor. `endpoint` is this server's, if it uses Iroh.
    pub async fn for_transfer(peer: PeerAddr, endpoint: Option<&Endpoint>) -> Checked<Self> {
        const WHAT: &str = "cannot reach the other server";
        match (peer, endpoint) {
            (PeerAddr::WebSocket(address), None) => {
                let channel = WsClient::connect(address, "data").await.map_err(failed(WHAT))?;
                Ok(Self::Dialed(Box::new(channel)))
            }
            (PeerAddr::Iroh(address), Some(endpoint)) => {
                let connection = endpoint.connect(address, BURN_REMOTE_ALPN).await;
                let connection = connection.map_err(failed(WHAT))?;
                let (send, receive) = connection.open_bi().await.map_err(failed(WHAT))?;
                let mut link = Self::Iroh { send, receive, _connection: connection };
                link.send(&(STREAM_VERSION, Purpose::TensorTransfer)).await?;
                Ok(link)
            }
            _ => Err(failed(WHAT)("one uses Iroh and the other WebSocket")),
        }
    }

    pub async fn send(&mut self, message: &impl Serialize) -> Checked<()> {
        const WHAT: &str = "cannot send a message";
        self.send_bytes(rmp_serde::to_vec(message).map_err(failed(WHAT))?)
            .await
            .map_err(failed(WHAT))
    }

    /// The next message, or `None` if the other end has closed the link.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Checked<Option<T>> {
        let bytes = self.receive_bytes().await.map_err(failed("cannot receive a message"))?;
        let message = bytes.map(|bytes| rmp_serde::from_slice(&bytes)).transpose();
        message.map_err(failed("a message is malformed"))
    }

    /// Tells the other end that nothing more will come, if it still listens.
    pub async fn close(&mut self) {
        match self {
            Self::Accepted(channel) => drop(channel.close().await),
            Self::Dialed(channel) => drop(channel.close().await),
            Self::Iroh { send, .. } => drop(send.finish()),
        }
    }

    async fn send_bytes(&mut self, bytes: Vec<u8>) -> Result<(), String> {
        match self {
            Self::Accepted(channel) => channel.send(Message::new(bytes.into())).await.map_err(text),
            Self::Dialed(channel) => channel.send(Message::new(bytes.into())).await.map_err(text),
            Self::Iroh { send, .. } => {
                send.write_all(&(bytes.len() as u64).to_le_bytes()).await.map_err(text)?;
                send.write_all(&bytes).await.map_err(text)
            }
        }
    }

    async fn receive_bytes(&mut self) -> Result<Option<Bytes>, String> {
        let stream = match self {
            Self::Accepted(channel) => {
                return Ok(channel.recv().await.map_err(text)?.map(|m| m.data));
            }
            Self::Dialed(channel) => {
                return Ok(channel.recv().await.map_err(text)?.map(|m| m.data));
            }
            Self::Iroh { receive, .. } => receive,
        };
        let mut len = [0; 8];
        match stream.read_exact(&mut len).await {
            Err(ReadExactError::FinishedEarly(0)) => return Ok(None),
            other => other.map_err(text)?,
        }
        let len = u64::from_le_bytes(len);
        if len > MAX_MESSAGE as u64 {
            return Err(format!("it has {len} bytes, beyond the limit of {MAX_MESSAGE}"));
        }
        let mut bytes = vec![0; len as usize];
        stream.read_exact(&mut bytes).await.map_err(text)?;
        Ok(Some(bytes.into()))
    }
}

fn text(cause: impl fmt::Display) -> String {
    cause.to_string()
}

/// Serves until the service is stopped. It sends its address to `ready` once it listens.
pub async fn over_websocket(
    service: Service,
    listen: SocketAddr,
    ready: mpsc::Sender<Address>,
) -> Checked<()> {
    let (listener, socket) = bind(listen).map_err(failed(format!("cannot listen on {listen}")))?;
    let _ = ready.send(Address::WebSocket(socket));
    let (shelf, stopped, service) =
        (Arc::clone(&service.shelf), service.stopped(), Arc::new(service));
    let server = WsServer::new(0)
        .route("/session", async move |channel: WsServerChannel| {
            let client = ClientId::WebSocket(channel.peer_addr());
            service.admit(Link::Accepted(Box::new(channel)), client, None).await;
        })
        .route("/data", async move |channel| {
            shelf.serve(Link::Accepted(Box::new(channel)), None).await
        });
    tokio::select! {
        served = server.serve_on(listener, std::future::pending()) => {
            served.map_err(failed("the server stopped"))
        }
        () = stopped => Ok(()),
    }
}

fn bind(listen: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = if listen.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // With Nagle's algorithm, a reply that follows another can wait for a delayed acknowledgement.
    // Accepted sockets inherit the setting.
    socket.set_nodelay(true)?;
    // A restarted server gets its port back at once. On Windows this would let others take it.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(listen)?;
    let bound = socket.local_addr()?;
    Ok((socket.listen(128)?, bound))
}

/// As [`over_websocket`].
pub async fn over_iroh(
    service: Service,
    options: ServeOptions,
    ready: mpsc::Sender<Address>,
) -> Checked<()> {
    let ServeOptions { listen, relays, identity, .. } = options;
    let bound = endpoint::bind(Some(listen), &relays, identity.as_ref()).await?;
    let (id, direct) = (bound.id(), bound.bound_sockets().first().map(ToString::to_string));
    let stopped = service.stopped();
    let streams = Streams { service: Arc::new(service), endpoint: bound.clone() };
    let router = Router::builder(bound).accept(BURN_REMOTE_ALPN, streams).spawn();
    let _ = ready.send(Address::Iroh { id, direct, relays });
    stopped.await;
    router.shutdown().await.map_err(failed("cannot close the connections"))
}

/// Takes the streams of Iroh's connections.
#[derive(Clone)]
struct Streams {
    service: Arc<Service>,
    endpoint: Endpoint,
}

impl fmt::Debug for Streams {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Streams").finish_non_exhaustive()
    }
}

impl ProtocolHandler for Streams {
    async fn accept(&self, connection: Connection) -> Result<(), AcceptError> {
        let peer = connection.remote_id();
        while let Ok((send, receive)) = connection.accept_bi().await {
            let mut link = Link::Iroh { send, receive, _connection: connection.clone() };
            let Self { service, endpoint } = self.clone();
            tokio::spawn(async move {
                match link.receive().await {
                    Ok(Some((STREAM_VERSION, Purpose::Session))) => {
                        service.admit(link, ClientId::Iroh(peer), Some(endpoint)).await;
                    }
                    Ok(Some((STREAM_VERSION, Purpose::TensorTransfer))) => {
                        service.shelf.serve(link, Some(peer)).await;
                    }
                    _ => log::warn!("{peer} opened a stream of an unknown kind"),
                }
            });
        }
        Ok(())
    }
}
