//! An Iroh endpoint that reaches no further than it was asked to.
//!
//! Burn's own endpoints bind every interface and ask the local router to forward a port to them.

use std::net::SocketAddr;

use burn::remote::{IrohIdentity, IrohRelays};
use burn_aten_ops::Checked;
use iroh::{
    Endpoint, RelayMode, SecretKey,
    endpoint::{PortmapperConfig, QuicTransportConfig, presets},
};

use super::failed;

/// Binds `socket`, or else a free port of every interface.
pub(super) async fn bind(
    socket: Option<SocketAddr>,
    relays: &IrohRelays,
    identity: Option<&IrohIdentity>,
) -> Checked<Endpoint> {
    let private = |mode| Endpoint::builder(presets::Minimal).relay_mode(mode);
    let mut builder = match relays {
        IrohRelays::Disabled => private(RelayMode::Disabled),
        IrohRelays::Private { url } => private(RelayMode::custom([url.clone()])),
        IrohRelays::Public => Endpoint::builder(presets::N0),
    };
    if let Some(socket) = socket {
        builder = builder.clear_ip_transports().bind_addr(socket).map_err(failed(socket))?;
    }
    if let Some(identity) = identity {
        builder = builder.secret_key(SecretKey::from_bytes(&identity.to_bytes()));
    }
    // Burn's setting, off by default: a kernel that refuses such packets stalls the connection.
    let offload = burn::runtime_config().remote().iroh_segmentation_offload;
    let quic = QuicTransportConfig::builder().enable_segmentation_offload(offload).build();
    let builder = builder.transport_config(quic).portmapper_config(PortmapperConfig::Disabled);
    builder.bind().await.map_err(failed("cannot bind an Iroh endpoint"))
}
