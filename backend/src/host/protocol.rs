//! The messages of Burn's remote protocol, version 2, in MessagePack.
//!
//! Burn's own server keeps these types private, and runs each operation as it arrives, with an
//! interpreter that lacks the cast between integers. So ours reads the messages itself. Variants go
//! by their names and fields by their order. A field that this server has no use for is `IgnoredAny`.

use std::time::Duration;

use burn_backend::{
    DType, DTypeUsageSet, ExecutionError, ProfileOptions, ProfileToken, StreamId, TensorData,
};
use burn_communication::Address;
use burn_ir::{GraphBindings, GraphId, OperationIr, TensorId, TensorIr};
use burn_std::DeviceSettings;
use iroh::{EndpointAddr, EndpointId};
use serde::{Deserialize, Serialize, de::IgnoredAny};

pub const VERSION: u16 = 2;

/// The most bytes in one message, on either transport.
pub const MAX_MESSAGE: usize = 1 << 30;

/// The client's thread. A session runs the work of all threads in the order of arrival.
pub type Stream = StreamId;

/// What a reply repeats, so that the client finds who asked.
pub type RequestId = u64;

/// The secret for which one server hands a tensor to another.
pub type Capability = [u8; 32];

/// A client sends lists of these. Its first list has one `Init`.
#[derive(Deserialize)]
pub enum Message {
    Init(Hello),
    Task(Task),
    Close(IgnoredAny),
}

#[derive(Deserialize)]
pub struct Hello {
    pub version: u16,
    _session: IgnoredAny,
    pub device_index: u32,
    #[serde(with = "serde_bytes")]
    pub token: Vec<u8>,
}

#[derive(Deserialize)]
pub enum Task {
    RegisterOperation(Stream, Box<OperationIr>),
    RegisterTensor(Stream, TensorId, TensorData),
    ReadTensor(RequestId, Stream, TensorIr),
    SyncBackend(RequestId, Stream),
    Seed(u64),
    DTypeUsage(RequestId, DType),

    // From a client with Burn's `fusion` feature.
    RegisterAndExecuteGraph(Stream, GraphId, Vec<OperationIr>, GraphBindings),
    ExecuteGraph(Stream, GraphId, GraphBindings),
    /// The new id, then the existing one.
    RegisterAlias(Stream, TensorId, TensorId),

    // The two halves of a move between servers, and of one between sessions of a server.
    ExposeTensorRemote(Stream, TensorIr, IgnoredAny, Capability, PeerId),
    RegisterTensorRemote(Stream, (Capability, PeerAddr), TensorId),
    ExposeTensorLocal(Stream, TensorIr, u64),
    RegisterTensorLocal(Stream, u64, TensorId),

    ProfileStart(RequestId, Stream),
    ProfileEnd(RequestId, Stream, ProfileToken, ProfileOptions),
    ProfileAbandon(Stream, ProfileToken),
}

impl Task {
    /// The thread that sent it, if it says.
    pub fn stream(&self) -> Option<Stream> {
        use Task::*;
        match *self {
            RegisterOperation(stream, ..)
            | RegisterTensor(stream, ..)
            | ReadTensor(_, stream, _)
            | SyncBackend(_, stream)
            | RegisterAndExecuteGraph(stream, ..)
            | ExecuteGraph(stream, ..)
            | RegisterAlias(stream, ..)
            | ExposeTensorRemote(stream, ..)
            | RegisterTensorRemote(stream, ..)
            | ExposeTensorLocal(stream, ..)
            | RegisterTensorLocal(stream, ..)
            | ProfileStart(_, stream)
            | ProfileEnd(_, stream, ..)
            | ProfileAbandon(stream, _) => Some(stream),
            Seed(_) | DTypeUsage(..) => None,
        }
    }
}

#[derive(Deserialize, Serialize)]
pub enum PeerId {
    Iroh(EndpointId),
    WebSocket(Address),
}

#[derive(Deserialize)]
pub enum PeerAddr {
    Iroh(EndpointAddr),
    WebSocket(Address),
}

/// The server sends each with the id of its request, which is 0 for `Init`.
#[derive(Serialize)]
pub enum Reply {
    /// The version, the device's defaults, the number of devices, and the server's id over Iroh.
    Init((u16, DeviceSettings, u32, Option<PeerId>)),
    InitRefused(Refusal),
    ReadTensor(Result<TensorData, ExecutionError>),
    SyncBackend(Result<(), ExecutionError>),
    DTypeUsage(DTypeUsageSet),
    ProfileStart(Result<Option<ProfileToken>, ExecutionError>),
    ProfileEnd(Result<Option<Duration>, ExecutionError>),
}

#[derive(Serialize)]
pub enum Refusal {
    Unauthorized,
    NoSuchDevice { device_count: u32 },
    IncompatibleProtocol { server_version: u16 },
}

/// Over Iroh each stream starts with the version of this header, 1, and one of these.
#[derive(Deserialize, Serialize)]
pub enum Purpose {
    Session,
    TensorTransfer,
}

/// What two servers say to move a tensor.
#[derive(Deserialize, Serialize)]
pub enum Transfer {
    /// Over WebSocket, with the first eight bytes of the capability.
    TensorRequest(u64),
    /// Over Iroh.
    Request(Capability),
    Tensor(TensorData),
    Denied(String),
}
