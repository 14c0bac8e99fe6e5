//! One client's session: the greeting, and then a thread that does its tasks in order.

use std::{
    collections::HashMap,
    sync::{Arc, mpsc},
    thread,
};

use burn::backend::{Dispatch, DispatchDevice};
use burn_aten_ops::Checked;
use burn_backend::{Backend, ExecutionError, TensorData};
use burn_ir::{GraphBindings, GraphId, OperationIr, TensorIr};
use burn_remote::server::{AuthorizationRequest, ClientId, PeerAuthorizer, TokenAuthorizer};
use burn_std::DeviceSettings;
use iroh::Endpoint;
use tokio::{runtime::Handle, sync::watch};

use super::{
    failed,
    graph::{Answer, Graph},
    handover::{HANDOVER, Tray},
    protocol::{Hello, MAX_MESSAGE, Message, PeerId, Refusal, Reply, RequestId, Task, VERSION},
    server::NewInterpreter,
    transfer::{Shelf, Ticket, fetch},
    transport::Link,
};

/// Deferred work is computed by recursion, and Burn's interpreter has large frames.
const STACK_BYTES: usize = 16 << 20;

/// What the sessions of one server share.
pub struct Service {
    pub device: DispatchDevice,
    pub settings: DeviceSettings,
    pub new_interpreter: NewInterpreter,
    pub authorizer: Option<TokenAuthorizer>,
    pub shelf: Arc<Shelf>,
    pub tray: Option<Arc<Tray>>,
    /// It closes when the server is to stop.
    pub stopped: watch::Receiver<()>,
    pub _running: mpsc::Sender<()>,
}

impl Service {
    /// Ends when the server is to stop.
    pub fn stopped(&self) -> impl Future<Output = ()> + use<> {
        let mut stopped = self.stopped.clone();
        async move { while stopped.changed().await.is_ok() {} }
    }

    /// Starts a session, if the client is welcome. `endpoint` is the server's, if it uses Iroh.
    pub async fn admit(
        self: Arc<Self>,
        mut link: Link,
        client: ClientId,
        endpoint: Option<Endpoint>,
    ) {
        let greeting = link.receive::<[Message; 1]>().await;
        let hello = match greeting {
            Ok(Some([Message::Init(hello)])) => Some(hello),
            _ => None,
        };
        if let Err((refusal, reason)) = self.check(hello, client) {
            log::warn!("refused a session: {reason}");
            let _ = link.send(&(Reply::InitRefused(refusal), 0)).await;
            return link.close().await;
        }
        let id = endpoint.as_ref().map(|endpoint| PeerId::Iroh(endpoint.id()));
        if link.send(&(Reply::Init((VERSION, self.settings, 1, id)), 0)).await.is_err() {
            return;
        }
        let runtime = Handle::current();
        let builder =
            thread::Builder::new().name("burn-aten-session".into()).stack_size(STACK_BYTES);
        let started = builder.spawn(move || {
            let graph = Graph::new((self.new_interpreter)());
            let service = Arc::clone(&self);
            let (recorded, alive) = Default::default();
            if let Err(failure) =
                (Session { service, runtime, endpoint, link, graph, recorded, alive }).run()
            {
                log::warn!("the session of {client} ended: {failure}");
            }
            // Its tensors are gone by now, so a GPU can have their memory back.
            let _ = Dispatch::sync(&self.device);
            Dispatch::memory_cleanup(&self.device);
        });
        if let Err(cause) = started {
            log::error!("cannot start a thread for {client}: {cause}");
        }
    }

    /// The refusal for the client, and the reason for the log.
    fn check(&self, hello: Option<Hello>, client: ClientId) -> Result<(), (Refusal, String)> {
        let Some(Hello { device_index, token, .. }) = hello.filter(|x| x.version == VERSION) else {
            let reason = format!("{client} does not speak version {VERSION} of Burn's protocol");
            return Err((Refusal::IncompatibleProtocol { server_version: VERSION }, reason));
        };
        if let Some(authorizer) = &self.authorizer {
            let credential = &token.as_slice().into();
            let request = AuthorizationRequest { client, device_index, credential };
            authorizer.authorize(request).map_err(|reason| (Refusal::Unauthorized, reason))?;
        }
        if device_index > 0 {
            let reason = format!("{client} asked for device {device_index}, and there is only one");
            return Err((Refusal::NoSuchDevice { device_count: 1 }, reason));
        }
        Ok(())
    }
}

struct Session {
    service: Arc<Service>,
    runtime: Handle,
    endpoint: Option<Endpoint>,
    link: Link,
    graph: Graph,
    /// Lists of operations that a client with fusion runs again and again.
    recorded: HashMap<GraphId, burn_router::Graph>,
    /// It closes when the session ends, which takes its tensors off the shelf.
    alive: watch::Sender<()>,
}

/// Waits on this thread for `work`, unless the server stops first.
fn wait<T>(service: &Service, runtime: &Handle, work: impl Future<Output = T>) -> Checked<T> {
    runtime.block_on(async {
        tokio::select! {
            biased;
            () = service.stopped() => Err(failed("cannot go on")("the server has stopped")),
            result = work => Ok(result),
        }
    })
}

impl Session {
    /// The thread reads the socket itself, which spares each task a passage between threads. While
    /// it computes, the socket's buffers let the client run ahead.
    fn run(mut self) -> Checked<()> {
        'session: loop {
            let messages = self.link.receive::<Vec<Message>>();
            let Some(messages) = wait(&self.service, &self.runtime, messages)?? else { break };
            for message in messages {
                let Message::Task(task) = message else { break 'session };
                if let Some(reply) = self.work(task)? {
                    wait(&self.service, &self.runtime, self.link.send(&reply))??;
                }
            }
        }
        wait(&self.service, &self.runtime, self.link.close())
    }

    fn work(&mut self, task: Task) -> Checked<Option<(Reply, RequestId)>> {
        let device = &self.service.device;
        if let Some(stream) = task.stream() {
            self.graph.work_for(stream);
        }
        match task {
            Task::RegisterOperation(_, operation) => self.register(operation),
            Task::RegisterTensor(_, id, data) => self.graph.upload(id, Ok(data)),
            Task::ReadTensor(request, _, tensor) => {
                let data = self.read(&tensor).map_err(ExecutionError::with_context);
                return Ok(Some((Reply::ReadTensor(data), request)));
            }
            Task::SyncBackend(request, _) => {
                let outcome = self.graph.sync().map_err(ExecutionError::with_context);
                let outcome = outcome.and_then(|()| Dispatch::sync(device));
                return Ok(Some((Reply::SyncBackend(outcome), request)));
            }
            Task::Seed(seed) => Dispatch::seed(device, seed),
            Task::DTypeUsage(request, dtype) => {
                return Ok(Some((
                    Reply::DTypeUsage(Dispatch::dtype_usage(device, dtype)),
                    request,
                )));
            }

            Task::RegisterAndExecuteGraph(_, id, operations, bindings) => {
                self.recorded.insert(id, burn_router::Graph::new(operations));
                self.replay(id, bindings)?;
            }
            Task::ExecuteGraph(_, id, bindings) => self.replay(id, bindings)?,
            Task::RegisterAlias(_, new, existing) => self.graph.alias(new, existing),

            Task::ExposeTensorRemote(_, tensor, _, capability, target) => {
                self.expose(&tensor, Ticket::new(capability, &target));
            }
            Task::ExposeTensorLocal(_, tensor, id) => self.expose(&tensor, Ticket::Local(id)),
            Task::RegisterTensorRemote(_, (capability, source), id) => {
                let data = fetch(source, capability, self.endpoint.as_ref());
                self.graph.upload(id, wait(&self.service, &self.runtime, data)?);
            }
            Task::RegisterTensorLocal(_, ticket, id) => {
                let data = self.service.shelf.take(Ticket::Local(ticket));
                self.graph.upload(id, wait(&self.service, &self.runtime, data)?);
            }

            Task::ProfileStart(request, _) => {
                self.graph.settle();
                return Ok(Some((Reply::ProfileStart(Dispatch::profile_start(device)), request)));
            }
            Task::ProfileEnd(request, _, token, options) => {
                self.graph.settle();
                let ticks = Dispatch::profile_end(device, token, options)
                    .map(|duration| self.runtime.block_on(duration.resolve()));
                let duration = ticks.map(|ticks| ticks.map(|ticks| ticks.duration()));
                return Ok(Some((Reply::ProfileEnd(duration), request)));
            }
            Task::ProfileAbandon(_, token) => Dispatch::profile_abandon(device, token),
        }
        Ok(None)
    }

    fn register(&mut self, operation: Box<OperationIr>) {
        match (&*operation, &self.service.tray) {
            (OperationIr::Custom(op), Some(tray)) if op.id == HANDOVER => {
                tray.answer(op, &mut self.graph);
            }
            _ => self.graph.register(operation),
        }
    }

    fn replay(&mut self, id: GraphId, bindings: GraphBindings) -> Checked<()> {
        let recorded = self.recorded.get(&id);
        let recorded = recorded.ok_or_else(|| failed("cannot run a graph")("it was never sent"))?;
        recorded.bind(bindings).operations.into_iter().for_each(|op| self.register(op.into()));
        Ok(())
    }

    /// A reply beyond the limit would end the connection, and the client would not learn why.
    fn read(&mut self, tensor: &TensorIr) -> Answer<TensorData> {
        const ROOM_FOR_HEADER: usize = 1024;
        let data = self.graph.read(tensor)?;
        match data.bytes().len() {
            bytes if bytes + ROOM_FOR_HEADER > MAX_MESSAGE => Err(format!(
                "the tensor has {bytes} bytes, and a message must stay below {MAX_MESSAGE}: read it in pieces"
            )),
            _ => Ok(data),
        }
    }

    fn expose(&mut self, tensor: &TensorIr, ticket: Ticket) {
        let data = self.read(tensor);
        self.runtime.spawn(self.service.shelf.put(ticket, data, self.alive.subscribe()));
    }
}
