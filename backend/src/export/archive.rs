//! A `.pt2` file whose graph has been read, and its weights not yet.

use std::{
    fmt,
    fs::File,
    io::{BufRead, BufReader, Read, Seek},
    path::Path,
    sync::{Arc, Mutex},
};

use burn::tensor::Device;

use super::{
    Port, Program, Result,
    container::{Container, MODEL},
    error::{Causes, shown, unsupported},
    graph::Graph,
    lowering::lower,
    operators::Builtins,
    parameter::Parameter,
    plan::Plan,
    program::Slot,
    rewrites::rewrite,
    schema::{MAJOR, Model, Versioned},
    signature::Signature,
    weights::{Catalog, Role, Weight},
};
use crate::registry::Registry;

/// How an [`Archive`] is loaded.
#[derive(Clone, Debug)]
pub struct Options {
    registry: Registry,
    rewrites: bool,
}

impl Options {
    /// With this crate's operators, and with rewrites.
    pub fn new() -> Self {
        Self { registry: Registry::new(), rewrites: true }
    }

    /// Finds the operators in `registry`, to which you have added your own. The parameters of an
    /// operator must have the names that they have in PyTorch.
    pub fn with_registry(self, registry: Registry) -> Self {
        Self { registry, ..self }
    }

    /// Whether chains of nodes become our fused kernels. Without that, each node runs by itself.
    pub fn with_rewrites(self, rewrites: bool) -> Self {
        Self { rewrites, ..self }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

/// A file that `torch.export.save` wrote, with PyTorch 2.9 or later.
///
/// Opening it reads the graph but no weight, and succeeds even if the model cannot run here.
pub struct Archive {
    container: Container,
    model: Model,
    catalog: Catalog,
    signature: Signature,
    /// Why it cannot run, as far as that is known before its operators are looked up.
    causes: Causes,
}

impl Archive {
    /// Opens the file at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        // A folder opens, and fails only when it is read.
        file.fill_buf()?;
        Self::from_reader(file)
    }

    /// Opens an archive that is not a file, such as bytes in a `Cursor`.
    pub fn from_reader(reader: impl Read + Seek + Send + 'static) -> Result<Self> {
        let mut container = Container::open(Box::new(reader))?;
        let major = container.json::<Versioned>(MODEL)?.schema_version.major;
        if major != MAJOR {
            return Err(unsupported(format!(
                "its schema has version {major}, and only {MAJOR} is known"
            )));
        }
        let (model, mut causes) = (container.json::<Model>(MODEL)?, Causes::default());
        let signature = Signature::new(&model, &mut causes)?;
        let catalog =
            Catalog::new(&mut container, &model.graph_module.signature.input_specs, &mut causes)?;
        Ok(Self { container, model, catalog, signature, causes })
    }

    /// The version of PyTorch that wrote it.
    pub fn torch_version(&self) -> String {
        shown(&self.model.torch_version)
    }

    /// What the model takes. An argument that was no tensor is baked in, and is not among these.
    pub fn inputs(&self) -> &[Port] {
        &self.signature.inputs
    }

    /// What the model gives, with tuples and dicts spread out.
    pub fn outputs(&self) -> &[Port] {
        &self.signature.outputs
    }

    /// The elements of all parameters. Tied weights count once.
    pub fn parameter_count(&self) -> usize {
        self.catalog.parameter_count()
    }

    /// The ranges and guards that the sizes of the inputs must meet. Every run checks them.
    ///
    /// They are text for people, whose wording may change.
    pub fn conditions(&self) -> Vec<String> {
        self.signature.conditions()
    }

    /// The conditions that cannot be evaluated here, such as a guard on strides. No run checks
    /// them, and where one does not hold, the result may not be the model's.
    pub fn unchecked_conditions(&self) -> &[String] {
        &self.signature.unchecked
    }

    /// Tells whether the graph can run, without reading a weight.
    ///
    /// If it cannot, the error is the one that [`load`](Self::load) would give, and lists every cause.
    pub fn check(&self, options: &Options) -> Result<()> {
        self.graph(options, &Builtins::new()).map(drop)
    }

    /// Prepares the graph, and puts the weights on `device`.
    pub fn load(self, device: &Device, options: &Options) -> Result<Program> {
        let builtins = Builtins::new();
        let mut graph = self.graph(options, &builtins)?;
        if options.rewrites {
            let is_parameter: Vec<bool> =
                self.catalog.weights.iter().map(Weight::is_parameter).collect();
            graph = rewrite(graph, &is_parameter, &builtins);
        }
        let plan = Arc::new(Plan::new(graph));

        let Self { mut container, model, catalog, signature, .. } = self;
        drop(model);
        for condition in &signature.unchecked {
            tracing::warn!("this condition of the export is not checked: {condition}");
        }
        let tensors = catalog.load(&mut container, device)?;
        let slots = catalog.weights.iter().zip(tensors).map(|(weight, x)| {
            let trainable = weight.role == Role::Parameter { trainable: true };
            let parameter = Parameter::new(x, trainable).map_err(|cause| weight.refuse(cause))?;
            Ok(Slot {
                name: weight.name.as_str().into(),
                role: weight.role,
                parameter: Mutex::new(parameter),
            })
        });
        let (weights, device) = (slots.collect::<Result<_>>()?, device.clone().without_autodiff());
        Ok(Program { signature: Arc::new(signature), plan, weights, device })
    }

    fn graph(&self, options: &Options, builtins: &Builtins) -> Result<Graph<'_>> {
        lower(
            &self.model.graph_module,
            &self.catalog,
            &options.registry,
            builtins,
            self.causes.clone(),
        )
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Archive");
        fields
            .field("inputs", &self.inputs())
            .field("outputs", &self.outputs())
            .finish_non_exhaustive()
    }
}
