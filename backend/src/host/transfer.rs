//! `to_device` between two hosted devices. The source puts the tensor on its server's shelf, and the
//! target fetches it from there, so it never passes through the client.

use std::{collections::HashMap, sync::Arc, time::Duration};

use burn_aten_ops::Checked;
use burn_backend::TensorData;
use iroh::{Endpoint, EndpointId};
use tokio::{sync::watch, time};

use super::{
    graph::Answer,
    protocol::{Capability, PeerAddr, PeerId, Transfer},
    transport::Link,
};

/// How long either half of a move waits for the other.
const TIMEOUT: Duration = Duration::from_secs(300);

/// What the target must show.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Ticket {
    /// It is another session of this server.
    Local(u64),
    WebSocket(u64),
    Iroh(Capability, EndpointId),
}

impl Ticket {
    pub fn new(capability: Capability, target: &PeerId) -> Self {
        match target {
            PeerId::Iroh(id) => Self::Iroh(capability, *id),
            PeerId::WebSocket(_) => Self::WebSocket(shortened(capability)),
        }
    }
}

fn shortened(capability: Capability) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|at| capability[at]))
}

/// The tensors that wait to be fetched, or why they could not be computed.
#[derive(Default)]
pub struct Shelf(watch::Sender<HashMap<Ticket, Answer<TensorData>>>);

impl Shelf {
    /// Puts a tensor there, and gives what discards it if nobody comes before `owner` closes.
    pub fn put(
        self: &Arc<Self>,
        ticket: Ticket,
        data: Answer<TensorData>,
        mut owner: watch::Receiver<()>,
    ) -> impl Future<Output = ()> + use<> {
        self.0.send_modify(|shelf| drop(shelf.insert(ticket, data)));
        let this = Arc::clone(self);
        async move {
            let mut changes = this.0.subscribe();
            let fetched = changes.wait_for(|shelf| !shelf.contains_key(&ticket));
            let is_left = tokio::select! {
                in_time = time::timeout(TIMEOUT, fetched) => in_time.is_err(),
                _ = owner.changed() => true,
            };
            if is_left {
                this.remove(ticket);
            }
        }
    }

    pub async fn take(&self, ticket: Ticket) -> Answer<TensorData> {
        let mut changes = self.0.subscribe();
        let _ = time::timeout(TIMEOUT, changes.wait_for(|shelf| shelf.contains_key(&ticket))).await;
        self.remove(ticket).unwrap_or_else(|| Err(format!("no tensor came within {TIMEOUT:?}")))
    }

    fn remove(&self, ticket: Ticket) -> Option<Answer<TensorData>> {
        let mut data = None;
        self.0.send_modify(|shelf| data = shelf.remove(&ticket));
        data
    }

    /// Answers the requests of another server, which over Iroh is `peer`.
    pub async fn serve(&self, mut link: Link, peer: Option<EndpointId>) {
        while let Ok(Some(request)) = link.receive().await {
            let ticket = match (request, peer) {
                (Transfer::TensorRequest(id), None) => Ticket::WebSocket(id),
                (Transfer::Request(capability), Some(peer)) => Ticket::Iroh(capability, peer),
                _ => break,
            };
            let reply = self.take(ticket).await.map_or_else(Transfer::Denied, Transfer::Tensor);
            if link.send(&reply).await.is_err() {
                break;
            }
        }
        link.close().await;
    }
}

/// Gets a tensor from the shelf of `source`. `endpoint` is this server's, if it uses Iroh.
pub async fn fetch(
    source: PeerAddr,
    capability: Capability,
    endpoint: Option<&Endpoint>,
) -> Answer<TensorData> {
    let request = match source {
        PeerAddr::Iroh(_) => Transfer::Request(capability),
        PeerAddr::WebSocket(_) => Transfer::TensorRequest(shortened(capability)),
    };
    let reply: Checked<_> = async {
        let mut link = Link::for_transfer(source, endpoint).await?;
        link.send(&request).await?;
        let reply = link.receive().await;
        link.close().await;
        reply
    }
    .await;
    match reply.map_err(|failure| failure.to_string())? {
        Some(Transfer::Tensor(data)) => Ok(data),
        Some(Transfer::Denied(cause)) => Err(cause),
        _ => Err("the other server sent no tensor".into()),
    }
}
